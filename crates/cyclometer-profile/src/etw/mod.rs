//! Event Tracing for Windows.
