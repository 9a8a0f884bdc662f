//! The values of one field, kept apart by type.

use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Float64Builder, Int64Builder, StringViewBuilder, make_view,
};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};

use super::short;

/// Values by row. The rows in between are null.
#[derive(Default)]
pub struct Sparse<T> {
    values: Vec<T>,
    is_valid: Vec<bool>,
    expected_rows: usize,
}

impl<T: Copy + Default> Sparse<T> {
    fn new(expected_rows: usize) -> Self {
        Self { expected_rows, ..Self::default() }
    }

    #[inline]
    pub fn set(&mut self, row: usize, value: T) {
        if self.values.capacity() == 0 {
            self.values.reserve(self.expected_rows);
            self.is_valid.reserve(self.expected_rows);
        }
        if self.values.len() != row {
            self.resize(row);
        }
        self.values.push(value);
        self.is_valid.push(true);
    }

    fn resize(&mut self, rows: usize) {
        self.values.resize(rows, T::default());
        self.is_valid.resize(rows, false);
    }

    fn truncate(&mut self, rows: usize) {
        self.resize(rows.min(self.values.len()));
    }

    fn finish(mut self, rows: usize) -> Option<(Vec<T>, Option<NullBuffer>)> {
        self.is_valid.contains(&true).then_some(())?;
        self.resize(rows);
        Some((self.values, self.is_valid.contains(&false).then(|| self.is_valid.into())))
    }
}

#[derive(Default)]
pub struct Column {
    pub flags: Sparse<bool>,
    pub integers: Sparse<i64>,
    pub floats: Sparse<f64>,
    pub nulls: Sparse<()>,
    views: Sparse<u128>,
    bytes: Vec<u8>,
    /// The view of the last text in `bytes`, and where it starts. The next row often repeats it.
    latest: (u128, usize),
    /// The last text that had the field, counted from 1.
    pub seen_in: usize,
}

impl Column {
    pub fn new(texts: usize) -> Self {
        // Most of a great many lines may be blank.
        let rows = texts.min(1 << 14);
        let (flags, integers, floats) = (Sparse::new(rows), Sparse::new(rows), Sparse::new(rows));
        Self { flags, integers, floats, views: Sparse::new(rows), ..Self::default() }
    }

    /// Returns None if the text no longer fits in one Arrow buffer.
    #[inline]
    pub fn set_text(&mut self, row: usize, text: &str) -> Option<()> {
        let text = text.as_bytes();
        // A view holds up to 12 bytes itself.
        if text.len() <= 12 {
            self.views.set(row, make_view(text, 0, 0));
            return Some(());
        }
        if !short::equal(&self.bytes[self.latest.1..], text) {
            i32::try_from(self.bytes.len() + text.len()).ok()?;
            self.latest = (short::long_view(text, self.bytes.len() as u32), self.bytes.len());
            self.bytes.extend_from_slice(text);
        }
        self.views.set(row, self.latest.0);
        Some(())
    }

    pub fn truncate(&mut self, rows: usize) {
        self.flags.truncate(rows);
        self.integers.truncate(rows);
        self.floats.truncate(rows);
        self.nulls.truncate(rows);
        self.views.truncate(rows);
    }

    /// Returns an array for each type that the field had. Nulls alone count as text.
    pub fn finish(mut self, rows: usize) -> Vec<ArrayRef> {
        let mut arrays: Vec<ArrayRef> = Vec::new();
        if let Some((views, nulls)) = self.views.finish(rows) {
            self.bytes.shrink_to_fit();
            let buffers = [Buffer::from_vec(self.bytes)].into();
            // SAFETY: `set_text` made each view from a `str` that it put at that place.
            let text = unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) };
            arrays.push(Arc::new(text));
        }
        if let Some((values, nulls)) = self.flags.finish(rows) {
            arrays.push(Arc::new(BooleanArray::new(values.into(), nulls)));
        }
        if let Some((values, nulls)) = self.integers.finish(rows) {
            arrays.push(Arc::new(Int64Array::new(values.into(), nulls)));
        }
        if let Some((values, nulls)) = self.floats.finish(rows) {
            arrays.push(Arc::new(Float64Array::new(values.into(), nulls)));
        }
        if arrays.is_empty() && self.nulls.finish(rows).is_some() {
            arrays.push(Arc::new(StringViewArray::new_null(rows)));
        }
        arrays
    }
}

/// Returns one array of `rows` from parts of one type, each given after its first row.
pub fn whole(parts: &[(usize, ArrayRef)], rows: usize) -> ArrayRef {
    // The builders have these methods in common, but no trait for them.
    macro_rules! build {
        ($builder:ident, $cast:ident) => {{
            let (mut builder, mut end) = ($builder::with_capacity(rows), 0);
            for (first, part) in parts {
                (end..*first).for_each(|_| builder.append_null());
                builder.append_array(part.$cast());
                end = first + part.len();
            }
            (end..rows).for_each(|_| builder.append_null());
            Arc::new(builder.finish())
        }};
    }
    match parts[0].1.as_any() {
        first if first.is::<StringViewArray>() => build!(StringViewBuilder, as_string_view),
        first if first.is::<BooleanArray>() => build!(BooleanBuilder, as_boolean),
        first if first.is::<Int64Array>() => build!(Int64Builder, as_primitive),
        _ => build!(Float64Builder, as_primitive),
    }
}
