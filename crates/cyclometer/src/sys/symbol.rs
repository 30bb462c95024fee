//! Functions that are looked up at run time.

use std::ffi::{CStr, c_void};

/// # Safety
/// `library` must be a handle that stays open, and `F` a pointer to a function of that name's type.
pub(super) unsafe fn symbol<F: Copy>(library: *mut c_void, name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the name ends in a NUL, and the caller vouches for the handle.
    let address = unsafe { libc::dlsym(library, name.as_ptr()) };
    // SAFETY: the address is not null, and the caller vouches for its type.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}
