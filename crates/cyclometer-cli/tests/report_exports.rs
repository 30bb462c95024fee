//! Each export of `cyclometer report`, opened by a reader that we did not write. The input is synthetic.

#![cfg(target_os = "linux")]

mod program;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use cyclometer_testkit::{Scratch, has_tool, lacks_tool};
use program::{Spawned, cyclometer, run};

/// From Debian's libdevel-nytprof-perl.
const FLAMEGRAPH: &str = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
/// From Debian's golang-github-google-pprof-dev.
const PPROF_PROTO: &str = "/usr/share/gocode/src/github.com/google/pprof/proto";

const STACKS: &str =
    "main;parse;read 70\nmain;parse 5\nmain;</title><script>&]]>\"\x1b\u{ffff}<[u8; 4]> 25\n";

/// The export's path.
fn export(scratch: &Scratch, flags: &str, name: &str) -> String {
    fs::write(scratch.file("<b>&.txt"), STACKS).unwrap();
    let ran = run(cyclometer(&format!("report <b>&.txt {flags} -o {name}")).current_dir(scratch.path()));
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), ""), "{}", ran.stderr);
    assert!(ran.stderr.contains("100% complete"), "{}", ran.stderr);
    scratch.file(name)
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let ran = run(command);
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

fn has_file(path: &str) -> bool {
    let exists = Path::new(path).exists();
    if !exists {
        lacks_tool(path);
    }
    exists
}

#[test]
fn flamegraph_pl_reads_folded_stacks() {
    if !has_file(FLAMEGRAPH) {
        return;
    }
    let scratch = Scratch::new();
    let ran = run(Command::new("perl").arg(FLAMEGRAPH).arg(export(&scratch, "", "out.folded")));
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    for title in ["all (100 samples", "parse (75 samples", "read (70 samples", "[u8: 4]) (25 samples"] {
        assert!(ran.stdout.contains(title), "no {title} in {}", ran.stdout);
    }
}

#[test]
fn libxml2_reads_the_flame_graph_and_finds_names_as_text() {
    if !has_tool("xmllint") {
        return;
    }
    let scratch = Scratch::new();
    let svg = export(&scratch, "", "out.svg");
    let ask = |xpath: &str| output(Command::new("xmllint").args(["--xpath", xpath, &svg])).trim().to_owned();
    let bar = |name: &str| format!("//*[name()='g'][starts-with(*[name()='title'], '{name}')]");
    assert_eq!(ask("count(//*[name()='script' or name()='b'])"), "0");
    assert_eq!(
        ask(&format!("string({}/*[name()='title'])", bar("</title>"))),
        "</title><script>&]]>\"\\u{1b}\\u{ffff}<[u8; 4]>\n25 samples, ≈25.00%"
    );
    let width = |name| ask(&format!("string({}/*[name()='rect']/@width)", bar(name))).parse::<f64>().unwrap();
    assert!((width("read") / width("all") - 0.7).abs() < 0.001);
}

#[test]
fn protoc_reads_pprof_by_googles_definition() {
    if !has_tool("protoc") || !has_file(PPROF_PROTO) {
        return;
    }
    let scratch = Scratch::new();
    output(Command::new("gzip").arg("-d").arg(export(&scratch, "", "out.pb.gz")));
    let mut protoc = Command::new("protoc");
    protoc.args(["--decode=perftools.profiles.Profile", "-I", PPROF_PROTO, "profile.proto"]);
    let text = output(protoc.stdin(File::open(scratch.file("out.pb")).unwrap()));

    let values = |text: &str, key: &str| -> Vec<String> {
        text.lines()
            .filter_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "))
            .map(String::from)
            .collect()
    };
    let messages = |kind: &str| -> Vec<&str> {
        text.split(&format!("\n{kind} {{\n")).skip(1).map(|rest| rest.split("\n}").next().unwrap()).collect()
    };
    let field = |kind: &str, id: &str, key: &str| {
        values(messages(kind).into_iter().find(|message| values(message, "id") == [id]).unwrap(), key)
            .remove(0)
    };
    let strings = values(&text, "string_table");
    let name = |location: &String| {
        &strings
            [field("function", &field("location", location, "function_id"), "name").parse::<usize>().unwrap()]
            [..]
    };
    let stack = |sample: &&str| {
        let names: Vec<&str> = values(sample, "location_id").iter().map(name).collect();
        format!("{} {}", names.join(" "), values(sample, "value").join(" "))
    };
    let stacks: Vec<String> = messages("sample").iter().map(stack).collect();
    assert_eq!(stacks[..2], [r#""read" "parse" "main" 70"#, r#""parse" "main" 5"#]);
    assert_eq!((stacks.len(), strings[0].as_str()), (3, r#""""#));
    // protoc shows a field that the definition lacks by its number.
    assert!(
        !text.lines().any(|line| line.trim().starts_with(|first: char| first.is_ascii_digit())),
        "{text}"
    );
}

/// Mozilla's `profiler-cli` loads a profile with the Firefox Profiler's own code.
#[test]
fn the_firefox_profiler_reads_its_format() {
    if !has_tool("profiler-cli") {
        return;
    }
    let scratch = Scratch::new();
    let profiler = |line: &str| {
        let mut command = Command::new("profiler-cli");
        command.args(line.split(' ')).args(["--session", "test"]).current_dir(scratch.path());
        command.env("PROFILER_CLI_SESSION_DIR", scratch.file("s")).env("PROFILER_CLI_NO_SYMBOLICATE", "1");
        command
    };
    export(&scratch, "--format firefox", "out.json");
    // Its `load` gives the daemon half a second to start, which a busy machine exceeds.
    let _daemon = Spawned(profiler("--daemon out.json").stdout(Stdio::null()).spawn().unwrap());
    // A client that finds no such file takes the session for stale, and deletes the daemon's socket.
    let session = scratch.path().join("s/test.json");
    cyclometer_testkit::wait_until("the daemon listens", || {
        fs::read(&session).is_ok_and(|text| text.ends_with(b"}"))
    });
    let ask = || run(&mut profiler("thread functions --thread t-0 --json"));
    cyclometer_testkit::wait_until("the profile is loaded", || ask().code == Some(0));
    let document = ask().json();
    let samples = |name| {
        let function = program::named(&document["functions"], name);
        ["selfSamples", "totalSamples"].map(|key| function[key].as_f64().unwrap())
    };
    assert_eq!(
        [samples("read"), samples("parse"), samples("main")],
        [[70.0, 70.0], [5.0, 75.0], [0.0, 100.0]]
    );
}
