//! Paired comparisons and their verdicts. This crate serves cyclometer's own, and has no stable API.
//!
//! ```text
//! Criteria ──rule──► Trial ──pairs of values──► Figure ──► Entry ──► Comparison ──► table, JSON, status
//! ```
//!
//! Whoever drives a comparison runs the two sides in the order that [`Dice`] gives, and offers a
//! [`Trial`] one pair of values for each fresh pair of processes.

mod change;
mod comparison;
mod criteria;
mod dice;
mod figure;
mod gate;
mod json;
pub mod placement;
mod ranks;
mod sheet;
mod trial;

pub use change::{Change, Fraction, Verdict};
pub use comparison::{Comparison, Entry, Layout, Status};
pub use criteria::{Criteria, INSTRUCTIONS, Limit, Rule, TIME};
pub use dice::Dice;
pub use figure::{Basis, Figure};
pub use ranks::median;
pub use trial::Trial;
