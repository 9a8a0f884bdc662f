//! Instants, and the 30-second timepoints that hold them.

use std::ops::{Add, Sub};

use crate::units::nearest;

pub(crate) const TIMEPOINT_SECONDS: i64 = 30;
/// Background smoothing works in blocks of ten minutes.
pub(crate) const BLOCK_TIMEPOINTS: i32 = 20;
const MICROS_PER_SECOND: i64 = 1_000_000;

/// Thirty seconds of UTC, numbered from 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timepoint(pub i32);

impl Timepoint {
    pub const NEVER: Self = Self(i32::MAX);

    /// Rounds down.
    pub fn holding(micros: i64) -> Self {
        Self(micros.div_euclid(TIMEPOINT_SECONDS * MICROS_PER_SECOND) as i32)
    }

    pub fn micros(self) -> i64 {
        i64::from(self.0) * TIMEPOINT_SECONDS * MICROS_PER_SECOND
    }

    /// How far this lies into its period, where periods count from midnight.
    #[inline(always)]
    pub(crate) fn phase(self, period_timepoints: i32) -> i32 {
        self.0.rem_euclid(period_timepoints)
    }

    #[inline(always)]
    pub(crate) fn floor(self, period_timepoints: i32) -> Self {
        Self(self.0 - self.phase(period_timepoints))
    }
}

impl Add<i32> for Timepoint {
    type Output = Self;
    #[inline(always)]
    fn add(self, timepoints: i32) -> Self {
        Self(self.0 + timepoints)
    }
}

impl Sub for Timepoint {
    type Output = i32;
    #[inline(always)]
    fn sub(self, earlier: Self) -> i32 {
        self.0 - earlier.0
    }
}

/// From the first start to the last end of some operations, since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first_micros: i64,
    pub last_micros: i64,
}

impl Span {
    pub(crate) const EMPTY: Self = Self { first_micros: i64::MAX, last_micros: i64::MIN };

    pub(crate) fn is_empty(self) -> bool {
        self.first_micros > self.last_micros
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            first_micros: self.first_micros.min(other.first_micros),
            last_micros: self.last_micros.max(other.last_micros),
        }
    }

    pub(crate) fn exceeds(self, seconds: i64) -> bool {
        !self.is_empty() && self.last_micros - self.first_micros > seconds * MICROS_PER_SECOND
    }
}

/// Reads a time column in place, whatever its unit. Its instants are ticks since 1970.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub ticks_per_second: i64,
    pub ticks_per_timepoint: i64,
    reciprocal: u64,
    shift: u32,
}

impl Clock {
    pub fn new(ticks_per_second: i64) -> Self {
        let ticks_per_timepoint = ticks_per_second * TIMEPOINT_SECONDS;
        let bits = (ticks_per_timepoint as u64).next_power_of_two().ilog2();
        let reciprocal = (1u128 << (63 + bits)).div_ceil(ticks_per_timepoint as u128) as u64;
        Self { ticks_per_second, ticks_per_timepoint, reciprocal, shift: bits - 1 }
    }

    /// Rounds an instant from 1970 on down. Multiplying by the reciprocal is exact below 2^63.
    #[inline(always)]
    pub fn timepoint(self, ticks: i64) -> Timepoint {
        let high = (u128::from(ticks as u64) * u128::from(self.reciprocal)) >> 64;
        Timepoint((high as u64 >> self.shift) as i32)
    }

    /// The nearest number of ticks.
    #[inline(always)]
    pub fn ticks(self, seconds: f64) -> i64 {
        let ticks = seconds * self.ticks_per_second as f64;
        if ticks < 1e15 { nearest(ticks) as i64 } else { ticks as i64 }
    }

    /// Rounds down.
    #[inline(always)]
    pub fn micros(self, ticks: i64) -> i64 {
        if self.ticks_per_second > MICROS_PER_SECOND {
            ticks / (self.ticks_per_second / MICROS_PER_SECOND)
        } else {
            ticks.wrapping_mul(MICROS_PER_SECOND / self.ticks_per_second)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reciprocal_agrees_with_division_at_every_boundary() {
        for ticks_per_second in [1_000, 1_000_000, 1_000_000_000] {
            let clock = Clock::new(ticks_per_second);
            for timepoint in (1..242_000_000).step_by(9_973) {
                let boundary = i64::from(timepoint) * clock.ticks_per_timepoint;
                assert_eq!(clock.timepoint(boundary), Timepoint(timepoint));
                assert_eq!(clock.timepoint(boundary - 1), Timepoint(timepoint - 1));
            }
        }
    }
}
