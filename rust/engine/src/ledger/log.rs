//! The stretches in which one ledger's gate stayed the same: its time per stage, and its episodes.

use std::ops::Range;

use super::admission::{Admission, Gate};
use super::journal::Detail;
use crate::{Cause, Episode, Run, Stage, Timeline, Timepoint, Totals, Units, Verdict};

/// The causes that hold for a whole capacity, in the order of their numbers.
const STRETCHES: [Cause; 3] = [Cause::Throttling, Cause::SurgeProtection, Cause::Pause];

pub(super) struct Log {
    first: Timepoint,
    detail: Detail,
    pub totals: Totals,
    /// Overage and pause charges before the last end.
    pub billed_by_last_end: Units,
    pub throttled_by_last_end: u64,
    pub gate: Gate,
    gate_since: Timepoint,
    gates: Vec<Gate>,
    pub timeline: Timeline,
    pub gauges_in_episodes: Vec<(Timepoint, [f64; 3])>,
    open: [Option<Episode>; 3],
    episodes: Vec<Episode>,
}

impl Log {
    pub fn new(first: Timepoint, expected_timepoints: usize, detail: Detail) -> Self {
        let rows = if detail == Detail::Timeline { expected_timepoints } else { 0 };
        Self {
            first,
            detail,
            totals: Totals::default(),
            billed_by_last_end: 0,
            throttled_by_last_end: 0,
            gate: Gate::default(),
            gate_since: first,
            gates: Vec::new(),
            timeline: Timeline::with_capacity(rows),
            gauges_in_episodes: Vec::new(),
            open: Default::default(),
            episodes: Vec::new(),
        }
    }

    pub fn switch_gate(&mut self, now: Timepoint, gate: Gate) {
        let (before, held) = (self.gate, (now - self.gate_since) as u64);
        self.totals.stage_timepoints[before.stage() as usize] += held;
        self.totals.surge_timepoints += held * u64::from(before.surge());
        self.totals.paused_timepoints += held * u64::from(before.paused());
        if held > 0 && before.stage() != Stage::None {
            self.totals.first_throttled.get_or_insert(self.gate_since);
        }
        (self.gate, self.gate_since) = (gate, now);
        if self.detail == Detail::Totals {
            return;
        }
        self.gates.resize((now - self.first) as usize, before);
        let holds = [gate.stage() != Stage::None, gate.surge(), gate.paused()];
        for ((open, cause), holds) in self.open.iter_mut().zip(STRETCHES).zip(holds) {
            if holds {
                open.get_or_insert(Episode::new(cause, None, now, now));
            } else if let Some(episode) = open.take() {
                self.episodes.push(Episode { end: now, ..episode });
            }
        }
    }

    /// Counts operations towards the episode that is behind their verdict.
    pub fn count(&mut self, verdict: Verdict, operations: u64) {
        let (cause, delayed, rejected) = match verdict {
            Verdict::Ran => return,
            Verdict::Delayed => (Cause::Throttling, operations, 0),
            Verdict::Rejected(Cause::Recorded) => (Cause::Throttling, 0, operations),
            Verdict::Rejected(cause) => (cause, 0, operations),
        };
        if let Some(Some(episode)) = self.open.get_mut(cause as usize) {
            episode.delayed += delayed;
            episode.rejected += rejected;
        }
    }

    pub fn finish(
        mut self,
        end: Timepoint,
        totals: Totals,
        resizes: Vec<(Timepoint, u32)>,
        admission: &Admission,
    ) -> Run {
        self.switch_gate(end, Gate::default());
        let admission = (self.detail != Detail::Totals).then(|| admission.clone());
        self.episodes.extend(admission.iter().flat_map(|admission| admission.episodes(end)));
        self.episodes.sort_by_key(|episode| (episode.start, episode.cause, episode.subject));
        let Self { first, mut episodes, timeline, gates, gauges_in_episodes: gauges, .. } = self;
        for episode in &mut episodes {
            let later = &gauges[gauges.partition_point(|(at, _)| *at < episode.start)..];
            for (at, gauges) in later.iter().take_while(|(at, _)| *at < episode.end) {
                let peaks = episode.peak_gauges_pct;
                episode.peak_gauges_pct = [0, 1, 2].map(|gauge| peaks[gauge].max(gauges[gauge]));
                episode.worst_stage =
                    episode.worst_stage.max(gates[(*at - first) as usize].stage());
            }
        }
        let settlements = settlements(first, &gates);
        Run { first, totals, episodes, resizes, timeline, settlements, gates, admission }
    }
}

/// The stretches in which smoothed usage was billed at once.
fn settlements(mut start: Timepoint, gates: &[Gate]) -> Vec<Range<Timepoint>> {
    let mut stretches = Vec::new();
    for alike in gates.chunk_by(|one, other| one.settles() == other.settles()) {
        let end = start + alike.len() as i32;
        stretches.extend(alike[0].settles().then_some(start..end));
        start = end;
    }
    stretches
}
