//! Replays under many setups: in lanes where they share their cells, and in parallel.

use std::array::from_fn;
use std::sync::Arc;

use rayon::prelude::*;

use crate::units::budget;
use crate::{
    Action, Amount, Cancel, Cells, Detail, Ledger, Rules, Run, Setup, Timepoint, Totals, Units,
    cancelled,
};

/// One AVX2 register of 64-bit sums. Two share more of the work per cell, and took a quarter less
/// time per setup, so they serve where there are setups enough for every thread.
const LANES: usize = 4;
const WIDE_LANES: usize = 8;

/// Whether 64 bits will do. No sum exceeds all the cost there is, plus the longest gauge's budgets.
fn is_narrow(cost: Units, setup: &Setup, rules: &Rules) -> bool {
    let (mut owed, mut cu) =
        (cost, setup.autoscale.map_or(setup.cu, |rule| rule.max_cu.max(setup.cu)));
    for change in &setup.changes {
        match change.action {
            Action::Resize { cu: size } => cu = cu.max(size),
            Action::Carryforward(amount) => owed += amount,
            _ => {}
        }
    }
    owed += setup.open_windows.iter().map(|open| open.cost).sum::<Units>();
    owed + 2 * budget(cu) * Units::from(rules.horizons[2]) < Units::from(i64::MAX / 4)
}

/// What to do with ledgers, whatever their integers and lanes. It gives an output for each lane.
trait Work: Sync {
    type Output: Send;
    fn on<A: Amount, const N: usize>(&self, ledger: Ledger<A, N>) -> Vec<Self::Output>;
}

struct Finish<'a>(&'a Cancel);

impl Work for Finish<'_> {
    type Output = Run;
    fn on<A: Amount, const N: usize>(&self, ledger: Ledger<A, N>) -> Vec<Run> {
        ledger.finish_all(self.0)
    }
}

struct Mark<'a>(&'a [Timepoint], &'a Cancel);

impl Work for Mark<'_> {
    type Output = Vec<Totals>;
    fn on<A: Amount, const N: usize>(&self, mut ledger: Ledger<A, N>) -> Vec<Vec<Totals>> {
        let mut lanes = vec![Vec::with_capacity(self.0.len()); N];
        for &mark in self.0 {
            ledger.advance_to(mark, self.1);
            lanes.iter_mut().zip(ledger.totals()).for_each(|(lane, totals)| lane.push(totals));
        }
        lanes
    }
}

/// Spare lanes repeat the last setup.
fn in_lanes<W: Work, const N: usize>(
    cells: &Arc<Cells>,
    setups: &[&Setup],
    rules: &Rules,
    work: &W,
) -> Vec<W::Output> {
    let padded = from_fn(|lane| setups[lane.min(setups.len() - 1)]);
    let mut outputs =
        work.on(Ledger::<i64, N>::in_lanes(cells.clone(), padded, rules, Detail::Totals));
    outputs.truncate(setups.len());
    outputs
}

fn under_each<W: Work>(
    cells: &Arc<Cells>,
    setups: &[&Setup],
    rules: &Rules,
    detail: Detail,
    work: &W,
    cancel: &Cancel,
) -> Vec<W::Output> {
    let cost = cells.cost();
    let fit = |setup: &Setup| (is_narrow(cost, setup, rules), setup.period(cells));
    let lanes = match detail {
        Detail::Totals if setups.len() >= WIDE_LANES * rayon::current_num_threads() => WIDE_LANES,
        Detail::Totals => LANES,
        _ => 1,
    };
    let alike = setups.chunk_by(|one, other| fit(one).0 && fit(one) == fit(other));
    let batches: Vec<_> = alike.flat_map(|setups| setups.chunks(lanes)).collect();
    let run = |batch: &[&Setup]| match *batch {
        [only] if fit(only).0 => work.on(Ledger::<i64>::new(cells.clone(), only, rules, detail)),
        [only] => work.on(Ledger::<Units>::new(cells.clone(), only, rules, detail)),
        _ if batch.len() <= LANES => in_lanes::<W, LANES>(cells, batch, rules, work),
        _ => in_lanes::<W, WIDE_LANES>(cells, batch, rules, work),
    };
    let wanted = batches.into_par_iter().with_max_len(1).filter(|_| !cancelled(cancel));
    wanted.flat_map_iter(run).collect()
}

/// Replays one capacity's cells to the end under each setup.
pub fn sweep(
    cells: &Arc<Cells>,
    setups: &[&Setup],
    rules: &Rules,
    detail: Detail,
    cancel: &Cancel,
) -> Vec<Run> {
    under_each(cells, setups, rules, detail, &Finish(cancel), cancel)
}

/// For each setup, the totals before each of `marks`, which must be in order and in its period.
pub fn totals_at(
    marks: &[Timepoint],
    cells: &Arc<Cells>,
    setups: &[&Setup],
    rules: &Rules,
    cancel: &Cancel,
) -> Vec<Vec<Totals>> {
    under_each(cells, setups, rules, Detail::Totals, &Mark(marks, cancel), cancel)
}
