//! Joins the trace buffer's records into steps. Paths are in xnu's sources.
//!
//! A sample comes in two parts, each bracketed by `PERF_GEN_EVENT` (osfmk/kperf/action.c). The interrupt logs
//! the thread and its kernel stack. The user stack follows when the thread next returns to user mode, once for
//! all the interrupts since it left. Records of different threads interleave.

use std::collections::HashMap;

use super::FileId;
use crate::darwin::TraceRecord;
use crate::darwin::machine::before_nul;
use crate::{CpuId, ProcessId, ThreadId};

const fn id(class: u32, subclass: u32, code: u32) -> u32 {
    class << 24 | subclass << 16 | code << 2
}

// osfmk/kperf/buffer.h
const BRACKET: u32 = id(37, 0, 0);
const THREAD_INFO: u32 = id(37, 1, 1);
const KERNEL_FRAMES: u32 = id(37, 2, 3);
const USER_FRAMES: u32 = id(37, 2, 4);
const KERNEL_HEADER: u32 = id(37, 2, 5);
const USER_HEADER: u32 = id(37, 2, 6);
// bsd/sys/kdebug.h. The class 7 passes every filter.
const NEW_THREAD: u32 = id(7, 0, 1);
const EXEC: u32 = id(7, 0, 2);
const THREAD_END: u32 = id(7, 0, 3);
const EXEC_NAME: u32 = id(7, 1, 2);
const LOST_EVENTS: u32 = id(7, 2, 2);
// The same, written by `kdebug_trace_dyld_image` in dyld.
const IMAGE: u32 = id(31, 5, 0);
const IMAGE_FILE: u32 = id(31, 5, 1);
const IMAGE_GONE: u32 = id(31, 5, 5);
const SHARED_CACHE: u32 = id(31, 5, 10);

/// Classes and subclasses to let into the buffer.
pub(super) const SUBCLASSES: [u16; 4] =
    [(BRACKET >> 16) as u16, (THREAD_INFO >> 16) as u16, (USER_HEADER >> 16) as u16, (IMAGE >> 16) as u16];

/// `SAMPLER_KSTACK`, which only an interrupt's bracket has.
const HAS_KERNEL_STACK: u64 = 1 << 2;
/// `CALLSTACK_VALID`, `CALLSTACK_TRUNCATED` and `MAX_UCALLSTACK_FRAMES`, osfmk/kperf/callstack.h.
const IS_VALID: u64 = 1;
const IS_TRUNCATED: u64 = 1 << 4;
const MOST_FRAMES: usize = 256;

pub(super) struct Interrupt {
    pub(super) action: u64,
    pub(super) process: ProcessId,
    pub(super) ticks: u64,
    pub(super) cpu: CpuId,
    pub(super) kernel_stack: Vec<u64>,
}

#[derive(Default)]
pub(super) struct UserStack {
    pub(super) frames: Vec<u64>,
    /// The link register on arm64, and the top of the stack on Intel.
    pub(super) link: u64,
    pub(super) is_too_deep: bool,
    pub(super) is_broken: bool,
}

pub(super) enum Step {
    Interrupt(Interrupt),
    UserStack(UserStack),
    /// The thread made another. `lifetime` tells apart processes that have had the same id.
    NewThread {
        thread: ThreadId,
        process: ProcessId,
        lifetime: u64,
    },
    Exec(ProcessId),
    ExecName(String),
    ThreadEnd(ThreadId),
    Image {
        start: u64,
        uuid: [u8; 16],
        file: FileId,
    },
    ImageGone {
        start: u64,
    },
    SharedCache {
        start: u64,
        uuid: [u8; 16],
    },
    Lost,
}

struct Bracket {
    start: TraceRecord,
    process: Option<ProcessId>,
    /// Flags and the number of frames.
    header: Option<(u64, usize)>,
    frames: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Parser {
    open: HashMap<u64, Bracket>,
    /// The first of an image's two records.
    images: HashMap<u64, [u64; 4]>,
}

fn uuid([low, high, ..]: [u64; 4]) -> [u8; 16] {
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

impl Parser {
    /// Gives a step with the thread that took it.
    pub(super) fn take(&mut self, record: &TraceRecord) -> Option<(ThreadId, Step)> {
        let (thread, arguments) = (record.thread, record.arguments);
        let [first, second, third, fourth] = arguments;
        let step = match record.debug_id & !(TraceRecord::FIRST | TraceRecord::LAST) {
            BRACKET if record.debug_id & TraceRecord::FIRST != 0 => {
                self.open.insert(
                    thread,
                    Bracket { start: *record, process: None, header: None, frames: Vec::new() },
                );
                None
            }
            BRACKET => self.open.remove(&thread).and_then(Bracket::close),
            part @ (THREAD_INFO | KERNEL_HEADER | USER_HEADER | KERNEL_FRAMES | USER_FRAMES) => {
                let bracket = self.open.get_mut(&thread)?;
                match part {
                    THREAD_INFO => bracket.process = Some(ProcessId(first as u32)),
                    KERNEL_HEADER | USER_HEADER => bracket.header = Some((first, second as usize)),
                    _ if bracket.frames.len() < MOST_FRAMES => bracket.frames.extend(arguments),
                    _ => {}
                }
                None
            }
            NEW_THREAD => Some(Step::NewThread {
                thread: ThreadId(first),
                process: ProcessId(second as u32),
                lifetime: fourth,
            }),
            EXEC => Some(Step::Exec(ProcessId(first as u32))),
            EXEC_NAME => Some(Step::ExecName(before_nul(arguments.map(u64::to_le_bytes).as_flattened()))),
            THREAD_END => Some(Step::ThreadEnd(ThreadId(first))),
            IMAGE => {
                self.images.insert(thread, arguments);
                None
            }
            IMAGE_FILE => self.images.remove(&thread).map(|image| Step::Image {
                start: image[2],
                uuid: uuid(image),
                file: FileId { volume: image[3], object: first },
            }),
            IMAGE_GONE => Some(Step::ImageGone { start: third }),
            SHARED_CACHE => Some(Step::SharedCache { start: third, uuid: uuid(arguments) }),
            LOST_EVENTS => {
                *self = Self::default();
                Some(Step::Lost)
            }
            _ => None,
        };
        Some((ThreadId(thread), step?))
    }
}

impl Bracket {
    fn close(mut self) -> Option<Step> {
        let (flags, count) = self.header.unwrap_or_default();
        let is_whole = self.frames.len() >= count;
        // Past the count come Swift's async frames. The last within it is no frame: `callstack_fixup_user` and
        // `callstack_fixup_interrupted` in osfmk/kperf/callstack.c.
        self.frames.truncate(count);
        let link = if is_whole { self.frames.pop().unwrap_or(0) } else { 0 };
        let mut frames = self.frames;
        frames.truncate(frames.iter().position(|address| *address == 0).unwrap_or(frames.len()));
        let [samplers, action, ..] = self.start.arguments;
        if samplers & HAS_KERNEL_STACK != 0 {
            // An idle thread's bracket is empty.
            let (process, ticks, cpu) = (self.process?, self.start.timestamp, CpuId(self.start.cpu));
            return Some(Step::Interrupt(Interrupt { action, process, ticks, cpu, kernel_stack: frames }));
        }
        let is_too_deep = flags & IS_TRUNCATED != 0 && count >= MOST_FRAMES;
        let is_broken = !is_too_deep && (flags & (IS_VALID | IS_TRUNCATED) != IS_VALID || !is_whole);
        Some(Step::UserStack(UserStack { frames, link, is_too_deep, is_broken }))
    }
}
