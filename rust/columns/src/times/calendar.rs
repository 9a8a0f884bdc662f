//! The Gregorian calendar and the 24-hour clock.

pub const SECOND_MICROS: i64 = 1_000_000;
pub const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;

/// Returns the days from 1970 to a date, if there is such a date.
#[inline]
pub fn days(year: u32, month: u32, day: u32) -> Option<i64> {
    const BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if year < 1 || !(1..=12).contains(&month) {
        return None;
    }
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let before = |month: u32| BEFORE_MONTH[month as usize - 1] + u32::from(is_leap && month > 2);
    let after_years = |years: u32| i64::from(years * 365 + years / 4 - years / 100 + years / 400);
    (1..=before(month + 1) - before(month))
        .contains(&day)
        .then(|| after_years(year - 1) - after_years(1969) + i64::from(before(month) + day - 1))
}

/// Returns the microseconds from midnight, if there is such a time.
#[inline]
pub fn clock_micros(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i64::from((hour * 60 + minute) * 60 + second) * SECOND_MICROS)
}
