//! Synthetic tables: forms that the corpus lacks, damage, archives, and the cache of a directory.

use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use cyclometer::table::{Model, NoTable, Store, Table};
use cyclometer_tables::{Error, Installation, Tree};
use cyclometer_testkit::{Scratch, as_people_save, mutations};

const MAPFILE: (&str, &str) = ("x86/mapfile.csv", "Acme-6-1,v1,one,core\n");
const EVENTS: (&str, &str) = ("x86/one/a.json", r#"[{"EventName": "A.B", "EventCode": "0x12"}]"#);

fn model() -> Model {
    "Acme-6-1-0".parse().unwrap()
}

fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

fn compile(files: &[(&str, &str)]) -> Result<Table, NoTable> {
    let scratch = Scratch::new();
    write(scratch.path(), files);
    Tree::open(scratch.path())?.compile(&model())
}

fn terms(table: &Table) -> String {
    table.events().map(|event| format!("{}/{}/", event.pmu, event.terms)).collect::<Vec<_>>().join(" ")
}

fn import(store: &Store, path: &Path) -> Result<Installation, Error> {
    cyclometer_tables::import(store, path, &[model()], &|_| ControlFlow::Continue(()))
}

#[test]
fn any_level_of_a_kernel_or_a_cache_will_do() {
    let scratch = Scratch::new();
    let arch = scratch.path().join("home/linux-9.9/tools/perf/pmu-events/arch");
    write(&arch, &[MAPFILE, EVENTS]);
    let store = Store(scratch.path().join("cache/tables"));
    let installed = import(&store, &arch).unwrap().directory;
    let x86 = arch.join("x86");
    for level in x86.ancestors().take(7).chain(installed.ancestors().take(3)) {
        assert_eq!(terms(&Tree::open(level).unwrap().compile(&model()).unwrap()), "cpu/event=0x12/");
    }
    assert!(Tree::open(&x86.join("one")).unwrap_err().to_string().contains("has no mapfile.csv"));
    write(&scratch.path().join("home/other"), &[MAPFILE]);
    assert!(Tree::open(&scratch.path().join("home")).unwrap_err().to_string().contains("choose one"));
}

#[test]
fn the_forms_of_newer_kernels_are_read() {
    let events = r#"[
        {"EventName": "A", "EventCode": "0xd6", "UMask": "0x101,0x102", "MSRIndex": "0x3E0,0x3E1", "MSRValue": "0xF"},
        {"EventName": "B", "EventCode": "0x1", "Unit": "cpu_lowpower", "RetirementLatencyMean": 6.11, "Equal": 1},
        {"EventName": "C", "EventCode": "0x1", "MSRIndex": "0x999", "MSRValue": "2"}]"#;
    let files = [
        MAPFILE,
        ("x86/older/a.json", events),
        ("x86/one/a.json", "../older/a.json"),
        ("x86/one/._a.json", ""),
    ];
    let expected =
        "cpu/event=0xd6,umask=0x101,config1=0xf/ cpu_lowpower/event=0x1,eq=0x1/ cpu/event=0x1,msr_999=0x2/";
    assert_eq!(terms(&compile(&files).unwrap()), expected);
}

#[test]
fn power_is_reckoned_in_the_kernels_unit_of_energy() {
    let metrics = r#"[
        {"MetricName": "a", "MetricExpr": "(power@energy\\-pkg@ * ( 61 ) + 15.6 * power@energy\\-ram@) / 1e6"},
        {"MetricName": "b", "MetricExpr": "power@energy\\-pkg@ * 15.6 / 61"},
        {"MetricName": "c", "MetricExpr": "power@energy\\-pkg@ * 2.3e-10"}]"#;
    let table = compile(&[MAPFILE, (EVENTS.0, metrics)]).unwrap();
    let expected = [
        r"(power@energy\-pkg@ * (1e6 / 4294967296) + power@energy\-ram@ * (1e6 / 4294967296)) / 1e6",
        r"power@energy\-pkg@ * (1e6 / 4294967296) / 61",
        r"power@energy\-pkg@ * 2.3e-10",
    ];
    assert_eq!(table.metrics().map(|metric| metric.expression).collect::<Vec<_>>(), expected);
}

#[test]
fn intels_wide_masks_and_formulas_are_translated() {
    let mapfile = "\u{feff}Family-model,Version,Filename,EventType\r\n\
                   Acme-6-1,V1,/A/c.json,hybridcore,0x40,0x1,Core\r\nAcme-6-1,V1,/A/m.json,metrics,0x40,0x1,Core\r\n";
    let events = "\u{feff}".to_owned()
        + r#"{"Events": [{"EventName": "A.B", "EventCode": "0x1", "UMask": "0x02", "UMaskExt": "0x03", "Equal": "1"},
                         {"EventName": "C.D", "EventCode": "0x1", "UMask": "0x00", "UMask2": "0x80", "MSRIndex": "0x00"}]}"#;
    let metrics = r#"{"Metrics": [{"MetricName": "Some_Bound", "LegacyName": "metric_..Some(%)", "Category": "TMA",
        "Level": 2, "ParentCategory": "All", "UnitOfMeasure": "percent", "MetricGroup": "G",
        "Events": [{"Name": "A.B:c2:e1:SUP", "Alias": "a"}, {"Name": "PERF_METRICS.RETIRING", "Alias": "e"}],
        "Constants": [{"Name": "HYPERTHREADING_ON", "Alias": "aa"}],
        "Formula": "100 * max( a , 1e3 ) / ( e if aa else 2 )", "Threshold": {"Formula": "metric_..Some(%) > 5"}}]}"#;
    let table = compile(&[("mapfile.csv", mapfile), ("A/c.json", &events), ("A/m.json", metrics)]).unwrap();
    assert_eq!(terms(&table), "cpu_core/event=0x1,umask=0x302,eq=0x1/ cpu_core/event=0x1,umask=0x8000/");
    let metric = table.metrics_named("tma_some_bound").next().unwrap();
    assert_eq!(
        metric.expression,
        r"(100 * max(cpu_core@A.B\,cmask\=0x2\,edge\=0x1@k , 1e3) / (cpu_core@topdown\-retiring@ if #smt_on else 2)) / 100"
    );
    assert_eq!((metric.scale_unit, metric.threshold), ("100%", "(100 * tma_some_bound) > 5"));
    assert_eq!(metric.groups, "G;TopdownL2;tma_L2_group;tma_all_group");
}

#[test]
fn damage_is_named_in_one_line() {
    let nested = "[".repeat(100_000);
    for (text, cause) in [
        ("", "line 1"),
        (&EVENTS.1[..30], "line 1"),
        ("{}", "no list"),
        (&nested, "recursion"),
        (r#"[{"EventName": "A.B", "EventCode": "c0"}]"#, r#"in "A.B", EventCode is "c0""#),
        (r#"[{"EventName": "A.B", "EventCode": "1", "UMask": -1}]"#, "UMask is -1"),
        (r#"[{"EventName": "A.B"}]"#, "no EventCode"),
        (r#"[{"ArchStdEvent": "NO\nWHERE"}]"#, r"NO\nWHERE"),
        (r#"[{"MetricName": "m"}]"#, "no MetricExpr"),
        ("a.json", "links never end"),
        ("b.json", "missing"),
        ("../../../../a.json", "line 1"),
    ] {
        let Err(NoTable::Damaged(line)) = compile(&[MAPFILE, (EVENTS.0, text)]) else { panic!("{cause}") };
        assert!(line.contains("a.json is damaged") && line.contains(cause) && !line.contains('\n'), "{line}");
    }
}

#[test]
fn tables_read_the_same_however_they_were_saved() {
    let scratch = Scratch::new();
    let root = scratch.path().join("mes tables été");
    write(&root, &[MAPFILE, EVENTS]);
    for ((habit, mapfile), (_, events)) in as_people_save(MAPFILE.1).into_iter().zip(as_people_save(EVENTS.1))
    {
        fs::write(root.join(MAPFILE.0), mapfile).unwrap();
        fs::write(root.join(EVENTS.0), events).unwrap();
        assert_eq!(
            terms(&Tree::open(&root).unwrap().compile(&model()).unwrap()),
            "cpu/event=0x12/",
            "{habit}"
        );
    }
}

#[test]
fn a_mutation_is_refused_in_one_line_or_gives_a_table_that_reads_back() {
    let entries = r#"[{"EventName": "A.B", "EventCode": "0x12", "Counter": "0,1", "BriefDescription": "a\tb\nc"},
        {"MetricName": "m", "MetricExpr": "A.B / 2", "MetricGroup": "G", "ScaleUnit": "100%"}]"#;
    let (scratch, mut compiled) = (Scratch::new(), 0);
    for (path, text) in [MAPFILE, (EVENTS.0, entries)] {
        write(scratch.path(), &[MAPFILE, (EVENTS.0, entries)]);
        for bytes in mutations("vendors", text.as_bytes(), 200) {
            fs::write(scratch.path().join(path), bytes).unwrap();
            match Tree::open(scratch.path()).unwrap().compile(&model()) {
                Ok(table) => {
                    write(scratch.path(), &[(&Table::file_name(&model()), table.as_str())]);
                    let read = Table::read(scratch.path(), &model()).unwrap().unwrap();
                    assert!(read.events().eq(table.events()) && read.metrics().eq(table.metrics()));
                    compiled += 1;
                }
                Err(refusal) => assert!(!refusal.to_string().contains('\n'), "{refusal}"),
            }
        }
    }
    assert!(compiled > 0);
}

#[test]
fn a_directorys_compiled_table_follows_its_contents() {
    let scratch = Scratch::new();
    let (root, store) = (scratch.path().join("tree"), Store(scratch.path().join("store")));
    write(&root, &[MAPFILE, EVENTS]);
    let tree = Tree::open(&root).unwrap();
    let for_children = || Table::read(&tree.compile_into(&store, &[model()]).unwrap(), &model()).unwrap();
    assert_eq!(terms(&for_children().unwrap()), "cpu/event=0x12/");
    // The size and the time stay as they were.
    let time = root.join(EVENTS.0).metadata().unwrap().modified().unwrap();
    write(&root, &[(EVENTS.0, &EVENTS.1.replace("12", "34"))]);
    fs::File::options().write(true).open(root.join(EVENTS.0)).unwrap().set_modified(time).unwrap();
    assert_eq!(terms(&tree.table(&model(), Some(&store)).unwrap()), "cpu/event=0x34/");
    write(&root, &[(MAPFILE.0, "Acme-6-2,v1,one,core")]);
    assert!(for_children().is_none());
}

#[test]
fn an_installed_table_that_is_damaged_or_by_another_compiler_is_compiled_again() {
    let scratch = Scratch::new();
    write(scratch.path(), &[MAPFILE, EVENTS]);
    let installation = import(&Store(scratch.path().join("store")), scratch.path()).unwrap();
    let foreign = Table::new(&model(), "another version", &Default::default());
    for text in ["cut sh", foreign.as_str()] {
        write(&installation.directory, &[(&Table::file_name(&model()), text)]);
        assert_eq!(terms(&installation.table(&model()).unwrap()), "cpu/event=0x12/");
        assert_eq!(
            terms(&Table::read(&installation.directory, &model()).unwrap().unwrap()),
            "cpu/event=0x12/"
        );
    }
}

/// A text that starts with `->` makes a symbolic link, and with `=>` a hard one.
fn tar_of(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, mut text) in files.iter().copied() {
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        if let Some((arrow @ ("->" | "=>"), target)) = text.split_at_checked(2) {
            header.set_entry_type(if arrow == "->" { tar::EntryType::Symlink } else { tar::EntryType::Link });
            header.set_link_name(target).unwrap();
            text = "";
        }
        header.set_size(text.len() as u64);
        header.set_cksum();
        tar.append(&header, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn an_archive_is_imported_whole_or_not_at_all() {
    let scratch = Scratch::new();
    let (archive, store) = (scratch.path().join("tables.bin"), Store(scratch.path().join("store")));
    let plain = tar_of(&[
        ("./my tables/x86/mapfile.csv", MAPFILE.1),
        ("./my tables/x86/one/a.json", "->../shared/a.json"),
        ("./elsewhere.json", EVENTS.1),
        ("./my tables/x86/shared/a.json", "=>./elsewhere.json"),
    ]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&plain).unwrap();
    let gzip = gzip.finish().unwrap();
    for whole in [&plain, &gzip] {
        fs::write(&archive, whole).unwrap();
        let installed = import(&store, &archive).unwrap();
        for length in
            [0, 100, 512, 1024, 1100, 2560, gzip.len() - 1].into_iter().filter(|cut| *cut < whole.len())
        {
            fs::write(&archive, &whole[..length]).unwrap();
            let problem = import(&store, &archive).unwrap_err().to_string();
            assert!(problem.contains("tables.bin"), "{length}: {problem}");
        }
        assert_eq!(store.current().unwrap().unwrap(), installed.directory);
        assert_eq!(terms(&installed.table(&model()).unwrap()), "cpu/event=0x12/");
    }
}

#[test]
fn an_archive_writes_nothing_outside_its_target() {
    let scratch = Scratch::new();
    let entries = [("../up.json", "[]"), ("out", "->.."), ("out/through.json", "[]"), ("/rooted.json", "[]")];
    fs::write(scratch.file("a.tar"), tar_of(&entries)).unwrap();
    let target = scratch.path().join("target");
    cyclometer_tables::unpack(&scratch.path().join("a.tar"), &target).unwrap();
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    assert!(target.join("out/through.json").is_file() && target.join("rooted.json").is_file());
}
