//! The median cost and duration of groups of names, by selection rather than by sorting.

use rayon::prelude::*;

use super::{in_shards, make_room};
use crate::Batch;

/// One operation's CU-seconds, and the seconds that it ran for.
type Sample = [f64; 2];

#[derive(Default)]
struct OfName {
    single: Vec<Sample>,
    /// From rows that stand for several operations.
    weighted: Vec<(Sample, i64)>,
}

#[derive(Default)]
pub struct Samples {
    shards: Vec<Vec<OfName>>,
}

impl Samples {
    pub fn add(&mut self, batches: &[Batch]) {
        in_shards(&mut self.shards, batches, |by_name, batch, rows, _| {
            make_room(by_name, batch);
            for row in rows {
                let Some(name) = batch.class_of[batch.profile(row)] else { continue };
                let ticks = batch.end[row].wrapping_sub(batch.start[row]);
                let delay = batch.delay_seconds.map_or(0.0, |column| column[row]);
                let seconds = (ticks as f64 / batch.ticks_per_second as f64 - delay).max(0.0);
                let (own, cost) = (&mut by_name[name as usize], batch.cu_seconds[row]);
                match batch.count.map_or(1, |column| column[row]) {
                    1 => own.single.push([cost, seconds]),
                    count => own.weighted.push(([cost / count as f64, seconds], count)),
                }
            }
        });
    }

    /// The medians over each group of names, or NaN for one without rows.
    pub fn medians(&self, groups: &[Vec<u32>]) -> Vec<Sample> {
        let of_group = |values: &mut Vec<u64>, names: &Vec<u32>| {
            let parts = || {
                let of_name = |&name| self.shards.iter().filter_map(move |s| s.get(name as usize));
                names.iter().flat_map(of_name)
            };
            [0, 1].map(|measure| {
                if parts().all(|own| own.weighted.is_empty()) {
                    values.clear();
                    // Numbers from 0 up are in the order of their bits, which compare faster.
                    let bits = |sample: &Sample| sample[measure].abs().to_bits();
                    parts().for_each(|own| values.extend(own.single.iter().map(bits)));
                    return median(values);
                }
                let single = parts().flat_map(|own| &own.single).map(|sample| (sample[measure], 1));
                let several = parts().flat_map(|own| &own.weighted).map(|(s, n)| (s[measure], *n));
                weighted_median(single.chain(several).collect())
            })
        };
        groups.par_iter().map_init(Vec::new, of_group).collect()
    }
}

fn median(bits: &mut [u64]) -> f64 {
    if bits.is_empty() {
        return f64::NAN;
    }
    let is_even = bits.len().is_multiple_of(2);
    let (below, &mut upper, _) = bits.select_nth_unstable(bits.len() / 2);
    let lower = below.iter().copied().max().filter(|_| is_even).unwrap_or(upper);
    (f64::from_bits(lower) + f64::from_bits(upper)) / 2.0
}

fn weighted_median(mut pairs: Vec<(f64, i64)>) -> f64 {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total: i128 = pairs.iter().map(|pair| i128::from(pair.1)).sum();
    let reaching = |doubled: i128| {
        let mut so_far = 0;
        let first = pairs.iter().find(|pair| {
            so_far += 2 * i128::from(pair.1);
            so_far >= doubled
        });
        first.map_or(f64::NAN, |pair| pair.0)
    };
    (reaching(total) + reaching(total + 1)) / 2.0
}
