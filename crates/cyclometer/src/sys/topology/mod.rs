//! What the running system says of its layout. Each system's file has the same functions.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "other.rs")]
mod native;

pub(crate) use native::page_nodes;
