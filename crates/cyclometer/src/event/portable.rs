//! The vocabulary that every system understands, though not every system can count all of it.

use crate::Unit;

macro_rules! vocabulary {
    ($($event:ident => [$($name:literal),+],)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Portable {
            $($event,)+
        }

        /// Each event's own name comes first, then its aliases.
        const NAMES: &[(Portable, &[&str])] = &[$((Portable::$event, &[$($name),+]),)+];
    };
}

vocabulary! {
    Cycles => ["cycles", "cpu-cycles"],
    Instructions => ["instructions"],
    CacheReferences => ["cache-references"],
    CacheMisses => ["cache-misses"],
    Branches => ["branches", "branch-instructions"],
    BranchMisses => ["branch-misses"],
    BusCycles => ["bus-cycles"],
    FrontendStalls => ["stalled-cycles-frontend", "idle-cycles-frontend"],
    BackendStalls => ["stalled-cycles-backend", "idle-cycles-backend"],
    ReferenceCycles => ["ref-cycles"],
    CpuClock => ["cpu-clock"],
    TaskClock => ["task-clock"],
    PageFaults => ["page-faults", "faults"],
    MinorFaults => ["minor-faults"],
    MajorFaults => ["major-faults"],
    AlignmentFaults => ["alignment-faults"],
    EmulationFaults => ["emulation-faults"],
    ContextSwitches => ["context-switches", "cs"],
    CgroupSwitches => ["cgroup-switches"],
    Migrations => ["cpu-migrations", "migrations"],
    WallTime => ["wall-time", "duration_time"],
    UserTime => ["user-time", "user_time"],
    SystemTime => ["system-time", "system_time"],
    VoluntarySwitches => ["voluntary-switches"],
    InvoluntarySwitches => ["involuntary-switches"],
    PeakMemory => ["peak-memory"],
    ReadCalls => ["read-calls"],
    WriteCalls => ["write-calls"],
    ReadBytes => ["read-bytes"],
    WriteBytes => ["write-bytes"],
    DiskReadBytes => ["disk-read-bytes"],
    DiskWriteBytes => ["disk-write-bytes"],
    CycleTime => ["cycle-time"],
    Energy => ["energy"],
}

impl Portable {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let matches = |known: &&str| known.eq_ignore_ascii_case(name);
        NAMES.iter().find(|(_, names)| names.iter().any(matches)).map(|(event, _)| *event)
    }

    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    #[cfg(feature = "catalog")]
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|(event, _)| *event)
    }

    #[cfg(feature = "catalog")]
    pub(crate) fn aliases(self) -> &'static [&'static str] {
        &NAMES[self as usize].1[1..]
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().flat_map(|(_, names)| names.iter().copied())
    }

    pub(crate) fn unit(self) -> Unit {
        use Portable::*;
        match self {
            CpuClock | TaskClock | WallTime | UserTime | SystemTime => Unit::Nanoseconds,
            PeakMemory | ReadBytes | WriteBytes | DiskReadBytes | DiskWriteBytes => Unit::Bytes,
            Energy => Unit::Named("Joules".to_owned()),
            _ => Unit::Events,
        }
    }
}
