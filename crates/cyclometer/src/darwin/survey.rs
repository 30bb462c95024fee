//! Each capability, found by trying it the way a user's request would.

use std::path::Path;
use std::sync::Arc;

use super::diagnosis::{self, unsupported};
use super::machine::{self, Machine};
use super::plan::Plan;
use super::session::Session;
use super::{DarwinSys, claim, table};
use crate::backend::{Edge, Selection, Session as _};
use crate::{
    Capability, Cause, Facility, Feature, Reason, Request, Status, Survey, Target, Value, Verification,
};

const FACILITIES: [(&str, Verification); 5] = [
    ("thread_selfcounts and proc_pid_rusage", Verification::Simulation),
    ("kpc", Verification::Simulation),
    ("kperf samples", Verification::Simulation),
    ("running xctrace", Verification::Simulation),
    ("xctrace exports", Verification::Recordings),
];

const LEFT_COUNTING: &str = "kpc is counting, though no program holds the PMU; \
    to stop it: sudo sysctl kpc.thread_counting=0 kpc.counting=0";

struct Probes {
    machine: Machine,
    /// Instructions and cycles, for the calling thread.
    unprivileged: Result<(), Reason>,
    configurable: Result<(), Reason>,
    cpu_wide: Result<(), Reason>,
    accounting: Result<(), Reason>,
    table: Result<String, Reason>,
    kperf: Result<(), Reason>,
    /// Its version.
    xctrace: Result<String, Reason>,
}

pub(super) fn survey(sys: &impl DarwinSys) -> Survey {
    let machine = Machine::examine(sys);
    let probes = Probes {
        unprivileged: trial(sys, "instructions,cycles", Target::Thread),
        // The kernel's refusal comes first: a table is of no use without the counters.
        configurable: claim::access(sys, &machine).and_then(|_| trial(sys, "instructions:u", Target::Thread)),
        cpu_wide: trial(sys, "cycles", Target::AllCpus),
        accounting: trial(sys, "task-clock,page-faults,peak-memory", Target::Thread),
        table: table::describe(sys, &machine),
        kperf: kperf(sys, &machine),
        xctrace: xctrace(sys),
        machine,
    };
    Survey {
        capabilities: Feature::ALL
            .map(|feature| Capability { feature, status: probes.status(feature) })
            .into(),
        findings: probes.findings(sys),
        facilities: FACILITIES.map(|(name, verification)| Facility { name, verification }).into(),
    }
}

/// Counts `events` over a little work.
fn trial(sys: &impl DarwinSys, events: &str, target: Target) -> Result<(), Reason> {
    let failed = |error: crate::Error| Reason::new(Cause::Failed, error.to_string());
    let request = Request::new([events]).map_err(failed)?.target(target);
    let plan = Arc::new(Plan::new(sys, &request).map_err(failed)?);
    let mut session = Session::open(sys.clone(), Arc::clone(&plan), Selection::Everything).map_err(failed)?;
    let (mut start, mut end) = (session.blank(), session.blank());
    session.read(Edge::Opening, &mut start);
    sys.spin();
    session.read(Edge::Closing, &mut end);
    session.readings(&start, &end).into_iter().try_for_each(|reading| match reading.value {
        Value::Unavailable(reason) => Err(reason),
        value if reading.source == "kpc" && value.exact_count() == Some(0) => {
            Err(diagnosis::no_counters(&plan.machine))
        }
        _ => Ok(()),
    })
}

/// Reading one of kperf's settings takes the same right as sampling, and changes nothing.
fn kperf(sys: &impl DarwinSys, machine: &Machine) -> Result<(), Reason> {
    machine::number(sys, c"kperf.action.count").map_err(diagnosis::kperf)?;
    machine.timebase.map(drop).ok_or_else(|| diagnosis::translated("the length of a mach tick is unknown"))
}

/// `xcrun` would offer to install the developer tools where they are missing, so it is not used.
fn xctrace(sys: &impl DarwinSys) -> Result<String, Reason> {
    let install = "install Xcode, then: sudo xcode-select --switch /Applications/Xcode.app";
    let tools = sys.output_of(Path::new("/usr/bin/xcode-select"), "--print-path");
    let tools = tools.ok_or_else(|| {
        unsupported("xctrace comes with Xcode, which is not installed").with_remedy(install)
    })?;
    match sys.output_of(&Path::new(tools.trim()).join("usr/bin/xctrace"), "version") {
        Some(version) => Ok(version.lines().next().unwrap_or("xctrace").trim().to_owned()),
        None if tools.contains("CommandLineTools") => {
            Err(unsupported("xctrace comes with Xcode, and only the Command Line Tools are selected")
                .with_remedy(install))
        }
        None => Err(Reason::new(Cause::Failed, "Xcode's xctrace does not run")
            .with_remedy("sudo xcodebuild -runFirstLaunch")),
    }
}

impl Probes {
    fn status(&self, feature: Feature) -> Status {
        let whole = |probe: &Result<(), Reason>| probe.clone().map_or_else(Status::No, |()| Status::Yes);
        match feature {
            Feature::Counting => match (self.unprivileged.clone(), self.configurable.clone()) {
                (Err(reason), _) => Status::Limited(reason.preceded_by("times, faults and memory only")),
                (_, Err(reason)) => {
                    Status::Limited(reason.preceded_by("no hardware events but instructions and cycles"))
                }
                _ if self.machine.is_apple_silicon => Status::Limited(unsupported(
                    "hardware events other than instructions and cycles see user mode only",
                )),
                _ => Status::Yes,
            },
            Feature::CpuWideCounting => whole(&self.cpu_wide),
            Feature::Accounting => self.accounting.clone().map_or_else(Status::No, |()| {
                Status::Limited(unsupported(
                    "faults, switches and disk I/O are by process only, and I/O calls are not counted",
                ))
            }),
            Feature::RawEvents => match whole(&self.configurable) {
                Status::Yes if self.machine.is_apple_silicon => Status::Limited(Reason::new(
                    Cause::NotPermitted,
                    "only those on the kernel's list of allowed events",
                )),
                status => status,
            },
            Feature::ScaledEstimates => {
                Status::No(unsupported("macOS cannot make events take turns").with_remedy("count in passes"))
            }
            Feature::UserSpaceReads => {
                Status::No(unsupported("macOS lets only the kernel read the counters"))
            }
            Feature::IpSampling => match (self.kperf.clone(), self.xctrace.clone()) {
                (Ok(()), _) => self.configurable.clone().map_or_else(
                    |reason| Status::Limited(reason.preceded_by("on a timer only")),
                    |()| Status::Yes,
                ),
                (Err(reason), Ok(_)) => {
                    Status::Limited(reason.preceded_by("through xctrace's templates only"))
                }
                (Err(kperf), Err(xctrace)) => {
                    let remedies: Vec<&str> =
                        [&kperf, &xctrace].into_iter().filter_map(Reason::remedy).collect();
                    let text = format!("{}; and {}", kperf.text(), xctrace.text());
                    Status::No(Reason::new(kperf.cause(), text).with_remedy(remedies.join("; or ")))
                }
            },
            Feature::PreciseMemory => Status::No(diagnosis::no_memory_sampling()),
            Feature::BranchRecords => Status::No(diagnosis::no_branch_records()),
            Feature::Symbolization => Status::Yes,
            Feature::EventTracing => Status::No(crate::survey::no_live_tracing("macos")),
            Feature::NumaAttribution => Status::No(unsupported("macOS has no NUMA nodes")),
            Feature::EventNaming => match &self.table {
                Ok(_) => Status::Yes,
                Err(reason) => Status::Limited(reason.clone().preceded_by("portable names only")),
            },
        }
    }

    fn findings(&self, sys: &impl DarwinSys) -> Vec<(String, String)> {
        let machine = &self.machine;
        let shown = |probe: &Result<String, Reason>| {
            probe.clone().unwrap_or_else(|reason| format!("none: {}", reason.text()))
        };
        let kinds =
            || format!("{}; macOS chooses, and threads cannot be pinned", machine.core_kinds.join(", "));
        let findings = [
            ("macOS", machine::text(sys, c"kern.osproductversion").ok()),
            ("core types", (!machine.core_kinds.is_empty()).then(kinds)),
            (
                "Rosetta",
                machine.is_translated.then(|| "this is an Intel program on Apple Silicon".to_owned()),
            ),
            ("mach tick", machine.timebase.map(|base| format!("{}/{} ns", base.numerator, base.denominator))),
            ("leftover counting", claim::is_left_counting(sys, machine).then(|| LEFT_COUNTING.to_owned())),
            ("event table", Some(shown(&self.table))),
            ("xctrace", Some(shown(&self.xctrace))),
        ];
        findings.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
    }
}
