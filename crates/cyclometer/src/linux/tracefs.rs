//! Tracepoint ids. They change between kernels, so they are looked up by name each time.

use super::machine::{Machine, PARANOID};
use super::{Errno, Files};
use crate::event::matches;
use crate::order;
use crate::{Cause, Error, Reason};

pub(super) const USUAL_ROOT: &str = "/sys/kernel/tracing";

/// A tracepoint that every kernel has.
pub(super) const COMMON_EVENT: &str = "sched/sched_switch";

pub(super) struct Tracefs<'a, S> {
    sys: &'a S,
    root: String,
    systems: Vec<String>,
}

pub(super) struct Tracepoint {
    /// As in `sched:sched_switch`.
    pub(super) name: String,
    pub(super) id: Result<u64, Reason>,
}

/// Where tracefs is mounted. Old systems reach it only through debugfs.
pub(super) fn root(machine: &Machine<'_, impl Files>) -> Option<String> {
    let mounted = |filesystem| machine.mounts().iter().filter(move |mount| mount.filesystem == filesystem);
    let direct =
        mounted("tracefs").min_by_key(|mount| mount.path != USUAL_ROOT).map(|mount| mount.path.clone());
    direct.or_else(|| Some(format!("{}/tracing", mounted("debugfs").next()?.path)))
}

/// The file that describes the fields of a tracepoint.
#[cfg(feature = "sampling")]
pub(super) fn format(machine: &Machine<'_, impl Files>, system: &str, name: &str) -> Option<String> {
    machine.sys.contents(&format!("{}/events/{system}/{name}/format", root(machine)?)).ok()
}

impl<'a, S: Files> Tracefs<'a, S> {
    pub(super) fn open(machine: &Machine<'a, S>) -> Result<Self, Reason> {
        let Some(root) = root(machine) else {
            let has_tracepoints =
                machine.devices().is_none_or(|devices| devices.iter().any(|name| name == "tracepoint"));
            return Err(if has_tracepoints {
                Reason::new(Cause::NotSupported, "tracefs is not mounted")
                    .with_remedy(format!("sudo mount -t tracefs nodev {USUAL_ROOT}"))
            } else {
                Reason::new(Cause::NotSupported, "this kernel was built without tracepoints")
                    .with_remedy("boot a kernel with CONFIG_EVENT_TRACING=y")
            });
        };
        match machine.sys.entries(&format!("{root}/events")) {
            Ok(systems) => Ok(Self { sys: machine.sys, root, systems }),
            Err(errno) => Err(unreadable(&root, errno)),
        }
    }

    /// The ids can be closed to a user who may list the directories.
    pub(super) fn check_ids(&self) -> Result<(), Reason> {
        let id = self.sys.contents(&format!("{}/events/{COMMON_EVENT}/id", self.root));
        id.map(drop).map_err(|errno| unreadable(&self.root, errno))
    }

    pub(super) fn has_system(&self, pattern: &str) -> bool {
        self.systems.iter().any(|system| matches(pattern, system))
    }

    /// The tracepoints that match, in order of name. Either pattern may hold `*` and `?`.
    pub(super) fn find(&self, system_pattern: &str, name_pattern: &str) -> Result<Vec<Tracepoint>, Error> {
        let mut found = Vec::new();
        for system in self.systems.iter().filter(|system| matches(system_pattern, system)) {
            for name in self.names(system).iter().filter(|name| matches(name_pattern, name)) {
                let id = match self.sys.contents(&format!("{}/events/{system}/{name}/id", self.root)) {
                    Ok(id) => id.trim().parse().map_err(|_| Errno::EINVAL),
                    Err(errno) if errno.is_denial() || errno.is_descriptor_limit() => Err(errno),
                    // Control files lie among the events, and some events have no id.
                    Err(_) => continue,
                };
                let id = id.map_err(|errno| unreadable(&self.root, errno));
                found.push(Tracepoint { name: format!("{system}:{name}"), id });
            }
        }
        if found.is_empty() {
            let mut known = Vec::new();
            for system in &self.systems {
                for name in &self.names(system) {
                    known.push(format!("{system}:{name}"));
                }
            }
            return Err(Error::unknown("tracepoint", &format!("{system_pattern}:{name_pattern}"), known));
        }
        order::sort_by(&mut found, |a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    fn names(&self, system: &str) -> Vec<String> {
        let mut names = self.sys.entries(&format!("{}/events/{system}", self.root)).unwrap_or_default();
        names.retain(|name| name != "enable" && name != "filter");
        names
    }
}

/// Why fields are refused, other than those of one's own system calls: `perf_trace_event_perm` in
/// kernel/trace/trace_event_perf.c.
pub(super) fn closed_fields(machine: &Machine<'_, impl Files>) -> Option<Reason> {
    let level = machine.setting(PARANOID).filter(|level| *level > -1 && !machine.is_privileged())?;
    let text = format!("perf_event_paranoid is {level}, and reading a tracepoint's fields needs -1");
    let remedy = "run as root, or: sudo sysctl kernel.perf_event_paranoid=-1";
    Some(Reason::new(Cause::NotPermitted, text).with_remedy(remedy))
}

fn unreadable(root: &str, errno: Errno) -> Reason {
    if !errno.is_denial() {
        return Reason::new(Cause::Failed, format!("cannot read tracefs at {root} ({errno})"));
    }
    let mount_first =
        if root == USUAL_ROOT { "" } else { "sudo mount -t tracefs nodev /sys/kernel/tracing; " };
    Reason::new(Cause::NotPermitted, format!("the permissions of tracefs at {root} shut this user out"))
        .with_remedy(format!("{mount_first}sudo mount -o remount,mode=750,gid=$(id -g) {USUAL_ROOT}"))
}
