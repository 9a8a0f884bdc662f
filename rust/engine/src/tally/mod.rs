//! Sums rows by name and period, under the verdicts of finished runs.
//!
//! Threads take fixed stretches of rows, whose sums are added in order. So floating-point shares
//! do not depend on the number of threads, and counts and costs are exact.

mod debts;
mod sums;

use std::array::from_fn;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::placement::remainder;
use crate::trace::Tracer;
use crate::units::UNITS_PER_MILLI;
use crate::{
    BadInput, Batch, Billing, Cancel, Run, Smoothing, Stage, Timepoint, Trace, Verdict, cancelled,
    cu_seconds,
};
use debts::{CHARGED, Debts, Fate, PAID_AS_OVERAGE, PAID_AT_PAUSE, STILL_OWED, THROTTLED};
pub use sums::{Sum, Sums};

/// Long enough that adding a stretch's sums costs little beside its rows.
const STRETCH_ROWS: usize = 1 << 18;
/// These are summed in whole milli-CU-seconds, which a float holds exactly.
const IN_MILLI: [Sum; 5] =
    [Sum::Admitted, Sum::TurnedAway, Sum::Unbilled, Sum::OnDemand, Sum::OnDemandWeighted];

/// One name's sums in one period of one ledger.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub ledger: u32,
    pub name: u64,
    pub period: u32,
    pub sums: Sums,
}

/// A ledger, a name and a segment.
type Key = (u32, u64, u32);

/// Sums per segment. Until the end, `Sum::Carryforward` is the debt that the segment leaves.
#[derive(Default)]
struct Table {
    positions: FxHashMap<Key, u32>,
    sums: Vec<Sums>,
}

impl Table {
    fn position(&mut self, key: Key) -> u32 {
        *self.positions.entry(key).or_insert_with(|| {
            self.sums.push(Sums::default());
            self.sums.len() as u32 - 1
        })
    }
}

/// One thread's table, behind a direct-mapped cache that answers without hashing.
struct Stretch<'a> {
    names: &'a [u64],
    table: Table,
    /// A code, a ledger and a segment, with their position in the table.
    recent: Vec<([u32; 3], u32)>,
}

impl<'a> Stretch<'a> {
    const MOST_RECENT: usize = 1 << 16;

    fn new(names: &'a [u64]) -> Self {
        let slots = (2 * names.len()).next_power_of_two().min(Self::MOST_RECENT);
        Self { names, table: Table::default(), recent: vec![([u32::MAX; 3], 0); slots] }
    }

    /// A background window often lies in two segments, so each code has a slot for either.
    #[inline(always)]
    fn at(&mut self, code: u32, ledger: u32, segment: u32) -> &mut Sums {
        let half = self.recent.len() / 2;
        let slot = &mut self.recent[(code as usize & (half - 1)) + half * (segment as usize % 2)];
        if slot.0 != [code, ledger, segment] {
            let key = (ledger, self.names[code as usize], segment);
            *slot = ([code, ledger, segment], self.table.position(key));
        }
        &mut self.table.sums[slot.1 as usize]
    }
}

/// The sums that cost time, and are zero unless they are asked for.
#[derive(Clone, Copy, Debug)]
pub struct Details {
    /// Shares, served cost and throttling. They need the runs' timelines.
    pub shares: bool,
    pub log_costs: bool,
}

pub struct Tally {
    smoothing: Smoothing,
    /// Per ledger. None for one that was not run.
    debts: Vec<Option<Debts>>,
    details: Details,
    table: Table,
}

impl Tally {
    /// `runs` holds each ledger's run, and `last_micros` the last end of its input.
    /// The periods are in order and do not overlap.
    pub fn new(
        smoothing: Smoothing,
        runs: &[Option<&Run>],
        last_micros: &[i64],
        periods: &[Range<Timepoint>],
        details: Details,
    ) -> Self {
        assert!(periods.iter().flat_map(|period| [period.start, period.end]).is_sorted());
        let debts = (runs.par_iter().zip(last_micros))
            .map(|(run, &last)| run.map(|run| Debts::new(run, last, periods, details.shares)))
            .collect();
        Self { smoothing, debts, details, table: Table::default() }
    }

    /// `codes` has an index into `names` for each row of the batches, one after the other.
    pub fn add(
        &mut self,
        batches: &[Batch],
        runs: &[Option<&Run>],
        (mut codes, names): (&[u32], &[u64]),
        cancel: &Cancel,
    ) -> Result<(), BadInput> {
        let mut stretches = Vec::new();
        for batch in batches {
            let own = codes.split_off(..batch.len()).expect("every row has a code");
            let firsts = (0..batch.len()).step_by(STRETCH_ROWS);
            stretches.extend(firsts.zip(own.chunks(STRETCH_ROWS)).map(|part| (batch, part)));
        }
        // A few at a time, so that memory does not grow with the rows.
        for some in stretches.chunks(2 * rayon::current_num_threads()) {
            let sum = |&(batch, (first, codes)): &(&Batch, (usize, &[u32]))| {
                let tracer = Tracer::new(*batch, self.smoothing, runs);
                let mut stretch = Stretch::new(names);
                for (row, &code) in (first..).zip(codes) {
                    self.add_row(&mut stretch, &tracer, row, code)?;
                }
                Ok(stretch.table)
            };
            let wanted = some.par_iter().filter(|_| !cancelled(cancel));
            for table in wanted.map(sum).collect::<Result<Vec<_>, _>>()? {
                for (key, own) in table.positions {
                    let position = self.table.position(key);
                    self.table.sums[position as usize] += &table.sums[own as usize];
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row(
        &self,
        stretch: &mut Stretch,
        tracer: &Tracer,
        row: usize,
        code: u32,
    ) -> Result<(), BadInput> {
        let (batch, clock) = (&tracer.placer.batch, tracer.placer.clock);
        let trace = tracer.row(row).ok_or(BadInput::Row(row))?;
        let ledger = batch.ledger(row);
        let (Some(verdict), Some(debts)) = (trace.verdict, &self.debts[ledger]) else {
            return Ok(());
        };
        let ledger = ledger as u32;
        let ran = !matches!(verdict, Verdict::Rejected(_));
        let loads = self.details.shares && ran && trace.billing == Billing::Capacity;
        let (served, throttled) =
            if loads { add_window(stretch, debts, &trace, code, ledger) } else { (0.0, 0.0) };

        let last_instant = clock.timepoint(batch.start[row].max(batch.end[row] - 1));
        let segment = debts.segment(debts.row(last_instant));
        if debts.segments[segment as usize].period.is_none() {
            return Ok(());
        }
        let sums = stretch.at(code, ledger, segment);
        let (count, milli) = (trace.count as f64, trace.milli as f64);
        sums[Sum::Operations] += count;
        sums[Sum::Served] += served;
        sums[Sum::ThrottledTimepoints] += throttled;
        match verdict {
            Verdict::Ran => {}
            Verdict::Delayed => sums[Sum::Delayed] += count,
            Verdict::Rejected(_) => sums[Sum::Rejected] += count,
        }
        match (trace.billing, ran) {
            (Billing::Unbilled, true) => sums[Sum::Unbilled] += milli,
            (Billing::Unbilled, false) => {}
            (_, false) => sums[Sum::TurnedAway] += milli,
            (Billing::Capacity, true) => sums[Sum::Admitted] += milli,
            (Billing::OnDemand, true) => {
                sums[Sum::Admitted] += milli;
                sums[Sum::OnDemand] += milli;
                sums[Sum::OnDemandWeighted] +=
                    milli * f64::from(trace.on_demand_multiplier_pct) / 100.0;
            }
        }
        let is_filled_in = || batch.filled_seconds.is_some_and(|column| column[row] >= 0.0);
        if self.details.log_costs && milli > 0.0 && !is_filled_in() {
            let log_cost = (milli / 1000.0 / count.max(1.0)).ln();
            sums[Sum::Measured] += 1.0;
            sums[Sum::LogCost] += log_cost;
            sums[Sum::LogCostSquared] += log_cost * log_cost;
        }
        Ok(())
    }

    /// The lines of a run without operations, from its timeline. They have no name.
    pub fn of_series(ledger: u32, run: &Run, periods: &[Range<Timepoint>]) -> Vec<Line> {
        let (timeline, last) = (&run.timeline, run.timepoints() as i32);
        let line = |(period, span): (u32, &Range<Timepoint>)| {
            let (first, end) = (span.start - run.first, span.end - run.first);
            let rows = first.clamp(0, last) as usize..end.clamp(0, last) as usize;
            let total = |column: &[f64]| column[rows.clone()].iter().sum::<f64>();
            let throttled = run.gates[rows.clone()].iter().filter(|g| g.stage() != Stage::None);
            let mut sums = Sums::default();
            sums[Sum::Usage] = total(&timeline.interactive) + total(&timeline.background);
            sums[Sum::Admitted] = sums[Sum::Usage];
            sums[Sum::ThrottledTimepoints] = throttled.count() as f64;
            sums[Sum::Carryforward] =
                timeline.carryforward.get(first as usize).copied().unwrap_or(0.0);
            sums[Sum::Overage] = total(&timeline.overage);
            sums[Sum::Pause] = total(&timeline.pause);
            sums[Sum::Debt] = if end >= last { cu_seconds(run.totals.debt) } else { 0.0 };
            sums[Sum::Served] = (sums[Sum::Usage] - sums[Sum::Overage] - sums[Sum::Debt]).max(0.0);
            (!rows.is_empty()).then_some(Line { ledger, name: 0, period, sums })
        };
        (0..).zip(periods).filter_map(line).collect()
    }

    /// In order of ledger, name and period. A name with nothing in a period has no line for it.
    pub fn finish(self) -> Vec<Line> {
        let Table { positions, sums } = self.table;
        let mut entries: Vec<_> =
            positions.iter().map(|(&key, &n)| (key, &sums[n as usize])).collect();
        entries.par_sort_unstable_by_key(|&(key, _)| key);
        let mut lines = Vec::with_capacity(entries.len());
        for own in entries.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            let debts = self.debts[own[0].0.0 as usize].as_ref().expect("its rows had verdicts");
            carry_forward(own, debts, &mut lines);
        }
        for line in &mut lines {
            IN_MILLI.into_iter().for_each(|sum| line.sums[sum] /= 1000.0);
        }
        lines
    }
}

/// Adds an admitted window to each segment that it reaches. Returns its [`Sum::Served`] and
/// [`Sum::ThrottledTimepoints`].
#[inline(always)]
fn add_window(
    stretch: &mut Stretch,
    debts: &Debts,
    trace: &Trace,
    code: u32,
    ledger: u32,
) -> (f64, f64) {
    let (cost, length) = (trace.milli as f64 / 1000.0, trace.window.length);
    let is_even = UNITS_PER_MILLI.is_multiple_of(length.into());
    let mut in_first = if is_even { 0.0 } else { cu_seconds(remainder(trace.milli, length)) };
    let rate = (cost - in_first) / f64::from(length);
    let (mut row, closes) = (debts.row(trace.window.opens), debts.row(trace.closes));
    let (mut charged, mut throttled) = (0.0, 0.0);
    let timepoints = trace.closes - trace.window.opens;
    if timepoints < length.into() {
        let spread = if timepoints > 0 { rate * f64::from(timepoints) + in_first } else { 0.0 };
        charged = cost - spread;
        stretch.at(code, ledger, debts.segment(closes))[Sum::Pause] += charged;
    }
    while row < closes {
        let number = debts.segment(row);
        let segment = &debts.segments[number as usize];
        let end = closes.min(segment.rows.end);
        let mut fate: Fate = debts.fate(row..end).map(|part| part * rate);
        if in_first > 0.0 {
            let first = debts.fate(row..row + 1);
            fate = from_fn(|n| fate[n] + first[n] * in_first);
        }
        charged += fate[CHARGED];
        throttled += fate[THROTTLED];
        if segment.period.is_some() || fate[STILL_OWED] > 0.0 {
            let sums = stretch.at(code, ledger, number);
            sums[Sum::Usage] += rate * (end - row) as f64 + in_first;
            sums[Sum::Carryforward] += fate[STILL_OWED];
            sums[Sum::Overage] += fate[PAID_AS_OVERAGE];
            sums[Sum::Pause] += fate[PAID_AT_PAUSE];
        }
        (row, in_first) = (end, 0.0);
    }
    ((cost - charged).max(0.0), throttled)
}

/// Takes one name's debt from each segment into the next, and adds its lines.
fn carry_forward(entries: &[(Key, &Sums)], debts: &Debts, lines: &mut Vec<Line>) {
    let (ledger, name, mut number) = entries[0].0;
    let mut add = |period: u32, sums: &Sums| match lines.last_mut() {
        Some(last) if (last.ledger, last.name, last.period) == (ledger, name, period) => {
            last.sums += sums;
        }
        _ if *sums == Sums::default() => {}
        _ => lines.push(Line { ledger, name, period, sums: *sums }),
    };
    let (mut entries, mut owed) = (entries.iter().peekable(), 0.0);
    while let Some(segment) = debts.segments.get(number as usize) {
        if let Some((period, part)) = segment.final_debt {
            let mut billed = Sums::default();
            billed[Sum::Debt] = owed * part;
            add(period, &billed);
        }
        let own = entries.next_if(|(key, _)| key.2 == number);
        let mut sums = own.map_or_else(Sums::default, |&(_, sums)| *sums);
        let added = sums[Sum::Carryforward];
        sums[Sum::Carryforward] = if segment.opens_in_debt { owed } else { 0.0 };
        sums[Sum::Overage] += owed * segment.fate[PAID_AS_OVERAGE];
        sums[Sum::Pause] += owed * segment.fate[PAID_AT_PAUSE];
        owed = owed * segment.fate[STILL_OWED] + added;
        if let Some(period) = segment.period {
            add(period, &sums);
        }
        number = match entries.peek() {
            _ if owed > 0.0 => number + 1,
            Some((key, _)) => key.2,
            None => return,
        };
    }
}
