//! Saved recordings, recognised by their content.
