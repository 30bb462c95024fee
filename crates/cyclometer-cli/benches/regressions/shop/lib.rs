//! The back office of a small shop. It is synthetic, and exists to be made slower.

pub mod orders;
pub mod search;
pub mod stock;
pub mod wire;
