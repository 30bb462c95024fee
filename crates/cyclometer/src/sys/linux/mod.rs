//! The running Linux kernel. Each method makes one call and decides nothing.

mod page;
mod registers;
#[cfg(feature = "sampling")]
mod ring;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use perf_event_open_sys::{bindings, ioctls, perf_event_open};

use super::exercise;
use super::held_child::{HeldChild, clock_time, monotonic_time, resource_usage};
use crate::linux::{Attr, Departure, Effort, Errno, LinuxSys, Site, Usage, Whose};
use crate::{CpuId, CpuSet, ProcessId};

/// Room for the kernel's largest CPU count, 8192; `cpu_set_t` holds only 1024.
type CpuMask = [libc::c_ulong; 8192 / libc::c_ulong::BITS as usize];

#[derive(Clone, Copy, Default)]
pub(crate) struct Kernel;

impl LinuxSys for Kernel {
    type Event = OwnedFd;
    type Page = page::Page;
    type File = File;
    type Child = HeldChild;

    fn open_event(
        &self,
        attr: &Attr,
        site: Site<'_, File>,
        leader: Option<&OwnedFd>,
    ) -> Result<OwnedFd, Errno> {
        let (pid, cpu, flags) = match site {
            Site::Caller => (0, -1, 0),
            Site::Task(thread) => (thread.0 as i32, -1, 0),
            Site::Cpu(cpu) => (-1, cpu.0 as i32, 0),
            Site::Cgroup(group, cpu) => (group.as_raw_fd(), cpu.0 as i32, bindings::PERF_FLAG_PID_CGROUP),
        };
        let flags = (flags | bindings::PERF_FLAG_FD_CLOEXEC).into();
        let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
        // SAFETY: the attr is initialised, and its `size` is its own.
        let descriptor = checked(unsafe { perf_event_open(&mut encode(attr), pid, cpu, leader, flags) })?;
        // SAFETY: the kernel has just given us this descriptor.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    fn enable(&self, leader: &OwnedFd) -> Result<(), Errno> {
        // SAFETY: the descriptor is a perf event, and this request takes an integer.
        checked(unsafe { ioctls::ENABLE(leader.as_raw_fd(), 0) }).map(drop)
    }

    #[inline(always)]
    fn read_event(&self, leader: &OwnedFd, words: &mut [u64]) -> Result<usize, Errno> {
        // SAFETY: the pointer and length describe `words`, for which any bytes are valid.
        let bytes = unsafe { libc::read(leader.as_raw_fd(), words.as_mut_ptr().cast(), size_of_val(words)) };
        checked(bytes).map(|bytes| bytes as usize / size_of::<u64>())
    }

    fn map_page(&self, event: &OwnedFd) -> Result<page::Page, Errno> {
        page::Page::map(event).map_err(errno)
    }

    fn read_file(&self, path: &str) -> Result<String, Errno> {
        fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(errno)
    }

    fn list_directory(&self, path: &str) -> Result<Vec<String>, Errno> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(path).and_then(|entries| entries.map(|entry| entry.map(name)).collect()).map_err(errno)
    }

    fn open_file(&self, path: &Path) -> Result<File, Errno> {
        File::open(path).map_err(errno)
    }

    fn read_front(&self, file: &File, buffer: &mut [u8]) -> Result<usize, Errno> {
        file.read_at(buffer, 0).map_err(errno)
    }

    fn own_process(&self) -> ProcessId {
        ProcessId::current()
    }

    fn now(&self) -> Duration {
        monotonic_time()
    }

    fn cpu_time(&self, whose: Whose) -> Result<Duration, Errno> {
        let clock = match whose {
            Whose::Thread => libc::CLOCK_THREAD_CPUTIME_ID,
            Whose::OwnProcess => libc::CLOCK_PROCESS_CPUTIME_ID,
            // make_process_cpuclock(pid, CPUCLOCK_SCHED) in include/linux/posix-timers.h
            Whose::Process(process) => ((!process.0 << 3) | 2) as libc::clockid_t,
        };
        clock_time(clock).map_err(errno)
    }

    fn usage(&self, whose: Whose) -> Result<Usage, Errno> {
        let who = match whose {
            Whose::Thread => libc::RUSAGE_THREAD,
            Whose::OwnProcess => libc::RUSAGE_SELF,
            Whose::Process(_) => return Err(Errno::EINVAL),
        };
        resource_usage(who).map(decode).map_err(errno)
    }

    fn ticks_per_second(&self) -> u64 {
        // SAFETY: `sysconf` takes no pointers.
        unsafe { libc::sysconf(libc::_SC_CLK_TCK) as u64 }
    }

    fn affinity(&self) -> Result<CpuSet, Errno> {
        affinity_of(0)
    }

    fn set_affinity(&self, cpus: &CpuSet) -> Result<(), Errno> {
        set_affinity_of(0, cpus)
    }

    fn exercise(&self, effort: Effort) {
        match effort {
            Effort::Brief => exercise::briefly(),
            Effort::Thorough => exercise::thoroughly(),
        }
    }

    #[inline]
    fn fork_held(&self, command: Command) -> io::Result<(HeldChild, ProcessId)> {
        let child = HeldChild::fork(command)?;
        let id = child.id();
        Ok((child, id))
    }

    #[inline]
    fn release(&self, child: &mut HeldChild) -> io::Result<Option<Departure>> {
        let departure = child.release()?;
        Ok(departure.map(|departure| Departure { time: departure.time, usage: decode(departure.usage) }))
    }

    fn await_exit(&self, child: &mut HeldChild, limit: Option<Duration>) -> Option<Duration> {
        child.await_exit(limit)
    }

    fn reap(&self, child: &mut HeldChild) -> Result<(ExitStatus, Usage), Errno> {
        child.reap().map(|(status, usage)| (status, decode(usage))).map_err(errno)
    }

    fn kill(&self, child: &HeldChild) {
        child.kill();
    }
}

/// Thread 0 is the caller.
pub(super) fn affinity_of(thread: libc::pid_t) -> Result<CpuSet, Errno> {
    let mut mask: CpuMask = [0; _];
    // SAFETY: the pointer and length describe `mask`.
    checked(unsafe { libc::sched_getaffinity(thread, size_of::<CpuMask>(), mask.as_mut_ptr().cast()) })?;
    let bits = libc::c_ulong::BITS;
    let allowed = |cpu: &u32| mask[(cpu / bits) as usize] >> (cpu % bits) & 1 == 1;
    Ok((0..mask.len() as u32 * bits).filter(allowed).map(CpuId).collect())
}

pub(super) fn set_affinity_of(thread: libc::pid_t, cpus: &CpuSet) -> Result<(), Errno> {
    let mut mask: CpuMask = [0; _];
    let bits = libc::c_ulong::BITS;
    for CpuId(cpu) in cpus.iter() {
        *mask.get_mut((cpu / bits) as usize).ok_or(Errno::EINVAL)? |= 1 << (cpu % bits);
    }
    // SAFETY: the pointer and length describe `mask`.
    checked(unsafe { libc::sched_setaffinity(thread, size_of::<CpuMask>(), mask.as_ptr().cast()) }).map(drop)
}

fn encode(attr: &Attr) -> bindings::perf_event_attr {
    let mut raw = bindings::perf_event_attr {
        type_: attr.kind.0,
        size: size_of::<bindings::perf_event_attr>() as u32,
        config: attr.config[0],
        config3: attr.config[3],
        bp_type: attr.breakpoint_access,
        read_format: (bindings::PERF_FORMAT_GROUP
            | bindings::PERF_FORMAT_TOTAL_TIME_ENABLED
            | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into(),
        ..Default::default()
    };
    raw.__bindgen_anon_1.sample_period = attr.sample_period;
    raw.__bindgen_anon_3.config1 = attr.config[1];
    raw.__bindgen_anon_4.config2 = attr.config[2];
    raw.set_disabled(attr.disabled.into());
    raw.set_inherit(attr.inherit.into());
    raw.set_pinned(attr.pinned.into());
    raw.set_exclusive(attr.exclusive.into());
    raw.set_enable_on_exec(attr.enable_on_exec.into());
    raw.set_exclude_user(attr.exclude.user.into());
    raw.set_exclude_kernel(attr.exclude.kernel.into());
    raw.set_exclude_hv(attr.exclude.hypervisor.into());
    raw.set_exclude_idle(attr.exclude.idle.into());
    raw.set_exclude_host(attr.exclude.host.into());
    raw.set_exclude_guest(attr.exclude.guest.into());
    raw
}

fn decode(usage: libc::rusage) -> Usage {
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Usage {
        user_time: duration(usage.ru_utime),
        system_time: duration(usage.ru_stime),
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        voluntary_switches: usage.ru_nvcsw as u64,
        involuntary_switches: usage.ru_nivcsw as u64,
        peak_bytes: usage.ru_maxrss as u64 * 1024,
    }
}

#[inline(always)]
fn checked<T: Default + PartialOrd>(result: T) -> Result<T, Errno> {
    if result < T::default() { Err(errno(io::Error::last_os_error())) } else { Ok(result) }
}

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EINVAL, Errno)
}
