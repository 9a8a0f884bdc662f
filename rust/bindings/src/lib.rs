//! Converts columns and errors between Python and the engine. `_engine.pyi` documents it.

mod arguments;
mod fold;
mod runs;
mod stepping;
mod threads;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

// The system allocator hands a replay's tables back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(_engine, BadInput, PyValueError);

fn bad_input(error: fabcore_engine::BadInput) -> PyErr {
    BadInput::new_err(format!("{error:?}"))
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::{
        BadInput,
        fold::{Cells, Fold, distinct},
        runs::{Runs, Series, run},
        stepping::Ledger,
    };
}
