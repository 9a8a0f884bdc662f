//! Which operations run, wait or are turned away.

use std::ops::Range;

use super::rolling::Rolling;
use crate::units::share;
use crate::{
    Billing, Cause, Class, Episode, Kind, OnDemand, Outcome, Rules, Setup, Stage, Timepoint, Units,
    Verdict,
};

/// Which categories are on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metering {
    AsSet,
    /// On a capacity without CU.
    AllOnDemand,
    /// After a resize from such a capacity.
    NoneOnDemand,
}

const METERINGS: [Metering; 3] = [Metering::AsSet, Metering::AllOnDemand, Metering::NoneOnDemand];

/// The state of a capacity that admission depends on: its stage, two flags and its metering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gate(pub u8);

impl Gate {
    pub const SURGE: u8 = 4;
    const PAUSED: u8 = 8;
    const PER_METERING: u8 = 16;

    pub fn of_settings(paused: bool, metering: Metering) -> Self {
        Self(u8::from(paused) * Self::PAUSED + metering as u8 * Self::PER_METERING)
    }

    pub fn all(metering: Metering) -> impl Iterator<Item = Self> {
        (0..Self::PER_METERING).map(move |state| Self(Self::of_settings(false, metering).0 + state))
    }

    /// A different bit for each of [`Gate::all`].
    pub fn bit(self) -> u16 {
        1 << (self.0 % Self::PER_METERING)
    }

    pub fn metering(self) -> Metering {
        METERINGS[usize::from(self.0 / Self::PER_METERING)]
    }

    pub fn settles(self) -> bool {
        self.paused() || self.metering() == Metering::AllOnDemand
    }

    pub fn stage(self) -> Stage {
        Stage::ALL[self.0 as usize % 4]
    }

    pub fn surge(self) -> bool {
        self.0 & Self::SURGE != 0
    }

    pub fn paused(self) -> bool {
        self.0 & Self::PAUSED != 0
    }

    #[inline(always)]
    pub fn verdict(self, class: &Class) -> Verdict {
        let background = class.admitted_as == Kind::Background;
        let rejecting =
            if background { Stage::BackgroundRejection } else { Stage::InteractiveRejection };
        match class.recorded {
            Some(Outcome::Ran) => Verdict::Ran,
            Some(Outcome::Delayed) => Verdict::Delayed,
            Some(Outcome::Rejected) => Verdict::Rejected(Cause::Recorded),
            None if self.paused() => Verdict::Rejected(Cause::Pause),
            None if class.billing != Billing::Capacity => Verdict::Ran,
            None if self.stage() >= rejecting && !class.never_throttled => {
                Verdict::Rejected(Cause::Throttling)
            }
            None if self.surge() && background && !class.surge_exempt => {
                Verdict::Rejected(Cause::SurgeProtection)
            }
            None if self.stage() == Stage::InteractiveDelay && class.may_be_delayed() => {
                Verdict::Delayed
            }
            None => Verdict::Ran,
        }
    }
}

/// A class under one setup.
#[derive(Clone, Copy, Debug)]
pub(super) struct Treatment {
    pub class: Class,

    /// The limit that its cost counts against.
    pub limit: Option<u32>,
}

/// A workspace or an on-demand category whose rolling cost is limited.
#[derive(Clone, Debug)]
struct Limit {
    cause: Cause,
    subject: u32,
    /// When it was blocked, and how many operations that turned away. The last may be open.
    blocks: Vec<(Range<Timepoint>, u64)>,
    blocked: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Admission {
    /// Per class and metering.
    treatments: Vec<[Treatment; 3]>,
    limits: Vec<Limit>,
    blocking: usize,
    costs: Rolling,
    workspace_daily_pct: f64,
    block_timepoints: Option<i32>,
    on_demand: Vec<OnDemand>,
}

impl Admission {
    pub(super) fn new(classes: &[Class], setup: &Setup, rules: &Rules) -> Self {
        let mut limits = Vec::new();
        let mut numbers = std::collections::BTreeMap::new();
        let mut treat = |class: &Class, metering| {
            let (class, limit) = under_setup(*class, setup, metering);
            let limit = limit.map(|(cause, subject)| {
                *numbers.entry((cause, subject)).or_insert_with(|| {
                    limits.push(Limit { cause, subject, blocks: Vec::new(), blocked: false });
                    limits.len() as u32 - 1
                })
            });
            Treatment { class, limit }
        };
        let treatments =
            classes.iter().map(|class| METERINGS.map(|each| treat(class, each))).collect();
        let workspaces = setup.workspace_limit.as_ref();
        Self {
            treatments,
            costs: Rolling::new(rules.rolling_period, limits.len()),
            limits,
            blocking: 0,
            workspace_daily_pct: workspaces.map_or(0.0, |limit| limit.daily_pct),
            block_timepoints: workspaces.and_then(|limit| limit.block_timepoints),
            on_demand: setup.on_demand.clone(),
        }
    }

    pub(super) fn treatment(&self, class: usize, metering: Metering) -> &Treatment {
        &self.treatments[class][metering as usize]
    }

    #[inline(always)]
    fn verdict_if(&self, class: usize, gate: Gate, blocks: impl Fn(&Limit) -> bool) -> Verdict {
        let treatment = self.treatment(class, gate.metering());
        let limit = treatment.limit.map(|limit| &self.limits[limit as usize]);
        match (gate.verdict(&treatment.class), limit) {
            (Verdict::Ran | Verdict::Delayed, Some(limit)) if blocks(limit) => {
                Verdict::Rejected(limit.cause)
            }
            (verdict, _) => verdict,
        }
    }

    /// The verdict on an operation that starts now.
    pub(super) fn verdict(&self, class: usize, gate: Gate) -> Verdict {
        self.verdict_if(class, gate, |limit| limit.blocked)
    }

    /// Like [`Self::verdict`], and counts the operations if a limit turns them away.
    pub(super) fn decide(&mut self, class: usize, gate: Gate, count: u64) -> Verdict {
        let verdict = self.verdict(class, gate);
        if let Some(limit) = self.treatment(class, gate.metering()).limit {
            let limit = &mut self.limits[limit as usize];
            if verdict == Verdict::Rejected(limit.cause) {
                limit.blocks.last_mut().expect("a blocked limit has a block").1 += count;
            }
        }
        verdict
    }

    #[inline(always)]
    pub(crate) fn past_verdict(
        &self,
        class: usize,
        gate: Gate,
        at: Timepoint,
    ) -> Option<(Verdict, Billing)> {
        let billing = self.treatments.get(class)?[gate.metering() as usize].class.billing;
        let verdict = self.verdict_if(class, gate, |limit| {
            let first_unended = limit.blocks.partition_point(|(block, _)| block.end <= at);
            limit.blocks.get(first_unended).is_some_and(|(block, _)| block.contains(&at))
        });
        Some((verdict, billing))
    }

    pub(super) fn is_blocking(&self) -> bool {
        self.blocking > 0
    }

    pub(super) fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

    pub(super) fn count_against(&mut self, limit: u32, ends: Timepoint, cost: Units) {
        self.costs.add(ends, limit, cost);
    }

    /// Blocks and unblocks. A block that ends here can start again at the next check.
    ///
    /// Returns whether any changed.
    pub(super) fn check_limits(&mut self, now: Timepoint, daily_budget: Units) -> bool {
        let mut changed = false;
        let workspace_limit = share(daily_budget, self.workspace_daily_pct);
        for (limit, &cost) in self.limits.iter_mut().zip(self.costs.totals_before(now)) {
            let is_workspace = limit.cause == Cause::WorkspaceLimit;
            let own = || self.on_demand.iter().find(|moved| moved.category == limit.subject)?.limit;
            let over = if is_workspace {
                daily_budget > 0 && cost >= workspace_limit
            } else {
                own().is_some_and(|most| cost >= most)
            };
            let was_blocked = limit.blocked;
            match limit.blocks.last_mut().filter(|_| limit.blocked) {
                Some((block, _)) => {
                    limit.blocked = match (is_workspace, self.block_timepoints) {
                        (true, Some(longest)) => over && now - block.start < longest,
                        (true, None) => true,
                        (false, _) => over,
                    };
                    if !limit.blocked {
                        block.end = now;
                    }
                }
                None if over => {
                    limit.blocks.push((now..Timepoint::NEVER, 0));
                    limit.blocked = true;
                }
                None => {}
            }
            changed |= limit.blocked != was_blocked;
        }
        self.blocking = self.limits.iter().filter(|limit| limit.blocked).count();
        changed
    }

    pub(super) fn episodes(&self, end: Timepoint) -> impl Iterator<Item = Episode> {
        self.limits.iter().flat_map(move |limit| {
            limit.blocks.iter().map(move |(block, rejected)| Episode {
                rejected: *rejected,
                ..Episode::new(limit.cause, Some(limit.subject), block.start, block.end.min(end))
            })
        })
    }
}

/// The class with the billing that the setup gives it, and the limit that it falls under.
fn under_setup(
    mut class: Class,
    setup: &Setup,
    metering: Metering,
) -> (Class, Option<(Cause, u32)>) {
    let listed = setup.on_demand.iter().find(|moved| Some(moved.category) == class.category);
    let moved = listed.filter(|_| metering != Metering::NoneOnDemand);
    if (moved.is_some() || metering == Metering::AllOnDemand) && class.billing == Billing::Capacity
    {
        class.billing = Billing::OnDemand;
    }
    let limit = match class.billing {
        _ if class.recorded.is_some() => None,
        Billing::Unbilled => None,
        Billing::OnDemand => {
            moved.and_then(|moved| moved.limit.and(Some((Cause::OnDemandLimit, moved.category))))
        }
        Billing::Capacity => (setup.workspace_limit.as_ref().zip(class.workspace))
            .filter(|(limit, workspace)| !limit.mission_critical.contains(workspace))
            .map(|(_, workspace)| (Cause::WorkspaceLimit, workspace)),
    };
    (class, limit)
}
