//! The readers of xctrace's exports and `sample`'s reports: on real recordings, beside other tools' decoding
//! of them, and on synthetic files for what the corpus lacks.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read};

use cyclometer::{ProcessId, ThreadId};
use cyclometer_profile::engine::apple::xctrace::contents::Run;
use cyclometer_profile::engine::apple::{sample, xctrace};
use cyclometer_profile::engine::module::{AddressRole, RelativeAddress, VirtualAddress};
use cyclometer_profile::engine::perf;
use cyclometer_profile::engine::record::{
    Completeness, DescribedFrame, Record, Sample, StackEntry, WeightUnit,
};
use cyclometer_testkit::{Scratch, as_people_save, corpus, mutations};

fn recording(name: &str) -> Option<String> {
    corpus(&format!("xctrace/{name}")).map(|path| fs::read_to_string(path).unwrap())
}

struct Decoded(Vec<Record>);

fn try_decode(file: impl AsRef<[u8]>) -> Result<Decoded, String> {
    let (mut file, mut records) = (file.as_ref(), Vec::new());
    let read = if sample::recognises(file) { sample::read } else { xctrace::read };
    read(&mut file, &mut records).map_err(|error| error.to_string())?;
    Ok(Decoded(records))
}

fn decode(file: &str) -> Decoded {
    assert_ne!(sample::recognises(file.as_bytes()), xctrace::recognises(file.as_bytes()));
    try_decode(file).unwrap()
}

impl Decoded {
    fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.0
            .iter()
            .filter_map(|record| if let Record::Sample(sample) = record { Some(sample) } else { None })
    }

    fn count(&self) -> u64 {
        self.samples().map(|sample| sample.count).sum()
    }

    /// The name, unit, samples and weight of each.
    fn events(&self) -> Vec<(&str, WeightUnit, u64, u64)> {
        let mut events = Vec::new();
        for record in &self.0 {
            match record {
                Record::Event(event) => events.push((&*event.name, event.unit, 0, 0)),
                Record::Sample(sample) => {
                    let event = &mut events[sample.event.0 as usize];
                    (event.2, event.3) = (event.2 + sample.count, sample.weight.saturating_add(event.3));
                }
                _ => {}
            }
        }
        events
    }

    fn warnings(&self) -> String {
        let warning = |record: &Record| {
            if let Record::Gap(text) | Record::Warning(text) = record { Some(text.clone()) } else { None }
        };
        self.0.iter().filter_map(warning).collect::<Vec<_>>().join("\n")
    }

    fn folded(&self, label: impl Fn(&StackEntry) -> String) -> BTreeMap<String, u64> {
        let mut stacks = BTreeMap::new();
        for sample in self.samples() {
            let names: Vec<String> = sample.stack.iter().rev().map(&label).collect();
            *stacks.entry(names.join(";")).or_default() += sample.count;
        }
        stacks
    }
}

fn described(entry: &StackEntry) -> DescribedFrame {
    if let StackEntry::Described(frame) = entry { (**frame).clone() } else { DescribedFrame::default() }
}

fn function(entry: &StackEntry) -> String {
    described(entry).symbol.map_or("?".to_owned(), |symbol| symbol.function)
}

fn stacks<const N: usize>(stacks: [(&str, u64); N]) -> BTreeMap<String, u64> {
    stacks.into_iter().map(|(stack, count)| (stack.to_owned(), count)).collect()
}

/// inferno keeps the underscore that mangling puts before an escape, and names a frame by its address.
fn upstream_stacks(folded: &str) -> BTreeMap<String, u64> {
    let mut stacks = BTreeMap::new();
    for (stack, count) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        let stack = stack.replace("::_{", "::{").replace("::_<", "::<");
        let names = stack.split(';').filter(|name| !name.starts_with("Thread_"));
        let names: Vec<&str> = names.map(|name| if name.starts_with("0x") { "?" } else { name }).collect();
        *stacks.entry(names.join(";")).or_default() += count.parse::<u64>().unwrap();
    }
    stacks
}

#[test]
fn every_row_agrees_with_jmh() {
    for (name, count, leaf_excess) in [
        ("counters-profile", 205, 1),
        ("counters-profile.xcode26.4.1", 324, 1),
        ("cpu-profile", 584, 1),
        ("cpu-profile.xcode14.0.1", 98, 1),
        ("time-profile", 105, 1),
        ("time-profile.xcode12.5", 98, 0),
        ("time-profile.xcode26.4.1", 85, 1),
    ] {
        let Some(export) = recording(&format!("jmh/{name}.xml")) else { return };
        let expected = recording(&format!("jmh/{name}.csv")).unwrap();
        let attribute = |after: &str, name: &str| {
            let rest = export.split_once(after).unwrap().1.split_once(&format!("{name}=\"0x")).unwrap().1;
            u64::from_str_radix(rest.split_once('"').unwrap().0, 16).unwrap()
        };
        let (mut lines, mut weight) = (expected.lines(), 0);
        let summary = xctrace::read_rows(&mut export.as_bytes(), |row| {
            let fields: Vec<&str> = lines.next().unwrap().split(';').collect();
            assert_eq!(row.time.unwrap().0.to_string(), fields[0]);
            assert_eq!(row.weight.unwrap().1.to_string(), fields[1]);
            weight += row.weight.unwrap().1;
            let counts: Vec<String> =
                row.counters.iter().flat_map(|all| all.iter().map(u64::to_string)).collect();
            assert_eq!(counts.join(" "), fields[5]);
            let Some(leaf) = row.stack().next() else { return assert_eq!(fields[2], "0x0") };
            let module = described(&leaf).module;
            let address = match (&leaf, &module) {
                (StackEntry::User(address, AddressRole::Executing), _) => address.0,
                (_, None) => described(&leaf).address.unwrap().0.0,
                (_, Some(module)) => {
                    let binary = format!(" name=\"{}\" UUID", module.name());
                    attribute(&binary, "load-addr") + described(&leaf).address.unwrap().0.0
                }
            };
            assert_eq!(format!("{:#x}", address + leaf_excess), fields[2], "{name}");
            assert_eq!(function(&leaf), if fields[3].starts_with("0x") { "?" } else { fields[3] });
            assert_eq!(
                module.as_ref().map_or("", |module| module.name()),
                fields[4].replace("[unknown]", "")
            );
        });
        assert_eq!((summary.unwrap().warnings, lines.next()), (Vec::new(), None), "{name}");
        let decoded = decode(&export);
        let totals: Vec<_> = decoded.events().iter().map(|event| (event.2, event.3)).collect();
        assert_eq!(totals, [(count, weight)], "{name}");
    }
}

#[test]
fn stacks_agree_with_inferno() {
    let Some(export) = recording("inferno/basic.xml") else { return };
    let decoded = decode(&export);
    assert_eq!(decoded.folded(function), upstream_stacks(&recording("inferno/basic.folded").unwrap()));
    assert_eq!(decoded.events(), [("time-profile", WeightUnit::Nanoseconds, 9581, 9_581_000_000)]);
    assert!(decoded.samples().all(|sample| sample.completeness == Completeness::Complete));
    assert_eq!(decoded.warnings(), "");
}

#[test]
fn raw_samples_keep_their_addresses_and_processes() {
    let Some(export) = recording("xcode27/time-sample.xml") else { return };
    let decoded = decode(&export);
    assert_eq!(decoded.events(), [("time-sample", WeightUnit::Samples, 4, 4)]);
    let shapes: Vec<_> =
        decoded.samples().map(|sample| (sample.task.process.0, sample.stack.len())).collect();
    assert_eq!(shapes, [(1001, 4), (1001, 3), (1001, 2), (1002, 2)]);
    assert!(decoded.warnings().contains("2 samples are of threads that were not running"));
    assert!(decoded.warnings().contains("bare addresses"));
}

#[test]
fn what_holds_no_samples_is_named_in_one_line() {
    for (name, words) in [
        ("jmh/time-prof-toc.xml", r#"table[@schema="time-profile"]"#),
        ("jmh/cpu-prof-toc.xml", r#"table[@schema="cpu-profile"]"#),
        ("jmh/pmc-toc.xml", r#"table[@schema="counters-profile"]"#),
        ("jmh/time-toc.xml", "table of contents"),
        ("jmh/mixed-toc.xml", "table of contents"),
        ("ms-apple/trace_memory.xml", "the table `virtual-memory`"),
        ("ms-apple/trace_thermal.xml", "the table `device-thermal-state-intervals`"),
        ("xcode27/Leaks__Leaks.xml", "a track's details"),
        ("xcode27/VM-Tracker__Regions-Map.xml", "a track's details"),
    ] {
        let Some(export) = recording(name) else { return };
        assert!(xctrace::recognises(export.as_bytes()));
        let line = try_decode(export).err().unwrap();
        assert!(
            line.contains(words) && line.contains("xctrace export --input") && !line.contains('\n'),
            "{line}"
        );
    }
}

#[test]
fn a_table_of_contents_names_the_counters_and_the_target() {
    let Some(contents) = recording("jmh/pmc-toc.xml") else { return };
    let [run] = &Run::read_all(&mut contents.as_bytes())[..] else { panic!("one run") };
    let (target, table) = (run.target.clone().unwrap(), run.profile().unwrap());
    assert_eq!((target.process, target.status, run.tables.len()), (ProcessId(11061), Some(0), 9));

    let export = recording("jmh/counters-profile.xcode26.4.1.xml").unwrap();
    assert!(decode(&export).warnings().contains("does not name its counters"));
    let decoded = decode(&(contents.replace("11061", "35576") + &export));
    let names: Vec<&str> = decoded.events().iter().map(|event| event.0).collect();
    assert_eq!(names, [&*table.trigger.unwrap(), &table.counters[0], &table.counters[1]]);
    assert_eq!(decoded.events()[0].2, 317);
    assert_eq!(decoded.warnings(), "7 samples of the kernel or of other processes are left out");
}

#[test]
fn a_report_agrees_with_inferno() {
    let Some(report) = recording("inferno/sample/sample.txt") else { return };
    let decoded = decode(&report);
    assert_eq!((decoded.count(), &*decoded.warnings()), (3 * 825, ""));
    let with_module = |entry: &StackEntry| {
        format!("{}`{}", described(entry).module.unwrap().name().trim_end_matches(".dylib"), function(entry))
    };
    for (label, name) in [(function as fn(&StackEntry) -> String, "no-modules"), (with_module, "default")] {
        let ours = decoded.folded(label);
        let theirs = upstream_stacks(&recording(&format!("inferno/sample/sample-{name}.txt")).unwrap());
        // inferno leaves out calls that may wait, and keeps only the last of the lines that give one stack.
        let may_wait = |stack: &str| matches!(stack.rsplit([';', '`']).next(), Some("read" | "__ulock_wait"));
        let ours: BTreeMap<_, _> = ours.into_iter().filter(|(stack, _)| !may_wait(stack)).collect();
        assert!(ours.keys().eq(theirs.keys()));
        let mut last_lines = BTreeMap::new();
        for sample in decoded.samples() {
            let names: Vec<String> = sample.stack.iter().rev().map(label).collect();
            last_lines.insert((names.join(";"), sample.task), sample.count);
        }
        let mut as_inferno = BTreeMap::new();
        for ((stack, _), count) in last_lines.into_iter().filter(|((stack, _), _)| !may_wait(stack)) {
            *as_inferno.entry(stack).or_default() += count;
        }
        assert_eq!((as_inferno.values().sum::<u64>(), as_inferno), (1411, theirs));
    }
}

#[test]
fn a_large_report_keeps_every_threads_samples() {
    let Some(path) = corpus("xctrace/inferno/sample/large.txt.gz") else { return };
    let mut report = String::new();
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_string(&mut report).unwrap();
    let threads = report.lines().filter_map(|line| line.trim().split_once(" Thread_")?.0.parse::<u64>().ok());
    let decoded = decode(&report);
    assert_eq!((decoded.count(), &*decoded.warnings()), (threads.sum::<u64>(), ""));
    let modules =
        decoded.samples().flat_map(|sample| &sample.stack).filter_map(|entry| described(entry).module);
    let modules: Vec<_> = modules.collect();
    assert!(modules.len() > 1000 && modules.iter().all(|module| module.build_id.is_some()));
}

const SYNTHETIC_EXPORT: &str = r#"<?xml version="1.0"?>
<trace-query-result><node xpath='//trace-toc[1]/run[1]/data[1]/table[1]'><schema name="tick"/>
<row><thread id="1" fmt="io (0x9) (app, pid: 7)"><tid id="2">9</tid><process id="3"><pid id="4">7</pid></process></thread></row>
</node><node xpath='//trace-toc[1]/run[1]/data[1]/table[2]'><schema name="time-profile"/>
<row><thread ref="1"/><weight id="5" fmt="1 ms">1250000</weight><tagged-backtrace id="6"><frame id="7" name="f&lt;T&gt;" addr="0x4011">
<binary id="8" name="app" UUID="00112233-4455-6677-8899-AABBCCDDEEFF" arch="x86_64" load-addr="0x4000" path="/a/app"/>
<source line="3"><path id="9">/a/R&amp;D.c</path></source></frame><frame id="10" name="start" addr="0x4100"><binary ref="8"/></frame></tagged-backtrace></row>
<row><thread ref="1"/><weight ref="5"/><tagged-backtrace ref="6"/></row>
<row><thread ref="1"/><weight ref="5"/><sentinel/></row>
<row><thread ref="1"/><weight ref="5"/><backtrace id="11"><frame id="12" name="inner" addr="0x4021" inlined="true"><binary ref="8"/></frame>
<frame id="13" name="outer" addr="0x4021"><binary ref="8"/></frame><frame ref="10"/></backtrace></row>
</node><node xpath='//trace-toc[1]/run[1]/data[1]/table[3]'><schema name="time-sample"/>
<row><thread ref="1"/><kperf-bt id="14"><text-addresses id="15">18446744073709551000</text-addresses><text-address id="16">18446744073709550000</text-address></kperf-bt>
<kperf-bt id="17"><text-addresses id="18">64 96 0</text-addresses><text-address id="19">64</text-address></kperf-bt></row>
</node></trace-query-result>
"#;

const SYNTHETIC_REPORT: &str = "\
Sampling process 7 for 1 second with 1 millisecond of run time between samples
Analysis of sampling app (pid 7) every 1 millisecond
Call graph:
    10 Thread_9: io   DispatchQueue_1: queue  (serial)
    + 10 start  (in app) + 4  [0x4100]
    +   6 work(int)  (in app) + 16  [0x4010]  work.c:3
    +   ! 4 ???  (in lib (2))  load address 0x8000 + 0x20  [0x8020]
    +   3 rest  (in app) + 1,2,...  [0x4021,0x4022,...]
    2 Thread_<multiple>   DispatchQueue_5: pool  (concurrent)
      2 ???  (in <unknown binary>)  [0x9999]

Total number in stack (recursive counted multiple, when >=5):
        5       start  (in app) + 4  [0x4100]

Binary Images:
       0x4000 -        0x4fff +app (0) <00112233-4455-6677-8899-AABBCCDDEEFF> /a b/app
";

#[test]
fn tables_share_their_values_and_keep_their_events() {
    let decoded = decode(SYNTHETIC_EXPORT);
    let events =
        [("time-profile", WeightUnit::Nanoseconds, 4, 5_000_000), ("time-sample", WeightUnit::Samples, 1, 1)];
    assert_eq!(decoded.events(), events);
    assert_eq!(
        decoded.folded(function),
        stacks([("", 1), ("?;?;?;?", 1), ("start;f<T>", 2), ("start;outer;inner", 1)])
    );
    assert!(decoded.warnings().contains("the table `tick`"));
    let samples: Vec<&Sample> = decoded.samples().collect();
    assert!(decoded.0.contains(&Record::Name(samples[0].task, "io".into())));
    assert_eq!((samples[0].task.process, samples[0].task.thread), (ProcessId(7), ThreadId(9)));
    let (leaf, caller) = (described(&samples[0].stack[0]), described(&samples[0].stack[1]));
    assert_eq!(leaf.address, Some((RelativeAddress(0x10), AddressRole::Executing)));
    assert_eq!(caller.address, Some((RelativeAddress(0x100), AddressRole::Return)));
    assert_eq!(leaf.module.unwrap().build_id.unwrap().to_string(), "00112233445566778899aabbccddeeff");
    assert_eq!(
        leaf.symbol.map(|symbol| (symbol.file, symbol.line)),
        Some((Some("/a/R&D.c".into()), Some(3)))
    );
    let has_address: Vec<bool> =
        samples[3].stack.iter().map(|entry| described(entry).address.is_some()).collect();
    assert_eq!(has_address, [false, false, true], "inlined calls must not be unfolded twice");
    assert!(matches!(samples[4].stack[1], StackEntry::Kernel(_, AddressRole::Return)));
    assert_eq!(samples[4].stack[2], StackEntry::User(VirtualAddress(64), AddressRole::Executing));
}

#[test]
fn a_report_gives_each_call_its_own_samples() {
    for report in [SYNTHETIC_REPORT.to_owned(), SYNTHETIC_REPORT.replace('\n', "\r\n")] {
        let decoded = decode(&report);
        let expected =
            [("?", 2), ("start", 1), ("start;rest", 3), ("start;work(int)", 2), ("start;work(int);?", 4)];
        assert_eq!((decoded.folded(function), &*decoded.warnings()), (stacks(expected), ""));
        let samples: Vec<&Sample> = decoded.samples().collect();
        assert!(decoded.0.contains(&Record::Name(samples[0].task, "io".into())));
        assert!(decoded.0.contains(&Record::Name(samples[4].task, "pool".into())));
        let [work, unnamed, merged] = [1, 2, 3].map(|index| described(&samples[index].stack[0]));
        assert_eq!(work.address, Some((RelativeAddress(0x10), AddressRole::Executing)));
        assert_eq!((&*work.module.unwrap().path, work.symbol.unwrap().line), ("/a b/app", Some(3)));
        assert_eq!((&*unnamed.module.unwrap().path, unnamed.address.unwrap().0.0), ("lib (2)", 0x20));
        assert_eq!(merged.address, None);
    }
}

#[test]
fn both_formats_read_the_same_however_they_were_saved() {
    let scratch = Scratch::new();
    let path = scratch.path().join("mon profil d'été.txt");
    for text in [SYNTHETIC_EXPORT, SYNTHETIC_REPORT] {
        for (habit, bytes) in as_people_save(text) {
            fs::write(&path, bytes).unwrap();
            let mut records = Vec::new();
            cyclometer_profile::engine::input::read(&path, &mut records, &mut |_| {}).unwrap();
            assert_eq!(records, decode(text).0, "{habit}");
        }
    }
    // Only the labels follow the locale.
    assert_eq!(decode(&SYNTHETIC_EXPORT.replace("1 ms", "1,25\u{a0}ms")).0, decode(SYNTHETIC_EXPORT).0);
}

#[test]
fn an_empty_export_says_why() {
    let empty =
        decode(r#"<trace-query-result><node><schema name="time-profile"/></node></trace-query-result>"#);
    assert!(empty.warnings().contains("get-task-allow"));
    assert!(try_decode("<trace-query-result/>").err().unwrap().contains("matched none"));
}

#[test]
fn a_cut_gives_a_warning_and_no_wrong_stack() {
    for (file, end) in [
        (SYNTHETIC_EXPORT, SYNTHETIC_EXPORT.len() - 1),
        (SYNTHETIC_REPORT, SYNTHETIC_REPORT.find("\n\nTotal").unwrap()),
    ] {
        let whole = decode(file).folded(function);
        let mut most = 0;
        for cut in 0..end {
            let Ok(decoded) = try_decode(&file[..cut]) else {
                assert_eq!(most, 0);
                continue;
            };
            assert!(decoded.warnings().contains("cut short"), "at {cut}");
            for (stack, count) in decoded.folded(function) {
                assert!(stack.is_empty() || count <= whole[&stack], "at {cut}: {stack}");
            }
            assert!(decoded.count() >= most);
            most = decoded.count();
        }
        assert_eq!(most, whole.values().sum::<u64>());
    }
}

#[test]
fn damage_costs_only_what_it_touches() {
    let row = r#"<row><thread ref="1"/><weight ref="5"/><sentinel/></row>"#;
    let (before, after) = SYNTHETIC_EXPORT.split_once(row).unwrap();
    for damaged in [&b"<row><thread></row>"[..], b"<row><a b=\"\xff\"/></row>", b"<row><!x></row>", b"<row>"]
    {
        let decoded = try_decode([before.as_bytes(), damaged, after.as_bytes()].concat()).unwrap();
        assert!(decoded.warnings().contains("damaged"), "{}", decoded.warnings());
        assert_eq!(decoded.count(), 4);
    }
    let dangling = decode(&SYNTHETIC_EXPORT.replace(r#"backtrace ref="6""#, r#"backtrace ref="99""#));
    assert!(dangling.warnings().contains("refer to nothing"));
    assert_eq!((dangling.count(), dangling.folded(function)[""]), (5, 2));

    let report = decode(&SYNTHETIC_REPORT.replace("6 work", "six work"));
    assert!(report.warnings().contains("2 lines of the call graph are damaged"));
    assert_eq!(report.folded(function), stacks([("", 7), ("?", 2), ("start;rest", 3)]));
}

#[test]
fn references_and_nesting_cannot_blow_up() {
    let export = |rows: String| {
        decode(&format!(
            r#"<trace-query-result><node><schema name="time-profile"/>{rows}</node></trace-query-result>"#
        ))
    };
    let nested = export(format!("<row>{}{}</row><row/>", "<a>".repeat(50_000), "</a>".repeat(50_000)));
    assert_eq!(nested.count(), 1);

    let doubling = (2..200).map(|id| {
        format!(
            r#"<row><backtrace id="{id}"><backtrace ref="{0}"/><backtrace ref="{0}"/></backtrace></row>"#,
            id - 1
        )
    });
    let first = r#"<row><backtrace id="1"><frame name="f"/><backtrace ref="1"/></backtrace></row>"#;
    assert_eq!(
        export(first.to_owned() + &doubling.collect::<String>()).folded(function),
        stacks([("f", 199)])
    );

    let (name, repeats) = ("n".repeat(150_000), r#"<frame ref="2"/>"#.repeat(5000));
    let wide =
        export(format!(r#"<row><backtrace id="1"><frame id="2" name="{name}"/>{repeats}</backtrace></row>"#));
    assert!(wide.count() == 1 && wide.warnings().contains("unfold"));
}

#[test]
fn mutations_never_panic() {
    let real = ["jmh/time-profile.xcode12.5.xml", "jmh/counters-profile.xml", "inferno/sample/sample.txt"];
    let real = real.into_iter().map_while(recording).map(|file| (file, 60));
    for (file, rounds) in
        [(SYNTHETIC_EXPORT.to_owned(), 2000), (SYNTHETIC_REPORT.to_owned(), 2000)].into_iter().chain(real)
    {
        let mut readable = 0;
        for bytes in mutations("xctrace", file.as_bytes(), rounds) {
            match try_decode(&bytes) {
                Ok(decoded) => readable += u64::from(decoded.samples().next().is_some()),
                Err(line) => assert!(!line.is_empty() && !line.contains('\n'), "{line}"),
            }
        }
        assert!(readable > rounds / 2, "{readable} of {rounds}");
    }
}

#[test]
fn totals_agree_with_jmh_and_leave_out_other_processes() {
    for (name, target, rows) in
        [("counters-profile", 1512, 205), ("counters-profile.xcode26.4.1", 35576, 317)]
    {
        let Some(export) = recording(&format!("jmh/{name}.xml")) else { return };
        let contents = recording("jmh/pmc-toc.xml").unwrap().replace("11061", &target.to_string());
        let run = Run::read_all(&mut contents.as_bytes()).remove(0);
        // In these two recordings, the target's rows are those that have a stack.
        let (expected, mut sums) = (recording(&format!("jmh/{name}.csv")).unwrap(), [0; 3]);
        for fields in expected.lines().map(|line| line.split(';').collect::<Vec<_>>()) {
            let counts = [fields[1]].into_iter().chain(fields[5].split(' ')).filter(|_| fields[2] != "0x0");
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count.parse::<u64>().unwrap());
        }
        let readings = xctrace::totals::read(&mut export.as_bytes(), &run).unwrap();
        let names: Vec<&str> = readings.iter().map(|reading| reading.name()).collect();
        assert_eq!(names, ["MEM_INST_RETIRED.ALL_LOADS", "L1D_CACHE_MISS_LD", "MEM_LOAD_RETIRED.L1_HIT"]);
        for (reading, sum) in readings.iter().zip(sums) {
            assert_eq!(reading.value().amount(), Some(cyclometer::Amount::Count(sum)));
            assert_eq!(reading.value().quality(), "estimated");
            assert!(reading.value().reason().unwrap().text().contains(&format!("{rows} samples")));
        }

        // Names for three counters cannot be matched to two.
        let other = recording("jmh/time-toc.xml").unwrap();
        let other = Run { target: run.target.clone(), ..Run::read_all(&mut other.as_bytes()).remove(0) };
        let unmatched = xctrace::totals::read(&mut export.as_bytes(), &other).unwrap();
        let cut = xctrace::totals::read(&mut &export.as_bytes()[..export.len() / 2], &run).unwrap();
        assert_eq!((unmatched.len(), cut.len()), (3, 3));
        assert!(unmatched.iter().chain(&cut).all(|reading| reading.value().quality() == "unavailable"));
    }
}

#[test]
fn what_record_writes_of_an_export_reads_back_the_same() {
    let Some(contents) = recording("jmh/pmc-toc.xml") else { return };
    let counters = contents.replace("11061", "1512") + &recording("jmh/counters-profile.xml").unwrap();
    let others = ["jmh/time-profile.xml", "jmh/cpu-profile.xcode14.0.1.xml", "xcode27/time-sample.xml"];
    for export in others.into_iter().filter_map(recording).chain([counters]) {
        let mut writer = perf::Writer::new(Cursor::new(Vec::new())).unwrap();
        xctrace::read(&mut export.as_bytes(), &mut writer).unwrap();
        let mut records = Vec::new();
        perf::read(&mut Cursor::new(writer.finish().unwrap().into_inner()), &mut records).unwrap();
        let (direct, saved) = (decode(&export), Decoded(records));
        assert_eq!((saved.events(), saved.warnings()), (direct.events(), direct.warnings()));
        let label = |entry: &StackEntry| format!("{:?}", described(entry).symbol);
        assert_eq!(saved.folded(label), direct.folded(label));
    }
}

#[test]
fn real_leaks_are_read_whole_or_not_at_all() {
    let Some(export) = recording("xcode27/Leaks__Leaks.xml") else { return };
    let leaks = xctrace::summaries::leaks(&mut export.as_bytes()).unwrap();
    assert_eq!((leaks.len(), leaks.iter().map(|leak| leak.bytes).sum::<u64>()), (7, 1232));
    assert_eq!(leaks.iter().filter_map(|leak| leak.frame.as_deref()).collect::<Vec<_>>(), ["0x197c882ef"]);
    let other = recording("xcode27/VM-Tracker__Regions-Map.xml").unwrap();
    for unusable in [&export[..export.len() / 2], &other, "<trace-query-result></trace-query-result>"] {
        assert!(xctrace::summaries::leaks(&mut unusable.as_bytes()).is_err(), "{unusable}");
    }
}

#[test]
fn real_page_faults_sum_as_microsoft_decodes_them() {
    let Some(export) = recording("ms-apple/trace_memory.xml") else { return };
    let baseline = recording("ms-apple/trace_memory_baseline.xml").unwrap();
    for process in [None, Some(3189), Some(72)] {
        let mut expected = BTreeMap::<String, (u64, u64)>::new();
        for row in
            baseline.lines().map(|line| line.split(',').collect::<Vec<_>>()).filter(|row| row.len() > 5)
        {
            if process.is_none_or(|process| row[4].parse() == Ok(process)) {
                let (count, time) = expected.entry(row[3].to_owned()).or_default();
                (*count, *time) = (*count + 1, *time + row[1].parse::<u64>().unwrap());
            }
        }
        let faults = xctrace::summaries::operations(&mut export.as_bytes(), process.map(ProcessId)).unwrap();
        assert!(!faults.is_empty());
        let found = faults.into_iter().map(|kind| (kind.name, (kind.count, kind.nanoseconds)));
        assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
    }
}
