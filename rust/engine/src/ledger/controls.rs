//! What an admin has set one capacity to, and the changes still to come.

use super::admission::Metering;
use crate::{Action, Autoscale, Change, Setup, Surge, Timepoint};

pub(super) struct Controls {
    pub cu: u32,
    pub paused: bool,
    pub metering: Metering,
    pub surge: Option<Surge>,
    pub autoscale: Option<Autoscale>,
    /// The next one last.
    changes: Vec<Change>,
    /// A size that autoscale has ordered, and when it takes effect.
    pub order: Option<(Timepoint, u32)>,
    /// Each change of size after the first timepoint.
    pub resizes: Vec<(Timepoint, u32)>,
    first: Timepoint,
    /// The CU of the running capacity, summed over the timepoints before the second value.
    used: (u64, Timepoint),
}

impl Controls {
    pub fn new(setup: &Setup, first: Timepoint) -> Self {
        assert!(setup.changes.is_sorted_by_key(|change| change.at));
        Self {
            cu: setup.cu,
            paused: false,
            metering: if setup.cu == 0 { Metering::AllOnDemand } else { Metering::AsSet },
            surge: setup.surge,
            autoscale: setup.autoscale,
            changes: setup.changes.iter().rev().copied().collect(),
            order: None,
            resizes: Vec::new(),
            first,
            used: (0, first),
        }
    }

    pub fn next_change(&self) -> Timepoint {
        let planned = self.changes.last().map_or(Timepoint::NEVER, |change| change.at);
        self.order.map_or(planned, |(at, _)| at.min(planned))
    }

    pub fn cu_timepoints(&self, until: Timepoint) -> u64 {
        let cu = if self.paused { 0 } else { u64::from(self.cu) };
        self.used.0 + cu * (until - self.used.1) as u64
    }

    /// Applies the changes that are due, and hands those of an amount to `set`.
    pub fn apply(&mut self, now: Timepoint, mut set: impl FnMut(Action)) {
        self.used = (self.cu_timepoints(now), now);
        let before = self.cu;
        if let Some((_, cu)) = self.order.take_if(|(at, _)| *at <= now) {
            self.cu = cu;
        }
        while let Some(change) = self.changes.pop_if(|change| change.at <= now) {
            match change.action {
                Action::Resize { cu } => self.cu = cu,
                Action::Pause => self.paused = true,
                Action::Resume => self.paused = false,
                other => set(other),
            }
        }
        if self.cu != before && now > self.first {
            self.resizes.push((now, self.cu));
        }
        if self.cu == 0 {
            self.metering = Metering::AllOnDemand;
        } else if before == 0 {
            self.metering = Metering::NoneOnDemand;
        }
    }
}
