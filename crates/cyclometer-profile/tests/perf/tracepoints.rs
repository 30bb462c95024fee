//! Tracepoints' fields, against the upstream decoder's JSON and the `format` files of real kernels.

use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use cyclometer_profile::engine::perf;
use cyclometer_profile::engine::trace::{Format, Listener, Trace, write_json_fields};
use cyclometer_profile::{FieldValue, KernelEvent, Tracer};
use cyclometer_testkit::{Scratch, corpus, has_tool, mutations};
use serde_json::{Map, Value, json};

const RECORDING: &str = "perf-data/linuxtracepoints/perf.data";

fn fields_json(event: &KernelEvent<'_>) -> Map<String, Value> {
    let mut text = String::new();
    write_json_fields(&mut text, &event.fields());
    serde_json::from_str(&text).unwrap()
}

/// One spelling for what the two write differently: hexadecimal integers and bytes, whole reals, NaN, the zone of
/// a time, and a letter beyond Unicode.
fn normalised(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            let number = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            let is_dump = text.split(' ').all(|byte| byte.len() == 2 && u8::from_str_radix(byte, 16).is_ok());
            let respelt = match text.strip_suffix('Z').filter(|time| time.matches(':').count() == 2) {
                Some(time) => time.to_owned(),
                None if is_dump => text.to_lowercase(),
                None if text == "-nan" => "NaN".to_owned(),
                None if !text.is_empty() && text.chars().all(|letter| letter == '\u{fffd}') => {
                    "\u{fffd}".to_owned()
                }
                None => text.clone(),
            };
            number.map_or(respelt.into(), Value::from)
        }
        Value::Number(real) if real.is_f64() && real.as_f64().unwrap().fract() == 0.0 => {
            (real.as_f64().unwrap() as i64).into()
        }
        Value::Array(items) => items.iter().map(normalised).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), normalised(value))).collect(),
        _ => value.clone(),
    }
}

/// From `2024-03-28T00:45:12.640913120Z`, within the minute that the recording lasted.
fn nanoseconds(meta: &Value) -> i128 {
    meta["time"].as_str().unwrap()[17..29].replace('.', "").parse().unwrap()
}

#[test]
fn every_event_matches_the_upstream_json() {
    let Some(path) = corpus(RECORDING) else { return };
    let text = std::fs::read(corpus("perf-data/expected/linuxtracepoints/perf.data.upstream.json").unwrap());
    let text = String::from_utf8_lossy(&text.unwrap()).into_owned();
    let mut expected: Vec<Value> = serde_json::from_str(&text[text.find('[').unwrap()..]).unwrap();
    expected.sort_by_key(|event| nanoseconds(&event["meta"]));

    let (mut expected, mut origin, mut differences) = (expected.into_iter(), None, Vec::new());
    let summary = Tracer::new(["*"]).read(path, |event| {
        let Value::Object(mut theirs) = expected.next().unwrap() else { panic!("an event is an object") };
        let (name, meta) = (theirs.remove("n").unwrap(), theirs.remove("meta").unwrap());
        let offset = nanoseconds(&meta) - event.time().unwrap().as_nanos() as i128;
        assert_eq!(offset, *origin.get_or_insert(offset));
        // A task that has been reaped has the id -1.
        let (process, thread) = (event.process().map(|id| id.0), event.thread().map(|id| id.0 as u32));
        let place = json!([event.cpu().unwrap().0, process.unwrap_or(u32::MAX), thread.unwrap_or(u32::MAX)]);
        assert_eq!(place, json!([meta["cpu"], meta["pid"], meta["tid"]]));

        let mut ours = fields_json(event);
        let (provider, own_name) = name.as_str().unwrap().split_once(':').unwrap();
        let ours = if let Some(tracepoint) = event.name().strip_prefix("user_events:") {
            assert!(tracepoint.starts_with(provider), "{tracepoint}");
            for key in ["id", "version", "level", "opcode", "tag"] {
                assert_eq!(ours[key], meta.get(key).map_or(0.into(), normalised), "{key} of {name}");
            }
            ours.remove(own_name).unwrap_or_else(|| panic!("{name} is {event}"))
        } else {
            assert_eq!(event.name(), name);
            ours.into()
        };
        // There the decoder uses Windows' calendar, and gives a time outside it as a number.
        let is_beyond_windows = cfg!(windows) && own_name == "t64";
        if !is_beyond_windows && normalised(&ours) != normalised(&theirs.clone().into()) {
            differences.push(format!("{name}\n  ours   {ours}\n  theirs {}", Value::from(theirs)));
        }
    });
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(expected.next(), None);
    let counts = summary.unwrap().events.into_iter().map(|(_, count)| count.exact_count().unwrap());
    assert_eq!(counts.sum::<u64>(), 539);
}

#[test]
fn every_format_file_of_three_kernels_parses_and_decodes() {
    let Some(directory) = corpus("sysfs/tracefs").filter(|_| has_tool("tar") && has_tool("xz")) else {
        return;
    };
    for (archive, word_bytes, files) in [
        ("android_raven_AOSP.MASTER_5.10.43", 8, 1544),
        ("android_walleye_OPM5.171019.017.A1_4.4.88", 8, 959),
        ("android_hammerhead_MRA59G_3.4.0", 4, 444),
    ] {
        let (scratch, mut parsed) = (Scratch::new(), 0);
        let mut tar = Command::new("tar");
        tar.arg("xf").arg(directory.join(format!("{archive}.tar.xz"))).current_dir(scratch.path());
        assert!(tar.status().unwrap().success());
        let entries =
            |path: &Path| std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
        for event in entries(&scratch.path().join(archive).join("events")).flat_map(|system| entries(&system))
        {
            let Ok(text) = std::fs::read_to_string(event.join("format")) else { continue };
            let format = Format::parse(&text, word_bytes).unwrap_or_else(|| panic!("{event:?}"));
            let fields = format.decode(&[0; 4096]);
            let lines =
                text.lines().filter(|line| line.starts_with("\tfield:") && !line.contains(" common_"));
            assert_eq!(fields.len(), lines.count(), "{event:?}");
            for (name, value) in fields {
                let is_name =
                    name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter));
                assert!(is_name && value != FieldValue::Missing, "{event:?}: {name}={value}");
            }
            parsed += 1;
        }
        assert_eq!(parsed, files, "{archive}");
    }
}

#[test]
fn pipes_and_simpleperf_s_files_have_their_fields() {
    for (file, name, count, field) in [
        ("perfparser/probe.data.file", "probe_untitled1:main", 1, "__probe_ip"),
        ("perfparser/probe.data.stream", "probe_untitled1:main", 1, "__probe_ip"),
        ("simpleperf/perf_with_tracepoint_event.data", "sched:sched_switch", 31, "prev_comm"),
        ("simpleperf/perf_with_tracepoint_event_dynamic_field.data", "kprobes:myopen", 10, "name"),
    ] {
        let Some(path) = corpus(&format!("perf-data/{file}")) else { return };
        let mut values = Vec::new();
        Tracer::new([name]).read(path, |event| values.push(event.field(field).unwrap())).unwrap();
        let is_sound = |value: &FieldValue| match value {
            FieldValue::Text(text) => !text.is_empty() && !text.contains('\\'),
            other => other.integer().is_some_and(|address| address > 0),
        };
        assert!(values.len() == count && values.iter().all(is_sound), "{file}: {values:?}");
    }
}

#[test]
fn a_file_without_the_wanted_events_says_what_it_has() {
    let Some(path) = corpus(RECORDING) else { return };
    let complaint = |path: &Path, event| Tracer::new([event]).read(path, |_| {}).unwrap_err().to_string();
    assert!(complaint(&path, "sched:nonesuch").contains("sched:sched_switch"));
    let samples = corpus("perf-data/linux-perf-data/sleep.data").unwrap();
    assert!(complaint(&samples, "*").contains("holds no kernel events"));
}

struct Shown(usize);

impl Listener for Shown {
    fn event(&mut self, event: &KernelEvent<'_>) {
        self.0 += usize::from(!event.to_string().contains(char::is_control));
        fields_json(event);
    }
}

#[test]
fn damage_never_panics_and_a_cut_makes_estimates() {
    let Some(original) = corpus(RECORDING).map(|path| std::fs::read(path).unwrap()) else { return };
    let list = |bytes: &[u8]| {
        let mut trace = Trace::new(Shown(0), &[]);
        perf::read(&mut Cursor::new(bytes), &mut trace).ok().map(|()| trace.finish())
    };
    let (_, cut) = list(&original[..100_001]).unwrap();
    assert!(cut.events.iter().all(|(_, count)| count.quality() == "estimated") && !cut.events.is_empty());

    // The samples and the formats fill the second half.
    let (start, rest) = original.split_at(original.len() / 2);
    let listed = mutations("tracepoints", rest, 40).filter_map(|rest| list(&[start, &rest].concat()));
    assert!(listed.map(|(listener, _)| listener.0).sum::<usize>() > 0);
}
