//! Numbers the distinct rows of some columns, so that text is looked at once per value.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt8Type, UInt16Type, UInt32Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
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
const UNSEEN: u32 = u32::MAX;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Writes each row's number to `codes` and returns the first row of each number. The commonest
/// rows, going by a sample, get the lowest numbers.
///
/// Rows are told apart by 64-bit keys: narrow values side by side, and then hashes.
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
    let mut recent = vec![(0, UNSEEN); codes.len().next_power_of_two().min(MOST_RECENT)];
    for (step, codes) in codes.chunks_mut(STEP_ROWS).enumerate() {
        let (first, keys) = (first + step * STEP_ROWS, &mut [0; STEP_ROWS][..codes.len()]);
        let mut free_bits = u64::BITS;
        for column in columns {
            let bits = column.first().map_or(0, |chunk| key_bits(chunk.data_type()));
            let is_packed = bits <= free_bits;
            free_bits = free_bits.saturating_sub(bits);
            if is_packed {
                keys.iter_mut().for_each(|key| *key <<= bits % u64::BITS);
            } else {
                keys.iter_mut().for_each(|key| *key = mix(*key));
            }
            visit_run(column, first, keys, add_to_keys);
        }
        let mut number = |at: usize| look_up(&mut numbers, &mut seen, keys[at], first + at);
        if keys.iter().all(|&key| key == keys[0]) {
            codes.fill(number(0));
        } else {
            number_step(keys, codes, &mut recent, &mut number);
        }
        if step.is_multiple_of(COUNTED_STEP) {
            codes.iter().for_each(|&code| seen[code as usize].rows += 1);
        }
    }
    seen
}

/// Apart from its caller, this loop keeps its state in registers.
#[inline(never)]
fn number_step(
    keys: &[u64],
    codes: &mut [u32],
    recent: &mut [(u64, u32)],
    number: &mut dyn FnMut(usize) -> u32,
) {
    let last_slot = recent.len() - 1;
    for (at, (code, &key)) in codes.iter_mut().zip(keys).enumerate() {
        let slot = &mut recent[(key.wrapping_mul(SPREAD) >> 48) as usize & last_slot];
        if slot.0 != key || slot.1 == UNSEEN {
            *slot = (key, number(at));
        }
        *code = slot.1;
    }
}

fn look_up(numbers: &mut FxHashMap<u64, u32>, seen: &mut Vec<Seen>, key: u64, row: usize) -> u32 {
    *numbers.entry(key).or_insert_with(|| {
        seen.push(Seen { key, first_row: row, rows: 0 });
        seen.len() as u32 - 1
    })
}

/// Returns the bits that a column takes in a key. One more than its values' marks a null.
fn key_bits(data_type: &DataType) -> u32 {
    match data_type {
        DataType::Boolean => 2,
        DataType::UInt8 => 9,
        DataType::UInt16 => 17,
        DataType::UInt32 => 33,
        _ => u64::BITS,
    }
}

#[inline(never)]
fn add_to_keys(chunk: &ArrayRef, rows: Range<usize>, keys: &mut [u64]) {
    let chunk = chunk.slice(rows.start, rows.len());
    let null = u64::MAX >> (u64::BITS - key_bits(chunk.data_type()));
    let nulls = chunk.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| (nulls, null));
    if let Some(text) = chunk.as_string_view_opt() {
        let (views, buffers) = (text.views(), &text.data_buffers()[..]);
        if nulls.is_some() {
            // The view of a null may point anywhere.
            let hash = |(&view, row)| if text.is_null(row) { 0 } else { text_hash(view, buffers) };
            add(keys, nulls, views.iter().zip(0..).map(hash));
        } else if views.iter().all(|&view| view == views[0]) {
            // Parquet's dictionary gives equal values one view.
            add(keys, nulls, std::iter::repeat(text_hash(views[0], buffers)));
        } else {
            add(keys, nulls, views.iter().map(|&view| text_hash(view, buffers)));
        }
    } else if let Some(flags) = chunk.as_boolean_opt() {
        match flags.values().count_set_bits() {
            0 => add(keys, nulls, std::iter::repeat(false)),
            set if set == flags.len() => add(keys, nulls, std::iter::repeat(true)),
            _ => add(keys, nulls, flags.values().iter()),
        }
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt8Type>() {
        add(keys, nulls, numbers.values().iter().copied());
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt16Type>() {
        add(keys, nulls, numbers.values().iter().copied());
    } else if let Some(numbers) = chunk.as_primitive_opt::<UInt32Type>() {
        add(keys, nulls, numbers.values().iter().copied());
    } else {
        add(keys, nulls, chunk.as_primitive::<UInt64Type>().values().iter().copied());
    }
}

/// `nulls` says which rows are null, and what stands for them.
fn add(
    keys: &mut [u64],
    nulls: Option<(&NullBuffer, u64)>,
    values: impl Iterator<Item = impl Into<u64>>,
) {
    let pairs = keys.iter_mut().zip(values);
    match nulls {
        None => pairs.for_each(|(key, value)| *key ^= value.into()),
        Some((nulls, null)) => pairs.zip(nulls).for_each(|((key, value), is_valid)| {
            *key ^= if is_valid { value.into() } else { null };
        }),
    }
}

/// A view is a length, then up to 12 bytes padded with zeros, or else a prefix, buffer and offset.
#[inline(always)]
fn text_hash(view: u128, buffers: &[Buffer]) -> u64 {
    let [length, _, buffer, offset] = [0, 32, 64, 96].map(|bit| (view >> bit) as u32 as usize);
    if length <= 12 {
        xxh3_64(&view.to_le_bytes())
    } else {
        xxh3_64(&buffers[buffer][offset..offset + length])
    }
}

/// One-to-one, so that equal values in two columns do not cancel.
fn mix(key: u64) -> u64 {
    (key ^ (key >> 31)).wrapping_mul(SPREAD).rotate_left(29)
}
