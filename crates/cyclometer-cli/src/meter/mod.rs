//! What one iteration of a benchmark costs, by call stack, measured from outside its executable.
