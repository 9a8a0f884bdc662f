//! One thread's running sums for one capacity.

use rustc_hash::FxHashMap;

use super::slots::{Address, LANES, Lane, PAGE_TIMEPOINTS, SLOTS, Slot, page_of};
use crate::time::{Clock, TIMEPOINT_SECONDS};
use crate::{BadInput, Limits, Span, Timepoint};

/// What operations that fit no slot are summed by. Pairs are as in [`Placed`](crate::placement).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub admitted: Timepoint,
    pub class: u32,
    pub opens: [Timepoint; 2],
    pub ends: Option<[Timepoint; 2]>,
    pub length: u16,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub milli: u128,
    pub remainder_units: u64,
    pub count: u64,
}

pub(super) struct Table {
    pub first_page: i32,
    pub lanes: Vec<[Option<Box<Lane>>; LANES]>,
    /// A map per page stays in cache while sorted rows pass through it.
    pub others: Vec<FxHashMap<Key, Sums>>,
    pub span: Span,
    /// The first start and last end that `span` does not hold yet, in the current batch's ticks.
    pub ticks: (i64, i64),
}

const NO_TICKS: (i64, i64) = (i64::MAX, i64::MIN);

impl Default for Table {
    fn default() -> Self {
        Self { first_page: 0, lanes: vec![], others: vec![], span: Span::EMPTY, ticks: NO_TICKS }
    }
}

impl Table {
    #[inline(always)]
    pub fn cover(&mut self, start: i64, end: i64) {
        self.ticks = (self.ticks.0.min(start), self.ticks.1.max(end));
    }

    pub fn close_span(&mut self, clock: Clock) {
        let (first, last) = std::mem::replace(&mut self.ticks, NO_TICKS);
        if first <= last {
            let seen = Span { first_micros: clock.micros(first), last_micros: clock.micros(last) };
            self.span = self.span.union(seen);
        }
    }

    #[inline(always)]
    pub fn slot(&mut self, address: Address) -> Option<&mut Slot> {
        let lane = address.lane().wrapping_sub((i64::from(self.first_page) * LANES as i64) as u64);
        let lane = self.lanes.as_flattened_mut().get_mut(lane as usize)?.as_mut()?;
        Some(&mut lane.as_flattened_mut()[address.slot()])
    }

    /// Adds to a slot if it exists and has room.
    #[inline(always)]
    pub fn try_add(&mut self, address: Address, work: Slot) -> bool {
        self.slot(address).is_some_and(|slot| slot.try_add(work))
    }

    /// Returns how many were added, unless all were. With no call in it, this loop needs no stack.
    #[inline(never)]
    pub fn add_while_possible(&mut self, addresses: &[Address], work: &[Slot]) -> Option<usize> {
        addresses.iter().zip(work).position(|(&address, &work)| !self.try_add(address, work))
    }

    /// The index of the page that holds `admitted`, which is added if need be.
    #[inline]
    pub fn page(&mut self, admitted: Timepoint, limits: &Limits) -> Result<usize, BadInput> {
        let page = page_of(admitted);
        if (page - self.first_page) as usize >= self.lanes.len() {
            self.grow(page, limits)?;
        }
        Ok((page - self.first_page) as usize)
    }

    #[cold]
    fn grow(&mut self, page: i32, limits: &Limits) -> Result<(), BadInput> {
        if self.lanes.is_empty() {
            self.first_page = page;
        }
        let before = (self.first_page - page).max(0) as usize;
        let pages = before + self.lanes.len().max((page - self.first_page + 1).max(0) as usize);
        // Refusing here keeps dates that are strewn over centuries from filling the memory.
        let page_seconds = PAGE_TIMEPOINTS as i64 * TIMEPOINT_SECONDS;
        if (pages as i64 - 2) * page_seconds > limits.span_seconds + limits.window_seconds {
            return Err(BadInput::Span);
        }
        self.first_page -= before as i32;
        self.lanes.splice(..0, (0..before).map(|_| Default::default()));
        self.others.splice(..0, (0..before).map(|_| Default::default()));
        self.lanes.resize_with(pages, Default::default);
        self.others.resize_with(pages, Default::default);
        Ok(())
    }

    pub fn open_lane(&mut self, page: usize, class: usize) {
        self.lanes[page][class].get_or_insert_with(|| {
            let rows = vec![[Slot::default(); PAGE_TIMEPOINTS]; SLOTS];
            rows.try_into().ok().expect("the size was just given")
        });
    }
}
