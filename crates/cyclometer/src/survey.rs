//! What this machine can measure, found by trying.

use crate::Reason;
use crate::backend::Backend;
use crate::sys::Native;

/// Something that a machine may be able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Counting events for one's own code, hardware events included.
    Counting,
    /// Counting everything on a CPU.
    CpuWideCounting,
    /// CPU times, faults, switches, peak memory and I/O, which need no privilege and no PMU.
    Accounting,
    /// Hardware events given by number.
    RawEvents,
    /// Estimates for more events than the hardware has counters.
    ScaledEstimates,
    /// Reading counters without a system call.
    UserSpaceReads,
    /// Sampling the instruction pointer.
    IpSampling,
    /// Sampling data addresses and their latencies.
    PreciseMemory,
    /// The last branches that a thread took before each sample.
    BranchRecords,
    /// Turning addresses into functions and lines.
    Symbolization,
    /// Kernel trace events.
    EventTracing,
    /// Finding the NUMA node of an address.
    NumaAttribution,
    /// Hardware events given by name.
    EventNaming,
}

impl Feature {
    pub(crate) const ALL: [Self; 13] = [
        Self::Counting,
        Self::CpuWideCounting,
        Self::Accounting,
        Self::RawEvents,
        Self::ScaledEstimates,
        Self::UserSpaceReads,
        Self::IpSampling,
        Self::PreciseMemory,
        Self::BranchRecords,
        Self::Symbolization,
        Self::EventTracing,
        Self::NumaAttribution,
        Self::EventNaming,
    ];

    /// The name that `cyclometer doctor` uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counting => "counting",
            Self::CpuWideCounting => "cpu-wide-counting",
            Self::Accounting => "accounting",
            Self::RawEvents => "raw-events",
            Self::ScaledEstimates => "scaled-estimates",
            Self::UserSpaceReads => "user-space-reads",
            Self::IpSampling => "ip-sampling",
            Self::PreciseMemory => "precise-memory",
            Self::BranchRecords => "branch-records",
            Self::Symbolization => "symbolization",
            Self::EventTracing => "event-tracing",
            Self::NumaAttribution => "numa-attribution",
            Self::EventNaming => "event-naming",
        }
    }
}

/// How much of a [`Feature`] works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// All of it.
    Yes,
    /// Part of it.
    Limited(Reason),
    /// None of it.
    No(Reason),
}

impl Status {
    /// `yes`, `limited` or `no`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Yes => "yes",
            Self::Limited(_) => "limited",
            Self::No(_) => "no",
        }
    }

    /// Why not all of it works.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Yes => None,
            Self::Limited(reason) | Self::No(reason) => Some(reason),
        }
    }
}

/// For what needs one of this crate's optional features.
#[cfg(not(all(feature = "sampling", feature = "topology")))]
pub(crate) fn left_out(feature: &str) -> Reason {
    Reason::new(crate::Cause::NotBuilt, format!("this build lacks the {feature} feature"))
        .with_remedy(format!("cargo add cyclometer --features {feature}"))
}

/// Whether the system answers at all, which it does for an absent page too.
pub(crate) fn try_page_nodes() -> Result<(), Reason> {
    #[cfg(feature = "topology")]
    return crate::topology::page_nodes(None, &[0]).map(drop);
    #[cfg(not(feature = "topology"))]
    Err(left_out("topology"))
}

/// A feature and how much of it works here.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capability {
    /// The feature.
    pub feature: Feature,
    /// How much of it works.
    pub status: Status,
}

/// The strongest test that cyclometer's code for a [`Facility`] has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verification {
    /// It has run against the real thing.
    Hardware,
    /// It has run on an emulated machine or a compatibility layer.
    Emulation,
    /// It has decoded recordings from the real thing.
    Recordings,
    /// It has run against a simulated kernel only.
    Simulation,
}

impl Verification {
    /// The words that `cyclometer doctor` and the manual use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hardware => "run on hardware",
            Self::Emulation => "run under emulation",
            Self::Recordings => "decoded from real recordings",
            Self::Simulation => "simulated only",
        }
    }
}

/// An interface of the operating system that values come from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facility {
    /// Its name.
    pub name: &'static str,
    /// How cyclometer's use of it was verified.
    pub verification: Verification,
}

/// What this machine can measure for this user, and why not the rest.
///
/// ```
/// for capability in cyclometer::Survey::take().capabilities {
///     println!("{}: {}", capability.feature.name(), capability.status.name());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// One entry for each [`Feature`].
    pub capabilities: Vec<Capability>,
    /// Settings and hardware found on the way, each a name and a description.
    pub findings: Vec<(String, String)>,
    /// The interfaces that this system's values come from.
    pub facilities: Vec<Facility>,
}

impl Survey {
    /// Tries each feature. Nothing on the machine is changed.
    // Compiled here, where it shares the resolver's code with planning; a caller would compile that again.
    #[inline(never)]
    pub fn take() -> Self {
        Native::default().survey()
    }

    /// The description of the machine's counters and the result of every probe, as text for a bug
    /// report. It holds no user or host name.
    // Inline, so that only a program that calls it compiles it.
    #[doc(hidden)]
    #[inline]
    pub fn dump() -> String {
        Native::default().dump()
    }

    /// How much of `feature` works.
    pub fn status(&self, feature: Feature) -> Option<&Status> {
        let found = self.capabilities.iter().find(|capability| capability.feature == feature);
        found.map(|capability| &capability.status)
    }
}

/// What a system without tracepoints offers in their place.
#[cfg(any(feature = "sampling", target_os = "macos", windows, test))]
pub(crate) fn no_live_tracing(system: &str) -> Reason {
    let (text, remedy) = match system {
        "macos" => (
            "macOS has no tracepoints; its kdebug logs system calls, scheduling, faults and I/O for root, \
             to one tool at a time, and `trace` does not read it",
            "sudo ktrace trace, sudo fs_usage, or the System Trace template of Instruments",
        ),
        "windows" => (
            "ETW logs system calls, switches, faults and disk, file and network I/O for the whole machine; \
             `trace` lists them from an ETL file, and does not record them",
            "wpr -start GeneralProfile; run the program; wpr -stop out.etl; cyclometer trace -i out.etl",
        ),
        _ => ("only Linux has tracepoints", "list a recording with `cyclometer trace -i FILE`"),
    };
    Reason::new(crate::Cause::NotSupported, text).with_remedy(remedy)
}
