//! A replay of recorded timepoints: their usage and commitments stay, and the capacity changes.

use std::array::from_fn;
use std::ops::Range;

use super::account::Account;
use super::admission::Admission;
use super::journal::{Detail, Journal};
use super::windows::Load;
use crate::lanes::Lanes;
use crate::time::BLOCK_TIMEPOINTS;
use crate::{Cancel, Rules, Run, Setup, Timepoint, Units, cancelled};

/// Rows in order of time. A timepoint without a row is idle.
#[derive(Debug, Default)]
pub struct Series {
    rows: Vec<(Timepoint, Load<Lanes<Units, 1>>, Units)>,
}

/// The committed cost of each kind that has not been used yet, going by the gauges.
fn still_to_come(now: Timepoint, usage: [Units; 2], committed: [Units; 3]) -> [Units; 2] {
    let interactive = (committed[0] - Units::from(BLOCK_TIMEPOINTS) * usage[1]).max(0);
    // The gauges count background usage from the start of its block.
    let elapsed = Units::from(now.phase(BLOCK_TIMEPOINTS));
    [interactive, committed[2] - interactive - elapsed * usage[1]]
}

impl Series {
    /// For each row, the cost of each kind that arrived since the row before: what was still to
    /// come rose by, plus what was used. Nothing arrives where the capacity was not running.
    pub fn arrivals(&self, is_running: &[bool]) -> Vec<[Units; 2]> {
        let (mut net, mut arrived) = ([0; 2], [0; 2]);
        let mut expected: Option<[Units; 2]> = None;
        let arrival =
            |(&(now, load, _), &is_running): (&(Timepoint, Load<Lanes<Units, 1>>, _), _)| {
                let usage = load.usage.map(|lanes| lanes.0[0]);
                let left = still_to_come(now, usage, load.committed.map(|lanes| lanes.0[0]));
                let before = expected.replace(from_fn(|kind| left[kind] - usage[kind]));
                from_fn(|kind| {
                    net[kind] +=
                        before.filter(|_| is_running).map_or(0, |own| left[kind] - own[kind]);
                    // Rounded gauges fall and rise a little, which must not add up to work.
                    let rise = (net[kind] - arrived[kind]).max(0);
                    arrived[kind] += rise;
                    rise
                })
            };
        self.rows.iter().zip(is_running).map(arrival).collect()
    }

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

    /// An estimate of the series with further pauses, which are in order.
    ///
    /// A pause settles what the longest gauge shows as committed. For a day after it, only the
    /// background work that arrived since counts, which is what that gauge rose by.
    pub fn paused(&self, pauses: &[Range<Timepoint>], rules: &Rules) -> Self {
        let (first, end) = self.period();
        let window = i32::from(rules.background_window);
        let (mut rows, mut estimate) = (self.rows.iter().peekable(), Self::default());
        // All background work that has arrived is what is still to come plus what was used.
        let (mut used, mut arrived) = (0, Units::MIN);
        // The last resume, what had arrived by then, and what was used of the work since.
        let mut resumed: Option<(Timepoint, Units, Units)> = None;
        for now in (first.0..end.0).map(Timepoint) {
            let row = rows.next_if(|row| row.0 == now);
            let (load, mut settled) = row.map_or_else(Default::default, |row| (row.1, row.2));
            let mut usage = load.usage.map(|lanes| lanes.0[0]);
            let mut committed = load.committed.map(|lanes| lanes.0[0]);
            let elapsed = Units::from(now.phase(BLOCK_TIMEPOINTS));
            let [interactive, background] = still_to_come(now, usage, committed);
            // Rounded gauges fall and rise a little, which must not add up to work.
            arrived = arrived.max(background + used);
            used += usage[1];

            let next = pauses.partition_point(|pause| pause.end < now);
            if pauses.get(next).is_some_and(|pause| pause.end == now) {
                resumed = Some((now, arrived, 0));
            }
            if let Some((_, before, spent)) = resumed.as_mut().filter(|(at, ..)| now - *at < window)
            {
                let level = (arrived - *before) / Units::from(window);
                let left = arrived - *before - *spent + elapsed * level;
                committed =
                    rules.horizons.map(|ahead| interactive + left.min(level * Units::from(ahead)));
                (usage[1], *spent) = (level, *spent + level);
            }
            if let Some(pause) = pauses.get(next).filter(|pause| pause.contains(&now)) {
                if pause.start == now && now > first {
                    settled += (committed[2] - elapsed * usage[1]).max(0);
                }
                (usage, committed) = Default::default();
            }
            estimate.push(now, usage, committed, settled);
        }
        estimate
    }

    /// The first timepoint, and the one after the last.
    fn period(&self) -> (Timepoint, Timepoint) {
        let first = self.rows.first().map_or(Timepoint(0), |row| row.0);
        (first, self.rows.last().map_or(first, |row| row.0 + 1))
    }

    pub fn replay(&self, setup: &Setup, rules: &Rules, detail: Detail, cancel: &Cancel) -> Run {
        let (first, end) = self.period();
        let mut account = Account::<Units, 1>::new([setup], rules, first);
        let mut journal = Journal::new(first, (end - first) as usize, detail);
        let mut rows = self.rows.iter().peekable();
        let (mut now, mut outstanding) = (first, Lanes::ZERO);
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
            outstanding = (load.committed[2] - usage).highest(Lanes::ZERO);
            let reading = account.post(now, &load);
            journal.record(&reading, pause);
            journal.switch_gates(now, reading.gates);
            if detail != Detail::Totals {
                journal.describe(now, &account, (&load, &reading, pause), |_| false);
            }
            now = now + 1;
        }
        journal.mark_last_end(now, &account, outstanding);
        journal.finish(0, now, &mut account, &Admission::new(&[], setup, rules))
    }
}
