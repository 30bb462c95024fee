//! The places where a target's events are opened: its threads, or its CPUs.

use std::path::{Path, PathBuf};

use super::machine::{Machine, ONLINE_CPUS, OWN_STATUS};
use super::procfs::{self, StatColumn};
use super::{Errno, LinuxSys, Site};
use crate::order;
use crate::{CpuId, CpuSet, Error, ProcessId, Target, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Caller,
    Task { process: ProcessId, thread: ThreadId },
    Cpu(CpuId),
}

pub(super) struct Sites<File> {
    /// In ascending order.
    pub(super) places: Vec<Place>,
    cgroup: Option<File>,
}

impl<File> Sites<File> {
    pub(super) fn of_child(process: ProcessId) -> Self {
        Self { places: vec![Place::Task { process, thread: ThreadId(process.0.into()) }], cgroup: None }
    }

    pub(super) fn of<S: LinuxSys<File = File>>(
        machine: &Machine<'_, S>,
        target: &Target,
    ) -> Result<Self, Error> {
        let online = || {
            machine.online_cpus().ok_or_else(|| match machine.sys.read_file(ONLINE_CPUS) {
                Err(errno) if errno.is_descriptor_limit() => {
                    Error::target(format!("cannot list the CPUs: {errno}"))
                }
                _ => Error::target("cannot list the CPUs: sysfs is not readable"),
            })
        };
        let each = |cpus: &CpuSet| cpus.iter().map(Place::Cpu).collect();
        let mut cgroup = None;
        let places = match target {
            Target::Thread => vec![Place::Caller],
            Target::Command => Vec::new(),
            Target::Process(process) => process_tree(machine.sys, *process)?,
            Target::AllCpus => each(&online()?),
            Target::Cpus(cpus) => {
                let online = online()?;
                if let Some(cpu) = cpus.iter().find(|cpu| !online.contains(*cpu)) {
                    return Err(Error::target(format!(
                        "CPU {cpu} is not online; the online CPUs are {online}"
                    )));
                }
                each(cpus)
            }
            Target::Cgroup(name) => {
                cgroup = Some(open_cgroup(machine, name)?);
                each(&online()?)
            }
        };
        Ok(Self { places, cgroup })
    }

    pub(super) fn are_all_in(&self, other: &Self) -> bool {
        self.places.iter().all(|place| other.places.binary_search(place).is_ok())
    }

    pub(super) fn thread_names(&self, sys: &impl LinuxSys) -> Vec<(Place, String)> {
        let named = |&place: &Place| {
            let Place::Task { process, thread } = place else { return None };
            let name = sys.read_file(&format!("/proc/{process}/task/{thread}/comm")).ok()?;
            Some((place, name.strip_suffix('\n').unwrap_or(&name).to_owned()))
        };
        self.places.iter().filter_map(named).collect()
    }

    pub(super) fn site(&self, place: Place) -> Site<'_, File> {
        match (place, &self.cgroup) {
            (Place::Caller, _) => Site::Caller,
            (Place::Task { thread, .. }, _) => Site::Task(thread),
            (Place::Cpu(cpu), Some(cgroup)) => Site::Cgroup(cgroup, cpu),
            (Place::Cpu(cpu), None) => Site::Cpu(cpu),
        }
    }
}

pub(super) fn threads(sys: &impl LinuxSys, process: ProcessId) -> Result<Vec<ThreadId>, Errno> {
    let names = sys.list_directory(&format!("/proc/{process}/task"))?;
    Ok(names.iter().filter_map(|name| name.parse().ok()).map(ThreadId).collect())
}

pub(super) const FOREIGN_PROC: &str =
    "/proc belongs to another PID namespace, so its numbers name other processes";
pub(super) const MOUNT_OWN_PROC: &str = "mount one for this namespace, as unshare --mount-proc does";

pub(super) fn is_proc_foreign(sys: &impl LinuxSys) -> bool {
    let status = sys.read_file(OWN_STATUS).unwrap_or_default();
    procfs::number(status.as_bytes(), "Tgid").is_some_and(|id| id != u64::from(sys.own_process().0))
}

/// A file of a task that has exited is as good as empty. Any other failure would hide part of the target.
fn unless_gone<T: Default>(read: Result<T, Errno>) -> Result<T, Error> {
    match read {
        Err(Errno::ENOENT | Errno::ESRCH) => Ok(T::default()),
        read => read
            .map_err(|errno| Error::target(format!("cannot list the process's threads in /proc ({errno})"))),
    }
}

/// A process whose first thread has exited shows as a zombie while its other threads run on.
pub(super) fn has_exited(sys: &impl LinuxSys, process: ProcessId) -> bool {
    match sys.read_file(&format!("/proc/{process}/status")) {
        Ok(status) => {
            let is_zombie =
                procfs::field(status.as_bytes(), "State").is_some_and(|state| state.starts_with(['Z', 'X']));
            is_zombie && procfs::number(status.as_bytes(), "Threads") <= Some(1)
        }
        Err(errno) => !errno.is_descriptor_limit(),
    }
}

/// `inherit` follows only tasks made after the open, so each existing one needs its own events.
fn process_tree(sys: &impl LinuxSys, root: ProcessId) -> Result<Vec<Place>, Error> {
    if is_proc_foreign(sys) {
        return Err(Error::target(format!("{FOREIGN_PROC}; {MOUNT_OWN_PROC}")));
    }
    let status = unless_gone(sys.read_file(&format!("/proc/{root}/status")))?;
    match procfs::number(status.as_bytes(), "Tgid") {
        None => return Err(Error::target(format!("there is no process {root}"))),
        Some(process) if process != u64::from(root.0) => {
            return Err(Error::target(format!("{root} is a thread of process {process}, not a process")));
        }
        Some(_) => {}
    }
    let mut places = Vec::new();
    // The counting process is often a child of the shell that it is asked to count.
    let mut seen = vec![root, sys.own_process()];
    let mut waiting = vec![root];
    while let Some(process) = waiting.pop() {
        let threads = unless_gone(threads(sys, process))?;
        for child in children(sys, process, &threads) {
            if !seen.contains(&child) {
                seen.push(child);
                waiting.push(child);
            }
        }
        places.extend(threads.into_iter().map(|thread| Place::Task { process, thread }));
    }
    order::sort_by(&mut places, Place::cmp);
    Ok(places)
}

fn children(sys: &impl LinuxSys, parent: ProcessId, threads: &[ThreadId]) -> Vec<ProcessId> {
    let lists = threads
        .iter()
        .filter_map(|thread| sys.read_file(&format!("/proc/{parent}/task/{thread}/children")).ok());
    let lists: Vec<String> = lists.collect();
    if !lists.is_empty() {
        return lists.join(" ").split_whitespace().filter_map(|id| id.parse().ok()).map(ProcessId).collect();
    }
    // Without CONFIG_PROC_CHILDREN, ask every process who its parent is.
    let is_child = |process: &ProcessId| {
        let stat = sys.read_file(&format!("/proc/{process}/stat")).unwrap_or_default();
        procfs::stat_number(stat.as_bytes(), StatColumn::Parent) == Some(parent.0.into())
    };
    let everyone = sys.list_directory("/proc").unwrap_or_default();
    everyone.iter().filter_map(|name| name.parse().ok()).map(ProcessId).filter(is_child).collect()
}

fn open_cgroup<S: LinuxSys>(machine: &Machine<'_, S>, name: &Path) -> Result<S::File, Error> {
    let mounts = machine.mounts();
    // A version 1 hierarchy that has the controller takes it away from version 2.
    let legacy = mounts.iter().find(|mount| {
        mount.filesystem == "cgroup" && mount.options.split(',').any(|option| option == "perf_event")
    });
    let mount =
        legacy.or_else(|| mounts.iter().find(|mount| mount.filesystem == "cgroup2")).ok_or_else(|| {
            Error::target("no cgroup hierarchy is mounted; try: sudo mount -t cgroup2 none /sys/fs/cgroup")
        })?;
    let below_mount = name.strip_prefix(&mount.path).or(name.strip_prefix("/")).unwrap_or(name);
    let path: PathBuf = Path::new(&mount.path).join(below_mount);
    machine
        .sys
        .open_file(&path)
        .map_err(|errno| Error::target(format!("cannot open the cgroup {path:?} ({errno})")))
}
