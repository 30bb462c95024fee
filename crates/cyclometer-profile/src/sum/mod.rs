//! From a stream of records to a profile.

mod interner;
mod ranges;
mod spaces;
mod summer;
#[cfg(test)]
mod tests;
mod threads;
mod warnings;

pub use spaces::AddressSpaces;
pub use summer::{OFF_CPU, Summer};
