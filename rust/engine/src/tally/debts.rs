//! Follows a run's debt back to the usage that caused it.
//!
//! A timepoint's excess belongs to that timepoint's usage in proportion. Burn-down, overage and
//! pauses take from all debtors in proportion. So every share is a weight per timepoint, summed
//! over an operation's window, and one backward pass over the timeline gives the weights.

use std::array::from_fn;
use std::ops::Range;

use crate::{Run, Stage, Timepoint, cu_seconds};

/// What becomes of one CU-second. The first three count up to the end of its [`Segment`], and
/// the last two up to the end of the run.
pub(super) type Fate = [f64; 5];
pub(super) const STILL_OWED: usize = 0;
pub(super) const PAID_AS_OVERAGE: usize = 1;
pub(super) const PAID_AT_PAUSE: usize = 2;
/// Paid by any charge: overage, a pause, or the debt at the end.
pub(super) const CHARGED: usize = 3;
/// Its part of the carryforward and usage of throttled timepoints, in timepoints.
pub(super) const THROTTLED: usize = 4;

/// Rows of the timeline that lie in one period, or in none.
pub(super) struct Segment {
    pub rows: Range<usize>,
    pub period: Option<u32>,
    /// Of the debt that enters it.
    pub fate: Fate,
    /// Whether it begins its period, with carryforward that no pause has just settled.
    pub opens_in_debt: bool,
    /// The period that is billed for debt that enters it, and the part that is billed.
    pub final_debt: Option<(u32, f64)>,
}

/// One run's timeline, cut where the periods begin and end.
pub(super) struct Debts {
    first: Timepoint,
    pub segments: Vec<Segment>,
    segment_of_row: Vec<u32>,
    /// The fates of the usage in the rows before each row, summed. Empty if nothing was owed.
    fates_before: Vec<Fate>,
}

impl Debts {
    /// `last_micros` is the input's last end. The periods are in order and do not overlap.
    pub fn new(
        run: &Run,
        last_micros: i64,
        periods: &[Range<Timepoint>],
        with_shares: bool,
    ) -> Self {
        let length = run.timepoints();
        let row_of =
            |at: Timepoint| at.0.saturating_sub(run.first.0).clamp(0, length as i32) as usize;
        let period_of = |at: Timepoint| {
            let next = periods.partition_point(|period| period.end <= at);
            periods.get(next).is_some_and(|period| period.start <= at).then_some(next as u32)
        };
        let last_row = row_of(Timepoint::holding(last_micros));
        let edges = periods.iter().flat_map(|period| [period.start, period.end]);
        let mut cuts: Vec<_> = edges.map(row_of).chain([0, last_row, length]).collect();
        cuts.sort_unstable();
        cuts.dedup();

        let owed_in = |row: usize| run.timeline.carryforward.get(row).copied().unwrap_or(0.0);
        let billed_part = ratio(cu_seconds(run.totals.debt), owed_in(last_row));
        // Debt is billed in the period that holds the last instant of the data.
        let billed_in = period_of(Timepoint::holding(last_micros - 1));
        let segment = |cut: &[usize]| {
            let begins = run.first + cut[0] as i32;
            let period = period_of(begins);
            let is_first = period.is_some_and(|number| periods[number as usize].start == begins);
            Segment {
                rows: cut[0]..cut[1],
                period,
                fate: Fate::default(),
                opens_in_debt: is_first && owed_in(cut[0]) > 0.0,
                final_debt: billed_in.filter(|_| cut[0] == last_row).map(|to| (to, billed_part)),
            }
        };
        let segments: Vec<_> = cuts.windows(2).map(segment).collect();
        let numbered = segments.iter().zip(0..);
        let mut debts = Self {
            first: run.first,
            segment_of_row: numbered
                .flat_map(|(own, n)| own.rows.clone().map(move |_| n))
                .collect(),
            segments,
            fates_before: Vec::new(),
        };
        // A pause can settle a timepoint's excess before it shows as carryforward.
        if with_shares && run.timeline.carryforward_change.iter().any(|&change| change != 0.0) {
            debts.follow(run, last_row, billed_part);
        }
        debts
    }

    fn follow(&mut self, run: &Run, last_row: usize, billed_part: f64) {
        let timeline = &run.timeline;
        let mut fates = vec![Fate::default(); run.timepoints() + 1];
        // The fate of the debt that enters the row after the current one.
        let mut entering = Fate::default();
        for segment in self.segments.iter_mut().rev() {
            (entering[STILL_OWED], entering[PAID_AS_OVERAGE], entering[PAID_AT_PAUSE]) =
                (1.0, 0.0, 0.0);
            for row in segment.rows.clone().rev() {
                let (owed, change) =
                    (timeline.carryforward[row], timeline.carryforward_change[row]);
                let usage = timeline.interactive[row] + timeline.background[row];
                let is_throttled = run.gates[row].stage() != Stage::None;
                let mut here = Fate::default();
                here[THROTTLED] = ratio(is_throttled.into(), owed + usage);
                let becomes_debt = ratio(change.max(0.0), usage);
                fates[row + 1] = from_fn(|n| here[n] + becomes_debt * entering[n]);

                here[PAID_AS_OVERAGE] = (timeline.overage[row] > 0.0).into();
                here[PAID_AT_PAUSE] = run.gates[row].settles().into();
                let final_debt = if row == last_row { billed_part } else { 0.0 };
                here[CHARGED] = here[PAID_AS_OVERAGE] + here[PAID_AT_PAUSE] + final_debt;
                let stays = ratio(owed - timeline.overage[row] + change.min(0.0), owed).max(0.0);
                entering = from_fn(|n| here[n] + stays * entering[n]);
            }
            segment.fate = entering;
        }
        for row in 1..fates.len() {
            fates[row] = from_fn(|n| fates[row - 1][n] + fates[row][n]);
        }
        self.fates_before = fates;
    }

    /// The nearest row, or the end of the timeline.
    #[inline(always)]
    pub fn row(&self, at: Timepoint) -> usize {
        ((at - self.first).max(0) as usize).min(self.segment_of_row.len())
    }

    /// The number of the segment that holds a row, or else of the last.
    #[inline(always)]
    pub fn segment(&self, row: usize) -> u32 {
        self.segment_of_row[row.min(self.segment_of_row.len() - 1)]
    }

    /// The summed fates of one CU-second of usage in each of these rows.
    #[inline(always)]
    pub fn fate(&self, rows: Range<usize>) -> Fate {
        match (self.fates_before.get(rows.start), self.fates_before.get(rows.end)) {
            (Some(before), Some(through)) => from_fn(|n| through[n] - before[n]),
            _ => Fate::default(),
        }
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
