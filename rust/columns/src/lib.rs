//! Work on whole columns that knows nothing of Fabric.

mod chunks;
mod distinct;
pub mod json;
mod medians;
mod quoting;
mod repeated;
mod text;

pub use distinct::distinct;
pub use medians::Groups;
pub use quoting::{Quoting, count_lines, quoting};
pub use repeated::repeated;
pub use text::{byte_classes, iso_times};
