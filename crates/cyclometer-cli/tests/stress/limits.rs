//! Too few descriptors, a full disk, and pipes that nobody reads.

use std::fs::{self, File};
use std::process::Command;

use cyclometer_testkit::aftermath::signal;
use cyclometer_testkit::{lacks_hardware, may_sample, wait_until};
use serde_json::Value;

use crate::program::{self, Ran, run};
use crate::room::Room;

/// Each writes `out.*`, fails with this code, and prints a result that has this word.
const WRITERS: [(&str, i32, &str); 4] = [
    ("stat --json out.json --csv out.csv --openmetrics out.prom -- true", 125, "page-faults"),
    ("stat -I 5 --json out.json --csv out.csv -- sleep 0.1", 125, "page-faults"),
    ("top --json out.json -- true", 2, "page-faults"),
    ("compare --runs 2 --json out.json --markdown out.md --html out.html true true", 2, "cpu-time"),
];
const RECORD: &str = "record -e page-faults -c 1 --no-buildid-cache -o out.data -- true";

/// Every value in a document, however deep.
fn values(json: &Value) -> Vec<&Value> {
    let inner: Vec<&Value> = match json {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    inner.into_iter().flat_map(values).chain(json.get("quality").map(|_| json)).collect()
}

#[test]
fn at_every_low_limit_on_descriptors_a_count_is_right_or_the_limit_is_named() {
    let room = Room::new();
    let names_the_limit = |text: &str| text.contains("open files");
    let mut lines = vec![
        "stat -e page-faults,read-bytes,peak-memory --json - -- true",
        "top -e page-faults --json - -- sleep 0.05",
        "compare --runs 1 -e page-faults --json - true",
    ];
    lines.extend(may_sample().then_some("record -e page-faults -c 1 --no-buildid-cache --json - -- true"));
    for line in lines {
        for limit in (4..=16).chain(["top", "stat"].iter().any(|name| line.starts_with(name)).then_some(20)) {
            let ran = room.run(&mut room.command(&format!("ulimit -n {limit}"), line));
            if ran.code != Some(0) {
                let is_clear = ran.stderr.lines().count() == 1 && names_the_limit(&ran.stderr);
                assert!(is_clear && limit < 20, "{line} at {limit}: {}", ran.stderr);
                continue;
            }
            let document = ran.json();
            for value in values(&document) {
                let is_right = match value["reason"].as_str() {
                    Some(reason) => value["quality"] == "estimated" || names_the_limit(reason),
                    // `sleep` may be asleep before `top` looks.
                    None => value["value"].as_f64() > Some(0.0) || line.starts_with("top"),
                };
                assert!(is_right, "{line} at {limit}: {value}");
            }
            assert!(document["events"][0]["samples"] != 0, "{line} at {limit}: {document}");
        }
    }
}

#[test]
fn a_file_that_cannot_grow_costs_neither_the_table_nor_an_earlier_file() {
    let record = may_sample().then_some((RECORD, 125, ""));
    for (line, code, word) in WRITERS.into_iter().chain(record) {
        let room = Room::new();
        assert_eq!(room.run(&mut room.command(":", line)).code, Some(0), "{line}");
        let earlier = room.files();
        // Pipes are not subject to the limit.
        let ran = run(&mut room.command("ulimit -f 0", line));
        assert!(
            ran.code == Some(code) && ran.stderr.contains("cannot write \"out."),
            "{line}: {}",
            ran.stderr
        );
        assert!((ran.stdout + &ran.stderr).contains(word) && room.files() == earlier, "{line}");
    }
}

#[test]
fn a_full_device_is_a_failure_that_spares_the_other_documents() {
    for (line, code, _) in WRITERS {
        let room = Room::new();
        let ran = room.run(&mut room.command(":", &line.replace("out.json", "/dev/full")));
        assert!(ran.code == Some(code) && ran.stderr.contains("No space left"), "{line}: {}", ran.stderr);
        assert_eq!(room.names().len(), line.matches("out.").count() - 1, "{line}");
    }
}

#[test]
fn help_that_cannot_be_written_is_a_failure() {
    let room = Room::new();
    let ran = run(&mut room.command("exec >/dev/full", "--help"));
    assert!(ran.code == Some(2) && ran.stderr.contains("No space left"), "{}", ran.stderr);
}

#[test]
fn intervals_that_fill_the_disk_end_with_a_whole_line() {
    let room = Room::new();
    let ran = run(&mut room.command("ulimit -f 3", "stat -I 1 -e task-clock --csv out.csv -- sleep 900"));
    assert!(ran.code == Some(125) && ran.stderr.contains("cannot write \"out.csv\""), "{}", ran.stderr);
    let text = fs::read_to_string(room.path("out.csv")).unwrap();
    assert!(text.lines().count() > 2 && text.ends_with('\n'), "{text}");
}

#[test]
fn a_recording_that_fills_the_disk_is_kept_beside_the_earlier_one() {
    if !may_sample() {
        return;
    }
    let room = Room::new();
    room.run(&mut room.command(":", RECORD));
    let earlier = fs::read(room.path("out.data")).unwrap();
    let ran = run(&mut room.command("ulimit -f 4", RECORD));
    assert!(ran.code == Some(125) && ran.stderr.contains("out.data.partial\" holds"), "{}", ran.stderr);
    assert!(fs::read(room.path("out.data")).unwrap() == earlier);
    let is_warned =
        || room.run(&mut room.command(":", "report out.data")).stdout.contains("out.data.partial");
    assert!(is_warned());
    assert_eq!(room.run(&mut room.command(":", RECORD)).code, Some(0));
    assert!(!is_warned());
    assert!(room.names() == ["out.data"] && fs::read(room.path("out.data")).unwrap() != earlier);
}

#[test]
fn a_really_full_file_system_keeps_its_earlier_files() {
    let room = Room::new();
    let in_tmpfs = |script: &str| {
        let script = format!("mount -t tmpfs -o size=1m none \"$PWD\" && cd \"$PWD\" && {script}");
        let mut command = Command::new("unshare");
        room.enter(&mut command)
            .args(["--map-root-user", "--mount", "sh", "-c", &script])
            .arg(program::path());
        command.output().ok().map(Ran::from)
    };
    if in_tmpfs("true").is_none_or(|ran| ran.code != Some(0)) {
        return lacks_hardware("a private tmpfs cannot be mounted");
    }
    for (line, code, _) in WRITERS.into_iter().chain(may_sample().then_some((RECORD, 125, ""))) {
        let fill = "cat /dev/zero >filling 2>/dev/null";
        let listing = "$(ls -A; cksum out.*)";
        let script = format!(
            "\"$0\" {line} && {{ {fill}; before={listing}; \"$0\" {line}; code=$?; [ \"$before\" = \"{listing}\" ] && exit $code; }}"
        );
        let ran = in_tmpfs(&script).unwrap();
        assert!(ran.code == Some(code) && ran.stderr.contains("No space left"), "{line}: {}", ran.stderr);
    }
}

fn with_fifo() -> Room {
    let room = Room::new();
    assert!(Command::new("mkfifo").arg(room.path("fifo")).status().unwrap().success());
    room
}

#[test]
fn a_pipe_that_nobody_reads_does_not_outlast_a_signal() {
    let cases = [
        ("stat --json fifo -- sh script", 125, false),
        ("stat -I 5 --csv fifo -- sh script", 125, false),
        ("stat -I 1 -d --csv fifo -- sh script", 125, true),
        ("top --json fifo -- sh script", 2, false),
        ("compare --json fifo ./script", 2, false),
    ];
    std::thread::scope(|scope| {
        for (line, code, has_idle_reader) in cases {
            scope.spawn(move || {
                let room = with_fifo();
                // The reader's pipe is full before the script says that it has begun.
                let flood = if has_idle_reader {
                    "dd if=/dev/zero of=fifo bs=1 oflag=nonblock 2>/dev/null"
                } else {
                    ""
                };
                fs::write(room.path("script"), format!("{flood}\n: >begun; exec sleep 900")).unwrap();
                let open = || File::options().read(true).write(true).open(room.path("fifo")).unwrap();
                let _reader = has_idle_reader.then(open);
                let mut command = room.command(":", line.trim_end_matches("./script"));
                let child = room.start(command.args(line.ends_with("./script").then_some("sh script")));
                wait_until("the command has begun", || room.path("begun").exists());
                signal(&child, "TERM", false);
                let ran = room.finish(child);
                assert!(
                    ran.code == Some(code) && ran.stderr.contains("nobody was"),
                    "{line}: {}",
                    ran.stderr
                );
            });
        }
    });
}

#[test]
fn a_pipe_s_reader_gets_every_interval() {
    let room = with_fifo();
    let line = "stat -I 20 --interval-count 3 -e wall-time --csv fifo -- sleep 900";
    let child = room.start(&mut room.command(":", line));
    let text = fs::read_to_string(room.path("fifo")).unwrap();
    room.finish(child);
    assert!(text.matches(",wall-time,").count() >= 4, "{text}");
}
