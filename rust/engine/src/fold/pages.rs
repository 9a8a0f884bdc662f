//! Merges the threads' sums into the pages that a ledger reads.

use rayon::prelude::*;

use super::slots::{LANES, Lane, PAGE_TIMEPOINTS, SLOTS, Slot};
use super::table::{Key, Sums, Table};
use crate::cells::{Cell, ENDING, Group, Page};
use crate::placement::usual_opening;
use crate::time::BLOCK_TIMEPOINTS;
use crate::units::UNITS_PER_MILLI;
use crate::{Cancel, Class, Kind, Timepoint, cancelled};

/// What all threads gathered for one page.
#[derive(Default)]
struct Gathered {
    lanes: [Vec<Box<Lane>>; LANES],
    others: Vec<rustc_hash::FxHashMap<Key, Sums>>,
}

pub(super) fn build(
    mut tables: Vec<Table>,
    classes: &[Class],
    lengths: [u16; 2],
    cancel: &Cancel,
) -> Vec<Page> {
    tables.retain(|table| !table.lanes.is_empty());
    let first_page = tables.iter().map(|table| table.first_page).min().unwrap_or(0);
    let mut gathered: Vec<Gathered> = Vec::new();
    for table in tables {
        let offset = (table.first_page - first_page) as usize;
        gathered.resize_with(gathered.len().max(offset + table.lanes.len()), Default::default);
        let parts = table.lanes.into_iter().zip(table.others);
        for (page, (lanes, others)) in gathered[offset..].iter_mut().zip(parts) {
            page.lanes.iter_mut().zip(lanes).for_each(|(all, lane)| all.extend(lane));
            page.others.extend((!others.is_empty()).then_some(others));
        }
    }
    let page = |(index, gathered): (usize, Gathered)| {
        let first = Timepoint((first_page + index as i32) * PAGE_TIMEPOINTS as i32);
        (!cancelled(cancel)).then(|| page(gathered, first, classes, lengths))
    };
    let pages = gathered.into_par_iter().enumerate().filter_map(page);
    pages.filter(|page| !page.groups.is_empty()).collect()
}

fn page(gathered: Gathered, first: Timepoint, classes: &[Class], lengths: [u16; 2]) -> Page {
    let mut others: Vec<(Key, Sums)> = gathered.others.into_iter().flatten().collect();
    others.sort_unstable_by_key(|(key, _)| (key.admitted, key.class));
    let mut others =
        others.chunk_by(|(a, _), (b, _)| (a.admitted, a.class) == (b.admitted, b.class));
    let mut next_other = others.next();
    let lanes: Vec<_> = gathered.lanes.iter().enumerate().filter(|(_, l)| !l.is_empty()).collect();

    let mut page = Page {
        groups: Vec::with_capacity(PAGE_TIMEPOINTS * lanes.len()),
        cells: Vec::with_capacity(PAGE_TIMEPOINTS * lanes.len() * SLOTS / 2),
        milli: 0,
    };
    let mut scratch = Vec::new();
    for row in 0..PAGE_TIMEPOINTS {
        let admitted = first + row as i32;
        for &(number, copies) in &lanes {
            let class = &classes[number];
            let rows = copies.iter().map(|lane| lane.each_ref().map(|slots| slots[row]));
            push_slots(&mut page, rows, admitted, number, class, lengths[class.kind as usize]);
        }
        while let Some(entries) = next_other.filter(|entries| entries[0].0.admitted == admitted) {
            push_others(&mut page, entries, &classes[entries[0].0.class as usize], &mut scratch);
            next_other = others.next();
        }
    }
    page
}

fn push_slots(
    page: &mut Page,
    rows: impl Iterator<Item = [Slot; SLOTS]>,
    admitted: Timepoint,
    number: usize,
    class: &Class,
    length: u16,
) {
    let (mut milli, mut count) = ([0; SLOTS], 0);
    for row in rows {
        for (sum, slot) in milli.iter_mut().zip(row) {
            *sum += slot.milli();
            count += slot.count();
        }
    }
    if count == 0 && milli == [0; SLOTS] {
        return;
    }
    page.milli += u128::from(milli.iter().sum::<u64>());
    let units_per_milli = u64::from(UNITS_PER_MILLI as u16 / length);
    let earliest = usual_opening(class.kind, admitted);
    // Writing every cell and keeping only some is faster than a branch on each.
    let mut cells = [Cell { rate: 0, opens: admitted, length }; 2 * SLOTS];
    let mut kept = 0;
    let mut keep = |later: usize, milli: u64| {
        cells[kept % (2 * SLOTS)] =
            Cell { rate: milli * units_per_milli, opens: earliest + later as i32, length };
        kept += usize::from(milli != 0);
        kept
    };
    // This undoes `slots::openings`: two neighbouring slots share each interactive opening.
    let (mut runs, mut all) = (0, 0);
    if class.kind == Kind::Background {
        (0..SLOTS).for_each(|slot| runs = keep(slot * BLOCK_TIMEPOINTS as usize, milli[slot]));
    } else {
        (0..SLOTS / 2)
            .for_each(|later| runs = keep(later, milli[2 * later] + milli[2 * later + 1]));
        if class.may_be_delayed() {
            let at = |slot: usize| milli.get(slot).copied().unwrap_or(0);
            (0..=SLOTS / 2).for_each(|later| {
                all = keep(later, at((2 * later).wrapping_sub(1)) + at(2 * later))
            });
        }
    }
    let (first, all) = (page.cells.len(), all.max(runs));
    // A copy of fixed size needs no call.
    page.cells.extend_from_slice(&cells);
    page.cells.truncate(first + all);
    let bounds = [first, first + runs, first + all].map(|bound| bound as u32);
    page.groups.push(Group { admitted, class: number as u32, count, bounds });
}

fn push_others(
    page: &mut Page,
    entries: &[(Key, Sums)],
    class: &Class,
    parts: &mut Vec<((Timepoint, u16), u128)>,
) {
    let mut bounds = [page.cells.len() as u32; 3];
    for side in 0..2 {
        parts.clear();
        for (key, sums) in entries.iter().filter(|_| side == 0 || class.may_be_delayed()) {
            let cost = sums.milli * u128::from(UNITS_PER_MILLI);
            let remainder = u128::from(sums.remainder_units);
            parts
                .push(((key.opens[side], key.length), (cost - remainder) / u128::from(key.length)));
            // A remainder in the first timepoint is a window of length one.
            parts.extend((remainder > 0).then_some(((key.opens[side], 1), remainder)));
            parts.extend(key.ends.map(|ends| ((ends[side], ENDING), cost)));
        }
        parts.sort_unstable_by_key(|&(window, _)| window);
        for same in parts.chunk_by(|a, b| a.0 == b.0) {
            let (opens, length) = same[0].0;
            page.push_cells(opens, length, same.iter().map(|&(_, rate)| rate).sum());
        }
        bounds[side + 1] = page.cells.len() as u32;
    }
    let Key { admitted, class, .. } = entries[0].0;
    page.milli += entries.iter().map(|(_, sums)| sums.milli).sum::<u128>();
    let count = entries.iter().map(|(_, sums)| sums.count).sum();
    page.groups.push(Group { admitted, class, count, bounds });
}
