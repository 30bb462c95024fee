//! The views and exports, on synthetic profiles whose symbols are made up.

mod exports;
mod fixture;
mod sums;
mod text;
