//! What one replay of one capacity leaves behind.

use std::ops::Range;

use crate::ledger::{Admission, Gate};
use crate::{Billing, Cause, Stage, Timepoint, Units, Verdict};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    pub operations: u64,
    pub delayed: u64,
    pub rejected: u64,
    /// Cost admitted to the ledger.
    pub admitted: Units,
    pub unbilled: Units,
    pub on_demand: Units,
    /// On-demand cost times its multipliers, in hundredths.
    pub on_demand_weighted_pct: Units,
    pub overage: Units,
    /// The most overage in any rolling period, as the checks saw it.
    pub peak_rolling_overage: Units,
    pub pause: Units,
    /// Carryforward at the last end that nothing billed later.
    pub debt: Units,
    /// Carryforward and smoothed usage still to come at the last end.
    pub outstanding: Units,
    /// Carryforward where the replay stops.
    pub carryforward_left: Units,
    pub stage_timepoints: [u64; 4],
    /// Throttled timepoints from the last end on, where no operation is left to feel them.
    pub throttled_after_end: u64,
    pub surge_timepoints: u64,
    pub paused_timepoints: u64,
    pub peak_gauges_pct: [f64; 3],
    pub first_throttled: Option<Timepoint>,
    pub resizes: u64,
    /// The CU of the running capacity, summed over the timepoints.
    pub cu_timepoints: u64,
}

/// A stretch in which one rule held.
#[derive(Clone, Debug, PartialEq)]
pub struct Episode {
    pub cause: Cause,
    /// The workspace or category that a limit stopped.
    pub subject: Option<u32>,
    pub start: Timepoint,
    /// The first timepoint after it.
    pub end: Timepoint,
    pub delayed: u64,
    pub rejected: u64,
    pub worst_stage: Stage,
    pub peak_gauges_pct: [f64; 3],
}

impl Episode {
    pub(crate) fn new(
        cause: Cause,
        subject: Option<u32>,
        start: Timepoint,
        end: Timepoint,
    ) -> Self {
        let (delayed, rejected, worst_stage, peak_gauges_pct) = Default::default();
        Self { cause, subject, start, end, delayed, rejected, worst_stage, peak_gauges_pct }
    }
}

/// One entry per timepoint. Costs are in CU-seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub base_cu: Vec<i64>,
    pub interactive: Vec<f64>,
    pub background: Vec<f64>,
    pub utilization_pct: Vec<f64>,
    pub carryforward: Vec<f64>,
    pub carryforward_change: Vec<f64>,
    pub gauges_pct: [Vec<f64>; 3],
    pub overage: Vec<f64>,
    pub pause: Vec<f64>,
}

#[derive(Debug)]
pub struct Run {
    pub first: Timepoint,
    pub totals: Totals,
    /// In order of start.
    pub episodes: Vec<Episode>,
    /// Each change of size after the first timepoint, in CU.
    pub resizes: Vec<(Timepoint, u32)>,
    pub timeline: Timeline,
    /// The stretches in which smoothed usage was billed at once.
    pub(crate) settlements: Vec<Range<Timepoint>>,
    pub(crate) gates: Vec<Gate>,
    pub(crate) admission: Option<Admission>,
}

impl Timeline {
    pub(crate) fn with_capacity(timepoints: usize) -> Self {
        let column = || Vec::with_capacity(timepoints);
        Self {
            base_cu: Vec::with_capacity(timepoints),
            interactive: column(),
            background: column(),
            utilization_pct: column(),
            carryforward: column(),
            carryforward_change: column(),
            gauges_pct: [column(), column(), column()],
            overage: column(),
            pause: column(),
        }
    }
}

impl Run {
    pub fn timepoints(&self) -> usize {
        self.gates.len()
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.gates.iter().map(|gate| gate.stage())
    }

    pub fn surge_protection(&self) -> impl Iterator<Item = bool> {
        self.gates.iter().map(|gate| gate.surge())
    }

    pub fn paused(&self) -> impl Iterator<Item = bool> {
        self.gates.iter().map(|gate| gate.paused())
    }

    /// For each timepoint, how many workspaces their limit blocks.
    pub fn blocked_workspaces(&self) -> Vec<i32> {
        let mut blocked = vec![0; self.timepoints()];
        for episode in self.episodes.iter().filter(|each| each.cause == Cause::WorkspaceLimit) {
            let rows = (episode.start - self.first) as usize..(episode.end - self.first) as usize;
            blocked[rows].iter_mut().for_each(|count| *count += 1);
        }
        blocked
    }

    /// The verdict and billing that a class got in a timepoint. None if the run never saw it.
    #[inline(always)]
    pub(crate) fn verdict(&self, class: usize, admitted: Timepoint) -> Option<(Verdict, Billing)> {
        let gate = self.gates.get((admitted - self.first).max(0) as usize)?;
        self.admission.as_ref()?.past_verdict(class, *gate, admitted)
    }
}
