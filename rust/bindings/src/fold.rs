use std::sync::Arc;

use fabcore_engine as engine;
use fabcore_engine::{Kind, Timepoint};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arguments::{self, Columns, Lookups, Rules, Smoothing};
use crate::bad_input;
use crate::threads::in_pool;

#[pyclass(module = "fabcore._native.engine")]
pub struct Fold {
    smoothing: engine::Smoothing,
    fold: engine::Fold,
}

#[pymethods]
impl Fold {
    #[new]
    fn new(smoothing: Smoothing) -> Self {
        let smoothing = smoothing.into();
        Self { smoothing, fold: engine::Fold::new(smoothing) }
    }

    fn add(&mut self, py: Python, batches: Vec<Columns>, lookups: Lookups) -> PyResult<()> {
        let batches = lookups.batches(&batches)?;
        in_pool(py, |cancel| self.fold.add(&batches, cancel))?.map_err(bad_input)
    }

    fn finish(&mut self, py: Python, classes: &Bound<PyAny>) -> PyResult<Vec<Option<Cells>>> {
        let classes = arguments::classes(classes)?;
        let fold = std::mem::replace(&mut self.fold, engine::Fold::new(self.smoothing));
        let ledgers = in_pool(py, |cancel| fold.finish(&classes, cancel))?.map_err(bad_input)?;
        Ok(ledgers.into_iter().map(|cells| cells.map(|cells| Cells(Arc::new(cells)))).collect())
    }
}

#[pyclass(module = "fabcore._native.engine", frozen)]
pub struct Cells(pub Arc<engine::Cells>);

#[pymethods]
impl Cells {
    #[staticmethod]
    fn idle(first_micros: i64, last_micros: i64, rules: Rules) -> Self {
        let rules = engine::Rules::from(rules);
        let lengths = [rules.interactive_window, rules.background_window];
        Self(Arc::new(engine::Cells::idle(engine::Span { first_micros, last_micros }, lengths)))
    }

    #[staticmethod]
    fn plain(
        first: i32,
        cu_seconds: PyReadonlyArray2<f64>,
        smoothing: Smoothing,
    ) -> PyResult<Self> {
        let (mut times, mut costs, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
        for ((row, kind), &cost) in cu_seconds.as_array().indexed_iter() {
            if cost != 0.0 {
                times.push(Timepoint(first + row as i32).micros());
                costs.push(cost);
                kinds.push(kind as u8);
            }
        }
        let plain = |kind| engine::Class {
            kind,
            admitted_as: kind,
            on_demand_multiplier_pct: 100,
            ..Default::default()
        };
        let classes = [Kind::Interactive, Kind::Background].map(plain);
        let batch = engine::Batch {
            ticks_per_second: 1_000_000,
            start: &times,
            end: &times,
            cu_seconds: &costs,
            profile: engine::Codes::Narrow(&kinds),
            class_of: &[Some(0), Some(1)],
            classes: &classes,
            capacity: None,
            ledger_of: &[0],
            first_start: None,
            delay_seconds: None,
            filled_seconds: None,
            smoothing: None,
            count: None,
        };
        let mut fold = engine::Fold::new(smoothing.into());
        let folded =
            |cancel: &_| fold.add(&[batch], cancel).and_then(|()| fold.finish(&classes, cancel));
        let cells = in_pool(cu_seconds.py(), folded)?.map_err(bad_input)?.pop().flatten();
        Ok(Self(Arc::new(cells.ok_or_else(|| PyValueError::new_err("there is no work"))?)))
    }

    #[staticmethod]
    fn combined(py: Python, sums: Vec<Vec<(Py<Self>, f64)>>) -> PyResult<Vec<Self>> {
        let combine = |terms: &Vec<(Py<Self>, f64)>| {
            let terms: Vec<_> = terms.iter().map(|(cells, by)| (&*cells.get().0, *by)).collect();
            Self(Arc::new(engine::Cells::combined(&terms)))
        };
        in_pool(py, |_| sums.par_iter().map(combine).collect())
    }

    #[getter]
    fn cu_seconds(&self) -> f64 {
        engine::cu_seconds(self.0.cost())
    }

    fn demand<'py>(&self, py: Python<'py>, edges: Vec<i32>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let costs = self.0.demand(&edges.into_iter().map(Timepoint).collect::<Vec<_>>());
        costs.as_flattened().to_pyarray(py).reshape([costs.len(), 2])
    }

    fn drawn(&self, stretches: PyReadonlyArray2<f64>) -> Self {
        Self(Arc::new(self.0.drawn(&crate::futures::stretches(stretches.as_array()))))
    }

    fn falls_silent(&self, timepoints: i32) -> bool {
        self.0.falls_silent(timepoints)
    }

    #[getter]
    fn span_micros(&self) -> (i64, i64) {
        (self.0.span.first_micros, self.0.span.last_micros)
    }
}
