//! The causes and remedies that more than one part of the back end gives.

use super::{Description, Win32Error};
use crate::{Cause, Reason};

pub(super) const ELEVATE: &str = "run from a terminal opened with \"Run as administrator\"";
pub(super) const USE_WINDOWS: &str = "run on Windows itself; under Wine, use the Linux build of cyclometer";

/// What an error from `call` means where the call gives it no meaning of its own.
pub(super) fn failure(call: &str, error: Win32Error) -> Reason {
    if error.is_denial() {
        Reason::new(Cause::NotPermitted, format!("{call} was refused with {error}")).with_remedy(ELEVATE)
    } else if error.is_absence() {
        Reason::new(Cause::NotSupported, format!("this system does not implement {call} ({error})"))
            .with_remedy(USE_WINDOWS)
    } else {
        Reason::new(Cause::Failed, format!("{call} failed with {error}"))
    }
}

pub(super) fn not_elevated() -> Reason {
    let text = "Windows gives hardware counters, context switches and samples only through ETW, which needs \
                an elevated process that holds SeSystemProfilePrivilege";
    Reason::new(Cause::NotPermitted, text).with_remedy(ELEVATE)
}

pub(super) fn no_pmu(system: &Description) -> Reason {
    match system.is_virtual {
        Some(false) => Reason::new(Cause::NoHardware, "Windows lists no hardware counter for this CPU")
            .with_remedy("update Windows, and check with: wpr -pmcsources"),
        _ => {
            Reason::new(Cause::NoHardware, "Windows lists no hardware counter; a hypervisor may hide the PMU")
                .with_remedy(
                    "use bare metal, or on the Hyper-V host: Set-VMProcessor NAME -Perfmon @(\"pmu\")",
                )
        }
    }
}

pub(super) fn counters_refused(error: Win32Error) -> Reason {
    match error {
        Win32Error::BUSY | Win32Error::ALREADY_EXISTS | Win32Error::WMI_ALREADY_ENABLED => {
            Reason::new(Cause::Busy, format!("another trace or a driver holds the counter ({error})"))
                .with_remedy("close other profilers; wpr -pmcsessions lists the traces that hold counters")
        }
        _ if error.is_denial() => not_elevated(),
        _ => Reason::new(Cause::NotSupported, format!("Windows refused to program the counter ({error})"))
            .with_remedy("wpr -pmcsources lists the sources and who uses them"),
    }
}

pub(super) fn unread() -> Reason {
    Reason::new(Cause::NotCounted, "one end of the window was never read, or it ends before it starts")
}

pub(super) fn imprecise(text: impl Into<String>) -> Reason {
    Reason::new(Cause::Imprecise, text)
}

pub(super) fn no_memory_sampling() -> Reason {
    Reason::new(Cause::NotSupported, "Windows has no public interface for sampling data addresses")
        .with_remedy("use Intel VTune or AMD uProf, which bring their own drivers")
}

pub(super) fn branches_refused(error: Win32Error) -> Reason {
    Reason::new(Cause::NoHardware, format!("Windows offers no branch records here ({error})"))
        .with_remedy("use Windows 10 1903 or later on an Intel CPU, outside a virtual machine")
}
