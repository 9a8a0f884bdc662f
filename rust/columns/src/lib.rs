//! Parquet, JSON and text as typed, coded columns. It knows nothing of Fabric.

mod chunks;
pub mod delimited;
mod distinct;
mod grouped;
pub mod ids;
pub mod json;
pub mod numbers;
pub mod odd_rows;
pub mod parquet;
mod repeated;
mod sampling;
pub mod sheets;
mod tidying;
pub mod times;

pub use distinct::distinct;
pub use grouped::distinct_by_code;
pub use repeated::repeated_rows;
pub use sampling::sampled;
pub use tidying::tidied;
