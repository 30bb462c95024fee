//! Errors turned into causes and remedies.

use super::Errno;
use super::machine::Machine;
use crate::{Cause, Reason};

const USE_SUDO: &str = "run it with sudo";

/// Why a total is missing from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    Unread,
    /// It exists only once the command has exited.
    Pending,
    Failed(Errno),
}

/// Both ends of a window, or why one is missing.
pub(super) fn both<'a, T>(
    start: &'a Result<T, Gap>,
    end: &'a Result<T, Gap>,
) -> Result<(&'a T, &'a T), Reason> {
    match (start, end) {
        (Ok(start), Ok(end)) => Ok((start, end)),
        (Err(gap), _) | (_, Err(gap)) => Err(match gap {
            Gap::Unread => Reason::new(Cause::NotCounted, "one end of the window was never read"),
            Gap::Pending => unsupported("the kernel reports this only for the command's whole run"),
            Gap::Failed(Errno::EPERM | Errno::EACCES) => {
                Reason::new(Cause::NotPermitted, "the process belongs to another user").with_remedy(USE_SUDO)
            }
            Gap::Failed(Errno::ESRCH) => {
                Reason::new(Cause::NotCounted, "it exited, and took its totals with it")
            }
            Gap::Failed(Errno::ENOTSUP | Errno::EINVAL) => {
                unsupported("this kernel does not keep this figure")
            }
            Gap::Failed(errno) => {
                Reason::new(Cause::Failed, format!("reading the kernel's totals failed with {errno}"))
            }
        }),
    }
}

pub(super) fn change(start: u64, end: u64) -> Result<u64, Reason> {
    end.checked_sub(start).ok_or_else(|| Reason::new(Cause::NotCounted, "the window ends before it starts"))
}

pub(super) fn unsupported(text: impl Into<String>) -> Reason {
    Reason::new(Cause::NotSupported, text)
}

pub(super) fn imprecise(text: impl Into<String>) -> Reason {
    Reason::new(Cause::Imprecise, text)
}

/// The kernel has no counters, or has some that do not move.
pub(super) fn no_counters(machine: &Machine) -> Reason {
    let reason = if machine.is_virtual {
        Reason::new(Cause::NoHardware, "this virtual machine has no working performance counters")
    } else {
        Reason::new(Cause::Dead, "the cycle and instruction counters do not move, as in a virtual machine")
    };
    reason.with_remedy("run on a Mac itself; hosted CI machines are virtual")
}

pub(super) fn translated(consequence: &str) -> Reason {
    unsupported(format!("under Rosetta, {consequence}")).with_remedy("build for aarch64-apple-darwin")
}

pub(super) fn unidentified() -> Reason {
    unsupported("macOS does not say which chip this is")
}

/// For any kpc call but `set_config`, whose EPERM can also mean [`not_allowed`].
pub(super) fn kpc(machine: &Machine, errno: Errno) -> Reason {
    match errno {
        Errno::EPERM => {
            Reason::new(Cause::NotPermitted, "only root may use the PMU through kpc").with_remedy(USE_SUDO)
        }
        // EACCES is from `kpc_force_all_ctrs` in osfmk/kern/kpc_common.c, EBUSY from `kpc_sysctl`.
        Errno::EACCES | Errno::EBUSY => {
            Reason::new(Cause::Busy, format!("another program holds the PMU ({errno})"))
                .with_remedy("quit Instruments, xctrace or the other counting tool")
        }
        Errno::ENOTSUP | Errno::ENOENT => no_counters(machine),
        _ => Reason::new(Cause::Failed, format!("kpc failed with {errno}")),
    }
}

pub(super) fn not_allowed(event: &str) -> Reason {
    Reason::new(
        Cause::NotPermitted,
        format!("{event} is not on the kernel's list of allowed events, which binds root too"),
    )
    .with_remedy("choose another event; the list differs between chips and macOS releases")
}

pub(super) fn held_here() -> Reason {
    Reason::new(Cause::Busy, "other counters in this process hold the PMU")
        .with_remedy("drop those first, or open all the events together")
}

pub(super) fn kperf(errno: Errno) -> Reason {
    match errno {
        Errno::EPERM => {
            Reason::new(Cause::NotPermitted, "only root may sample through kperf").with_remedy(USE_SUDO)
        }
        Errno::EBUSY => Reason::new(Cause::Busy, "another program holds the kernel's trace buffer")
            .with_remedy("quit Instruments, ktrace or fs_usage; `sysctl ktrace.configured_by` names it"),
        _ => Reason::new(Cause::Failed, format!("sampling through kperf failed with {errno}")),
    }
}

pub(super) fn too_brief() -> Reason {
    Reason::new(Cause::NotCounted, "its threads ran too briefly to be sampled, once a millisecond")
        .with_remedy("measure longer work, or count from within the program")
}

pub(super) fn samples_overwritten() -> Reason {
    Reason::new(
        Cause::NotCounted,
        "the kernel's trace buffer filled, and its oldest samples were overwritten",
    )
    .with_remedy("read the counters, or call `target_has_exited`, at least once a second")
}

pub(super) fn other_pass() -> Reason {
    Reason::new(
        Cause::NotCounted,
        "it does not fit beside the other events, and macOS cannot make events take turns",
    )
    .with_remedy("count in passes, or ask for fewer events")
}

pub(super) fn no_memory_sampling() -> Reason {
    unsupported("macOS has no interface that samples data addresses")
        .with_remedy("record on Linux; cyclometer mem report reads its recordings here")
}

pub(super) fn no_branch_records() -> Reason {
    unsupported("macOS has no interface for branch records")
        .with_remedy("sample branch-misses with record -e")
}
