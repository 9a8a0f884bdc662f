//! Columns cross in place, through Arrow's C interface or as numpy arrays.

pub mod parquet;
pub mod text;

use arrow_array::ffi::to_ffi;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{Array, ArrayRef, Int32Array, StringViewArray, UInt64Array};
use arrow_schema::ArrowError;
use fabcore_columns::{ids, json};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};

use crate::threads::{in_pool, in_reading_pool};

type Numpy<'py, T> = Bound<'py, PyArray1<T>>;

fn arrow_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn chunks(series: &Bound<PyAny>) -> PyResult<Vec<ArrayRef>> {
    let capsule = series.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast().as_ptr();
    // SAFETY: a capsule of that name holds a stream, which its consumer may move out.
    let reader = unsafe { ArrayStreamReader::from_raw(stream) };
    reader.and_then(Iterator::collect).map_err(arrow_error)
}

fn typed<A: Array + Clone + 'static>(series: &Bound<PyAny>) -> PyResult<Vec<A>> {
    let all: Option<_> =
        chunks(series)?.iter().map(|c| c.as_any().downcast_ref().cloned()).collect();
    all.ok_or_else(|| PyTypeError::new_err("the column has another type"))
}

/// Returns an array with a value for each row of `column`, and what `work` says on filling it.
fn per_row<'py, T: Element + Send, R: Send>(
    py: Python<'py>,
    column: &[impl Array],
    work: impl FnOnce(&mut [T]) -> R + Send,
) -> PyResult<(Numpy<'py, T>, R)> {
    let array = PyArray1::zeros(py, column.iter().map(Array::len).sum::<usize>(), false);
    let mut writable = array.readwrite();
    let target = writable.as_slice_mut()?;
    let said = in_pool(py, |_| work(target))?;
    Ok((array, said))
}

#[pyfunction]
pub fn distinct<'py>(
    py: Python<'py>,
    columns: Vec<Bound<PyAny>>,
) -> PyResult<(Numpy<'py, u32>, Vec<usize>)> {
    let columns: Vec<_> = columns.iter().map(chunks).collect::<PyResult<_>>()?;
    let first = columns.first().map_or(&[][..], Vec::as_slice);
    per_row(py, first, |codes| fabcore_columns::distinct(&columns, codes))
}

#[pyfunction]
pub fn repeated_rows<'py>(hashes: &Bound<'py, PyAny>) -> PyResult<Numpy<'py, i64>> {
    let (py, column) = (hashes.py(), typed::<UInt64Array>(hashes)?);
    let chunks: Vec<&[u64]> = column.iter().map(|chunk| &chunk.values()[..]).collect();
    Ok(in_pool(py, |_| fabcore_columns::repeated_rows(&chunks))?.into_pyarray(py))
}

#[pyfunction]
pub fn distinct_by_code<'py>(
    codes: PyReadonlyArray1<'py, u32>,
    columns: Vec<Bound<PyAny>>,
) -> PyResult<Vec<Numpy<'py, i64>>> {
    let columns: Vec<Vec<Int32Array>> = columns.iter().map(typed).collect::<PyResult<_>>()?;
    let mut parts = Vec::new();
    for column in &columns {
        let mut rest = codes.as_slice()?;
        for chunk in column {
            let own = rest.split_off(..chunk.len()).expect("every row has a code");
            parts.push((own, &chunk.values()[..]));
        }
    }
    let groups = in_pool(codes.py(), |_| fabcore_columns::distinct_by_code(&parts))?;
    Ok(groups.into_iter().map(|own| own.into_pyarray(codes.py())).collect())
}

#[pyfunction]
pub fn sampled_rows(micros: Vec<i64>, series: Vec<u64>) -> PyResult<Vec<bool>> {
    if micros.len() != series.len() {
        return Err(PyValueError::new_err("the columns differ in length"));
    }
    Ok(fabcore_columns::sampled(&micros, &series))
}

#[pyfunction]
pub fn id_hashes<'py>(ids: &Bound<'py, PyAny>) -> PyResult<Numpy<'py, u64>> {
    let column: Vec<StringViewArray> = typed(ids)?;
    Ok(in_pool(ids.py(), |_| ids::hashes(&column))?.into_pyarray(ids.py()))
}

#[pyfunction]
pub fn are_plain_ids<'py>(ids: &Bound<'py, PyAny>) -> PyResult<Numpy<'py, bool>> {
    let column: Vec<StringViewArray> = typed(ids)?;
    Ok(in_pool(ids.py(), |_| ids::are_plain(&column))?.into_pyarray(ids.py()))
}

#[pyfunction]
pub fn json_depth(py: Python, text: &[u8]) -> usize {
    py.detach(|| json::depth(text))
}

#[pyclass(frozen)]
pub struct Pulled(json::Pulled);

#[pymethods]
impl Pulled {
    #[getter]
    fn count(&self) -> usize {
        self.0.count
    }

    #[getter]
    fn taken<'py>(&self, py: Python<'py>) -> Numpy<'py, u32> {
        PyArray1::from_slice(py, &self.0.taken)
    }

    #[getter]
    fn others(&self) -> &[(usize, Vec<u8>)] {
        &self.0.others
    }

    #[getter]
    fn columns(&self) -> Vec<(usize, Column)> {
        self.0.columns.iter().map(|(field, array)| (*field, Column(array.clone()))).collect()
    }

    #[getter]
    fn unasked(&self) -> &[String] {
        &self.0.unasked
    }
}

/// Columns leave one by one, since polars keeps a whole table for as long as any of its columns.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct Column(ArrayRef);

#[pymethods]
impl Column {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let (array, schema) = to_ffi(&self.0.to_data()).map_err(arrow_error)?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }
}

#[pyfunction]
pub fn pull_json(
    texts: &Bound<PyAny>,
    fields: Vec<String>,
    fewest_fields: usize,
    max_depth: usize,
) -> PyResult<Pulled> {
    let request = json::Request { fields, fewest_fields, max_depth };
    if let Ok(lines) = texts.cast::<PyBytes>() {
        let data = lines.as_bytes();
        return in_reading_pool(texts.py(), || Pulled(json::pull_lines(data, &request)));
    }
    let cells = typed(texts)?;
    in_reading_pool(texts.py(), || Pulled(json::pull_cells(&cells, &request)))
}
