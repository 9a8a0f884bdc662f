//! A replay of recorded timepoints: their usage and commitments stay, and the capacity changes.

use super::account::Account;
use super::admission::Admission;
use super::journal::{Detail, Journal};
use super::windows::Load;
use crate::lanes::Lanes;
use crate::{Cancel, Rules, Run, Setup, Timepoint, Units, cancelled};

/// Rows in order of time. A timepoint without a row is idle.
#[derive(Debug, Default)]
pub struct Series {
    rows: Vec<(Timepoint, Load<Lanes<Units, 1>>, Units)>,
}

impl Series {
    /// `settled` is committed usage that a recorded pause billed in this timepoint.
    pub fn push(
        &mut self,
        at: Timepoint,
        usage: [Units; 2],
        committed: [Units; 3],
        settled: Units,
    ) {
        assert!(self.rows.last().is_none_or(|last| last.0 < at));
        self.rows.push((
            at,
            Load { usage: usage.map(Lanes::each), committed: committed.map(Lanes::each) },
            settled,
        ));
    }

    pub fn replay(&self, setup: &Setup, rules: &Rules, detail: Detail, cancel: &Cancel) -> Run {
        let first = self.rows.first().map_or(Timepoint(0), |row| row.0);
        let end = self.rows.last().map_or(first, |row| row.0 + 1);
        let mut account = Account::<Units, 1>::new([setup], rules, first);
        let mut journal = Journal::new(first, (end - first) as usize, detail);
        let mut rows = self.rows.iter().peekable();
        let (mut now, mut still_to_come) = (first, Lanes::ZERO);
        while now < end && !cancelled(cancel) {
            let row = rows.next_if(|row| row.0 == now);
            let (mut load, settled) = row.map_or_else(Default::default, |row| (row.1, row.2));
            let mut pause = Lanes::each(settled);
            if now >= account.next_change {
                journal.close_peaks(0, &account);
                pause += Lanes::each(account.apply_changes(now, 0).unwrap_or(0));
                account.find_next_change();
            }
            if now.phase(rules.check_period.into()) == 0 {
                account.check_overage(now, !Lanes::ZERO);
            }
            let usage = load.usage[0] + load.usage[1];
            journal.logs[0].totals.admitted += usage.0[0] + settled;
            if account.settling.any() {
                pause += usage;
                load = Load::default();
            }
            still_to_come = (load.committed[2] - usage).highest(Lanes::ZERO);
            let reading = account.post(now, &load);
            journal.record(&reading, pause);
            journal.switch_gates(now, reading.gates);
            if detail != Detail::Totals {
                journal.describe(now, &account, (&load, &reading, pause), |_| false);
            }
            now = now + 1;
        }
        journal.mark_last_end(now, &account, still_to_come);
        journal.finish(0, now, &mut account, &Admission::new(&[], setup, rules))
    }
}
