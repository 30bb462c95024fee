//! From registers and stack memory to return addresses.
