//! A column as Arrow hands it over: in chunks of any length.

use std::ops::Range;

use arrow_array::Array;

/// The rows that one thread takes at a time.
pub const RUN_ROWS: usize = 1 << 17;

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
