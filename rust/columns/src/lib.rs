//! Parquet, JSON and text as typed, coded columns. It knows nothing of Fabric.

mod chunks;
pub mod delimited;
mod distinct;
pub mod ids;
pub mod json;
pub mod numbers;
pub mod parquet;
mod repeated;
pub mod times;

pub use distinct::distinct;
pub use repeated::repeated_rows;
