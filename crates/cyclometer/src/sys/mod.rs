//! The real system-call edges, and the choice among them. All of the crate's `unsafe` is here.

#[cfg(target_os = "macos")]
mod darwin;
#[cfg(target_os = "linux")]
mod exercise;
#[cfg(any(target_os = "linux", target_os = "macos"))]
#[cfg_attr(target_os = "macos", allow(dead_code))]
mod held_child;
#[cfg(all(feature = "libpfm", target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod libpfm;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(feature = "pin")]
pub(crate) mod pin;
#[cfg(any(
    target_os = "macos",
    all(feature = "libpfm", target_os = "linux", target_env = "gnu", target_pointer_width = "64")
))]
mod symbol;
#[cfg(feature = "topology")]
pub(crate) mod topology;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "macos")]
pub(crate) use darwin::Native;
#[cfg(windows)]
pub(crate) use windows::Native;
#[cfg(target_os = "linux")]
pub(crate) type Native = crate::linux::Linux<linux::Kernel>;
#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
pub(crate) type Native = crate::unsupported::Unsupported;

#[cfg(all(feature = "libpfm", target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
pub(crate) use libpfm::with_libpfm;

/// Only glibc can give the library a namespace of its own.
#[cfg(all(
    feature = "libpfm",
    any(target_os = "linux", feature = "catalog", test),
    not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))
))]
pub(crate) fn with_libpfm<T>(_: impl FnOnce(&dyn crate::pfm::library::Libpfm) -> T) -> Option<T> {
    None
}
