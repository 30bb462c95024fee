//! The system-call edge of the simulated kernel, with Wine's deviations.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::scheduler::{self, CYCLE_TIME_PER_INSTRUCTION, Job, MOVE_COST, OWN_PROCESS, Process, TICK};
use super::{Handle, Kernel, Sim};
use crate::windows::{
    Affinity, Control, CpuTimes, Description, IoTotals, JobNotice, JobTotals, LoggerHandle, LoggerSettings,
    LoggerState, Memory, Outcome, Priority, RecordSink, SourceId, Timestamp, Win32Error, WindowsSys,
};
use crate::{ProcessId, ThreadId};

impl Sim {
    /// Begins a call that fails under Wine.
    fn windows_call(&self, under_wine: Win32Error) -> Outcome<MutexGuard<'_, Kernel>> {
        self.call().and_then(|kernel| if kernel.setup.is_wine { Err(under_wine) } else { Ok(kernel) })
    }

    fn process_handle(&self, kernel: &mut Kernel, id: ProcessId) -> Handle<ProcessId> {
        kernel.process(id).handles += 1;
        self.handle(kernel, id, |kernel, id| kernel.process(*id).handles -= 1)
    }
}

impl Kernel {
    pub(in crate::windows) fn process(&mut self, id: ProcessId) -> &mut Process {
        self.processes.get_mut(&id).expect("the process exists")
    }

    fn caller(&mut self) -> &mut scheduler::Thread {
        self.threads.get_mut(&self.current).expect("the calling thread exists")
    }

    fn members(&self) -> impl Iterator<Item = &Process> {
        self.processes.values().filter(|process| process.is_in_job).chain(&self.job.replaced)
    }
}

impl WindowsSys for Sim {
    type Process = Handle<ProcessId>;
    type Thread = Handle<ThreadId>;
    type Job = Handle<()>;
    type Profiling = Handle<ThreadId>;
    type Claim = Handle<String>;
    type Consumer = Handle<(String, ThreadId)>;

    fn x86_model(&self) -> Option<crate::table::Model> {
        self.kernel().setup.x86_model.clone()
    }

    fn registry_keys(&self, key: &str) -> Outcome<Vec<String>> {
        self.call()?.setup.keys(key)
    }

    fn registry_number(&self, key: &str, name: &str) -> Outcome<u64> {
        self.call()?.setup.number(key, name)
    }

    fn describe(&self) -> Description {
        let setup = &self.kernel().setup;
        Description {
            version: Some("10.0.26100".to_owned()),
            cpu: Some("Simulated CPU".to_owned()),
            is_virtual: Some(!setup.has_pmu),
            wine: setup.is_wine.then(|| "8.0".to_owned()),
        }
    }

    fn now(&self) -> Timestamp {
        let mut kernel = self.kernel();
        kernel.time += 1;
        Timestamp(kernel.time)
    }

    fn timestamps_per_second(&self) -> u64 {
        1_000_000_000
    }

    fn clock_tick(&self) -> Outcome<Duration> {
        self.call().map(|_| TICK)
    }

    fn sleep(&self, time: Duration) {
        self.kernel().sleep(time);
    }

    /// Last processor first, in records of two sizes: no order or size is promised.
    fn cores(&self) -> Outcome<Vec<u8>> {
        let kernel = self.call()?;
        let record = |cpu: usize| {
            let mut record = vec![0; 48 + cpu % 2 * 8];
            let (size, affinity) = (record.len() as u32, kernel.affinity_of(cpu));
            record[4..8].copy_from_slice(&size.to_le_bytes());
            (record[9], record[30]) = (kernel.setup.processors[cpu].1, 1);
            record[32..40].copy_from_slice(&affinity.mask.to_le_bytes());
            record[32 + size_of::<usize>()..][..2].copy_from_slice(&affinity.group.to_le_bytes());
            record
        };
        Ok((0..kernel.cpus.len()).rev().flat_map(record).collect())
    }

    fn set_affinity(&self, affinity: Affinity) -> Outcome<Affinity> {
        let mut kernel = self.call()?;
        let is_in = |one: Affinity| one.group == affinity.group && one.mask & affinity.mask != 0;
        let cpus: Vec<usize> = (0..kernel.cpus.len()).filter(|cpu| is_in(kernel.affinity_of(*cpu))).collect();
        if cpus.is_empty() || cpus.iter().any(|cpu| kernel.setup.forbidden.contains(cpu)) {
            return Err(Win32Error::INVALID_PARAMETER);
        }
        let thread = kernel.current;
        kernel.work(MOVE_COST / 2);
        let destination = kernel.cpu_of(thread).filter(|cpu| cpus.contains(cpu)).unwrap_or(cpus[0]);
        kernel.run(destination, thread, MOVE_COST / 2);
        Ok(std::mem::replace(&mut kernel.caller().affinity, affinity))
    }

    fn priority(&self) -> Outcome<Priority> {
        Ok(self.call()?.caller().priority)
    }

    fn set_priority(&self, priority: Priority) -> Outcome<()> {
        self.call().map(|mut kernel| kernel.caller().priority = priority)
    }

    fn on_new_thread(&self, work: &mut (dyn FnMut() + Send)) -> Outcome<()> {
        let mut kernel = self.call()?;
        let (caller, thread) = (kernel.current, kernel.start_thread(OWN_PROCESS));
        kernel.block(caller);
        kernel.current = thread;
        drop(kernel);
        work();
        let mut kernel = self.kernel();
        kernel.end_thread(thread);
        kernel.current = caller;
        kernel.work(0);
        Ok(())
    }

    fn own_process(&self) -> ProcessId {
        OWN_PROCESS
    }

    fn own_thread(&self) -> ThreadId {
        self.kernel().current
    }

    fn own_thread_times(&self) -> Outcome<CpuTimes> {
        Ok(scheduler::times(self.call()?.caller().instructions))
    }

    fn own_thread_cycle_time(&self) -> Outcome<u64> {
        Ok(self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.caller().instructions
            * CYCLE_TIME_PER_INSTRUCTION)
    }

    fn enable_profiling(&self, counter_mask: u64) -> Outcome<Self::Profiling> {
        assert_eq!(counter_mask, 0, "without a driver, hardware slots read 0 and give no error");
        let mut kernel = self.windows_call(Win32Error::PROC_NOT_FOUND)?;
        kernel.caller().profilers += 1;
        let thread = kernel.current;
        Ok(self.handle(&mut kernel, thread, |kernel, thread| {
            assert_eq!(kernel.current, *thread, "profiling is disabled on its own thread");
            kernel.caller().profilers -= 1;
        }))
    }

    fn profiled_switches(&self, profiling: &Self::Profiling) -> Outcome<u32> {
        Ok(self.call()?.threads[&profiling.object].switches)
    }

    fn exercise_io(&self) -> Outcome<()> {
        let mut kernel = self.call()?;
        let io = &mut kernel.process(OWN_PROCESS).io;
        for total in [&mut io.read_calls, &mut io.write_calls, &mut io.read_bytes, &mut io.write_bytes] {
            *total += 1;
        }
        Ok(())
    }

    fn open_process(&self, id: ProcessId) -> Outcome<Self::Process> {
        let mut kernel = self.call()?;
        match kernel.processes.get(&id).filter(|process| !process.has_exited || process.handles > 0) {
            None => Err(Win32Error::INVALID_PARAMETER),
            Some(process) if process.is_protected => Err(Win32Error::ACCESS_DENIED),
            Some(_) => Ok(self.process_handle(&mut kernel, id)),
        }
    }

    fn process_times(&self, process: &Self::Process) -> Outcome<CpuTimes> {
        let mut kernel = self.call()?;
        let id = if kernel.setup.is_wine { OWN_PROCESS } else { process.object };
        Ok(scheduler::times(kernel.process(id).instructions))
    }

    fn process_cycle_time(&self, process: &Self::Process) -> Outcome<u64> {
        let mut kernel = self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?;
        Ok(kernel.process(process.object).instructions * CYCLE_TIME_PER_INSTRUCTION)
    }

    fn process_memory(&self, process: &Self::Process) -> Outcome<Memory> {
        let mut kernel = self.call()?;
        let (is_wine, process) = (kernel.setup.is_wine, kernel.process(process.object));
        Ok(match (is_wine, process.has_exited) {
            (false, _) => process.memory,
            (true, false) => Memory { faults: 0, ..process.memory },
            (true, true) => Memory::default(),
        })
    }

    fn process_io(&self, process: &Self::Process) -> Outcome<IoTotals> {
        let mut kernel = self.call()?;
        Ok(if kernel.setup.is_wine { IoTotals::default() } else { kernel.process(process.object).io })
    }

    fn await_exit(&self, process: &Self::Process, limit: Duration) -> Outcome<bool> {
        let mut kernel = self.call()?;
        let has_exited = kernel.process(process.object).has_exited;
        kernel.pass_time(if has_exited { Duration::ZERO } else { limit });
        Ok(has_exited)
    }

    fn exit_status(&self, process: &Self::Process) -> Outcome<ExitStatus> {
        assert!(self.call()?.process(process.object).has_exited, "the code would be STILL_ACTIVE");
        Ok(ExitStatus::default())
    }

    fn terminate(&self, process: &Self::Process) -> Outcome<()> {
        self.call().map(|mut kernel| kernel.exit(process.object))
    }

    fn threads(&self) -> Outcome<Vec<(ProcessId, ThreadId)>> {
        Ok(self.call()?.threads.iter().map(|(id, thread)| (thread.process, *id)).collect())
    }

    fn open_thread(&self, id: ThreadId) -> Outcome<Self::Thread> {
        let mut kernel = self.call()?;
        kernel.threads.get(&id).ok_or(Win32Error::INVALID_PARAMETER)?;
        Ok(self.handle(&mut kernel, id, |_, _| {}))
    }

    fn thread_times(&self, thread: &Self::Thread) -> Outcome<CpuTimes> {
        Ok(scheduler::times(self.call()?.threads[&thread.object].instructions))
    }

    fn resume(&self, thread: &Self::Thread) -> Outcome<()> {
        let mut kernel = self.call()?;
        let process = kernel.threads[&thread.object].process;
        assert!(kernel.process(process).is_in_job, "its children could be born outside the job");
        kernel.threads.entry(thread.object).and_modify(|thread| thread.is_suspended = false);
        Ok(())
    }

    fn spawn_suspended(&self, command: Command) -> io::Result<(Self::Process, ProcessId)> {
        let mut kernel = self.call().map_err(|error| io::Error::other(error.to_string()))?;
        if command.get_program() == "missing" {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (id, thread) = kernel.start_process(OWN_PROCESS);
        kernel.process(id).was_launched = true;
        kernel.threads.entry(thread).and_modify(|thread| thread.is_suspended = true);
        Ok((self.process_handle(&mut kernel, id), id))
    }

    fn create_job(&self) -> Outcome<Self::Job> {
        let mut kernel = self.call()?;
        Ok(self.handle(&mut kernel, (), |kernel, ()| {
            if !kernel.job.is_spared {
                kernel.kill_job();
            }
            kernel.processes.values_mut().for_each(|process| process.is_in_job = false);
            kernel.job = Job::default();
        }))
    }

    fn assign(&self, _: &Self::Job, process: &Self::Process) -> Outcome<()> {
        let mut kernel = self.call()?;
        kernel.process(process.object).is_in_job = true;
        kernel.notify(JobNotice::Started(process.object));
        Ok(())
    }

    fn is_in_job(&self, _: &Self::Job, process: &Self::Process) -> Outcome<bool> {
        Ok(self.call()?.process(process.object).is_in_job)
    }

    fn next_notice(&self, _: &Self::Job, limit: Duration) -> Outcome<Option<JobNotice>> {
        let mut kernel = self.call()?;
        let notice = kernel.job.notices.pop_front();
        kernel.pass_time(if notice.is_some() { Duration::ZERO } else { limit });
        Ok(notice)
    }

    fn job_totals(&self, _: &Self::Job) -> Outcome<JobTotals> {
        let kernel = self.call()?;
        let counted = || kernel.members().filter(|_| !kernel.setup.is_wine);
        Ok(JobTotals {
            times: scheduler::times(counted().map(|member| member.instructions).sum()),
            faults: counted().map(|member| member.memory.faults).sum(),
            processes: kernel.members().count() as u32,
        })
    }

    fn job_io(&self, _: &Self::Job) -> Outcome<IoTotals> {
        let kernel = self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?;
        let sum = |field: fn(&IoTotals) -> u64| kernel.members().map(|member| field(&member.io)).sum();
        Ok(IoTotals {
            read_calls: sum(|io| io.read_calls),
            write_calls: sum(|io| io.write_calls),
            read_bytes: sum(|io| io.read_bytes),
            write_bytes: sum(|io| io.write_bytes),
        })
    }

    fn terminate_job(&self, _: &Self::Job) -> Outcome<()> {
        self.call().map(|mut kernel| kernel.kill_job())
    }

    fn spare_job(&self, _: &Self::Job) -> Outcome<()> {
        self.call().map(|mut kernel| kernel.job.is_spared = true)
    }

    fn set_profile_privilege(&self, enabled: bool) -> Outcome<bool> {
        let mut kernel = self.call()?;
        if !kernel.setup.is_elevated {
            return Err(Win32Error::NOT_ALL_ASSIGNED);
        }
        Ok(std::mem::replace(&mut kernel.has_privilege_enabled, enabled))
    }

    fn claim(&self, name: &str) -> Outcome<Self::Claim> {
        let mut kernel = self.call()?;
        if !kernel.claims.insert(name.to_owned()) {
            return Err(Win32Error::ALREADY_EXISTS);
        }
        Ok(self.handle(&mut kernel, name.to_owned(), |kernel, name| _ = kernel.claims.remove(name)))
    }

    fn profile_sources(&self) -> Outcome<Vec<u8>> {
        Ok(self.windows_call(Win32Error::PROC_NOT_FOUND)?.source_list())
    }

    fn most_counters(&self) -> Outcome<u32> {
        Ok(self.windows_call(Win32Error::PROC_NOT_FOUND)?.setup.general_counters as u32 + 3)
    }

    fn start_logger(&self, name: &str, settings: &LoggerSettings) -> Outcome<LoggerHandle> {
        let mut kernel = self.call()?;
        if kernel.setup.is_wine { Ok(LoggerHandle(0xcafe_4242)) } else { kernel.start_logger(name, settings) }
    }

    fn control_logger(&self, name: &str, control: Control) -> Outcome<LoggerState> {
        let mut kernel = self.call()?;
        if kernel.setup.is_wine { Ok(LoggerState::default()) } else { kernel.control_logger(name, control) }
    }

    fn set_counters(&self, logger: LoggerHandle, sources: &[SourceId]) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.set_counters(logger, sources)
    }

    fn attach_counters(&self, logger: LoggerHandle, provider: u128, opcode: u8) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.attach_counters(logger, (provider, opcode))
    }

    fn consume(&self, name: &str, sink: Arc<dyn RecordSink>) -> Outcome<Self::Consumer> {
        let mut kernel = self.windows_call(Win32Error::ACCESS_DENIED)?;
        kernel.loggers.get_mut(name).ok_or(Win32Error::WMI_INSTANCE_NOT_FOUND)?.sink =
            Some(Arc::clone(&sink));
        let thread = kernel.start_thread(OWN_PROCESS);
        sink.begin(thread);
        Ok(self.handle(&mut kernel, (name.to_owned(), thread), |kernel, (name, thread)| {
            assert!(
                !kernel.loggers.contains_key(name),
                "the logger is stopped before its consumer is joined"
            );
            kernel.draining.remove(name);
            kernel.end_thread(*thread);
        }))
    }

    fn attach_stacks(&self, logger: LoggerHandle, events: &[(u128, u8)]) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.logger(logger)?.stack_events = events.to_vec();
        Ok(())
    }

    fn set_branch_exclusions(&self, logger: LoggerHandle, filter: u32) -> Outcome<()> {
        let mut kernel = self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?;
        if !kernel.setup.has_pmu {
            return Err(Win32Error::NOT_SUPPORTED);
        }
        kernel.logger(logger)?.branch_exclusions = Some(filter);
        Ok(())
    }

    fn attach_branches(&self, logger: LoggerHandle, hooks: &[u32]) -> Outcome<()> {
        let mut kernel = self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?;
        let logger = kernel.logger(logger)?;
        if logger.branch_exclusions.is_none() || !(1..=4).contains(&hooks.len()) {
            return Err(Win32Error::INVALID_PARAMETER);
        }
        logger.branch_hooks = hooks.to_vec();
        Ok(())
    }

    #[cfg(feature = "sampling")]
    fn group_masks(&self, logger: LoggerHandle) -> Outcome<[u32; 8]> {
        Ok(self.windows_call(Win32Error::PROC_NOT_FOUND)?.logger(logger)?.masks)
    }

    #[cfg(feature = "sampling")]
    fn set_group_masks(&self, logger: LoggerHandle, masks: [u32; 8]) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.set_group_masks(logger, masks)
    }

    #[cfg(feature = "sampling")]
    fn interval(&self, source: SourceId) -> Outcome<u32> {
        Ok(self.windows_call(Win32Error::PROC_NOT_FOUND)?.sampling.interval(source.0))
    }

    #[cfg(feature = "sampling")]
    fn set_interval(&self, source: SourceId, interval: u32) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.set_interval(source.0, interval)
    }

    #[cfg(feature = "sampling")]
    fn set_interval_on_interrupt(&self, source: SourceId, interval: Option<u32>) {
        self.kernel().sampling.set_on_interrupt(source.0, interval);
    }

    #[cfg(feature = "sampling")]
    fn set_sampled_counters(&self, sources: &[SourceId]) -> Outcome<()> {
        self.windows_call(Win32Error::CALL_NOT_IMPLEMENTED)?.set_sampled_counters(sources)
    }

    #[cfg(feature = "sampling")]
    fn device_of(&self, drive: &str) -> Outcome<String> {
        const ERROR_FILE_NOT_FOUND: Win32Error = Win32Error(2);
        drop(self.call()?);
        (drive == "C:").then(|| r"\Device\HarddiskVolume3".to_owned()).ok_or(ERROR_FILE_NOT_FOUND)
    }

    #[cfg(feature = "sampling")]
    fn windows_directory(&self) -> Outcome<String> {
        self.call().map(|_| r"C:\Windows".to_owned())
    }
}
