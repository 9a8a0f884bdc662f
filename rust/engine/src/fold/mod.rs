//! One parallel pass that checks operations and sums them into cells.

mod locating;
mod pages;
mod shard;
mod slots;
mod table;

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::placement::Placer;
use crate::{BadInput, Batch, Cancel, Cells, Class, Smoothing, Span, cancelled};
use shard::Shard;
pub(crate) use slots::page_of;
use table::Table;

/// Each shard may hold a table of the whole period, and memory bandwidth is used up well before.
const MOST_SHARDS: usize = 16;

pub struct Fold {
    smoothing: Smoothing,
    shards: Vec<Shard>,
}

impl Fold {
    pub fn new(smoothing: Smoothing) -> Self {
        Self { smoothing, shards: Vec::new() }
    }

    /// Later batches may add classes and ledgers, but must keep the numbers of earlier ones.
    pub fn add(&mut self, batches: &[Batch], cancel: &Cancel) -> Result<(), BadInput> {
        let shards = rayon::current_num_threads().min(MOST_SHARDS).max(self.shards.len());
        self.shards.resize_with(shards, Shard::default);
        // Each shard has one stretch of the rows, so that a page of sorted rows is in one shard
        // only. A shard that is done takes runs from the far end of another's stretch.
        let rows: usize = batches.iter().map(Batch::len).sum();
        let run_rows = rows.div_ceil(shards * 16).clamp(256, 1 << 19);
        let runs: Vec<_> = (batches.iter())
            .flat_map(|batch| (0..batch.len()).step_by(run_rows).map(move |from| (batch, from)))
            .collect();
        let stretches: Vec<_> = (runs.chunks(runs.len().div_ceil(shards).max(1)))
            .map(|stretch| Mutex::new(stretch.iter()))
            .collect();
        let left = |number: usize| Some(stretches.get(number)?.lock().expect("no holder panics"));
        let next_run = |shard: usize| {
            let own = left(shard).and_then(|mut runs| runs.next());
            own.or_else(|| (0..shards).find_map(|other| left(other)?.next_back()))
        };
        let smoothing = self.smoothing;
        let fold_runs = |(number, shard): (usize, &mut Shard)| loop {
            let &(batch, from) = next_run(number).filter(|_| !cancelled(cancel))?;
            let rows = from..batch.len().min(from + run_rows);
            if let Err(bad) = shard.add(&Placer::new(*batch, smoothing), rows) {
                return Some(bad);
            }
        };
        self.shards.par_iter_mut().enumerate().filter_map(fold_runs).min().map_or(Ok(()), Err)
    }

    /// The cells of each ledger, or None for one that had no rows.
    pub fn finish(
        self,
        classes: &[Class],
        cancel: &Cancel,
    ) -> Result<Vec<Option<Cells>>, BadInput> {
        let mut ledgers: Vec<Vec<Table>> = Vec::new();
        for shard in self.shards {
            ledgers.resize_with(ledgers.len().max(shard.tables.len()), Vec::new);
            ledgers.iter_mut().zip(shard.tables).for_each(|(tables, table)| tables.push(table));
        }
        let span_of =
            |tables: &[Table]| tables.iter().fold(Span::EMPTY, |all, t| all.union(t.span));
        let whole = ledgers.iter().fold(Span::EMPTY, |all, tables| all.union(span_of(tables)));
        if whole.exceeds(self.smoothing.limits.span_seconds) {
            return Err(BadInput::Span);
        }
        let classes: Arc<[Class]> = classes.into();
        let usual_lengths = self.smoothing.usual_lengths();
        let cells_of = |tables: Vec<Table>| {
            let span = span_of(&tables);
            let pages = pages::build(tables, &classes, usual_lengths, cancel);
            (!span.is_empty()).then(|| Cells {
                pages,
                classes: classes.clone(),
                usual_lengths,
                span,
            })
        };
        Ok(ledgers.into_par_iter().map(cells_of).collect())
    }
}
