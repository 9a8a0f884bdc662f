//! One timepoint: changes, gauges, stage, overage, surge protection and carryforward.

use std::mem::take;

use super::admission::Gate;
use super::autoscale::Autoscaler;
use super::controls::Controls;
use super::ring::Ring;
use super::windows::Load;
use crate::lanes::Lanes;
use crate::units::{budget, percent, share};
use crate::{Action, Amount, Rules, Setup, Stage, Timepoint, Units};

/// Longer than the rolling period.
const OVERAGE_RING: usize = 4096;

/// What one timepoint came to.
pub(super) struct Reading<V> {
    /// As it entered the timepoint.
    pub carryforward: V,
    pub loads: [V; 3],
    pub overage: V,
    /// Each lane's [`Gate`].
    pub gates: V,
}

pub(super) struct Account<A, const N: usize> {
    rules: Rules,
    pub controls: [Controls; N],
    pub next_change: Timepoint,
    pub budget: Lanes<A, N>,
    throttles_above: [Lanes<A, N>; 3],
    /// The loads at which surge protection comes on, and down to which it stays on.
    surge_from: [Lanes<A, N>; 2],
    /// The part of the gates that only a change moves.
    pub settings: Lanes<A, N>,
    /// Where smoothed usage is billed at once: in a pause, and without any CU.
    pub settling: Lanes<A, N>,
    pub carryforward: Lanes<A, N>,
    surge: Lanes<A, N>,
    least_stage: Lanes<A, N>,
    overage_threshold: Lanes<A, N>,
    overage_armed: Lanes<A, N>,
    pub overage: Lanes<A, N>,
    /// `overage` as each recent timepoint began, if any lane has a threshold.
    overage_before: Option<Ring<Lanes<A, N>, OVERAGE_RING>>,
    pub peak_rolling_overage: Lanes<A, N>,
    autoscaler: Option<Autoscaler<Lanes<A, N>>>,
}

impl<A: Amount, const N: usize> Account<A, N> {
    pub fn new(setups: [&Setup; N], rules: &Rules, first: Timepoint) -> Self {
        assert!(usize::from(rules.rolling_period) < OVERAGE_RING);
        let mut changes = setups.iter().flat_map(|setup| &setup.changes);
        let has_overage =
            changes.any(|change| matches!(change.action, Action::OverageThreshold(_)));
        let mut account = Self {
            rules: *rules,
            controls: setups.map(|setup| Controls::new(setup, first)),
            next_change: first,
            budget: Lanes::ZERO,
            throttles_above: Default::default(),
            surge_from: Default::default(),
            settings: Lanes::ZERO,
            settling: Lanes::ZERO,
            carryforward: Lanes::ZERO,
            surge: Lanes::ZERO,
            least_stage: Lanes::ZERO,
            overage_threshold: Lanes::ZERO,
            overage_armed: Lanes::ZERO,
            overage: Lanes::ZERO,
            overage_before: has_overage.then(Ring::new),
            peak_rolling_overage: Lanes::ZERO,
            autoscaler: setups.iter().any(|setup| setup.autoscale.is_some()).then(Default::default),
        };
        (0..N).for_each(|lane| account.follow_controls(lane));
        if let Some(autoscaler) = &mut account.autoscaler {
            (0..N).for_each(|lane| autoscaler.take_effect(lane, first, 0));
        }
        account
    }

    /// Per gauge, the load at which it reads 100.
    fn full(&self, lane: usize) -> [Units; 3] {
        self.rules.horizons.map(|horizon| budget(self.controls[lane].cu) * Units::from(horizon))
    }

    #[inline(always)]
    pub fn gauges_pct(&self, lane: usize, loads: &[Lanes<A, N>; 3]) -> [f64; 3] {
        let full = |gauge: usize| self.budget.0[lane] * self.rules.horizons[gauge].into();
        [0, 1, 2].map(|gauge| percent(loads[gauge].0[lane], full(gauge)))
    }

    fn follow_controls(&mut self, lane: usize) {
        let (own, full) = (&self.controls[lane], self.full(lane));
        self.budget.0[lane] = A::of(budget(own.cu));
        for (above, full) in self.throttles_above.iter_mut().zip(full) {
            above.0[lane] = A::of(share(full, self.rules.throttle_pct));
        }
        let surge = own.surge.filter(|_| own.cu > 0);
        let surge_pct = [surge.map(|s| s.rejection_pct), surge.map(|s| s.recovery_pct)];
        for (from, pct) in self.surge_from.iter_mut().zip(surge_pct) {
            from.0[lane] = pct.map_or(A::MAX, |pct| A::of(share(full[2], pct)));
        }
        self.settings.0[lane] = u16::from(Gate::of_settings(own.paused, own.metering).0).into();
        self.settling.0[lane] = A::mask(own.paused || own.cu == 0);
        if let Some(autoscaler) = &mut self.autoscaler {
            autoscaler.fit(lane, own, full);
        }
    }

    /// Applies a lane's changes that are due. If it is then settling, returns its carryforward.
    #[cold]
    pub fn apply_changes(&mut self, now: Timepoint, lane: usize) -> Option<A> {
        let own = &mut self.controls[lane];
        if let (Some(autoscaler), Some(rule)) = (&mut self.autoscaler, own.autoscale)
            && own.order.is_some_and(|(at, _)| at <= now)
        {
            autoscaler.take_effect(lane, now, rule.cooldown);
        }
        let mut threshold = None;
        own.apply(now, |action| match action {
            Action::OverageThreshold(amount) => threshold = Some(amount),
            Action::Carryforward(amount) => self.carryforward.0[lane] = A::of(amount),
            Action::SurgeProtection(is_on) => self.surge.0[lane] = A::mask(is_on),
            Action::RecordedStage(stage) => self.least_stage.0[lane] = (stage as u16).into(),
            _ => unreachable!("the controls keep the other actions"),
        });
        if let Some(threshold) = threshold {
            self.overage_threshold.0[lane] = A::saturating(threshold);
            self.check_overage(now, Lanes::mask(|each| each == lane));
        }
        self.follow_controls(lane);
        self.settling.holds(lane).then(|| take(&mut self.carryforward.0[lane]))
    }

    pub fn find_next_change(&mut self) {
        let each = self.controls.iter().map(Controls::next_change);
        self.next_change = each.fold(Timepoint::NEVER, Timepoint::min);
    }

    #[inline(always)]
    pub fn check_overage(&mut self, now: Timepoint, lanes: Lanes<A, N>) {
        if let Some(before) = &self.overage_before {
            let billed = self.overage - before[now + -i32::from(self.rules.rolling_period)];
            self.peak_rolling_overage = self.peak_rolling_overage.highest(billed & lanes);
            let armed = self.overage_threshold.above(billed);
            self.overage_armed = (armed & lanes) | (self.overage_armed & !lanes);
        }
    }

    #[inline(always)]
    pub fn post(&mut self, now: Timepoint, load: &Load<Lanes<A, N>>) -> Reading<Lanes<A, N>> {
        let (carryforward, [short, medium, long]) = (self.carryforward, load.committed);
        let loads = [carryforward + short, carryforward + medium, carryforward + long];
        let over = |gauge: usize| loads[gauge].above(self.throttles_above[gauge]);
        let bits = |bits: u8| Lanes::each(u16::from(bits).into());
        let stage = (over(0) & !over(1) & bits(Stage::InteractiveDelay as u8))
            | (over(1) & bits(Stage::InteractiveRejection as u8))
            | (over(2) & bits(Stage::BackgroundRejection as u8));
        let pays = self.overage_armed & over(0);
        let overage = carryforward & pays;
        if let Some(before) = &mut self.overage_before {
            before[now] = self.overage;
            self.overage += overage;
        }
        let [on_from, stays_from] = self.surge_from;
        self.surge = !((stays_from & self.surge) | (on_from & !self.surge)).above(loads[2]);
        let excess = load.usage[0] + load.usage[1] - self.budget;
        self.carryforward = (carryforward - overage + excess).highest(Lanes::ZERO);
        let stage = (stage & !pays).highest(self.least_stage);
        let gates = stage | (self.surge & bits(Gate::SURGE)) | self.settings;
        if let Some(autoscaler) = &mut self.autoscaler
            && autoscaler.watch(now, &loads, &mut self.controls)
        {
            self.find_next_change();
        }
        Reading { carryforward, loads, overage, gates }
    }
}
