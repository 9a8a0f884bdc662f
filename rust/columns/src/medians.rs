//! The median of each group of rows, by selection rather than by sorting.

use arrow_array::{ArrowPrimitiveType, Float64Array, Int64Array, PrimitiveArray, UInt32Array};
use rayon::prelude::*;

/// Rows in groups: each row has a code, and each code a group. From `count` up, that means none.
pub struct Groups<'a> {
    pub codes: &'a [UInt32Array],
    pub group_of: &'a [u32],
    pub count: usize,
}

impl Groups<'_> {
    /// Returns each group's median, or NaN. With `weights`, a row stands that many times.
    pub fn medians(&self, column: &[Float64Array], weights: Option<&[Int64Array]>) -> Vec<f64> {
        match weights {
            None => self.each(values(column), plain),
            Some(weights) => self.each(values(column).zip(values(weights)), weighted),
        }
    }

    fn each<T: Send>(
        &self,
        rows: impl Iterator<Item = T>,
        median: impl Fn(&mut [T]) -> f64 + Sync,
    ) -> Vec<f64> {
        let groups = || values(self.codes).map(|code| self.group_of[code as usize] as usize);
        let mut sizes = vec![0; self.count + 1];
        groups().for_each(|group| sizes[group.min(self.count)] += 1);
        let mut members: Vec<Vec<T>> =
            sizes[..self.count].iter().map(|&size| Vec::with_capacity(size)).collect();
        for (group, row) in groups().zip(rows) {
            if let Some(own) = members.get_mut(group) {
                own.push(row);
            }
        }
        let of_group = |own: &mut Vec<T>| if own.is_empty() { f64::NAN } else { median(own) };
        members.par_iter_mut().map(of_group).collect()
    }
}

fn values<T: ArrowPrimitiveType>(column: &[PrimitiveArray<T>]) -> impl Iterator<Item = T::Native> {
    column.iter().flat_map(|chunk| chunk.values().iter().copied())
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
