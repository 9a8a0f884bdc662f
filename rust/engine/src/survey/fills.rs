//! Costs and durations for operations that the real capacity rejected, and so never measured:
//! the medians of similar ones that ran.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Numbering, in_shards};
use crate::time::Clock;
use crate::{BadInput, Batch, Limits};

/// Hashes of ever less of a name, the most telling first. 0 matches nothing.
pub type Likeness = [u64; 3];
/// One operation's CU-seconds, and the seconds that it ran for.
type Sample = [f64; 2];

/// What a rejected row is replayed with. Without a match it costs nothing.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub row: usize,
    pub count: i64,
    pub cu_seconds: f64,
    pub seconds: f64,
    pub is_matched: bool,
}

#[derive(Default)]
struct OfName {
    single: Vec<Sample>,
    /// From rows that stand for several operations.
    weighted: Vec<(Sample, i64)>,
}

impl OfName {
    #[inline(always)]
    fn push(&mut self, cu_seconds: f64, seconds: f64, count: i64) {
        match count {
            1 => self.single.push([cu_seconds, seconds.max(0.0)]),
            _ => self.weighted.push(([cu_seconds / count as f64, seconds.max(0.0)], count)),
        }
    }
}

/// A part of an operation. In this order, the first slice does not depend on the order of rows.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Slice {
    first_row: i64,
    start_micros: i64,
    likeness: Likeness,
    end_micros: i64,
    delay_seconds: f64,
    cu_seconds: f64,
    count: i64,
}

#[derive(Default)]
struct Shard {
    by_name: Vec<OfName>,
    slices: Vec<Slice>,
    /// Each row with its count and its name.
    rejected: Vec<(usize, i64, Likeness)>,
    bad_row: Option<usize>,
}

pub struct Fills {
    limits: Limits,
    /// In order, the rows that are slices, each with the first row of its operation.
    slices: Vec<(i64, i64)>,
    names: Numbering<Likeness>,
    shards: Vec<Shard>,
    rows: usize,
}

impl Fills {
    pub fn new(limits: Limits, slices: Vec<(i64, i64)>) -> Self {
        Self { limits, slices, names: Numbering::default(), shards: Vec::new(), rows: 0 }
    }

    /// `profiles` has each code's name, and whether its rows were rejected. Those are checked
    /// here, since a fold sees only what is filled in.
    pub fn add(
        &mut self,
        batches: &[Batch],
        profiles: &[(Likeness, bool)],
    ) -> Result<(), BadInput> {
        let numbers: Vec<_> = profiles.iter().map(|&(name, _)| self.names.number(name)).collect();
        let visit = |shard: &mut Shard, batch: &Batch, rows: Range<usize>, offset: usize| {
            shard.by_name.resize_with(self.names.names.len(), OfName::default);
            let (clock, offset) = (Clock::new(batch.ticks_per_second), self.rows + offset);
            let passed =
                self.slices.partition_point(|&(row, _)| row < (offset + rows.start) as i64);
            let mut slices = self.slices[passed..].iter().peekable();
            for row in rows {
                let (code, cu_seconds) = (batch.profile(row), batch.cu_seconds[row]);
                let ticks = batch.end[row].wrapping_sub(batch.start[row]);
                let seconds = ticks as f64 / batch.ticks_per_second as f64;
                let delay_seconds = batch.delay_seconds.map_or(0.0, |column| column[row]);
                let count = batch.count.map_or(1, |column| column[row]);
                let slice = slices.next_if(|slice| slice.0 == (offset + row) as i64);
                match (profiles[code], slice) {
                    ((_, false), None) => {
                        let own = &mut shard.by_name[numbers[code] as usize];
                        own.push(cu_seconds, seconds - delay_seconds, count);
                    }
                    ((likeness, false), Some(&(_, first_row))) => shard.slices.push(Slice {
                        first_row,
                        start_micros: clock.micros(batch.start[row]),
                        likeness,
                        end_micros: clock.micros(batch.end[row]),
                        delay_seconds,
                        cu_seconds,
                        count,
                    }),
                    ((likeness, true), _) => {
                        let is_sound = (0.0..=self.limits.cu_seconds).contains(&cu_seconds)
                            && (0.0..=self.limits.span_seconds as f64).contains(&seconds);
                        shard.bad_row = shard.bad_row.or((!is_sound).then_some(row));
                        shard.rejected.push((offset + row, count, likeness));
                    }
                }
            }
        };
        in_shards(&mut self.shards, batches, visit);
        self.rows += batches.iter().map(Batch::len).sum::<usize>();
        self.shards.iter().find_map(|shard| shard.bad_row).map_or(Ok(()), |n| Err(BadInput::Row(n)))
    }

    /// In order of row.
    pub fn finish(mut self) -> Vec<Fill> {
        self.join_slices();
        let mut rejected: Vec<_> = self.shards.iter().flat_map(|shard| &shard.rejected).collect();
        rejected.sort_unstable();
        let mut medians: Vec<Option<Sample>> = vec![None; rejected.len()];
        for level in 0..Likeness::default().len() {
            let pending = rejected.iter().zip(&medians).filter(|(_, median)| median.is_none());
            let mut groups: FxHashMap<u64, Vec<&OfName>> =
                pending.map(|((.., name), _)| (name[level], Vec::new())).collect();
            groups.remove(&0);
            for shard in &self.shards {
                for (name, own) in self.names.names.iter().zip(&shard.by_name) {
                    groups.entry(name[level]).and_modify(|group| group.push(own));
                }
            }
            let of_group = |values: &mut Vec<u64>, (hash, group): (u64, Vec<&OfName>)| {
                Some((hash, medians_of(&group, values))).filter(|(_, [cost, _])| !cost.is_nan())
            };
            let known: FxHashMap<_, _> =
                groups.into_par_iter().map_init(Vec::new, of_group).flatten_iter().collect();
            for (median, (.., name)) in medians.iter_mut().zip(&rejected) {
                *median = median.or_else(|| known.get(&name[level]).copied());
            }
        }
        let fill = |(&(row, count, _), median): (&(usize, i64, Likeness), Option<Sample>)| {
            let [cost, seconds] = median.unwrap_or_default();
            // Rounded twice, so that float noise picks no side for a halfway median.
            let milli = ((cost * count as f64 * 1e7).round() / 1e4).round_ties_even();
            let cu_seconds = (milli / 1000.0).min(self.limits.cu_seconds);
            Fill { row, count, cu_seconds, seconds, is_matched: median.is_some() }
        };
        rejected.into_iter().zip(medians).map(fill).collect()
    }

    /// Makes one sample of each operation's slices, with the name and the delay of the first.
    fn join_slices(&mut self) {
        let mut slices: Vec<Slice> = self.shards.iter().flat_map(|s| &s.slices).copied().collect();
        slices.par_sort_by_key(|slice| slice.first_row);
        for own in slices.chunk_by(|a, b| a.first_row == b.first_row) {
            let first =
                own.iter().fold(&own[0], |first, each| if each < first { each } else { first });
            let end = own.iter().fold(first.end_micros, |end, each| end.max(each.end_micros));
            let seconds = end.wrapping_sub(first.start_micros) as f64 / 1e6 - first.delay_seconds;
            let count = own.iter().fold(1, |count, each| count.max(each.count));
            let cu_seconds = own.iter().map(|each| each.cu_seconds).sum();
            let number = self.names.number(first.likeness) as usize;
            self.shards[0].by_name[number].push(cu_seconds, seconds, count);
        }
    }
}

/// NaN for a group without rows. `values` is room to work in.
fn medians_of(group: &[&OfName], values: &mut Vec<u64>) -> Sample {
    [0, 1].map(|measure| {
        if group.iter().all(|own| own.weighted.is_empty()) {
            values.clear();
            // Numbers from 0 up are in the order of their bits, which compare faster.
            let bits = |sample: &Sample| sample[measure].abs().to_bits();
            group.iter().for_each(|own| values.extend(own.single.iter().map(bits)));
            return median(values);
        }
        let single = group.iter().flat_map(|own| &own.single).map(|sample| (sample[measure], 1));
        let several = group.iter().flat_map(|own| &own.weighted).map(|(s, n)| (s[measure], *n));
        weighted_median(single.chain(several).collect())
    })
}

/// By selection, which is faster than sorting.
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
