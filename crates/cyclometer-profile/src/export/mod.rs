//! A view in the formats of other tools. Each gives the whole document, with names escaped as it needs.

mod firefox;
pub mod flame;
mod folded;
pub mod page;
mod pprof;
mod svg;

pub use firefox::firefox;
pub use folded::{Measure, folded, skew_by_samples};
pub use pprof::pprof;
pub use svg::svg;
