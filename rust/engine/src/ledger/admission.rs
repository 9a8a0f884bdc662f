//! Which operations run, wait or are turned away.

use std::ops::Range;

use super::rolling::Rolling;
use crate::units::share;
use crate::{
    Billing, Cause, Class, Episode, Kind, Outcome, Rules, Setup, Stage, Timepoint, Units, Verdict,
};

/// The state of a capacity that admission depends on, packed to serve as an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gate(u8);

impl Gate {
    const COUNT: usize = 16;

    #[inline(always)]
    pub fn new(stage: Stage, surge: bool, paused: bool) -> Self {
        Self(stage as u8 | u8::from(surge) << 2 | u8::from(paused) << 3)
    }

    pub fn stage(self) -> Stage {
        use Stage::*;
        [None, InteractiveDelay, InteractiveRejection, BackgroundRejection][self.0 as usize % 4]
    }

    pub fn surge(self) -> bool {
        self.0 & 4 != 0
    }

    pub fn paused(self) -> bool {
        self.0 & 8 != 0
    }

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
    verdicts: [Verdict; Gate::COUNT],
    /// The limit that its cost counts against.
    pub limit: Option<u32>,
}

/// A workspace or an on-demand experience whose rolling cost is limited.
#[derive(Debug)]
struct Limit {
    cause: Cause,
    subject: u32,
    /// When it was blocked, and how many operations that turned away. The last may be open.
    blocks: Vec<(Range<Timepoint>, u64)>,
    blocked: bool,
}

#[derive(Debug)]
pub(crate) struct Admission {
    pub(super) treatments: Vec<Treatment>,
    limits: Vec<Limit>,
    costs: Rolling,
    workspace_daily_pct: f64,
    block_timepoints: Option<i32>,
    on_demand_limit: Units,
}

impl Admission {
    pub(super) fn new(classes: &[Class], setup: &Setup, rules: &Rules) -> Self {
        let mut limits = Vec::new();
        let mut numbers = std::collections::BTreeMap::new();
        let treat = |class: &Class| {
            let (class, limit) = under_setup(*class, setup);
            let limit = limit.map(|(cause, subject)| {
                *numbers.entry((cause, subject)).or_insert_with(|| {
                    limits.push(Limit { cause, subject, blocks: Vec::new(), blocked: false });
                    limits.len() as u32 - 1
                })
            });
            let verdicts = std::array::from_fn(|gate| Gate(gate as u8).verdict(&class));
            Treatment { class, verdicts, limit }
        };
        let treatments = classes.iter().map(treat).collect();
        let workspaces = setup.workspace_limit.as_ref();
        Self {
            treatments,
            costs: Rolling::new(rules.rolling_period, limits.len()),
            limits,
            workspace_daily_pct: workspaces.map_or(0.0, |limit| limit.daily_pct),
            block_timepoints: workspaces.and_then(|limit| limit.block_timepoints),
            on_demand_limit: setup.on_demand.limit.unwrap_or(0),
        }
    }

    /// Decides on `count` operations that start now.
    #[inline(always)]
    pub(super) fn decide(&mut self, class: usize, gate: Gate, count: u64) -> Verdict {
        let treatment = &self.treatments[class];
        let verdict = treatment.verdicts[gate.0 as usize % Gate::COUNT];
        match treatment.limit.map(|limit| &mut self.limits[limit as usize]) {
            Some(limit) if limit.blocked && !matches!(verdict, Verdict::Rejected(_)) => {
                limit.blocks.last_mut().expect("a blocked limit has a block").1 += count;
                Verdict::Rejected(limit.cause)
            }
            _ => verdict,
        }
    }

    pub(crate) fn past_verdict(&self, class: usize, gate: Gate, at: Timepoint) -> Option<Verdict> {
        let treatment = self.treatments.get(class)?;
        let verdict = gate.verdict(&treatment.class);
        let blocking = treatment.limit.map(|limit| &self.limits[limit as usize]).filter(|limit| {
            let first_unended = limit.blocks.partition_point(|(block, _)| block.end <= at);
            limit.blocks.get(first_unended).is_some_and(|(block, _)| block.contains(&at))
        });
        Some(match (verdict, blocking) {
            (Verdict::Ran | Verdict::Delayed, Some(limit)) => Verdict::Rejected(limit.cause),
            _ => verdict,
        })
    }

    pub(crate) fn billing(&self, class: usize) -> Billing {
        self.treatments[class].class.billing
    }

    pub(super) fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

    pub(super) fn count_against(&mut self, limit: u32, ends: Timepoint, cost: Units) {
        self.costs.add(ends, limit, cost);
    }

    /// Blocks and unblocks. A block that ends here can start again at the next check.
    pub(super) fn check_limits(&mut self, now: Timepoint, daily_budget: Units) {
        let workspace_limit = share(daily_budget, self.workspace_daily_pct);
        for (limit, &cost) in self.limits.iter_mut().zip(self.costs.totals_before(now)) {
            let is_workspace = limit.cause == Cause::WorkspaceLimit;
            let over = cost >= if is_workspace { workspace_limit } else { self.on_demand_limit };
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
        }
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
fn under_setup(mut class: Class, setup: &Setup) -> (Class, Option<(Cause, u32)>) {
    let moved = class.experience.filter(|number| setup.on_demand.experiences.contains(number));
    if moved.is_some() && class.billing == Billing::Capacity {
        class.billing = Billing::OnDemand;
    }
    let limit = match class.billing {
        _ if class.recorded.is_some() => None,
        Billing::Unbilled => None,
        Billing::OnDemand => setup.on_demand.limit.and(moved).map(|n| (Cause::OnDemandLimit, n)),
        Billing::Capacity => (setup.workspace_limit.as_ref().zip(class.workspace))
            .filter(|(limit, workspace)| !limit.mission_critical.contains(workspace))
            .map(|(_, workspace)| (Cause::WorkspaceLimit, workspace)),
    };
    (class, limit)
}
