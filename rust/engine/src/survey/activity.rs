//! Each item's totals and users, and how long its fast operations took in each hour.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Numbering, in_shards};
use crate::time::Clock;
use crate::units::nearest;
use crate::{Batch, Limits};

const MINUTE_SECONDS: i64 = 60;
const HOUR_TIMEPOINTS: i32 = 120;

/// Hours count from 1970, and are those in which operations began to run.
#[derive(Clone, Copy, Debug)]
pub struct ItemTotals {
    pub milli: u128,
    pub operations: i64,
    pub users: u32,
    pub first_hour: i32,
    pub last_hour: i32,
}

impl Default for ItemTotals {
    fn default() -> Self {
        Self { milli: 0, operations: 0, users: 0, first_hour: i32::MAX, last_hour: i32::MIN }
    }
}

impl ItemTotals {
    #[inline(always)]
    fn add(&mut self, milli: u128, operations: i64, hours: (i32, i32)) {
        self.milli += milli;
        self.operations += operations;
        self.first_hour = self.first_hour.min(hours.0);
        self.last_hour = self.last_hour.max(hours.1);
    }
}

#[derive(Default)]
struct Shard {
    /// With the user of each row. Appending is faster than a set, whose lookups miss the cache.
    items: Vec<(ItemTotals, Vec<u32>)>,
    /// By item and hour, the fast operations and their microseconds.
    fast: FxHashMap<(u32, i32), (i64, i64)>,
    saw_bad_row: bool,
}

#[derive(Default)]
pub struct Activity {
    items: Numbering<u64>,
    users: Numbering<u64>,
    shards: Vec<Shard>,
}

impl Activity {
    /// Returns whether all rows that ran were within the limits. The others are left out.
    ///
    /// `profiles` has each code's item, and whether it was rejected.
    /// `users` has a code for each row, and each code's user, which is 0 for none.
    pub fn add(
        &mut self,
        batches: &[Batch],
        profiles: &[(u64, bool)],
        (user_codes, users): (&[u32], &[u64]),
        fast_below_micros: i64,
        limits: &Limits,
    ) -> bool {
        let item_of = profiles
            .iter()
            .map(|&(item, is_rejected)| (!is_rejected).then(|| self.items.number(item)));
        let item_of: Vec<_> = item_of.collect();
        let user_of = users.iter().map(|&user| (user != 0).then(|| self.users.number(user)));
        let user_of: Vec<_> = user_of.collect();
        in_shards(&mut self.shards, batches, |shard, batch, rows, offset| {
            shard.items.resize_with(self.items.names.len(), Default::default);
            let clock = Clock::new(batch.ticks_per_second);
            let fast_below = clock.ticks(fast_below_micros as f64 / 1e6);
            for row in rows {
                let Some(item) = item_of[batch.profile(row)] else { continue };
                let delay = batch.delay_seconds.map_or(0.0, |column| column[row]);
                let (end, count) = (batch.end[row], batch.count.map(|column| column[row]));
                let is_sound = (0..=end).contains(&batch.start[row])
                    & (end < limits.latest_seconds * batch.ticks_per_second)
                    & (0.0..=limits.cu_seconds).contains(&batch.cu_seconds[row])
                    & (0.0..=limits.delay_seconds).contains(&delay)
                    & (0..=limits.count).contains(&count.unwrap_or(0));
                if !is_sound {
                    shard.saw_bad_row = true;
                    continue;
                }
                let start = (batch.start[row] + clock.ticks(delay)).min(end);
                let hour = clock.timepoint(start).0 / HOUR_TIMEPOINTS;
                let (totals, own_users) = &mut shard.items[item as usize];
                let milli = nearest(batch.cu_seconds[row] * 1000.0);
                totals.add(milli.into(), count.unwrap_or(1).max(1), (hour, hour));
                own_users.extend(user_of[user_codes[offset + row] as usize]);
                // A row of Item History is a sum that starts at a whole minute, with no duration
                // of one operation. Other rows have no count, which comes as 0.
                let minute = MINUTE_SECONDS * batch.ticks_per_second;
                let is_sum = |count: i64| count > 1 || (count == 1 && start % minute == 0);
                if end - start < fast_below && !count.is_some_and(is_sum) {
                    let (operations, micros) = shard.fast.entry((item, hour)).or_default();
                    *operations += 1;
                    *micros += clock.micros(end - start);
                }
            }
        });
        !self.shards.iter().any(|shard| shard.saw_bad_row)
    }

    pub fn totals(&self) -> Vec<(u64, ItemTotals)> {
        // For each user, the last item that counted them, plus one.
        let of_item = |counted_by: &mut Vec<usize>, item: usize| {
            let mut totals = ItemTotals::default();
            for (own, users) in self.shards.iter().filter_map(|shard| shard.items.get(item)) {
                totals.add(own.milli, own.operations, (own.first_hour, own.last_hour));
                for &user in users {
                    let before = std::mem::replace(&mut counted_by[user as usize], item + 1);
                    totals.users += u32::from(before != item + 1);
                }
            }
            (self.items.names[item], totals)
        };
        (0..self.items.names.len())
            .into_par_iter()
            .map_init(|| vec![0; self.users.names.len()], of_item)
            .collect()
    }

    /// An item, an hour, fast operations and their microseconds. A pair may come more than once.
    pub fn fast(&self) -> impl Iterator<Item = (u64, i32, i64, i64)> {
        let entries = self.shards.iter().flat_map(|shard| &shard.fast);
        entries.map(|(&(item, hour), &(operations, micros))| {
            (self.items.names[item as usize], hour, operations, micros)
        })
    }
}
