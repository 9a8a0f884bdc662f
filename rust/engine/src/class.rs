//! What admission needs to know about an operation, and what it decides.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Interactive,
    Background,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Billing {
    #[default]
    Capacity,
    OnDemand,
    Unbilled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ran,
    Delayed,
    Rejected,
}

/// Operations of one class that start in one timepoint all get the same verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Class {
    pub kind: Kind,
    /// The kind of the operation's first slice, whose verdict holds for all.
    pub admitted_as: Kind,
    pub billing: Billing,
    /// Set in a replay as recorded, where no rule decides.
    pub recorded: Option<Outcome>,
    pub never_delayed: bool,
    pub never_throttled: bool,
    pub surge_exempt: bool,
    pub category: Option<u32>,
    pub on_demand_multiplier_pct: u32,
    /// None where the workspace limit does not apply.
    pub workspace: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    None,
    InteractiveDelay,
    InteractiveRejection,
    BackgroundRejection,
}

impl Stage {
    pub const ALL: [Self; 4] =
        [Self::None, Self::InteractiveDelay, Self::InteractiveRejection, Self::BackgroundRejection];
}

/// A rule that turns operations away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Throttling,
    SurgeProtection,
    Pause,
    WorkspaceLimit,
    OnDemandLimit,
    /// The real capacity rejected it.
    Recorded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ran,
    Delayed,
    Rejected(Cause),
}

impl Class {
    pub(crate) fn may_be_delayed(&self) -> bool {
        self.admitted_as == Kind::Interactive && !self.never_delayed && self.recorded.is_none()
    }
}
