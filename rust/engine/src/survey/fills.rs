//! Costs and durations for operations that the real capacity rejected, and so never measured:
//! the medians of similar ones that ran.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::in_shards;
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

/// The samples of one likeness, or of several that share a hash.
#[derive(Default)]
struct Group<'a> {
    single: Vec<&'a [Sample]>,
    weighted: Vec<(Sample, i64)>,
}

/// The single operations of some rows, sorted by profile.
///
/// A counting sort takes each page of memory once. Growing a list for each name took twice as long.
struct Sorted {
    samples: Vec<Sample>,
    profiles: Vec<(Likeness, Range<usize>)>,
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
    sorted: Vec<Sorted>,
    /// From rows that stand for several operations, and from joined slices.
    weighted: Vec<(Likeness, Sample, i64)>,
    slices: Vec<Slice>,
    /// Each row with its count and its name.
    rejected: Vec<(usize, i64, Likeness)>,
    bad_row: Option<usize>,
}

impl Shard {
    fn add_several(&mut self, likeness: Likeness, cu_seconds: f64, seconds: f64, count: i64) {
        self.weighted.push((likeness, [cu_seconds / count as f64, seconds.max(0.0)], count));
    }
}

pub struct Fills {
    limits: Limits,
    /// In order, the rows that are slices, each with the first row of its operation.
    slices: Vec<(i64, i64)>,
    shards: Vec<Shard>,
    rows: usize,
}

impl Fills {
    pub fn new(limits: Limits, slices: Vec<(i64, i64)>) -> Self {
        Self { limits, slices, shards: Vec::new(), rows: 0 }
    }

    /// `profiles` has each code's name, and whether its rows were rejected. Those are checked
    /// here, since a fold sees only what is filled in.
    pub fn add(
        &mut self,
        batches: &[Batch],
        profiles: &[(Likeness, bool)],
    ) -> Result<(), BadInput> {
        let is_rejected: Vec<_> = profiles.iter().map(|&(_, is_rejected)| is_rejected).collect();
        let visit = |shard: &mut Shard, batch: &Batch, rows: Range<usize>, offset: usize| {
            let mut starts = vec![0; profiles.len() + 1];
            rows.clone().for_each(|row| starts[batch.profile(row) + 1] += 1);
            (1..starts.len()).for_each(|code| starts[code] += starts[code - 1]);
            let (mut ends, mut samples) = (starts.clone(), vec![Sample::default(); rows.len()]);

            let (clock, offset) = (Clock::new(batch.ticks_per_second), self.rows + offset);
            let mut next_slice =
                self.slices.partition_point(|&(row, _)| row < (offset + rows.start) as i64);
            for row in rows {
                let (code, cu_seconds) = (batch.profile(row), batch.cu_seconds[row]);
                let ticks = batch.end[row].wrapping_sub(batch.start[row]);
                let seconds = ticks as f64 / batch.ticks_per_second as f64;
                let delay_seconds = batch.delay_seconds.map_or(0.0, |column| column[row]);
                let count = batch.count.map_or(1, |column| column[row]);
                let slice = self.slices.get(next_slice).filter(|s| s.0 == (offset + row) as i64);
                next_slice += usize::from(slice.is_some());
                if is_rejected[code] {
                    let is_sound = (0.0..=self.limits.cu_seconds).contains(&cu_seconds)
                        && (0.0..=self.limits.span_seconds as f64).contains(&seconds);
                    shard.bad_row = shard.bad_row.or((!is_sound).then_some(row));
                    shard.rejected.push((offset + row, count, profiles[code].0));
                } else if let Some(&(_, first_row)) = slice {
                    shard.slices.push(Slice {
                        first_row,
                        start_micros: clock.micros(batch.start[row]),
                        likeness: profiles[code].0,
                        end_micros: clock.micros(batch.end[row]),
                        delay_seconds,
                        cu_seconds,
                        count,
                    });
                } else if count == 1 {
                    samples[ends[code]] = [cu_seconds, (seconds - delay_seconds).max(0.0)];
                    ends[code] += 1;
                } else {
                    shard.add_several(profiles[code].0, cu_seconds, seconds - delay_seconds, count);
                }
            }
            let filled = (0..profiles.len()).filter(|&code| ends[code] > starts[code]);
            let profiles =
                filled.map(|code| (profiles[code].0, starts[code]..ends[code])).collect();
            shard.sorted.push(Sorted { samples, profiles });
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
            let mut groups: FxHashMap<u64, Group> =
                pending.map(|((.., name), _)| (name[level], Group::default())).collect();
            groups.remove(&0);
            if groups.is_empty() {
                continue;
            }
            for Sorted { samples, profiles } in self.shards.iter().flat_map(|shard| &shard.sorted) {
                for (name, own) in profiles {
                    groups.entry(name[level]).and_modify(|g| g.single.push(&samples[own.clone()]));
                }
            }
            for &(name, sample, count) in self.shards.iter().flat_map(|shard| &shard.weighted) {
                groups.entry(name[level]).and_modify(|group| group.weighted.push((sample, count)));
            }
            let of_group = |values: &mut Vec<u64>, (hash, group): (u64, Group)| {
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
            self.shards[0].add_several(first.likeness, cu_seconds, seconds, count);
        }
    }
}

/// NaN for a group without rows. `values` is room to work in.
fn medians_of(group: &Group, values: &mut Vec<u64>) -> Sample {
    [0, 1].map(|measure| {
        let several = group.weighted.iter().map(|&(sample, count)| (sample[measure], count));
        if several.clone().all(|(_, count)| count == 1) {
            // Numbers from 0 up are in the order of their bits, which compare faster.
            let bits = |sample: &Sample| sample[measure].abs().to_bits();
            values.clear();
            values.extend(group.weighted.iter().map(|(sample, _)| bits(sample)));
            group.single.iter().for_each(|own| values.extend(own.iter().map(bits)));
            return median(values);
        }
        let single = group.single.iter().copied().flatten().map(|sample| (sample[measure], 1));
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
