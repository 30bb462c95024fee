//! What Apple's tools write.
