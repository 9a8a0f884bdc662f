//! What a replay writes down as it goes: totals, and in full detail its timeline and episodes.

use super::account::{Account, Reading, Size};
use super::admission::{Admission, Gate};
use super::windows::Load;
use crate::units::percent;
use crate::{
    Amount, Cause, Episode, Run, Stage, Timeline, Timepoint, Totals, Units, Verdict, cu_seconds,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Totals,
    /// Also episodes and verdicts.
    Episodes,
    /// Also the timeline.
    Timeline,
}

/// The causes that hold for a whole capacity, in the order of their numbers.
const STRETCHES: [Cause; 3] = [Cause::Throttling, Cause::SurgeProtection, Cause::Pause];

pub(super) struct Journal<A> {
    first: Timepoint,
    detail: Detail,
    pub totals: Totals,
    /// The highest loads since the capacity last changed.
    peak_loads: [A; 3],
    /// Overage and pause charges before the last end.
    billed_by_last_end: Units,
    throttled_by_last_end: u64,
    gate: Gate,
    gate_since: Timepoint,
    gates: Vec<Gate>,
    timeline: Timeline,
    open: [Option<Episode>; 3],
    episodes: Vec<Episode>,
}

impl<A: Amount> Journal<A> {
    pub fn new(first: Timepoint, expected_timepoints: usize, detail: Detail) -> Self {
        let rows = if detail != Detail::Totals { expected_timepoints } else { 0 };
        Self {
            first,
            detail,
            totals: Totals::default(),
            peak_loads: [A::ZERO; 3],
            billed_by_last_end: 0,
            throttled_by_last_end: 0,
            gate: Gate::default(),
            gate_since: first,
            gates: Vec::with_capacity(rows),
            timeline: Timeline::with_capacity(rows),
            open: Default::default(),
            episodes: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn record(
        &mut self,
        now: Timepoint,
        size: &Size<A>,
        load: &Load<A>,
        read: &Reading<A>,
        pause: A,
    ) {
        self.totals.overage += read.overage.into();
        self.totals.pause += pause.into();
        for (peak, load) in self.peak_loads.iter_mut().zip(read.loads) {
            if load > *peak {
                *peak = load;
            }
        }
        if read.gate != self.gate {
            self.switch_gate(now, read.gate);
        }
        if self.detail != Detail::Totals {
            let timeline = &mut self.timeline;
            self.gates.push(read.gate);
            timeline.base_cu.push(size.cu.into());
            timeline.interactive.push(cu_seconds(load.usage[0]));
            timeline.background.push(cu_seconds(load.usage[1]));
            timeline.utilization_pct.push(percent(load.usage[0] + load.usage[1], size.budget));
            timeline.carryforward.push(cu_seconds(read.carryforward));
            timeline.carryforward_change.push(cu_seconds(read.carryforward_change));
            for (column, gauge) in timeline.gauges_pct.iter_mut().zip(size.gauges_pct(read.loads)) {
                column.push(gauge);
            }
            timeline.overage.push(cu_seconds(read.overage));
            timeline.pause.push(cu_seconds(pause));
        }
    }

    #[cold]
    fn switch_gate(&mut self, now: Timepoint, gate: Gate) {
        let held = (now - self.gate_since) as u64;
        self.totals.stage_timepoints[self.gate.stage() as usize] += held;
        self.totals.surge_timepoints += held * u64::from(self.gate.surge());
        self.totals.paused_timepoints += held * u64::from(self.gate.paused());
        (self.gate, self.gate_since) = (gate, now);
        if self.detail == Detail::Totals {
            return;
        }
        let holds = [gate.stage() != Stage::None, gate.surge(), gate.paused()];
        for ((open, cause), holds) in self.open.iter_mut().zip(STRETCHES).zip(holds) {
            if holds {
                open.get_or_insert(Episode::new(cause, None, now, now));
            } else if let Some(episode) = open.take() {
                self.episodes.push(Episode { end: now, ..episode });
            }
        }
    }

    /// Turns the highest loads into gauges. Call it before the capacity's size changes.
    pub fn close_peaks(&mut self, size: &Size<A>) {
        let gauges = size.gauges_pct(std::mem::take(&mut self.peak_loads));
        for (peak, gauge) in self.totals.peak_gauges_pct.iter_mut().zip(gauges) {
            *peak = peak.max(gauge);
        }
    }

    #[inline(always)]
    pub fn count(&mut self, verdict: Verdict, operations: u64) {
        self.totals.operations += operations;
        let (cause, delayed, rejected) = match verdict {
            Verdict::Ran => return,
            Verdict::Delayed => (Cause::Throttling, operations, 0),
            Verdict::Rejected(Cause::Recorded) => (Cause::Throttling, 0, operations),
            Verdict::Rejected(cause) => (cause, 0, operations),
        };
        self.totals.delayed += delayed;
        self.totals.rejected += rejected;
        if let Some(Some(episode)) = self.open.get_mut(cause as usize) {
            episode.delayed += delayed;
            episode.rejected += rejected;
        }
    }

    /// Call it on entering the timepoint of the input's last end.
    pub fn mark_last_end(&mut self, now: Timepoint, carryforward: A, still_to_come: A) {
        self.switch_gate(now, self.gate);
        self.throttled_by_last_end = self.totals.stage_timepoints[1..].iter().sum();
        self.totals.debt = carryforward.into();
        self.totals.outstanding = (carryforward + still_to_come).into();
        self.billed_by_last_end = self.totals.overage + self.totals.pause;
    }

    pub fn finish(mut self, end: Timepoint, account: &mut Account<A>, admission: Admission) -> Run {
        self.switch_gate(end, Gate::default());
        self.close_peaks(&account.size);
        account.check_overage(end);
        let mut totals = self.totals;
        totals.carryforward_left = account.carryforward.into();
        totals.peak_rolling_overage = account.peak_rolling_overage;
        let throttled: u64 = totals.stage_timepoints[1..].iter().sum();
        totals.throttled_after_end = throttled - self.throttled_by_last_end;
        let billed_later = totals.overage + totals.pause - self.billed_by_last_end;
        totals.debt = (totals.debt - billed_later).max(0);
        if self.detail != Detail::Totals {
            self.episodes.extend(admission.episodes(end));
        }
        self.episodes.sort_by_key(|episode| (episode.start, episode.cause, episode.subject));
        let Self { first, mut episodes, mut timeline, gates, .. } = self;
        for episode in &mut episodes {
            let rows = (episode.start - first) as usize..(episode.end - first) as usize;
            let peak = |gauge: &Vec<f64>| gauge[rows.clone()].iter().copied().fold(0.0, f64::max);
            episode.peak_gauges_pct = timeline.gauges_pct.each_ref().map(peak);
            episode.worst_stage =
                gates[rows].iter().map(|gate| gate.stage()).max().unwrap_or_default();
        }
        if self.detail == Detail::Episodes {
            timeline = Timeline::default();
        }
        Run { first, totals, episodes, timeline, gates, admission }
    }
}
