//! Sampled profiles from Linux, macOS and Windows.
//!
//! Live capture and the saved files of every system become one stream of records, which sums to a
//! profile. Symbols are a lazy layer on top of that.
//!
//! A [`Profiler`] samples a region of the calling program, and [`Hotspots`] reads a saved recording.
//! [`MemoryAccesses`] and [`HotBranches`] read its data addresses and its branch records.
//! A [`Tracer`] follows system calls and other kernel events.

pub mod branches;
pub mod memory;

mod bytes;

mod apple;
mod data_source;
mod diff;
mod error;
mod etw;
mod export;
mod input;
mod kept;
mod live;
mod module;
mod perf;
mod profile;
mod record;
mod spe;
mod sum;
mod symbols;
mod trace;
mod unwind;
mod view;

pub use branches::HotBranches;
pub use error::Unreadable;
pub use live::{Profiler, Recording, SamplingError, Tracer};
pub use memory::MemoryAccesses;
pub use trace::{FieldValue, KernelEvent, SystemCallTotals, TraceSummary};
pub use view::{CodePlace, HotFunction, HotLine, Hotspots};

/// What the `cyclometer` command builds on. It is no part of the stable API.
#[doc(hidden)]
pub mod engine {
    macro_rules! share {
        ($($module:ident),+) => {
            $(pub mod $module {
                pub use crate::$module::*;
            })+
        };
    }

    share!(
        apple,
        data_source,
        diff,
        etw,
        export,
        input,
        kept,
        live,
        module,
        perf,
        profile,
        record,
        spe,
        sum,
        symbols,
        trace,
        unwind,
        view
    );
}
