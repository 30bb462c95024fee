//! The CPUs that are watched: which are online, how they group, and how busy each is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use cyclometer::topology::{NodeId, Topology};
use cyclometer::{Amount, Cause, CpuId, CpuSet, Reading, Reason, Scope, Target, Unit, Value};

use super::interval::{Row, RowId, Series};

/// The time in which a CPU was not idle. It is no event of the library's, and needs no privilege.
pub(super) const BUSY: &str = "busy";
pub(super) const HAS_BUSY: bool = cfg!(target_os = "linux");

/// Where a CPU belongs. The fastest kind sorts first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Home {
    pub(super) rank: usize,
    pub(super) kind: String,
    pub(super) node: Option<NodeId>,
}

pub(super) struct Cpus {
    wanted: Option<CpuSet>,
    /// Of every CPU that has been seen online, since the system forgets an offline one's.
    homes: BTreeMap<CpuId, Home>,
    online: CpuSet,
    ticks: BTreeMap<CpuId, Ticks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ticks {
    busy: u64,
    /// Idle, waiting for I/O, or taken by the hypervisor.
    other: u64,
}

impl Cpus {
    pub(super) fn new(wanted: Option<CpuSet>) -> Result<Self, cyclometer::Error> {
        let mut cpus =
            Self { wanted, homes: BTreeMap::new(), online: CpuSet::default(), ticks: BTreeMap::new() };
        cpus.learn(&Topology::current()?);
        Ok(cpus)
    }

    fn learn(&mut self, topology: &Topology) {
        self.online = self.among_wanted(topology.cpus.iter().map(|cpu| cpu.id));
        for cpu in topology.cpus.iter().filter(|cpu| self.online.contains(cpu.id)) {
            let home = Home { rank: cpu.kind, kind: topology.kinds[cpu.kind].name.clone(), node: cpu.node };
            self.homes.entry(cpu.id).or_insert(home);
        }
    }

    fn among_wanted(&self, cpus: impl Iterator<Item = CpuId>) -> CpuSet {
        cpus.filter(|cpu| self.wanted.as_ref().is_none_or(|wanted| wanted.contains(*cpu))).collect()
    }

    /// Whether a CPU has come or gone since the last call. The topology is too slow to read each time.
    pub(super) fn have_changed(&mut self) -> bool {
        let online =
            linux_file("/sys/devices/system/cpu/online").and_then(|list| list.parse::<CpuSet>().ok());
        let has_changed = online.is_some_and(|online| self.among_wanted(online.iter()) != self.online);
        has_changed && Topology::current().map(|topology| self.learn(&topology)).is_ok()
    }

    pub(super) fn target(&self) -> Target {
        if self.wanted.is_some() { Target::Cpus(self.online.clone()) } else { Target::AllCpus }
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        rows(&self.homes, &self.online)
    }

    /// Begins the time that [`busy`](Self::busy) covers.
    pub(super) fn start(&mut self) {
        self.ticks = ticks(&linux_file("/proc/stat").unwrap_or_default());
    }

    /// For the `length` of time since the last call.
    pub(super) fn busy(&mut self, length: Duration) -> Series {
        let before = std::mem::take(&mut self.ticks);
        self.start();
        let sampled = Reason::new(Cause::Imprecise, "the kernel's own account, in ticks of 10 ms");
        let value = |cpu| match before.get(&cpu).zip(self.ticks.get(&cpu)) {
            Some((before, after)) => busy_time(*before, *after, length).weaken(sampled.clone()),
            None if HAS_BUSY => {
                Value::Unavailable(Reason::new(Cause::NotCounted, "/proc/stat lacks this CPU"))
            }
            None => Value::Unavailable(Reason::new(Cause::NotSupported, "it is read only on Linux")),
        };
        let parts: Vec<(RowId, Value)> =
            self.online.iter().map(|cpu| (RowId::Cpu(cpu), value(cpu))).collect();
        let whole = parts.iter().map(|(_, value)| value.clone()).reduce(|total, value| total.plus(&value));
        let whole =
            whole.unwrap_or(Value::Unavailable(Reason::new(Cause::NotCounted, "every CPU is offline")));
        let scope =
            Scope::of(self.wanted.as_ref().map_or("all CPUs".to_owned(), |cpus| format!("CPU {cpus}")));
        let mut series = Series::new(&Reading::new(BUSY, whole, Unit::Nanoseconds, "procfs", scope));
        series.values.extend(parts);
        series
    }
}

/// Under Wine the path would lead to the host's file.
fn linux_file(path: &str) -> Option<String> {
    HAS_BUSY.then(|| fs::read_to_string(path).ok()).flatten()
}

/// The whole, then the CPUs by kind and node. A group is named by what sets it apart, if anything does.
pub(super) fn rows(homes: &BTreeMap<CpuId, Home>, online: &CpuSet) -> Vec<Row> {
    let has_kinds = homes.values().map(|home| &home.kind).collect::<BTreeSet<_>>().len() > 1;
    let has_nodes = homes.values().map(|home| home.node).collect::<BTreeSet<_>>().len() > 1;
    let mut ordered: Vec<(&Home, CpuId)> = homes.iter().map(|(cpu, home)| (home, *cpu)).collect();
    ordered.sort();
    let mut rows = vec![Row { cpus: online.len(), ..Row::new(RowId::All, "all") }];
    for group in ordered.chunk_by(|a, b| (&a.0.kind, a.0.node) == (&b.0.kind, b.0.node)) {
        let home = group[0].0;
        let node = home.node.filter(|_| has_nodes).map(|node| format!("node{node}"));
        let name = has_kinds.then(|| home.kind.clone()).into_iter().chain(node).collect::<Vec<_>>().join("/");
        if !name.is_empty() {
            let cpus = group.iter().filter(|(_, cpu)| online.contains(*cpu)).count();
            rows.push(Row { cpus, is_offline: cpus == 0, ..Row::new(RowId::Group(name.clone()), name) });
        }
        for (_, cpu) in group {
            rows.push(Row {
                is_offline: !online.contains(*cpu),
                ..Row::new(RowId::Cpu(*cpu), format!("CPU{cpu}"))
            });
        }
    }
    rows
}

/// The columns are in proc_stat(5). A guest's time is in the first two already.
fn ticks(stat: &str) -> BTreeMap<CpuId, Ticks> {
    let of_line = |line: &str| {
        let (cpu, columns) = line.strip_prefix("cpu")?.split_once(' ')?;
        let columns: Vec<u64> = columns.split(' ').map_while(|column| column.parse().ok()).collect();
        let [user, nice, system, idle, io_wait, irq, soft_irq, stolen, ..] = columns[..] else { return None };
        let ticks = Ticks { busy: user + nice + system + irq + soft_irq, other: idle + io_wait + stolen };
        Some((CpuId(cpu.parse().ok()?), ticks))
    };
    stat.lines().filter_map(of_line).collect()
}

fn busy_time(before: Ticks, after: Ticks, length: Duration) -> Value {
    let (busy, other) = (after.busy.saturating_sub(before.busy), after.other.saturating_sub(before.other));
    if busy + other == 0 {
        return Value::Unavailable(Reason::new(
            Cause::NotCounted,
            "no tick of the kernel's fell in the interval",
        ));
    }
    Value::Exact(Amount::Count((length.as_nanos() * u128::from(busy) / u128::from(busy + other)) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_waiting_and_stolen_time_are_not_busy() {
        let before = ticks("cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 0 0 0 0 0 0 0 0 0 0\nintr 1 2\n");
        let after = ticks("cpu3 10 5 4 60 10 3 3 5 7 0\n");
        assert_eq!(before.keys().collect::<Vec<_>>(), [&CpuId(3)]);
        let (before, after, second) = (before[&CpuId(3)], after[&CpuId(3)], Duration::from_secs(1));
        assert_eq!(busy_time(before, after, second).exact_count(), Some(250_000_000));
        assert_eq!(busy_time(after, after, second).quality(), "unavailable");
    }
}
