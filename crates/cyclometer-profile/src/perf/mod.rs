//! Linux's records, and the perf.data files that hold them.
