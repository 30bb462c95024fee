//! The PMUs that sysfs describes.

use super::Files;
use super::attr::PmuType;
use super::format::Format;
use crate::event::{Portable, matches};
use crate::{CpuId, CpuSet, table};

pub(super) const DEVICES: &str = "/sys/bus/event_source/devices";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pmu {
    pub(super) name: String,
    pub(super) kind: PmuType,
    pub(super) reach: Reach,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// The counters of one type of core. With no list of CPUs, they all have it.
    Core(Option<CpuSet>),
    /// Counters outside the cores, to be opened once on each of these CPUs and for no task.
    Uncore(CpuSet),
    /// Anything else that follows a task or a CPU, such as `msr`.
    Other,
}

impl Pmu {
    pub(super) fn load(sys: &impl Files, name: &str) -> Option<Self> {
        let read = |file| sys.contents(&format!("{DEVICES}/{name}/{file}")).ok();
        let cpus = |file| read(file).and_then(|list| list.parse().ok());
        let kind = PmuType(read("type")?.trim().parse().ok()?);
        let reach = match cpus("cpus") {
            Some(cpus) => Reach::Core(Some(cpus)),
            None if name == "cpu" => Reach::Core(None),
            None => cpus("cpumask").map_or(Reach::Other, Reach::Uncore),
        };
        Some(Self { name: name.to_owned(), kind, reach })
    }

    pub(super) fn assumed_core() -> Self {
        Self { name: "cpu".to_owned(), kind: PmuType::RAW, reach: Reach::Core(None) }
    }

    pub(super) fn is_core(&self) -> bool {
        matches!(self.reach, Reach::Core(_))
    }

    pub(super) fn covers(&self, cpu: CpuId) -> bool {
        match &self.reach {
            Reach::Core(Some(cpus)) | Reach::Uncore(cpus) => cpus.contains(cpu),
            Reach::Core(None) | Reach::Other => true,
        }
    }

    /// A device's name without its instance number.
    pub(super) fn family(device: &str) -> &str {
        device.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('_').unwrap_or(device)
    }

    /// As in perf, `imc`, `uncore_imc` and `*imc*` all name `uncore_imc_0`.
    pub(super) fn is_called(device: &str, name: &str) -> bool {
        let is_named = |own: &str| {
            matches(name, own) || own.strip_prefix("uncore_").is_some_and(|rest| matches(name, rest))
        };
        is_named(device) || is_named(Self::family(device))
    }

    /// The name without any number, so that `hisi_sccl1_ddrc0` is alike to its siblings.
    fn stem(&self) -> String {
        Self::family(&self.name).replace(|letter: char| letter.is_ascii_digit(), "")
    }

    /// Whether both are instances of one device.
    pub(super) fn is_sibling_of(&self, other: &Self) -> bool {
        Self::family(&self.name) == Self::family(&other.name)
            || (self.name.starts_with("hisi_") && self.stem() == other.stem())
    }

    /// Whether a table's event is for this PMU. In HiSilicon's names a comma stands for a number.
    pub(super) fn counts(&self, event: &table::Event<'_>) -> bool {
        match event.pmu.split_once(',') {
            Some((front, back)) => matches(&format!("{front}*_{back}*"), &self.name),
            None if event.pmu == "cpu" => self.is_core(),
            None => Self::is_called(&self.name, event.pmu),
        }
    }

    pub(super) fn read(&self, sys: &impl Files, file: &str) -> Option<String> {
        sys.contents(&format!("{DEVICES}/{}/{file}", self.name)).ok().map(|text| text.trim().to_owned())
    }

    fn list(&self, sys: &impl Files, directory: &str) -> Vec<String> {
        sys.entries(&format!("{DEVICES}/{}/{directory}", self.name)).unwrap_or_default()
    }

    pub(super) fn event_names(&self, sys: &impl Files) -> Vec<String> {
        let is_side_file =
            |name: &str| [".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|end| name.ends_with(end));
        self.list(sys, "events").into_iter().filter(|name| !is_side_file(name)).collect()
    }

    pub(super) fn term_names(&self, sys: &impl Files) -> Vec<String> {
        self.list(sys, "format")
    }

    /// The PMU's own spelling of an event name given in any case, or by its portable name.
    pub(super) fn find_event(&self, sys: &impl Files, name: &str) -> Option<String> {
        let portable = Portable::from_name(name).filter(|_| self.is_core());
        let is_meant = |own: &String| {
            own.eq_ignore_ascii_case(name)
                || portable
                    .is_some_and(|event| Portable::from_name(own) == Some(event) || arm_name(event) == own)
        };
        self.event_names(sys).into_iter().find(is_meant)
    }

    pub(super) fn format(&self, sys: &impl Files, term: &str) -> Option<Format> {
        let read = |term: &str| Format::parse(&self.read(sys, &format!("format/{term}"))?);
        let lower = term.to_ascii_lowercase();
        Format::whole_word(&lower).or_else(|| read(term)).or_else(|| read(&lower))
    }
}

/// Arm's names for the generic events, paired as in drivers/perf/arm_pmuv3.c.
fn arm_name(event: Portable) -> &'static str {
    match event {
        Portable::Cycles => "cpu_cycles",
        Portable::Instructions => "inst_retired",
        Portable::CacheReferences => "l1d_cache",
        Portable::CacheMisses => "l1d_cache_refill",
        Portable::Branches => "br_retired",
        Portable::BranchMisses => "br_mis_pred",
        Portable::BusCycles => "bus_cycles",
        Portable::FrontendStalls => "stall_frontend",
        Portable::BackendStalls => "stall_backend",
        _ => "",
    }
}
