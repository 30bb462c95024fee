//! Keeps the records that concern the subject. They must come in order of time, because ids are reused, and
//! the ids come from their payloads.

use super::choice::TIMER;
use crate::sampling::EtwEvent;
use crate::windows::bytes::{u16_at, u32_at};
use crate::windows::etw::Lineage;
use crate::windows::etw::abi::opcode::{RUNDOWN, START, SWITCH, TIMER_SAMPLE};
use crate::windows::etw::abi::sampling::{
    BRANCH_PROVIDER, COUNTER_SAMPLE, END, IMAGE_PROVIDER, LOAD, SET_INTERVAL, STACK, STACK_PROVIDER,
    THREAD_NAME,
};
use crate::windows::etw::abi::{
    LOSS_PROVIDER, PERF_INFO_PROVIDER, PROCESS_PROVIDER, THREAD_PROVIDER, switch_record,
};
use crate::windows::{Record, SourceId, Timestamp};
use crate::{CpuId, ProcessId, ThreadId};

pub(super) struct Sieve {
    pub(super) lineage: Lineage,
    /// The threads that do the sampling, where they are the subject's.
    pub(super) excluded: Vec<ThreadId>,
    /// Samples count between these times. Before the first, the rundown and the set-up are under way.
    pub(super) window: (Timestamp, Timestamp),
    /// Whether each source has given a sample, of anyone.
    pub(super) sources: Vec<(SourceId, bool)>,
    pub(super) has_heard_of_loss: bool,
    pub(super) short_records: u64,
}

impl Sieve {
    pub(super) fn keeps(&mut self, event: &mut EtwEvent) -> bool {
        self.judge(event).unwrap_or_else(|| {
            self.short_records += 1;
            false
        })
    }

    /// `None` for a record that is too short to tell.
    fn judge(&mut self, event: &mut EtwEvent) -> Option<bool> {
        let record = Record {
            provider: event.provider,
            opcode: event.opcode,
            version: event.version,
            flags: event.flags,
            processor: event.cpu,
            time: Timestamp(event.time),
            payload: &event.payload,
            counters: &[],
        };
        self.lineage.follow(&record);
        let (payload, pointer, cpu) = (record.payload, record.pointer_size(), CpuId(event.cpu.into()));
        let thread = |offset| u32_at(payload, offset).map(|id| ThreadId(id.into()));
        let has_process =
            |offset| u32_at(payload, offset).map(|id| self.lineage.covers_process(ProcessId(id)));
        let is_sampled = |thread| {
            (self.window.0..=self.window.1).contains(&record.time)
                && self.lineage.covers(cpu, thread)
                && !self.excluded.contains(&thread)
        };
        Some(match (event.provider, event.opcode) {
            (PERF_INFO_PROVIDER, TIMER_SAMPLE | COUNTER_SAMPLE) => {
                let source = if event.opcode == TIMER_SAMPLE {
                    TIMER
                } else {
                    SourceId(u16_at(payload, pointer + 4)?.into())
                };
                let is_subject = is_sampled(thread(pointer)?);
                let own = self.sources.iter_mut().find(|(id, _)| *id == source);
                own.map(|(_, has_fired)| *has_fired = true).is_some() && is_subject
            }
            (PERF_INFO_PROVIDER, SET_INTERVAL) => {
                let source = SourceId(u32_at(payload, 0)?);
                self.sources.iter().any(|(id, _)| *id == source)
            }
            // The user half of a stack may be walked on another CPU than its sample's.
            (STACK_PROVIDER, STACK) => !self.lineage.depends_on_births() || is_sampled(thread(12)?),
            // It starts as a stack does.
            (BRANCH_PROVIDER, STACK) => is_sampled(thread(12)?),
            (THREAD_PROVIDER, SWITCH) => {
                let sides = [switch_record::NEW_THREAD, switch_record::OLD_THREAD];
                let are_ours = [is_sampled(thread(sides[0])?), is_sampled(thread(sides[1])?)];
                // A stranger on the other side becomes the idle thread, which has no waits.
                for (offset, _) in sides.into_iter().zip(are_ours).filter(|(_, is_ours)| !is_ours) {
                    event.payload[offset..][..4].fill(0);
                }
                are_ours.contains(&true)
            }
            (THREAD_PROVIDER, START | END | RUNDOWN | THREAD_NAME) => has_process(0)?,
            (PROCESS_PROVIDER, START | END | RUNDOWN) => has_process(pointer)?,
            (IMAGE_PROVIDER, LOAD | END | RUNDOWN) | (PROCESS_PROVIDER, LOAD) => {
                let is_in_kernel = *payload.get(pointer - 1)? >= 0x80;
                is_in_kernel || has_process(2 * pointer)?
            }
            (LOSS_PROVIDER, _) => {
                self.has_heard_of_loss = true;
                false
            }
            _ => false,
        })
    }
}
