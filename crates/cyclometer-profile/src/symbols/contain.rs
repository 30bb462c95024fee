//! Keeps a parser's panic on damaged data from ending the run.
//!
//! The PDB reader and the demanglers index and subtract by what they read.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CONTAINING: Cell<bool> = const { Cell::new(false) };
}

/// `None` if `work` panics, which prints nothing. The caller must discard whatever `work` was changing.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !CONTAINING.get() {
                usual(panic);
            }
        }));
    });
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
