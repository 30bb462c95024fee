//! What Apple's tools write, and the driving of `xctrace`.

mod frames;
pub mod instruments;
pub mod sample;
pub mod xctrace;
