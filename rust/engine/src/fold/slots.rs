//! Fixed slots for the common case: a window of the usual length that opens soon.
//!
//! A slot is found by arithmetic alone, so shuffled rows cost a cache miss each and nothing more.

use std::hint::select_unpredictable;

use crate::placement::usual_opening;
use crate::time::BLOCK_TIMEPOINTS;
use crate::{Kind, Timepoint};

pub(super) const PAGE_TIMEPOINTS: usize = 256;
/// Classes with a lower number than this have slots.
pub(super) const LANES: usize = 8;
/// Per class and timepoint: two minutes of interactive work, or 80 of background.
pub(super) const SLOTS: usize = 8;

/// One class's slots for a page of timepoints. Most work is in the first few slots, so ordering
/// by slot keeps it in a third of the cache lines.
pub(super) type Lane = [[Slot; PAGE_TIMEPOINTS]; SLOTS];

/// Where a slot is: its page and lane in the high bits, then its place in the lane.
#[derive(Clone, Copy)]
pub(super) struct Address(u64);

impl Address {
    /// In a page that no table has.
    pub const NOWHERE: Self = Self(u64::MAX);
    const LANE_SLOTS: u64 = (PAGE_TIMEPOINTS * SLOTS) as u64;

    /// Meaningless unless the lane and the slot are in range.
    #[inline(always)]
    pub fn new(timepoint: u64, lane: u64, slot: u64) -> Self {
        let (page, row) = (timepoint / PAGE_TIMEPOINTS as u64, timepoint % PAGE_TIMEPOINTS as u64);
        Self(
            ((page * LANES as u64 + lane) * Self::LANE_SLOTS)
                | (slot * PAGE_TIMEPOINTS as u64)
                | row,
        )
    }

    #[inline(always)]
    pub fn unless(self, condition: bool) -> Self {
        if condition { Self::NOWHERE } else { self }
    }

    /// Counted over all pages since 1970.
    #[inline(always)]
    pub fn lane(self) -> u64 {
        self.0 / Self::LANE_SLOTS
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 % Self::LANE_SLOTS) as usize
    }
}

/// A count and a cost in one word, so that one addition sums both.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Slot(u64);

impl Slot {
    pub const MILLI_LIMIT: u64 = 1 << 40;
    const COUNT_SHIFT: u32 = 41;
    pub const COUNT_LIMIT: u64 = 1 << 22;
    /// The bit above each field, which a sum sets when it outgrows the field.
    const CARRIES: u64 = Self::MILLI_LIMIT | (Self::COUNT_LIMIT << Self::COUNT_SHIFT);

    #[inline(always)]
    pub fn new(milli: u64, count: u64) -> Option<Self> {
        let fits = (milli < Self::MILLI_LIMIT) & (count < Self::COUNT_LIMIT);
        fits.then_some(Self::unchecked(milli, count))
    }

    /// The result is meaningless unless both are below their limits.
    #[inline(always)]
    pub fn unchecked(milli: u64, count: u64) -> Self {
        Self(milli | (count << Self::COUNT_SHIFT))
    }

    /// Returns false, and changes nothing, if the sum would not fit.
    #[inline(always)]
    pub fn try_add(&mut self, other: Self) -> bool {
        let sum = self.0 + other.0;
        let fits = sum & Self::CARRIES == 0;
        if fits {
            self.0 = sum;
        }
        fits
    }

    #[inline(always)]
    pub fn milli(self) -> u64 {
        self.0 % Self::MILLI_LIMIT
    }

    pub fn count(self) -> u64 {
        self.0 >> Self::COUNT_SHIFT
    }
}

/// The page that holds a timepoint.
#[inline(always)]
pub(crate) fn page_of(timepoint: Timepoint) -> i32 {
    timepoint.0 >> PAGE_TIMEPOINTS.ilog2()
}

/// The slot of work that ends in `ends`, and that a delay would or would not push into the next
/// timepoint. The result may be past the last slot.
#[inline(always)]
pub(super) fn slot_of(kind: Kind, admitted: Timepoint, ends: Timepoint, pushed: bool) -> usize {
    let block = |timepoint: Timepoint| timepoint.0 as u32 / BLOCK_TIMEPOINTS as u32;
    let background = block(ends).wrapping_sub(block(admitted));
    let interactive = (2 * (ends - admitted)) as u32 + u32::from(pushed);
    select_unpredictable(kind == Kind::Background, background, interactive) as usize
}

/// When a slot's window opens if its work runs, and if it is delayed.
#[inline(always)]
pub(super) fn openings(kind: Kind, admitted: Timepoint, slot: usize) -> [Timepoint; 2] {
    let (earliest, slot) = (usual_opening(kind, admitted), slot as i32);
    let background = [earliest + slot * BLOCK_TIMEPOINTS; 2];
    let interactive = [earliest + slot / 2, earliest + (slot + 1) / 2];
    select_unpredictable(kind == Kind::Background, background, interactive)
}
