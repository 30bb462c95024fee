//! Linux, where each thread has its own CPUs and hands them to what it starts.

use std::path::Path;
use std::{fs, io};

use crate::linux::Errno;
use crate::pin::tree::Tree;
use crate::pin::{Kind, Placement, Wanted, kinds};
use crate::sys::linux::{affinity_of, set_affinity_of};
use crate::{CpuSet, Error};

/// Each thread, with the CPUs that it had.
pub(crate) struct Undo(Vec<(libc::pid_t, CpuSet)>);

pub(crate) fn apply(wanted: &Wanted, placement: &mut Placement) -> Result<Undo, Error> {
    let cpus = wanted.cpus(|| {
        let tree = Tree::at(Path::new("/"));
        let (mut kinds, _) = kinds::kinds(&tree, &tree.online());
        kinds.extend(tree.core_pmus().into_iter().map(|(name, cpus)| Kind { name, cpus }));
        kinds
    })?;
    let failure = |Errno(number)| Error::System {
        operation: "set the CPU affinity",
        source: io::Error::from_raw_os_error(number),
    };
    // SAFETY: the call takes no arguments.
    let caller = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
    let before = affinity_of(caller).map_err(failure)?;
    set_affinity_of(caller, &cpus).map_err(|errno| match errno {
        Errno::EINVAL => Error::target(format!(
            "cannot pin to CPU {cpus}: absent, offline or outside this cpuset; this process runs on {before}"
        )),
        other => failure(other),
    })?;
    let mut undo = Undo(vec![(caller, before)]);
    // The kernel drops the CPUs that it cannot give, without a word.
    placement.grant(&cpus, affinity_of(caller).map_err(failure)?);
    for thread in threads().into_iter().filter(|&thread| thread != caller) {
        // A thread may end meanwhile.
        if let Ok(before) = affinity_of(thread)
            && set_affinity_of(thread, &cpus).is_ok()
        {
            undo.0.push((thread, before));
        }
    }
    Ok(undo)
}

/// None if `/proc` belongs to another PID namespace, where the numbers would name strangers.
fn threads() -> Vec<libc::pid_t> {
    if !fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&std::process::id().to_string())) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

impl Drop for Undo {
    /// The number of a thread that has ended may be another's by now. A new thread gets the caller's CPUs.
    fn drop(&mut self) {
        let (caller, callers_cpus) = &self.0[0];
        let mut threads = threads();
        if threads.is_empty() {
            threads.push(*caller);
        }
        for thread in threads {
            let known = self.0.iter().find(|(known, _)| *known == thread);
            let _ = set_affinity_of(thread, known.map_or(callers_cpus, |(_, cpus)| cpus));
        }
    }
}
