//! Numbers the distinct rows of some columns, so that text is looked at once per value.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt8Type, UInt16Type, UInt32Type, UInt64Type};
use arrow_array::{Array, ArrayRef, StringViewArray};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::chunks::visit_run;

/// Each run's values are merged by one thread, so runs are long.
const RUN_ROWS: usize = 1 << 19;
/// The keys of this many rows stay in the first-level cache while each column is added.
const STEP_ROWS: usize = 1 << 11;
const NULL: u64 = 0x8f1b_bcdc_ca62_c1d6;

/// Writes each row's number to `codes` and returns the first row of each number. The commonest
/// rows get the lowest numbers.
///
/// Rows are told apart by 64-bit hashes of their values.
///
/// # Panics
/// If a column is not of string views, booleans or unsigned integers.
pub fn distinct(columns: &[Vec<ArrayRef>], codes: &mut [u32]) -> Vec<usize> {
    let number = |(run, codes)| number_run(columns, run * RUN_ROWS, codes);
    let runs: Vec<Vec<Seen>> = codes.par_chunks_mut(RUN_ROWS).enumerate().map(number).collect();

    let mut merged: FxHashMap<u64, Seen> = FxHashMap::default();
    for seen in runs.iter().flatten() {
        merged.entry(seen.key).and_modify(|all| all.rows += seen.rows).or_insert(*seen);
    }
    let mut all: Vec<Seen> = merged.into_values().collect();
    all.sort_unstable_by_key(|seen| (std::cmp::Reverse(seen.rows), seen.first_row));
    let numbers: FxHashMap<u64, u32> = all.iter().map(|seen| seen.key).zip(0..).collect();
    codes.par_chunks_mut(RUN_ROWS).zip(runs).for_each(|(codes, seen)| {
        let renumbered: Vec<u32> = seen.iter().map(|seen| numbers[&seen.key]).collect();
        if renumbered.iter().zip(0..).any(|(&new, old)| new != old) {
            codes.iter_mut().for_each(|code| *code = renumbered[*code as usize]);
        }
    });
    all.iter().map(|seen| seen.first_row).collect()
}

#[derive(Clone, Copy)]
struct Seen {
    key: u64,
    first_row: usize,
    rows: usize,
}

fn number_run(columns: &[Vec<ArrayRef>], first: usize, codes: &mut [u32]) -> Vec<Seen> {
    let mut numbers = FxHashMap::default();
    let mut seen: Vec<Seen> = Vec::new();
    for (first, codes) in (first..).step_by(STEP_ROWS).zip(codes.chunks_mut(STEP_ROWS)) {
        let keys = &mut [0; STEP_ROWS][..codes.len()];
        for column in columns {
            visit_run(column, first, keys, add_to_keys);
        }
        let mut number = |row, key| {
            *numbers.entry(key).or_insert_with(|| {
                seen.push(Seen { key, first_row: row, rows: 0 });
                seen.len() as u32 - 1
            })
        };
        if keys.iter().all(|&key| key == keys[0]) {
            codes.fill(number(first, keys[0]));
            seen[codes[0] as usize].rows += codes.len();
            continue;
        }
        for ((row, code), &key) in (first..).zip(codes.iter_mut()).zip(keys.iter()) {
            *code = number(row, key);
        }
        codes.iter().for_each(|&code| seen[code as usize].rows += 1);
    }
    seen
}

fn add_to_keys(chunk: &ArrayRef, rows: Range<usize>, keys: &mut [u64]) {
    if let Some(text) = chunk.as_string_view_opt() {
        add(chunk, rows, keys, |row| text_hash(text, row));
    } else if let Some(flags) = chunk.as_boolean_opt() {
        add(chunk, rows, keys, |row| flags.value(row).into());
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt8Type>() {
        add(chunk, rows, keys, |row| numbers.value(row).into());
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt16Type>() {
        add(chunk, rows, keys, |row| numbers.value(row).into());
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt32Type>() {
        add(chunk, rows, keys, |row| numbers.value(row).into());
    } else {
        let numbers = chunk.as_primitive::<UInt64Type>();
        add(chunk, rows, keys, |row| numbers.value(row));
    }
}

fn add(chunk: &ArrayRef, rows: Range<usize>, keys: &mut [u64], value: impl Fn(usize) -> u64) {
    let pairs = keys.iter_mut().zip(rows);
    match chunk.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => pairs.for_each(|(key, row)| *key = mix(*key) ^ value(row)),
        Some(nulls) => pairs.for_each(|(key, row)| {
            *key = mix(*key) ^ if nulls.is_null(row) { NULL } else { value(row) };
        }),
    }
}

fn text_hash(text: &StringViewArray, row: usize) -> u64 {
    let view = text.views()[row];
    // A view holds up to 12 bytes itself, padded with zeros, after their count.
    if view as u32 <= 12 {
        xxh3_64(&view.to_le_bytes())
    } else {
        xxh3_64(text.value(row).as_bytes())
    }
}

/// One-to-one, so that equal values in two columns do not cancel.
fn mix(key: u64) -> u64 {
    (key ^ (key >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}
