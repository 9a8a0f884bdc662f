//! A future's cells: stretches of recorded ones, moved in time and scaled.

use std::ops::Range;
use std::sync::Arc;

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

impl Stretch {
    fn target(&self) -> Range<Timepoint> {
        self.source.start + self.shift..self.source.end + self.shift
    }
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

    /// The stretches of these cells, as new cells.
    pub fn drawn(&self, stretches: &[Stretch]) -> Self {
        let of_self: Vec<_> = stretches.iter().map(|stretch| (0, stretch.clone())).collect();
        Self::drawn_from(&[self], &of_self)
    }

    /// Stretches of several folds, each with the number of its layer. They may come in any order,
    /// and where they overlap their work adds up. There must be a layer at least.
    pub fn drawn_from(layers: &[&Self], stretches: &[(usize, Stretch)]) -> Self {
        let classes: Arc<[_]> = layers.iter().flat_map(|layer| layer.classes.to_vec()).collect();
        let mut in_order: Vec<_> = stretches.iter().collect();
        in_order.sort_by_key(|(_, stretch)| stretch.target().start);
        let (mut pages, mut span) = (Vec::<Page>::new(), Span::EMPTY);
        for (layer, stretch) in in_order {
            let Range { start, end } = stretch.target();
            span = span.union(Span { first_micros: start.micros(), last_micros: end.micros() });
            let last_admitted = pages.last().and_then(|page| page.groups.last());
            let overlaps = last_admitted.is_some_and(|group| group.admitted >= start);
            let mut page = pages.pop_if(|_| overlaps).unwrap_or_default();
            let first_class = layers[..*layer].iter().map(|each| each.classes.len() as u32).sum();
            layers[*layer].copy_into(&mut page, stretch, first_class);
            if overlaps {
                page.groups.sort_by_key(|group| group.admitted);
            }
            if !page.groups.is_empty() {
                pages.push(page);
            }
        }
        Self { pages, span, classes, usual_lengths: layers[0].usual_lengths }
    }

    /// Appends the stretch's groups, with their classes numbered from `first_class`.
    fn copy_into(&self, drawn: &mut Page, stretch: &Stretch, first_class: u32) {
        let Stretch { source, shift, scale } = stretch;
        assert!(shift % BLOCK_TIMEPOINTS == 0 && scale.iter().all(|&factor| factor >= 0.0));
        let mut cost = 0;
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
            let (admitted, class) = (group.admitted + *shift, group.class + first_class);
            let moved = Group { admitted, class, bounds, ..*group };
            cost += drawn.cost_of(&moved);
            drawn.groups.push(moved);
        }
        drawn.milli += (cost as u128).div_ceil(UNITS_PER_MILLI.into());
    }
}
