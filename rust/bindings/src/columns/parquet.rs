//! Parquet files as columns.

use std::path::PathBuf;

use fabcore_columns::parquet::{self, Form, Span, Unreadable};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use super::Column;
use crate::threads::in_pool;

#[pyclass(frozen)]
pub struct ParquetFile(parquet::ParquetFile);

#[pymethods]
impl ParquetFile {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| parquet::ParquetFile::open(path)).map(Self).map_err(PyOSError::new_err)
    }

    #[getter]
    fn group_rows(&self) -> Vec<usize> {
        self.0.group_rows()
    }

    #[getter]
    fn types(&self) -> Vec<(String, String)> {
        self.0.fields.iter().map(|f| (f.name.clone(), f.data_type.to_string())).collect()
    }

    fn empty(&self, name: &str) -> Option<Column> {
        self.0.fields.iter().rfind(|field| field.name == name).map(|field| Column(field.empty()))
    }
}

#[pyfunction]
pub fn read_parquet(
    py: Python,
    spans: Vec<(Bound<ParquetFile>, usize, usize, usize)>,
    columns: Vec<(String, String)>,
) -> PyResult<Vec<(Vec<Column>, Option<Column>)>> {
    let spans: Vec<Span> = (spans.iter())
        .map(|&(ref file, group, offset, rows)| Span { file: &file.get().0, group, offset, rows })
        .collect();
    let with_form = |(name, form): (String, String)| match form.as_str() {
        "plain" => Ok((name, Form::Plain)),
        "coded" => Ok((name, Form::Coded)),
        "hashed" => Ok((name, Form::Hashed)),
        _ => Err(PyValueError::new_err(form)),
    };
    let columns: Vec<_> = columns.into_iter().map(with_form).collect::<PyResult<_>>()?;
    let read = in_pool(py, |_| parquet::read(&spans, &columns))?
        .map_err(|Unreadable(span, reason)| PyOSError::new_err((0, reason, span)))?;
    let exported = |column: parquet::Column| {
        (column.chunks.into_iter().map(Column).collect(), column.dictionary.map(Column))
    };
    Ok(read.into_iter().map(exported).collect())
}
