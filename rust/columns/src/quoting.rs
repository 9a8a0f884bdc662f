//! Where the quoted cells of delimited text are, found 64 bytes at a time.

pub struct Quoting {
    /// The end of the last line that no quoted cell goes on from.
    pub last_row_end: usize,
    pub is_closed: bool,
}

/// Returns None if a quote stands inside a cell that is not quoted.
pub fn quoting(data: &[u8], separator: u8) -> Option<Quoting> {
    let (words, rest) = data.as_chunks::<64>();
    let mut last = [separator; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut last_row_end = 0;
    // What the byte before the word was, each in the lowest bit.
    let (mut was_inside, mut was_edge, mut was_closing) = (0_u64, 1, 0);
    for (at, word) in (0..).step_by(64).zip(words.iter().chain([&last])) {
        let (quotes, breaks) = (bits(word, |b| b == b'"'), bits(word, |b| b == b'\n'));
        let edges = quotes | breaks | bits(word, |b| (b == separator) | (b == b'\r'));
        // Set from an opening quote up to the byte before its closing one.
        let odd = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ (odd << shift));
        let inside = odd ^ was_inside.wrapping_neg();
        let (opening, closing) = (quotes & inside, quotes & !inside);
        if opening & !(edges << 1 | was_edge) != 0 || (closing << 1 | was_closing) & !edges != 0 {
            return None;
        }
        if breaks & !inside != 0 {
            last_row_end = at + 64 - (breaks & !inside).leading_zeros() as usize;
        }
        (was_inside, was_edge, was_closing) = (inside >> 63, edges >> 63, closing >> 63);
    }
    Some(Quoting { last_row_end, is_closed: was_inside == 0 })
}

/// Returns how many line feeds there are, several times as fast as Python's `bytes.count`.
pub fn count_lines(data: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', data).count()
}

/// Returns a bit for each byte that passes. The product gathers the low bits of eight bytes.
fn bits(word: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    let passed: [u8; 64] = std::array::from_fn(|at| test(word[at]).into());
    let gathered = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    passed.as_chunks::<8>().0.iter().rev().fold(0, |all, &eight| all << 8 | gathered(eight))
}
