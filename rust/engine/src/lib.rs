//! The capacity ledger of fabcore. It has no Python, files, clock or SKU names.
//!
//! A [`Fold`] reduces batches of operations to [`Cells`] in one parallel pass. A [`Ledger`] then
//! steps through the cells of one capacity under a [`Setup`] per lane, each ending in a [`Run`].
//! Every sum is an exact integer, so no result depends on row order or thread count. A [`Tally`]
//! goes over the rows again, and sums by name what the runs did with them.

mod batch;
mod cells;
mod class;
mod combining;
mod drawing;
mod fold;
mod lanes;
mod ledger;
mod placement;
mod rules;
mod run;
mod setup;
mod survey;
mod sweep;
mod tally;
mod time;
mod trace;
mod units;

pub use batch::{BadInput, Batch, Codes};
pub use cells::Cells;
pub use class::{Billing, Cause, Class, Kind, Outcome, Stage, Verdict};
pub use drawing::Stretch;
pub use fold::Fold;
pub use ledger::{Detail, Ledger, Series};
pub use placement::{Smoothing, Window};
pub use rules::{Limits, Rules};
pub use run::{Episode, Run, Timeline, Totals};
pub use setup::{Action, Autoscale, Change, OnDemand, OpenWindow, Setup, Surge, WorkspaceLimit};
pub use survey::{Activity, Fill, Fills, ItemTotals, Likeness, Peak, Running, peaks};
pub use sweep::{sweep, totals_at};
pub use tally::{Details, Line, Sum, Tally};
pub use time::{Span, Timepoint};
pub use trace::{Trace, trace};
pub use units::{Amount, Units, cu_seconds, units};

/// Set from another thread to make long work return early, with a result that must be dropped.
pub type Cancel = std::sync::atomic::AtomicBool;

fn cancelled(cancel: &Cancel) -> bool {
    cancel.load(std::sync::atomic::Ordering::Relaxed)
}
