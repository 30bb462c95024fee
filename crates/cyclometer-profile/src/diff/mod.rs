//! Which lines a change in cost is due to.

mod outcome;
mod side;

pub use outcome::{
    Call, CallNode, CallTree, Cause, Difference, Edit, HotSpots, Interval, LineCost, SourceText,
};
pub use side::{Measure, Project, Round, Side};
