//! One pass over a column of text, where a regular expression or `strptime` takes several times as
//! long.

use arrow_array::{Array, StringViewArray};
use rayon::prelude::*;

use crate::chunks::{RUN_ROWS, visit_run};

/// Writes for each cell the union of the bits that `classes` gives its bytes, and 0 for a null.
pub fn byte_classes(column: &[StringViewArray], classes: &[u8; 256], out: &mut [u8]) {
    let of_text = |text: &str| text.bytes().fold(0, |all, byte| all | classes[byte as usize]);
    out.par_chunks_mut(RUN_ROWS).enumerate().for_each(|(run, out)| {
        visit_run(column, run * RUN_ROWS, out, |chunk, rows, out| {
            for (row, found) in rows.zip(out) {
                *found = if chunk.is_null(row) { 0 } else { of_text(chunk.value(row)) };
            }
        });
    });
}

/// Returns whether every cell is null, or a time like `2026-03-17T09:00:00.5` and then `suffix`.
///
/// If so, `micros` holds them, counted from 1970 and rounded down.
pub fn iso_times(column: &[StringViewArray], suffix: &str, micros: &mut [i64]) -> bool {
    micros.par_chunks_mut(RUN_ROWS / 4).enumerate().all(|(run, out)| {
        let mut all_fit = true;
        visit_run(column, run * (RUN_ROWS / 4), out, |chunk, rows, out| {
            for (row, found) in rows.zip(out).filter(|(row, _)| chunk.is_valid(*row)) {
                match without(chunk.value(row).as_bytes(), suffix.as_bytes()).and_then(iso_micros) {
                    Some(time) => *found = time,
                    None => all_fit = false,
                }
            }
        });
        all_fit
    })
}

/// Unlike `strip_suffix`, this makes no call to compare so few bytes.
fn without<'a>(text: &'a [u8], suffix: &[u8]) -> Option<&'a [u8]> {
    let (rest, end) = text.split_at(text.len().checked_sub(suffix.len())?);
    end.iter().zip(suffix).all(|(a, b)| a == b).then_some(rest)
}

fn iso_micros(text: &[u8]) -> Option<i64> {
    let (whole, fraction) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = whole
    else {
        return None;
    };
    let two = |at: usize| number(&whole[at..at + 2]);
    let days = days_from_1970(number(&whole[..4])?, two(5)?, two(8)?)?;
    let (hour, minute, second) = (two(11)?, two(14)?, two(17)?);
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if !digits.is_empty() => {
            let (kept, finer) = digits.split_at(digits.len().min(6));
            finer.iter().all(u8::is_ascii_digit).then_some(())?;
            number(kept)? * [100_000, 10_000, 1000, 100, 10, 1][kept.len() - 1]
        }
        _ => return None,
    };
    (hour < 24 && minute < 60 && second < 60)
        .then(|| (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + micros)
}

fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |sum, d| d.is_ascii_digit().then(|| sum * 10 + i64::from(d - b'0')))
}

fn days_from_1970(year: i64, month: i64, day: i64) -> Option<i64> {
    const BEFORE_MONTH: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if year < 1 || !(1..=12).contains(&month) {
        return None;
    }
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let before = |month: i64| BEFORE_MONTH[month as usize - 1] + i64::from(is_leap && month > 2);
    let before_year =
        |year: i64| (year - 1) * 365 + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    (1..=before(month + 1) - before(month))
        .contains(&day)
        .then(|| before_year(year) - before_year(1970) + before(month) + day - 1)
}
