use fabcore_engine as engine;
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1 as Column, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Columns, Lookups};
use crate::runs::column;
use crate::threads::in_pool;

#[pyclass(module = "fabcore._native.engine")]
pub struct Samples(engine::Samples);

#[pymethods]
impl Samples {
    #[new]
    fn new() -> Self {
        Self(Default::default())
    }

    fn add(&mut self, py: Python, batches: Vec<Columns>, names: Lookups) -> PyResult<()> {
        let batches = names.batches(&batches)?;
        in_pool(py, |_| self.0.add(&batches))
    }

    fn medians<'py>(
        &self,
        py: Python<'py>,
        groups: Vec<Vec<u32>>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let medians = in_pool(py, |_| self.0.medians(&groups))?;
        medians.as_flattened().to_pyarray(py).reshape([groups.len(), 2])
    }
}

#[pyclass(module = "fabcore._native.engine")]
pub struct Activity {
    fast_below_micros: i64,
    activity: engine::Activity,
}

#[pymethods]
impl Activity {
    #[new]
    fn new(fast_below_micros: i64) -> Self {
        Self { fast_below_micros, activity: Default::default() }
    }

    fn add(&mut self, batches: Vec<Columns>, items: Lookups, users: Column<u32>) -> PyResult<()> {
        let (py, batches, users) = (users.py(), items.batches(&batches)?, users.as_slice()?);
        in_pool(py, |_| self.activity.add(&batches, users, self.fast_below_micros))
    }

    fn totals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (items, table) = (in_pool(py, |_| self.activity.totals())?, PyDict::new(py));
        column(&table, "cu_seconds", items.iter().map(|item| item.milli as f64 / 1000.0))?;
        column(&table, "operations", items.iter().map(|item| item.operations))?;
        column(&table, "users", items.iter().map(|item| i64::from(item.users)))?;
        column(&table, "first_hour", items.iter().map(|item| i64::from(item.first_hour)))?;
        column(&table, "last_hour", items.iter().map(|item| i64::from(item.last_hour)))?;
        Ok(table)
    }

    fn fast<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (table, rows) = (PyDict::new(py), || self.activity.fast());
        column(&table, "number", rows().map(|row| row.0))?;
        column(&table, "hour", rows().map(|row| row.1))?;
        column(&table, "operations", rows().map(|row| row.2))?;
        column(&table, "micros", rows().map(|row| row.3))?;
        Ok(table)
    }
}

#[pyfunction]
pub fn peaks<'py>(
    groups: Column<'py, u32>,
    limits_cu: Vec<f64>,
    start: Column<i64>,
    end: Column<i64>,
    cu_seconds: Column<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let mut work: Vec<_> = limits_cu.into_iter().map(|limit| (Vec::new(), limit)).collect();
    let (start, end, cu_seconds) = (start.as_slice()?, end.as_slice()?, cu_seconds.as_slice()?);
    for (row, &group) in groups.as_slice()?.iter().enumerate() {
        let running =
            engine::Running { start: start[row], end: end[row], cu_seconds: cu_seconds[row] };
        work[group as usize].0.push(running);
    }
    let (peaks, table) = (in_pool(groups.py(), |_| engine::peaks(work))?, PyDict::new(groups.py()));
    column(&table, "peak_cu", peaks.iter().map(|peak| peak.cu))?;
    column(&table, "start", peaks.iter().map(|peak| peak.at_micros))?;
    column(&table, "extra_seconds", peaks.iter().map(|peak| peak.extra_seconds))?;
    Ok(table)
}
