use std::iter::repeat_n;
use std::sync::Arc;

use fabcore_engine as engine;
use fabcore_engine::{
    Billing, Detail, Run, Timeline, Timepoint, Units, Verdict, cu_seconds, units,
};
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arguments::{Columns, Lookups, Rules, Setup, Smoothing};
use crate::bad_input;
use crate::fold::Cells;
use crate::threads::in_pool;

#[pyclass(module = "fabcore._native.engine", frozen)]
pub struct Series(Arc<engine::Series>);

#[pymethods]
impl Series {
    #[new]
    fn new(timepoints: PyReadonlyArray1<i32>, cu_seconds: PyReadonlyArray2<f64>) -> Self {
        let mut series = engine::Series::default();
        for (&at, row) in timepoints.as_array().iter().zip(cu_seconds.as_array().rows()) {
            let [usage @ .., first, second, third, settled] =
                [0, 1, 2, 3, 4, 5].map(|n| units(row[n]));
            series.push(Timepoint(at), usage, [first, second, third], settled);
        }
        Self(Arc::new(series))
    }

    fn arrivals<'py>(
        &self,
        is_running: PyReadonlyArray1<'py, bool>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let rows = self.0.arrivals(is_running.as_slice()?);
        let costs: Vec<_> = rows.as_flattened().iter().map(|&cost| cu_seconds(cost)).collect();
        costs.into_pyarray(is_running.py()).reshape([rows.len(), 2])
    }

    fn paused(&self, pauses: Vec<(i32, i32)>, rules: Rules) -> Self {
        let pauses: Vec<_> = pauses.iter().map(|&(a, b)| Timepoint(a)..Timepoint(b)).collect();
        Self(Arc::new(self.0.paused(&pauses, &rules.into())))
    }
}

enum Source {
    Cells(Arc<engine::Cells>),
    Series(Arc<engine::Series>),
}

impl Source {
    fn address(&self) -> usize {
        match self {
            Self::Cells(cells) => Arc::as_ptr(cells).addr(),
            Self::Series(series) => Arc::as_ptr(series).addr(),
        }
    }
}

#[pyfunction]
pub fn run(
    py: Python,
    jobs: Vec<(Bound<PyAny>, Setup)>,
    rules: Rules,
    detail: &str,
) -> PyResult<Runs> {
    let rules = rules.into();
    let detail = match detail {
        "totals" => Detail::Totals,
        "episodes" => Detail::Episodes,
        _ => Detail::Timeline,
    };
    let job = |(source, setup): (Bound<PyAny>, Setup)| {
        let source = match source.cast::<Cells>() {
            Ok(cells) => Source::Cells(cells.get().0.clone()),
            Err(_) => Source::Series(source.cast::<Series>()?.get().0.clone()),
        };
        Ok((source, setup.try_into()?))
    };
    let jobs: Vec<(Source, engine::Setup)> = jobs.into_iter().map(job).collect::<PyResult<_>>()?;
    // The jobs of one source are replayed together, and put back in order afterwards.
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by_key(|&job| jobs[job].0.address());
    let together: Vec<_> =
        order.chunk_by(|&a, &b| jobs[a].0.address() == jobs[b].0.address()).collect();
    in_pool(py, |cancel| {
        let replay = |numbers: &[usize]| {
            let setups: Vec<_> = numbers.iter().map(|&job| &jobs[job].1).collect();
            let runs = match &jobs[numbers[0]].0 {
                Source::Cells(cells) => engine::sweep(cells, &setups, &rules, detail, cancel),
                Source::Series(series) => (setups.par_iter())
                    .map(|setup| series.replay(setup, &rules, detail, cancel))
                    .collect(),
            };
            numbers.iter().copied().zip(runs).collect::<Vec<_>>()
        };
        let mut runs: Vec<_> =
            together.into_par_iter().with_max_len(1).flat_map_iter(replay).collect();
        runs.sort_by_cached_key(|(job, _)| *job);
        Runs(runs.into_iter().map(|(_, run)| run).collect())
    })
}

/// The position in `fabcore._ledger.arguments.VERDICTS`.
pub fn verdict_code(verdict: Option<Verdict>) -> u8 {
    match verdict {
        None => 0,
        Some(Verdict::Ran) => 1,
        Some(Verdict::Delayed) => 2,
        Some(Verdict::Rejected(cause)) => 3 + cause as u8,
    }
}

pub fn column<'py, T: Element>(
    table: &Bound<'py, PyDict>,
    name: &str,
    values: impl Iterator<Item = T>,
) -> PyResult<()> {
    table.set_item(name, values.collect::<Vec<_>>().into_pyarray(table.py()))
}

const GAUGES: [&str; 3] = ["gauge_0", "gauge_1", "gauge_2"];
const PEAKS: [&str; 3] = [
    "peak_interactive_delay_pct",
    "peak_interactive_rejection_pct",
    "peak_background_rejection_pct",
];

pub fn totals_table<'py>(
    py: Python<'py>,
    totals: &[&engine::Totals],
) -> PyResult<Bound<'py, PyDict>> {
    let table = PyDict::new(py);
    let totals = || totals.iter();
    column(&table, "operations", totals().map(|t| t.operations as i64))?;
    column(&table, "delayed", totals().map(|t| t.delayed as i64))?;
    column(&table, "rejected", totals().map(|t| t.rejected as i64))?;
    column(&table, "admitted", totals().map(|t| cu_seconds(t.admitted)))?;
    column(&table, "unbilled", totals().map(|t| cu_seconds(t.unbilled)))?;
    column(&table, "on_demand", totals().map(|t| cu_seconds(t.on_demand)))?;
    let weighted = totals().map(|t| cu_seconds(t.on_demand_weighted_pct) / 100.0);
    column(&table, "on_demand_weighted", weighted)?;
    column(&table, "overage", totals().map(|t| cu_seconds(t.overage)))?;
    column(&table, "peak_overage", totals().map(|t| cu_seconds(t.peak_rolling_overage)))?;
    column(&table, "pause", totals().map(|t| cu_seconds(t.pause)))?;
    column(&table, "debt", totals().map(|t| cu_seconds(t.debt)))?;
    column(&table, "outstanding", totals().map(|t| cu_seconds(t.outstanding)))?;
    column(&table, "carryforward_left", totals().map(|t| cu_seconds(t.carryforward_left)))?;
    column(&table, "after_end_timepoints", totals().map(|t| t.throttled_after_end as i64))?;
    column(&table, "surge_timepoints", totals().map(|t| t.surge_timepoints as i64))?;
    column(&table, "paused_timepoints", totals().map(|t| t.paused_timepoints as i64))?;
    let throttled = totals().map(|t| t.stage_timepoints[1..].iter().sum::<u64>() as i64);
    column(&table, "throttled_timepoints", throttled)?;
    column(&table, "resizes", totals().map(|t| t.resizes as i64))?;
    column(&table, "cu_timepoints", totals().map(|t| t.cu_timepoints as i64))?;
    let first_throttled = totals().map(|t| t.first_throttled.unwrap_or(Timepoint::NEVER).0);
    column(&table, "first_throttled", first_throttled)?;
    for (gauge, name) in GAUGES.into_iter().enumerate() {
        column(&table, PEAKS[gauge], totals().map(|t| t.peak_gauges_pct[gauge]))?;
        let timepoints = totals().map(|t| t.stage_timepoints[gauge + 1] as i64);
        column(&table, &format!("{name}_timepoints"), timepoints)?;
    }
    Ok(table)
}

#[pyclass(module = "fabcore._native.engine")]
pub struct Runs(pub Vec<Run>);

pub fn minutes(timepoints: f64) -> f64 {
    timepoints * Timepoint(1).micros() as f64 / 60e6
}

type Figure<T> = fn(&engine::Totals) -> T;
type Pick = fn(&mut Timeline) -> &mut Vec<f64>;

impl Runs {
    pub fn of_ledgers(&self, run_of_ledger: &[Option<usize>]) -> Vec<Option<&Run>> {
        run_of_ledger.iter().map(|run| run.map(|number| &self.0[number])).collect()
    }

    /// Moves one column of every run's timeline into one array.
    fn take<'py, T: Element + Copy>(
        &mut self,
        py: Python<'py>,
        pick: impl Fn(&mut Timeline) -> &mut Vec<T>,
    ) -> PyResult<Bound<'py, PyArray1<T>>> {
        let take = |run: &mut Run| std::mem::take(pick(&mut run.timeline));
        let mut parts: Vec<Vec<T>> = self.0.iter_mut().map(take).collect();
        if parts.len() == 1 {
            return Ok(parts.remove(0).into_pyarray(py));
        }
        let joined = PyArray1::zeros(py, parts.iter().map(Vec::len).sum::<usize>(), false);
        let mut writable = joined.readwrite();
        let mut rest = writable.as_slice_mut()?;
        let target = |part: &Vec<T>| rest.split_off_mut(..part.len()).expect("the lengths add up");
        let targets: Vec<_> = parts.iter().map(target).collect();
        in_pool(py, |_| {
            targets.into_par_iter().zip(&parts).for_each(|(to, from)| to.copy_from_slice(from));
        })?;
        Ok(joined)
    }
}

#[pymethods]
impl Runs {
    fn totals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        totals_table(py, &self.0.iter().map(|run| &run.totals).collect::<Vec<_>>())
    }

    /// The totals in the summary's names and units.
    fn quantities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let table = self.totals(py)?;
        let totals = || self.0.iter().map(|run| &run.totals);
        let cu_hours: [(_, Figure<Units>); _] = [
            ("overage", |t| t.overage),
            ("peak_overage", |t| t.peak_rolling_overage),
            ("pause", |t| t.pause),
            ("on_demand", |t| t.on_demand),
            ("debt", |t| t.debt),
            ("outstanding", |t| t.outstanding),
        ];
        for (name, amount) in cu_hours {
            let hours = totals().map(|t| cu_seconds(amount(t)) / 3600.0);
            column(&table, &format!("{name}_cu_hours"), hours)?;
        }
        let weighted = totals().map(|t| cu_seconds(t.on_demand_weighted_pct) / 100.0 / 3600.0);
        column(&table, "on_demand_weighted_cu_hours", weighted)?;
        column(&table, "cu_seconds", totals().map(|t| cu_seconds(t.admitted + t.on_demand)))?;
        column(&table, "unbilled_cu_seconds", totals().map(|t| cu_seconds(t.unbilled)))?;
        let timepoints: [(_, Figure<u64>); _] = [
            ("interactive_delay", |t| t.stage_timepoints[1]),
            ("interactive_rejection", |t| t.stage_timepoints[2]),
            ("background_rejection", |t| t.stage_timepoints[3]),
            ("throttled", |t| t.stage_timepoints[1..].iter().sum()),
            ("throttled_after_end", |t| t.throttled_after_end),
            ("surge_protection", |t| t.surge_timepoints),
            ("paused", |t| t.paused_timepoints),
        ];
        for (name, count) in timepoints {
            column(&table, &format!("{name}_minutes"), totals().map(|t| minutes(count(t) as f64)))?;
        }
        Ok(table)
    }

    fn resizes(&self, run: usize) -> Vec<(i32, u32)> {
        self.0[run].resizes.iter().map(|&(at, cu)| (at.0, cu)).collect()
    }

    fn episodes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let table = PyDict::new(py);
        let each = || self.0.iter().flat_map(|run| &run.episodes);
        let runs = (0u32..).zip(&self.0).flat_map(|(n, run)| run.episodes.iter().map(move |_| n));
        column(&table, "run", runs)?;
        column(&table, "verdict", each().map(|e| verdict_code(Some(Verdict::Rejected(e.cause)))))?;
        column(&table, "subject", each().map(|e| e.subject.map_or(-1, i64::from)))?;
        column(&table, "start", each().map(|e| e.start.micros()))?;
        column(&table, "end", each().map(|e| e.end.micros()))?;
        column(&table, "minutes", each().map(|e| minutes((e.end - e.start).into())))?;
        column(&table, "delayed", each().map(|e| e.delayed as i64))?;
        column(&table, "rejected", each().map(|e| e.rejected as i64))?;
        column(&table, "stage", each().map(|e| e.worst_stage as u8))?;
        for (gauge, name) in PEAKS.into_iter().enumerate() {
            column(&table, name, each().map(|e| e.peak_gauges_pct[gauge]))?;
        }
        Ok(table)
    }

    fn take_timeline<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let timeline = PyDict::new(py);
        let runs = || self.0.iter();
        let numbers = (0u32..).zip(runs()).flat_map(|(n, run)| repeat_n(n, run.timepoints()));
        column(&timeline, "run", numbers)?;
        let micros = |run: &Run| {
            (run.first.0..run.first.0 + run.timepoints() as i32).map(|at| Timepoint(at).micros())
        };
        column(&timeline, "timepoint", runs().flat_map(micros))?;
        column(&timeline, "blocked_workspaces", runs().flat_map(Run::blocked_workspaces))?;
        column(&timeline, "stage", runs().flat_map(Run::stages).map(|stage| stage as u32))?;
        column(&timeline, "surge_protection", runs().flat_map(Run::surge_protection))?;
        column(&timeline, "paused", runs().flat_map(Run::paused))?;
        timeline.set_item("base_cu", self.take(py, |t| &mut t.base_cu)?)?;
        let amounts: [(_, Pick); _] = [
            ("interactive_cu_seconds", |t| &mut t.interactive),
            ("background_cu_seconds", |t| &mut t.background),
            ("utilization_pct", |t| &mut t.utilization_pct),
            ("carryforward_cu_seconds", |t| &mut t.carryforward),
            ("interactive_delay_pct", |t| &mut t.gauges_pct[0]),
            ("interactive_rejection_pct", |t| &mut t.gauges_pct[1]),
            ("background_rejection_pct", |t| &mut t.gauges_pct[2]),
            ("overage_cu_seconds", |t| &mut t.overage),
            ("pause_cu_seconds", |t| &mut t.pause),
        ];
        for (name, pick) in amounts {
            timeline.set_item(name, self.take(py, pick)?)?;
        }
        Ok(timeline)
    }

    fn trace<'py>(
        &self,
        py: Python<'py>,
        columns: Columns,
        lookups: Lookups,
        smoothing: Smoothing,
        run_of_ledger: Vec<Option<usize>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (batch, smoothing) = (columns.batch(&lookups)?, smoothing.into());
        let runs = self.of_ledgers(&run_of_ledger);
        let rows = in_pool(py, |_| engine::trace(batch, smoothing, &runs))?.map_err(bad_input)?;
        let table = PyDict::new(py);
        column(&table, "verdict", rows.iter().map(|row| verdict_code(row.verdict)))?;
        column(&table, "on_demand", rows.iter().map(|row| row.billing == Billing::OnDemand))?;
        column(&table, "opens", rows.iter().map(|row| row.window.opens.0))?;
        column(&table, "length", rows.iter().map(|row| i32::from(row.window.length)))?;
        column(&table, "closes", rows.iter().map(|row| row.closes.0))?;
        column(&table, "replayed_cu_seconds", rows.iter().map(|row| row.milli as f64 / 1000.0))?;
        column(&table, "billable", rows.iter().map(|row| row.billing != Billing::Unbilled))?;
        column(&table, "count", rows.iter().map(|row| row.count as i64))?;
        column(&table, "ledger", (0..batch.len()).map(|row| batch.ledger(row) as u32))?;
        column(&table, "start", batch.micros(batch.start).into_iter())?;
        column(&table, "end", batch.micros(batch.end).into_iter())?;
        Ok(table)
    }
}
