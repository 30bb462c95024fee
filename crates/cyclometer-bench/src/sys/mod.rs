//! Every call to the operating system that the standard library lacks.

pub(crate) mod callgrind;
#[cfg_attr(windows, path = "last_words_windows.rs")]
mod last_words;
#[cfg(target_os = "linux")]
mod linux;
mod machine;
#[cfg(not(target_os = "linux"))]
mod portable;
mod sharing;
mod stdout;

pub(crate) use self::last_words::tell_journal_at_the_end;
#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;
pub(crate) use self::machine::machine_identity;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::portable::*;
pub(crate) use self::sharing::{
    CAN_SUSPEND, Pin, company_ns, current_cpu, has_runnable_helper, set_suspended,
};
pub(crate) use self::stdout::reserve_stdout;

/// What a worker tells its tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Open = 1,
    Close,
    Done,
}

/// Why a traced thread stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Stop {
    Mark(Mark),
    /// A step is done, or an address reached.
    Trap,
    SystemCall,
    /// A signal of its own, to be passed on.
    Signal(i32),
    Other,
}

/// How far a traced thread runs before its next stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    Free,
    Step,
    /// To this address, or by one step if it cannot be watched.
    Until(u64),
    SystemCall,
}

/// How much of a file is in the page cache, and whether that can be believed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Residency {
    pub(crate) pages: u64,
    pub(crate) resident: u64,
    /// The `f_type` of its filesystem.
    pub(crate) filesystem: u32,
    /// The kernel calls every page resident if the caller neither owns the file nor may write it.
    pub(crate) is_truthful: bool,
}
