//! What operations recorded, by name, whatever a replay does with them.
//!
//! A batch's profile codes differ from frame to frame, so each comes with a hash of its name.

mod activity;
mod fills;
mod peaks;

use std::hash::Hash;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Batch;
pub use activity::{Activity, ItemTotals};
pub use fills::{Fill, Fills, Likeness};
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

/// Names, numbered in the order in which they first came.
#[derive(Default)]
struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    names: Vec<T>,
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    fn number(&mut self, name: T) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() as u32 - 1
        })
    }
}
