//! kperf.framework, which is private and so is loaded at run time. Apple publishes no header for
//! it. Its functions wrap the sysctls of xnu's bsd/kern/kern_kpc.c, apart from the forcing one.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use super::checked;
use crate::darwin::{Classes, Errno, Words};
use crate::sys::symbol::symbol;

/// It is in the shared cache, so no file has this path.
const PATH: &CStr = c"/System/Library/PrivateFrameworks/kperf.framework/kperf";

struct Framework {
    force_all_ctrs_set: unsafe extern "C" fn(c_int) -> c_int,
    get_config: unsafe extern "C" fn(u32, *mut u64) -> c_int,
    set_config: unsafe extern "C" fn(u32, *mut u64) -> c_int,
    set_counting: unsafe extern "C" fn(u32) -> c_int,
    set_thread_counting: unsafe extern "C" fn(u32) -> c_int,
    get_thread_counters: unsafe extern "C" fn(u32, u32, *mut u64) -> c_int,
}

static FRAMEWORK: OnceLock<Result<Framework, String>> = OnceLock::new();

pub(super) fn load() -> Result<(), String> {
    FRAMEWORK.get_or_init(open).as_ref().map(drop).map_err(String::clone)
}

fn open() -> Result<Framework, String> {
    // SAFETY: the path ends in a NUL. The library is never closed.
    let library = unsafe { libc::dlopen(PATH.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) };
    if library.is_null() {
        return Err("dlopen failed".to_owned());
    }
    let missing = |name: &CStr| format!("it has no {}", name.to_string_lossy());
    macro_rules! find {
        ($name:literal) => {
            // SAFETY: the library is open, and the field's type is that of the function.
            unsafe { symbol(library, $name) }.ok_or_else(|| missing($name))?
        };
    }
    Ok(Framework {
        force_all_ctrs_set: find!(c"kpc_force_all_ctrs_set"),
        get_config: find!(c"kpc_get_config"),
        set_config: find!(c"kpc_set_config"),
        set_counting: find!(c"kpc_set_counting"),
        set_thread_counting: find!(c"kpc_set_thread_counting"),
        get_thread_counters: find!(c"kpc_get_thread_counters"),
    })
}

/// Whether a function gives -1 and sets `errno`, or gives the error itself, is not documented.
fn call(function: impl FnOnce(&Framework) -> c_int) -> Result<(), Errno> {
    let Some(Ok(framework)) = FRAMEWORK.get() else { return Err(Errno::ENOSYS) };
    match function(framework) {
        error @ 1.. => Err(Errno(error)),
        result => checked(result),
    }
}

pub(super) fn force_all_counters(force: bool) -> Result<(), Errno> {
    // SAFETY: it takes no pointers.
    call(|kpc| unsafe { (kpc.force_all_ctrs_set)(force.into()) })
}

pub(super) fn config() -> Result<Words, Errno> {
    let mut words = Words::default();
    // SAFETY: it writes a word for each configurable counter, and a claim checks that they fit.
    call(|kpc| unsafe { (kpc.get_config)(Classes::CONFIGURABLE.0, words.as_mut_ptr()) })?;
    Ok(words)
}

pub(super) fn set_config(mut words: Words) -> Result<(), Errno> {
    // SAFETY: it reads a word for each configurable counter, and a claim checks that they fit.
    call(|kpc| unsafe { (kpc.set_config)(Classes::CONFIGURABLE.0, words.as_mut_ptr()) })
}

pub(super) fn set_counting(classes: Classes) -> Result<(), Errno> {
    // SAFETY: it takes no pointers.
    call(|kpc| unsafe { (kpc.set_counting)(classes.0) })
}

pub(super) fn set_thread_counting(classes: Classes) -> Result<(), Errno> {
    // SAFETY: it takes no pointers.
    call(|kpc| unsafe { (kpc.set_thread_counting)(classes.0) })
}

pub(super) fn thread_counters(into: &mut [u64]) -> Result<(), Errno> {
    const CALLER: u32 = 0;
    // SAFETY: the pointer comes with the number of its elements.
    call(|kpc| unsafe { (kpc.get_thread_counters)(CALLER, into.len() as u32, into.as_mut_ptr()) })
}
