//! Keeps a parser's panic on damaged data from ending the run.
//!
//! The PDB reader and the demanglers index and subtract by what they read.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static CONTAINING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps contained panics from being printed. The panic hook is the whole process's, so this is for a program
/// to call as it starts, and the library never does.
pub fn hush_contained_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !CONTAINING.get() {
            usual(panic);
        }
    }));
}

/// `None` if `work` panics. The caller must discard whatever `work` was changing.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    let outer = CONTAINING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CONTAINING.set(outer);
    result.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_none_and_later_ones_are_heard() {
        assert_eq!(contain(|| contain(|| -> u8 { panic!("damaged") })), Some(None));
        assert!(!CONTAINING.get());
    }
}
