//! What a [`Tally`](super::Tally) adds up for one name in one period.

use std::ops::{AddAssign, Index, IndexMut};

/// Costs are in CU-seconds. Up to [`Sum::ThrottledTimepoints`], a sum is over the operations whose
/// last instant lies in the period. The later ones go by the period's timepoints.
#[derive(Clone, Copy, Debug)]
pub enum Sum {
    Operations,
    Delayed,
    Rejected,
    /// The cost of the billable operations that ran.
    Admitted,
    /// The cost that the rejected ones would have had.
    TurnedAway,
    Unbilled,
    OnDemand,
    /// On-demand cost times its multipliers.
    OnDemandWeighted,
    /// The rows with a recorded cost, and the moments of the logarithm of their cost per operation.
    Measured,
    LogCost,
    LogCostSquared,
    /// The admitted cost that no overage, pause, debt or on-demand charge pays for.
    Served,
    ThrottledTimepoints,
    /// Smoothed usage.
    Usage,
    /// As it enters the period.
    Carryforward,
    Overage,
    Pause,
    Debt,
}

const COUNT: usize = Sum::Debt as usize + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums([f64; COUNT]);

impl Index<Sum> for Sums {
    type Output = f64;
    #[inline(always)]
    fn index(&self, sum: Sum) -> &f64 {
        &self.0[sum as usize]
    }
}

impl IndexMut<Sum> for Sums {
    #[inline(always)]
    fn index_mut(&mut self, sum: Sum) -> &mut f64 {
        &mut self.0[sum as usize]
    }
}

impl AddAssign<&Self> for Sums {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }
}
