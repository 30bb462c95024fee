//! Input that is past a limit, or endless, is refused by name within 1 GB of address space. All is synthetic.
#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::io::Write;
use std::process::Stdio;

use cyclometer_testkit::Scratch;
use cyclometer_testkit::aftermath::{MEMORY_CAP, after_setup};
use program::Ran;

/// Standard input is `start`, and then `unit` for as long as the command reads.
fn capped(scratch: &Scratch, line: &str, start: &[u8], unit: &[u8]) -> Ran {
    let mut command = after_setup(MEMORY_CAP, &program::path());
    command
        .args(line.split(' '))
        .current_dir(scratch.path())
        .env("CYCLOMETER_CACHE_DIR", scratch.file("cache"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, block) = (child.stdin.take().unwrap(), unit.repeat((1 << 16) / unit.len().max(1) + 1));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut is_open = input.write_all(start).is_ok() && !block.is_empty();
            while is_open {
                is_open = input.write_all(&block).is_ok();
            }
        });
        child.wait_with_output().unwrap().into()
    })
}

#[track_caller]
fn assert_refused(ran: &Ran, cause: &str) {
    assert!(ran.stderr.contains(cause) && ran.stderr.len() < 1000, "{cause}: {:.1000}", ran.stderr);
    assert_eq!((ran.code, ran.stderr.lines().count()), (Some(2), 1), "{}", ran.stderr);
}

/// What came before the limit is reported, with a warning.
#[track_caller]
fn assert_cut(start: &[u8], unit: &[u8], samples: u64, cause: &str) {
    let document = capped(&Scratch::new(), "report - --json -", start, unit).json();
    assert!(document["warnings"].to_string().contains(cause), "{cause}: {}", document["warnings"]);
    assert_eq!(document["events"][0]["samples"], samples, "{cause}");
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn record(kind: u64, body: &[u64]) -> Vec<u8> {
    words(&[&[kind | 2 << 32 | (8 + 8 * body.len() as u64) << 48], body].concat())
}

/// Of `cpu-clock`, whose samples have an address and a thread.
fn attr() -> Vec<u8> {
    record(64, &[1 | 64 << 32, 0, 1000, 3, 0, 0, 0, 0])
}

fn perf_pipe() -> Vec<u8> {
    [b"PERFILE2".to_vec(), words(&[16]), attr(), record(9, &[0x1000, 1 << 32 | 1])].concat()
}

#[test]
fn perf_data_cannot_ask_for_more() {
    let tracing_data = [perf_pipe(), record(66, &[u32::MAX.into()])].concat();
    assert_cut(&tracing_data, &[0], 1, "a record is larger than 256 MiB");
    let spe = [perf_pipe(), record(70, &[4, 8, 0]), record(71, &[1 << 60, 0, 0, 0, 0])].concat();
    assert_cut(&spe, &[0], 1, "a record is larger than 256 MiB");
    assert_cut(&perf_pipe(), &attr(), 1, "more than 65536 events");

    // The table of events claims nearly all of a file that is one hole.
    let scratch = Scratch::new();
    let header = words(&[104, 80, 4096, 3 << 30, 104, 8, 0, 0, 0, 0, 0, 0]);
    let mut file = fs::File::create(scratch.file("perf.data")).unwrap();
    file.write_all(&[b"PERFILE2", &header[..]].concat()).and_then(|()| file.set_len(4 << 30)).unwrap();
    assert_refused(&capped(&scratch, "report", b"", b""), "table of events is missing or damaged");
}

#[test]
fn compressed_records_cannot_expand_without_bound() {
    // A zstd block with a record's header, and one that repeats a zero for its 65,520 bytes of body.
    let blocks = [&[8 << 3, 0, 0][..], &words(&[200 | 65_528 << 48]), &[0x82, 0xff, 7, 0]].concat();
    let compressed =
        |payload: &[u8]| [&words(&[81 | (8 + payload.len() as u64) << 48])[..], payload].concat();
    for (window, cause) in
        [(0x50, "expands more than any recording does"), (0xa0, "compressed data is damaged")]
    {
        let start = [perf_pipe(), compressed(&[0x28, 0xb5, 0x2f, 0xfd, 0, window])].concat();
        assert_cut(&start, &compressed(&blocks), 1, cause);
    }
}

#[test]
fn etl_buffers_cannot_all_expand_at_once() {
    let buffer = |size: u64, filled: u64, flags: u64, body: &[u8]| {
        let mut bytes =
            [&words(&[size | filled << 32, 0, 0, 0, 0, 0, filled | flags << 32, 0, 0]), body].concat();
        bytes.resize(size as usize, 0);
        bytes
    };
    let session = buffer(400, 400, 0, &words(&[0xc002_0002 | 328 << 32]));
    // A sample at time 1, and then an event of 8 KiB at time 2, which one match repeats to fill 16 MiB.
    let mut events = words(&[0xc011_0002 | 32 << 32 | 0x0f2e << 48, 1, 0x1000, 1 << 32 | 7]);
    events.extend(words(&[0xc011_0002 | 8192 << 32 | 0x7f7f << 48, 2]));
    events.resize(32 + 8192, 0);
    let literals = events.chunks(32).flat_map(|literals| [&[0; 4], literals].concat());
    let packed: Vec<u8> = literals.chain([0, 0, 0, 0x80, 0xff, 0xff, 15, 255, 0, 0, 0, 0, 0, 1]).collect();
    let file = [session, buffer(17_000, 72 + 32 + 2047 * 8192, 0x40, &packed).repeat(70)].concat();
    assert_cut(&file, b"", 5, "the first of 65 places");
}

#[test]
fn forks_share_their_mappings() {
    let map = |process: u64, page: u64| record(1, &[process << 32 | process, page << 12, 4096, 0, 0x612f]);
    let fork = |child: u64| record(7, &[1 << 32 | child, 1 << 32 | child, 0]);
    let families = (2..12_000).flat_map(|id| [map(1, id), fork(id), map(id, 1)]);
    let file: Vec<u8> = [perf_pipe()].into_iter().chain(families).flatten().collect();
    assert_eq!(capped(&Scratch::new(), "report - --json -", &file, b"").json()["events"][0]["samples"], 1);
}

#[test]
fn xctrace_exports_cannot_ask_for_more() {
    let start = r#"<trace-query-result><node><schema name="time-profile"/><row/><row>"#;
    for (opening, unit) in [("<a>", "x"), ("<a b='", "x"), ("<!--", "x"), ("", "<a/>"), ("", "<aaaaaaaa>")] {
        assert_cut([start, opening].concat().as_bytes(), unit.as_bytes(), 1, "no row ends within 8 MiB");
    }
    let (name, repeats) = ("n".repeat(2 << 20), r#"<frame ref="2"/>"#.repeat(4000));
    let wide =
        format!(r#"{start}<backtrace id="1"><frame id="2" name="{name}"/>{repeats}</backtrace></row>"#);
    assert_cut(wide.as_bytes(), b"", 2, "unfold");
}

#[test]
fn lines_of_text_cannot_ask_for_more() {
    assert_cut(b"a;b 1\n", b"a;", 1, "a line is longer than 16 MiB");
    assert_cut(format!("a;b 1\n{} 1\n", "a;".repeat(7 << 20)).as_bytes(), b"", 1, "over 100000 frames");
    let scratch = Scratch::new();
    let report = |unit| capped(&scratch, "report -", b"Call graph:\n", unit);
    assert_refused(&report(b"x"), "a line is longer than 16 MiB");
    assert_refused(&report(b"1 Thread_1\n"), "over 1000000 lines");
    assert_refused(&capped(&scratch, "report /dev/zero", b"", b""), "it is not a perf.data");
    assert_refused(
        &capped(&scratch, "topo --sysctl -", b"", b"hw.ncpu: 1\n"),
        "far larger than a sysctl dump",
    );
}

/// `recording` refers to the file `name`, whose limits cost only its part of the report.
#[track_caller]
fn assert_passed_over(line: &str, recording: &[u8], name: &str, unit: &str, [lines, mebibytes]: [usize; 2]) {
    let scratch = Scratch::new();
    let assert_says = |words: &str| {
        let ran = capped(&scratch, line, recording, b"");
        assert!(ran.code == Some(0) && ran.stdout.contains(words), "{words}: {}{}", ran.stdout, ran.stderr);
    };
    fs::write(scratch.file(name), unit).unwrap();
    assert_says("within");
    fs::write(scratch.file(name), unit.repeat(lines + 1)).unwrap();
    assert_says(&format!("it has over {lines} lines"));
    fs::File::create(scratch.file(name)).unwrap().set_len(4 << 30).unwrap();
    assert_says(&format!("it is larger than {mebibytes} MiB"));
}

#[test]
fn a_perf_map_cannot_ask_for_more() {
    let anonymous = record(1, &[1 << 32 | 1, 0x1000, 4096, 0, u64::from_le_bytes(*b"//anon\0\0")]);
    let recording = [perf_pipe(), anonymous, record(9, &[0x1000, 1 << 32 | 1])].concat();
    assert_passed_over("report - --symbols .", &recording, "perf-1.map", "1000 9 within\n", [4_000_000, 256]);
}

#[test]
fn a_source_file_cannot_ask_for_more() {
    let export = r#"<trace-query-result><node><schema name="time-profile"/><row><backtrace id="1">
        <frame id="2" name="f"><source line="1"><path id="3">a.c</path></source></frame>
        </backtrace></row></node></trace-query-result>"#;
    assert_passed_over("report - --annotate", export.as_bytes(), "a.c", "within\n", [2_000_000, 32]);
}

#[test]
fn the_deepest_stack_is_shown() {
    let stack = format!("{}a 1\n", "a;".repeat(99_999));
    for flags in ["--json -", "--format folded", "--format svg"] {
        let ran = capped(&Scratch::new(), &format!("report - {flags}"), stack.as_bytes(), b"");
        assert_eq!(ran.code, Some(0), "{flags}: {}", ran.stderr);
    }
}

#[test]
fn kpep_tables_cannot_ask_for_more() {
    let list = |start: &str, unit| capped(&Scratch::new(), "list --kpep /dev/stdin", start.as_bytes(), unit);
    assert_refused(&list("<plist><string>", b"x"), "it is over 4 MiB");
    assert_refused(&list(&format!("<plist>{}", "<array>".repeat(500_000)), b""), "nested more than 128 deep");
}

#[test]
fn vendors_tables_cannot_ask_for_more() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.file("one")).unwrap();
    let plan = || capped(&scratch, "plan --tables . --cpu 0x410fd0c0 -e x", b"", b"");
    let write = |name, text: String| fs::write(scratch.file(name), text).unwrap();
    write("mapfile.csv", "#\n".repeat(10_001));
    assert_refused(&plan(), "over 10000 lines");
    write("mapfile.csv", "0x410fd0c0,v1,one,core".into());
    let long = "x".repeat(1 << 20);
    write("standard.json", format!(r#"[{{"MetricName": "m", "MetricExpr": "{long}"}}]"#));
    for (item, count, cause) in [
        ("[", 1000, "recursion limit"),
        (r#"{"a":0},"#, 400_000, "over 300000 objects"),
        (r#"{"ArchStdEvent":"m"},"#, 2000, "unfold to over 100 MiB"),
    ] {
        write("one/a.json", format!("[{}{{}}]", item.repeat(count)));
        assert_refused(&plan(), cause);
    }
    fs::File::create(scratch.file("one/a.json")).unwrap().set_len(4 << 30).unwrap();
    assert_refused(&plan(), "at most 64 MiB");

    // A GNU long name of 7 GiB.
    let mut header = [0; 512];
    for (at, field) in [(0, "a"), (124, "70000000000"), (148, "        L"), (257, "ustar  ")] {
        header[at..][..field.len()].copy_from_slice(field.as_bytes());
    }
    let sum = format!("{:07o}\0", header.iter().map(|&byte| u32::from(byte)).sum::<u32>());
    header[148..156].copy_from_slice(sum.as_bytes());
    let mut archive = fs::File::create(scratch.file("a.tar")).unwrap();
    archive.write_all(&header).and_then(|()| archive.set_len(8 << 30)).unwrap();
    assert_refused(&capped(&scratch, "tables import a.tar", b"", b""), "a header is over 16 MiB");
}

#[test]
fn a_formula_cannot_nest_without_bound() {
    for sign in ["(", "-"] {
        let line = format!("plan -M x={}1", sign.repeat(100_000));
        assert_refused(&capped(&Scratch::new(), &line, b"", b""), "nested too deeply");
    }
}

#[test]
fn a_list_of_events_cannot_grow_without_bound() {
    let line = format!("plan -e {}cs", "cs,".repeat(40_000));
    assert_refused(&capped(&Scratch::new(), &line, b"", b""), "more than 4096 events");
}
