//! What a bug report needs, in the form that the simulated kernel replays: one fact on each line.
//!
//! Files that could hold a name, such as `status`, `mounts` and `cpuinfo`, are cut down to the
//! fields that the back end reads.

use super::attr::{HARDWARE_EVENTS, PmuType};
use super::machine::{self, Machine};
use super::negotiation::Negotiator;
use super::pmu::DEVICES;
use super::resolve::core_leg;
use super::survey::{OWN_IO, Prober, survey};
use super::trial::{self, Misfit};
use super::{Attr, Effort, Errno, Site, WholeEdge, procfs, tracefs};
use crate::Feature;
use crate::event::{CacheEvent, Modifiers};
use crate::order;

pub(super) const HEADER: &str = "cyclometer-dump 1";

const SETTINGS: [&str; 6] = [
    machine::RELEASE,
    machine::PARANOID,
    machine::USER_ACCESS,
    machine::WATCHDOG,
    machine::ONLINE_CPUS,
    machine::ONLINE_NODES,
];

const CPU_FIELDS: [&str; 15] = [
    "vendor_id",
    "cpu family",
    "model",
    "model name",
    "stepping",
    "flags",
    "CPU implementer",
    "CPU variant",
    "CPU part",
    "CPU revision",
    "isa",
    "uarch",
    "mvendorid",
    "marchid",
    "mimpid",
];

struct Dumper<'a, S> {
    machine: &'a Machine<'a, S>,
    lines: Vec<String>,
}

pub(super) fn dump<S: WholeEdge>(machine: &Machine<'_, S>) -> String {
    let system = format!("system linux {} cyclometer {}", std::env::consts::ARCH, env!("CARGO_PKG_VERSION"));
    let mut dumper = Dumper { machine, lines: vec![HEADER.to_owned(), system] };
    dumper.settings();
    dumper.tracefs();
    dumper.pmus();
    dumper.access();
    dumper.counters();
    dumper.events();
    // Naming depends on what the user has installed, which a replay lacks.
    for capability in survey(machine).capabilities.iter().filter(|one| one.feature != Feature::EventNaming) {
        let cause = capability.status.reason().map_or("-", |reason| reason.cause().name());
        dumper.lines.push(format!(
            "capability {} {} {cause}",
            capability.feature.name(),
            capability.status.name()
        ));
    }
    dumper.lines.join("\n") + "\n"
}

impl<S: WholeEdge> Dumper<'_, S> {
    fn file(&mut self, path: &str, text: &str) {
        self.lines.extend(
            text.split('\n').map(|line| format!("file {path} {}", line.replace(char::is_control, " "))),
        );
    }

    fn copy(&mut self, path: &str) {
        if let Some(text) = self.machine.text(path) {
            self.file(path, &text);
        }
    }

    fn settings(&mut self) {
        let machine = self.machine;
        SETTINGS.iter().for_each(|path| self.copy(path));
        for (path, words) in machine::HYPERVISOR_SIGNS {
            let text = machine.text(path).unwrap_or_default();
            words.iter().filter(|word| text.contains(**word)).for_each(|word| self.file(path, word));
        }
        for name in CPU_FIELDS {
            machine.cpu_field(name).inspect(|value| self.file(machine::CPUINFO, &format!("{name}: {value}")));
        }
        let status = machine.text(machine::OWN_STATUS).unwrap_or_default();
        for name in ["CapEff", "Seccomp"] {
            procfs::field(status.as_bytes(), name)
                .inspect(|value| self.file(machine::OWN_STATUS, &format!("{name}: {value}")));
        }
        if machine.text(OWN_IO).is_some() {
            self.file(OWN_IO, "rchar: 0");
        }
    }

    /// A mount point of the user's own could hold their name, so the usual one stands for it.
    fn tracefs(&mut self) {
        let Some(root) = tracefs::root(self.machine) else { return };
        let usual = tracefs::USUAL_ROOT;
        self.file(machine::MOUNTS, &format!("nodev {usual} tracefs rw"));
        let sample = format!("events/{}/id", tracefs::COMMON_EVENT);
        match (
            self.machine.sys.list_directory(&format!("{root}/events")),
            self.machine.sys.read_file(&format!("{root}/{sample}")),
        ) {
            (Err(Errno(number)), _) => self.lines.push(format!("unreadable {usual}/events {number}")),
            (_, Err(Errno(number))) => self.lines.push(format!("unreadable {usual}/{sample} {number}")),
            (_, Ok(id)) => self.file(&format!("{usual}/{sample}"), id.trim()),
        }
    }

    fn pmus(&mut self) {
        let machine = self.machine;
        for device in machine.devices().unwrap_or_default() {
            for file in ["type", "cpus", "cpumask", "rdpmc"] {
                self.copy(&format!("{DEVICES}/{device}/{file}"));
            }
            for directory in ["caps", "format", "events"] {
                let directory = format!("{DEVICES}/{device}/{directory}");
                let mut files = machine.sys.list_directory(&directory).unwrap_or_default();
                order::sort_by(&mut files, String::cmp);
                files.iter().for_each(|file| self.copy(&format!("{directory}/{file}")));
            }
        }
    }

    fn access(&mut self) {
        let attr = Attr::dummy().as_leader();
        let attempts = [
            ("user", attr.user_only(), Site::Caller),
            ("kernel", attr, Site::Caller),
            ("cpu", attr.user_only(), Site::Cpu(self.machine.first_cpu())),
        ];
        for (name, attr, site) in attempts {
            let errno = self.machine.sys.open_event(&attr, site, None).err().map_or(0, |errno| errno.0);
            self.lines.push(format!("access {name} {errno}"));
        }
    }

    fn counters(&mut self) {
        let prober = Prober::new(self.machine);
        for leg in prober.working_instructions() {
            let name = leg.lane.pmu().map_or("", |pmu| &pmu.name);
            let count =
                prober.free_counters(leg).map_or("one-per-event".to_owned(), |count| count.to_string());
            let reads = if prober.reads_directly(leg) { "direct" } else { "syscall" };
            self.lines.push(format!("counters {name} {count} {reads}"));
        }
    }

    /// What becomes of each generic event, and of instructions by number, on each core type.
    fn events(&mut self) {
        let machine = self.machine;
        let negotiator = Negotiator::new(machine, &crate::Target::Command);
        for pmu in machine.cores() {
            let hardware = (0..HARDWARE_EVENTS.len() as u64).map(|id| Attr::new(PmuType::HARDWARE, id));
            for attr in hardware.chain(CacheEvent::all().map(Attr::cache)) {
                let leg = core_leg(machine, pmu, attr);
                let settled = negotiator
                    .settle_leg(&leg, Modifiers::default(), None)
                    .map_err(|refusal| Misfit::Refused(refusal.errno));
                let moves =
                    |attr, effort| trial::run(machine, &leg.lane, &[attr], effort).map(|moved| moved[0]);
                let outcome = match settled
                    .and_then(|attr| Ok(moves(attr, Effort::Brief)? || moves(attr, Effort::Thorough)?))
                {
                    Ok(true) => "moves".to_owned(),
                    Ok(false) => "still".to_owned(),
                    Err(Misfit::NeverScheduled) => "unscheduled".to_owned(),
                    Err(Misfit::Refused(Errno(number))) => number.to_string(),
                };
                self.lines.push(format!("event {} {} {} {outcome}", pmu.name, attr.kind.0, attr.config[0]));
            }
        }
    }
}
