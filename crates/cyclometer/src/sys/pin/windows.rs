//! Windows. A process's mask is inherited, and covers only its own processor group; a thread can go to any.

use std::io;

use windows_sys::Win32::System::SystemInformation::GROUP_AFFINITY;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetProcessAffinityMask, GetThreadGroupAffinity,
    SetProcessAffinityMask,
};

use crate::Error;
use crate::pin::{Placement, Wanted};
use crate::sys::windows::Kernel;
use crate::windows::pinning::Processors;
use crate::windows::{Affinity, Win32Error, WindowsSys};

pub(crate) enum Undo {
    Process(usize),
    Thread(Affinity),
}

pub(crate) fn apply(wanted: &Wanted, placement: &mut Placement) -> Result<Undo, Error> {
    let failure = |source| Error::System { operation: "set the CPU affinity", source };
    let refusal = |Win32Error(code)| failure(io::Error::from_raw_os_error(code as i32));
    let processors = Processors::parse(&Kernel.cores().map_err(refusal)?);
    let cpus = wanted.cpus(|| processors.kinds())?;
    let (mut home, mut before, mut system) = (GROUP_AFFINITY::default(), 0, 0);
    // SAFETY: the handles always stand for the caller, and the pointers are to live values.
    let is_known = unsafe {
        GetThreadGroupAffinity(GetCurrentThread(), &mut home) != 0
            && GetProcessAffinityMask(GetCurrentProcess(), &mut before, &mut system) != 0
    };
    if !is_known {
        return Err(failure(io::Error::last_os_error()));
    }
    let affinity = processors.affinity(&cpus, home.Group).ok_or_else(|| {
        Error::target(format!("cannot pin to CPU {cpus}: this machine has {}", processors.all()))
    })?;
    // The mask is 0 once a process has threads in several groups.
    let undo = if affinity.group == home.Group && before != 0 {
        set_process_mask(affinity.mask as usize).map_err(failure)?;
        Undo::Process(before)
    } else {
        placement.is_inherited = false;
        Undo::Thread(Kernel.set_affinity(affinity).map_err(refusal)?)
    };
    placement.grant(&cpus, processors.within(affinity));
    Ok(undo)
}

fn set_process_mask(mask: usize) -> io::Result<()> {
    // SAFETY: the handle always stands for the caller.
    let result = unsafe { SetProcessAffinityMask(GetCurrentProcess(), mask) };
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Drop for Undo {
    fn drop(&mut self) {
        let _ = match *self {
            Self::Process(mask) => set_process_mask(mask).is_ok(),
            Self::Thread(affinity) => Kernel.set_affinity(affinity).is_ok(),
        };
    }
}
