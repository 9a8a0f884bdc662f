use fabcore_engine as engine;
use fabcore_engine::{Detail, Timepoint, Window, units};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::arguments::{Class, Rules, Setup, kind};
use crate::fold::Cells;
use crate::runs::{Runs, verdict_code};
use crate::threads::in_pool;

#[pyclass(module = "fabcore._native.engine")]
pub struct Ledger {
    rules: engine::Rules,
    ledger: Option<engine::Ledger>,
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("the ledger has finished")
}

#[pymethods]
impl Ledger {
    #[new]
    fn new(cells: &Cells, setup: Setup, rules: Rules) -> PyResult<Self> {
        let rules = rules.into();
        let ledger =
            engine::Ledger::new(cells.0.clone(), &setup.try_into()?, &rules, Detail::Timeline);
        Ok(Self { rules, ledger: Some(ledger) })
    }

    fn verdict(&mut self, timepoint: i32, class: Class) -> PyResult<u8> {
        let ledger = self.ledger.as_mut().ok_or_else(finished)?;
        // Callers step a little at a time, which takes less than handing the work to a thread.
        ledger.advance_to(Timepoint(timepoint + 1), &Default::default());
        Ok(verdict_code(Some(ledger.verdict(&(&class).into()))))
    }

    fn add(&mut self, background: bool, ends: i32, cu_seconds: f64) -> PyResult<()> {
        let ledger = self.ledger.as_mut().ok_or_else(finished)?;
        let (kind, ends) = (kind(background), Timepoint(ends));
        ledger.extend_to(ends);
        ledger.add(kind, Window::usual(&self.rules, kind, ends), units(cu_seconds));
        Ok(())
    }

    fn finish(&mut self, py: Python) -> PyResult<Runs> {
        let ledger = self.ledger.take().ok_or_else(finished)?;
        in_pool(py, |cancel| Runs(vec![ledger.finish(cancel)]))
    }
}
