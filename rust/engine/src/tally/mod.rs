//! Sums rows by name and period, under the verdicts of finished runs.
//!
//! Threads take fixed stretches of rows, whose sums are added in order. So floating-point shares
//! do not depend on the number of threads, and counts and costs are exact.

mod debts;
mod sums;

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::trace::Tracer;
use crate::{
    BadInput, Batch, Billing, Cancel, Run, Smoothing, Timepoint, Trace, Verdict, cancelled,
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
    entries: Vec<(Key, Sums)>,
}

impl Table {
    #[inline(always)]
    fn at(&mut self, key: Key) -> &mut Sums {
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.entries.push((key, Sums::default()));
            self.entries.len() as u32 - 1
        });
        &mut self.entries[position as usize].1
    }
}

pub struct Tally {
    smoothing: Smoothing,
    /// Per ledger. None for one that was not run.
    debts: Vec<Option<Debts>>,
    with_log_costs: bool,
    table: Table,
}

impl Tally {
    /// `runs` holds each ledger's run, and `last_micros` the last end of its input. The sums from
    /// [`Sum::Served`] on need its timeline. The periods are in order and do not overlap.
    pub fn new(
        smoothing: Smoothing,
        runs: &[Option<&Run>],
        last_micros: &[i64],
        periods: &[Range<Timepoint>],
        with_log_costs: bool,
    ) -> Self {
        assert!(periods.iter().flat_map(|period| [period.start, period.end]).is_sorted());
        let debts = (runs.par_iter().zip(last_micros))
            .map(|(run, &last)| run.map(|run| Debts::new(run, last, periods)))
            .collect();
        Self { smoothing, debts, with_log_costs, table: Table::default() }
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
                let mut table = Table::default();
                for (row, &code) in (first..).zip(codes) {
                    self.add_row(&mut table, &tracer, row, names[code as usize])?;
                }
                Ok(table.entries)
            };
            let wanted = some.par_iter().filter(|_| !cancelled(cancel));
            for entries in wanted.map(sum).collect::<Result<Vec<_>, _>>()? {
                entries.iter().for_each(|(key, sums)| *self.table.at(*key) += sums);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row(
        &self,
        table: &mut Table,
        tracer: &Tracer,
        row: usize,
        name: u64,
    ) -> Result<(), BadInput> {
        let (batch, clock) = (&tracer.placer.batch, tracer.placer.clock);
        let trace = tracer.row(row).ok_or(BadInput::Row(row))?;
        let ledger = batch.ledger(row);
        let (Some(verdict), Some(debts)) = (trace.verdict, &self.debts[ledger]) else {
            return Ok(());
        };
        let key = |segment: u32| (ledger as u32, name, segment);
        let ran = !matches!(verdict, Verdict::Rejected(_));
        let loads = debts.has_timeline && ran && trace.billing == Billing::Capacity;
        let (served, throttled) =
            if loads { add_window(table, debts, &trace, key) } else { (0.0, 0.0) };

        let last_instant = clock.timepoint(batch.start[row].max(batch.end[row] - 1));
        let segment = debts.segment(debts.row(last_instant));
        if debts.segments[segment as usize].period.is_none() {
            return Ok(());
        }
        let sums = table.at(key(segment));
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
        if self.with_log_costs && milli > 0.0 && !is_filled_in() {
            let log_cost = (milli / 1000.0 / count.max(1.0)).ln();
            sums[Sum::Measured] += 1.0;
            sums[Sum::LogCost] += log_cost;
            sums[Sum::LogCostSquared] += log_cost * log_cost;
        }
        Ok(())
    }

    /// In order of ledger, name and period. A name with nothing in a period has no line for it.
    pub fn finish(self) -> Vec<Line> {
        let mut entries = self.table.entries;
        entries.par_sort_by_cached_key(|(key, _)| *key);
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
    table: &mut Table,
    debts: &Debts,
    trace: &Trace,
    key: impl Fn(u32) -> Key,
) -> (f64, f64) {
    let [rate, remainder, settled] = trace.parts().map(cu_seconds);
    let (opens, closes) = (debts.row(trace.window.opens), debts.row(trace.closes));
    let (mut charged, mut throttled) = (settled, 0.0);
    let mut spread = |mut rows: Range<usize>, rate: f64| {
        while !rows.is_empty() {
            let number = debts.segment(rows.start);
            let segment = &debts.segments[number as usize];
            let within = rows.start..rows.end.min(segment.rows.end);
            rows.start = within.end;
            let fate: Fate = debts.fate(within.clone()).map(|part| part * rate);
            charged += fate[CHARGED];
            throttled += fate[THROTTLED];
            if segment.period.is_some() || fate[STILL_OWED] > 0.0 {
                let sums = table.at(key(number));
                sums[Sum::Usage] += rate * within.len() as f64;
                sums[Sum::Carryforward] += fate[STILL_OWED];
                sums[Sum::Overage] += fate[PAID_AS_OVERAGE];
                sums[Sum::Pause] += fate[PAID_AT_PAUSE];
            }
        }
    };
    spread(opens..closes, rate);
    if remainder > 0.0 {
        spread(opens..opens + 1, remainder);
    }
    if settled > 0.0 {
        table.at(key(debts.segment(closes)))[Sum::Pause] += settled;
    }
    ((trace.milli as f64 / 1000.0 - charged).max(0.0), throttled)
}

/// Takes one name's debt from each segment into the next, and adds its lines.
fn carry_forward(entries: &[(Key, Sums)], debts: &Debts, lines: &mut Vec<Line>) {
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
        let mut sums = own.map_or_else(Sums::default, |(_, sums)| *sums);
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
