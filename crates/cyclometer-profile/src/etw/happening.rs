//! The payloads that a profile needs (`ntwmi.h`). They grow with each Windows release, so any length
//! beyond the fields that are read is accepted. Ids come from the payload, never from the header.

use cyclometer::{ProcessId, ThreadId};

use super::abi::{self, opcode};
use super::event::Fields;
use super::{Event, Ticks};
use crate::module::BuildId;
use crate::record::{SwitchKind, TakenBranch, Task};

/// What drives sampling: the timer, or a hardware counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SourceId(pub(super) u32);

pub(super) const TIMER: SourceId = SourceId(0);

/// Names a stack while it is in the kernel's cache. Keys are reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StackKey(u64);

/// When, in the life of a process, a thread or an image, an event tells of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Start,
    /// It exists as the trace starts or ends.
    Rundown,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Image {
    pub(super) process: ProcessId,
    pub(super) is_kernel: bool,
    pub(super) base: u64,
    pub(super) size: u64,
    /// 0 where the linker or the kernel left it out.
    pub(super) checksum: u32,
    /// 0 in the rundowns of some releases.
    pub(super) link_time: u32,
    pub(super) path: String,
}

pub(super) enum Frames<'a> {
    Listed(Fields<'a>),
    Cached { key: StackKey, is_user: bool },
}

pub(super) enum Happening<'a> {
    /// `is_interrupt` if it met an interrupt handler or a deferred procedure call.
    Sample {
        source: SourceId,
        address: u64,
        thread: ThreadId,
        is_interrupt: bool,
    },
    /// The intervals before and after the event.
    Interval {
        source: SourceId,
        before: u32,
        after: u32,
        name: String,
    },
    /// All or half of the stack of the task's event at that time.
    Stack {
        of: Ticks,
        task: Task,
        frames: Frames<'a>,
    },
    /// The last branches before the task's event at that time, newest first.
    Branches {
        of: Ticks,
        task: Task,
        branches: Vec<TakenBranch>,
    },
    /// What a key has meant until now.
    Definition(StackKey, Fields<'a>),
    Process(Stage, ProcessId, String),
    Thread(Stage, Task, String),
    ThreadName(Task, String),
    Switch {
        outgoing: ThreadId,
        kind: Option<SwitchKind>,
        incoming: ThreadId,
    },
    SwitchBatch,
    Image(Stage, Image),
    /// Of the image event that has the same time and base.
    LinkTime {
        base: u64,
        link_time: u32,
    },
    /// Likewise.
    Pdb {
        base: u64,
        id: BuildId,
        path: String,
    },
    Volume {
        device: String,
        letter: String,
    },
    Loss,
    Irrelevant,
}

fn stage(opcode: u8) -> Stage {
    match opcode {
        opcode::START | opcode::LOAD => Stage::Start,
        opcode::END => Stage::End,
        _ => Stage::Rundown,
    }
}

/// `None` for an event that matters and is too short.
pub(super) fn decode<'a>(event: &Event<'a>) -> Option<Happening<'a>> {
    use opcode::*;
    let mut fields = Fields::new(event.payload, event.pointers);
    Some(match (event.provider, event.opcode) {
        (abi::PERF_INFO, TIMER_SAMPLE) => {
            let (address, thread) = (fields.pointer()?, fields.thread()?);
            let flags = fields.skip(2).and_then(|fields| fields.u8()).unwrap_or(0);
            Happening::Sample { source: TIMER, address, thread, is_interrupt: flags & 3 != 0 }
        }
        (abi::PERF_INFO, COUNTER_SAMPLE) => {
            let (address, thread) = (fields.pointer()?, fields.thread()?);
            Happening::Sample { source: SourceId(fields.u16()?.into()), address, thread, is_interrupt: false }
        }
        (abi::PERF_INFO, SET_INTERVAL | COLLECTION_START | COLLECTION_END) => {
            let (source, new, old) = (SourceId(fields.u32()?), fields.u32()?, fields.u32()?);
            let before = if event.opcode == COLLECTION_START || old == 0 { new } else { old };
            Happening::Interval { source, before, after: new, name: fields.wide_text() }
        }
        (abi::STACK_WALK, STACK | KERNEL_KEY | USER_KEY) => {
            let (of, task) = (Ticks(fields.u64()?), fields.task()?);
            let frames = match event.opcode {
                STACK => Frames::Listed(fields),
                half => Frames::Cached { key: StackKey(fields.pointer()?), is_user: half == USER_KEY },
            };
            Happening::Stack { of, task, frames }
        }
        (abi::LAST_BRANCHES, BRANCHES) => {
            const CALL_STACK_MODE: u64 = 0x200;
            // The filter is of 32 bits, and padded to a pointer.
            let (of, task, filter) = (Ticks(fields.u64()?), fields.task()?, fields.pointer()?);
            match filter & CALL_STACK_MODE {
                0 => Happening::Branches { of, task, branches: branches(fields) },
                _ => Happening::Irrelevant,
            }
        }
        (abi::STACK_WALK, KEY_DELETE | KEY_RUNDOWN) => {
            Happening::Definition(StackKey(fields.pointer()?), fields)
        }
        (abi::PROCESS, START | END | OPENING_RUNDOWN | CLOSING_RUNDOWN) => {
            let id = fields.skip_pointers(1)?.process()?;
            Happening::Process(stage(event.opcode), id, program(fields, event.version).unwrap_or_default())
        }
        (abi::THREAD, START | END | OPENING_RUNDOWN | CLOSING_RUNDOWN) => {
            let task = fields.task()?;
            // Windows 10 put the name after seven addresses, a tag and four bytes of priorities.
            let name = fields.skip_pointers(7).and_then(|fields| fields.skip(8)).map(Fields::wide_text);
            Happening::Thread(
                stage(event.opcode),
                task,
                name.filter(|_| event.version >= 3).unwrap_or_default(),
            )
        }
        (abi::THREAD, THREAD_NAME) => Happening::ThreadName(fields.task()?, fields.wide_text()),
        (abi::THREAD, SWITCH) => {
            const TERMINATED: u8 = 4;
            const WAITING: u8 = 5;
            let (incoming, outgoing) = (fields.thread()?, fields.thread()?);
            let kind = match fields.skip(6)?.u8()? {
                TERMINATED => None,
                WAITING => Some(SwitchKind::Blocked),
                _ => Some(SwitchKind::Preempted),
            };
            Happening::Switch { outgoing, kind, incoming }
        }
        (abi::THREAD, SWITCH_BATCH) => Happening::SwitchBatch,
        (abi::IMAGE, LOAD | END | OPENING_RUNDOWN | CLOSING_RUNDOWN) | (abi::PROCESS, LOAD) => {
            Happening::Image(stage(event.opcode), image(fields, event.version)?)
        }
        (abi::IMAGE_ID, IMAGE_STAMP) => {
            let base = fields.pointer()?;
            Happening::LinkTime { base, link_time: fields.skip_pointers(1)?.skip(4)?.u32()? }
        }
        (abi::IMAGE_ID, IMAGE_PDB) => {
            let (base, guid, age) = (fields.pointer()?, fields.skip(4)?.array()?, fields.u32()?);
            Happening::Pdb { base, id: BuildId::Pe { guid, age }, path: fields.narrow_text() }
        }
        (abi::MERGED_CONFIGURATION, VOLUME_MAPPING) => {
            Happening::Volume { device: fields.wide_text(), letter: fields.wide_text() }
        }
        (abi::LOSS, _) => Happening::Loss,
        _ => Happening::Irrelevant,
    })
}

/// Each entry's third word is reserved, so Windows tells of no misprediction. Unused entries hold 0.
fn branches(mut fields: Fields<'_>) -> Vec<TakenBranch> {
    let entries = std::iter::from_fn(|| Some((fields.pointer()?, fields.pointer()?, fields.pointer()?)));
    let used = entries.filter(|(from, to, _)| from | to != 0);
    used.map(|(from, to, _)| TakenBranch::from_perf(from, to, 0)).collect()
}

/// The file name in a process event, from the field after the process's id.
fn program(mut fields: Fields<'_>, version: u8) -> Option<String> {
    // The parent, the session and the exit status; later also the page directory, and flags.
    fields.skip(12)?.skip_pointers((version >= 3).into())?.skip(if version >= 4 { 4 } else { 0 })?;
    Some(fields.skip_user()?.narrow_text())
}

fn image(mut fields: Fields<'_>, version: u8) -> Option<Image> {
    let (base, size, process) = (fields.pointer()?, fields.pointer()?, fields.process()?);
    let (mut checksum, mut link_time) = (0, 0);
    if version >= 2 {
        (checksum, link_time) = (fields.u32()?, fields.u32()?);
        // The signature, the preferred base and four reserved words.
        fields.skip(4)?.skip_pointers(1)?.skip(16)?;
    }
    // A session's drivers are logged under the process that loads them.
    let is_kernel = fields.pointers.is_kernel(base);
    Some(Image { process, is_kernel, base, size, checksum, link_time, path: fields.wide_text() })
}
