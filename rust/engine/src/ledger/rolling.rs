//! Sums over a rolling period, for the limits on workspaces and on-demand usage.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::{Timepoint, Units};

#[derive(Clone, Debug)]
pub(super) struct Rolling {
    period: i32,
    coming: BinaryHeap<Reverse<(Timepoint, u32, Units)>>,
    counted: VecDeque<(Timepoint, u32, Units)>,
    totals: Vec<Units>,
}

impl Rolling {
    pub fn new(period: u16, accounts: usize) -> Self {
        let (coming, counted) = Default::default();
        Self { period: period.into(), coming, counted, totals: vec![0; accounts] }
    }

    pub fn add(&mut self, at: Timepoint, account: u32, amount: Units) {
        self.coming.push(Reverse((at, account, amount)));
    }

    /// Each account's sum over the period before `now`, which must not go back.
    pub fn totals_before(&mut self, now: Timepoint) -> &[Units] {
        while let Some(&Reverse((at, account, amount))) = self.coming.peek()
            && at < now
        {
            self.coming.pop();
            self.totals[account as usize] += amount;
            self.counted.push_back((at, account, amount));
        }
        while let Some(&(at, account, amount)) = self.counted.front()
            && now - at > self.period
        {
            self.counted.pop_front();
            self.totals[account as usize] -= amount;
        }
        &self.totals
    }
}
