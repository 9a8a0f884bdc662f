//! The distinct numbers of each group of rows.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

const RUN_ROWS: usize = 1 << 17;
/// Numbers that follow time come in order, roughly, so a small cache answers for most rows.
const RECENT: usize = 1 << 10;

/// Returns each code's distinct numbers, in no order. A part has a code and a number per row.
pub fn distinct_by_code(parts: &[(&[u32], &[i32])]) -> Vec<Vec<i64>> {
    let of_run = |(codes, numbers): (&[u32], &[i32])| {
        let (mut seen, mut recent) = (Vec::new(), [None; RECENT]);
        for (&code, &number) in codes.iter().zip(numbers) {
            let slot = &mut recent[(number as usize).wrapping_add(31 * code as usize) % RECENT];
            if slot.replace((code, number)) != Some((code, number)) {
                seen.push((code, number));
            }
        }
        seen
    };
    let runs = parts
        .par_iter()
        .flat_map(|(codes, numbers)| codes.par_chunks(RUN_ROWS).zip(numbers.par_chunks(RUN_ROWS)));
    let mut groups: Vec<Vec<i64>> = Vec::new();
    for (code, number) in runs.flat_map_iter(of_run).collect::<FxHashSet<_>>() {
        groups.resize_with(groups.len().max(code as usize + 1), Vec::new);
        groups[code as usize].push(number.into());
    }
    groups
}
