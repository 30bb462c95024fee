//! Samples with stacks, and what the kernel and dyld trace of processes and images: after osfmk/kperf/action.c,
//! callstack.c, osfmk/kern/thread.c and dyld's Tracing.cpp. The files are synthetic.

use std::collections::{BTreeMap, BTreeSet};

use super::{Process, State};
use crate::darwin::{FileId, Region, SharedCache, TraceRecord};
use crate::{ProcessId, ThreadId};

#[derive(Default)]
pub(in crate::darwin) struct Code {
    /// By inode.
    pub(in crate::darwin) files: BTreeMap<u64, (&'static str, Vec<u8>)>,
    pub(in crate::darwin) regions: BTreeMap<ProcessId, Vec<Region>>,
    pub(in crate::darwin) shared_cache: Option<SharedCache>,
    /// Threads whose user stack is to be taken.
    pending: BTreeSet<ThreadId>,
    /// Events that each counter has seen since it last overflowed.
    residues: [u64; 32],
    lifetimes: u64,
}

/// A thread on a CPU.
#[derive(Clone, Copy)]
pub(in crate::darwin) struct On {
    pub(in crate::darwin) process: ProcessId,
    pub(in crate::darwin) thread: ThreadId,
    pub(in crate::darwin) cpu: u32,
}

pub(in crate::darwin) const TEXT_LENGTH: u64 = 0x4000;

/// An image whose functions start at 0x100, 0x200 and 0x300.
pub(in crate::darwin) fn macho(uuid: u8) -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    [
        words(&[0xfeed_facf, 0x0100_000c, 0, 2, 3, 72 + 24 + 16, 0, 0, 0x19, 72]),
        b"__TEXT\0\0\0\0\0\0\0\0\0\0".to_vec(),
        words(&[0, 1, TEXT_LENGTH as u32, 0, 0, 0, 0, 0, 5, 5, 0, 0, 0x1b, 24]),
        vec![uuid; 16],
        words(&[0x26, 16, 32 + 112, 8]),
        vec![0x80, 2, 0x80, 2, 0x80, 2, 0, 0],
    ]
    .concat()
}

impl State {
    fn trace(&mut self, on: On, debug_id: u32, values: &[u64]) {
        let mut record = TraceRecord::default();
        record.arguments[..values.len()].copy_from_slice(values);
        (record.debug_id, record.thread, record.cpu) = (debug_id, on.thread.0, on.cpu);
        record.timestamp = self.timebase.ticks(self.now);
        self.ktrace.log(record);
    }

    fn trace_stack(&mut self, on: On, header: u32, flags: u64, frames: &[u64]) {
        self.trace(on, header, &[flags, frames.len() as u64]);
        frames.chunks(4).for_each(|four| self.trace(on, header - 8, four));
    }

    /// Each timer finds the thread, which is in user mode if `kernel` is empty.
    pub(in crate::darwin) fn tick(&mut self, on: On, kernel: &[u64]) {
        self.now += std::time::Duration::from_millis(1);
        self.ktrace.timer_actions().into_iter().for_each(|action| self.sample(on, action, kernel));
    }

    /// The thread causes so many of each counter's events, in user mode.
    pub(in crate::darwin) fn cause_events(&mut self, on: On, events: u64, user: &[u64]) {
        for slot in
            (0..self.kpc.configurable_count).filter(|_| self.kpc.counting.0 & 2 != 0).collect::<Vec<_>>()
        {
            let (period, action) = (self.kpc.periods[slot], self.kpc.actions[slot]);
            self.code.residues[slot] += if self.kpc.config[slot] == 0 { 0 } else { events };
            while period != 0 && self.code.residues[slot] >= period {
                self.code.residues[slot] -= period;
                self.sample(on, action.into(), &[]);
                self.return_to_user(on, user, 0, false);
            }
        }
    }

    fn sample(&mut self, on: On, action: u64, kernel: &[u64]) {
        let Some(samplers) = self.ktrace.samplers_for(action, on.process) else { return };
        self.trace(on, 0x2500_0001, &[samplers, action, 0, 1]);
        // Thread 0 stands for an idle one.
        if on.thread != ThreadId(0) {
            if samplers & 1 != 0 {
                self.trace(on, 0x2501_0004, &[on.process.0.into(), on.thread.0]);
            }
            if samplers & 4 != 0 {
                let fixup: &[u64] = if kernel.is_empty() { &[] } else { &[0] };
                self.trace_stack(on, 0x2502_0014, 0x4c, &[kernel, fixup].concat());
            }
            if samplers & 8 != 0 && on.process.0 != 0 {
                self.code.pending.insert(on.thread);
            }
        }
        self.trace(on, 0x2500_0002, &[samplers]);
    }

    /// `faults` says that a frame pointer could not be followed.
    pub(in crate::darwin) fn return_to_user(&mut self, on: On, frames: &[u64], link: u64, faults: bool) {
        if self.code.pending.remove(&on.thread) {
            let flags = 0x45 | if faults || frames.len() >= 255 { 0x10 } else { 0 };
            self.trace(on, 0x2500_0001, &[9, 1]);
            self.trace_stack(on, 0x2502_0018, flags, &[&frames[..frames.len().min(255)], &[link]].concat());
            self.trace(on, 0x2501_0004, &[on.process.0.into(), on.thread.0]);
            self.trace(on, 0x2500_0002, &[9]);
        }
    }

    pub(in crate::darwin) fn fork(&mut self, parent: On, child: On) {
        self.code.lifetimes += 1;
        self.processes.insert(child.process, Process::new(child.process, false));
        self.trace(parent, 0x0700_0004, &[child.thread.0, child.process.0.into(), 0, self.code.lifetimes]);
    }

    pub(in crate::darwin) fn exec(&mut self, on: On, name: [u8; 8]) {
        self.code.regions.remove(&on.process);
        self.code.pending.remove(&on.thread);
        self.trace(on, 0x0700_0008, &[on.process.0.into()]);
        self.trace(on, 0x0701_0008, &[u64::from_le_bytes(name)]);
    }

    pub(in crate::darwin) fn end_process(&mut self, on: On) {
        self.processes.remove(&on.process);
        self.code.regions.remove(&on.process);
        self.trace(on, 0x0700_000c, &[on.thread.0]);
    }

    pub(in crate::darwin) fn load_image(
        &mut self,
        on: On,
        start: u64,
        inode: u64,
        uuid: u8,
        file_offset: u64,
    ) {
        let file = FileId { volume: 1, object: inode };
        let region = Region { start, length: TEXT_LENGTH, is_executable: true, file, file_offset };
        self.code.regions.entry(on.process).or_default().push(region);
        let half = u64::from_le_bytes([uuid; 8]);
        self.trace(on, 0x1f05_0000, &[half, half, start, file.volume]);
        self.trace(on, 0x1f05_0004, &[inode]);
    }

    pub(in crate::darwin) fn map_shared_cache(&mut self, on: On, start: u64, uuid: u8) {
        let half = u64::from_le_bytes([uuid; 8]);
        self.trace(on, 0x1f05_0028, &[half, half, start]);
    }
}
