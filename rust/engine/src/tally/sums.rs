//! What a [`Tally`](super::Tally) adds up for one name in one period.

use std::ops::{AddAssign, Index, IndexMut};

/// Costs are in CU-seconds. A sum is over the operations whose last instant lies in the period,
/// unless it is a share, which goes by the period's timepoints.
///
/// The first eight, which nearly every row adds to, fill one cache line.
#[derive(Clone, Copy, Debug)]
pub enum Sum {
    Operations,
    /// The cost of the billable operations that ran.
    Admitted,
    /// The admitted cost that no overage, pause, debt or on-demand charge pays for.
    Served,
    ThrottledTimepoints,
    /// The share of the smoothed usage.
    Usage,
    /// The share of the carryforward that enters the period.
    Carryforward,
    /// The shares of what overage, pauses and the final debt bill.
    Overage,
    Pause,
    Debt,
    Delayed,
    Rejected,
    /// The cost that the rejected operations would have had.
    TurnedAway,
    Unbilled,
    /// The rows with a recorded cost, and the moments of the logarithm of their cost per operation.
    Measured,
    LogCost,
    LogCostSquared,
    OnDemand,
    /// On-demand cost times its multipliers.
    OnDemandWeighted,
}

const COUNT: usize = Sum::OnDemandWeighted as usize + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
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
