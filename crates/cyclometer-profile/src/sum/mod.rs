//! From a stream of records to a profile.
