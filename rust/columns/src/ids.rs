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
/// It tests eight bytes at a time within a word (SWAR), which takes a fifth of a loop's time.
#[inline(always)]
fn is_lower_guid(id: &[u8; 36]) -> Option<bool> {
    const ONES: u64 = u64::MAX / 0xff;
    const TOPS: u64 = 0x80 * ONES;
    // In the top bit of each ASCII byte, whether it lies between the two.
    let within = |word: u64, low: u8, high: u8| {
        word.wrapping_add(u64::from(0x80 - low) * ONES)
            & !word.wrapping_add(u64::from(0x7f - high) * ONES)
    };
    let word_at =
        |text: &[u8; 36], at: usize| u64::from_le_bytes(*text[at..].first_chunk().unwrap());
    let (mut fits, mut telling, mut lower) = (TOPS, 0, u64::MAX);
    for at in [0, 8, 16, 24, 28] {
        let (word, dashes) = (word_at(id, at), within(word_at(GUID, at), b'-', b'-'));
        let hex = within(word, b'0', b'9') | within(word | (0x20 * ONES), b'a', b'f');
        fits &= !word & ((dashes & within(word, b'-', b'-')) | (!dashes & hex));
        telling |= within(word, b'2', b'9');
        lower &= word;
    }
    (fits == TOPS && telling & TOPS != 0).then_some(!lower & (0x20 * ONES) == 0)
}
