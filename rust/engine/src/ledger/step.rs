//! The order of things within a timepoint, for every lane at once.

use super::account::Account;
use super::gates::Gates;
use super::journal::{Detail, Journal};
use super::windows::Windows;
use crate::cells::{ENDING, Group, Page};
use crate::lanes::Lanes;
use crate::{Amount, Cells, Rules, Setup, Timepoint, Verdict, Window};

pub(super) struct State<A, const N: usize> {
    pub rules: Rules,
    /// The first timepoint that has not been replayed.
    pub next: Timepoint,
    next_check: Timepoint,
    pub last_end: Timepoint,
    /// The page and the group in it that are next to be admitted.
    cursor: (usize, usize),
    pub windows: Windows<A, N>,
    pub account: Account<A, N>,
    pub gates: Gates<A, N>,
    pub journal: Journal<A, N>,
}

impl<A: Amount, const N: usize> State<A, N> {
    pub fn new(cells: &Cells, setups: [&Setup; N], rules: &Rules, detail: Detail) -> Self {
        let (first, last_end) = setups[0].period(cells);
        let expected_timepoints =
            (last_end - first) as usize + usize::from(rules.background_window);
        let period = i32::from(rules.check_period);
        let mut state = Self {
            rules: *rules,
            next: first,
            next_check: (first + (period - 1)).floor(period),
            last_end,
            cursor: (0, 0),
            windows: Windows::new(rules.horizons, cells.usual_lengths, first),
            account: Account::new(setups, rules, first),
            gates: Gates::new(&cells.classes, setups, rules),
            journal: Journal::new(first, expected_timepoints + 64, detail),
        };
        state.gates.switch(state.account.settings);
        state.journal.switch_gates(first, state.account.settings);
        state.admit_due(&cells.pages);
        state
    }

    pub fn steps(&mut self, pages: &[Page], timepoints: i32) {
        #[cfg(target_arch = "x86_64")]
        if N > 1 && is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has the one feature that the function is compiled for.
            return unsafe { self.steps_with_avx2(pages, timepoints) };
        }
        (0..timepoints).for_each(|_| self.step(pages));
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn steps_with_avx2(&mut self, pages: &[Page], timepoints: i32) {
        for _ in 0..timepoints {
            self.step(pages);
        }
    }

    /// Applies the changes that are due, and returns what they settle.
    #[cold]
    fn apply_changes(&mut self, now: Timepoint) -> Lanes<A, N> {
        let mut settled = Lanes::ZERO;
        for lane in 0..N {
            if self.account.controls[lane].next_change() <= now {
                self.journal.close_peaks(lane, &self.account);
                if let Some(carryforward) = self.account.apply_changes(now, lane) {
                    settled.0[lane] = carryforward + self.windows.settle(now, lane);
                }
            }
        }
        self.account.find_next_change();
        settled
    }

    #[inline(always)]
    fn step(&mut self, pages: &[Page]) {
        let now = self.next;
        if now == self.last_end {
            let to_come = self.windows.remaining() + self.windows.unopened();
            self.journal.mark_last_end(now, &self.account, to_come);
        }
        let mut pause = Lanes::ZERO;
        if now >= self.account.next_change {
            pause = self.apply_changes(now);
        }
        let Self { windows, account, gates, journal, .. } = self;
        if now == self.next_check {
            self.next_check = now + self.rules.check_period.into();
            account.check_overage(now, !Lanes::ZERO);
            if gates.has_limits {
                gates.check_limits(now, account.budget, &self.rules);
            }
        }
        pause += windows.open_due(now, account.settling);
        let load = windows.load();
        let reading = account.post(now, &load);
        journal.record(&reading, pause);
        if (reading.gates ^ gates.current).any() {
            gates.switch(reading.gates);
            journal.switch_gates(now, reading.gates);
        }
        if N == 1 && journal.detail != Detail::Totals {
            let is_blocking = |lane: usize| gates.admissions[lane].is_blocking();
            journal.describe(now, account, (&load, &reading, pause), is_blocking);
        }
        self.next = now + 1;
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
                self.admit(page, group);
            }
            self.cursor = (self.cursor.0 + 1, 0);
        }
    }

    #[inline(always)]
    fn admit(&mut self, page: &Page, group: &Group) {
        let masks = &self.gates.classes[group.class as usize];
        let [delayed, rejected] = self.gates.verdicts(masks);
        let (is_limited, is_hit) = (masks.is_limited, (delayed | rejected).any());
        let (kind, mut on_time) = (masks.kind, masks.on_ledger);
        self.journal.operations += group.count;
        let mut book = |is_late: bool, lanes: Lanes<A, N>| {
            for cell in page.cells_of(group, is_late).iter().filter(|cell| cell.length != ENDING) {
                let window = Window { opens: cell.opens, length: cell.length };
                self.windows.book(
                    self.next,
                    kind,
                    window,
                    Lanes::each(A::of(cell.rate.into())) & lanes,
                );
            }
        };
        if is_hit {
            let count = Lanes::each(A::of(group.count.into()));
            self.journal.delayed += count & delayed;
            self.journal.rejected += count & rejected;
            on_time = on_time & !rejected;
            if masks.may_be_delayed && delayed.any() {
                book(true, on_time & delayed);
                on_time = on_time & !delayed;
            }
        }
        if on_time.any() {
            book(false, on_time);
        }
        if !masks.is_always_on_ledger {
            let masks = &mut self.gates.classes[group.class as usize];
            masks.outside +=
                Lanes::each(A::of(page.cost_of(group))) & !(masks.on_ledger | rejected);
        }
        if is_limited || (is_hit && self.journal.detail != Detail::Totals) {
            self.attribute(page, group);
        }
    }

    /// Counts a group towards each lane's episodes and limits.
    #[inline(never)]
    fn attribute(&mut self, page: &Page, group: &Group) {
        let class = group.class as usize;
        for lane in 0..N {
            let (gate, may_be_delayed) =
                (self.gates.gate(lane), self.gates.classes[class].may_be_delayed);
            let admission = &mut self.gates.admissions[lane];
            let verdict = admission.decide(class, gate, group.count);
            self.journal.logs[lane].count(verdict, group.count);
            if let Some(limit) = admission.treatment(class, gate.metering()).limit
                && !matches!(verdict, Verdict::Rejected(_))
            {
                let cells = page.cells_of(group, verdict == Verdict::Delayed && may_be_delayed);
                for cell in cells.iter().filter(|cell| cell.length == ENDING) {
                    admission.count_against(limit, cell.opens, cell.rate.into());
                }
            }
        }
    }
}
