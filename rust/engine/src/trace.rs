//! A second look at the rows: what a finished run did with each.

use rayon::prelude::*;

use crate::placement::Placer;
use crate::{BadInput, Batch, Billing, Run, Smoothing, Verdict, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trace {
    /// None for a row that was left out.
    pub verdict: Option<Verdict>,
    pub billing: Billing,
    /// The window and cost that the row had, or would have had if admitted.
    pub window: Window,
    pub milli: u64,
}

/// `runs` holds each ledger's run with its timeline, from a fold of this same batch.
pub fn trace(
    batch: Batch,
    smoothing: Smoothing,
    runs: &[Option<&Run>],
) -> Result<Vec<Trace>, BadInput> {
    let placer = Placer::new(batch, smoothing);
    let trace_row = |row: usize| {
        let number = batch.class_of.get(batch.profile(row))?.map(|number| number as usize);
        let class = number.map_or_else(Default::default, |number| batch.classes[number]);
        let placed = placer.place(row, class.kind)?;
        let run = (*runs.get(batch.ledger(row))?)?;
        let verdict = match number {
            Some(number) => Some(run.verdict(number, placed.admitted)?),
            None => None,
        };
        let moved = verdict == Some(Verdict::Delayed) && class.may_be_delayed();
        Some(Trace {
            verdict,
            billing: number.map_or(class.billing, |number| run.admission.billing(number)),
            window: Window { opens: placed.opens[usize::from(moved)], length: placed.length },
            milli: placed.milli,
        })
    };
    (0..batch.len()).into_par_iter().map(|row| trace_row(row).ok_or(BadInput::Row(row))).collect()
}
