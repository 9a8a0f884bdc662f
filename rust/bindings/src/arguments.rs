//! The records of `fabcore._ledger.arguments` and `controls`, read by attribute.

use fabcore_engine as engine;
use fabcore_engine::{Action, Billing, Kind, Outcome, Timepoint, units};
use numpy::PyReadonlyArray1 as Column;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub struct Rules {
    interactive_window: u16,
    background_window: u16,
    horizons: [u16; 3],
    throttle_pct: f64,
    delay_seconds: u8,
    check_period: u16,
    rolling_period: u16,
    longest_tail: u16,
}

impl From<Rules> for engine::Rules {
    fn from(rules: Rules) -> Self {
        Self {
            interactive_window: rules.interactive_window,
            background_window: rules.background_window,
            horizons: rules.horizons,
            throttle_pct: rules.throttle_pct,
            delay_seconds: rules.delay_seconds,
            check_period: rules.check_period,
            rolling_period: rules.rolling_period,
            longest_tail: rules.longest_tail,
        }
    }
}

#[derive(FromPyObject)]
pub struct Limits {
    latest_seconds: i64,
    span_seconds: i64,
    cu_seconds: f64,
    window_seconds: i64,
    delay_seconds: f64,
    count: i64,
}

impl From<Limits> for engine::Limits {
    fn from(limits: Limits) -> Self {
        let Limits {
            latest_seconds,
            span_seconds,
            cu_seconds,
            window_seconds,
            delay_seconds,
            count,
        } = limits;
        Self { latest_seconds, span_seconds, cu_seconds, window_seconds, delay_seconds, count }
    }
}

#[derive(FromPyObject)]
pub struct Smoothing {
    rules: Rules,
    limits: Limits,
    as_recorded: bool,
    interactive_window: Option<u16>,
    growth_pct: f64,
    keep_ends: bool,
}

impl From<Smoothing> for engine::Smoothing {
    fn from(smoothing: Smoothing) -> Self {
        Self {
            rules: smoothing.rules.into(),
            limits: smoothing.limits.into(),
            as_recorded: smoothing.as_recorded,
            interactive_window: smoothing.interactive_window,
            growth_pct: smoothing.growth_pct,
            keep_ends: smoothing.keep_ends,
        }
    }
}

#[derive(FromPyObject)]
pub struct Class {
    background: bool,
    admitted_as_background: bool,
    billable: bool,
    on_demand: bool,
    recorded: Option<usize>,
    never_delayed: bool,
    never_throttled: bool,
    surge_exempt: bool,
    category: Option<u32>,
    on_demand_multiplier_pct: u32,
    workspace: Option<u32>,
}

pub fn kind(background: bool) -> Kind {
    if background { Kind::Background } else { Kind::Interactive }
}

impl From<&Class> for engine::Class {
    fn from(class: &Class) -> Self {
        Self {
            kind: kind(class.background),
            admitted_as: kind(class.admitted_as_background),
            billing: match (class.billable, class.on_demand) {
                (false, _) => Billing::Unbilled,
                (true, true) => Billing::OnDemand,
                (true, false) => Billing::Capacity,
            },
            recorded: class
                .recorded
                .map(|n| [Outcome::Ran, Outcome::Delayed, Outcome::Rejected][n]),
            never_delayed: class.never_delayed,
            never_throttled: class.never_throttled,
            surge_exempt: class.surge_exempt,
            category: class.category,
            on_demand_multiplier_pct: class.on_demand_multiplier_pct,
            workspace: class.workspace,
        }
    }
}

/// The scenario's own sections.
#[derive(FromPyObject)]
struct Surge {
    rejection_pct: f64,
    recovery_pct: f64,
}

#[derive(FromPyObject)]
struct WorkspaceLimit {
    daily_pct: f64,
    block_hours: Option<f64>,
}

#[derive(FromPyObject)]
struct Autoscale {
    up_above_pct: f64,
    up_after_minutes: f64,
    down_below_pct: f64,
    down_after_minutes: f64,
    cooldown_minutes: f64,
    lag_minutes: f64,
}

fn timepoints(minutes: f64) -> f64 {
    minutes * 60e6 / Timepoint(1).micros() as f64
}

#[derive(FromPyObject)]
pub struct Setup {
    cu: u32,
    changes: Vec<(i32, String, f64)>,
    surge_protection: Option<Surge>,
    workspace_limit: Option<WorkspaceLimit>,
    mission_critical: Vec<u32>,
    on_demand: Vec<(u32, Option<f64>)>,
    autoscale: Option<(u32, u32, Autoscale)>,
    span_micros: Option<(i64, i64)>,
    open_windows: Vec<(String, i32, u16, f64)>,
}

impl TryFrom<Setup> for engine::Setup {
    type Error = PyErr;

    fn try_from(mut setup: Setup) -> PyResult<Self> {
        setup.changes.sort_by_key(|&(at, ..)| at);
        let change = |(at, action, amount): (i32, String, f64)| {
            let action = match action.as_str() {
                "resize" => Action::Resize { cu: amount as u32 },
                "pause" => Action::Pause,
                "resume" => Action::Resume,
                "overage" => Action::OverageThreshold(units(amount)),
                "carryforward" => Action::Carryforward(units(amount)),
                "surge_protection" => Action::SurgeProtection(amount > 0.0),
                "recorded_stage" => Action::RecordedStage(engine::Stage::ALL[amount as usize]),
                _ => return Err(PyValueError::new_err(format!("unknown action {action}"))),
            };
            Ok(engine::Change { at: Timepoint(at), action })
        };
        let open_window =
            |(name, opens, length, cu_seconds): (String, _, _, f64)| engine::OpenWindow {
                kind: kind(name == "background"),
                window: engine::Window { opens: Timepoint(opens), length },
                cost: units((cu_seconds * 1000.0).round() / 1000.0),
            };
        Ok(Self {
            cu: setup.cu,
            changes: setup.changes.into_iter().map(change).collect::<PyResult<_>>()?,
            surge: (setup.surge_protection).map(|Surge { rejection_pct, recovery_pct }| {
                engine::Surge { rejection_pct, recovery_pct }
            }),
            workspace_limit: setup.workspace_limit.map(|limit| engine::WorkspaceLimit {
                daily_pct: limit.daily_pct,
                block_timepoints: limit
                    .block_hours
                    .map(|hours| timepoints(60.0 * hours).round_ties_even() as i32),
                mission_critical: setup.mission_critical,
            }),
            on_demand: (setup.on_demand.into_iter())
                .map(|(category, limit)| engine::OnDemand { category, limit: limit.map(units) })
                .collect(),
            autoscale: setup.autoscale.map(|(min_cu, max_cu, rule)| engine::Autoscale {
                min_cu,
                max_cu,
                up_above_pct: rule.up_above_pct,
                up_after: timepoints(rule.up_after_minutes).ceil() as i32,
                down_below_pct: rule.down_below_pct,
                down_after: timepoints(rule.down_after_minutes).ceil() as i32,
                cooldown: timepoints(rule.cooldown_minutes).ceil() as i32,
                lag: timepoints(rule.lag_minutes).ceil() as i32,
            }),
            span: (setup.span_micros)
                .map(|(first_micros, last_micros)| engine::Span { first_micros, last_micros }),
            open_windows: setup.open_windows.into_iter().map(open_window).collect(),
        })
    }
}

#[derive(FromPyObject)]
enum Codes<'py> {
    Narrow(Column<'py, u8>),
    Wide(Column<'py, u32>),
}

/// A dict, in which the optional columns may be missing.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Columns<'py> {
    ticks_per_second: i64,
    start: Column<'py, i64>,
    end: Column<'py, i64>,
    cu_seconds: Column<'py, f64>,
    profile: Codes<'py>,
    #[pyo3(default)]
    capacity: Option<Column<'py, u32>>,
    #[pyo3(default)]
    first_start: Option<Column<'py, i64>>,
    #[pyo3(default)]
    delay_seconds: Option<Column<'py, f64>>,
    #[pyo3(default)]
    filled_seconds: Option<Column<'py, f64>>,
    #[pyo3(default)]
    smoothing_start: Option<Column<'py, i64>>,
    #[pyo3(default)]
    smoothing_end: Option<Column<'py, i64>>,
    #[pyo3(default)]
    count: Option<Column<'py, i64>>,
}

#[derive(Default, FromPyObject)]
pub struct Lookups {
    class_of: Vec<Option<u32>>,
    ledger_of: Vec<u32>,
    #[pyo3(from_py_with = classes)]
    classes: Vec<engine::Class>,
}

impl Lookups {
    pub fn batches<'a>(&'a self, columns: &'a [Columns]) -> PyResult<Vec<engine::Batch<'a>>> {
        columns.iter().map(|each| each.batch(self)).collect()
    }
}

pub fn classes(list: &Bound<PyAny>) -> PyResult<Vec<engine::Class>> {
    Ok(list.extract::<Vec<Class>>()?.iter().map(Into::into).collect())
}

fn optional<'a, T: numpy::Element>(column: &'a Option<Column<T>>) -> PyResult<Option<&'a [T]>> {
    Ok(column.as_ref().map(Column::as_slice).transpose()?)
}

impl Columns<'_> {
    pub fn batch<'a>(&'a self, lookups: &'a Lookups) -> PyResult<engine::Batch<'a>> {
        Ok(engine::Batch {
            ticks_per_second: self.ticks_per_second,
            start: self.start.as_slice()?,
            end: self.end.as_slice()?,
            cu_seconds: self.cu_seconds.as_slice()?,
            profile: match &self.profile {
                Codes::Narrow(codes) => engine::Codes::Narrow(codes.as_slice()?),
                Codes::Wide(codes) => engine::Codes::Wide(codes.as_slice()?),
            },
            class_of: &lookups.class_of,
            classes: &lookups.classes,
            capacity: optional(&self.capacity)?,
            ledger_of: &lookups.ledger_of,
            first_start: optional(&self.first_start)?,
            delay_seconds: optional(&self.delay_seconds)?,
            filled_seconds: optional(&self.filled_seconds)?,
            smoothing: optional(&self.smoothing_start)?.zip(optional(&self.smoothing_end)?),
            count: optional(&self.count)?,
        })
    }
}
