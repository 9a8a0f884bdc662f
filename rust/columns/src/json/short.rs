//! Work on texts of a few dozen bytes, for which a call to `memcmp` or `memcpy` costs the most.

/// Returns whether two texts are equal, comparing a word at a time.
#[inline(always)]
pub fn equal(one: &[u8], other: &[u8]) -> bool {
    let (Some(last), Some(other_last)) = (one.last_chunk::<8>(), other.last_chunk::<8>()) else {
        return one == other;
    };
    let mut words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    one.len() == other.len() && last == other_last && words.all(|(own, theirs)| own == theirs)
}

/// Returns Arrow's view of a text of more than 12 bytes, at `offset` in the first buffer.
#[inline(always)]
pub fn long_view(text: &[u8], offset: u32) -> u128 {
    let prefix = u32::from_le_bytes(*text.first_chunk().expect("the text is long"));
    text.len() as u128 | u128::from(prefix) << 32 | u128::from(offset) << 96
}
