//! Work on whole columns that knows nothing of Fabric.

mod distinct;

pub use distinct::distinct;
