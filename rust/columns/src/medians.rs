//! The median of each group of rows, by selection rather than by sorting.

use rayon::prelude::*;

/// Returns the median of each of `count` groups, and NaN for an empty one.
///
/// A row of group `count` or above is left out. With `weights`, a row stands that many times.
pub fn medians(groups: &[u32], count: usize, values: &[f64], weights: Option<&[i64]>) -> Vec<f64> {
    match weights {
        None => per_group(groups, count, |row| values[row], plain),
        Some(weights) => per_group(groups, count, |row| (values[row], weights[row]), weighted),
    }
}

fn per_group<T: Send>(
    groups: &[u32],
    count: usize,
    value: impl Fn(usize) -> T,
    median: impl Fn(&mut [T]) -> f64 + Sync,
) -> Vec<f64> {
    let mut sizes = vec![0; count + 1];
    groups.iter().for_each(|&group| sizes[count.min(group as usize)] += 1);
    let mut members: Vec<Vec<T>> = sizes[..count].iter().map(|&n| Vec::with_capacity(n)).collect();
    for (row, &group) in groups.iter().enumerate() {
        if let Some(own) = members.get_mut(group as usize) {
            own.push(value(row));
        }
    }
    members.par_iter_mut().map(|own| if own.is_empty() { f64::NAN } else { median(own) }).collect()
}

fn plain(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (below, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { (below.iter().copied().fold(f64::MIN, f64::max) + upper) / 2.0 } else { upper }
}

fn weighted(pairs: &mut [(f64, i64)]) -> f64 {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total: i128 = pairs.iter().map(|pair| i128::from(pair.1)).sum();
    let reaching = |doubled: i128| {
        let mut so_far = 0;
        let found = pairs.iter().find(|pair| {
            so_far += 2 * i128::from(pair.1);
            so_far >= doubled
        });
        found.map_or(f64::NAN, |pair| pair.0)
    };
    (reaching(total) + reaching(total + 1)) / 2.0
}
