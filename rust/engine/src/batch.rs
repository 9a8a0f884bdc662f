//! Columns of operations, read in place.

use crate::Class;

/// Indexes into a lookup table, in either of the widths that polars gives an Enum.
#[derive(Clone, Copy, Debug)]
pub enum Codes<'a> {
    Narrow(&'a [u8]),
    Wide(&'a [u32]),
}

/// Equally long columns. Times are ticks since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub ticks_per_second: i64,
    pub start: &'a [i64],
    pub end: &'a [i64],
    pub cu_seconds: &'a [f64],
    pub profile: Codes<'a>,
    /// Per profile code, an index into `classes`, or None to leave its rows out.
    pub class_of: &'a [Option<u32>],
    pub classes: &'a [Class],
    /// Without this column, every row has code 0.
    pub capacity: Option<&'a [u32]>,
    /// Per capacity code, the number of its ledger.
    pub ledger_of: &'a [u32],
    /// When the first slice of the row's operation started.
    pub first_start: Option<&'a [i64]>,
    pub delay_seconds: Option<&'a [f64]>,
    /// A duration to replay in place of the recorded one, or NaN.
    pub filled_seconds: Option<&'a [f64]>,
    /// Start and end of the recorded window. Where they are equal, none was recorded.
    pub smoothing: Option<(&'a [i64], &'a [i64])>,
    /// How many operations the row stands for: 0 for a slice after the first.
    pub count: Option<&'a [i64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BadInput {
    /// A value in this row of a batch is outside the [`Limits`](crate::Limits).
    Row(usize),
    Span,
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.start.len()
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    /// Times in microseconds, rounded down.
    pub fn micros(&self, ticks: &[i64]) -> Vec<i64> {
        let (up, down) = (1_000_000 / self.ticks_per_second, self.ticks_per_second / 1_000_000);
        ticks.iter().map(|each| if up > 0 { each * up } else { each / down }).collect()
    }

    #[inline(always)]
    pub fn ledger(&self, row: usize) -> usize {
        self.ledger_of[self.capacity.map_or(0, |codes| codes[row] as usize)] as usize
    }

    #[inline(always)]
    pub(crate) fn profile(&self, row: usize) -> usize {
        match self.profile {
            Codes::Narrow(codes) => codes[row].into(),
            Codes::Wide(codes) => codes[row] as usize,
        }
    }
}
