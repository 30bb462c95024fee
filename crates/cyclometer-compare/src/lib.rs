//! Paired comparisons and their verdicts. This crate serves cyclometer's own, and has no stable API.
