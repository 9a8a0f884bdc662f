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
/// The order of the numbers only serves speed, so one step in this many is counted.
const COUNTED_STEP: usize = 16;
const MOST_RECENT: usize = 1 << 16;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
const NULL: u64 = 0x8f1b_bcdc_ca62_c1d6;

/// Writes each row's number to `codes` and returns the first row of each number. The commonest
/// rows, going by a sample, get the lowest numbers.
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
    // The latest key and number for each slot, which answers faster than the map.
    let mut recent = vec![None; codes.len().next_power_of_two().min(MOST_RECENT)];
    let slots = recent.len() - 1;
    for (step, codes) in codes.chunks_mut(STEP_ROWS).enumerate() {
        let (first, keys) = (first + step * STEP_ROWS, &mut [0; STEP_ROWS][..codes.len()]);
        for column in columns {
            visit_run(column, first, keys, add_to_keys);
        }
        for ((row, code), &key) in (first..).zip(codes.iter_mut()).zip(keys.iter()) {
            let slot = &mut recent[(key.wrapping_mul(SPREAD) >> 48) as usize & slots];
            *code = match *slot {
                Some((known, number)) if known == key => number,
                _ => slot.insert((key, look_up(&mut numbers, &mut seen, key, row))).1,
            };
        }
        if step.is_multiple_of(COUNTED_STEP) {
            codes.iter().for_each(|&code| seen[code as usize].rows += 1);
        }
    }
    seen
}

#[inline(never)]
fn look_up(numbers: &mut FxHashMap<u64, u32>, seen: &mut Vec<Seen>, key: u64, row: usize) -> u32 {
    *numbers.entry(key).or_insert_with(|| {
        seen.push(Seen { key, first_row: row, rows: 0 });
        seen.len() as u32 - 1
    })
}

fn add_to_keys(chunk: &ArrayRef, rows: Range<usize>, keys: &mut [u64]) {
    if let Some(text) = chunk.as_string_view_opt() {
        let views = &text.views()[rows.clone()];
        // Parquet's dictionary gives equal values one view.
        if views.iter().all(|view| *view == views[0]) && text.is_valid(rows.start) {
            let hash = text_hash(text, rows.start);
            add(chunk, rows, keys, |_| hash);
        } else {
            add(chunk, rows, keys, |row| text_hash(text, row));
        }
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

#[inline(always)]
fn add(chunk: &ArrayRef, rows: Range<usize>, keys: &mut [u64], value: impl Fn(usize) -> u64) {
    let nulls = chunk.nulls().filter(|nulls| nulls.null_count() > 0);
    for (key, row) in keys.iter_mut().zip(rows) {
        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
        *key = mix(*key) ^ if is_null { NULL } else { value(row) };
    }
}

#[inline(always)]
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
    (key ^ (key >> 31)).wrapping_mul(SPREAD).rotate_left(29)
}
