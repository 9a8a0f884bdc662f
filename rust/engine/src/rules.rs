//! The published numbers and the limits on input. The caller owns their values.

/// Lengths are in timepoints unless their name says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub interactive_window: u16,
    pub background_window: u16,
    /// How far each gauge looks ahead, shortest first.
    pub horizons: [u16; 3],
    /// A gauge strictly above this throttles.
    pub throttle_pct: f64,
    /// At most one timepoint.
    pub delay_seconds: u8,
    /// How often rolling limits are checked.
    pub check_period: u16,
    /// How far back rolling limits look: a multiple of `check_period`.
    pub rolling_period: u16,
    /// How long a replay follows carryforward after the last window has closed.
    pub longest_tail: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Times lie from 1970 up to this.
    pub latest_seconds: i64,
    pub span_seconds: i64,
    pub cu_seconds: f64,
    /// The longest recorded window, and the furthest it may open from its operation.
    pub window_seconds: i64,
    pub delay_seconds: f64,
    pub count: i64,
}
