//! What a replay writes down as it goes: totals, and in full detail its timeline and episodes.

use std::array::from_fn;
use std::mem::take;

use super::account::{Account, Reading};
use super::admission::{Admission, Gate};
use super::log::Log;
use super::windows::Load;
use crate::lanes::Lanes;
use crate::units::percent;
use crate::{Amount, Run, Timepoint, Totals, cu_seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Totals,
    /// Also episodes and verdicts.
    Episodes,
    /// Also the timeline.
    Timeline,
}

pub(super) struct Journal<A, const N: usize> {
    pub detail: Detail,
    pub operations: u64,
    pub delayed: Lanes<A, N>,
    pub rejected: Lanes<A, N>,
    pause: Lanes<A, N>,
    /// The highest loads since the capacity last changed.
    peak_loads: [Lanes<A, N>; 3],
    pub logs: [Log; N],
}

impl<A: Amount, const N: usize> Journal<A, N> {
    pub fn new(first: Timepoint, expected_timepoints: usize, detail: Detail) -> Self {
        let (operations, delayed, rejected, pause, peak_loads) = Default::default();
        let logs = from_fn(|_| Log::new(first, expected_timepoints, detail));
        Self { detail, operations, delayed, rejected, pause, peak_loads, logs }
    }

    #[inline(always)]
    pub fn record(&mut self, read: &Reading<Lanes<A, N>>, pause: Lanes<A, N>) {
        self.pause += pause;
        for gauge in 0..3 {
            self.peak_loads[gauge] = self.peak_loads[gauge].highest(read.loads[gauge]);
        }
    }

    /// Writes a timepoint's rows, beyond [`Detail::Totals`]. `is_blocking` is for a limit.
    #[inline(always)]
    pub fn describe(
        &mut self,
        now: Timepoint,
        account: &Account<A, N>,
        (load, read, pause): (&Load<Lanes<A, N>>, &Reading<Lanes<A, N>>, Lanes<A, N>),
        is_blocking: impl Fn(usize) -> bool,
    ) {
        for (lane, log) in self.logs.iter_mut().enumerate() {
            if read.gates.holds(lane) || is_blocking(lane) {
                log.gauges_in_episodes.push((now, account.gauges_pct(lane, &read.loads)));
            }
            if self.detail == Detail::Timeline {
                let timeline = &mut log.timeline;
                let [interactive, background] = load.usage.map(|usage| usage.0[lane]);
                let change = account.carryforward - (read.carryforward - read.overage);
                timeline.base_cu.push(account.controls[lane].cu.into());
                timeline.interactive.push(cu_seconds(interactive));
                timeline.background.push(cu_seconds(background));
                let budget = account.budget.0[lane];
                timeline.utilization_pct.push(percent(interactive + background, budget));
                timeline.carryforward.push(cu_seconds(read.carryforward.0[lane]));
                timeline.carryforward_change.push(cu_seconds(change.0[lane]));
                let gauges = account.gauges_pct(lane, &read.loads);
                for (column, gauge) in timeline.gauges_pct.iter_mut().zip(gauges) {
                    column.push(gauge);
                }
                timeline.overage.push(cu_seconds(read.overage.0[lane]));
                timeline.pause.push(cu_seconds(pause.0[lane]));
            }
        }
    }

    #[inline]
    pub fn switch_gates(&mut self, now: Timepoint, gates: Lanes<A, N>) {
        for (log, gate) in self.logs.iter_mut().zip(gates.0) {
            let gate = Gate(gate.into() as u8);
            if gate != log.gate {
                log.switch_gate(now, gate);
            }
        }
    }

    /// Turns a lane's highest loads into gauges. Call it before the capacity's size changes.
    pub fn close_peaks(&mut self, lane: usize, account: &Account<A, N>) {
        let gauges = account.gauges_pct(lane, &self.peak_loads);
        self.peak_loads.iter_mut().for_each(|peak| peak.0[lane] = A::ZERO);
        for (peak, gauge) in self.logs[lane].totals.peak_gauges_pct.iter_mut().zip(gauges) {
            *peak = peak.max(gauge);
        }
    }

    /// Call it on entering the timepoint of the input's last end.
    pub fn mark_last_end(&mut self, now: Timepoint, account: &Account<A, N>, to_come: Lanes<A, N>) {
        for (lane, log) in self.logs.iter_mut().enumerate() {
            log.switch_gate(now, log.gate);
            log.throttled_by_last_end = log.totals.stage_timepoints[1..].iter().sum();
            log.totals.debt = account.carryforward.0[lane].into();
            log.totals.outstanding = (account.carryforward + to_come).0[lane].into();
            log.billed_by_last_end = (account.overage + self.pause).0[lane].into();
        }
    }

    /// A lane's totals before `now`. Its peaks and first throttling then begin anew.
    pub fn totals(&mut self, lane: usize, now: Timepoint, account: &mut Account<A, N>) -> Totals {
        self.close_peaks(lane, account);
        let (log, controls) = (&mut self.logs[lane], &account.controls[lane]);
        log.switch_gate(now, log.gate);
        let (overage, pause) = (account.overage.0[lane].into(), self.pause.0[lane].into());
        let throttled: u64 = log.totals.stage_timepoints[1..].iter().sum();
        Totals {
            operations: self.operations,
            delayed: self.delayed.0[lane].into() as u64,
            rejected: self.rejected.0[lane].into() as u64,
            overage,
            pause,
            peak_rolling_overage: take(&mut account.peak_rolling_overage.0[lane]).into(),
            peak_gauges_pct: take(&mut log.totals.peak_gauges_pct),
            first_throttled: take(&mut log.totals.first_throttled),
            debt: (log.totals.debt - (overage + pause - log.billed_by_last_end)).max(0),
            carryforward_left: account.carryforward.0[lane].into(),
            throttled_after_end: throttled - log.throttled_by_last_end,
            resizes: controls.resizes.len() as u64,
            cu_timepoints: controls.cu_timepoints(now),
            ..log.totals.clone()
        }
    }

    pub fn finish(
        &mut self,
        lane: usize,
        end: Timepoint,
        account: &mut Account<A, N>,
        admission: &Admission,
    ) -> Run {
        account.check_overage(end, Lanes::mask(|each| each == lane));
        let totals = self.totals(lane, end, account);
        let log = std::mem::replace(&mut self.logs[lane], Log::new(end, 0, Detail::Totals));
        log.finish(end, totals, account.controls[lane].resizes.clone(), admission)
    }
}
