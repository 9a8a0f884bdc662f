//! What operations recorded, by name, whatever a replay does with them.
//!
//! In the batches here, `class_of` gives each profile code's name, or None to leave its rows out.

mod activity;
mod medians;
mod peaks;

use std::ops::Range;

use rayon::prelude::*;

use crate::Batch;
pub use activity::{Activity, ItemTotals};
pub use medians::Samples;
pub use peaks::{Peak, Running, peaks};

/// Gives each thread its own state and one stretch of every batch. `visit` also gets the
/// position of the batch's first row among all rows.
fn in_shards<T: Default + Send>(
    shards: &mut Vec<T>,
    batches: &[Batch],
    visit: impl Fn(&mut T, &Batch, Range<usize>, usize) + Sync,
) {
    let count = rayon::current_num_threads().max(shards.len());
    shards.resize_with(count, T::default);
    shards.par_iter_mut().enumerate().for_each(|(number, shard)| {
        let mut offset = 0;
        for batch in batches {
            let edge = |number: usize| batch.len() * number / count;
            visit(shard, batch, edge(number)..edge(number + 1), offset);
            offset += batch.len();
        }
    });
}

/// Makes room for every name of a batch.
fn make_room<T: Default>(by_name: &mut Vec<T>, batch: &Batch) {
    let names = batch.class_of.iter().flatten().max().map_or(0, |&last| last as usize + 1);
    by_name.resize_with(names.max(by_name.len()), T::default);
}
