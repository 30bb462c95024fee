//! The simulated sampling: machine-wide intervals and counters, and the records that follow from them.

use std::collections::BTreeMap;

use super::Kernel;
use super::loggers::{Logger, payload, weight};
use crate::windows::{LoggerHandle, Outcome, SourceId, Win32Error};
use crate::{ProcessId, ThreadId};

const PERF_INFO: u128 = 0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc;
const STACK_WALK: u128 = 0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3;
const BRANCHES: u128 = 0x99134383_5248_43fc_834b_529454e75df3;
const IMAGE: u128 = 0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518;
pub(in crate::windows) const KERNEL_BASE: u64 = 0xffff_f800_0000_0000;

/// Where a process has its one image, and all its samples.
pub(in crate::windows) fn code_of(process: ProcessId) -> u64 {
    u64::from(process.0) << 16
}

pub(super) fn limits(source: u32) -> (u32, u32) {
    if source == 0 { (1_221, 1_000_000) } else { (4_096, i32::MAX as u32) }
}

fn usual_interval(source: u32) -> u32 {
    if source == 0 { 10_000 } else { 65_536 }
}

#[derive(Default)]
pub(in crate::windows) struct Settings {
    intervals: BTreeMap<u32, u32>,
    on_interrupt: BTreeMap<u32, u32>,
    counters: Vec<(u32, &'static str)>,
    /// Instructions since the last sample, by CPU and source.
    progress: BTreeMap<(usize, u32), u64>,
}

impl Settings {
    pub(in crate::windows) fn interval(&self, source: u32) -> u32 {
        self.intervals.get(&source).copied().unwrap_or(usual_interval(source))
    }

    pub(super) fn set_on_interrupt(&mut self, source: u32, interval: Option<u32>) {
        self.on_interrupt.remove(&source);
        self.on_interrupt.extend(interval.map(|interval| (source, interval)));
    }

    pub(super) fn is_as_found(&self) -> bool {
        self.on_interrupt.is_empty()
            && self.intervals.iter().all(|(source, interval)| *interval == usual_interval(*source))
    }
}

fn image(process: ProcessId, base: u64) -> Vec<u8> {
    payload(&[base as u32, (base >> 32) as u32, 0x1000, 0, process.0], 80)
}

impl Kernel {
    pub(super) fn set_interval(&mut self, source: u32, interval: u32) -> Outcome<()> {
        if !self.has_privilege_enabled {
            return Err(Win32Error::PRIVILEGE_NOT_HELD);
        }
        let (shortest, longest) = limits(source);
        assert!(
            (shortest..=longest).contains(&interval),
            "Windows would use another interval, without a word"
        );
        let usual = usual_interval(source);
        assert!(
            interval == usual || self.sampling.on_interrupt.get(&source) == Some(&usual),
            "Ctrl-C would leave it set"
        );
        self.change_interval(source, interval);
        Ok(())
    }

    /// As any other profiler can.
    pub(in crate::windows) fn change_interval(&mut self, source: u32, interval: u32) {
        let old = self.sampling.interval(source);
        self.sampling.intervals.insert(source, interval);
        self.log(u32::MAX, 0, (PERF_INFO, 72), &payload(&[source, interval, old], 12));
    }

    pub(super) fn set_sampled_counters(&mut self, ids: &[SourceId]) -> Outcome<()> {
        let find = |id: &SourceId| self.counter_sources().iter().find(|source| source.0 == id.0).copied();
        let counters: Vec<_> =
            ids.iter().map(find).collect::<Option<_>>().ok_or(Win32Error::NOT_SUPPORTED)?;
        let general = counters.iter().filter(|(_, name)| !name.ends_with("Fixed")).count();
        if !self.has_privilege_enabled {
            return Err(Win32Error::PRIVILEGE_NOT_HELD);
        } else if counters.is_empty() || general > self.setup.general_counters {
            return Err(Win32Error::INVALID_PARAMETER);
        } else if counters.iter().any(|(_, name)| self.setup.taken.contains(name)) {
            return Err(Win32Error::BUSY);
        }
        self.sampling.counters = counters;
        Ok(())
    }

    /// Replaces all that the logger had enabled.
    pub(super) fn set_group_masks(&mut self, handle: LoggerHandle, masks: [u32; 8]) -> Outcome<()> {
        assert!(masks[1] & 0x400 == 0 || !self.sampling.counters.is_empty(), "the counters are chosen first");
        self.logger(handle)?.masks = masks;
        Ok(())
    }

    pub(super) fn log_image(&mut self, process: ProcessId) {
        self.log(4, 0, (IMAGE, 10), &image(process, code_of(process)));
    }

    pub(super) fn run_down_images(&self, logger: &mut Logger) {
        let living = self.processes.iter().filter(|(_, process)| !process.has_exited);
        for (process, base) in living.map(|(id, _)| (*id, code_of(*id))).chain([(ProcessId(0), KERNEL_BASE)])
        {
            if logger.masks[0] & 4 != 0 {
                logger.write(0, self.time, (IMAGE, 3), image(process, base));
            }
        }
    }

    /// For the event that was just logged, in the loggers that asked.
    pub(super) fn log_stack(&mut self, cpu: usize, event: (u128, u8), thread: ThreadId) {
        let Some(process) = self.threads.get(&thread).map(|thread| thread.process) else { return };
        let (time, code) = (self.time, code_of(process));
        let words = [time as u32, (time >> 32) as u32, process.0, thread.0 as u32, code as u32, 0];
        for logger in self.loggers.values_mut().filter(|logger| logger.stack_events.contains(&event)) {
            logger.write(cpu, time, (STACK_WALK, 32), payload(&words, 24));
        }
    }

    /// One branch in user mode, from the thread's code to just after it.
    fn log_branches(&mut self, cpu: usize, opcode: u8, thread: ThreadId) {
        let (time, process) = (self.time, self.threads[&thread].process);
        let (code, hook) = (code_of(process) as u32, 0x0f00 | u32::from(opcode));
        for logger in self.loggers.values_mut().filter(|logger| logger.branch_hooks.contains(&hook)) {
            let Some(filter) = logger.branch_exclusions.filter(|filter| filter & 2 == 0) else { continue };
            let words =
                [time as u32, (time >> 32) as u32, process.0, thread.0 as u32, filter, 0, code, 0, code + 2];
            logger.write(cpu, time, (BRANCHES, 32), payload(&words, 48));
        }
    }

    /// Those that fall due as the CPU's thread runs this many instructions.
    pub(super) fn take_samples(&mut self, cpu: usize, instructions: u64) {
        let thread = self.cpus[cpu].running;
        let code = code_of(self.threads[&thread].process);
        let timer = (0, 46, (0, 0x0100_0000), 100 * u64::from(self.sampling.interval(0)));
        let counters = self.sampling.counters.iter().filter(|(_, name)| !self.setup.dead.contains(name));
        let counter =
            |&(id, name)| (id, 47, (1, 0x400), u64::from(self.sampling.interval(id)) / weight(name));
        for (source, opcode, (mask, bit), period) in counters.map(counter).chain([timer]).collect::<Vec<_>>()
        {
            if self.loggers.values().all(|logger| logger.masks[mask] & bit == 0) {
                continue;
            }
            let progress = self.sampling.progress.entry((cpu, source)).or_default();
            let due = (*progress + instructions) / period;
            *progress = (*progress + instructions) % period;
            for _ in 0..due {
                self.time += 1;
                for logger in self.loggers.values_mut().filter(|logger| logger.masks[mask] & bit != 0) {
                    let words = [code as u32, 0, thread.0 as u32, if opcode == 46 { 1 } else { source }];
                    logger.write(cpu, self.time, (PERF_INFO, opcode), payload(&words, 16));
                }
                self.log_stack(cpu, (PERF_INFO, opcode), thread);
                self.log_branches(cpu, opcode, thread);
            }
        }
    }
}
