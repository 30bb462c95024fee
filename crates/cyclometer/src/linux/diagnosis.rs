//! Turns the kernel's refusal into its real cause and a remedy.

use super::machine::{Machine, PARANOID, WATCHDOG};
use super::{Attr, Errno, Files, LinuxSys, Site};
use crate::{Cause, Reason};

/// What a request needs of `perf_event_paranoid`; the discriminant is the highest level that allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Privilege {
    CpuWide = 0,
    Kernel = 1,
    OwnUserCode = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Refusal {
    pub(super) errno: Errno,
    pub(super) needed: Privilege,
}

/// What was being opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt<'a> {
    Software,
    Breakpoint,
    Core,
    Device(&'a str),
}

const OWN_EVENT: &str = "choose one of the CPU's own events from `cyclometer list`";

/// For events that do not fit at once.
pub(super) const USE_PASSES: &str = "count fewer events, or use exact passes (cyclometer stat --passes)";

pub(super) fn explain(
    machine: &Machine<'_, impl LinuxSys>,
    attempt: Attempt<'_>,
    refusal: Refusal,
) -> Reason {
    let Refusal { errno, needed } = refusal;
    let unsupported = |text: String| Reason::new(Cause::NotSupported, text);
    match (errno, attempt) {
        // No permission would conjure up a PMU, so this cause comes before all others.
        (_, Attempt::Core) if machine.has_no_pmu() => no_pmu(machine),
        (Errno::EPERM | Errno::ENOSYS, _)
            if machine.is_under_seccomp() && !is_granted(machine, Privilege::OwnUserCode) =>
        {
            Reason::new(
                Cause::NotPermitted,
                "a seccomp filter, as in most containers, blocks perf_event_open",
            )
            .with_remedy("docker run --cap-add PERFMON --security-opt seccomp=unconfined")
        }
        (Errno::ENOSYS, _) => unsupported("this kernel has no perf_event_open".into())
            .with_remedy("boot a kernel with CONFIG_PERF_EVENTS=y"),
        (Errno::EACCES | Errno::EPERM, _) => denial(machine, needed),
        (Errno::EMFILE | Errno::ENFILE, _) => too_many_files(),
        (Errno::ENOSPC, Attempt::Breakpoint) => {
            Reason::new(Cause::Busy, "all of the CPU's debug registers are in use").with_remedy(USE_PASSES)
        }
        (Errno::EBUSY, _) => Reason::new(Cause::Busy, "another program holds this PMU exclusively")
            .with_remedy("stop the other profiler"),
        (Errno::ENOENT, Attempt::Breakpoint) => {
            Reason::new(Cause::NoHardware, "this kernel has no hardware breakpoints")
        }
        (Errno::EINVAL | Errno::EOPNOTSUPP, Attempt::Breakpoint) => unsupported(
            "the CPU cannot watch this address with this length and access".into(),
        )
        .with_remedy("use a length of 1, 2, 4 or 8 at an address aligned to it; on x86 use rw in place of r"),
        (Errno::ENOENT, Attempt::Core) => {
            unsupported("this CPU's PMU does not have this event".into()).with_remedy(OWN_EVENT)
        }
        (Errno::EINVAL | Errno::EOPNOTSUPP, Attempt::Core) => {
            unsupported(format!("this CPU's PMU does not take this event with these modifiers ({errno})"))
        }
        (Errno::ENOENT | Errno::EINVAL | Errno::EOPNOTSUPP, Attempt::Device(pmu)) => {
            unsupported(format!("the {pmu} PMU does not take this event with these modifiers ({errno})"))
        }
        (Errno::ENOENT | Errno::ENODEV | Errno::EINVAL | Errno::EOPNOTSUPP, Attempt::Software) => {
            unsupported(format!("this kernel does not offer this event for this target ({errno})"))
        }
        (Errno::E2BIG, _) => {
            unsupported("the event uses a field newer than this kernel, or its group is too large".into())
        }
        _ => Reason::new(Cause::Failed, format!("perf_event_open failed with {errno}")),
    }
}

pub(super) fn no_pmu(machine: &Machine<'_, impl Files>) -> Reason {
    let for_guests = "turn on the VM's virtual PMU (QEMU: -cpu host,pmu=on), or use a bare-metal machine";
    let (text, remedy) = match machine.is_virtual() {
        Some(true) => ("no PMU in this virtual machine", for_guests),
        Some(false) => ("no PMU: this kernel has no driver for this CPU's counters", "boot a newer kernel"),
        None => ("no PMU: the kernel exposes none, as in most virtual machines", for_guests),
    };
    Reason::new(Cause::NoHardware, text).with_remedy(remedy)
}

pub(super) fn unmapped(why: &str) -> Reason {
    Reason::new(Cause::NotSupported, why).with_remedy(OWN_EVENT)
}

/// The vendor's table has the event, for a PMU that sysfs does not show.
pub(super) fn missing_pmu(machine: &Machine<'_, impl Files>, pmu: &str) -> Reason {
    let is_core = pmu.starts_with("cpu");
    if is_core && machine.has_no_pmu() {
        return no_pmu(machine);
    }
    let (place, remedy) = match machine.is_virtual() {
        Some(true) => ("this virtual machine", "use a bare-metal machine"),
        _ if is_core => ("this kernel", "bring those cores online, or boot a newer kernel"),
        _ => ("this kernel", "load its driver (modprobe intel_uncore or amd_uncore), or boot a newer kernel"),
    };
    Reason::new(Cause::NoHardware, format!("{place} has no {pmu} PMU")).with_remedy(remedy)
}

pub(super) fn denial(machine: &Machine<'_, impl LinuxSys>, needed: Privilege) -> Reason {
    let denied = |text: String| Reason::new(Cause::NotPermitted, text);
    let level =
        machine.setting(PARANOID).filter(|level| *level > needed as i32 && !is_granted(machine, needed));
    let Some(level) = level else {
        let remedy = "look for a denial in the audit log: sudo ausearch -m avc -ts recent";
        return if machine.is_privileged() {
            denied("the kernel denies this even with privilege: it cannot be counted, or a security module forbids it".into()).with_remedy(remedy)
        } else {
            denied("the kernel denies this, although perf_event_paranoid allows it: it needs root, or a security module forbids it".into())
                .with_remedy(format!("run as root, or {remedy}"))
        };
    };
    let text = match needed {
        _ if level > Privilege::OwnUserCode as i32 && needed == Privilege::OwnUserCode => {
            format!(
                "perf_event_paranoid is {level}, at which Debian's and Ubuntu's kernels refuse all counting without root"
            )
        }
        Privilege::CpuWide => format!("perf_event_paranoid is {level}, and counting whole CPUs needs 0"),
        _ => format!("perf_event_paranoid is {level}, and counting in the kernel needs 1"),
    };
    denied(text).with_remedy(format!("sudo sysctl kernel.perf_event_paranoid={}", needed as i32))
}

/// Whether an event that needs just this privilege opens.
fn is_granted(machine: &Machine<'_, impl LinuxSys>, privilege: Privilege) -> bool {
    let attr = Attr::dummy().as_leader();
    let (attr, site) = match privilege {
        Privilege::OwnUserCode => (attr.user_only(), Site::Caller),
        Privilege::Kernel => (attr, Site::Caller),
        Privilege::CpuWide => (attr.user_only(), Site::Cpu(machine.first_cpu())),
    };
    machine.sys.open_event(&attr, site, None).is_ok()
}

pub(super) fn too_many_files() -> Reason {
    Reason::new(Cause::Busy, "too many open files: each event needs one for each thread or CPU")
        .with_remedy("ulimit -n 1048576")
}

pub(super) fn foreign_process() -> Reason {
    Reason::new(Cause::NotPermitted, "the process belongs to another user, or has changed its privileges")
        .with_remedy("run as root")
}

pub(super) fn uncountable_cgroup(errno: Errno) -> Reason {
    let (text, remedy) = match errno {
        // Version 2 gives its groups the perf_event controller only once any other has been enabled.
        Errno::ENOENT => (
            "the kernel has not attached its perf_event controller to this cgroup",
            "echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control",
        ),
        Errno::EBADF => ("this is not the directory of a cgroup", "name a directory below the cgroup mount"),
        _ => ("this kernel cannot count cgroups", "boot a kernel with CONFIG_CGROUP_PERF=y"),
    };
    Reason::new(Cause::NotSupported, text).with_remedy(remedy)
}

/// The event or group opened, yet the kernel never gave it counters.
pub(super) fn never_scheduled(machine: &Machine<'_, impl LinuxSys>, is_group: bool) -> Reason {
    let (text, remedy) = match (is_group, machine.setting(WATCHDOG) == Some(1)) {
        (true, true) => (
            "the group does not fit the free counters; the NMI watchdog may hold one",
            "split the group, or: sudo sysctl kernel.nmi_watchdog=0",
        ),
        (true, false) => ("the group does not fit the free counters", "split the group"),
        (false, _) => (
            "the event opens, yet never gets a counter",
            "stop any other profiler; otherwise the firmware cannot place this event",
        ),
    };
    Reason::new(Cause::NotCounted, text).with_remedy(remedy)
}

pub(super) fn dead() -> Reason {
    Reason::new(Cause::Dead, "dead on this machine: it runs, yet stays 0 on work that causes it")
        .with_remedy("use another event; hypervisors and emulators pass on only some")
}
