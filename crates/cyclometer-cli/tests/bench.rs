//! `cyclometer bench` in a stock crate: one with a library, whose libtest harness rejects our flags.

// The tests run the host's cargo.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::process::{Command, Output};

use cyclometer::table::Model;
use cyclometer_testkit::{Scratch, assert_matches_schema};
use serde_json::Value;

fn bench(scratch: &Scratch, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cyclometer"));
    command.arg("bench").args(line.split(' ')).current_dir(scratch.path());
    command.env("CYCLOMETER_CACHE_DIR", scratch.file("cache"));
    command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/stock")).output().unwrap()
}

fn stock_crate() -> Scratch {
    let scratch = Scratch::new();
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/../cyclometer-bench");
    let mut manifest = format!(
        "[package]\nname = 'stock'\nedition = '2024'\n[dev-dependencies]\ncyclometer-bench.path = '{harness}'\n"
    );
    manifest += &format!(
        "criterion = {{ package = 'cyclometer-criterion', path = '{harness}/../cyclometer-criterion' }}\n"
    );
    let ported =
        "fn all(c: &mut criterion::Criterion) { c.bench_function(\"double\", |b| b.iter(|| 2 * 2)); }
        criterion::criterion_group!(group, all); criterion::criterion_main!(group);";
    let suite = |cases: &str| {
        format!(
            "fn main() -> std::process::ExitCode {{ let mut suite = cyclometer_bench::Suite::from_args(); {cases} suite.run() }}"
        )
    };
    // Large enough that the allocator maps it anew each time.
    let fill = "suite.bench(\"fill\", || { let mut all = vec![0_u8; 64 << 20]; for page in all.chunks_mut(4096) { page[0] = 1 } });";
    let spin = "suite.bench(\"spin\", || (0..10_000).fold(0, u32::max));";
    let targets = [
        (
            "first",
            suite(&format!("suite.bench(\"sum\", || 1 + 1); suite.bench(\"broken\", || panic!()); {spin}")),
        ),
        ("second", suite(&format!("suite.bench(\"sum\", || print!(\"noise\")); {fill}"))),
        ("third", ported.to_owned()),
        ("foreign", "fn main() { std::process::exit(9) }".to_owned()),
    ];
    for directory in ["src", "benches"] {
        fs::create_dir(scratch.file(directory)).unwrap();
    }
    for (name, code) in targets {
        manifest += &format!("[[bench]]\nname = '{name}'\nharness = false\n");
        fs::write(scratch.file(&format!("benches/{name}.rs")), code).unwrap();
    }
    fs::write(scratch.file("src/lib.rs"), "").unwrap();
    fs::write(scratch.file("Cargo.toml"), manifest).unwrap();
    scratch
}

#[test]
fn harness_flags_reach_every_bench_target_and_the_documents_are_joined() {
    let scratch = stock_crate();
    let quickly = "--samples 2 --profile dev --offline --instructions off --iterations 1 --warm-up 0";
    let output = bench(&scratch, &format!("{quickly} --json - --csv out.csv --bencher out.bmf"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert!(stderr.contains("skipping foreign"), "{stderr}");
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_matches_schema("bench", &document);
    let rows = document["benchmarks"].as_array().unwrap().iter();
    let rows: Vec<String> =
        rows.map(|row| format!("{} {}", row["target"], row["name"]).replace('"', "")).collect();
    assert_eq!(
        rows,
        ["first sum", "first broken", "first spin", "second sum", "second fill", "third double"]
    );
    let csv = fs::read_to_string(scratch.file("out.csv")).unwrap();
    assert_eq!((csv.matches("name,kind").count(), csv.matches("sum,benchmark,time,").count()), (1, 2));
    assert!(fs::read_to_string(scratch.file("out.bmf")).unwrap().contains("\"second/sum\""));

    assert_eq!(bench(&scratch, &format!("--bench first {quickly} -- sum")).status.code(), Some(0));
    let output = bench(&scratch, &format!("--bench first {quickly} --profile spin --json - --html out.html"));
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_matches_schema("bench", &document);
    let hottest = &document["benchmarks"][0]["profile"]["hot_spots"]["lines"][0];
    assert_eq!(hottest["file"], "benches/first.rs", "{}", String::from_utf8_lossy(&output.stderr));
    assert!(fs::read_to_string(scratch.file("out.html")).unwrap().contains("benches/first.rs"));
    let output = bench(&scratch, &format!("--bench second {quickly} --memory fill --json -"));
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_matches_schema("bench", &document);
    let memory = &document["benchmarks"][0]["memory"];
    let lines = memory["accesses"]["lines"].as_array().unwrap_or_else(|| panic!("{memory:#}"));
    assert!(
        lines
            .iter()
            .any(|line| line["file"].as_str().is_some_and(|file| file.ends_with("benches/second.rs"))),
        "{memory:#}"
    );
    assert_eq!(bench(&scratch, &format!("--bench third {quickly} --noplot")).status.code(), Some(0));
    assert_eq!(bench(&scratch, &format!("{quickly} --nonsense")).status.code(), Some(2));
    assert_eq!(bench(&scratch, &format!("{quickly} -e no-such-event")).status.code(), Some(2));
    a_tables_metric_is_a_column(&scratch, quickly);
}

/// It shares the build of the stock crate. The table is synthetic, and needs no PMU.
fn a_tables_metric_is_a_column(scratch: &Scratch, quickly: &str) {
    fs::create_dir_all(scratch.file("vendor/own")).unwrap();
    let row = format!("{},v1,own,core", Model::of_this_machine()[0]);
    fs::write(scratch.file("vendor/mapfile.csv"), row).unwrap();
    let metrics = r#"[{"MetricName": "seven", "MetricExpr": "7 + 0 * faults", "MetricGroup": "Odd"}]"#;
    fs::write(scratch.file("vendor/own/metrics.json"), metrics).unwrap();
    let output = bench(scratch, &format!("--bench second {quickly} --tables vendor -M ODD --json -"));
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    let reading = &document["benchmarks"][0]["readings"][0];
    assert!(reading["name"] == "seven" && reading["value"] == 7, "{document:#}");
}

#[test]
fn a_bad_option_is_one_line_before_any_build() {
    for line in
        ["--samples 0", "--json missing/out.json", "-p", "--explain", "--no-run", "--json a --csv ./a"]
    {
        let output = bench(&Scratch::new(), line);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), stderr.lines().count()), (Some(2), 1), "{line}: {stderr}");
    }
}
