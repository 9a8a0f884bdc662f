//! Ids as 64-bit hashes. Stores keep them on disk, so the hash of a text must never change.

use arrow_array::StringViewArray;
use xxhash_rust::xxh3::xxh3_64;

use crate::chunks::map_cells;

/// The hash of a missing id. No text has it.
pub const NO_ID: u64 = 0;
const GUID: &[u8; 36] = b"00000000-0000-0000-0000-000000000000";

/// Returns the hash of each cell as it is written.
pub fn hashes(column: &[StringViewArray]) -> Vec<u64> {
    map_cells(column, |cell| cell.map_or(NO_ID, |id| hash(id.as_bytes())))
}

/// Returns whether each cell is null, or an id that has nothing to trim or put in lower case.
pub fn are_plain(column: &[StringViewArray]) -> Vec<bool> {
    map_cells(column, |cell| cell.is_none_or(|id| is_plain(id.as_bytes())))
}

/// Returns the hash of an id in its usual spelling, or None if the caller has to clean it first.
#[inline(always)]
pub(crate) fn usual_hash(id: &[u8]) -> Option<u64> {
    match <&[u8; 36]>::try_from(id).ok().and_then(|guid| Some((guid, is_lower_guid(guid)?))) {
        Some((guid, true)) => Some(hash(guid)),
        // Digits and the dash have this bit already.
        Some((guid, false)) => Some(hash(&guid.map(|byte| byte | 0x20))),
        None if id.is_empty() => Some(NO_ID),
        None => is_plain(id).then(|| hash(id)),
    }
}

#[inline(always)]
fn hash(id: &[u8]) -> u64 {
    xxh3_64(id).max(1)
}

#[inline]
fn is_plain(id: &[u8]) -> bool {
    let is_allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-_.:".contains(&b);
    // Placeholders such as "0", "-1" and "none" have no digit from 2 to 9.
    let is_telling = |byte: &u8| (b'2'..=b'9').contains(byte);
    let guid = id.try_into().ok().and_then(is_lower_guid);
    guid.unwrap_or_else(|| id.iter().all(|&b| is_allowed(b)) && id.iter().any(is_telling))
}

/// Returns whether a GUID is in lower case, or None for other text and for a placeholder.
///
/// It tests three overlapping lanes of 16 bytes without a branch, so that it vectorises.
#[inline(always)]
fn is_lower_guid(id: &[u8; 36]) -> Option<bool> {
    const MISFIT: u8 = 1;
    const TELLING: u8 = 2;
    const UPPER: u8 = 4;
    let mut seen = [0_u8; 16];
    for at in [0, 16, 20] {
        let lane = |text: &[u8; 36]| *text[at..].first_chunk::<16>().expect("it is long enough");
        for ((seen, byte), usual) in seen.iter_mut().zip(lane(id)).zip(lane(GUID)) {
            let within = |low: u8, high: u8| byte.wrapping_sub(low) <= high - low;
            let is_hex = within(b'0', b'9') | within(b'a', b'f') | within(b'A', b'F');
            let fits = (usual == b'-') & (byte == b'-') | (usual != b'-') & is_hex;
            *seen |= (u8::from(!fits) * MISFIT)
                | (u8::from(within(b'2', b'9')) * TELLING)
                | (u8::from(within(b'A', b'F')) * UPPER);
        }
    }
    let seen = seen.iter().fold(0, |all, own| all | own);
    (seen & (MISFIT | TELLING) == TELLING).then_some(seen & UPPER == 0)
}
