//! The size of a worksheet, from its XML, before a parser lays all of it out.

/// Returns the last row and the last column that any attribute such as `r="B7"` names.
pub fn extent(xml: &[u8]) -> (u64, u64) {
    let is_name = |&at: &usize| at > 0 && xml[at - 1].is_ascii_whitespace();
    let places =
        memchr::memchr_iter(b'r', xml).filter(is_name).filter_map(|at| place(&xml[at + 1..]));
    places.fold((1, 1), |last, (row, column)| (last.0.max(row), last.1.max(column)))
}

fn place(after_name: &[u8]) -> Option<(u64, u64)> {
    let value = after_name.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start().get(1..)?;
    let (letters, rest) = value.split_at(value.iter().position(|b| !b.is_ascii_alphabetic())?);
    let digits = &rest[..rest.iter().position(|b| !b.is_ascii_digit()).filter(|&n| n > 0)?];
    let number = |text: &[u8], base: u64, zero: u8| {
        let value = |byte: &u8| u64::from(byte.to_ascii_uppercase() - zero);
        text.iter().fold(0_u64, |all, byte| all.saturating_mul(base).saturating_add(value(byte)))
    };
    Some((number(digits, 10, b'0'), number(letters, 26, b'A' - 1)))
}
