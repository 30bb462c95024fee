//! The simulated ETW. Records are written as bytes at the documented offsets, into one buffer for each
//! CPU. Flushed buffers arrive later, one at a time and last CPU first.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::Kernel;
use crate::windows::{
    Control, LoggerHandle, LoggerSettings, LoggerState, Outcome, Record, RecordSink, SourceId, Timestamp,
    Win32Error,
};
use crate::{ProcessId, ThreadId};

const PROCESS: u128 = 0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c;
pub(super) const THREAD: u128 = 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c;
const LOSS: u128 = 0x6a399ae0_4bc6_4de9_870b_3657f8947e7e;
const MOST_SYSTEM_LOGGERS: usize = 8;

/// The ids are arbitrary, as they are from one Windows build to the next.
pub(in crate::windows) const SOURCES: [(u32, &str); 11] = [
    (0, "Timer"),
    (41, "TotalIssues"),
    (42, "BranchInstructions"),
    (43, "BranchMispredictions"),
    (44, "TotalCycles"),
    (45, "InstructionRetired"),
    (46, "LLCReference"),
    (47, "LLCMisses"),
    (48, "VendorSpecialty"),
    (49, "InstructionsRetiredFixed"),
    (50, "UnhaltedCoreCyclesFixed"),
];

/// How far a source advances for each instruction. No two events share a weight, so a swap shows.
pub(in crate::windows) fn weight(name: &str) -> u64 {
    let registered = || name.bytes().map(u64::from).sum();
    match name {
        "InstructionRetired" | "InstructionsRetiredFixed" => 1,
        "TotalCycles" | "UnhaltedCoreCyclesFixed" => 2,
        _ => SOURCES.iter().find(|source| source.1 == name).map_or_else(registered, |source| source.0.into()),
    }
}

pub(super) struct Written {
    provider: u128,
    opcode: u8,
    cpu: usize,
    time: u64,
    payload: Vec<u8>,
    counters: Vec<u8>,
}

#[derive(Default)]
pub(in crate::windows) struct Logger {
    handle: u64,
    /// The first holds the enable flags.
    pub(super) masks: [u32; 8],
    pub(super) stack_events: Vec<(u128, u8)>,
    pub(super) branch_exclusions: Option<u32>,
    pub(super) branch_hooks: Vec<u32>,
    pub(in crate::windows) sources: Vec<&'static str>,
    has_counters_on_switches: bool,
    buffers: BTreeMap<usize, Vec<Written>>,
    flushed: VecDeque<Vec<Written>>,
    pub(super) sink: Option<Arc<dyn RecordSink>>,
    pub(in crate::windows) state: LoggerState,
}

impl Logger {
    pub(super) fn write(&mut self, cpu: usize, time: u64, (provider, opcode): (u128, u8), payload: Vec<u8>) {
        self.buffers.entry(cpu).or_default().push(Written {
            provider,
            opcode,
            cpu,
            time,
            payload,
            counters: vec![],
        });
    }

    fn flush(&mut self) {
        self.flushed.extend(std::mem::take(&mut self.buffers).into_values().rev());
    }
}

/// The fields, then filler: real payloads are longer than what the back end reads.
pub(super) fn payload(fields: &[u32], length: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = fields.iter().flat_map(|field| field.to_le_bytes()).collect();
    bytes.resize(length, 0xee);
    bytes
}

impl Kernel {
    pub(super) fn log(&mut self, flag: u32, cpu: usize, (provider, opcode): (u128, u8), payload: &[u8]) {
        self.time += 1;
        for logger in self.loggers.values_mut().filter(|logger| logger.masks[0] & flag != 0) {
            let carries = opcode == 36 && logger.has_counters_on_switches && !self.setup.omits_counters;
            let total = |name: &&str| {
                if self.setup.dead.contains(name) { 0 } else { self.cpus[cpu].instructions * weight(name) }
            };
            let counters =
                logger.sources.iter().filter(|_| carries).map(total).flat_map(u64::to_le_bytes).collect();
            let written =
                Written { provider, opcode, cpu, time: self.time, payload: payload.to_vec(), counters };
            logger.buffers.entry(cpu).or_default().push(written);
        }
    }

    /// Births are logged on the first CPU, whose buffer arrives last.
    pub(super) fn log_process(&mut self, id: ProcessId, parent: ProcessId) {
        self.log(1, 0, (PROCESS, 1), &payload(&[0xdead, 0xffff_8000, id.0, parent.0], 80));
    }

    pub(super) fn log_thread_start(&mut self, id: ThreadId, process: ProcessId) {
        self.log(2, 0, (THREAD, 1), &payload(&[process.0, id.0 as u32], 74));
    }

    pub(super) fn log_thread_end(&mut self, id: ThreadId, process: ProcessId) {
        self.log(2, self.cpu_of(id).unwrap_or(0), (THREAD, 2), &payload(&[process.0, id.0 as u32], 74));
    }

    pub(super) fn log_switch(
        &mut self,
        cpu: usize,
        outgoing: ThreadId,
        incoming: ThreadId,
        is_voluntary: bool,
    ) {
        let mut bytes = payload(&[incoming.0 as u32, outgoing.0 as u32], 28);
        bytes[14] = if is_voluntary { 5 } else { 1 };
        self.log(0x10, cpu, (THREAD, 36), &bytes);
        self.log_stack(cpu, (THREAD, 36), incoming);
    }

    pub(in crate::windows) fn log_loss(&mut self) {
        self.log(u32::MAX, 0, (LOSS, 33), &[]);
    }

    pub(in crate::windows) fn log_truncated_switch(&mut self) {
        self.log(0x10, 0, (THREAD, 36), &[0; 6]);
    }

    /// Loses a CPU's latest record, without a word.
    pub(in crate::windows) fn drop_latest_record(&mut self, cpu: usize) {
        self.loggers.values_mut().for_each(|logger| _ = logger.buffers.entry(cpu).or_default().pop());
    }

    pub(in crate::windows) fn reset_counters(&mut self, cpu: usize) {
        self.cpus[cpu].instructions = 0;
    }

    /// What the flush timer does each second.
    pub(in crate::windows) fn deliver_everything(&mut self) {
        self.loggers.values_mut().for_each(Logger::flush);
        (0..self.cpus.len()).for_each(|_| self.deliver_one_buffer());
    }

    pub(super) fn deliver_one_buffer(&mut self) {
        for logger in self.loggers.values_mut().chain(self.draining.values_mut()) {
            let Some(sink) = &logger.sink else { continue };
            for written in logger.flushed.pop_front().unwrap_or_default() {
                // Without the flag for an index, the second byte is padding that holds anything.
                let (flags, padding) = if self.cpus.len() > 64 { (0x240, 0) } else { (0x40, 0x0800) };
                sink.take(&Record {
                    provider: written.provider,
                    opcode: written.opcode,
                    version: 2,
                    flags,
                    processor: written.cpu as u16 | padding,
                    time: Timestamp(written.time),
                    payload: &written.payload,
                    counters: &written.counters,
                });
            }
        }
        self.draining.retain(|_, logger| {
            let sink = logger.sink.take_if(|_| logger.flushed.is_empty());
            sink.inspect(|sink| sink.end()).is_none()
        });
    }

    pub(super) fn source_list(&self) -> Vec<u8> {
        let mut listed = vec![SOURCES[0]];
        listed.extend(self.counter_sources().into_iter().filter(|_| self.setup.has_pmu));
        let mut buffer = Vec::new();
        for (index, (id, name)) in listed.iter().enumerate() {
            let length = (24 + 2 * name.len() + 2).next_multiple_of(8);
            let next = if index + 1 == listed.len() { 0 } else { length as u32 };
            let (shortest, longest) = super::sampling::limits(*id);
            let mut entry = payload(&[next, *id, shortest, longest, 0, 0], 24);
            entry.extend(name.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
            entry.resize(length, 0xee);
            buffer.extend(entry);
        }
        buffer
    }

    /// Leaves a logger running, as a killed cyclometer would.
    pub(in crate::windows) fn abandon_logger(&mut self, name: &str, sources: &[&'static str]) {
        self.loggers.insert(name.to_owned(), Logger { sources: sources.to_vec(), ..Logger::default() });
    }

    pub(super) fn start_logger(&mut self, name: &str, settings: &LoggerSettings) -> Outcome<LoggerHandle> {
        assert_eq!((settings.mode, settings.clock), (0x0200_0100, 1), "a real-time system logger, on QPC");
        if !self.setup.is_elevated || !self.has_privilege_enabled {
            return Err(Win32Error::ACCESS_DENIED);
        } else if self.loggers.contains_key(name) {
            return Err(Win32Error::ALREADY_EXISTS);
        } else if self.loggers.len() + self.setup.foreign_loggers >= MOST_SYSTEM_LOGGERS {
            return Err(Win32Error::NO_SYSTEM_RESOURCES);
        }
        let mut logger = Logger {
            handle: self.fresh_id().into(),
            masks: [settings.enable_flags, 0, 0, 0, 0, 0, 0, 0],
            ..Logger::default()
        };
        logger.state.buffers = settings.fewest_buffers.max(2);
        for (id, thread) in self.threads.iter().filter(|_| settings.enable_flags & 2 != 0) {
            let payload = payload(&[thread.process.0, id.0 as u32], 74);
            logger.write(0, self.time, (THREAD, 3), payload);
        }
        self.run_down_images(&mut logger);
        let handle = LoggerHandle(logger.handle);
        self.loggers.insert(name.to_owned(), logger);
        Ok(handle)
    }

    pub(in crate::windows) fn control_logger(
        &mut self,
        name: &str,
        control: Control,
    ) -> Outcome<LoggerState> {
        let logger = self.loggers.get_mut(name).ok_or(Win32Error::WMI_INSTANCE_NOT_FOUND)?;
        let state = logger.state;
        match control {
            _ if !self.setup.is_elevated => return Err(Win32Error::ACCESS_DENIED),
            Control::Query => {}
            Control::Flush => logger.flush(),
            Control::Stop => {
                logger.flush();
                self.draining
                    .extend(self.loggers.remove_entry(name).filter(|(_, logger)| logger.sink.is_some()));
            }
        }
        Ok(state)
    }

    pub(super) fn logger(&mut self, handle: LoggerHandle) -> Outcome<&mut Logger> {
        if !self.has_privilege_enabled {
            return Err(Win32Error::PRIVILEGE_NOT_HELD);
        }
        self.loggers
            .values_mut()
            .find(|logger| logger.handle == handle.0)
            .ok_or(Win32Error::INVALID_PARAMETER)
    }

    /// A source serves one logger at a time, and the general counters are shared by all.
    pub(super) fn set_counters(&mut self, handle: LoggerHandle, ids: &[SourceId]) -> Outcome<()> {
        let name = |id: &SourceId| {
            self.counter_sources().iter().find(|source| source.0 == id.0).map(|source| source.1)
        };
        let names: Vec<&str> =
            ids.iter().map(name).collect::<Option<_>>().ok_or(Win32Error::NOT_SUPPORTED)?;
        let mut held: Vec<&str> = self.loggers.values().flat_map(|logger| logger.sources.clone()).collect();
        held.extend(&self.setup.taken);
        for name in &names {
            if held.contains(name) {
                return Err(Win32Error::BUSY);
            }
            held.push(name);
        }
        if held.iter().filter(|name| !name.ends_with("Fixed")).count() > self.setup.general_counters {
            return Err(Win32Error::BUSY);
        }
        let logger = self.logger(handle)?;
        assert!(logger.sources.is_empty(), "a logger's counters are set once");
        logger.sources = names;
        Ok(())
    }

    pub(super) fn attach_counters(&mut self, handle: LoggerHandle, event: (u128, u8)) -> Outcome<()> {
        let logger = self.logger(handle)?;
        assert!(!logger.sources.is_empty() && !logger.has_counters_on_switches, "once, after the counters");
        logger.has_counters_on_switches = event == (THREAD, 36);
        Ok(())
    }
}
