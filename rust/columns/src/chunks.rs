//! A column as Arrow hands it over: in chunks of any length.

use std::ops::Range;

use arrow_array::{Array, StringViewArray};
use rayon::prelude::*;

/// The rows that one thread takes at a time.
pub const RUN_ROWS: usize = 1 << 15;

/// Calls `visit` with each chunk's share of the rows from `first` on, and the same share of `out`.
pub fn visit_run<A: Array, T>(
    chunks: &[A],
    mut first: usize,
    mut out: &mut [T],
    mut visit: impl FnMut(&A, Range<usize>, &mut [T]),
) {
    for chunk in chunks {
        let count = chunk.len().saturating_sub(first).min(out.len());
        if count > 0 {
            let (own, rest) = out.split_at_mut(count);
            visit(chunk, first..first + count, own);
            out = rest;
        }
        first = first.saturating_sub(chunk.len());
    }
}

/// Returns what `of_cell` makes of each cell of a column of text, computed on all threads.
pub fn map_cells<T: Clone + Default + Send>(
    column: &[StringViewArray],
    of_cell: impl Fn(Option<&str>) -> T + Sync,
) -> Vec<T> {
    let mut all = vec![T::default(); column.iter().map(Array::len).sum()];
    all.par_chunks_mut(RUN_ROWS).enumerate().for_each(|(run, out)| {
        visit_run(column, run * RUN_ROWS, out, |chunk, rows, out| {
            for (row, value) in rows.zip(out) {
                *value = of_cell(chunk.is_valid(row).then(|| chunk.value(row)));
            }
        });
    });
    all
}

/// Returns a cell without the spaces around it, or None if it is empty or spells a null.
pub fn filled(cell: Option<&str>) -> Option<&str> {
    cell.map(str::trim).filter(|text| !matches!(*text, "" | "null" | "NULL" | "None"))
}
