//! Decodes the kernel records that counting needs. Payloads grow with each Windows release, so any
//! length beyond the fields that are read is accepted.

use super::abi::{self, opcode, switch_record};
use super::stints::IDLE;
use super::{Counts, MOST_SOURCES};
use crate::windows::bytes::{u32_at, u64_at};
use crate::windows::{Record, Timestamp};
use crate::{CpuId, ProcessId, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Happening {
    Switch(Switch),
    Birth(Birth),
    /// The logger says that it dropped records.
    Loss,
    Irrelevant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Switch {
    pub(super) cpu: CpuId,
    pub(super) time: Timestamp,
    pub(super) outgoing: ThreadId,
    pub(super) incoming: ThreadId,
    pub(super) is_voluntary: bool,
    /// The CPU's running totals, if the record has one for each source.
    pub(super) counters: Option<Counts>,
}

/// From now on, an id means something new. Ends are of no use: a thread's last switch follows its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Birth {
    Process { id: ProcessId, parent: ProcessId },
    Thread { id: ThreadId, process: ProcessId },
}

/// `None` for a record that matters and is too short.
pub(super) fn decode(record: &Record<'_>, source_count: usize) -> Option<Happening> {
    let process = |offset| u32_at(record.payload, offset).map(ProcessId);
    let thread = |offset| u32_at(record.payload, offset).map(|id| ThreadId(id.into()));
    Some(match (record.provider, record.opcode) {
        (abi::THREAD_PROVIDER, opcode::SWITCH) => {
            let state = *record.payload.get(switch_record::OLD_STATE)?;
            let outgoing = thread(switch_record::OLD_THREAD)?;
            Happening::Switch(Switch {
                cpu: record.cpu(),
                time: record.time,
                outgoing,
                incoming: thread(switch_record::NEW_THREAD)?,
                is_voluntary: outgoing != IDLE
                    && matches!(state, switch_record::STATE_WAITING | switch_record::STATE_TERMINATED),
                counters: counters(record.counters, source_count),
            })
        }
        (abi::THREAD_PROVIDER, opcode::START | opcode::RUNDOWN) => {
            Happening::Birth(Birth::Thread { process: process(0)?, id: thread(4)? })
        }
        (abi::PROCESS_PROVIDER, opcode::START) => {
            // The ids follow `UniqueProcessKey`, a kernel pointer.
            let key = record.pointer_size();
            Happening::Birth(Birth::Process { id: process(key)?, parent: process(key + 4)? })
        }
        (abi::LOSS_PROVIDER, _) => Happening::Loss,
        _ => Happening::Irrelevant,
    })
}

/// With any other number of values, nothing says which belongs to which source.
fn counters(item: &[u8], source_count: usize) -> Option<Counts> {
    let is_whole = source_count <= MOST_SOURCES && item.len() == source_count * size_of::<u64>();
    is_whole.then(|| std::array::from_fn(|index| u64_at(item, index * size_of::<u64>()).unwrap_or(0)))
}
