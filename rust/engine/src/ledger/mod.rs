//! The sequential part: one capacity, timepoint by timepoint, under one setup in each lane.

mod account;
mod admission;
mod autoscale;
mod controls;
mod gates;
mod journal;
mod log;
mod ring;
mod rolling;
mod series;
mod step;
mod windows;

use std::array::from_fn;
use std::sync::Arc;

use crate::lanes::Lanes;
use crate::{
    Amount, Cancel, Cells, Class, Kind, Rules, Run, Setup, Timepoint, Totals, Units, Verdict,
    Window, cancelled,
};
pub(crate) use admission::{Admission, Gate};
pub use journal::Detail;
pub use series::Series;
use step::State;

/// A replay in progress. One lane can be stepped, and given more work on the way.
pub struct Ledger<A = Units, const N: usize = 1> {
    cells: Arc<Cells>,
    state: State<A, N>,
}

impl<A: Amount> Ledger<A> {
    pub fn new(cells: Arc<Cells>, setup: &Setup, rules: &Rules, detail: Detail) -> Self {
        Self::in_lanes(cells, [setup], rules, detail)
    }

    /// What would become of an operation that starts in the timepoint replayed last.
    pub fn verdict(&self, class: &Class) -> Verdict {
        self.state.gates.gate(0).verdict(class)
    }

    /// Adds the cost of work that has been admitted. Its window opens in the future at the earliest.
    pub fn add(&mut self, kind: Kind, window: Window, cost: Units) {
        self.add_to(0, kind, window, cost);
    }

    /// Moves the input's last end, where debt is read, to a later timepoint.
    pub fn extend_to(&mut self, last_end: Timepoint) {
        if last_end > self.state.last_end {
            self.state.last_end = last_end.max(self.state.next);
        }
    }

    pub fn finish(self, cancel: &Cancel) -> Run {
        self.finish_all(cancel).remove(0)
    }
}

impl<A: Amount, const N: usize> Ledger<A, N> {
    /// The setups must agree on their [`Setup::period`].
    pub(crate) fn in_lanes(
        cells: Arc<Cells>,
        setups: [&Setup; N],
        rules: &Rules,
        detail: Detail,
    ) -> Self {
        let mut ledger = Self { state: State::new(&cells, setups, rules, detail), cells };
        for (lane, setup) in setups.into_iter().enumerate() {
            for open in &setup.open_windows {
                ledger.add_to(lane, open.kind, open.window, open.cost);
            }
        }
        ledger
    }

    fn add_to(&mut self, lane: usize, kind: Kind, window: Window, cost: Units) {
        let State { next, windows, .. } = &mut self.state;
        let own = |amount| Lanes::each(A::of(amount)) & Lanes::mask(|each| each == lane);
        let (opens, (rate, remainder)) = (window.opens.max(*next), window.spread(cost));
        windows.book(*next, kind, Window { opens, ..window }, own(rate));
        if remainder != 0 {
            windows.book(*next, kind, Window { opens, length: 1 }, own(remainder));
        }
    }

    /// Replays every timepoint before `end`.
    pub fn advance_to(&mut self, end: Timepoint, cancel: &Cancel) {
        while self.state.next < end && !cancelled(cancel) {
            self.state.steps(&self.cells.pages, (end - self.state.next).min(4096));
        }
    }

    fn add_costs(&self, lane: usize, totals: &mut Totals) {
        totals.admitted = self.state.windows.opened.0[lane].into();
        self.state.gates.sum_outside(lane, &self.cells.classes, totals);
    }

    /// Each lane's totals so far. Peaks count from the call before.
    pub(crate) fn totals(&mut self) -> [Totals; N] {
        from_fn(|lane| {
            let State { journal, account, next, .. } = &mut self.state;
            let mut totals = journal.totals(lane, *next, account);
            self.add_costs(lane, &mut totals);
            totals
        })
    }

    /// Replays each lane on until its last window has closed and its carryforward is gone.
    pub(crate) fn finish_all(mut self, cancel: &Cancel) -> Vec<Run> {
        self.advance_to(self.state.last_end + 1, cancel);
        let longest_tail = i32::from(self.state.rules.longest_tail);
        let (mut runs, mut waiting): ([Option<Run>; N], _) = (from_fn(|_| None), !Lanes::ZERO);
        loop {
            if waiting.any() {
                waiting = self.state.windows.unopened();
            }
            let now = self.state.next;
            for (lane, run) in runs.iter_mut().enumerate().filter(|(_, run)| run.is_none()) {
                let State { journal, account, windows, gates, .. } = &mut self.state;
                let last_close = windows.last_close(lane);
                let owes = account.carryforward.holds(lane) && now - last_close < longest_tail;
                if (waiting.holds(lane) || now < last_close || owes) && !cancelled(cancel) {
                    continue;
                }
                assert!(!windows.remaining().holds(lane) || cancelled(cancel), "a window is left");
                let run = run.insert(journal.finish(lane, now, account, &gates.admissions[lane]));
                self.add_costs(lane, &mut run.totals);
            }
            if runs.iter().all(Option::is_some) {
                return runs.into_iter().flatten().collect();
            }
            self.advance_to(now + 1, cancel);
        }
    }
}
