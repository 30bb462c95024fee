//! Alone in its process, since the panic hook is shared.

use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering};

use cyclometer_profile::engine::symbols::{demangle, hush_contained_panics};

static HEARD: AtomicUsize = AtomicUsize::new(0);

/// As a guard would that prints a profile when it is dropped.
struct Naming;

impl Drop for Naming {
    fn drop(&mut self) {
        assert_eq!(demangle("_ZN4shop4Cart5totalEi"), "shop::Cart::total");
    }
}

#[test]
fn names_are_made_during_a_panic_and_the_programs_hook_hears_its_own() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|_| _ = HEARD.fetch_add(1, Ordering::Relaxed)));
    let fail = || {
        let _naming = Naming;
        panic!("the program's own");
    };
    let _ = panic::catch_unwind(fail);
    hush_contained_panics();
    let _ = panic::catch_unwind(fail);
    panic::set_hook(usual);
    assert_eq!(HEARD.load(Ordering::Relaxed), 2);
}
