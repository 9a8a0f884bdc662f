//! Numbers the distinct rows of some columns, so that text is looked at once per value.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

const RUN_ROWS: usize = 1 << 18;

/// Rows are told apart by 64-bit hashes of their values, one column of hashes per column.
///
/// Writes each row's number to `codes` and returns the first row of each number. The commonest
/// rows get the lowest numbers.
pub fn distinct(hashes: &[&[u64]], codes: &mut [u32]) -> Vec<usize> {
    let number_run = |(run, codes): (usize, &mut [u32])| {
        let mut numbers = FxHashMap::default();
        let mut seen: Vec<Seen> = Vec::new();
        for (row, code) in (run * RUN_ROWS..).zip(codes) {
            let key = hashes.iter().fold(0, |key, column| mix(key) ^ column[row]);
            *code = *numbers.entry(key).or_insert_with(|| {
                seen.push(Seen { key, first_row: row, rows: 0 });
                seen.len() as u32 - 1
            });
            seen[*code as usize].rows += 1;
        }
        seen
    };
    let runs: Vec<Vec<Seen>> = codes.par_chunks_mut(RUN_ROWS).enumerate().map(number_run).collect();

    let mut merged: FxHashMap<u64, Seen> = FxHashMap::default();
    for seen in runs.iter().flatten() {
        merged.entry(seen.key).and_modify(|all| all.rows += seen.rows).or_insert(*seen);
    }
    let mut all: Vec<Seen> = merged.into_values().collect();
    all.sort_unstable_by_key(|seen| (std::cmp::Reverse(seen.rows), seen.first_row));
    let numbers: FxHashMap<u64, u32> = all.iter().map(|seen| seen.key).zip(0..).collect();
    codes.par_chunks_mut(RUN_ROWS).zip(runs).for_each(|(codes, seen)| {
        let renumbered: Vec<u32> = seen.iter().map(|seen| numbers[&seen.key]).collect();
        codes.iter_mut().for_each(|code| *code = renumbered[*code as usize]);
    });
    all.iter().map(|seen| seen.first_row).collect()
}

#[derive(Clone, Copy)]
struct Seen {
    key: u64,
    first_row: usize,
    rows: usize,
}

/// One-to-one, so that equal values in two columns do not cancel.
fn mix(key: u64) -> u64 {
    (key ^ (key >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}
