//! A Mac's topology. The sysctls give counts, never lists, so CPUs are numbered here as macOS numbers them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Cache, CacheContents, CoreKind, Topology};
use crate::pin::name_by_rank;
use crate::{CpuId, CpuSet, Error};

/// Far above any Mac, and low enough that a damaged dump stays small.
const MOST_CPUS: u64 = 4096;
const MOST_LEVELS: u64 = 16;

const CACHES: [(&str, u8, CacheContents); 4] = [
    ("l1dcachesize", 1, CacheContents::Data),
    ("l1icachesize", 1, CacheContents::Instructions),
    ("l2cachesize", 2, CacheContents::Unified),
    ("l3cachesize", 3, CacheContents::Unified),
];

pub(crate) trait Sysctls {
    fn text(&self, name: &str) -> Option<String>;
    /// A plain number is the only element of its array.
    fn element(&self, name: &str, index: usize) -> Option<u64>;

    /// The first of `names` that is there and not 0.
    fn number(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.element(name, 0).filter(|&number| number > 0))
    }
}

/// What `sysctl` prints: `name: value`, or with `-e` and on old systems `name = value`.
pub(super) struct Dump<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Dump<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        let pairs = lines.filter_map(|line| line.split_once([':', '=']));
        Self(pairs.map(|(name, value)| (name.trim(), value.trim())).collect())
    }
}

impl Sysctls for Dump<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|text| !text.is_empty()).map(|text| (*text).to_owned())
    }

    fn element(&self, name: &str, index: usize) -> Option<u64> {
        self.0.get(name)?.split_whitespace().nth(index)?.parse().ok()
    }
}

/// A performance level, or the whole machine where there are none.
struct Level {
    /// What the names of its sysctls start with.
    prefix: String,
    cpus: u64,
    cores: Option<u64>,
}

pub(crate) fn read(sysctls: &dyn Sysctls) -> Result<Topology, Error> {
    let total = sysctls.number(&["hw.logicalcpu", "hw.activecpu", "hw.ncpu", "machdep.cpu.thread_count"]);
    let mut topology = Topology {
        model: sysctls.text("machdep.cpu.brand_string"),
        memory_bytes: sysctls.number(&["hw.memsize"]),
        page_bytes: sysctls.number(&["hw.pagesize", "vm.pagesize"]),
        line_bytes: sysctls.number(&["hw.cachelinesize", "machdep.cpu.cache.linesize"]),
        ..Topology::empty()
    };
    let mut levels = levels(sysctls);
    let sum = levels.iter().fold(0_u64, |sum, level| sum.saturating_add(level.cpus));
    let lacks_levels = levels.is_empty();
    if lacks_levels {
        let cpus =
            total.ok_or_else(|| Error::target("there is no hw.logicalcpu, hw.ncpu or thread_count"))?;
        let cores = sysctls.number(&["hw.physicalcpu", "machdep.cpu.core_count"]);
        levels.push(Level { prefix: "hw".to_owned(), cpus, cores });
    } else if let Some(total) = total.filter(|&total| total != sum) {
        return Err(Error::target(format!(
            "the performance levels have {sum} CPUs, and the machine {total}"
        )));
    } else if let Some(count) =
        sysctls.number(&["hw.nperflevels"]).filter(|&count| count != levels.len() as u64)
    {
        return Err(Error::target(format!("{} of the {count} performance levels are there", levels.len())));
    }
    let count = total.unwrap_or(sum);
    if count > MOST_CPUS {
        return Err(Error::target(format!("no Mac has {count} CPUs")));
    }

    let mut end = count;
    for (rank, level) in levels.iter().enumerate() {
        let range = end - level.cpus..end;
        end = range.start;
        let own_name = sysctls.text(&format!("{}.name", level.prefix)).filter(|_| levels.len() > 1);
        let name = own_name.map_or_else(|| name_by_rank(rank, levels.len()), |name| name.to_lowercase());
        let top_hertz = sysctls.number(&["hw.cpufrequency_max"]).filter(|_| levels.len() == 1);
        topology.kinds.push(CoreKind { top_hertz, ..CoreKind::new(name, set(range.clone())) });
        let threads = level.cores.map(|cores| level.cpus.div_ceil(cores));
        topology.cores.extend(threads.into_iter().flat_map(|threads| runs(&range, threads)));
        topology.caches.extend(caches(sysctls, level, &range, threads, topology.line_bytes));
    }
    if let Some(packages) = sysctls.number(&["hw.packages"]) {
        topology.packages.extend(runs(&(0..count), count.div_ceil(packages)));
    }

    if levels.len() > 1 {
        let note = "macOS gives only how many CPUs each kind has; the numbers assume the slowest come first";
        topology.notes.push(note.to_owned());
    }
    let is_translated = sysctls.number(&["sysctl.proc_translated"]).is_some();
    if is_translated {
        topology
            .notes
            .push("under Rosetta, the model, the page and the line are an emulated chip's".to_owned());
    }
    if lacks_levels && topology.model.as_ref().is_some_and(|model| model.contains("Apple")) {
        "unknown".clone_into(&mut topology.kinds[0].name);
        topology.caches.clear();
        topology.notes.push("the kinds of core need hw.perflevel, which came with macOS 12".to_owned());
    }
    Ok(topology.indexed())
}

/// Fastest first.
fn levels(sysctls: &dyn Sysctls) -> Vec<Level> {
    let level = |rank| {
        let prefix = format!("hw.perflevel{rank}");
        let [cpus, cores] =
            ["logicalcpu", "physicalcpu"].map(|key| sysctls.number(&[&format!("{prefix}.{key}")]));
        Some(Level { prefix, cpus: cpus.or(cores)?, cores })
    };
    (0..MOST_LEVELS).map_while(level).collect()
}

fn caches(
    sysctls: &dyn Sysctls,
    of: &Level,
    range: &Range<u64>,
    threads: Option<u64>,
    line_bytes: Option<u64>,
) -> Vec<Cache> {
    let mut caches = Vec::new();
    for (key, level, contents) in CACHES {
        let own = |key: &str| sysctls.number(&[&format!("{}.{key}", of.prefix)]);
        // `hw.cacheconfig` describes the boot CPU, and so every CPU only where they are alike.
        let configured = || sysctls.element("hw.cacheconfig", level.into()).filter(|&cpus| cpus > 0);
        let sharers = match level {
            1 => threads,
            _ => own(&format!("cpusperl{level}")).or_else(|| configured().filter(|_| of.prefix == "hw")),
        };
        if let (Some(bytes), Some(sharers)) = (own(key), sharers) {
            let cache = |cpus| Cache { level, contents, bytes: Some(bytes), line_bytes, ways: None, cpus };
            caches.extend(runs(range, sharers).map(cache));
        }
    }
    caches
}

fn set(range: Range<u64>) -> CpuSet {
    range.map(|cpu| CpuId(cpu as u32)).collect()
}

/// `range` cut into runs of `length`, which is not 0.
fn runs(range: &Range<u64>, length: u64) -> impl Iterator<Item = CpuSet> {
    let length = length.min(MOST_CPUS);
    range.clone().step_by(length as usize).map(move |start| set(start..range.end.min(start + length)))
}
