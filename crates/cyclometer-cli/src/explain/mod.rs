//! The profiling pass that follows a comparison, and names the lines behind a change.
