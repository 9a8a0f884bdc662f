use fabcore_engine as engine;
use fabcore_engine::{Sum, Timepoint};
use numpy::PyReadonlyArray1 as Column;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Columns, Lookups, Smoothing};
use crate::bad_input;
use crate::runs::{Runs, column};
use crate::threads::in_pool;

const COUNTS: [(&str, Sum); 4] = [
    ("operations", Sum::Operations),
    ("delayed", Sum::Delayed),
    ("rejected", Sum::Rejected),
    ("measured", Sum::Measured),
];
const AMOUNTS: [(&str, Sum); 14] = [
    ("cu_seconds", Sum::Admitted),
    ("rejected_cu_seconds", Sum::TurnedAway),
    ("unbilled_cu_seconds", Sum::Unbilled),
    ("on_demand_cu_seconds", Sum::OnDemand),
    ("on_demand_weighted_cu_seconds", Sum::OnDemandWeighted),
    ("log_cost", Sum::LogCost),
    ("log_cost_squared", Sum::LogCostSquared),
    ("served_cu_seconds", Sum::Served),
    ("throttled_timepoints", Sum::ThrottledTimepoints),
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
        periods: Vec<(i32, i32)>,
        with_log_costs: bool,
    ) -> PyResult<Self> {
        let periods: Vec<_> = periods.iter().map(|&(a, b)| Timepoint(a)..Timepoint(b)).collect();
        let borrowed = runs.borrow();
        let own = borrowed.of_ledgers(&run_of_ledger);
        let tally = in_pool(runs.py(), |_| {
            engine::Tally::new(smoothing.into(), &own, &last_micros, &periods, with_log_costs)
        })?;
        Ok(Self { runs: runs.unbind(), run_of_ledger, tally: Some(tally) })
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

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let tally = self.tally.take().ok_or_else(finished)?;
        let lines = in_pool(py, |_| tally.finish())?;
        let table = PyDict::new(py);
        column(&table, "ledger", lines.iter().map(|line| line.ledger))?;
        column(&table, "name", lines.iter().map(|line| line.name))?;
        column(&table, "period", lines.iter().map(|line| i64::from(line.period)))?;
        for (name, sum) in COUNTS {
            column(&table, name, lines.iter().map(|line| line.sums[sum] as i64))?;
        }
        for (name, sum) in AMOUNTS {
            column(&table, name, lines.iter().map(|line| line.sums[sum]))?;
        }
        Ok(table)
    }
}
