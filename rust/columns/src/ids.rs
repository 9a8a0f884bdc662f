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
#[inline]
pub(crate) fn usual_hash(id: &[u8]) -> Option<u64> {
    match id.try_into().ok().and_then(lower_guid) {
        Some(guid) => Some(hash(&guid)),
        None if id.is_empty() => Some(NO_ID),
        None => is_plain(id).then(|| hash(id)),
    }
}

#[inline(always)]
fn hash(id: &[u8]) -> u64 {
    xxh3_64(id).max(1)
}

/// Placeholders such as "0", "-1" and "none" have no digit from 2 to 9.
#[inline(always)]
fn is_telling(byte: u8) -> bool {
    byte.wrapping_sub(b'2') < 8
}

#[inline]
fn is_plain(id: &[u8]) -> bool {
    let is_allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-_.:".contains(&b);
    match id.try_into().ok().and_then(lower_guid) {
        Some(guid) => guid == id,
        None => id.iter().all(|&b| is_allowed(b)) && id.iter().any(|&b| is_telling(b)),
    }
}

/// Returns a GUID in lower case. The loops have no branches, so that they become vector code.
#[inline(always)]
fn lower_guid(id: &[u8; 36]) -> Option<[u8; 36]> {
    let (mut misfits, mut telling) = ([0_u8; 16], [0_u8; 16]);
    for first in [0, 16, 20] {
        for lane in 0..16 {
            let byte = id[first + lane];
            let is_hex = (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
            let wants_dash = GUID[first + lane] == b'-';
            misfits[lane] |= u8::from(!((wants_dash & (byte == b'-')) | (!wants_dash & is_hex)));
            telling[lane] |= u8::from(is_telling(byte));
        }
    }
    let is_guid = u128::from_ne_bytes(misfits) == 0 && u128::from_ne_bytes(telling) != 0;
    // Digits and the dash have this bit already.
    is_guid.then(|| std::array::from_fn(|at| id[at] | 0x20))
}
