//! The loops over rows, as one thread runs them.

use std::hint::black_box;
use std::ops::Range;

use super::locating::{BLOCK_ROWS, Located, Track};
use super::slots::{Address, LANES, SLOTS, Slot, openings, slot_of};
use super::table::{Key, Table};
use crate::placement::{Placed, Placer, remainder};
use crate::units::UNITS_PER_MILLI;
use crate::{BadInput, Batch, Kind};

/// A lane takes as much memory as this many rows that are summed by key.
const ROWS_PER_LANE: usize = 256;

#[derive(Default)]
pub(super) struct Shard {
    pub tables: Vec<Table>,
    /// Rows earn lanes, so that memory follows the rows and not capacities times days.
    spare_lanes: usize,
}

/// A profile's class, with what the loops need of it.
#[derive(Clone, Copy)]
struct Route {
    class: Option<u32>,
    /// The class, or [`LANES`] if its rows cannot use slots.
    lane: u8,
    kind: Kind,
    may_be_delayed: bool,
}

fn routes(placer: &Placer) -> Vec<Route> {
    let route = |&number: &Option<u32>| {
        let class = number.map_or_else(Default::default, |n| placer.batch.classes[n as usize]);
        // A slot keeps no remainder, no end, and no second opening for background work.
        let fits = UNITS_PER_MILLI.is_multiple_of(placer.lengths[class.kind as usize].into())
            && !placer.smoothing.keep_ends
            && class.kind == class.admitted_as;
        Route {
            class: number,
            lane: number.filter(|_| fits).map_or(LANES, |n| LANES.min(n as usize)) as u8,
            kind: class.kind,
            may_be_delayed: class.may_be_delayed(),
        }
    };
    placer.batch.class_of.iter().map(route).collect()
}

impl Shard {
    pub fn add(&mut self, placer: &Placer, rows: Range<usize>) -> Result<(), BadInput> {
        let batch = &placer.batch;
        let ledgers = batch.ledger_of.iter().max().map_or(0, |&last| last as usize + 1);
        self.tables.resize_with(ledgers.max(self.tables.len()), Table::default);
        self.spare_lanes += rows.len().div_ceil(ROWS_PER_LANE);
        let routes = routes(placer);
        if routes.iter().all(|route| usize::from(route.lane) == LANES) {
            self.add_one_by_one(placer, &routes, rows)?;
        } else {
            let tracks = routes.iter().map(|route| Track::new(route.lane.into(), route.kind));
            let (mut located, mut left) =
                (Located::new(placer, rows.start, tracks.collect()), Vec::new());
            let whole_blocks = rows.start..rows.end - rows.len() % BLOCK_ROWS;
            for from in whole_blocks.clone().step_by(BLOCK_ROWS) {
                located.locate(from);
                self.add_located(batch, from..from + BLOCK_ROWS, &located, &mut left);
                if !left.is_empty() {
                    self.add_one_by_one(placer, &routes, left.drain(..))?;
                }
            }
            self.add_one_by_one(placer, &routes, whole_blocks.end..rows.end)?;
        }
        self.tables.iter_mut().for_each(|table| table.close_span(placer.clock));
        Ok(())
    }

    /// Adds the rows whose slots exist, and lists the others in `left`.
    fn add_located(
        &mut self,
        batch: &Batch,
        rows: Range<usize>,
        located: &Located,
        left: &mut Vec<usize>,
    ) {
        let (addresses, work) = (&located.addresses, &located.work);
        if batch.capacity.is_some() {
            // Most rows miss the cache. In a loop that only reads, the misses overlap.
            for (row, &address) in rows.clone().zip(addresses) {
                black_box(self.tables[batch.ledger(row)].slot(address).copied());
            }
            for ((row, &address), &work) in rows.zip(addresses).zip(work) {
                let table = &mut self.tables[batch.ledger(row)];
                table.cover(batch.start[row], batch.end[row]);
                if !table.try_add(address, work) {
                    left.push(row);
                }
            }
            return;
        }
        let (table, mut done) = (&mut self.tables[batch.ledger(0)], 0);
        table.cover(located.ticks.0, located.ticks.1);
        while let Some(added) = table.add_while_possible(&addresses[done..], &work[done..]) {
            left.push(rows.start + done + added);
            done += added + 1;
        }
    }

    fn add_one_by_one(
        &mut self,
        placer: &Placer,
        routes: &[Route],
        rows: impl Iterator<Item = usize>,
    ) -> Result<(), BadInput> {
        let batch = &placer.batch;
        for row in rows {
            let route = *routes.get(batch.profile(row)).ok_or(BadInput::Row(row))?;
            let placed = placer.place(row, route.kind).ok_or(BadInput::Row(row))?;
            let table = &mut self.tables[batch.ledger(row)];
            table.cover(batch.start[row], batch.end[row]);
            let slot = slot_for(placer, route, &placed);
            if !slot.is_some_and(|(address, work)| table.try_add(address, work)) {
                add_elsewhere(table, &mut self.spare_lanes, placer, route, placed, slot)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn slot_for(placer: &Placer, route: Route, placed: &Placed) -> Option<(Address, Slot)> {
    let [opens, opens_delayed] = placed.opens;
    let slot = slot_of(route.kind, placed.admitted, opens + -1, opens_delayed != opens);
    let exact = openings(route.kind, placed.admitted, slot % SLOTS);
    let fits = (slot < SLOTS)
        & (usize::from(route.lane) < LANES)
        & (placed.length == placer.lengths[route.kind as usize])
        & (exact[0] == opens)
        & ((exact[1] == opens_delayed) | !route.may_be_delayed);
    let timepoint = u64::try_from(placed.admitted.0).ok().filter(|_| fits)?;
    Some((
        Address::new(timepoint, route.lane.into(), slot as u64),
        Slot::new(placed.milli, placed.count)?,
    ))
}

#[inline(never)]
fn add_elsewhere(
    table: &mut Table,
    spare_lanes: &mut usize,
    placer: &Placer,
    route: Route,
    placed: Placed,
    slot: Option<(Address, Slot)>,
) -> Result<(), BadInput> {
    let Some(class) = route.class else { return Ok(()) };
    let smoothing = &placer.smoothing;
    let page = table.page(placed.admitted, &smoothing.limits)?;
    if let Some((address, work)) = slot.filter(|_| *spare_lanes > 0) {
        *spare_lanes -= 1;
        table.open_lane(page, route.lane.into());
        if table.try_add(address, work) {
            return Ok(());
        }
    }
    let side = usize::from(route.may_be_delayed);
    let check = |side: usize| placed.ends[side].floor(smoothing.rules.check_period.into());
    let key = Key {
        admitted: placed.admitted,
        class,
        opens: [placed.opens[0], placed.opens[side]],
        ends: smoothing.keep_ends.then(|| [check(0), check(side)]),
        length: placed.length,
    };
    let sums = table.others[page].entry(key).or_default();
    sums.milli += u128::from(placed.milli);
    sums.remainder_units += remainder(placed.milli, placed.length);
    sums.count += placed.count;
    Ok(())
}
