//! A profile with its symbols, and the ways to look at it.
