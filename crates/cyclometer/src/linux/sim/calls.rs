//! The simulated kernel's side of the system-call edge.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::events::Owner;
use super::{CALLER, Sim};
use crate::linux::{
    Attr, CounterPage, Departure, Effort, Errno, LinuxSys, PageClock, PageState, Site, Usage, Whose,
};
use crate::{CpuSet, ProcessId, ThreadId};

/// Narrow, so that any long run wraps it.
const REGISTER_BITS: u16 = 32;

/// Something that the caller must give back.
pub(in crate::linux) struct Held<T> {
    pub(super) sim: Sim,
    pub(super) what: T,
    closes_event: Option<usize>,
}

impl Sim {
    pub(super) fn hold<T>(&self, what: T, closes_event: Option<usize>) -> Held<T> {
        self.state().resources += 1;
        Held { sim: self.clone(), what, closes_event }
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        let mut state = self.sim.state();
        state.resources -= 1;
        if let Some(event) = self.closes_event {
            state.events.remove(&event);
        }
    }
}

pub(in crate::linux) struct Mapping(usize);

impl LinuxSys for Sim {
    type Event = Held<usize>;
    type Page = Held<Mapping>;
    type File = Held<String>;
    type Child = Held<ThreadId>;

    fn open_event(
        &self,
        attr: &Attr,
        site: Site<'_, Self::File>,
        leader: Option<&Self::Event>,
    ) -> Result<Self::Event, Errno> {
        self.state().enter()?;
        let owner = match site {
            Site::Caller => Owner::Task(CALLER),
            Site::Task(thread) => Owner::Task(thread),
            Site::Cpu(cpu) | Site::Cgroup(_, cpu) => Owner::Cpu(cpu),
        };
        let id = self.state().open(attr, owner, leader.map(|leader| leader.what))?;
        Ok(self.hold(id, Some(id)))
    }

    fn enable(&self, leader: &Self::Event) -> Result<(), Errno> {
        let mut state = self.state();
        state.enter()?;
        state.events.get_mut(&leader.what).unwrap().is_enabled = true;
        state.reschedule();
        Ok(())
    }

    fn read_event(&self, leader: &Self::Event, words: &mut [u64]) -> Result<usize, Errno> {
        let mut state = self.state();
        state.enter()?;
        state.kernel_reads += 1;
        if state.reads_racing > 0 {
            state.reads_racing -= 1;
            return Err(Errno::ECHILD);
        }
        #[cfg(feature = "sampling")]
        if let Some(read) = state.read_source(leader.what) {
            words[..read.len()].copy_from_slice(&read);
            return Ok(read.len());
        }
        let head = &state.events[&leader.what];
        // Only the owner's own failure shows; an heir's just stops that heir's clock.
        if head.failed_in.iter().any(|thread| head.owner == Owner::Task(*thread)) {
            return Ok(0);
        }
        let counts: Vec<u64> = state.members(leader.what).map(|event| event.count).collect();
        let read = [&[counts.len() as u64, head.enabled_ns, head.running_ns], counts.as_slice()].concat();
        words.get_mut(..read.len()).ok_or(Errno::ENOSPC)?.copy_from_slice(&read);
        Ok(read.len())
    }

    fn map_page(&self, event: &Self::Event) -> Result<Self::Page, Errno> {
        self.state().enter()?;
        let is_inherited = self.state().events[&event.what].attr.inherit;
        if is_inherited { Err(Errno::EINVAL) } else { Ok(self.hold(Mapping(event.what), None)) }
    }

    fn read_file(&self, path: &str) -> Result<String, Errno> {
        self.state().enter()?;
        self.state().read(path)
    }

    fn list_directory(&self, path: &str) -> Result<Vec<String>, Errno> {
        self.state().enter()?;
        self.state().list(path)
    }

    fn open_file(&self, path: &Path) -> Result<Self::File, Errno> {
        let path = path.to_string_lossy().replace('\\', "/");
        self.read_file(&path)?;
        Ok(self.hold(path, None))
    }

    fn read_front(&self, file: &Self::File, buffer: &mut [u8]) -> Result<usize, Errno> {
        let text = self.read_file(&file.what)?;
        let length = text.len().min(buffer.len());
        buffer[..length].copy_from_slice(&text.as_bytes()[..length]);
        Ok(length)
    }

    fn own_process(&self) -> ProcessId {
        self.state().tasks[&CALLER].process
    }

    fn now(&self) -> Duration {
        self.state().now
    }

    fn cpu_time(&self, whose: Whose) -> Result<Duration, Errno> {
        let mut state = self.state();
        state.enter()?;
        let process =
            if let Whose::Process(process) = whose { process } else { state.tasks[&CALLER].process };
        let counted = state
            .tasks
            .iter()
            .filter(|(id, task)| task.process == process && (whose != Whose::Thread || **id == CALLER));
        Ok(counted.map(|(_, task)| task.usage.user_time).sum())
    }

    fn usage(&self, _: Whose) -> Result<Usage, Errno> {
        self.state().enter()?;
        Ok(self.state().tasks[&CALLER].usage)
    }

    fn ticks_per_second(&self) -> u64 {
        100
    }

    fn affinity(&self) -> Result<CpuSet, Errno> {
        self.state().enter()?;
        Ok(self.state().affinity.clone())
    }

    /// Never made to fail: the kernel refuses only a set with no usable CPU.
    fn set_affinity(&self, cpus: &CpuSet) -> Result<(), Errno> {
        let mut state = self.state();
        if !cpus.contains(state.caller_cpu) {
            state.caller_cpu = cpus.iter().next().ok_or(Errno::EINVAL)?;
        }
        state.affinity = cpus.clone();
        state.reschedule();
        Ok(())
    }

    fn exercise(&self, effort: Effort) {
        let mut state = self.state();
        let (cpu, microseconds) = (state.caller_cpu, if effort == Effort::Brief { 20 } else { 4000 });
        state.run(CALLER, cpu, Duration::from_micros(microseconds));
    }

    fn fork_held(&self, _: Command) -> io::Result<(Self::Child, ProcessId)> {
        self.state().enter().map_err(|_| io::Error::other("fork failed"))?;
        let child = self.state().spawn(CALLER, true);
        // What a child does before its exec is not the command's.
        self.run_on(child, crate::CpuId(0), 1);
        Ok((self.hold(child, None), ProcessId(child.0 as u32)))
    }

    fn release(&self, child: &mut Self::Child) -> io::Result<Option<Departure>> {
        self.run_on(child.what, crate::CpuId(0), 1);
        let mut state = self.state();
        state.enter().map_err(|_| io::Error::other("exec failed"))?;
        state.exec(child.what);
        Ok(Some(Departure { time: state.now, usage: state.tasks[&child.what].usage }))
    }

    fn await_exit(&self, _: &mut Self::Child, _: Option<Duration>) -> Option<Duration> {
        Some(self.now())
    }

    fn reap(&self, child: &mut Self::Child) -> Result<(ExitStatus, Usage), Errno> {
        self.state().enter()?;
        Ok((ExitStatus::default(), self.state().tasks[&child.what].usage))
    }

    fn kill(&self, _: &Self::Child) {}
}

impl Held<Mapping> {
    fn register(&self) -> i32 {
        self.sim.state().events[&self.what.0].count as i32
    }
}

impl CounterPage for Held<Mapping> {
    fn sequence(&self) -> u32 {
        0
    }

    fn state(&self) -> PageState {
        let register = self.register();
        let state = self.sim.state();
        let event = &state.events[&self.what.0];
        let pmu = &state.pmus[event.pmu.unwrap()];
        PageState {
            // As on arm64, access can be advertised and yet the index stay 0.
            index: u32::from(event.is_on_counter && pmu.allows_direct_reads),
            capabilities: 1 << 2 | u64::from(pmu.shares_clock) << 3,
            width: REGISTER_BITS,
            offset: (event.count as i64).wrapping_sub(register.into()),
        }
    }

    fn times(&self) -> (u64, u64) {
        let event = &self.sim.state().events[&self.what.0];
        (event.enabled_ns, event.running_ns)
    }

    fn clock(&self) -> PageClock {
        PageClock { offset: 0, multiplier: 1, shift: 0 }
    }

    fn short_clock(&self) -> (u64, u64) {
        (0, u64::MAX)
    }

    fn counter(&self, _: u32) -> Option<u64> {
        assert_ne!(self.state().index, 0, "reading a counter that the page does not name would trap");
        Some((self.register() as u32).into())
    }

    fn timer(&self) -> u64 {
        0
    }
}
