//! Delimited text as columns, and columns of text as times and numbers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::{StringViewArray, UInt32Array};
use fabcore_columns::times::Order;
use fabcore_columns::{delimited, numbers, odd_rows, sheets, times};
use pyo3::prelude::*;

use super::{Column, typed};
use crate::threads::{in_pool, in_reading_pool};

const MARKS: [&str; 2] = ["point", "comma"];
const ORDERS: [(&str, Order); 3] =
    [("dmy", Order::DayFirst), ("mdy", Order::MonthFirst), ("ymd", Order::YearFirst)];

#[pyclass(frozen, get_all)]
pub struct Times {
    micros: Column,
    is_local: Option<Column>,
    order: Option<&'static str>,
    lacks_seconds: bool,
    lacks_clock: bool,
    problem: Option<(usize, &'static str)>,
}

#[pyfunction]
pub fn read_times(text: &Bound<PyAny>, order: Option<&str>) -> PyResult<Times> {
    let column: Vec<StringViewArray> = typed(text)?;
    let given = ORDERS.iter().find(|known| Some(known.0) == order).map(|known| known.1);
    let read = in_pool(text.py(), |_| times::read(&column, given))?;
    let code = |problem| match problem {
        times::Problem::NoTime => "no_time",
        times::Problem::OtherOrder => "other_order",
        times::Problem::DayOrMonthFirst => "day_or_month_first",
        times::Problem::DayOrYearFirst => "day_or_year_first",
    };
    Ok(Times {
        micros: Column(Arc::new(read.micros)),
        is_local: read.is_local.map(|flags| Column(Arc::new(flags))),
        order: ORDERS.iter().find(|known| Some(known.1) == read.order).map(|known| known.0),
        lacks_seconds: read.lacks_seconds,
        lacks_clock: read.lacks_clock,
        problem: read.problem.map(|(row, problem)| (row, code(problem))),
    })
}

#[pyclass(frozen, get_all)]
pub struct Numbers {
    values: HashMap<&'static str, Column>,
    /// The marks that some cell needs, in the order of the first such cells.
    proven: Vec<&'static str>,
    first_misfit: HashMap<&'static str, Option<usize>>,
}

#[pyfunction]
pub fn read_numbers(text: &Bound<PyAny>, percent_sign: Option<f64>) -> PyResult<Numbers> {
    let column: Vec<StringViewArray> = typed(text)?;
    let read = in_pool(text.py(), |_| numbers::read(&column, percent_sign))?;
    let proofs = read.first_proof.into_iter().zip(MARKS);
    let by_row: BTreeMap<_, _> = proofs.filter_map(|(row, mark)| Some((row?, mark))).collect();
    Ok(Numbers {
        values: MARKS.into_iter().zip(read.values.map(|own| Column(Arc::new(own)))).collect(),
        proven: by_row.into_values().collect(),
        first_misfit: MARKS.into_iter().zip(read.first_misfit).collect(),
    })
}

#[pyclass(frozen, get_all)]
pub struct Split {
    columns: Vec<Column>,
    rows: Column,
    widths: Column,
    count: usize,
    end: usize,
    problem: Option<(&'static str, usize, String)>,
}

#[pyfunction]
pub fn split_rows(
    py: Python,
    data: &[u8],
    separator: u8,
    width: usize,
    is_last: bool,
) -> PyResult<Split> {
    let layout = delimited::Layout { separator, width, is_last };
    let table = in_reading_pool(py, || delimited::split(data, layout))?;
    Ok(Split {
        columns: table.columns.into_iter().map(Column).collect(),
        rows: Column(Arc::new(UInt32Array::from(table.rows))),
        widths: Column(Arc::new(UInt32Array::from(table.widths))),
        count: table.count,
        end: table.end,
        problem: table.problem.map(|problem| match problem {
            delimited::Problem::Quoting => ("quoting", 0, String::new()),
            delimited::Problem::ExtraCell(cells, text) => ("extra_cell", cells, text),
            delimited::Problem::Encoding => ("encoding", 0, String::new()),
        }),
    })
}

#[pyfunction]
pub fn tidied(text: &Bound<PyAny>) -> PyResult<Option<Column>> {
    let column: Vec<StringViewArray> = typed(text)?;
    Ok(text.py().detach(|| fabcore_columns::tidied(&column)).map(|own| Column(Arc::new(own))))
}

fn whole_columns(columns: &[Bound<PyAny>]) -> PyResult<Vec<StringViewArray>> {
    let whole = |column: &Bound<PyAny>| {
        let mut chunks: Vec<StringViewArray> = typed(&column.call_method0("rechunk")?)?;
        Ok(chunks.pop().unwrap_or_else(|| StringViewArray::new_null(0)))
    };
    columns.iter().map(whole).collect()
}

#[pyfunction]
pub fn suspect_rows(py: Python, text: Vec<Bound<PyAny>>, header: &str) -> PyResult<Vec<usize>> {
    let columns = whole_columns(&text)?;
    Ok(py.detach(|| odd_rows::suspects(&columns, header)))
}

#[pyfunction]
pub fn odd_row(cells: Vec<Option<String>>, headers: Vec<String>) -> Option<&'static str> {
    odd_rows::what(&cells.iter().map(|c| c.as_deref().unwrap_or("")).collect::<Vec<_>>(), &headers)
}

#[pyfunction]
pub fn sheet_extent(py: Python, xml: &[u8]) -> (u64, u64) {
    py.detach(|| sheets::extent(xml))
}
