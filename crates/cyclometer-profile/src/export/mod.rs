//! Formats for other tools.
