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

/// Files are read ahead while the rows before them are worked on. In one pool, each short call
/// would wait for a whole read to end.
#[derive(Clone, Copy)]
enum Pool {
    Working,
    Reading,
}

/// A forked process inherits a pool but not its threads, so each process makes its own.
fn pool(which: Pool) -> PyResult<Arc<ThreadPool>> {
    type Owned = Option<(u32, Arc<ThreadPool>)>;
    static POOLS: Mutex<[Owned; 2]> = Mutex::new([None, None]);
    let mut pools = POOLS.lock().expect("nothing panics while holding the lock");
    let current = &mut pools[which as usize];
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
    run(py, Pool::Working, work)
}

pub fn in_reading_pool<T: Send>(py: Python, read: impl FnOnce() -> T + Send) -> PyResult<T> {
    run(py, Pool::Reading, |_| read())
}

fn run<T: Send>(py: Python, which: Pool, work: impl FnOnce(&Cancel) -> T + Send) -> PyResult<T> {
    let (pool, cancel) = (pool(which)?, &Cancel::new(false));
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
