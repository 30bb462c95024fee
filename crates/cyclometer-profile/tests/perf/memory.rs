//! Data accesses: real PEBS and IBS recordings against perf's listing, and synthetic streams for what they lack.

use cyclometer::{Amount, ProcessId, ThreadId, Value};
use cyclometer_profile::MemoryAccesses;
use cyclometer_profile::engine::data_source::{Provenance, Transfer};
use cyclometer_profile::engine::module::{AddressRole, Module, ModuleKind, RelativeAddress, VirtualAddress};
use cyclometer_profile::engine::record::*;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::view::{Inlined, NamedProfile};
use cyclometer_profile::memory::AccessKind::{self, Load, Store};
use cyclometer_profile::memory::{Choices, Collector, DataKind, MemoryLevel, Origin, Sharing};
use cyclometer_testkit::corpus;

use crate::{read, samples};

const PEBS: &str = "quipper/perf.data.weight_struct";
const IBS: &str = "argwack/perf.data.stacks-zeroed";

/// Checks a sample against a line of `perf script`, both its numbers and perf's words for its source.
fn assert_listed(sample: &Sample, line: &str) {
    let [head, operation, level, _, tlb, lock, tail] = line.split('|').collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    let (head, tail): (Vec<_>, Vec<_>) =
        (head.split_whitespace().collect(), tail.split_whitespace().collect());
    let hex = |word| u64::from_str_radix(word, 16).unwrap();
    let (access, time) = (sample.access.as_ref().unwrap(), sample.time.unwrap().0);
    assert_eq!(head[0], format!("{}/{}", sample.task.process, sample.task.thread));
    assert_eq!(head[1], format!("{}.{:09}:", time / 1_000_000_000, time % 1_000_000_000));
    assert_eq!(hex(head[3]), access.address.map_or(0, |address| address.0), "{line}");
    assert_eq!(hex(head[4]), access.source.unwrap().0, "{line}");
    assert_eq!((tail.len() == 4).then(|| tail[2].parse().unwrap()), access.latency, "{line}");
    let (StackEntry::User(ip, _) | StackEntry::Kernel(ip, _)) = sample.stack[0] else { panic!("{sample:?}") };
    assert_eq!(hex(tail[tail.len() - 1]), ip.0, "{line}");

    let ours = Provenance::from(access.source.unwrap());
    assert_eq!(
        operation,
        format!("OP {}", ours.kind.map_or("N/A".into(), |kind| kind.name().to_uppercase()))
    );
    assert!(level.starts_with(&format!("LVL {}", ours.level.name().replace("unknown", "N/A"))), "{line}");
    assert_eq!((tlb != "TLB N/A").then(|| tlb.ends_with("miss")), ours.missed_tlb, "{line}");
    assert_eq!(lock == "LCK Yes", ours.is_locked, "{line}");
}

fn assert_all_listed(name: &str, listing: &str) {
    let records = read(&std::fs::read(corpus(&format!("perf-data/{name}")).unwrap()).unwrap()).unwrap();
    assert_eq!(samples(&records).count(), listing.lines().count());
    samples(&records).zip(listing.lines()).for_each(|(sample, line)| assert_listed(sample, line));
}

#[test]
fn pebs_and_ibs_match_their_listings_sample_by_sample() {
    for name in [PEBS, IBS] {
        let Some(listing) = corpus(&format!("perf-data/expected/{name}.mem.txt")) else { return };
        assert_all_listed(name, &std::fs::read_to_string(listing).unwrap());
    }
}

fn levels(report: &MemoryAccesses) -> Vec<(&'static str, u64)> {
    report.levels().unwrap().iter().map(|row| (row.level.name(), row.figures.samples)).collect()
}

#[test]
fn the_pebs_report_has_the_sums_of_its_listing() {
    let Some(path) = corpus(&format!("perf-data/{PEBS}")) else { return };
    let report = MemoryAccesses::open(&path).unwrap();
    assert_eq!(levels(&report), [("L1", 4), ("LFB", 5), ("L2", 1), ("L3", 4)]);
    let latency = report.latency().unwrap();
    assert_eq!([latency.min, latency.p50, latency.p90, latency.p99, latency.max], [70, 89, 240, 249, 249]);
    assert_eq!((report.samples(), report.tlb().unwrap().misses), (14, 1));
    assert!(report.warnings().any(|warning| warning.text().contains("under 64 cycles")));
    assert!(report.nodes().unwrap_err().text().contains("no page's NUMA node"));

    // Its CPUs 28 to 30 are on the second socket.
    let records = read(&std::fs::read(path).unwrap()).unwrap();
    let node = |sample: &Sample| NodeId(u32::from(sample.cpu.unwrap().0 >= 28));
    assert!(samples(&records).all(|sample| sample.access.as_ref().unwrap().cpu_node == Some(node(sample))));
}

#[test]
#[cfg(target_os = "linux")]
fn the_real_perf_gives_each_level_the_same_share_of_the_latency() {
    let path = corpus(&format!("perf-data/{PEBS}")).filter(|_| cyclometer_testkit::has_tool("perf"));
    let Some(path) = path else { return };
    let mut perf = std::process::Command::new("perf");
    perf.args(["report", "--mem-mode", "--stdio", "-q", "-f", "-n", "--sort", "mem", "-i"]).arg(&path);
    let table = String::from_utf8(perf.output().unwrap().stdout).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    for row in MemoryAccesses::open(path).unwrap().levels().unwrap() {
        let theirs =
            rows.iter().find(|words| words.get(2).is_some_and(|name| name.starts_with(row.level.name())));
        let ours =
            [format!("{:.2}%", row.figures.latency_share.unwrap() * 100.0), row.figures.samples.to_string()];
        assert_eq!(theirs.unwrap_or_else(|| panic!("{table}"))[..2], ours, "{table}");
    }
}

#[test]
fn the_ibs_report_leaves_out_what_touched_no_data() {
    let Some(path) = corpus(&format!("perf-data/{IBS}")) else { return };
    let report = MemoryAccesses::open(path).unwrap();
    assert_eq!((report.samples(), levels(&report)), (16, vec![("L1", 7)]));
    assert!(report.latency().is_err());
    let data: Vec<_> =
        report.data().iter().map(|row| (row.data.kind, row.figures.loads, row.figures.stores)).collect();
    assert_eq!(data, [(DataKind::Stack, 2, 0), (DataKind::Kernel, 0, 5)]);
}

/// A synthetic stream of process 1.
struct Stream(Collector);

fn task(thread: u64) -> Task {
    Task { process: ProcessId(1), thread: ThreadId(thread) }
}

fn access(address: u64, kind: AccessKind, level: MemoryLevel, transfer: Option<Transfer>) -> Access {
    let source = Provenance { kind: Some(kind), level, transfer, ..Provenance::UNKNOWN };
    Access { address: Some(VirtualAddress(address)), source: Some(source.into()), ..Access::default() }
}

fn touch(address: u64) -> Access {
    Access { address: Some(VirtualAddress(address)), ..Access::default() }
}

impl Stream {
    fn of(events: &[&str]) -> Self {
        let mut collector = Collector::default();
        for name in events {
            collector.take(Record::Event(Event { name: (*name).into(), unit: WeightUnit::Occurrences }));
        }
        Self(collector)
    }

    fn add(&mut self, event: u32, thread: u64, weight: u64, access: Access) {
        self.0.take(Record::Sample(Sample {
            event: EventId(event),
            task: task(thread),
            time: None,
            cpu: None,
            count: 1,
            weight,
            stack: vec![StackEntry::User(VirtualAddress(0x100 + thread), AddressRole::Executing)],
            completeness: Completeness::NotRecorded,
            access: Some(Box::new(access)),
            branches: Vec::new(),
        }));
    }

    fn map(&mut self, path: &str, start: u64, length: u64) {
        let module =
            Module { path: path.into(), kind: ModuleKind::Elf, build_id: None, evidence: Default::default() };
        let (process, start, offset) = (Some(ProcessId(1)), VirtualAddress(start), RelativeAddress(0));
        self.0.take(Record::DataMap(Mapping { process, start, length, offset, module }));
    }

    fn report(self) -> MemoryAccesses {
        let (profile, collected) = self.0.finish(&Search::default());
        let named = NamedProfile::new(profile, Search::default(), Inlined::default(), &mut || {});
        MemoryAccesses::of(&named, &collected, &Choices::default()).unwrap()
    }
}

#[test]
fn shares_follow_the_periods_and_loads_are_never_timed_with_stores() {
    let mut stream = Stream::of(&["cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P", "page-faults"]);
    let timed = |latency, access| Access { latency, ..access };
    stream.add(0, 1, 300, timed(Some(200), access(0x1000, Load, MemoryLevel::Ram, None)));
    stream.add(0, 1, 100, timed(None, access(0x2000, Load, MemoryLevel::L1, None)));
    stream.add(1, 2, 9000, timed(Some(5), access(0x3000, Store, MemoryLevel::L1, None)));
    stream.add(2, 1, 1, touch(0x4000));
    let report = stream.report();
    assert_eq!((report.origin(), report.samples()), (Origin::Hardware, 3));
    let shares: Vec<_> =
        report.levels().unwrap().iter().map(|row| (row.load_share, row.store_share)).collect();
    assert_eq!(shares, [(Some(0.25), Some(1.0)), (Some(0.75), Some(0.0))]);
    let latency = report.latency().unwrap();
    assert_eq!((latency.kind, latency.samples, latency.min), (Load, 1, 200));
    assert_eq!((report.lines()[0].figures.mean_latency, report.lines()[0].figures.samples), (Some(200.0), 2));
    let text = report.to_string();
    assert!(text.contains("of 1 of 2 loads") && text.contains("for -e: 1 sample of page-faults"), "{text}");
}

#[test]
fn nodes_come_from_the_pages_and_never_from_the_remote_bit() {
    let mut stream = Stream::of(&["ibs_op"]);
    let on = |node: Option<u32>, cpu, access| Access {
        node: node.map(NodeId),
        cpu_node: Some(NodeId(cpu)),
        ..access
    };
    stream.add(0, 1, 16, on(Some(0), 0, access(0x1000, Load, MemoryLevel::RemoteCache, None)));
    stream.add(0, 2, 16, on(Some(8), 0, access(0x2000, Load, MemoryLevel::Ram, None)));
    stream.add(0, 2, 16, on(Some(8), 8, access(0x2000, Load, MemoryLevel::Ram, None)));
    stream.add(0, 3, 16, on(None, 0, access(0x3000, Load, MemoryLevel::RemoteRam, None)));
    let report = stream.report();
    let nodes = report.nodes().unwrap().iter();
    let nodes: Vec<_> =
        nodes.map(|row| (row.node.map(|node| node.0), row.figures.local, row.figures.remote)).collect();
    assert_eq!(nodes, [(Some(0), Some(1), Some(0)), (Some(8), Some(1), Some(1)), (None, None, None)]);
    assert_eq!(report.lines()[0].figures.nodes, [(NodeId(8), 2)]);
}

/// Each step is a thread, an offset and `r`ead, `w`rite, or a read of a `m`odified or a `p`eer's line.
fn sharing(steps: &str) -> Option<Sharing> {
    let mut stream = Stream::of(&["arm_spe"]);
    for step in steps.split(' ') {
        let (kind, transfer) = match &step[step.len() - 1..] {
            "w" => (Store, None),
            "m" => (Load, Some(Transfer::Modified)),
            "p" => (Load, Some(Transfer::FromPeer)),
            _ => (Load, None),
        };
        let (thread, offset) = step[..step.len() - 1].split_once('@').unwrap();
        let address = 0x1000 + offset.parse::<u64>().unwrap();
        stream.add(0, thread.parse().unwrap(), 1024, access(address, kind, MemoryLevel::L2, transfer));
    }
    let report = stream.report();
    let lines = report.contended_lines().unwrap();
    assert!(lines.len() <= 1 && lines.iter().all(|line| line.address == 0x1000));
    lines.first().map(|line| line.sharing)
}

#[test]
fn contention_needs_a_transfer_or_turns_with_a_writer() {
    for (steps, expected) in [
        ("1@0w 2@8w 1@0w 2@8w", Some(Sharing::False)),
        ("1@0w 2@56m", Some(Sharing::False)),
        ("1@0w 2@8r 3@8r 1@0w", Some(Sharing::False)),
        ("1@0w 2@0m 1@0w", Some(Sharing::True)),
        ("1@0w 2@0r 3@8w 1@0w", Some(Sharing::Mixed)),
        ("1@0m", Some(Sharing::OneSided)),
        ("1@0p 2@8p 1@0p", Some(Sharing::False)),
        ("1@0p 2@0p 3@0p", None),
        ("1@0w 2@64w 1@0w 2@64w", None),
        ("1@0r 2@8r 1@0r 2@8r", None),
        ("1@0w 1@8w 2@0w 2@8w", None),
        ("1@0w 2@0r 3@0r 2@0r 3@0r", None),
    ] {
        assert_eq!(sharing(steps), expected, "{steps}");
    }
}

#[test]
fn data_is_named_by_the_mappings_of_its_moment() {
    let mut stream = Stream::of(&["page-faults:u"]);
    stream.0.take(Record::Exec(ProcessId(1)));
    stream.map("[stack]", 0x7fff_0000_0000, 0x2000);
    stream.map("/opt/app", 0x5000_0000, 0x1000);
    stream.map("//anon", 0x5100_0000, 0x1000);
    stream.map("//anon", 0x7000_0000_0000, 0x1000);
    for address in [0x7ffe_ffff_fff8, 0x5000_0010, 0x5100_0010, 0x7000_0000_0010, 0x6000_0000_0000, u64::MAX]
    {
        stream.add(0, 1, 1, touch(address));
    }
    stream.map("/srv/\x1b[2Jtable", 0x7000_0000_0000, 0x1000);
    stream.add(0, 1, 1, touch(0x7000_0000_0010));
    let report = stream.report();
    let names: Vec<_> = report.data().iter().map(|row| row.data.name.as_str()).collect();
    let expected = [
        "[stack]",
        "/opt/app",
        "[heap]",
        "[anon 0x700000000000]",
        "[unknown]",
        "[kernel]",
        "/srv/\x1b[2Jtable",
    ];
    assert_eq!(names, expected);
    assert!(!report.to_string().contains('\x1b'));
}

#[test]
fn a_total_is_exact_only_if_each_access_was_recorded_and_none_was_lost() {
    let cut = Record::Gap("in any words".into());
    let remark = Record::Warning("names were left out".into());
    let gaps = [Record::Loss(Loss::Dropped(3)), Record::Loss(Loss::Throttled), cut].map(|gap| (1, Some(gap)));
    for (period, gap) in [(1, None), (5, None), (1, Some(remark))].into_iter().chain(gaps) {
        let is_exact = period == 1 && matches!(gap, None | Some(Record::Warning(_)));
        let mut stream = Stream::of(&["watch:counter"]);
        (0..4).for_each(|_| stream.add(0, 1, period, touch(0x1000)));
        gap.into_iter().for_each(|gap| stream.0.take(gap));
        let report = stream.report();
        assert_eq!(report.total().amount(), Some(Amount::Count(4 * period)));
        assert_eq!(matches!(report.total(), Value::Exact(_)), is_exact);
        assert_eq!(report.to_string().contains('≈'), !is_exact, "{report}");
        assert!(
            report.origin() == Origin::Watchpoint
                && report.levels().is_err()
                && report.contended_lines().is_err()
        );
    }
    assert_eq!(Stream::of(&["mem:0x1000:w"]).report().total(), &Value::Exact(Amount::Count(0)));
}
