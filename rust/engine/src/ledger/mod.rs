//! The sequential part: one capacity, timepoint by timepoint.

mod account;
mod admission;
mod journal;
mod rolling;
mod series;
mod windows;

use std::sync::Arc;

use crate::cells::{Cell, ENDING, Page};
use crate::units::budget;
use crate::{
    Action, Amount, Billing, Cancel, Cells, Class, Kind, Rules, Run, Setup, Timepoint, Units,
    Verdict, Window, cancelled,
};
use account::Account;
use admission::Treatment;
pub(crate) use admission::{Admission, Gate};
pub use journal::Detail;
use journal::Journal;
pub use series::Series;
use windows::Windows;

/// Replays one capacity's cells to the end.
pub fn replay(
    cells: Arc<Cells>,
    setup: &Setup,
    rules: &Rules,
    detail: Detail,
    cancel: &Cancel,
) -> Run {
    // No sum in a ledger exceeds all the cost there is, plus the budgets of its longest gauge.
    let gauge_of = |cu| budget(cu) * Units::from(rules.horizons[2]);
    let from_changes = setup.changes.iter().map(|change| match change.action {
        Action::Resize { cu } => gauge_of(cu),
        Action::Carryforward(amount) => amount,
        _ => 0,
    });
    let from_before: Units = setup.open_windows.iter().map(|open| open.cost).sum();
    let most = cells.cost() + from_before + gauge_of(setup.cu) + from_changes.sum::<Units>();
    if most < Units::from(i64::MAX / 4) {
        Ledger::<i64>::new(cells, setup, rules, detail).finish(cancel)
    } else {
        Ledger::<Units>::new(cells, setup, rules, detail).finish(cancel)
    }
}

/// A replay in progress. It can be stepped, and given more work on the way.
pub struct Ledger<A = Units> {
    cells: Arc<Cells>,
    state: State<A>,
}

struct State<A> {
    rules: Rules,
    /// The first timepoint that has not been replayed.
    next: Timepoint,
    next_check: Timepoint,
    last_end: Timepoint,
    /// The page and the group in it that are next to be admitted.
    cursor: (usize, usize),
    gate: Gate,
    windows: Windows<A>,
    account: Account<A>,
    admission: Admission,
    journal: Journal<A>,
}

impl<A: Amount> Ledger<A> {
    pub fn new(cells: Arc<Cells>, setup: &Setup, rules: &Rules, detail: Detail) -> Self {
        Self::beginning_by(Timepoint::NEVER, cells, setup, rules, detail)
    }

    /// A ledger that can take added work from `first` on, even before the cells begin.
    pub fn beginning_by(
        first: Timepoint,
        cells: Arc<Cells>,
        setup: &Setup,
        rules: &Rules,
        detail: Detail,
    ) -> Self {
        let opens = setup.open_windows.iter().map(|open| open.window.opens);
        let first = opens.fold(first.min(cells.first_timepoint()), Timepoint::min);
        let last_end = Timepoint::holding(cells.span.last_micros);
        let expected_timepoints =
            (last_end - first) as usize + usize::from(rules.background_window);
        let period = i32::from(rules.check_period);
        let mut state = State {
            rules: *rules,
            next: first,
            next_check: (first + (period - 1)).floor(period),
            last_end,
            cursor: (0, 0),
            gate: Gate::default(),
            windows: Windows::new(rules.horizons, cells.usual_lengths, first),
            account: Account::new(setup, rules),
            admission: Admission::new(&cells.classes, setup, rules),
            journal: Journal::new(first, expected_timepoints + 64, detail),
        };
        state.admit_due(&cells.pages);
        let mut ledger = Self { cells, state };
        for open in &setup.open_windows {
            ledger.add(open.kind, open.window, open.cost);
        }
        ledger
    }

    /// Replays every timepoint before `end`.
    pub fn advance_to(&mut self, end: Timepoint, cancel: &Cancel) {
        let Self { cells, state } = self;
        while state.next < end && !cancelled(cancel) {
            for _ in 0..(end - state.next).min(1024) {
                state.step(&cells.pages);
            }
        }
    }

    /// What would become of an operation that starts in the timepoint replayed last.
    pub fn verdict(&self, class: &Class) -> Verdict {
        self.state.gate.verdict(class)
    }

    /// Adds the cost of work that has been admitted. Its window opens in the future at the earliest.
    pub fn add(&mut self, kind: Kind, window: Window, cost: Units) {
        let State { next, windows, .. } = &mut self.state;
        let (opens, (rate, remainder)) = (window.opens.max(*next), window.spread(cost));
        windows.book(*next, kind, Window { opens, ..window }, A::of(rate));
        if remainder != 0 {
            windows.book(*next, kind, Window { opens, length: 1 }, A::of(remainder));
        }
    }

    /// Moves the input's last end, where debt is read, to a later timepoint.
    pub fn extend_to(&mut self, last_end: Timepoint) {
        if last_end > self.state.last_end {
            self.state.last_end = last_end.max(self.state.next);
        }
    }

    /// Replays on until the last window has closed and the carryforward is gone.
    pub fn finish(mut self, cancel: &Cancel) -> Run {
        self.advance_to(self.state.last_end + 1, cancel);
        while self.state.windows.unopened() > A::ZERO && !cancelled(cancel) {
            self.advance_to(self.state.next + 1, cancel);
        }
        let longest_tail = i32::from(self.state.rules.longest_tail);
        while self.state.is_unsettled(longest_tail) && !cancelled(cancel) {
            self.advance_to(self.state.next + 1, cancel);
        }
        let State { next, windows, mut account, admission, mut journal, .. } = self.state;
        assert!(
            windows.remaining() == A::ZERO || cancelled(cancel),
            "a window outlasted the replay"
        );
        journal.totals.admitted = windows.opened.into();
        journal.finish(next, &mut account, admission)
    }
}

impl<A: Amount> State<A> {
    fn is_unsettled(&self, longest_tail: i32) -> bool {
        let since_last_close = self.next - self.windows.last_close;
        since_last_close < 0
            || (self.account.carryforward > A::ZERO && since_last_close < longest_tail)
    }

    #[inline(always)]
    fn step(&mut self, pages: &[Page]) {
        let Self { windows, account, admission, journal, .. } = self;
        let now = self.next;
        if now == self.last_end {
            journal.mark_last_end(
                now,
                account.carryforward,
                windows.remaining() + windows.unopened(),
            );
        }
        let mut pause = A::ZERO;
        if now >= account.next_change {
            journal.close_peaks(&account.size);
            if let Some(carryforward) = account.apply_changes(now) {
                pause = carryforward + windows.settle(now);
            }
        }
        if now == self.next_check {
            self.next_check = now + self.rules.check_period.into();
            account.check_overage(now);
            if admission.has_limits() {
                let daily_budget =
                    account.size.budget.into() * Units::from(self.rules.rolling_period);
                admission.check_limits(now, daily_budget);
            }
        }
        pause += windows.open_due(now, account.paused);
        let load = windows.load();
        let reading = account.post(now, &load);
        journal.record(now, &account.size, &load, &reading, pause);

        (self.gate, self.next) = (reading.gate, now + 1);
        windows.advance(self.next);
        self.admit_due(pages);
    }

    /// Admits the operations that start before `self.next`.
    #[inline(always)]
    fn admit_due(&mut self, pages: &[Page]) {
        while let Some(page) = pages.get(self.cursor.0) {
            while let Some(group) = page.groups.get(self.cursor.1) {
                if group.admitted >= self.next {
                    return;
                }
                self.cursor.1 += 1;
                let verdict = self.admission.decide(group.class as usize, self.gate, group.count);
                self.journal.count(verdict, group.count);
                let Treatment { class, limit, .. } =
                    &self.admission.treatments[group.class as usize];
                let cells = match verdict {
                    Verdict::Ran => page.cells_of(group, false),
                    Verdict::Delayed => page.cells_of(group, class.may_be_delayed()),
                    Verdict::Rejected(_) => continue,
                };
                if class.billing == Billing::Capacity {
                    for cell in cells.iter().filter(|cell| cell.length != ENDING) {
                        let window = Window { opens: cell.opens, length: cell.length };
                        self.windows.book(self.next, class.kind, window, A::of(cell.rate.into()));
                    }
                }
                if class.billing != Billing::Capacity || limit.is_some() {
                    self.charge(group.class as usize, cells);
                }
            }
            self.cursor = (self.cursor.0 + 1, 0);
        }
    }

    /// Counts cost that bypasses the ledger, or that a limit watches.
    #[inline(never)]
    fn charge(&mut self, class: usize, cells: &[Cell]) {
        let Treatment { class, limit, .. } = self.admission.treatments[class];
        let totals = &mut self.journal.totals;
        let cost: Units = cells.iter().map(|c| Units::from(c.rate) * Units::from(c.length)).sum();
        match class.billing {
            Billing::Capacity => {}
            Billing::Unbilled => totals.unbilled += cost,
            Billing::OnDemand => {
                totals.on_demand += cost;
                totals.on_demand_weighted_pct += cost * Units::from(class.on_demand_multiplier_pct);
            }
        }
        if let Some(limit) = limit {
            for cell in cells.iter().filter(|cell| cell.length == ENDING) {
                self.admission.count_against(limit, cell.opens, cell.rate.into());
            }
        }
    }
}
