//! The ledger's unit of cost, and the only conversions to and from floats.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

use crate::time::TIMEPOINT_SECONDS;

/// A 2,880th of a milli-CU-second, so that both default windows divide any cost evenly.
pub type Units = i128;

/// A number of units in a ledger: 64 bits where its whole input provably fits, which is faster.
pub trait Amount:
    Copy
    + Default
    + Ord
    + std::fmt::Debug
    + From<u16>
    + From<i32>
    + Into<Units>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    const ZERO: Self;
    const MAX: Self;

    /// The amount must fit.
    fn of(amount: Units) -> Self;

    fn saturating(amount: Units) -> Self {
        Self::of(amount.min(Self::MAX.into()))
    }

    /// All bits set, or none.
    #[inline(always)]
    fn mask(holds: bool) -> Self {
        Self::from(-i32::from(holds))
    }
}

impl Amount for i64 {
    const ZERO: Self = 0;
    const MAX: Self = i64::MAX;

    #[inline(always)]
    fn of(amount: Units) -> Self {
        debug_assert!(Self::try_from(amount).is_ok());
        amount as Self
    }
}

impl Amount for Units {
    const ZERO: Self = 0;
    const MAX: Self = i128::MAX;

    #[inline(always)]
    fn of(amount: Units) -> Self {
        amount
    }
}

pub(crate) const UNITS_PER_MILLI: u64 = 2880;
const UNITS_PER_CU_SECOND: i64 = 1000 * UNITS_PER_MILLI as i64;

/// Rounds a number from 0 to 2^52 to the nearest integer, ties to even.
///
/// Adding 2^52 makes the processor round. `round_ties_even` is a library call on baseline x86-64.
#[inline(always)]
pub(crate) fn nearest(value: f64) -> u64 {
    const SHIFT: f64 = (1u64 << 52) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits())
}

/// The nearest whole number of units.
pub fn units(cu_seconds: f64) -> Units {
    (cu_seconds * UNITS_PER_CU_SECOND as f64).round() as Units
}

#[inline]
pub fn cu_seconds(amount: impl Into<Units>) -> f64 {
    float(amount.into()) / UNITS_PER_CU_SECOND as f64
}

#[inline]
pub(crate) fn percent<A: Amount>(part: A, whole: A) -> f64 {
    if whole == A::ZERO { 0.0 } else { 100.0 * float(part.into()) / float(whole.into()) }
}

#[inline]
fn float(amount: Units) -> f64 {
    // A 128-bit conversion is a library call, which the optimiser would otherwise always make.
    #[cold]
    #[inline(never)]
    fn wide(amount: Units) -> f64 {
        amount as f64
    }
    i64::try_from(amount).map_or_else(|_| wide(amount), |narrow| narrow as f64)
}

/// One timepoint's budget.
pub(crate) fn budget(cu: u32) -> Units {
    Units::from(cu) * Units::from(TIMEPOINT_SECONDS * UNITS_PER_CU_SECOND)
}

const PCT_SCALE: Units = 100 * 1_000_000;

/// The least amount that reaches `pct` percent of `whole`, with `pct` read to six decimals.
pub(crate) fn share(whole: Units, pct: f64) -> Units {
    (whole * (pct * 1e6).round() as Units + PCT_SCALE - 1) / PCT_SCALE
}

/// The largest amount that does not pass `pct` percent of `whole`.
pub(crate) fn share_rounded_down(whole: Units, pct: f64) -> Units {
    whole * (pct * 1e6).round() as Units / PCT_SCALE
}
