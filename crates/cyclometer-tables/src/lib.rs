//! Vendors' event tables, as they are published. This crate serves cyclometer's own, and has no stable API.
