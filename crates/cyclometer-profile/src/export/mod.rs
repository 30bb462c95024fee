//! A view in the formats of other tools. Each gives the whole document, with names escaped as it needs.

pub mod flame;
mod folded;
mod pprof;
mod svg;

pub use folded::{Measure, folded, skew_by_samples};
pub use pprof::pprof;
pub use svg::svg;
