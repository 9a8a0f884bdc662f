//! Parquet files as columns.

use std::path::PathBuf;
use std::sync::Arc;

use fabcore_columns::parquet::{self, Form, ParquetFile, Span, Stamp, Unreadable};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use super::Column;
use crate::threads::in_reading_pool;

type Pickled = Vec<(PathBuf, Stamp, usize, usize, usize)>;

fn os_error(Unreadable(path, reason): Unreadable) -> PyErr {
    PyOSError::new_err((0, reason, path.into_os_string()))
}

#[pyclass(module = "fabcore._native.columns", frozen)]
pub struct ParquetRun(parquet::Run);

#[pyfunction]
pub fn parquet_runs(py: Python, paths: Vec<PathBuf>, rows: usize) -> PyResult<Vec<ParquetRun>> {
    let runs = in_reading_pool(py, || parquet::runs(paths, rows.max(1)))?.map_err(os_error)?;
    Ok(runs.into_iter().map(ParquetRun).collect())
}

#[pymethods]
impl ParquetRun {
    #[new]
    fn new(spans: Pickled, offset: usize) -> Self {
        let span = |(path, stamp, group, offset, rows)| Span {
            file: Arc::new(ParquetFile::as_stamped(path, stamp)),
            group,
            offset,
            rows,
        };
        Self(parquet::Run { spans: spans.into_iter().map(span).collect(), offset })
    }

    fn __getnewargs__(&self) -> (Pickled, usize) {
        let plain = |s: &Span| (s.file.path.clone(), s.file.stamp, s.group, s.offset, s.rows);
        (self.0.spans.iter().map(plain).collect(), self.0.offset)
    }

    #[getter]
    fn offset(&self) -> usize {
        self.0.offset
    }

    #[getter]
    fn height(&self) -> usize {
        self.0.height()
    }

    #[getter]
    fn names(&self) -> PyResult<Vec<String>> {
        self.0.names().map_err(os_error)
    }

    fn head(&self, rows: usize) -> Self {
        Self(self.0.head(rows))
    }

    fn read(
        &self,
        py: Python,
        columns: Vec<(String, String)>,
    ) -> PyResult<Vec<(Vec<Column>, Option<Column>)>> {
        let with_form = |(name, form): (String, String)| match form.as_str() {
            "plain" => Ok((name, Form::Plain)),
            "coded" => Ok((name, Form::Coded)),
            "cheapest" => Ok((name, Form::Cheapest)),
            "hashed" => Ok((name, Form::Hashed)),
            _ => Err(PyValueError::new_err(form)),
        };
        let columns: Vec<_> = columns.into_iter().map(with_form).collect::<PyResult<_>>()?;
        let read = in_reading_pool(py, || self.0.read(&columns))?.map_err(os_error)?;
        let exported = |column: parquet::Column| {
            (column.chunks.into_iter().map(Column).collect(), column.dictionary.map(Column))
        };
        Ok(read.into_iter().map(exported).collect())
    }
}
