//! The folded operations of one capacity: all that a ledger needs, at a fraction of the size.

use std::sync::Arc;

use crate::units::UNITS_PER_MILLI;
use crate::{Class, Span, Timepoint, Units};

/// Cost that shares a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    /// Units per timepoint. A larger sum takes several cells.
    pub rate: u64,
    pub opens: Timepoint,
    /// [`ENDING`] marks a cell that is no window: its `rate` is the whole cost of operations
    /// that end in the check period that `opens` begins.
    pub length: u16,
}

pub(crate) const ENDING: u16 = 0;

/// Operations that get one verdict.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub admitted: Timepoint,
    pub class: u32,
    pub count: u64,
    /// Ranges of the page's cells: the first two bound those if it runs, the last two if delayed.
    pub bounds: [u32; 3],
}

/// The groups of some consecutive timepoints, in order of admission.
#[derive(Clone, Debug, Default)]
pub(crate) struct Page {
    pub groups: Vec<Group>,
    pub cells: Vec<Cell>,
    /// Of all groups, each counted once.
    pub milli: u128,
}

impl Page {
    /// Adds as many cells as it takes to hold the rate.
    #[inline]
    pub fn push_cells(&mut self, opens: Timepoint, length: u16, mut rate: u128) {
        while rate > 0 {
            let part = u64::try_from(rate).unwrap_or(u64::MAX);
            self.cells.push(Cell { rate: part, opens, length });
            rate -= u128::from(part);
        }
    }

    #[inline(always)]
    pub fn cells_of(&self, group: &Group, delayed: bool) -> &[Cell] {
        let side = usize::from(delayed);
        &self.cells[group.bounds[side] as usize..group.bounds[side + 1] as usize]
    }

    #[inline(always)]
    pub fn cost_of(&self, group: &Group) -> Units {
        let cells = self.cells_of(group, false).iter();
        cells.map(|cell| Units::from(cell.rate) * Units::from(cell.length)).sum()
    }
}

#[derive(Debug)]
pub struct Cells {
    pub(crate) pages: Vec<Page>,
    pub(crate) classes: Arc<[Class]>,
    /// Per kind, the length that most windows have.
    pub(crate) usual_lengths: [u16; 2],
    pub span: Span,
}

impl Cells {
    /// A capacity with no operations of its own, for work that is added step by step.
    pub fn idle(span: Span, usual_lengths: [u16; 2]) -> Self {
        Self { pages: Vec::new(), classes: Arc::new([]), usual_lengths, span }
    }

    /// Of all its operations, whatever becomes of them.
    pub fn cost(&self) -> Units {
        (self.pages.iter().map(|page| page.milli).sum::<u128>() * u128::from(UNITS_PER_MILLI))
            as Units
    }

    /// Whether no operation starts for about that many timepoints in a row. Longer stretches
    /// always count, and those up to a page shorter may.
    pub fn falls_silent(&self, timepoints: i32) -> bool {
        let begins = self.pages.iter().map(|page| page.groups[0].admitted);
        let ends = begins.clone().skip(1).chain([Timepoint::holding(self.span.last_micros)]);
        begins.zip(ends).any(|(begins, ends)| ends - begins >= timepoints)
    }

    /// The timepoint of the first start, or of a recorded window that opens even earlier.
    pub(crate) fn first_timepoint(&self) -> Timepoint {
        let first_start = Timepoint::holding(self.span.first_micros);
        let first_group = self.pages.first().map(|page| page.groups[0].admitted + 1);
        first_group.map_or(first_start, |opens| opens.min(first_start))
    }
}
