//! The verdicts of several ledgers at once, as masks. [`Admission`] owns the rules behind them.

use std::array::from_fn;

use super::admission::{Admission, Gate};
use crate::lanes::Lanes;
use crate::{Amount, Billing, Class, Kind, Rules, Setup, Timepoint, Totals, Units, Verdict};

/// One class in each lane.
#[derive(Clone, Copy)]
pub(super) struct Masks<V> {
    /// A bit for each gate at which it is turned away, and for each at which it is delayed.
    rejected_at: V,
    delayed_at: V,
    pub on_ledger: V,
    /// What it has cost outside the ledger.
    pub outside: V,
    pub kind: Kind,
    pub may_be_delayed: bool,
    pub is_always_on_ledger: bool,
    pub is_limited: bool,
}

pub(super) struct Gates<A, const N: usize> {
    pub admissions: [Admission; N],
    pub classes: Vec<Masks<Lanes<A, N>>>,
    pub has_limits: bool,
    /// Each lane's [`Gate`], and the one bit that stands for it in [`Masks`].
    pub current: Lanes<A, N>,
    bits: Lanes<A, N>,
}

impl<A: Amount, const N: usize> Gates<A, N> {
    pub fn new(classes: &[Class], setups: [&Setup; N], rules: &Rules) -> Self {
        let admissions = setups.map(|setup| Admission::new(classes, setup, rules));
        let blank = |class: &Class| Masks {
            rejected_at: Lanes::ZERO,
            delayed_at: Lanes::ZERO,
            on_ledger: Lanes::ZERO,
            outside: Lanes::ZERO,
            kind: class.kind,
            may_be_delayed: class.may_be_delayed(),
            is_always_on_ledger: true,
            is_limited: false,
        };
        let mut gates = Self {
            has_limits: admissions.iter().any(Admission::has_limits),
            admissions,
            classes: classes.iter().map(blank).collect(),
            current: Lanes::ZERO,
            bits: Lanes::each(1.into()),
        };
        (0..N).for_each(|lane| gates.follow_admission(lane));
        gates
    }

    pub fn gate(&self, lane: usize) -> Gate {
        Gate(self.current.0[lane].into() as u8)
    }

    fn follow_admission(&mut self, lane: usize) {
        let (admission, metering) = (&self.admissions[lane], self.gate(lane).metering());
        for (class, masks) in self.classes.iter_mut().enumerate() {
            let (mut rejected_at, mut delayed_at) = (0u16, 0u16);
            for gate in Gate::all(metering) {
                match admission.verdict(class, gate) {
                    Verdict::Ran => {}
                    Verdict::Delayed => delayed_at |= gate.bit(),
                    Verdict::Rejected(_) => rejected_at |= gate.bit(),
                }
            }
            let treatment = admission.treatment(class, metering);
            let on_ledger = treatment.class.billing == Billing::Capacity;
            masks.rejected_at.0[lane] = rejected_at.into();
            masks.delayed_at.0[lane] = delayed_at.into();
            masks.on_ledger.0[lane] = A::mask(on_ledger);
            masks.is_always_on_ledger &= on_ledger;
            masks.is_limited |= treatment.limit.is_some();
        }
    }

    #[cold]
    pub fn switch(&mut self, gates: Lanes<A, N>) {
        let before: [Gate; N] = from_fn(|lane| self.gate(lane));
        self.current = gates;
        for (lane, before) in before.into_iter().enumerate() {
            self.bits.0[lane] = self.gate(lane).bit().into();
            if self.gate(lane).metering() != before.metering() {
                self.follow_admission(lane);
            }
        }
    }

    #[inline(never)]
    pub fn check_limits(&mut self, now: Timepoint, budget: Lanes<A, N>, rules: &Rules) {
        for lane in 0..N {
            let daily_budget = budget.0[lane].into() * Units::from(rules.rolling_period);
            if self.admissions[lane].check_limits(now, daily_budget) {
                self.follow_admission(lane);
            }
        }
    }

    /// The lanes in which a class that starts now is delayed, and those in which it is rejected.
    #[inline(always)]
    pub fn verdicts(&self, masks: &Masks<Lanes<A, N>>) -> [Lanes<A, N>; 2] {
        [!(masks.delayed_at & self.bits).is_zero(), !(masks.rejected_at & self.bits).is_zero()]
    }

    /// Writes what a lane has cost outside the ledger into `totals`.
    pub fn sum_outside(&self, lane: usize, classes: &[Class], totals: &mut Totals) {
        for (class, masks) in classes.iter().zip(&self.classes) {
            let cost: Units = masks.outside.0[lane].into();
            if class.billing == Billing::Unbilled {
                totals.unbilled += cost;
            } else {
                totals.on_demand += cost;
                totals.on_demand_weighted_pct += cost * Units::from(class.on_demand_multiplier_pct);
            }
        }
    }
}
