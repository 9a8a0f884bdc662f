//! The loops over rows, as one thread runs them.

use std::ops::Range;

use super::slots::{LANES, SLOTS, Slot, openings, slot_of};
use super::table::{Key, Table};
use crate::placement::{Placed, Placer, remainder};
use crate::units::{UNITS_PER_MILLI, nearest};
use crate::{BadInput, Codes, Kind};

#[derive(Default)]
pub(super) struct Shard {
    pub tables: Vec<Table>,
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
        let routes = routes(placer);
        let plain = !batch.has_optional_columns()
            && placer.smoothing.growth_pct == 0.0
            && routes.iter().any(|route| usize::from(route.lane) < LANES);

        let mut row = rows.start;
        while row < rows.end {
            if plain {
                row = match batch.profile {
                    Codes::Narrow(codes) => self.add_plain(placer, &routes, codes, row..rows.end),
                    Codes::Wide(codes) => self.add_plain(placer, &routes, codes, row..rows.end),
                };
            }
            let until = if plain { rows.end.min(row + 1) } else { rows.end };
            self.add_any(placer, &routes, row..until)?;
            row = until;
        }
        self.tables.iter_mut().for_each(|table| table.close_span(placer.clock));
        Ok(())
    }

    /// Folds rows of four columns into existing slots, and returns the first row that needs more.
    fn add_plain<C: Copy + Into<u32>>(
        &mut self,
        placer: &Placer,
        routes: &[Route],
        profile: &[C],
        rows: Range<usize>,
    ) -> usize {
        let batch = &placer.batch;
        let Some(capacity) = batch.capacity else {
            // On the stack, the table's fields can stay in registers.
            let mut table = std::mem::take(&mut self.tables[batch.ledger(0)]);
            let row = plain_loop(placer, routes, profile, rows, |_, work| work.add_to(&mut table));
            self.tables[batch.ledger(0)] = table;
            return row;
        };
        plain_loop(placer, routes, profile, rows, |row, work| {
            work.add_to(&mut self.tables[batch.ledger_of[capacity[row] as usize] as usize])
        })
    }

    fn add_any(
        &mut self,
        placer: &Placer,
        routes: &[Route],
        rows: Range<usize>,
    ) -> Result<(), BadInput> {
        let batch = &placer.batch;
        for row in rows {
            let route = *routes.get(batch.profile(row)).ok_or(BadInput::Row(row))?;
            let placed = placer.place(row, route.kind).ok_or(BadInput::Row(row))?;
            let table = &mut self.tables[batch.ledger(row)];
            table.cover(batch.start[row], batch.end[row]);
            let slot = slot_for(placer, route, &placed);
            if !slot.is_some_and(|(slot, work)| {
                table.try_add(placed.admitted, route.lane.into(), slot, work)
            }) {
                add_elsewhere(table, placer, route, placed, slot)?;
            }
        }
        Ok(())
    }
}

struct PlainWork {
    ticks: (i64, i64),
    admitted: crate::Timepoint,
    lane: usize,
    slot: usize,
    work: Slot,
}

impl PlainWork {
    #[inline(always)]
    fn add_to(self, table: &mut Table) -> bool {
        table.cover(self.ticks.0, self.ticks.1);
        table.try_add(self.admitted, self.lane, self.slot, self.work)
    }
}

/// [`Placer::place`] for rows with no optional column. It has no branch that depends on the kind.
#[inline(always)]
fn plain_loop<C: Copy + Into<u32>>(
    placer: &Placer,
    routes: &[Route],
    profile: &[C],
    rows: Range<usize>,
    mut add: impl FnMut(usize, PlainWork) -> bool,
) -> usize {
    let Placer { batch, clock, latest_ticks, delay_ticks, .. } = *placer;
    let (starts, ends) = (&batch.start[..rows.end], &batch.end[..rows.end]);
    let (costs, profile) = (&batch.cu_seconds[..rows.end], &profile[..rows.end]);
    // Compared as bits, NaN and negative costs are too large as well.
    let dearest = placer.smoothing.limits.cu_seconds.min((Slot::MILLI_LIMIT / 1000) as f64);
    for row in rows.clone() {
        let (start, end, cost) = (starts[row], ends[row], costs[row]);
        let Some(route) = routes.get(profile[row].into() as usize) else { return row };
        if start as u64 > end as u64
            || end as u64 >= latest_ticks
            || cost.to_bits() > dearest.to_bits()
        {
            return row;
        }
        let (admitted, ends) = (clock.timepoint(start), clock.timepoint(end));
        let pushed = clock.timepoint(end + delay_ticks) != ends;
        let work = PlainWork {
            ticks: (start, end),
            admitted,
            lane: route.lane.into(),
            slot: slot_of(route.kind, admitted, ends, pushed),
            work: Slot::single(nearest(cost * 1000.0)),
        };
        if !add(row, work) {
            return row;
        }
    }
    rows.end
}

#[inline(always)]
fn slot_for(placer: &Placer, route: Route, placed: &Placed) -> Option<(usize, Slot)> {
    let [opens, opens_delayed] = placed.opens;
    let slot = slot_of(route.kind, placed.admitted, opens + -1, opens_delayed != opens);
    let exact = openings(route.kind, placed.admitted, slot % SLOTS);
    let fits = (slot < SLOTS)
        & (usize::from(route.lane) < LANES)
        & (placed.length == placer.lengths[route.kind as usize])
        & (exact[0] == opens)
        & ((exact[1] == opens_delayed) | !route.may_be_delayed);
    Slot::new(placed.milli, placed.count).filter(|_| fits).map(|work| (slot, work))
}

#[inline(never)]
fn add_elsewhere(
    table: &mut Table,
    placer: &Placer,
    route: Route,
    placed: Placed,
    slot: Option<(usize, Slot)>,
) -> Result<(), BadInput> {
    let Some(class) = route.class else { return Ok(()) };
    let smoothing = &placer.smoothing;
    let page = table.page(placed.admitted, &smoothing.limits)?;
    if let Some((slot, work)) = slot {
        table.open_lane(page, route.lane.into());
        if table.try_add(placed.admitted, route.lane.into(), slot, work) {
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
