//! Numbers as people write them: either decimal mark, grouped thousands, a percent sign.

use arrow_array::{Float64Array, StringViewArray};

use crate::chunks::{filled, map_cells};

/// What a column holds if its decimal mark is a point, and if it is a comma.
pub struct Readings {
    /// Null where the cell is blank, or no number under that mark.
    pub values: [Float64Array; 2],
    /// The first row that is a number under that mark only.
    pub first_proof: [Option<usize>; 2],
    /// The first row that is filled, but no number under that mark.
    pub first_misfit: [Option<usize>; 2],
}

/// `percent_sign` is what "1%" is worth, where the sign is allowed.
pub fn read(column: &[StringViewArray], percent_sign: Option<f64>) -> Readings {
    let cells = map_cells(column, |cell| filled(cell).map(|text| readings(text, percent_sign)));
    let first = |test: &dyn Fn([Option<f64>; 2]) -> bool| {
        cells.iter().position(|cell| cell.is_some_and(test))
    };
    Readings {
        values: [0, 1].map(|mark| cells.iter().map(|cell| cell.and_then(|c| c[mark])).collect()),
        first_proof: [0, 1].map(|mark| first(&|c| c[mark].is_some() && c[1 - mark].is_none())),
        first_misfit: [0, 1].map(|mark| first(&|cell| cell[mark].is_none())),
    }
}

fn readings(text: &str, percent_sign: Option<f64>) -> [Option<f64>; 2] {
    let (text, factor) = match (text.strip_suffix('%'), percent_sign) {
        (Some(number), Some(factor)) => (number.trim_end(), factor),
        _ => (text, 1.0),
    };
    let (text, factor) = match text.strip_prefix(['-', '−']) {
        Some(size) => (size, -factor),
        None => (text.strip_prefix('+').unwrap_or(text), factor),
    };
    [('.', ','), (',', '.')].map(|(mark, group)| Some(unsigned(text, mark, group)? * factor))
}

fn unsigned(text: &str, mark: char, group: char) -> Option<f64> {
    let (whole, rest) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
    let is_grouped = !are_digits(whole);
    // Spaces and apostrophes group thousands under either mark.
    let is_space = |c: char| c.is_whitespace() || c == '\'' || c == '’';
    let is_well_grouped = || {
        are_groups(whole.split(group), 3)
            || are_groups(whole.split(is_space), 3)
            // India groups the digits above the thousands in twos.
            || (mark == '.' && are_groups(whole.split(group), 2))
    };
    if is_grouped && !is_well_grouped() {
        return None;
    }
    if !is_grouped && rest.is_ascii() && !rest.starts_with(',') {
        // Under a decimal comma, `rest` is empty or an exponent here.
        return text.parse().ok();
    }
    let digits = whole.chars().filter(char::is_ascii_digit);
    let after = rest.chars().map(|c| if c == mark { '.' } else { c });
    let plain: String = digits.chain(after.map(|c| if c == '−' { '-' } else { c })).collect();
    plain.parse().ok()
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns whether the groups are a short first, then some of `size` digits, then one of three.
fn are_groups<'a>(mut groups: impl DoubleEndedIterator<Item = &'a str>, size: usize) -> bool {
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let fits = |group: &str, size| group.len() == size && are_digits(group);
    (1..=size).any(|size| fits(first, size))
        && !first.starts_with('0')
        && fits(last, 3)
        && groups.all(|group| fits(group, size))
}
