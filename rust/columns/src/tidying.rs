//! Text as it is compared: in Unicode's composed form (NFC), with plain spaces and none around it.

use std::borrow::Cow;

use arrow_array::StringViewArray;
use unicode_normalization::{UnicodeNormalization, is_nfc};

const NO_BREAK_SPACE: char = '\u{a0}';

/// Returns the column tidied, with null for a blank cell, or None if it is tidy already.
pub fn tidied(column: &[StringViewArray]) -> Option<StringViewArray> {
    let cells = || column.iter().flatten();
    let tidy = |cell: Option<&str>| {
        let text = trimmed(cell?).nfc().map(|c| if c == NO_BREAK_SPACE { ' ' } else { c });
        Some(text.collect::<String>()).filter(|text| !text.is_empty())
    };
    let own = |cell| match cell {
        Some(text) if is_tidy(text) => Some(Cow::Borrowed(text)),
        _ => tidy(cell).map(Cow::Owned),
    };
    (!cells().flatten().all(is_tidy)).then(|| cells().map(own).collect())
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\0')
}

fn is_tidy(text: &str) -> bool {
    let is_plain = text.is_ascii() || (!text.contains(NO_BREAK_SPACE) && is_nfc(text));
    is_plain && !text.is_empty() && trimmed(text).len() == text.len()
}
