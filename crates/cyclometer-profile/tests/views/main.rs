//! The views and exports, on synthetic profiles whose symbols are made up.

mod causes;
mod exports;
mod fixture;
mod sums;
mod text;
