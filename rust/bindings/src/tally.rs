use std::ops::Range;

use fabcore_engine as engine;
use fabcore_engine::{Sum, Timepoint};
use numpy::PyReadonlyArray1 as Column;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Columns, Lookups, Smoothing};
use crate::bad_input;
use crate::runs::{Runs, column, minutes};
use crate::threads::in_pool;

const COUNTS: [(&str, Sum); 4] = [
    ("operations", Sum::Operations),
    ("delayed", Sum::Delayed),
    ("rejected", Sum::Rejected),
    ("measured", Sum::Measured),
];
const AMOUNTS: [(&str, Sum); 13] = [
    ("cu_seconds", Sum::Admitted),
    ("rejected_cu_seconds", Sum::TurnedAway),
    ("unbilled_cu_seconds", Sum::Unbilled),
    ("on_demand_cu_seconds", Sum::OnDemand),
    ("on_demand_weighted_cu_seconds", Sum::OnDemandWeighted),
    ("log_cost", Sum::LogCost),
    ("log_cost_squared", Sum::LogCostSquared),
    ("served_cu_seconds", Sum::Served),
    ("usage_cu_seconds", Sum::Usage),
    ("carryforward_cu_seconds", Sum::Carryforward),
    ("overage_cu_seconds", Sum::Overage),
    ("pause_cu_seconds", Sum::Pause),
    ("debt_cu_seconds", Sum::Debt),
];

#[pyclass(module = "fabcore._native.engine")]
pub struct Tally {
    runs: Py<Runs>,
    run_of_ledger: Vec<Option<usize>>,
    periods: Vec<Range<Timepoint>>,
    tally: Option<engine::Tally>,
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("the tally has finished")
}

#[pymethods]
impl Tally {
    #[new]
    fn new(
        runs: Bound<Runs>,
        run_of_ledger: Vec<Option<usize>>,
        last_micros: Vec<i64>,
        smoothing: Smoothing,
        periods_micros: Vec<(i64, i64)>,
        shares: bool,
        log_costs: bool,
    ) -> PyResult<Self> {
        // An open end lies beyond all timepoints, but must still fit one.
        let timepoint = |micros: i64| Timepoint::holding(micros.clamp(-1 << 54, 1 << 54));
        let periods: Vec<_> =
            periods_micros.iter().map(|&(a, b)| timepoint(a)..timepoint(b)).collect();
        let borrowed = runs.borrow();
        let own = borrowed.of_ledgers(&run_of_ledger);
        let last_micros: Vec<_> =
            run_of_ledger.iter().map(|run| run.map_or(0, |n| last_micros[n])).collect();
        let tally = in_pool(runs.py(), |_| {
            engine::Tally::new(
                smoothing.into(),
                &own,
                &last_micros,
                &periods,
                engine::Details { shares, log_costs },
            )
        })?;
        Ok(Self { runs: runs.unbind(), run_of_ledger, periods, tally: Some(tally) })
    }

    fn add(
        &mut self,
        py: Python,
        batches: Vec<Columns>,
        lookups: Lookups,
        codes: Column<u32>,
        names: Column<u64>,
    ) -> PyResult<()> {
        let batches = lookups.batches(&batches)?;
        let (tally, runs) = (self.tally.as_mut().ok_or_else(finished)?, self.runs.borrow(py));
        let runs = runs.of_ledgers(&self.run_of_ledger);
        let named = (codes.as_slice()?, names.as_slice()?);
        in_pool(py, |cancel| tally.add(&batches, &runs, named, cancel))?.map_err(bad_input)
    }

    fn finish<'py>(
        &mut self,
        py: Python<'py>,
        series_runs: Vec<usize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let tally = self.tally.take().ok_or_else(finished)?;
        let mut lines = in_pool(py, |_| tally.finish())?;
        for line in &mut lines {
            line.ledger = self.run_of_ledger[line.ledger as usize].expect("it has verdicts") as u32;
        }
        for run in series_runs {
            lines.extend(engine::Tally::of_series(
                run as u32,
                &self.runs.borrow(py).0[run],
                &self.periods,
            ));
        }
        let table = PyDict::new(py);
        column(&table, "run", lines.iter().map(|line| line.ledger))?;
        column(&table, "name", lines.iter().map(|line| line.name))?;
        column(&table, "period", lines.iter().map(|line| i64::from(line.period)))?;
        for (name, sum) in COUNTS {
            column(&table, name, lines.iter().map(|line| line.sums[sum] as i64))?;
        }
        let throttled = lines.iter().map(|line| minutes(line.sums[Sum::ThrottledTimepoints]));
        column(&table, "throttled_minutes", throttled)?;
        for (name, sum) in AMOUNTS {
            column(&table, name, lines.iter().map(|line| line.sums[sum]))?;
        }
        Ok(table)
    }
}
