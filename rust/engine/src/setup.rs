//! A capacity and its controls, as one replay sees them.

use crate::{Cells, Kind, Span, Stage, Timepoint, Units, Window};

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub cu: u32,
    /// In order of time. Those before the first timepoint apply in it.
    pub changes: Vec<Change>,
    pub surge: Option<Surge>,
    pub workspace_limit: Option<WorkspaceLimit>,
    pub on_demand: Vec<OnDemand>,
    pub autoscale: Option<Autoscale>,
    pub open_windows: Vec<OpenWindow>,
    /// A period to replay even where it holds no operation.
    pub span: Option<Span>,
}

impl Setup {
    /// The first timepoint, and that of the last end.
    pub(crate) fn period(&self, cells: &Cells) -> (Timepoint, Timepoint) {
        let span = self.span.map_or(cells.span, |span| span.union(cells.span));
        let first = Timepoint::holding(span.first_micros).min(cells.first_timepoint());
        let opens = self.open_windows.iter().map(|open| open.window.opens);
        (opens.fold(first, Timepoint::min), Timepoint::holding(span.last_micros))
    }
}

/// Lengths are in timepoints. The way up goes by the first gauge, and the way down by the second.
#[derive(Clone, Copy, Debug)]
pub struct Autoscale {
    pub min_cu: u32,
    pub max_cu: u32,
    pub up_above_pct: f64,
    pub up_after: i32,
    pub down_below_pct: f64,
    pub down_after: i32,
    pub cooldown: i32,
    pub lag: i32,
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
    /// Takes over whether surge protection is on.
    SurgeProtection(bool),
    /// The stage that the real capacity was in. From now on, the replay's is never below it.
    RecordedStage(Stage),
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

/// A billing category that has left the ledger.
#[derive(Clone, Copy, Debug)]
pub struct OnDemand {
    pub category: u32,
    /// Per rolling period.
    pub limit: Option<Units>,
}
