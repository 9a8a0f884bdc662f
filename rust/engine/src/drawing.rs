//! New cells from stretches of old ones, moved in time and scaled: the stuff of a future.

use std::ops::Range;

use crate::cells::{Cell, Group, Page};
use crate::time::BLOCK_TIMEPOINTS;
use crate::units::UNITS_PER_MILLI;
use crate::{Billing, Cells, Span, Timepoint, cu_seconds};

/// The operations that start in `source`, as if they started `shift` timepoints later.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub source: Range<Timepoint>,
    /// A whole number of blocks, so that windows open as they did.
    pub shift: i32,
    /// Per kind, a factor on the cost.
    pub scale: [f64; 2],
}

impl Cells {
    fn groups_in(&self, range: Range<Timepoint>) -> impl Iterator<Item = (&Page, &Group)> {
        let first = self.pages.partition_point(|page| page.groups[0].admitted < range.start);
        let groups = self.pages[first.saturating_sub(1)..].iter().flat_map(move |page| {
            let from = page.groups.partition_point(|group| group.admitted < range.start);
            page.groups[from..].iter().map(move |group| (page, group))
        });
        groups.take_while(move |(_, group)| group.admitted < range.end)
    }

    /// Between each pair of edges, the CU-seconds of each kind's billable operations that start there.
    pub fn demand(&self, edges: &[Timepoint]) -> Vec<[f64; 2]> {
        let between = |pair: &[Timepoint]| {
            let mut costs = [0; 2];
            for (page, group) in self.groups_in(pair[0]..pair[1]) {
                let class = &self.classes[group.class as usize];
                if class.billing != Billing::Unbilled {
                    costs[class.kind as usize] += page.cost_of(group);
                }
            }
            costs.map(cu_seconds)
        };
        edges.windows(2).map(between).collect()
    }

    /// The stretches must follow each other in time once they are moved.
    pub fn drawn(&self, stretches: &[Stretch]) -> Self {
        let (mut pages, mut span) = (Vec::new(), Span::EMPTY);
        for Stretch { source, shift, scale } in stretches {
            assert!(shift % BLOCK_TIMEPOINTS == 0 && scale.iter().all(|&factor| factor >= 0.0));
            let (first, end) = ((source.start + *shift).micros(), (source.end + *shift).micros());
            assert!(first >= span.last_micros, "the stretches overlap");
            span = span.union(Span { first_micros: first, last_micros: end });
            let (mut drawn, mut cost) = (Page::default(), 0);
            for (page, group) in self.groups_in(source.clone()) {
                let factor = scale[self.classes[group.class as usize].kind as usize];
                let bounds =
                    group.bounds.map(|bound| bound - group.bounds[0] + drawn.cells.len() as u32);
                let cells = &page.cells[group.bounds[0] as usize..group.bounds[2] as usize];
                drawn.cells.extend(cells.iter().map(|cell| Cell {
                    rate: (cell.rate as f64 * factor) as u64,
                    opens: cell.opens + *shift,
                    length: cell.length,
                }));
                let moved = Group { admitted: group.admitted + *shift, bounds, ..*group };
                cost += drawn.cost_of(&moved);
                drawn.groups.push(moved);
            }
            if !drawn.groups.is_empty() {
                pages
                    .push(Page { milli: (cost as u128).div_ceil(UNITS_PER_MILLI.into()), ..drawn });
            }
        }
        Self { pages, span, classes: self.classes.clone(), usual_lengths: self.usual_lengths }
    }
}
