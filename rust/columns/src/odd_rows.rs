//! What people and spreadsheets put in a table beside its data: totals, footers and more headers.

use arrow_array::{Array, StringViewArray};

const TOTALS: [&str; 8] =
    ["total", "totals", "totale", "totaal", "total general", "gesamt", "summe", "sum"];
const FOOTERS: [&str; 2] = ["applied filters", "no filters applied"];
const CUTS: [&str; 2] = ["exported data exceeded", "exported data limited"];
const COMMENTS: [&str; 2] = ["```", "#"];

/// Returns the rows that may not be data, going by their first and last texts alone.
///
/// `header` is the table's first.
pub fn suspects(columns: &[StringViewArray], header: &str) -> Vec<usize> {
    let is_odd = |cell: &str| {
        let cell = cell.trim();
        let starts_any = |starts: &[&str; 2]| starts_with(cell, starts);
        cell.is_empty() || is_total(cell) || [FOOTERS, CUTS, COMMENTS].iter().any(starts_any)
    };
    let is_suspect = |&row: &usize| {
        let texts = || columns.iter().filter(|c| c.is_valid(row)).map(|column| column.value(row));
        let (first, last) = (texts().next().unwrap_or(""), texts().next_back().unwrap_or(""));
        // A subtotal has its group's name first.
        let mut next = columns.iter().skip(1).take(2).filter(|column| column.is_valid(row));
        is_odd(first)
            || is_odd(last)
            || is_header(first, header)
            || next.any(|c| c.value(row) == "Total")
    };
    (0..columns.first().map_or(0, Array::len)).filter(is_suspect).collect()
}

/// Returns what a row is, unless it is data. A "cut" is a footer that says that rows are missing.
pub fn what(cells: &[&str], headers: &[String]) -> Option<&'static str> {
    let cells: Vec<&str> = cells.iter().map(|cell| cell.trim()).collect();
    let some_start = |starts: [&str; 2]| cells.iter().any(|cell| starts_with(cell, &starts));
    let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
    let has_time = cells.iter().any(|cell| is_time(cell));
    let is_sparse = filled == 1 || (filled * 2 <= cells.len() && !has_time);
    // Beside the word "Total", a total row has only figures. A workspace may be called "Total" too.
    let are_figures = |cells: &[&str]| cells.iter().all(|cell| is_figure(cell) || is_total(cell));
    let is_subtotal = filled < cells.len() && are_figures(&cells[1..]);
    // The total of a matrix may also have a word, such as the billing type "Both".
    let is_of_matrix = cells.len() > 3 && is_total(cells[0]) && cells[1..3] == ["", ""];
    let adds_up = are_figures(&cells) || is_sparse || (!has_time && (is_subtotal || is_of_matrix));
    if filled == 0 {
        Some("empty row")
    } else if is_sparse && some_start(CUTS) {
        Some("cut")
    } else if (is_sparse && some_start(FOOTERS)) || (filled == 1 && some_start(COMMENTS)) {
        Some("footer row")
    } else if adds_up && cells.iter().any(|cell| is_total(cell)) {
        Some("total row")
    } else {
        let repeats = cells.iter().zip(headers).all(|(cell, header)| is_header(cell, header));
        repeats.then_some("repeated header")
    }
}

#[inline]
fn after<'a>(cell: &'a str, start: &str) -> Option<&'a str> {
    let (head, rest) = cell.split_at_checked(start.len())?;
    head.eq_ignore_ascii_case(start).then_some(rest)
}

#[inline]
fn starts_with(cell: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| after(cell, start).is_some())
}

fn is_header(cell: &str, header: &str) -> bool {
    cell.trim_start_matches('\u{feff}').trim().trim_matches('"') == header.trim()
}

#[inline]
fn is_total(cell: &str) -> bool {
    let word = after(cell, "grand").or_else(|| after(cell, "sub")).map_or(cell, str::trim_start);
    TOTALS.iter().any(|total| word.strip_suffix(':').unwrap_or(word).eq_ignore_ascii_case(total))
}

fn is_figure(cell: &str) -> bool {
    let (number, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let is_part = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'%".contains(c);
    number.strip_prefix(['-', '+']).unwrap_or(number).chars().all(is_part)
        && exponent.parse::<i32>().is_ok()
}

/// Returns whether a cell starts with a digit, and soon has a time of day.
fn is_time(cell: &str) -> bool {
    let is_clock = |w: &[u8]| matches!(w, [b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9']);
    cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.as_bytes().windows(4).take(28).skip(5).any(is_clock)
}
