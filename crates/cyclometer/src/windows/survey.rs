//! Each capability, found by making the request that a user would; and the machine's description.

use std::time::Duration;

use super::etw::Logger;
use super::{Windows, WindowsSys, diagnosis, processors, sources};
use crate::backend::{Backend, Edge, Selection, Session};
use crate::{
    Capability, Cause, Facility, Feature, Host, Reading, Reason, Request, Status, Survey, Target, Value,
    Verification,
};

const ACCOUNTED_EVENTS: &str = "task-clock,cycle-time,context-switches,page-faults,peak-memory,read-bytes";

const FACILITIES: [Facility; 7] = [
    Facility { name: "thread and process times, peak memory", verification: Verification::Emulation },
    Facility { name: "job objects, to hold a command", verification: Verification::Emulation },
    Facility { name: "cycle time, faults, I/O and job totals", verification: Verification::Simulation },
    Facility { name: "thread profiling", verification: Verification::Simulation },
    Facility { name: "ETW counters on context switches", verification: Verification::Simulation },
    Facility { name: "ETW sampling", verification: Verification::Simulation },
    Facility { name: "decoding timer samples, stacks and images", verification: Verification::Recordings },
];

struct Probes {
    accounted: Result<Vec<Reading>, Reason>,
    instructions: Result<(), Reason>,
    /// Context switches on all CPUs, which need a logger and no PMU.
    tracing: Result<(), Reason>,
    sampling: Result<(), Reason>,
    branches: Result<(), Reason>,
    sources: Result<Vec<sources::Source>, Reason>,
}

fn measure<S: WindowsSys>(
    backend: &Windows<S>,
    events: &str,
    target: Target,
) -> Result<Vec<Reading>, Reason> {
    let opened = Request::new([events])
        .and_then(|request| backend.plan(&request.target(target)))
        .and_then(|plan| backend.open(&plan, Selection::Everything));
    let mut session = opened.map_err(|error| Reason::new(Cause::Failed, error.to_string()))?;
    let (mut start, mut end) = (session.blank(), session.blank());
    session.read(Edge::Opening, &mut start);
    // CPU times exist only for windows longer than a tick.
    backend.0.sleep(backend.0.clock_tick().unwrap_or_default().max(Duration::from_millis(16)) * 2);
    session.read(Edge::Closing, &mut end);
    Ok(session.readings(&start, &end))
}

fn obstacle(reading: &Reading) -> Option<&Reason> {
    match reading.value() {
        Value::Unavailable(reason) => Some(reason),
        _ => None,
    }
}

fn counts<S: WindowsSys>(backend: &Windows<S>, event: &str, target: Target) -> Result<(), Reason> {
    measure(backend, event, target)?.iter().find_map(obstacle).cloned().map_or(Ok(()), Err)
}

impl Probes {
    fn run<S: WindowsSys>(backend: &Windows<S>) -> Self {
        Self {
            accounted: measure(backend, ACCOUNTED_EVENTS, Target::Thread),
            instructions: counts(backend, "instructions", Target::Thread),
            tracing: counts(backend, "context-switches", Target::AllCpus),
            sampling: Logger::try_sampling(&backend.0),
            branches: Logger::try_branches(&backend.0),
            sources: sources::list(&backend.0),
        }
    }

    fn status(&self, feature: Feature) -> Result<Status, Reason> {
        let without_hardware = |what_is_left| match self.instructions.clone() {
            Ok(()) => Status::Yes,
            Err(reason) => Status::Limited(reason.preceded_by(what_is_left)),
        };
        let absent = |text, remedy| Reason::new(Cause::NotSupported, text).with_remedy(remedy);
        match feature {
            Feature::Counting => Ok(without_hardware("the kernel's accounting only")),
            Feature::CpuWideCounting => {
                self.tracing.clone().map(|()| without_hardware("context switches only"))
            }
            Feature::Accounting => self.accounting(),
            Feature::RawEvents => self.sources.clone().map(|_| {
                Status::Limited(absent(
                    "only those that are registered as profile sources, for the whole machine",
                    "`cyclometer plan -e EVENTS` prints the registry file",
                ))
            }),
            Feature::ScaledEstimates => Err(absent(
                "Windows cannot make events take turns on a counter",
                "count in several passes, each of which is exact",
            )),
            Feature::UserSpaceReads => Err(absent(
                "Windows reports counters only in trace records",
                "use cycle-time for windows too short for a trace",
            )),
            Feature::IpSampling => self.sampling.clone().map(|()| match self.sources.clone() {
                Ok(_) => Status::Yes,
                Err(reason) => Status::Limited(reason.preceded_by("the timer only")),
            }),
            Feature::PreciseMemory => Err(diagnosis::no_memory_sampling()),
            Feature::BranchRecords => self.branches.clone().map(|()| Status::Yes),
            Feature::Symbolization => Ok(Status::Yes),
            Feature::EventTracing => match self.tracing.clone() {
                Ok(()) => Ok(Status::Limited(crate::survey::no_live_tracing("windows"))),
                Err(reason) => Err(reason.preceded_by(
                    "`cyclometer trace -i FILE` lists the kernel events of ETL files, and ETW cannot log them here",
                )),
            },
            Feature::NumaAttribution => crate::survey::try_page_nodes().map(|()| {
                Status::Limited(diagnosis::no_memory_sampling().preceded_by("only by asking for a page's node"))
            }),
            Feature::EventNaming => self.sources.clone().map(|_| Status::Yes),
        }
    }

    fn accounting(&self) -> Result<Status, Reason> {
        let readings = self.accounted.as_ref().map_err(Reason::clone)?;
        let missing: Vec<&str> =
            readings.iter().filter(|one| obstacle(one).is_some()).map(Reading::name).collect();
        match readings.iter().find_map(obstacle).cloned() {
            None => Ok(Status::Yes),
            Some(reason) if missing.len() == readings.len() => Err(reason),
            Some(reason) => Ok(Status::Limited(reason.preceded_by(&format!("no {}", missing.join(", "))))),
        }
    }

    fn capabilities(&self) -> Vec<Capability> {
        let capability =
            |feature| Capability { feature, status: self.status(feature).unwrap_or_else(Status::No) };
        Feature::ALL.map(capability).into()
    }

    fn findings(&self, sys: &impl WindowsSys) -> Vec<(String, String)> {
        let logger =
            Logger::try_out(sys, &[]).map_or_else(|reason| reason.text().to_owned(), |()| "starts".into());
        let names: Vec<&str> = self.sources.iter().flatten().map(|source| source.name.as_str()).collect();
        let groups = processors::list(sys).ok().and_then(|all| Some(all.last()?.affinity.group + 1));
        let findings = [
            ("Wine", sys.describe().wine),
            ("clock tick", sys.clock_tick().ok().map(|tick| format!("{tick:?}"))),
            ("processor groups", groups.map(|groups| groups.to_string())),
            ("ETW system logger", Some(logger)),
            ("hardware sources", Some(if names.is_empty() { "none".to_owned() } else { names.join(", ") })),
            ("most counters at once", sys.most_counters().ok().map(|most| most.to_string())),
        ];
        findings.into_iter().filter_map(|(name, found)| Some((name.to_owned(), found?))).collect()
    }
}

pub(super) fn survey<S: WindowsSys>(backend: &Windows<S>) -> Survey {
    let probes = Probes::run(backend);
    Survey {
        capabilities: probes.capabilities(),
        findings: probes.findings(&backend.0),
        facilities: FACILITIES.into(),
    }
}

pub(super) fn host(sys: &impl WindowsSys) -> Host {
    let system = sys.describe();
    let kernel = match (system.version, system.wine) {
        (Some(version), Some(wine)) => Some(format!("{version} (Wine {wine})")),
        (version, _) => version,
    };
    let cpu_count = processors::list(sys).ok().map(|all| all.len()).filter(|&count| count > 0);
    Host { kernel, cpu: system.cpu, cpu_count, is_virtual: system.is_virtual, ..Host::unexamined() }
}

/// One fact on each line. None comes from a call that could give a user or host name.
pub(super) fn dump<S: WindowsSys>(backend: &Windows<S>) -> String {
    let (sys, probes) = (&backend.0, Probes::run(backend));
    let host = host(sys);
    let mut lines = vec![
        "cyclometer-dump 1".to_owned(),
        format!("system windows {} cyclometer {}", host.arch, env!("CARGO_PKG_VERSION")),
        format!("version {}", host.kernel.as_deref().unwrap_or("-")),
        format!("cpu {}", host.cpu.as_deref().unwrap_or("-")),
        format!(
            "virtual {}",
            host.is_virtual.map_or("-", |is_virtual| if is_virtual { "yes" } else { "no" })
        ),
    ];
    match processors::list(sys) {
        Ok(all) => lines.extend(all.iter().map(|one| {
            let (group, number) = (one.affinity.group, one.affinity.mask.trailing_zeros());
            format!("processor {} group {group} number {number} {}", one.id, one.class.name(&all))
        })),
        Err(error) => lines.push(format!("processor {}", diagnosis::failure("listing", error).text())),
    }
    lines.extend(
        probes.sources.iter().flatten().map(|source| format!("source {} {}", source.id.0, source.name)),
    );
    lines.extend(probes.findings(sys).iter().map(|(name, found)| format!("finding {name}: {found}")));
    for reading in probes.accounted.iter().flatten() {
        let reason = reading.value().reason().map_or("-", Reason::text);
        lines.push(format!("event {} {} {reason}", reading.name(), reading.value().quality()));
    }
    for Capability { feature, status } in probes.capabilities() {
        let cause = status.reason().map_or("-", |reason| reason.cause().name());
        lines.push(format!("capability {} {} {cause}", feature.name(), status.name()));
    }
    lines.join("\n") + "\n"
}
