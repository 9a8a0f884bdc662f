//! New cells as a weighted sum of others: some workspaces together, or all work less a part.

use rayon::prelude::*;

use crate::cells::{Cell, Group, Page};
use crate::fold::page_of;
use crate::units::UNITS_PER_MILLI;
use crate::{Cells, Span, Timepoint, Units};

/// Cells with a factor on their cost. Their operations are added at 1, removed at -1, and
/// otherwise stay as they are. What is taken away must be a part of what is added.
pub type Term<'a> = (&'a Cells, f64);

impl Cells {
    /// All terms must come from folds that number their classes alike. There must be one at least.
    pub fn combined(terms: &[Term]) -> Self {
        let mut pages: Vec<(i32, &Page, f64)> = Vec::new();
        for &(cells, factor) in terms {
            let numbered = |page: &'_ Page| page_of(page.groups[0].admitted);
            pages.extend(cells.pages.iter().map(|page| (numbered(page), page, factor)));
        }
        pages.sort_by_key(|&(number, ..)| number);
        let together: Vec<_> = pages.chunk_by(|one, other| one.0 == other.0).collect();
        let (first, _) = terms[0];
        Self {
            pages: together.into_par_iter().map(combined_page).collect(),
            classes: first.classes.clone(),
            usual_lengths: first.usual_lengths,
            span: terms.iter().fold(Span::EMPTY, |all, (cells, _)| all.union(cells.span)),
        }
    }
}

fn combined_page(parts: &[(i32, &Page, f64)]) -> Page {
    if let [(_, only, 1.0)] = parts {
        return (*only).clone();
    }
    let mut groups: Vec<((Timepoint, u32), u32, &Group)> = Vec::new();
    for (part, (_, page, _)) in (0..).zip(parts) {
        groups.extend(page.groups.iter().map(|group| ((group.admitted, group.class), part, group)));
    }
    // A stable sort merges runs that are in order already.
    groups.sort_by_key(|&(key, ..)| key);
    let most_cells = parts.iter().map(|(_, page, _)| page.cells.len()).max().unwrap_or(0);
    let mut combined = Page { cells: Vec::with_capacity(most_cells), ..Page::default() };
    let (mut windows, mut cost) = (Vec::<((Timepoint, u16), Units)>::new(), 0);
    for alike in groups.chunk_by(|one, other| one.0 == other.0) {
        let terms = || alike.iter().map(|&(_, part, group)| (parts[part as usize], group));
        let mut bounds = [combined.cells.len() as u32; 3];
        for (side, delayed) in [(1, false), (2, true)] {
            if let [(_, part, group)] = *alike
                && let (_, page, 1.0) = parts[part as usize]
            {
                combined.cells.extend_from_slice(page.cells_of(group, delayed));
            } else {
                for ((_, page, factor), group) in terms() {
                    page.cells_of(group, delayed).iter().for_each(|c| add(&mut windows, c, factor));
                }
                for ((opens, length), rate) in windows.drain(..) {
                    combined.push_cells(opens, length, rate.max(0) as u128);
                }
            }
            bounds[side] = combined.cells.len() as u32;
        }
        let counts = terms().map(|((.., factor), group)| factor as i64 * group.count as i64);
        let group = Group { count: counts.sum::<i64>().max(0) as u64, bounds, ..*alike[0].2 };
        cost += combined.cost_of(&group);
        combined.groups.push(group);
    }
    Page { milli: (cost as u128).div_ceil(UNITS_PER_MILLI.into()), ..combined }
}

/// A group has few windows, so a search is faster than a map.
#[inline(always)]
fn add(windows: &mut Vec<((Timepoint, u16), Units)>, cell: &Cell, factor: f64) {
    let size = factor.abs();
    let scaled =
        Units::from(if size == 1.0 { cell.rate } else { (cell.rate as f64 * size) as u64 });
    let (window, rate) = ((cell.opens, cell.length), if factor < 0.0 { -scaled } else { scaled });
    match windows.iter_mut().find(|(each, _)| *each == window) {
        Some((_, sum)) => *sum += rate,
        None => windows.push((window, rate)),
    }
}
