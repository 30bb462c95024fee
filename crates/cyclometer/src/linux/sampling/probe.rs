//! What a survey asks of sampling: whether the events of a request would open. No ring is mapped.

use super::SamplingSys;
use super::choice::Chooser;
use crate::linux::diagnosis::{self, Privilege};
use crate::linux::machine::Machine;
use crate::sampling::{Failure, Memory, Request};
use crate::{Cause, CpuSet, Feature, Modes, Reason, Status, Target};

/// Of [`Feature::PreciseMemory`], or else of [`Feature::BranchRecords`].
pub(in crate::linux) fn status(machine: &Machine<'_, impl SamplingSys>, feature: Feature) -> Status {
    let cpus = machine.online_cpus().unwrap_or_else(|| CpuSet::from_iter([machine.first_cpu()]));
    let mut chooser = Chooser::new(machine, &Target::Command, &cpus);
    let events = if feature == Feature::PreciseMemory {
        match chooser.hardware(&Memory::default()) {
            Ok((_, events)) => Ok(events),
            Err(reason) if chooser.choose_memory(&Memory::default()).is_ok() => {
                return Status::No(reason.preceded_by("mem record samples only page faults and watchpoints"));
            }
            Err(reason) => Err(reason.into()),
        }
    } else {
        chooser.choose(&Request { branches: true, ..Request::default() })
    };
    match events {
        Ok(events) if events[0].attr().base.modes() == Modes::All => Status::Yes,
        Ok(_) => Status::Limited(diagnosis::denial(machine, Privilege::Kernel).preceded_by("user mode only")),
        Err(Failure::Unavailable(reason)) => Status::No(reason),
        Err(Failure::Error(error)) => Status::No(Reason::new(Cause::Failed, error.to_string())),
    }
}
