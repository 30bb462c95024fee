//! `cyclometer tables` on synthetic tables. Every download is from the tests' own server on loopback.

mod metrics;
#[path = "../program/mod.rs"]
mod program;
mod server;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use cyclometer::table::{Model, Tables};
use cyclometer_testkit::{Scratch, assert_matches_schema, has_tool};
use serde_json::Value;
use server::{Fault, Server};

const ARCH: &str = "tools/perf/pmu-events/arch";
const ONE: &str = "Acme-6-1-0";
const TWO: &str = "Acme-6-2-0";
const ARM: &str = "0xff0f0010";

/// A made-up kernel's source, and a cache.
struct Place(Scratch);

impl Place {
    fn new() -> Self {
        let place = Self(Scratch::new());
        let event = |name: &str| format!(r#"[{{"EventName": "{name}", "EventCode": "0x12"}}]"#);
        place.write("x86/mapfile.csv", "Acme-6-1,v1,one,core\nAcme-6-2,v1,two,core\n");
        place.write("x86/one/cache.json", &event("first"));
        place.write("x86/one/pipeline.json", &event("second"));
        place.write("x86/two/cache.json", "../one/cache.json");
        place.write("arm64/mapfile.csv", &format!("{ARM},v1,maker/core,core\n"));
        place.write("arm64/common.json", &event("standard"));
        place.write("arm64/maker/core/all.json", r#"[{"ArchStdEvent": "STANDARD"}]"#);
        place
    }

    fn kernel(&self) -> PathBuf {
        self.0.path().join("kernel")
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.kernel().join(ARCH).join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("CYCLOMETER_CACHE_DIR", self.0.file("cache")).env_remove("CYCLOMETER_COMPILED_TABLES");
        command.env("no_proxy", "*").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn cyclometer(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_cyclometer"));
        command.args(arguments);
        command
    }

    fn fetch(&self, url: &str, cpu: &str) -> Command {
        self.cyclometer(&["tables", "fetch", "--mirror", url, "--cpu", cpu])
    }

    fn status(&self, cpus: &[&str]) -> Value {
        let mut command = self.cyclometer(&["tables", "--json", "-"]);
        serde_json::from_str(&success(command.args(cpus.iter().flat_map(|cpu| ["--cpu", cpu])))).unwrap()
    }

    fn event_counts(&self) -> [Option<u64>; 3] {
        let status = self.status(&[ONE, TWO, ARM]);
        [0, 1, 2].map(|index| status["cpus"][index]["table"]["core_events"].as_u64())
    }

    fn stored(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            fs::read_dir(self.0.file("cache/tables")).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }
}

fn success(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}{}", String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let line = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), line.lines().count()), (Some(2), 1), "{line}");
    line
}

#[test]
fn import_installs_every_cpu_and_needs_its_source_no_more() {
    let place = Place::new();
    let before = place.status(&[ONE]);
    assert!(
        before["origin"].is_null() && before["cpus"][0]["reason"].as_str().unwrap().contains("tables fetch")
    );
    let report = success(&mut place.cyclometer(&["tables", "import", &place.0.file("kernel"), "--cpu", ONE]));
    assert!(report.contains("one v1") && report.contains("2 core events"), "{report}");
    place.write("x86/one/cache.json", "[{");
    let refusal =
        complaint(&mut place.cyclometer(&["tables", "import", &place.0.file("kernel"), "--cpu", ONE]));
    assert!(refusal.contains("cache.json is damaged"), "{refusal}");
    fs::remove_dir_all(place.kernel()).unwrap();
    assert_eq!(place.event_counts(), [Some(2), Some(1), Some(1)]);
    let after = place.status(&[ONE, "Acme-6-3-0"]);
    assert!(after["cpus"][1]["reason"].as_str().unwrap().contains("generic events"));
    assert_matches_schema("tables", &after);
}

#[test]
fn fetch_takes_one_cpus_files_and_keeps_the_others() {
    let (true, place) = (has_tool("curl"), Place::new()) else { return };
    let server = Server::start(&place.kernel());
    success(&mut place.fetch(&server.url, ONE));
    let expected = ["mapfile.csv", "one/", "one/cache.json", "one/pipeline.json"];
    assert_eq!(server.requests(), expected.map(|path| format!("/{ARCH}/x86/{path}")));
    assert_eq!(place.event_counts(), [Some(2), None, None]);
    for cpu in [TWO, ARM] {
        success(&mut place.fetch(&server.url, cpu));
    }
    assert_eq!(place.event_counts(), [Some(2), Some(1), Some(1)]);
    // The pointer, the lock, and the last two installations.
    assert_eq!(place.stored().len(), 4);
    place.write("x86/mapfile.csv", "Acme-6-1,v2,one,core\nAcme-6-2,v2,two,core\n");
    success(&mut place.fetch(&server.url, ONE));
    assert_eq!(place.event_counts(), [Some(2), None, Some(1)]);
}

#[test]
fn a_mirror_may_be_of_any_level_and_either_layout() {
    let (true, place) = (has_tool("curl"), Place::new()) else { return };
    let server = Server::start(&place.kernel());
    success(&mut place.fetch(&format!("{}/{ARCH}/x86/", server.url), ONE));
    assert_eq!(place.event_counts(), [Some(2), None, None]);
    place.write(
        "perfmon/mapfile.csv",
        "Acme-6-2,V1,/A/core.json,core,,,\nAcme-6-2,V1,/A/x.json,uncore experimental,,,",
    );
    place.write("perfmon/A/core.json", r#"{"Events": [{"EventName": "A", "EventCode": "0x1"}]}"#);
    server.break_at("/", Fault::Status(403));
    let report = success(&mut place.fetch(&format!("{}/{ARCH}/perfmon", server.url), TWO));
    assert!(report.contains("replaced"), "{report}");
    assert_eq!(place.event_counts(), [None, Some(1), None]);
}

#[test]
fn a_failed_download_leaves_the_old_tables() {
    let (true, place) = (has_tool("curl"), Place::new()) else { return };
    let server = Server::start(&place.kernel());
    success(&mut place.fetch(&server.url, ONE));
    let stored = place.stored();
    place.write("x86/one/more.json", r#"[{"EventName": "third", "EventCode": "0x12"}]"#);
    for (ending, fault, cause) in [
        ("pipeline.json", Fault::Cut, "pipeline.json: curl: (18)"),
        ("pipeline.json", Fault::Status(503), "status 503"),
        ("pipeline.json", Fault::Status(404), "pipeline.json is listed"),
        ("pipeline.json", Fault::Portal, "pipeline.json is damaged"),
        ("one/", Fault::Cut, "curl: (18)"),
        ("one/", Fault::Status(404), "no index"),
        ("mapfile.csv", Fault::Portal, "mapfile.csv is damaged"),
        ("mapfile.csv", Fault::Status(404), "lacks x86/mapfile.csv"),
    ] {
        server.break_at(ending, fault);
        let line = complaint(&mut place.fetch(&server.url, ONE));
        assert!(line.contains(cause), "{fault:?}: {line}");
        assert_eq!(place.stored(), stored);
    }
    server.break_at("nothing", Fault::Cut);
    assert!(complaint(&mut place.fetch(&server.url, "Acme-6-3-0")).contains("no table for Acme-6-3-0"));
    assert_eq!(place.event_counts(), [Some(2), None, None]);
}

#[test]
fn concurrent_downloads_all_count() {
    let (true, place) = (has_tool("curl"), Place::new()) else { return };
    let server = Server::start(&place.kernel());
    for child in [ONE, TWO, ARM, ONE].map(|cpu| place.fetch(&server.url, cpu).spawn().unwrap()) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(place.event_counts(), [Some(2), Some(1), Some(1)]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_download_leaves_nothing_behind() {
    let (true, place) = (has_tool("curl"), Place::new()) else { return };
    let server = Server::start(&place.kernel());
    success(&mut place.fetch(&server.url, TWO));
    let stored = place.stored();
    server.break_at("pipeline.json", Fault::Stall);
    let mut child = place.fetch(&server.url, ONE).spawn().unwrap();
    while !server.requests().last().unwrap().ends_with("pipeline.json") {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(cyclometer_testkit::kill("TERM", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert_eq!(place.stored(), stored);
}

#[cfg(unix)]
#[test]
fn without_curl_the_remedy_is_named() {
    let place = Place::new();
    let server = Server::start(&place.kernel());
    let line = complaint(place.fetch(&server.url, ONE).env("PATH", place.0.path()));
    assert!(line.contains("needs curl") && line.contains("tables import"), "{line}");
}

/// The environment chooses the cache, so this test runs itself again as the library's user.
#[test]
fn the_library_finds_what_the_command_has_compiled() {
    const EXPECTED: &str = "TEST_EXPECTED_ANSWER";
    if let Ok(expected) = std::env::var(EXPECTED) {
        let answer = match Tables::default().of(&TWO.parse::<Model>().unwrap()) {
            Ok(table) => table.origin().to_owned(),
            Err(lack) => lack.to_string(),
        };
        return assert!(answer.contains(&expected), "{answer}");
    }
    let place = Place::new();
    let library_says = |expected: &str| {
        let mut again = place.command(std::env::current_exe().unwrap());
        let report = success(again.arg("the_library_finds").env(EXPECTED, expected));
        assert!(report.contains("1 passed"), "{report}");
    };
    library_says("run `cyclometer tables fetch`");
    // As if the cache had been restored from a machine with another CPU.
    success(&mut place.cyclometer(&["tables", "import", &place.0.file("kernel"), "--cpu", ONE]));
    library_says("`cyclometer tables` compiles it");
    place.status(&[TWO]);
    library_says("two v1");
}

#[cfg(target_os = "linux")]
#[test]
fn stat_reads_tables_only_for_a_name_that_needs_them() {
    let place = Place::new();
    let rows: String =
        Model::of_this_machine().iter().map(|model| format!("{model},v1,one,core\n")).collect();
    place.write("x86/mapfile.csv", &rows);
    let x86 = place.0.file(&format!("kernel/{ARCH}/x86"));
    let stat = |arguments: &[&str]| {
        let output = place.cyclometer(&["stat"]).args(arguments).args(["--", "true"]).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    let (works, report) = stat(&["-e", "second"]);
    assert!(!works && report.contains("tables fetch"), "{report}");
    assert!(stat(&["-e", "SECOND", "--tables", &x86]).0);
    success(&mut place.cyclometer(&["tables", "import", &x86]));
    assert!(stat(&["-e", "second"]).0);
    fs::write(place.0.file("cache/tables/current"), "?").unwrap();
    assert!(stat(&["-e", "instructions,page-faults"]).0);
    let (works, report) = stat(&["-e", "second"]);
    assert!(!works && report.contains("current: it is damaged"), "{report}");
}
