//! Sampling on this machine.
