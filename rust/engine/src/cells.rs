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

    /// Each stretch of at least `least` timepoints in which no operation starts or runs, with the
    /// number of operations before it.
    pub fn silences(&self, least: i32) -> Vec<(Timepoint, Timepoint, u64)> {
        let begins = |page: &Page| page.groups[0].admitted;
        if self.pages.windows(2).all(|pair| begins(&pair[1]) - begins(&pair[0]) < least) {
            return Vec::new();
        }
        let (mut found, mut busy_until, mut before) = (Vec::new(), None, 0);
        for page in &self.pages {
            for group in &page.groups {
                let until = busy_until.unwrap_or(group.admitted);
                if group.admitted - until >= least {
                    found.push((until, group.admitted, before));
                }
                let ends = page.cells_of(group, false).iter().map(|cell| cell.opens);
                busy_until = Some(ends.fold(until.max(group.admitted + 1), Timepoint::max));
                before += group.count;
            }
        }
        found
    }

    /// The timepoint of the first start, or of a recorded window that opens even earlier.
    pub(crate) fn first_timepoint(&self) -> Timepoint {
        let first_start = Timepoint::holding(self.span.first_micros);
        let first_group = self.pages.first().map(|page| page.groups[0].admitted + 1);
        first_group.map_or(first_start, |opens| opens.min(first_start))
    }
}
