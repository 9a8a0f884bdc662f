//! A second look at the rows: what a finished run did with each.

use std::ops::Range;

use rayon::prelude::*;

use crate::placement::Placer;
use crate::{BadInput, Batch, Billing, Run, Smoothing, Timepoint, Verdict, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trace {
    /// None for a row that was left out, or whose capacity was.
    pub verdict: Option<Verdict>,
    pub billing: Billing,
    pub on_demand_multiplier_pct: u32,
    /// The window and cost that the row had, or would have had if admitted.
    pub window: Window,
    pub milli: u64,
    pub count: u64,
    /// The first timepoint after the window, which a pause may have cut short.
    pub closes: Timepoint,
}

#[inline(always)]
fn closes(window: Window, pauses: &[Range<Timepoint>]) -> Timepoint {
    let uncut = window.opens + window.length.into();
    let next = pauses.get(pauses.partition_point(|pause| pause.end <= window.opens));
    next.map_or(uncut, |pause| pause.start.clamp(window.opens, uncut))
}

/// Traces the rows of one batch.
pub(crate) struct Tracer<'a> {
    pub placer: Placer<'a>,
    runs: &'a [Option<&'a Run>],
}

impl<'a> Tracer<'a> {
    /// `runs` holds each ledger's run with its episodes, from a fold of this same batch.
    pub fn new(batch: Batch<'a>, smoothing: Smoothing, runs: &'a [Option<&'a Run>]) -> Self {
        Self { placer: Placer::new(batch, smoothing), runs }
    }

    /// None for a row that the fold cannot have seen.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Option<Trace> {
        let batch = &self.placer.batch;
        let number = batch.class_of.get(batch.profile(row))?.map(|number| number as usize);
        let class = number.map_or_else(Default::default, |number| batch.classes[number]);
        let placed = self.placer.place(row, class.kind)?;
        let run = *self.runs.get(batch.ledger(row))?;
        let (verdict, billing) = match run.zip(number) {
            Some((run, number)) => {
                run.verdict(number, placed.admitted).map(|(v, billing)| (Some(v), billing))?
            }
            None => (None, class.billing),
        };
        let moved = verdict == Some(Verdict::Delayed) && class.may_be_delayed();
        let window = Window { opens: placed.opens[usize::from(moved)], length: placed.length };
        Some(Trace {
            verdict,
            billing,
            on_demand_multiplier_pct: class.on_demand_multiplier_pct,
            window,
            milli: placed.milli,
            count: placed.count,
            closes: closes(window, run.map_or(&[], |run| &run.settlements)),
        })
    }
}

/// `runs` holds each ledger's run with its episodes, from a fold of this same batch.
pub fn trace(
    batch: Batch,
    smoothing: Smoothing,
    runs: &[Option<&Run>],
) -> Result<Vec<Trace>, BadInput> {
    let tracer = Tracer::new(batch, smoothing, runs);
    (0..batch.len()).into_par_iter().map(|row| tracer.row(row).ok_or(BadInput::Row(row))).collect()
}
