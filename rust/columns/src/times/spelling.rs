//! The ways to write one time.

use std::ops::RangeInclusive;

use super::calendar::{DAY_MICROS, SECOND_MICROS, clock_micros, days};
use super::trait_of::*;
use super::{Cell, Order};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// The data is from 2023 or later, so a smaller number at one end of 26-03-17 is the day.
const FIRST_SHORT_YEAR: u32 = 23;
/// The years 2000 to 2099 as a spreadsheet's days, and as Unix seconds.
const SERIAL_DAYS: RangeInclusive<f64> = 36_526.0..=73_051.0;
const UNIX_SECONDS: RangeInclusive<f64> = 946_684_800.0..=4_102_444_800.0;
const SERIAL_OF_1970: f64 = 25_569.0;

/// Reads `2026-03-17T09:00:00.5Z`, which programs write, several times as fast as `spelled` does.
#[inline]
pub fn iso(text: &[u8]) -> Option<Cell> {
    let (whole, rest) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = whole
    else {
        return None;
    };
    let two = |at: usize| number(&whole[at..at + 2]);
    let date = days(number(&whole[..4])?, two(5)?, two(8)?)?;
    let (rest, local) = match rest {
        [rest @ .., b'Z'] | [rest @ .., b'+', b'0', b'0', b':', b'0', b'0'] => (rest, 0),
        _ => (rest, LOCAL),
    };
    let fraction = match rest {
        [] => 0,
        [b'.', digits @ ..] => fraction_micros(digits)?,
        _ => return None,
    };
    let micros = date * DAY_MICROS + clock_micros(two(11)?, two(14)?, two(17)?)? + fraction;
    Some(Cell { micros, traits: FILLED | CLOCK | SECONDS | local })
}

/// Reads a spreadsheet's days, or a Unix time in seconds to nanoseconds, by its size.
pub fn counted(text: &str) -> Option<Cell> {
    let value: f64 = text.replacen(',', ".", 1).parse().ok()?;
    // A whole day has no time, and nor has 1.77362E+12, as a spreadsheet rounds it.
    let mantissa = text.split(['e', 'E']).next()?;
    let is_coarse = mantissa.len() <= if mantissa == text { 5 } else { 9 };
    let clock = if is_coarse { 0 } else { CLOCK | SECONDS };
    if SERIAL_DAYS.contains(&value) {
        let millis = ((value - SERIAL_OF_1970) * 86_400_000.0).round() as i64;
        return Some(Cell { micros: millis * 1000, traits: clock | LOCAL });
    }
    let per_second =
        [1.0, 1e3, 1e6, 1e9].into_iter().find(|n| UNIX_SECONDS.contains(&(value / n)))?;
    Some(Cell { micros: (value * (1e6 / per_second)).round() as i64, traits: clock })
}

/// Reads a date in numbers or English words, then perhaps a time of day, then perhaps a zone.
pub fn spelled(text: &str, order: Order) -> Option<Cell> {
    let mut text = Text(text);
    let date = text.attempt(Text::compact_date).or_else(|| text.date())?;
    let (clock, clock_traits) = text.attempt(Text::clock).unwrap_or((Some(0), 0));
    let offset = text.offset_micros()?;
    text.0.is_empty().then_some(())?;
    let micros = date.days(order).zip(clock).map(|(days, clock)| days * DAY_MICROS + clock);
    let bit = |is_set: bool, bit| if is_set { bit } else { 0 };
    let state = bit(micros.is_none(), INVALID | CLOCK) | bit(offset.is_none(), LOCAL);
    let micros = micros.unwrap_or(0) - offset.unwrap_or(0);
    Some(Cell { micros, traits: date.traits() | clock_traits | state })
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, d| d.is_ascii_digit().then(|| sum * 10 + u32::from(d - b'0')))
}

#[inline]
fn fraction_micros(digits: &[u8]) -> Option<i64> {
    let (kept, finer) = digits.split_at(digits.len().min(6));
    let unit = [100_000, 10_000, 1000, 100, 10, 1][kept.len().checked_sub(1)?];
    finer.iter().all(u8::is_ascii_digit).then_some(i64::from(number(kept)? * unit))
}

/// A number, or with no digits a month's name.
#[derive(Clone, Copy)]
struct Part {
    value: u32,
    digits: usize,
}

struct Date {
    parts: [Part; 3],
    is_dotted: bool,
}

impl Date {
    fn starts_with_year(&self) -> bool {
        self.parts[0].digits == 4
    }

    /// Whether only an order says which of the first two parts is the month.
    fn is_in_doubt(&self) -> bool {
        !self.starts_with_year() && self.parts[0].digits > 0 && self.parts[1].digits > 0
    }

    fn has_short_ends(&self) -> bool {
        self.parts[0].digits == 2 && self.parts[2].digits <= 2
    }

    fn days(&self, order: Order) -> Option<i64> {
        let [a, b, c] = self.parts.map(|part| part.value);
        if self.starts_with_year() {
            return days(a, b, c);
        }
        if order == Order::YearFirst && self.has_short_ends() {
            return days(2000 + a, b, c);
        }
        let year = if self.parts[2].digits == 2 { 2000 + c } else { (c > 999).then_some(c)? };
        match (self.is_in_doubt(), order) {
            // A file with short years first has not shown which date 03/04/2026 is.
            (true, Order::YearFirst) => None,
            (true, Order::MonthFirst) => days(year, a, b),
            _ if self.parts[0].digits == 0 => days(year, a, b),
            _ => days(year, b, a),
        }
    }

    fn traits(&self) -> u16 {
        if self.starts_with_year() {
            return 0;
        }
        let [a, b, c] = self.parts.map(|part| part.value);
        let may_lead = (FIRST_SHORT_YEAR..=31).contains(&a) && b <= 12 && (1..=31).contains(&c);
        let year = match may_lead && self.has_short_ends() {
            false => YEAR_CANNOT_LEAD,
            true if c < FIRST_SHORT_YEAR => NEEDS_YEAR_FIRST,
            // 25-Mar-26 is Excel's own form, and 26-03-26 is one date either way.
            true if self.is_in_doubt() && a != c => DAY_OR_YEAR_FIRST,
            true => 0,
        };
        let month = match (a, b) {
            _ if !self.is_in_doubt() || (a == c && a >= FIRST_SHORT_YEAR) => 0,
            (13..=31, ..=12) => NEEDS_DAY_FIRST,
            (..=12, 13..=31) => NEEDS_MONTH_FIRST,
            (1..=12, 1..=12) if a != b => DAY_OR_MONTH_FIRST,
            _ => 0,
        };
        year | month | if self.is_dotted && self.is_in_doubt() { DOTTED } else { 0 }
    }
}

/// What is left to read. Letter case does not matter.
#[derive(Clone, Copy)]
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    /// Takes nothing unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut trial = *self;
        read(&mut trial).inspect(|_| *self = trial)
    }

    fn run_of(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (run, rest) = self.0.split_at(self.0.find(|c| !test(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        run
    }

    fn spaces(&mut self) -> bool {
        !self.run_of(char::is_whitespace).is_empty()
    }

    /// Takes the first of the words that the text starts with, and returns its index.
    fn one_of(&mut self, words: &[&str]) -> Option<usize> {
        let fits =
            |word: &&str| self.0.get(..word.len()).is_some_and(|t| t.eq_ignore_ascii_case(word));
        words.iter().position(fits).inspect(|&index| self.0 = &self.0[words[index].len()..])
    }

    /// As `one_of`, for a name that may be written out.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        self.one_of(names).inspect(|_| _ = self.run_of(|c| c.is_ascii_alphabetic()))
    }

    fn digits(&mut self, count: RangeInclusive<usize>) -> Option<Part> {
        let digits = self.0.bytes().take(*count.end()).take_while(u8::is_ascii_digit).count();
        let (taken, rest) = self.0.split_at(count.contains(&digits).then_some(digits)?);
        self.0 = rest;
        Some(Part { value: number(taken.as_bytes())?, digits })
    }

    /// Takes one of a date's first two parts, and returns it with the marks after it.
    fn part(&mut self, most_digits: usize, unit: char) -> Option<(Part, &'a str)> {
        let month = |index| Part { value: index as u32 + 1, digits: 0 };
        let part = self.digits(1..=most_digits).or_else(|| self.name(&MONTHS).map(month))?;
        self.one_of(&["st", "nd", "rd", "th"]);
        let marks =
            self.run_of(|c| matches!(c, '-' | '/' | '.' | ',') || c == unit || c.is_whitespace());
        (!marks.is_empty()).then_some((part, marks))
    }

    fn date(&mut self) -> Option<Date> {
        if self.0.starts_with(char::is_alphabetic) && self.name(&WEEKDAYS).is_some() {
            self.run_of(|c| c == ',' || c.is_whitespace());
        }
        let ((a, after_a), (b, after_b)) = (self.part(4, '年')?, self.part(2, '月')?);
        let c = self.digits(1..=4)?;
        self.one_of(&[".", "日"]);
        Some(Date {
            parts: [a, b, c],
            is_dotted: [after_a, after_b].iter().all(|m| m.starts_with('.')),
        })
    }

    /// Takes ISO 8601's basic form, 20260317.
    fn compact_date(&mut self) -> Option<Date> {
        let parts = [self.digits(4..=4)?, self.digits(2..=2)?, self.digits(2..=2)?];
        let ends = self.0.is_empty() || self.0.starts_with(['T', 't']);
        ends.then_some(Date { parts, is_dotted: false })
    }

    /// Returns the microseconds from midnight, None for an impossible time, and its traits.
    fn clock(&mut self) -> Option<(Option<i64>, u16)> {
        // After a T, ISO 8601 allows 093000 and a bare 09.
        let is_iso = self.one_of(&["t"]).is_some();
        if !is_iso {
            self.one_of(&[","]);
            self.spaces().then_some(())?;
        }
        let next = |text: &mut Self| {
            (text.one_of(&[":", "."]).is_some() || is_iso).then_some(())?;
            Some(text.digits(2..=2)?.value)
        };
        let hour = self.digits(1..=2)?.value;
        let minute = self.attempt(next).or(is_iso.then_some(0))?;
        let second = self.attempt(next);
        let fraction = second.and_then(|_| {
            self.attempt(|text| {
                text.one_of(&[".", ","])?;
                fraction_micros(text.run_of(|c| c.is_ascii_digit()).as_bytes())
            })
        });
        let hour = match self.attempt(Self::half_of_day) {
            Some(half) => (hour <= 12).then_some(hour % 12 + 12 * half),
            None => Some(hour),
        };
        let micros = hour.and_then(|hour| clock_micros(hour, minute, second.unwrap_or(0)));
        let traits = if second.is_some() { CLOCK | SECONDS } else { CLOCK };
        Some((micros.map(|micros| micros + fraction.unwrap_or(0)), traits))
    }

    /// Takes "AM" or "p. m.", and returns 0 or 1.
    fn half_of_day(&mut self) -> Option<u32> {
        self.spaces();
        let half = self.one_of(&["a", "p"])?;
        self.one_of(&["."]);
        self.spaces();
        self.one_of(&["m.", "m"]).map(|_| half as u32)
    }

    /// Returns how far the zone is ahead of UTC, if there is one. None means that it is invalid.
    fn offset_micros(&mut self) -> Option<Option<i64>> {
        self.spaces();
        let is_utc = self.one_of(&["z", "utc", "gmt"]).is_some();
        self.spaces();
        let Some(is_behind) = self.one_of(&["+", "-"]) else { return Some(is_utc.then_some(0)) };
        let first = self.digits(1..=4)?;
        let (hours, minutes) = match self.one_of(&[":"]) {
            Some(_) => (first.value, self.digits(2..=2)?.value),
            None if first.digits > 2 => (first.value / 100, first.value % 100),
            None => (first.value, 0),
        };
        let micros = i64::from(hours * 60 + minutes) * 60 * SECOND_MICROS;
        let is_valid = minutes < 60 && hours * 60 + minutes <= 14 * 60;
        is_valid.then_some(Some(if is_behind == 1 { -micros } else { micros }))
    }
}
