//! Runs engine work on all cores, without the GIL, and stops it on Ctrl-C.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabcore_engine::Cancel;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// A forked process inherits the pool but not its threads, so each process makes its own.
fn pool() -> PyResult<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut current = POOL.lock().expect("nothing panics while holding the lock");
    if let Some((_, pool)) = current.as_ref().filter(|(owner, _)| *owner == std::process::id()) {
        return Ok(pool.clone());
    }
    let built = ThreadPoolBuilder::new().build();
    let pool = Arc::new(built.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    // Dropping an inherited pool would signal threads that do not exist here.
    std::mem::forget(current.replace((std::process::id(), pool.clone())));
    Ok(pool)
}

pub fn in_pool<T: Send>(py: Python, work: impl FnOnce(&Cancel) -> T + Send) -> PyResult<T> {
    let (pool, cancel) = (pool()?, &Cancel::new(false));
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            scope.spawn(move |_| drop(sender.send(work(cancel))));
            loop {
                match receiver.recv_timeout(SIGNAL_POLL) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| cancel.store(true, Ordering::Relaxed))?,
                    // The scope passes the worker's panic on in place of this.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("the engine stopped"));
                    }
                }
            }
        })
    })
}
