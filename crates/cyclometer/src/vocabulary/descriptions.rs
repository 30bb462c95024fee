//! What each name stands for, whatever the machine.

use super::Generic;
use crate::event::{Cache, CacheEvent, CacheOperation, Portable};

impl Generic {
    /// One line, for lists. A machine's [note](super::Meaning::note) is the more exact.
    pub(crate) fn description(self) -> String {
        match self {
            Self::Portable(event) => portable(event).to_owned(),
            Self::Cache(event) => cache(event),
        }
    }
}

fn portable(event: Portable) -> &'static str {
    use Portable::*;
    match event {
        Cycles => "core cycles while not halted, at the present frequency",
        Instructions => "retired instructions",
        CacheReferences => "cache references; the level depends on the CPU",
        CacheMisses => "cache misses; the level depends on the CPU",
        Branches => "retired branches",
        BranchMisses => "mispredicted branches",
        BusCycles => "cycles of the bus clock",
        FrontendStalls => "cycles in which the front end delivers nothing",
        BackendStalls => "cycles in which the back end accepts nothing",
        ReferenceCycles => "cycles while not halted, at a constant frequency",
        CpuClock => "time on a CPU, by that CPU's timer",
        TaskClock => "time on a CPU, by the scheduler's clock",
        PageFaults => "page faults",
        MinorFaults => "page faults served from memory",
        MajorFaults => "page faults that wait for a disk",
        AlignmentFaults => "unaligned accesses that the kernel completes",
        EmulationFaults => "instructions that the kernel emulates",
        ContextSwitches => "switches off a CPU",
        CgroupSwitches => "switches to a task of another control group",
        Migrations => "moves to another CPU",
        WallTime => "elapsed time",
        UserTime => "CPU time in user mode",
        SystemTime => "CPU time in the kernel",
        VoluntarySwitches => "switches off a CPU in order to wait",
        InvoluntarySwitches => "switches off a CPU by preemption",
        PeakMemory => "the most memory resident at once",
        ReadCalls => "calls that read",
        WriteCalls => "calls that write",
        ReadBytes => "bytes read, from a cache too",
        WriteBytes => "bytes written, to a cache too",
        DiskReadBytes => "bytes read from storage",
        DiskWriteBytes => "bytes written to storage",
        CycleTime => "ticks of Windows's CPU timer while running; not core cycles",
        Energy => "energy that macOS attributes to the work",
    }
}

fn cache(event: CacheEvent) -> String {
    let operation = match event.operation {
        CacheOperation::Load => "loads",
        CacheOperation::Store => "stores",
        CacheOperation::Prefetch => "prefetches",
    };
    let cache = match event.cache {
        Cache::L1Data => "the L1 data cache",
        Cache::L1Instruction => "the L1 instruction cache",
        Cache::LastLevel => "the last-level cache",
        Cache::DataTlb => "the data TLB",
        Cache::InstructionTlb => "the instruction TLB",
        Cache::BranchPredictor => "the branch predictor",
        Cache::Node => "the local node's memory",
    };
    format!("{operation} that {} {cache}", if event.misses_only { "miss" } else { "reach" })
}
