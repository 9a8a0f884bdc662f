//! Converts columns and errors between Python and Rust. The stubs in `_native/` document it.

mod arguments;
mod columns;
mod fold;
mod futures;
mod runs;
mod stepping;
mod survey;
mod tally;
mod threads;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

// The system allocator hands a replay's tables back to the kernel, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(engine, BadInput, PyValueError);

fn bad_input(error: fabcore_engine::BadInput) -> PyErr {
    BadInput::new_err(format!("{error:?}"))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pyo3::pymodule]
    mod engine {
        #[pymodule_export]
        use crate::{
            BadInput,
            fold::{Cells, Fold},
            futures::run_futures,
            runs::{Runs, Series, run},
            stepping::Ledger,
            survey::{Activity, Fills, peaks},
            tally::Tally,
        };
    }

    #[pyo3::pymodule]
    mod columns {
        #[pymodule_export]
        use crate::columns::{
            Pulled, are_plain_ids, distinct, distinct_by_code, id_hashes, json_depth,
            parquet::{ParquetRun, parquet_runs},
            pull_json, repeated_rows, sampled_rows,
            text::{
                Numbers, Split, Times, odd_row, read_numbers, read_times, sheet_extent, split_rows,
                suspect_rows, tidied,
            },
        };
    }
}
