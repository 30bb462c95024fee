//! The simulated kernel's calls.

use std::ffi::CStr;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::tasks::total;
use super::{COMMAND, Hypervisor, OTHER_PROCESS, OWN_PROCESS, OWN_THREAD, Process, Sim};
use crate::darwin::{
    Classes, Counts, DarwinSys, Errno, Flavor, RusageInfo, SelfCounts, TaskInfo, ThreadCounts, ThreadInfo,
    Timebase, TraceControl, TraceRecord, Undo, Usage, Words,
};
#[cfg(feature = "sampling")]
use crate::darwin::{FileId, Region, SharedCache};
use crate::{ProcessId, ThreadId};

pub(in crate::darwin) struct Child(Sim);

impl Drop for Child {
    fn drop(&mut self) {
        self.0.state().processes.remove(&COMMAND);
    }
}

fn io_error(errno: Errno) -> io::Error {
    io::Error::other(errno.to_string())
}

fn copy_out(value: &[u8], into: &mut [u8]) -> Result<usize, Errno> {
    into.get_mut(..value.len()).ok_or(Errno::ENOMEM)?.copy_from_slice(value);
    Ok(value.len())
}

impl DarwinSys for Sim {
    type Child = Child;

    fn sysctl(&self, name: &CStr, into: &mut [u8]) -> Result<usize, Errno> {
        let (mut state, name) = (self.enter()?, name.to_str().unwrap());
        let number = match name {
            "kpc.classes" => state.kpc_access(true).map(|_| 11)?,
            "kpc.counting" => state.kpc_access(false)?.counting.0,
            "kpc.thread_counting" => state.kpc_access(false)?.thread_counting.0,
            "kperf.action.count" | "kperf.timer.count" if !state.is_root => return Err(Errno::EPERM),
            "kperf.action.count" => state.ktrace.action_count,
            "kperf.timer.count" => state.ktrace.timer_count,
            _ if state.texts.contains_key(name) => return copy_out(state.texts[name].as_bytes(), into),
            _ => *state.numbers.get(name).ok_or(Errno::ENOENT)?,
        };
        copy_out(&number.to_ne_bytes(), into)
    }

    fn set_sysctl(&self, name: &CStr, value: &[u8]) -> Result<(), Errno> {
        let state = &mut *self.enter()?;
        let classes = || Classes(u32::from_ne_bytes(value[..4].try_into().unwrap()));
        match name.to_str().unwrap() {
            "kpc.counting" => state.kpc_access(false).map(|kpc| kpc.counting = classes()),
            "kpc.thread_counting" => state.kpc_access(false).map(|kpc| kpc.thread_counting = classes()),
            "kpc.config" if classes() == Classes::CONFIGURABLE => {
                let word = |slot: usize| u64::from_ne_bytes(value[8 + 8 * slot..][..8].try_into().unwrap());
                state.kpc_access(false)?.configure(&std::array::from_fn(word))
            }
            name @ ("kpc.period" | "kpc.actionid") if classes() == Classes::CONFIGURABLE => {
                state.kpc_access(false)?.set_overflows(name == "kpc.period", &value[8..]);
                Ok(())
            }
            name => state.ktrace.set(state.is_root, name, value),
        }
    }

    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        let text = self.enter().map_err(io_error)?.files.get(path.to_str().unwrap()).cloned();
        text.map(String::into_bytes).ok_or(io::ErrorKind::NotFound.into())
    }

    fn output_of(&self, program: &Path, _: &str) -> Option<String> {
        let state = self.enter().ok()?;
        state
            .programs
            .iter()
            .find(|(path, _)| Path::new(path) == program)
            .map(|(_, output)| (*output).to_owned())
    }

    fn timebase(&self) -> Timebase {
        self.state().timebase
    }

    fn now(&self) -> Duration {
        self.state().now
    }

    /// The context switch gives the thread its kpc buffer. Meanwhile the other process's running threads work.
    fn sleep(&self, time: Duration) {
        let mut state = self.state();
        let end = state.now + time;
        let threads = state.processes.get(&OTHER_PROCESS).into_iter().flat_map(|process| &process.threads);
        let running: Vec<_> = threads.filter(|(_, thread)| thread.is_running).map(|(id, _)| *id).collect();
        running.into_iter().for_each(|thread| state.run(OTHER_PROCESS, thread, 0, time.as_nanos() as u64));
        state.now = end;
        if state.kpc.thread_counting.0 != 0 {
            state
                .process(OWN_PROCESS)
                .threads
                .get_mut(&OWN_THREAD)
                .unwrap()
                .kpc_buffer
                .get_or_insert_default();
        }
    }

    fn spin(&self) {
        self.work(20_000);
    }

    fn own_process(&self) -> ProcessId {
        OWN_PROCESS
    }

    fn own_thread(&self) -> ThreadId {
        OWN_THREAD
    }

    fn thread_selfcounts(&self, kind: SelfCounts, into: &mut [Counts]) -> Result<(), Errno> {
        let state = self.enter()?;
        let levels = state.visible(state.processes[&OWN_PROCESS].threads[&OWN_THREAD].levels);
        match kind {
            _ if state.hypervisor == Some(Hypervisor::Refuses) => return Err(Errno::ENOTSUP),
            SelfCounts::Plain => {
                (into[0].instructions, into[0].cycles) = (total(&levels).instructions, total(&levels).cycles)
            }
            SelfCounts::ByLevel if state.is_old => return Err(Errno::EINVAL),
            SelfCounts::ByLevel => {
                let count = state.numbers["hw.nperflevels"] as usize;
                into[..count].copy_from_slice(&levels[..count]);
            }
        }
        Ok(())
    }

    fn rusage(&self, process: ProcessId, flavor: Flavor) -> Result<RusageInfo, Errno> {
        self.enter()?.rusage(process, flavor)
    }

    fn own_usage(&self) -> Result<Usage, Errno> {
        Ok(self.enter()?.process(OWN_PROCESS).usage)
    }

    fn task_info(&self, id: ProcessId) -> Result<TaskInfo, Errno> {
        let state = self.enter()?;
        let Process { usage, threads, .. } = state.find_live(id)?;
        let capped = |count: u64| count.min(i32::MAX as u64) as i32;
        Ok(TaskInfo {
            faults: capped(usage.minor_faults + usage.major_faults),
            page_ins: capped(usage.major_faults),
            switches: capped(usage.voluntary_switches + usage.involuntary_switches),
            threads: threads.len() as i32,
            running_threads: threads
                .iter()
                .filter(|(id, thread)| thread.is_running || **id == OWN_THREAD)
                .count() as i32,
        })
    }

    fn thread_ids(&self, process: ProcessId, into: &mut [u64]) -> Result<usize, Errno> {
        let state = self.enter()?;
        let threads = &state.find_live(process)?.threads;
        into.iter_mut().zip(threads.keys()).for_each(|(slot, thread)| *slot = thread.0);
        Ok(threads.len().min(into.len()))
    }

    fn thread_info(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadInfo, Errno> {
        let state = self.enter()?;
        let thread = state.find_live(process)?.threads.get(&thread).ok_or(Errno::ESRCH)?;
        // The kernel's own tick, whatever a translated process is told.
        let time = |ticks: u64| ticks * 125 / 3 / 1000 * 1000;
        let (all, mut name) = (total(&thread.levels), [0; 64]);
        copy_out(thread.name.as_bytes(), &mut name)?;
        Ok(ThreadInfo { user_ns: time(all.user_ticks), system_ns: time(all.system_ticks), name })
    }

    fn thread_counts(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadCounts, Errno> {
        let (state, mut counts) = (self.enter()?, ThreadCounts::default());
        counts.levels =
            state.visible(state.find_live(process)?.threads.get(&thread).ok_or(Errno::ESRCH)?.levels);
        Ok(counts)
    }

    fn pmu_is_held(&self) -> &AtomicBool {
        &self.0.1
    }

    fn undo_on_fatal_signal(&self, undo: Undo) {
        self.state().undo = Some(undo);
    }

    fn forget_undo(&self) {
        self.state().undo = None;
    }

    fn load_kpc(&self) -> Result<(), String> {
        if self.enter().is_ok_and(|state| state.has_framework) {
            Ok(())
        } else {
            Err("dlopen failed".to_owned())
        }
    }

    fn force_all_counters(&self, force: bool) -> Result<(), Errno> {
        self.enter()?.kpc_access(false)?.force(force)
    }

    fn counter_count(&self, classes: Classes) -> Result<usize, Errno> {
        Ok(self.enter()?.kpc_access(true)?.count(classes))
    }

    fn config(&self) -> Result<Words, Errno> {
        Ok(self.enter()?.kpc_access(false)?.packed_config())
    }

    fn set_config(&self, words: &Words) -> Result<(), Errno> {
        self.enter()?.kpc_access(false)?.configure(words)
    }

    fn set_counting(&self, classes: Classes) -> Result<(), Errno> {
        self.enter()?.kpc_access(false)?.counting = classes;
        Ok(())
    }

    fn set_thread_counting(&self, classes: Classes) -> Result<(), Errno> {
        let mut state = self.enter()?;
        let kpc = state.kpc_access(false)?;
        (kpc.thread_counting, kpc.thread_counter_count) = (classes, kpc.count(classes));
        Ok(())
    }

    fn thread_counters(&self, into: &mut [u64]) -> Result<(), Errno> {
        let mut state = self.enter()?;
        let count = state.kpc_access(false)?.thread_counter_count;
        let totals = state.processes[&OWN_PROCESS].threads[&OWN_THREAD].kpc_buffer.ok_or(Errno::EINVAL)?;
        into.get_mut(..count).ok_or(Errno::EINVAL)?.copy_from_slice(&totals[..count]);
        Ok(())
    }

    fn cpu_counters(&self, classes: Classes, into: &mut [u64]) -> Result<usize, Errno> {
        self.enter()?.kpc_access(false)?.read_cpus(classes, into)
    }

    fn control_trace(&self, control: TraceControl) -> Result<(), Errno> {
        let state = &mut *self.enter()?;
        state.ktrace.control(state.is_root, control)
    }

    fn read_trace(&self, into: &mut [TraceRecord]) -> Result<usize, Errno> {
        let state = &mut *self.enter()?;
        state.ktrace.read(state.is_root, into)
    }

    #[cfg(feature = "sampling")]
    fn region(&self, process: ProcessId, address: u64) -> Result<Region, Errno> {
        let state = self.enter()?;
        state.find_live(process)?;
        let regions = state.code.regions.get(&process).into_iter().flatten();
        regions
            .filter(|region| region.start + region.length > address)
            .min_by_key(|region| region.start)
            .cloned()
            .ok_or(Errno::EINVAL)
    }

    #[cfg(feature = "sampling")]
    fn process_name(&self, process: ProcessId) -> Result<String, Errno> {
        self.enter()?.find_live(process).map(|_| format!("process{process}"))
    }

    #[cfg(feature = "sampling")]
    fn path_of(&self, file: FileId) -> Result<String, Errno> {
        self.enter()?.code.files.get(&file.object).map(|(path, _)| (*path).to_owned()).ok_or(Errno::ENOENT)
    }

    #[cfg(feature = "sampling")]
    fn read_part(&self, path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let state = self.enter().map_err(io_error)?;
        let (_, bytes) = state
            .code
            .files
            .values()
            .find(|(own, _)| Path::new(own) == path)
            .ok_or(io::ErrorKind::NotFound)?;
        Ok(bytes.iter().skip(offset as usize).take(length).copied().collect())
    }

    #[cfg(feature = "sampling")]
    fn shared_cache(&self) -> Option<SharedCache> {
        self.enter().ok()?.code.shared_cache.clone()
    }

    fn fork_held(&self, _: Command) -> io::Result<(Child, ProcessId)> {
        let mut state = self.enter().map_err(io_error)?;
        state.processes.insert(COMMAND, Process::new(COMMAND, false));
        state.run(COMMAND, ThreadId(COMMAND.0.into()), 0, 50_000);
        Ok((Child(self.clone()), COMMAND))
    }

    /// `exec` makes a new task and a new thread.
    fn release(&self, _: &mut Child) -> io::Result<Option<Duration>> {
        let mut state = self.enter().map_err(io_error)?;
        let fresh = Process::new(COMMAND, state.kpc.thread_counting.0 != 0);
        state.processes.insert(COMMAND, fresh);
        Ok(Some(state.now))
    }

    /// The simulated command ends only while it is awaited.
    fn exit_time(&self, _: &mut Child) -> Option<Duration> {
        None
    }

    fn await_exit(&self, _: &mut Child, limit: Option<Duration>) -> Option<Duration> {
        let mut state = self.state();
        while let Some(step) = state.script.pop_front() {
            step(&mut state);
            if limit.is_some() {
                return None;
            }
        }
        state.process(COMMAND).info.exit_ticks = 1;
        Some(state.now)
    }

    fn reap(&self, _: &mut Child) -> io::Result<(ExitStatus, Usage)> {
        let zombie = self.enter().map_err(io_error)?.processes.remove(&COMMAND).unwrap();
        assert!(zombie.is_zombie());
        Ok((ExitStatus::default(), zombie.usage))
    }

    fn kill(&self, _: &Child) {
        self.state().script.clear();
    }
}
