//! A second look at the rows: what a finished run did with each.

use std::ops::Range;

use rayon::prelude::*;

use crate::placement::Placer;
use crate::units::UNITS_PER_MILLI;
use crate::{BadInput, Batch, Billing, Run, Smoothing, Timepoint, Units, Verdict, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trace {
    /// None for a row that was left out, or whose capacity was.
    pub verdict: Option<Verdict>,
    pub billing: Billing,
    /// The window and cost that the row had, or would have had if admitted.
    pub window: Window,
    pub milli: u64,
    /// The first timepoint after the window, which a pause may have cut short.
    pub closes: Timepoint,
}

impl Trace {
    /// The usage in each timepoint, what the first one holds beyond that, and what a pause settled.
    pub fn parts(&self) -> [Units; 3] {
        let cost = Units::from(self.milli) * Units::from(UNITS_PER_MILLI);
        let (rate, remainder) = self.window.spread(cost);
        let timepoints = Units::from(self.closes - self.window.opens);
        let remainder = if timepoints > 0 { remainder } else { 0 };
        [rate, remainder, cost - rate * timepoints - remainder]
    }
}

fn closes(window: Window, pauses: &[Range<Timepoint>]) -> Timepoint {
    let uncut = window.opens + window.length.into();
    let next = pauses.get(pauses.partition_point(|pause| pause.end <= window.opens));
    next.map_or(uncut, |pause| pause.start.clamp(window.opens, uncut))
}

/// `runs` holds each ledger's run with its episodes, from a fold of this same batch.
pub fn trace(
    batch: Batch,
    smoothing: Smoothing,
    runs: &[Option<&Run>],
) -> Result<Vec<Trace>, BadInput> {
    let placer = Placer::new(batch, smoothing);
    let pauses: Vec<_> =
        runs.iter().map(|run| run.map(Run::settlements).unwrap_or_default()).collect();
    let trace_row = |row: usize| {
        let number = batch.class_of.get(batch.profile(row))?.map(|number| number as usize);
        let class = number.map_or_else(Default::default, |number| batch.classes[number]);
        let placed = placer.place(row, class.kind)?;
        let traced = runs.get(batch.ledger(row))?.zip(number);
        let (verdict, billing) = match traced {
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
            window,
            milli: placed.milli,
            closes: closes(window, &pauses[batch.ledger(row)]),
        })
    };
    (0..batch.len()).into_par_iter().map(|row| trace_row(row).ok_or(BadInput::Row(row))).collect()
}
