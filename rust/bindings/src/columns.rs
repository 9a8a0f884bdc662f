use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::threads::in_pool;

#[pyfunction]
pub fn distinct<'py>(
    py: Python<'py>,
    hashes: Vec<PyReadonlyArray1<u64>>,
) -> PyResult<(Bound<'py, PyArray1<u32>>, Vec<usize>)> {
    let hashes: Vec<&[u64]> = hashes.iter().map(|h| h.as_slice()).collect::<Result<_, _>>()?;
    let codes = PyArray1::zeros(py, hashes.first().map_or(0, |column| column.len()), false);
    let mut writable = codes.readwrite();
    let target = writable.as_slice_mut()?;
    let first_rows = in_pool(py, |_| fabcore_columns::distinct(&hashes, target))?;
    Ok((codes, first_rows))
}
