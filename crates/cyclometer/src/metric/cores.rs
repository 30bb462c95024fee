//! What each type of core knows: its built-in metrics, its vendor's, and the constants of its machine.

use std::cell::OnceCell;
use std::sync::Arc;

use super::families::{self, ANY_ARM, APPLE, Family, SHARES, USUAL_SHARES};
use super::ratios::ratios;
use crate::event::Names;
use crate::table::{self, Model, NoTable, Table};
use crate::{Cause, CpuSet, Error, Reason, Request, Split, Target};

/// A constant that no machine has, and the formula of a share where there is no other.
pub(super) const NO_TOP_DOWN: &str = "#topdown";

const CPUS: &str = "/sys/devices/system/cpu";

pub(super) struct Core<'a> {
    pub(super) names: &'a dyn Names,
    request: &'a Request,
    pub(super) pmu: String,
    pub(super) model: Option<Model>,
    pub(super) family: Family,
    /// Why nothing can be counted on it.
    pub(super) obstacle: Option<Reason>,
    table: OnceCell<Result<Arc<Table>, NoTable>>,
}

/// Who wrote a formula, which decides what the names in it may mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    User,
    Family,
    Ratio,
    Vendor,
}

pub(super) type Definition<'a> = (Author, table::Metric<'a>);

impl<'a> Core<'a> {
    /// There is at least one, even where the system names no PMU.
    pub(super) fn all(names: &'a dyn Names, request: &'a Request) -> Vec<Self> {
        let (mut found, obstacle) = match names.cores() {
            Ok(found) => (found, None),
            Err(reason) => (Vec::new(), Some(reason)),
        };
        if found.is_empty() {
            found.push(("cpu".to_owned(), names.model()));
        }
        let mut cores = Vec::new();
        for (pmu, model) in found {
            let family = match &model {
                _ if obstacle.is_some() => &[],
                Some(model) => families::family_of(model, &pmu),
                None if names.sources("MAP_STALL").is_ok() => APPLE,
                None => &[],
            };
            let obstacle = obstacle.clone();
            let mut core = Self { names, request, pmu, model, family, obstacle, table: OnceCell::new() };
            if family.is_empty() && core.constant("#slots").is_some() {
                core.family = ANY_ARM;
            }
            cores.push(core);
        }
        cores
    }

    #[inline(never)]
    pub(super) fn table(&self) -> Result<&Table, &NoTable> {
        let load = || match &self.model {
            Some(model) => self.request.tables.of(model),
            None => Err(NoTable::Absent("no vendor table is for this machine".to_owned())),
        };
        self.table.get_or_init(load).as_deref()
    }

    /// Whether a table means these cores by `pmu`. A hybrid chip's big cores, if alone, are `cpu`.
    pub(super) fn is_called(&self, pmu: &str) -> bool {
        pmu == self.pmu || (pmu == "cpu_core" && self.pmu == "cpu")
    }

    /// The vendor's metrics that `wanted` accepts. `asker` is the metric to blame for a damaged table.
    #[inline(never)]
    pub(super) fn vendors(
        &self,
        asker: &str,
        wanted: &dyn Fn(&table::Metric<'_>) -> bool,
    ) -> Result<Vec<Definition<'_>>, Error> {
        let mut found = Vec::new();
        match self.table() {
            Err(NoTable::Damaged(problem)) => return Err(Error::metric(asker, problem.clone())),
            Err(NoTable::Absent(_)) => {}
            Ok(table) => {
                for metric in table.metrics() {
                    if (!metric.pmu.starts_with("cpu_") || self.is_called(metric.pmu)) && wanted(&metric) {
                        found.push((Author::Vendor, metric));
                    }
                }
            }
        }
        Ok(found)
    }

    /// What `name` stands for in a formula by `author`, unless it is an event.
    pub(super) fn definition(&self, name: &str, author: Author) -> Result<Option<Definition<'_>>, Error> {
        if author != Author::Vendor && (author == Author::Family || !name.starts_with('_')) {
            let share = SHARES.iter().position(|share| share[0].eq_ignore_ascii_case(name));
            let missing =
                share.filter(|index| *index < USUAL_SHARES).map(|index| (SHARES[index][0], NO_TOP_DOWN));
            if let Some((name, expression)) = families::definition(self.family, name).or(missing) {
                let scale_unit = if share.is_some() { "100%" } else { "" };
                let metric = table::Metric { name, expression, scale_unit, ..table::Metric::default() };
                return Ok(Some((Author::Family, metric)));
            }
            if let Some(ratio) = ratios().find(|ratio| ratio.name.eq_ignore_ascii_case(name)) {
                return Ok(Some((Author::Ratio, ratio)));
            }
        }
        if matches!(author, Author::Family | Author::Ratio) {
            return Ok(None);
        }
        Ok(self.vendors(name, &|metric| metric.name.eq_ignore_ascii_case(name))?.first().copied())
    }

    /// Why a constant is missing.
    pub(super) fn lack_of(&self, constant: &str) -> Reason {
        let cpu = self.model.as_ref().map_or("this CPU".to_owned(), Model::to_string);
        match (&self.obstacle, constant) {
            (Some(obstacle), NO_TOP_DOWN | "#slots") => obstacle.clone(),
            (_, NO_TOP_DOWN) => {
                let remedy = match self.table() {
                    _ if !self.family.is_empty() => "--topdown gives its stall rates",
                    Err(_) if self.model.is_some() => "`cyclometer tables fetch` may bring the vendor's",
                    _ => "try -M frontend-stall-rate,backend-stall-rate",
                };
                Reason::new(Cause::NotSupported, format!("no top-down formulas are known for {cpu}"))
                    .with_remedy(remedy)
            }
            _ => Reason::new(Cause::NotSupported, format!("this system does not tell {constant}")),
        }
    }

    /// The value of one of [`CONSTANTS`], as `tools/perf/util/expr.c` in Linux finds it.
    pub(super) fn constant(&self, name: &str) -> Option<f64> {
        let file = |path: &str| self.names.file(path);
        let cpus = |path: &str| file(&format!("{CPUS}/{path}"))?.parse::<CpuSet>().ok();
        let field = |path: &str, key: &str| {
            let text = file(path)?;
            Some(text.split_once(key)?.1.split_once(':')?.1.lines().next()?.trim_ascii().to_owned())
        };
        let is_smt_on = || Some(file(&format!("{CPUS}/smt/active"))? == "1");
        // Each core, die or package has one CPU that is the first in its own list.
        let count = |list: &str| {
            let mut count = 0;
            for cpu in cpus("online")?.iter() {
                count +=
                    usize::from(cpus(&format!("cpu{cpu}/topology/{list}_list"))?.iter().next() == Some(cpu));
            }
            Some(count)
        };
        let whole = match name {
            "#smt_on" => usize::from(is_smt_on()?),
            "#core_wide" => usize::from(
                !is_smt_on()? || (self.request.target == Target::AllCpus && self.request.split != Split::Cpu),
            ),
            // It takes what counting a whole CPU takes: paranoia of at most 0, CAP_SYS_ADMIN or CAP_PERFMON.
            "#any_thread" => {
                let held =
                    field("/proc/self/status", "CapEff").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
                let paranoia = file("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
                usize::from(
                    paranoia == "0" || paranoia == "-1" || held.unwrap_or(0) & (1 << 21 | 1 << 38) != 0,
                )
            }
            "#slots" => {
                let slots = file(&format!("/sys/bus/event_source/devices/{}/caps/slots", self.pmu))?;
                u64::from_str_radix(slots.strip_prefix("0x")?, 16).ok().filter(|slots| *slots > 0)? as usize
            }
            "#num_cpus" => cpus("present")?.len(),
            "#num_cpus_online" => cpus("online")?.len(),
            "#num_cores" => count("thread_siblings")?,
            "#num_dies" => count("die_cpus").or_else(|| count("core_siblings"))?,
            "#num_packages" => count("core_siblings")?,
            "#has_pmem" => usize::from(file("/sys/bus/nd/devices/ndbus0/provider").is_some()),
            // On x86 the kernel's delay loop runs on the time-stamp counter, at two "bogomips" a megahertz.
            "#system_tsc_freq" => {
                return Some(field("/proc/cpuinfo", "bogomips")?.parse::<f64>().ok()? * 5e5);
            }
            _ => return None,
        };
        Some(whole as f64)
    }
}

/// The constants of perf's language. `#any_thread`, whether both threads of a core may be counted, is our own.
pub(super) const CONSTANTS: &str = "#smt_on #core_wide #slots #num_cpus #num_cpus_online #num_cores #num_dies \
    #num_packages #has_pmem #system_tsc_freq #any_thread";
