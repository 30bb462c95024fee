//! Kernel events: Linux's tracepoints, and the kernel's events in ETL files.
//!
//! ```text
//! perf, etw ──Occurrence──► Trace ──KernelEvent, Call──► Listener (a listing, a Timeline)
//!                             └────► TraceSummary
//! ```
//!
//! A [`Trace`] is a sink of records, and so takes live capture and files alike. Fields are decoded only
//! when a listener asks for them.

mod calls;
mod event;
mod event_header;
mod follower;
mod format;
mod names;
mod summary;
mod syscall_tables;
#[cfg(test)]
mod tests;
mod timeline;
mod value;

pub use calls::Call;
pub use event::{Edge, KernelEvent, Kind, KindId, Occurrence, Payload, Receiver};
pub use follower::{Listener, Trace};
pub use format::Format;
pub use names::{CallName, error_name};
pub use summary::{SystemCallTotals, TraceSummary};
pub use timeline::Timeline;
pub use value::{FieldValue, Fields, write_json_fields, write_json_text};

/// The tracepoints that every system call passes.
pub const ALL_SYSTEM_CALLS: [&str; 2] = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"];
