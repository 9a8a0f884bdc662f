use fabcore_engine as engine;
use numpy::{PyReadonlyArray1 as Column, PyReadonlyArray2};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Columns, Limits, Lookups};
use crate::runs::column;
use crate::threads::in_pool;

#[pyclass(module = "fabcore._native.engine")]
pub struct Fills(Option<engine::Fills>);

fn finished() -> PyErr {
    PyRuntimeError::new_err("the fills have been found")
}

#[pymethods]
impl Fills {
    #[new]
    fn new(limits: Limits, slices: PyReadonlyArray2<i64>) -> Self {
        let slices = slices.as_array().rows().into_iter().map(|row| (row[0], row[1])).collect();
        Self(Some(engine::Fills::new(limits.into(), slices)))
    }

    fn add(
        &mut self,
        batches: Vec<Columns>,
        likenesses: PyReadonlyArray2<u64>,
        is_rejected: Column<bool>,
    ) -> PyResult<bool> {
        let (lookups, likenesses) = (Lookups::default(), likenesses.as_array());
        let (batches, fills) = (lookups.batches(&batches)?, self.0.as_mut().ok_or_else(finished)?);
        let names = likenesses.rows().into_iter().map(|row| [row[0], row[1], row[2]]);
        let profiles: Vec<_> = names.zip(is_rejected.as_slice()?.iter().copied()).collect();
        in_pool(is_rejected.py(), |_| fills.add(&batches, &profiles).is_ok())
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fills = self.0.take().ok_or_else(finished)?;
        let (fills, table) = (in_pool(py, |_| fills.finish())?, PyDict::new(py));
        column(&table, "row", fills.iter().map(|fill| fill.row as i64))?;
        column(&table, "count", fills.iter().map(|fill| fill.count))?;
        column(&table, "cu_seconds", fills.iter().map(|fill| fill.cu_seconds))?;
        column(&table, "seconds", fills.iter().map(|fill| fill.seconds))?;
        column(&table, "matched", fills.iter().map(|fill| fill.is_matched))?;
        Ok(table)
    }
}

#[pyclass(module = "fabcore._native.engine")]
pub struct Activity {
    fast_below_micros: i64,
    limits: engine::Limits,
    activity: engine::Activity,
}

#[pymethods]
impl Activity {
    #[new]
    fn new(fast_below_micros: i64, limits: Limits) -> Self {
        Self { fast_below_micros, limits: limits.into(), activity: Default::default() }
    }

    fn add(
        &mut self,
        batches: Vec<Columns>,
        items: Column<u64>,
        is_rejected: Column<bool>,
        user_codes: Column<u32>,
        users: Column<u64>,
    ) -> PyResult<bool> {
        let lookups = Lookups::default();
        let (batches, users) =
            (lookups.batches(&batches)?, (user_codes.as_slice()?, users.as_slice()?));
        let pairs = items.as_slice()?.iter().zip(is_rejected.as_slice()?);
        let profiles: Vec<_> = pairs.map(|(&item, &is_rejected)| (item, is_rejected)).collect();
        in_pool(items.py(), |_| {
            self.activity.add(&batches, &profiles, users, self.fast_below_micros, &self.limits)
        })
    }

    fn totals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (items, table) = (in_pool(py, |_| self.activity.totals())?, PyDict::new(py));
        column(&table, "number", items.iter().map(|&(name, _)| name))?;
        column(&table, "cu_seconds", items.iter().map(|(_, item)| item.milli as f64 / 1000.0))?;
        column(&table, "operations", items.iter().map(|(_, item)| item.operations))?;
        column(&table, "users", items.iter().map(|(_, item)| i64::from(item.users)))?;
        column(&table, "first_hour", items.iter().map(|(_, item)| i64::from(item.first_hour)))?;
        column(&table, "last_hour", items.iter().map(|(_, item)| i64::from(item.last_hour)))?;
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
    count: Column<i64>,
) -> PyResult<Bound<'py, PyDict>> {
    let count = count.as_slice()?;
    let mut work: Vec<_> = limits_cu.into_iter().map(|limit| (Vec::new(), limit)).collect();
    let (start, end, cu_seconds) = (start.as_slice()?, end.as_slice()?, cu_seconds.as_slice()?);
    for (row, &group) in groups.as_slice()?.iter().enumerate() {
        let running = engine::Running {
            start: start[row],
            end: end[row],
            cu_seconds: cu_seconds[row],
            count: count[row],
        };
        work[group as usize].0.push(running);
    }
    let (peaks, table) = (in_pool(groups.py(), |_| engine::peaks(work))?, PyDict::new(groups.py()));
    column(&table, "operations", peaks.iter().map(|peak| peak.operations))?;
    column(&table, "cu_seconds", peaks.iter().map(|peak| peak.cu_seconds))?;
    column(&table, "peak_cu", peaks.iter().map(|peak| peak.cu))?;
    column(&table, "start", peaks.iter().map(|peak| peak.at_micros))?;
    column(&table, "extra_seconds", peaks.iter().map(|peak| peak.extra_seconds))?;
    Ok(table)
}
