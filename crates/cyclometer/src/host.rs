//! The machine that a result comes from.

use crate::backend::Backend;
use crate::sys::Native;

/// A description of the machine. It holds no user or host name.
///
/// ```
/// assert_eq!(cyclometer::Host::current().os, std::env::consts::OS);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Host {
    /// `linux`, `macos`, `windows` and so on.
    pub os: &'static str,
    /// `x86_64`, `aarch64`, `riscv64` and so on.
    pub arch: &'static str,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The processor's model.
    pub cpu: Option<String>,
    /// How many logical CPUs are online.
    pub cpu_count: Option<usize>,
    /// Whether this is a virtual machine, where that can be told.
    pub is_virtual: Option<bool>,
}

impl Host {
    /// Describes this machine.
    pub fn current() -> Self {
        Native::default().host()
    }

    /// What is known without asking the system.
    pub(crate) fn unexamined() -> Self {
        Self {
            os: std::env::consts::OS,
            arch: std::env::consts::ARCH,
            kernel: None,
            cpu: None,
            cpu_count: None,
            is_virtual: None,
        }
    }
}
