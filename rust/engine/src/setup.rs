//! A capacity and its controls, as one replay sees them.

use crate::{Kind, Timepoint, Units, Window};

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub cu: u32,
    /// In order of time. Those before the first timepoint apply in it.
    pub changes: Vec<Change>,
    pub surge: Option<Surge>,
    pub workspace_limit: Option<WorkspaceLimit>,
    pub on_demand: OnDemand,
    pub open_windows: Vec<OpenWindow>,
}

/// Work that was admitted before the replay, and is still being smoothed.
#[derive(Clone, Copy, Debug)]
pub struct OpenWindow {
    pub kind: Kind,
    pub window: Window,
    pub cost: Units,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub at: Timepoint,
    pub action: Action,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Resize {
        cu: u32,
    },
    Pause,
    Resume,
    /// Zero switches overage off.
    OverageThreshold(Units),
    /// Takes over a carryforward that was recorded or typed in.
    Carryforward(Units),
}

#[derive(Clone, Copy, Debug)]
pub struct Surge {
    pub rejection_pct: f64,
    pub recovery_pct: f64,
}

#[derive(Clone, Debug)]
pub struct WorkspaceLimit {
    pub daily_pct: f64,
    /// None blocks for good.
    pub block_timepoints: Option<i32>,
    pub mission_critical: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct OnDemand {
    pub experiences: Vec<u32>,
    /// For each experience, per rolling period.
    pub limit: Option<Units>,
}
