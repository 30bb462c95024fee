//! Runs the manual's commands. The parser's unit tests parse them all, those that cannot run here too.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use cyclometer_testkit::{has_tool, wait_until};
use serde_json::{Value, json};

use crate::pages::{self, Page};
use crate::program::{Spawned, allowed_cpus};
use crate::stage::Stage;

/// What a line needs that a test cannot give it, so that it is only parsed.
fn obstacle(page: &Page, line: &str) -> Option<&'static str> {
    let commands = pages::commands(line);
    let own = || commands.iter().flat_map(|words| words.iter().take_while(|word| *word != "--"));
    let has = |any: &[&str]| own().any(|word| any.contains(&word.split('=').next().unwrap()));
    let has_start = |any: &[&str]| own().any(|word| any.iter().any(|start| word.starts_with(start)));
    let is_staged = |words: &Vec<String>| {
        words.first().is_some_and(|program| program == "cyclometer" || program == "mkdir")
            || !(pages::flags_for_the_harness(line).is_empty() || has_start(&["cyclometer-"]))
    };
    let only_reads_tables = has(&["list", "plan", "tables"]);
    let needs = [
        ("the whole machine", has(&["sudo", "--all-cpus", "--cgroup"]) || has_start(&["-a", "-C", "-G"])),
        ("the whole machine", has(&["--cpu"]) && !only_reads_tables),
        ("the whole machine", has(&["top"]) && !has(&["-p"]) && !line.contains(" -- ")),
        ("files outside the stage", has_start(&["/"]) || line.contains("> /")),
        ("macOS or Windows", ["macos.md", "windows.md"].contains(&page.name()) && !only_reads_tables),
        ("macOS or Windows", has(&["--template"]) || (has(&["audit"]) && has(&["-p"]))),
        ("the network", has(&["fetch"])),
        ("another program", !commands.iter().all(is_staged)),
        ("a particular CPU", has(&["--branches", "--ldlat", "--td-level", "performance", "E"])),
        ("a particular CPU", line.contains("tma_")),
        ("a recording of kernel events", has(&["trace"]) && has(&["-i"])),
    ];
    needs.into_iter().find_map(|(need, applies)| applies.then_some(need))
}

fn set(stage: &Stage) {
    stage.add_app("work", "worker");
    stage.add_crate("the hot line");
    // Commands that are compared differ plainly, so that no comparison uses up its budget.
    stage.script("../bin/rg", "exec sleep 1");
    stage.script("../bin/make", r#"case $1 in -j[234]) sleep 1; esac"#);
    stage.script("../bin/sleep", "exec /bin/sleep 0.03");
    let event = |name: &str, code: &str| json!({"EventName": name, "EventCode": code, "Counter": "0,1,2,3"});
    let entries = [
        event("mem_load_retired.l3_miss", "0xd1"),
        event("mem_load_retired.l2_miss", "0xd2"),
        event("cycle_activity.stalls_total", "0xa3"),
        event("offcore_response.demand_data_rd.any_response", "0xb7"),
        event("inst_retired.prec_dist", "0xc1"),
        event("inst_retired.total_cycles_ps", "0xc2"),
    ];
    stage.add_table("GenuineIntel-6-55-4", &json!(entries));
    stage.add_kpep("a14.plist", &["FIXED_CYCLES", "INST_BRANCH", "INST_ALL", "INST_LDST"]);
    stage.prepare("cp app a && tar -cJf linux-6.12.tar.xz linux && cyclometer tables import linux");
}

/// Gives the exit status and all that was printed.
fn perform(stage: &Stage, line: &str) -> (Option<i32>, String) {
    // `old` and `new` are directories on other pages.
    let line = line.replace("'./old data' './new data'", "'rg data' 'true data'");
    let line = line.replace("--pin 2-3", "--pin 2").replace("--pin 2", &format!("--pin {}", allowed_cpus()));
    let spawn = || Spawned(Command::new(stage.path("app")).arg("1000000").spawn().unwrap());
    let mut watched = line.contains("-p 1234").then(spawn);
    let line = watched.iter().fold(line, |line, process| line.replace("1234", &process.0.id().to_string()));
    let log = File::create(stage.path("../log")).unwrap();
    let mut shell = Spawned(stage.shell(&line).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    let printed = || fs::read_to_string(stage.path("../log")).unwrap();
    if watched.is_some() {
        // What watches a process goes on until that ends.
        wait_until("it prints", || !printed().is_empty() || shell.0.try_wait().unwrap().is_some());
        watched.take();
    }
    (shell.0.wait().unwrap().code(), printed())
}

/// The reasons and remedies that `doctor` gives for what this machine lacks.
fn lacks(stage: &Stage) -> Vec<String> {
    let survey = stage.prepare("cyclometer doctor --json -").json();
    let capabilities = survey["capabilities"].as_array().unwrap().iter();
    let measuring = capabilities.filter(|capability| capability["name"] != "event-naming");
    let texts = measuring.flat_map(|capability| [&capability["reason"], &capability["remedy"]]);
    texts.filter_map(Value::as_str).flat_map(|text| text.split("; and ")).map(String::from).collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let Some(stage) = Stage::new().filter(|_| has_tool("xz")) else { return };
    set(&stage);
    let lacks = lacks(&stage);
    let (mut ran, mut refused, mut parsed, mut failures) = (0, 0, Vec::new(), Vec::new());
    for page in pages::all() {
        for line in page.shell_lines() {
            let is_ours = !pages::uses_of_cyclometer(&line).is_empty()
                || !pages::flags_for_the_harness(&line).is_empty();
            match obstacle(&page, &line) {
                Some(need) if is_ours => parsed.push(need),
                Some(_) => {}
                None => {
                    let (code, printed) = perform(&stage, &line);
                    match code {
                        Some(0) => {}
                        Some(1 | 3) if line.contains("--fail-above") && printed.contains("verdict") => {}
                        Some(2 | 125) if lacks.iter().any(|lack| printed.contains(lack)) => refused += 1,
                        _ => {
                            failures.push(format!("{}: {line}\nended with {code:?}:\n{printed}", page.name()))
                        }
                    }
                    ran += 1;
                }
            }
        }
    }
    parsed.sort_unstable();
    let needs = parsed.chunk_by(|a, b| a == b).map(|alike| format!("{} for {}", alike.len(), alike[0]));
    // Written past the test harness, which would swallow `eprintln!`.
    let _ = writeln!(
        std::io::stderr(),
        "the manual: {ran} lines run ({refused} refused for what this machine lacks), {} only parsed: {}",
        parsed.len(),
        needs.collect::<Vec<_>>().join(", ")
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(ran > parsed.len());
}
