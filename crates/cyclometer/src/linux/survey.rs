//! Each capability, found by trying it the way a user's request would.

use std::path::Path;
use std::sync::Arc;

use super::attr::PmuType;
use super::diagnosis::{self, Attempt, Privilege, Refusal};
use super::group::{Group, OwnReads, Slot};
use super::machine::{Machine, ONLINE_NODES, PARANOID, USER_ACCESS, WATCHDOG};
use super::negotiation::Negotiator;
use super::pmu::{Pmu, Reach};
use super::resolve::{Lane, Leg, resolve, sysfs_equivalent};
use super::tracefs::{self, Tracefs};
use super::trial::{self, Misfit, Visit};
use super::{Attr, Effort, Site, WholeEdge, Whose};
use crate::backend::Edge;
use crate::event::{Event, Portable, Selector};
use crate::table::NoTable;
use crate::{Capability, Cause, Facility, Feature, Modes, Reason, Status, Survey, Target, Verification};

/// More counters than any core has.
const MOST_COUNTERS: usize = 40;

pub(super) struct Prober<'a, S> {
    machine: &'a Machine<'a, S>,
    negotiator: Negotiator<'a, S>,
    /// A leg of `instructions` on each core type, each seen to count.
    instructions: Result<Vec<Leg>, Reason>,
}

pub(super) fn survey<S: WholeEdge>(machine: &Machine<'_, S>) -> Survey {
    let prober = Prober::new(machine);
    let pmu_verification = if cfg!(any(target_arch = "aarch64", target_arch = "riscv64")) {
        Verification::Emulation
    } else {
        Verification::Simulation
    };
    let kernel_verification =
        if cfg!(target_arch = "x86_64") { Verification::Hardware } else { pmu_verification };
    Survey {
        capabilities: Feature::ALL
            .map(|feature| Capability { feature, status: prober.status(feature) })
            .into(),
        findings: prober.findings(),
        facilities: vec![
            Facility { name: "perf_event, hardware events", verification: pmu_verification },
            Facility { name: "perf_event, software events", verification: kernel_verification },
            Facility { name: "IBS, PEBS, SPE and branch records", verification: Verification::Simulation },
            Facility { name: "getrusage and procfs", verification: kernel_verification },
        ],
    }
}

impl<'a, S: WholeEdge> Prober<'a, S> {
    pub(super) fn new(machine: &'a Machine<'a, S>) -> Self {
        let mut prober = Self {
            machine,
            negotiator: Negotiator::new(machine, &Target::Thread),
            instructions: Ok(Vec::new()),
        };
        prober.instructions = prober.working_legs(Selector::Portable(Portable::Instructions));
        prober
    }

    fn working_legs(&self, selector: Selector) -> Result<Vec<Leg>, Reason> {
        let event = Event { label: String::new(), selector, modifiers: Default::default(), group: None };
        let failed = |error: crate::Error| Reason::new(Cause::Failed, error.to_string());
        let (event, counter) = resolve(self.machine, &event).map_err(failed)?.swap_remove(0);
        let legs = self.negotiator.settle(&event, counter?, None)?.legs;
        let mut any_moved = false;
        for leg in &legs {
            any_moved |= match trial::run(self.machine, &leg.lane, &[leg.attr], Effort::Brief) {
                Ok(moved) => moved[0],
                Err(Misfit::NeverScheduled) => return Err(diagnosis::never_scheduled(self.machine, false)),
                Err(Misfit::Refused(errno)) => {
                    return Err(self.explain(leg.lane.attempt(), errno, Privilege::OwnUserCode));
                }
            };
        }
        if any_moved { Ok(legs) } else { Err(diagnosis::dead()) }
    }

    fn explain(&self, attempt: Attempt<'_>, errno: super::Errno, needed: Privilege) -> Reason {
        diagnosis::explain(self.machine, attempt, Refusal { errno, needed })
    }

    fn software_access(&self) -> Result<Modes, Reason> {
        self.negotiator
            .software_access()
            .map_err(|refusal| diagnosis::explain(self.machine, Attempt::Software, refusal))
    }

    fn instructions(&self) -> Result<&[Leg], Reason> {
        self.instructions.as_deref().map_err(Reason::clone)
    }

    fn status(&self, feature: Feature) -> Status {
        let outcome = match feature {
            Feature::Counting => self.counting(),
            Feature::CpuWideCounting => self.cpu_wide_counting(),
            Feature::Accounting => self.accounting(),
            Feature::RawEvents => self.raw_events(),
            // The trial has shown that the times to scale by advance.
            Feature::ScaledEstimates => self.instructions().map(|_| Status::Yes),
            Feature::UserSpaceReads => self.user_space_reads(),
            Feature::IpSampling => self.ip_sampling(),
            #[cfg(feature = "sampling")]
            Feature::PreciseMemory | Feature::BranchRecords => {
                Ok(super::sampling::probe::status(self.machine, feature))
            }
            #[cfg(not(feature = "sampling"))]
            Feature::PreciseMemory | Feature::BranchRecords => Err(crate::survey::left_out("sampling")),
            Feature::Symbolization => Ok(Status::Yes),
            Feature::EventTracing => self.event_tracing(),
            Feature::NumaAttribution => self.numa_attribution(),
            Feature::EventNaming => Ok(self.event_naming()),
        };
        outcome.unwrap_or_else(Status::No)
    }

    fn event_naming(&self) -> Status {
        let cores = self.machine.cores_or_assumed();
        let lack = cores.iter().find_map(|core| self.machine.table(Some(core)).err());
        lack.map_or(Status::Yes, |lack| {
            let cause = if matches!(lack, NoTable::Damaged(_)) { Cause::Failed } else { Cause::NotSupported };
            let lack = lack.to_string();
            let (obstacle, remedy) = lack.rsplit_once("; ").unwrap_or((&lack, "cyclometer tables says why"));
            let text = format!("generic names and those in sysfs work, but {obstacle}");
            Status::Limited(Reason::new(cause, text).with_remedy(remedy))
        })
    }

    fn counting(&self) -> Result<Status, Reason> {
        let modes = self.software_access()?;
        let user_only = || diagnosis::denial(self.machine, Privilege::Kernel);
        Ok(match (self.instructions(), modes) {
            (Ok(_), Modes::All) => Status::Yes,
            (Ok(_), _) => Status::Limited(user_only().preceded_by("user mode only")),
            (Err(reason), Modes::All) => Status::Limited(reason.preceded_by("software events only")),
            (Err(reason), _) => {
                Status::Limited(reason.preceded_by("software events only, and in user mode only"))
            }
        })
    }

    fn cpu_wide_counting(&self) -> Result<Status, Reason> {
        let site = Site::Cpu(self.machine.first_cpu());
        let opened = self.machine.sys.open_event(&Attr::dummy().as_leader(), site, None);
        opened.map_err(|errno| self.explain(Attempt::Software, errno, Privilege::CpuWide))?;
        Ok(self.instructions().map_or_else(
            |reason| Status::Limited(reason.preceded_by("software events only")),
            |_| Status::Yes,
        ))
    }

    fn accounting(&self) -> Result<Status, Reason> {
        let sys = self.machine.sys;
        sys.usage(Whose::Thread)
            .map_err(|errno| Reason::new(Cause::Failed, format!("getrusage failed with {errno}")))?;
        Ok(match sys.open_file(Path::new(OWN_IO)) {
            Ok(_) => Status::Yes,
            Err(errno) => Status::Limited(
                Reason::new(Cause::NotSupported, format!("no I/O totals: cannot open {OWN_IO} ({errno})"))
                    .with_remedy("boot a kernel with CONFIG_TASK_IO_ACCOUNTING=y"),
            ),
        })
    }

    /// Counts instructions again, by the number that sysfs gives for them.
    fn raw_events(&self) -> Result<Status, Reason> {
        let pmus = self.instructions()?.iter().filter_map(|leg| leg.lane.pmu());
        match pmus.filter_map(|pmu| sysfs_equivalent(self.machine.sys, pmu, Portable::Instructions)).next() {
            Some(attr) => self.working_legs(Selector::Raw(attr.config[0])).map(|_| Status::Yes),
            None => Ok(Status::Limited(
                Reason::new(Cause::NotSupported, "untried: sysfs gives the number of no event on this CPU")
                    .with_remedy("cyclometer stat -e rNNN -- true, with a number from the CPU's manual"),
            )),
        }
    }

    fn user_space_reads(&self) -> Result<Status, Reason> {
        let legs = self.instructions()?;
        if legs.iter().any(|leg| self.reads_directly(leg)) {
            return Ok(Status::Yes);
        }
        let off = |setting: &str| {
            Reason::new(Cause::NotPermitted, format!("{setting} is 0, so each read is a system call"))
        };
        let disabled = legs
            .iter()
            .filter_map(|leg| leg.lane.pmu())
            .find(|pmu| pmu.read(self.machine.sys, "rdpmc").as_deref() == Some("0"));
        Err(match (disabled, self.machine.setting(USER_ACCESS)) {
            (Some(pmu), _) => off("the PMU's rdpmc setting").with_remedy(format!(
                "echo 1 | sudo tee {}/{}/rdpmc",
                super::pmu::DEVICES,
                pmu.name
            )),
            (_, Some(0)) => off("perf_user_access").with_remedy("sudo sysctl kernel.perf_user_access=1"),
            _ => Reason::new(
                Cause::NotSupported,
                "this PMU's driver does not offer them, so each read is a system call",
            )
            .with_remedy("measure windows long enough that a system call does not matter"),
        })
    }

    pub(super) fn reads_directly(&self, leg: &Leg) -> bool {
        let sys = self.machine.sys;
        let _visit = Visit::to_cores_of(self.machine, &leg.lane);
        let Ok(event) = sys.open_event(&leg.attr, Site::Caller, None) else { return false };
        let mut group = Group::<S>::new(event, Vec::new(), 0);
        group.map_pages(sys);
        let mut words = vec![0; group.words.end];
        group.read(sys, Edge::Closing, &mut words, &mut OwnReads::default());
        Slot { first_word: 0, member: 0 }.totals(&words).is_ok_and(|totals| totals.is_direct)
    }

    fn ip_sampling(&self) -> Result<Status, Reason> {
        let modes = self.software_access()?;
        let samples = |leg: &Leg| {
            let attr = Attr { sample_period: 1_000_000, ..leg.attr.as_leader() };
            self.machine.sys.open_event(&attr, Site::Caller, None).is_ok()
        };
        let obstacle = match self.instructions() {
            Ok(legs) if legs.iter().all(samples) => None,
            Ok(_) => Some(
                Reason::new(Cause::NotSupported, "this PMU counts, and has no overflow interrupt")
                    .with_remedy("use a CPU that has one; on RISC-V that is the Sscofpmf extension"),
            ),
            Err(reason) => Some(reason),
        };
        Ok(match (obstacle, modes) {
            (None, Modes::All) => Status::Yes,
            (None, _) => Status::Limited(
                diagnosis::denial(self.machine, Privilege::Kernel).preceded_by("user mode only"),
            ),
            (Some(reason), Modes::All) => Status::Limited(reason.preceded_by("software events only")),
            (Some(reason), _) => {
                Status::Limited(reason.preceded_by("software events only, and in user mode only"))
            }
        })
    }

    /// tracefs and `perf_event_paranoid` are separate gates, so both are reported.
    fn event_tracing(&self) -> Result<Status, Reason> {
        let kernel_gate = match self.software_access() {
            Ok(Modes::All) => None,
            Err(reason) if reason.cause() != Cause::NotPermitted || self.machine.is_under_seccomp() => {
                Some(reason)
            }
            _ => Some(diagnosis::denial(self.machine, Privilege::Kernel)),
        };
        let tracefs_gate = Tracefs::open(self.machine).and_then(|tracefs| tracefs.check_ids()).err();
        match (tracefs_gate, kernel_gate) {
            (Some(tracefs), Some(kernel)) => Err(tracefs.and(&kernel)),
            (None, Some(kernel)) if self.software_access().is_ok() => {
                Ok(Status::Limited(kernel.preceded_by("only syscalls:* can be counted and traced")))
            }
            (Some(gate), None) | (None, Some(gate)) => Err(gate),
            (None, None) => Ok(tracefs::closed_fields(self.machine).map_or(Status::Yes, |reason| {
                Status::Limited(reason.preceded_by("all can be counted, and only system calls traced"))
            })),
        }
    }

    fn numa_attribution(&self) -> Result<Status, Reason> {
        self.machine.text(ONLINE_NODES).ok_or_else(|| {
            Reason::new(Cause::NotSupported, "this kernel shows no NUMA nodes")
                .with_remedy("boot a kernel with CONFIG_NUMA=y")
        })?;
        crate::survey::try_page_nodes().map(|()| Status::Yes)
    }

    pub(super) fn working_instructions(&self) -> &[Leg] {
        self.instructions.as_deref().unwrap_or_default()
    }

    /// How many counters can count the leg at once. `None` where copies of one event starve each other.
    pub(super) fn free_counters(&self, leg: &Leg) -> Option<usize> {
        for copies in 1..=MOST_COUNTERS {
            match trial::run(self.machine, &leg.lane, &vec![leg.attr; copies], Effort::Brief) {
                Ok(moved) if moved.contains(&false) => return None,
                Ok(_) => {}
                Err(_) => return Some(copies - 1),
            }
        }
        None
    }

    fn findings(&self) -> Vec<(String, String)> {
        let machine = self.machine;
        let mut findings = Vec::new();
        for path in [PARANOID, USER_ACCESS, WATCHDOG] {
            findings.extend(machine.text(path).map(|value| (path.replace("/proc/sys/kernel/", ""), value)));
        }
        let privilege = if machine.is_privileged() { "CAP_PERFMON or CAP_SYS_ADMIN" } else { "none" };
        findings.push(("privilege".to_owned(), privilege.to_owned()));
        findings
            .extend(machine.cores().iter().map(|pmu| (format!("core PMU {}", pmu.name), self.describe(pmu))));
        let is_device = |pmu: &&Arc<Pmu>| !pmu.is_core() && pmu.kind > PmuType::BREAKPOINT;
        let mut devices: Vec<String> = machine
            .pmus(|_| true)
            .iter()
            .filter(is_device)
            .map(|pmu| Pmu::family(&pmu.name).to_owned())
            .collect();
        devices.dedup();
        findings.push((
            "other PMUs".to_owned(),
            if devices.is_empty() { "none".to_owned() } else { devices.join(", ") },
        ));
        findings
    }

    fn describe(&self, pmu: &Arc<Pmu>) -> String {
        let cpus = match &pmu.reach {
            Reach::Core(Some(cpus)) => format!("CPU {cpus}"),
            _ => "all CPUs".to_owned(),
        };
        let leg = self.working_instructions().iter().find(|leg| leg.lane == Lane::Pmu(Arc::clone(pmu)));
        match leg.and_then(|leg| self.free_counters(leg)) {
            Some(count) => format!("{cpus}; {count} free counters can count instructions"),
            None => cpus,
        }
    }
}

pub(super) const OWN_IO: &str = "/proc/thread-self/io";
