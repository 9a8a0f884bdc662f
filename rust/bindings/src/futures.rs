use fabcore_engine as engine;
use fabcore_engine::{Stretch, Timepoint};
use numpy::PyReadonlyArray2;
use numpy::ndarray::{ArrayView1, ArrayView2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arguments::{Rules, Setup};
use crate::fold::Cells;
use crate::runs::totals_table;
use crate::threads::in_pool;

pub fn stretches(rows: ArrayView2<f64>) -> Vec<Stretch> {
    let stretch = |row: ArrayView1<f64>| Stretch {
        source: Timepoint(row[0] as i32)..Timepoint(row[1] as i32),
        shift: row[2] as i32,
        scale: [row[3], row[4]],
    };
    rows.rows().into_iter().map(stretch).collect()
}

/// The sixth column names each stretch's layer.
fn in_layers(rows: ArrayView2<f64>) -> Vec<(usize, Stretch)> {
    rows.column(5).iter().map(|&layer| layer as usize).zip(stretches(rows)).collect()
}

#[pyfunction]
pub fn run_futures<'py>(
    py: Python<'py>,
    layers: Vec<Py<Cells>>,
    futures: Vec<PyReadonlyArray2<f64>>,
    setups: Vec<Setup>,
    marks: Vec<i32>,
    rules: Rules,
) -> PyResult<Bound<'py, PyDict>> {
    let layers: Vec<_> = layers.iter().map(|cells| &*cells.get().0).collect();
    let futures: Vec<_> = futures.iter().map(|rows| in_layers(rows.as_array())).collect();
    let setups: Vec<engine::Setup> =
        setups.into_iter().map(TryInto::try_into).collect::<PyResult<_>>()?;
    let (setups, rules): (Vec<_>, engine::Rules) = (setups.iter().collect(), rules.into());
    let marks: Vec<_> = marks.into_iter().map(Timepoint).collect();
    let totals: Vec<_> = in_pool(py, |cancel| {
        let run = |future: &Vec<(usize, Stretch)>| {
            let cells = engine::Cells::drawn_from(&layers, future);
            engine::totals_at(&marks, &cells.into(), &setups, &rules, cancel)
        };
        futures.par_iter().with_max_len(1).flat_map_iter(run).collect()
    })?;
    totals_table(py, &totals.iter().flatten().collect::<Vec<_>>())
}
