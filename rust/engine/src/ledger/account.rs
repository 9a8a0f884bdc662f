//! One timepoint: changes, gauges, stage, overage, surge protection and carryforward.

use super::admission::Gate;
use super::rolling::Rolling;
use super::windows::Load;
use crate::units::{budget, percent, share};
use crate::{Action, Amount, Change, Rules, Setup, Stage, Surge, Timepoint, Units};

/// What follows from the capacity's size.
#[derive(Clone, Copy)]
pub(super) struct Size<A> {
    pub cu: u32,
    pub budget: A,
    /// Per gauge, the load at which it reads 100.
    pub full: [A; 3],
    throttles_above: [A; 3],
    /// The loads at which surge protection comes on, and down to which it stays on.
    surge_from: [A; 2],
}

impl<A: Amount> Size<A> {
    fn new(cu: u32, rules: &Rules, surge: Option<Surge>) -> Self {
        let budget = budget(cu);
        let full = rules.horizons.map(|horizon| budget * Units::from(horizon));
        let surge_from = surge.map_or([A::MAX; 2], |surge| {
            [surge.rejection_pct, surge.recovery_pct].map(|pct| A::of(share(full[2], pct)))
        });
        let throttles_above = full.map(|full| A::of(share(full, rules.throttle_pct)));
        Self { cu, budget: A::of(budget), full: full.map(A::of), throttles_above, surge_from }
    }

    #[inline(always)]
    pub fn gauges_pct(&self, loads: [A; 3]) -> [f64; 3] {
        let [short, medium, long] = loads;
        [percent(short, self.full[0]), percent(medium, self.full[1]), percent(long, self.full[2])]
    }
}

/// What one timepoint came to.
pub(super) struct Reading<A> {
    /// As it entered the timepoint.
    pub carryforward: A,
    pub loads: [A; 3],
    pub overage: A,
    /// What usage added to the carryforward, or below zero, what spare budget burned down.
    pub carryforward_change: A,
    pub gate: Gate,
}

pub(super) struct Account<A> {
    rules: Rules,
    surge_rule: Option<Surge>,
    /// The next one last.
    changes: Vec<Change>,
    pub next_change: Timepoint,
    pub size: Size<A>,
    pub carryforward: A,
    pub paused: bool,
    surge: bool,
    overage_threshold: Units,
    overage_armed: bool,
    overage_billed: Rolling,
    pub peak_rolling_overage: Units,
}

impl<A: Amount> Account<A> {
    pub fn new(setup: &Setup, rules: &Rules) -> Self {
        assert!(setup.changes.is_sorted_by_key(|change| change.at));
        Self {
            rules: *rules,
            surge_rule: setup.surge,
            changes: setup.changes.iter().rev().copied().collect(),
            next_change: setup.changes.first().map_or(Timepoint::NEVER, |change| change.at),
            size: Size::new(setup.cu, rules, setup.surge),
            carryforward: A::ZERO,
            paused: false,
            surge: false,
            overage_threshold: 0,
            overage_armed: false,
            overage_billed: Rolling::new(rules.rolling_period, 1),
            peak_rolling_overage: 0,
        }
    }

    /// Applies the changes that are due. If that pauses the capacity, returns the carryforward
    /// that the pause settles.
    #[cold]
    pub fn apply_changes(&mut self, now: Timepoint) -> Option<A> {
        while let Some(change) = self.changes.pop_if(|change| change.at <= now) {
            match change.action {
                Action::Resize { cu } => self.size = Size::new(cu, &self.rules, self.surge_rule),
                Action::Pause => self.paused = true,
                Action::Resume => self.paused = false,
                Action::Carryforward(amount) => self.carryforward = A::of(amount),
                Action::OverageThreshold(threshold) => {
                    self.overage_threshold = threshold;
                    self.check_overage(now);
                }
            }
        }
        self.next_change = self.changes.last().map_or(Timepoint::NEVER, |change| change.at);
        self.paused.then(|| std::mem::take(&mut self.carryforward))
    }

    pub fn check_overage(&mut self, now: Timepoint) {
        let billed = self.overage_billed.totals_before(now)[0];
        self.peak_rolling_overage = self.peak_rolling_overage.max(billed);
        self.overage_armed = billed < self.overage_threshold;
    }

    #[inline(always)]
    pub fn post(&mut self, now: Timepoint, load: &Load<A>) -> Reading<A> {
        let carryforward = self.carryforward;
        let loads = load.committed.map(|committed| carryforward + committed);
        let over = [0, 1, 2].map(|gauge| loads[gauge] > self.size.throttles_above[gauge]);
        let mut stage = match over {
            [_, _, true] => Stage::BackgroundRejection,
            [_, true, _] => Stage::InteractiveRejection,
            [true, _, _] => Stage::InteractiveDelay,
            _ => Stage::None,
        };
        let mut overage = A::ZERO;
        if self.overage_armed && over[0] {
            overage = carryforward;
            stage = Stage::None;
            self.overage_billed.add_past(now, 0, overage.into());
        }
        self.surge = loads[2] >= self.size.surge_from[usize::from(self.surge)];
        let usage = load.usage[0] + load.usage[1];
        self.carryforward = (carryforward - overage + usage - self.size.budget).max(A::ZERO);
        let carryforward_change = self.carryforward - (carryforward - overage);
        let gate = Gate::new(stage, self.surge, self.paused);
        Reading { carryforward, loads, overage, carryforward_change, gate }
    }
}
