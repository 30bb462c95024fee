//! `cyclometer report` on synthetic folded stacks: its input, its flags and its failures.

mod diff;
mod memory;
mod program;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use cyclometer_testkit::{Scratch, as_people_save, assert_matches_schema};
use program::{Ran, cyclometer, named, run};
use serde_json::json;

const STACKS: &str = "main;app::parse;größe 70\nmain;app::parse_header;größe 20\nworker;sort 10\n";

/// Runs on a `perf.data` with this content.
fn report(content: impl AsRef<[u8]>, flags: &str) -> Ran {
    let scratch = Scratch::new();
    fs::write(scratch.file("perf.data"), content).unwrap();
    run(cyclometer(&format!("report {flags}")).current_dir(scratch.path()))
}

fn piped(command: &mut Command, content: &[u8]) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(content).unwrap();
    child.wait_with_output().unwrap().into()
}

#[track_caller]
fn assert_refused(ran: &Ran, cause: &str) {
    assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    assert_eq!(
        (ran.code, ran.stdout.as_str(), ran.stderr.lines().count()),
        (Some(2), "", 1),
        "{}",
        ran.stderr
    );
}

/// One stored block, which needs no compressor.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let step = |crc: u32, _| crc >> 1 ^ ((crc & 1) * 0xedb8_8320);
    let crc = !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), step));
    let length = bytes.len() as u16;
    let header = b"\x1f\x8b\x08\0\0\0\0\0\0\xff\x01";
    [
        header,
        &length.to_le_bytes()[..],
        &(!length).to_le_bytes(),
        bytes,
        &crc.to_le_bytes(),
        &length.to_le_bytes(),
        &[0, 0],
    ]
    .concat()
}

#[test]
fn the_json_has_samples_by_event_function_and_state_of_stack() {
    let ran = report(STACKS, "--json -");
    let document = ran.json();
    assert_matches_schema("report", &document);
    assert_eq!((ran.code, &document["events"][0]["samples"]), (Some(0), &json!(100)));
    let costs =
        |name| ["self", "total"].map(|key| named(&document["functions"], name)[key].as_u64().unwrap());
    assert_eq!([costs("größe"), costs("app::parse"), costs("main")], [[90, 90], [0, 70], [0, 90]]);
    assert_eq!(
        document["stacks"],
        json!({ "complete": 90, "truncated": 0, "unknown": 10, "not_recorded": 0 })
    );
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let expected = report(STACKS, "--format folded").stdout;
    assert_eq!(expected, STACKS);
    let saved = as_people_save(STACKS).map(|(_, bytes)| bytes);
    for content in saved.clone().into_iter().chain(saved.map(|bytes| gzip(&bytes))).chain([
        STACKS.replace('\n', ",00\n").into(),
        STACKS.replace('\n', "\r").into(),
        STACKS.replace(' ', "\t").trim_end().into(),
        format!("# a comment\n\n{}", STACKS.replace('\n', ".0  \n")).into(),
        [gzip(&STACKS.as_bytes()[..9]), gzip(&STACKS.as_bytes()[9..])].concat(),
    ]) {
        let ran = report(&content, "--format folded");
        assert_eq!((&ran.stdout, ran.stderr.contains("[1]")), (&expected, false), "{}", ran.stderr);
        assert_eq!(piped(&mut cyclometer("report - --format folded"), &content).stdout, expected);
    }
}

#[test]
fn damage_leaves_the_rest_and_a_warning() {
    let ran = report(format!("{STACKS}oops\nmain;f<[u8; 4]> 1.5\nmain;cut\n"), "--format folded");
    assert!(ran.stdout.contains("main;f<[u8: 4]> 2\n"), "{}", ran.stdout);
    assert!(
        ran.stderr.contains("line 4 and 1 more were left out") && ran.stderr.contains("line 5 was rounded")
    );

    let packed = gzip(STACKS.as_bytes());
    let ran = report(&packed[..packed.len() - 10], "--json -").json();
    assert_eq!(ran["events"][0]["samples"], 90);
    assert!(ran["warnings"][0]["reason"].as_str().unwrap().contains("stopped at line 3"), "{ran:#}");

    let huge = report(format!("a {0}\nb {0}\na {0}\n", u64::MAX), "--json -");
    assert_eq!(huge.code, Some(0), "{}", huge.stderr);
}

#[test]
fn what_is_no_recording_gets_one_line() {
    assert_refused(&report("", ""), "perf.data: it is empty");
    assert_refused(&report("Dear reader,\nthis is prose.\nChapter 1\n", ""), "it is not a perf.data");
    assert_refused(&report("cores: 8\nthreads: 16\n", ""), "it is not a perf.data");
    assert_refused(&report("\u{feff}PERFILE2h", ""), "saved as text");
    assert_refused(&report(b"\xfd7zXZ\0\0", ""), "xz -dc");
    assert_refused(&report(b"\x7fELF\x02", ""), "it is a program");
    assert_refused(&report("", "missing.data"), "cannot read missing.data");
    assert_refused(&report("", "."), "it is a directory");
    assert_refused(&piped(&mut cyclometer("report -"), b""), "standard input: it is empty");
    let scratch = Scratch::new();
    fs::create_dir(scratch.file("Launch.trace")).unwrap();
    assert_refused(&run(cyclometer("report").arg(scratch.file("Launch.trace"))), "xctrace export");
    for (file, remedy) in [("data", "name the file `data`"), ("data.0", "perf inject")] {
        fs::write(scratch.file(file), "PERFILE2").unwrap();
        assert_refused(&run(cyclometer("report").arg(scratch.path())), remedy);
    }
}

#[test]
fn flags_that_cannot_be_served_are_refused() {
    assert_refused(&report("main;work 1\n", "-o out --json ./out"), "the same place");
    for (flags, cause) in [
        ("-e cycles", "it has: 1 samples"),
        ("--callers nothing", "no sampled function"),
        ("--pid 5", "no sample is of process 5"),
        ("--tree --annotate", "cannot be used with"),
        ("--annotate --format svg", "are for text"),
        ("--format folded --json -", "the same place"),
        ("-o ./perf.data", "would be overwritten"),
        ("-o OUT.HTML", "use --html"),
        ("--json missing/out.json", "cannot write"),
        ("--percent-limit NaN", "from 0 to 100"),
        ("--symbols missing", "--symbols"),
    ] {
        assert_refused(&report(STACKS, flags), cause);
    }
}

#[test]
fn a_recording_is_not_taken_for_a_forgotten_file() {
    let scratch = Scratch::new();
    for name in ["perf.data", "other"] {
        fs::write(scratch.file(name), STACKS).unwrap();
    }
    let ran = |line| run(cyclometer(line).current_dir(scratch.path()));
    for line in ["report --json other", "report --html other", "mem report --json other"] {
        assert_refused(&ran(line), "would be overwritten");
    }
    for line in ["report --json a --html b", "report -o other --format folded"].repeat(2) {
        assert_eq!(ran(line).code, Some(0), "{line}");
    }
}

#[test]
fn callers_are_of_the_closest_name() {
    assert_eq!(report(STACKS, "--callers parse --format folded").stdout, "app::parse;main 70\n");
    assert_eq!(report(STACKS, "--callers pars --format folded").stdout.lines().count(), 2);
    assert!(report(STACKS, "--inverted --format folded").stdout.ends_with("sort;worker 10\n"));
}

#[test]
fn the_flat_view_ranks_and_cuts_as_asked() {
    let first_row = |flags| report(STACKS, flags).stdout.lines().nth(4).unwrap().to_owned();
    assert!(first_row("").ends_with("größe") && first_row("-i perf.data --sort dso").ends_with("[unknown]"));
    assert!(report(STACKS, "--children").stdout.contains("app::parse_header"));
    assert!(report(STACKS, "--percent-limit 50").stdout.ends_with("größe\n… and 1 more, ≈10.0% together\n"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let stacks: String = (0..20_000).map(|index| format!("main;function_{index} 1\n")).collect();
    let mut command = cyclometer("report - --percent-limit 0");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(stacks.as_bytes()).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
}
