//! An admin's rule that doubles and halves the capacity by its gauges.

use super::controls::Controls;
use crate::lanes::Lanes;
use crate::units::{share, share_rounded_down};
use crate::{Amount, Timepoint, Units};

/// Each pair is for the way up, then the way down.
#[derive(Default)]
pub(super) struct Autoscaler<V> {
    /// The loads of the first gauge above which, and of the second below which, timepoints count.
    loads: [V; 2],
    in_a_row: [V; 2],
    /// The highest counts that order nothing.
    patience: [V; 2],
    /// The last timepoint in which no order may be placed.
    busy_until: V,
}

impl<A: Amount, const N: usize> Autoscaler<Lanes<A, N>> {
    /// Call it whenever a lane's size is set. `full` holds the loads at which its gauges read 100.
    pub fn fit(&mut self, lane: usize, controls: &Controls, full: [Units; 3]) {
        let (mut loads, mut patience) = ([0; 2], [A::MAX; 2]);
        if let Some(rule) = controls.autoscale {
            loads = [
                share_rounded_down(full[0], rule.up_above_pct),
                share(full[1], rule.down_below_pct),
            ];
            let may = [controls.cu < rule.max_cu, controls.cu > rule.min_cu];
            for (way, after) in [rule.up_after, rule.down_after].into_iter().enumerate() {
                if may[way] {
                    patience[way] = (after.max(1) - 1).into();
                }
            }
        }
        for way in 0..2 {
            self.loads[way].0[lane] = A::saturating(loads[way]);
            self.patience[way].0[lane] = patience[way];
        }
    }

    pub fn take_effect(&mut self, lane: usize, now: Timepoint, cooldown: i32) {
        self.in_a_row.iter_mut().for_each(|count| count.0[lane] = A::ZERO);
        self.busy_until.0[lane] = (now.0 + cooldown - 1).into();
    }

    /// Counts a timepoint, and returns whether that has placed an order.
    #[inline(always)]
    pub fn watch(
        &mut self,
        now: Timepoint,
        loads: &[Lanes<A, N>; 3],
        controls: &mut [Controls; N],
    ) -> bool {
        let one = Lanes::each(1.into());
        self.in_a_row[0] = (self.in_a_row[0] + one) & loads[0].above(self.loads[0]);
        self.in_a_row[1] = (self.in_a_row[1] + one) & self.loads[1].above(loads[1]);
        let up = self.in_a_row[0].above(self.patience[0]);
        let down = self.in_a_row[1].above(self.patience[1]);
        let due = (up | down) & Lanes::each(now.0.into()).above(self.busy_until);
        if due.any() {
            self.order(now, due, up, controls);
        }
        due.any()
    }

    #[cold]
    fn order(
        &mut self,
        now: Timepoint,
        due: Lanes<A, N>,
        up: Lanes<A, N>,
        controls: &mut [Controls; N],
    ) {
        for (lane, own) in controls.iter_mut().enumerate().filter(|(lane, _)| due.holds(*lane)) {
            let lag = own.autoscale.map_or(0, |rule| rule.lag);
            own.order = Some((now + 1 + lag, if up.holds(lane) { own.cu * 2 } else { own.cu / 2 }));
            self.busy_until.0[lane] = A::MAX;
        }
    }
}
