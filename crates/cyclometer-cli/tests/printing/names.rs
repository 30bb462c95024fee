//! One hostile name, as everything that can be named, through each form of each command's output.

use std::fs;

use cyclometer::{Feature, Status, Survey};
use cyclometer_testkit::lacks_hardware;
use serde_json::{Value, json};

use crate::program::run;
use crate::stage::Stage;

const NAME: &str = "=cmd()<b>|`x`\"'</script>]]>[l](u)\x1b[2J\u{9b}\u{202e}\u{2028}\r\nFORGED";
/// The kernel keeps 15 bytes.
const THREAD: &str = "=<b>\x1b[J\nFORGED";

/// What is wrong with `text`, as the content of a file with this extension.
fn leak(extension: &str, text: &str) -> Option<String> {
    let is_obeyed = |letter: char| {
        (letter.is_control() && !"\n\t".contains(letter)) || "\u{202e}\u{2028}".contains(letter)
    };
    let mut is_fenced = false;
    let is_wrong = |line: &&str| match extension {
        _ if line.contains(is_obeyed) => true,
        // A quoted field may hold a line break.
        "csv" => {
            line.starts_with('=')
                || [",=", ",\"="].iter().any(|start| line.contains(start))
                || line.starts_with("\"=")
        }
        _ if line.starts_with("FORGED") => true,
        "html" | "svg" => line.contains("<b>") || line.contains("</script>]]>"),
        "md" => {
            is_fenced ^= line.starts_with("```");
            let is_code = is_fenced || line.starts_with("    ");
            !is_code && ["<b>", ">|", "`x`", "[l](u)"].iter().any(|markup| line.contains(markup))
        }
        _ => false,
    };
    let damage =
        ["json", "sarif", "bmf"].contains(&extension).then(|| serde_json::from_str::<Value>(text).err());
    text.split('\n')
        .find(is_wrong)
        .map(|line| format!("{:.400}", format!("{line:?}")))
        .or(damage.flatten().map(|it| it.to_string()))
}

/// Runs each line, in which `$NAME` is the name. `@json` stands for `--json out/N.json`, and so on.
#[track_caller]
fn assert_stays_text(stage: &Stage, lines: &[&str]) {
    let mut failures = Vec::new();
    for line in lines {
        let _ = fs::remove_dir_all(stage.path("out"));
        fs::create_dir(stage.path("out")).unwrap();
        let expand = |word: &str| match word.strip_prefix('@') {
            Some("md") => "--markdown out/it.md".to_owned(),
            Some("bmf") => "--bencher out/it.bmf".to_owned(),
            Some(form) => format!("--{form} out/it.{form}"),
            None => word.to_owned(),
        };
        let expanded: Vec<String> = line.split(' ').map(expand).collect();
        let ran = run(stage.shell(&expanded.join(" ")).env("NAME", NAME).env("FILE", NAME.replace('/', "")));
        let mut outputs = vec![("text".to_owned(), ran.stdout + &ran.stderr)];
        for file in fs::read_dir(stage.path("out")).unwrap().map(|entry| entry.unwrap().path()) {
            let extension = file.extension().unwrap().to_str().unwrap().to_owned();
            outputs.push((extension, fs::read_to_string(file).unwrap()));
        }
        let has_all = outputs.len() > line.matches('@').count() + line.matches("out/").count();
        if !has_all
            || !outputs
                .iter()
                .any(|(_, text)| text.to_uppercase().contains("FORGED") || text.contains("cmd()"))
        {
            failures.push(format!("{line}\n  lacks an output, or never shows the name:\n{}", outputs[0].1));
        }
        for (extension, text) in &outputs {
            failures.extend(leak(extension, text).map(|leak| format!("{line}\n  in {extension}: {leak}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn can_sample() -> bool {
    let can =
        Survey::take().status(Feature::IpSampling).is_some_and(|status| !matches!(status, Status::No(_)));
    if !can {
        lacks_hardware("sampling is closed to this user");
    }
    can
}

#[test]
fn the_check_finds_the_name_where_it_is_not_escaped() {
    for (extension, text) in [
        ("text", NAME),
        ("text", "a\nFORGED"),
        ("csv", "a,=b"),
        ("md", "| <b> |"),
        ("svg", "<b>"),
        ("json", "{"),
    ] {
        assert!(leak(extension, text).is_some(), "{extension}");
    }
}

#[test]
fn as_a_command_a_thread_a_symbol_a_path_and_a_source_line() {
    let Some(stage) = Stage::new().filter(|_| can_sample()) else { return };
    stage.add_app(NAME, THREAD);
    assert_stays_text(
        &stage,
        &[
            r#"cp app "$FILE" && cyclometer stat @json @csv @openmetrics -- "./$FILE""#,
            r#"cyclometer stat -x , -o out/it.csv @json -- true "$NAME""#,
            r#"cyclometer stat -- "$NAME""#,
            r#"cyclometer top -f -I 50 @json -- "./$FILE" 20"#,
            r#""./$FILE" 100000 & until grep -q FORGED /proc/$!/task/*/comm; do sleep 0.01; done
            cyclometer stat -p $! --per-thread --timeout 50 @json @csv @openmetrics ; kill $!"#,
            r#"cyclometer compare --runs 3 -n "$NAME" -n "other $NAME" @json @md @html true 'true again'"#,
            r#"cyclometer compare --runs 3 -L "v" "$NAME,b" --shell @json @md @html ': # {v}' -i"#,
            r#"cyclometer compare --explain --runs 12 --metric page-faults @json @md @html './app 1' './app 5'"#,
            r#"cyclometer record -o "$FILE.data" @json -- "./$FILE" 10 && cp "./$FILE.data" perf.data"#,
            r#"cyclometer report -v @json @html "./$FILE.data""#,
            "cyclometer report --sort line",
            "cyclometer report --sort module",
            "cyclometer report --sort thread",
            "cyclometer report --tree",
            "cyclometer report --inverted",
            "cyclometer report --annotate",
            "cyclometer report --callers cmd",
            r#"cyclometer report --callers "no $NAME""#,
            r#"cyclometer report -e "$NAME""#,
            "cyclometer report --format folded",
            "cyclometer report -o out/it.svg",
            "cyclometer report --format firefox -o out/it.json",
            r#"cyclometer record -o less.data -- "./$FILE" && cyclometer diff @json @html less.data "./$FILE.data""#,
            r#"cyclometer mem record -o mem.data -- "./$FILE" && cyclometer mem report @json mem.data"#,
            "cyclometer mem report --dump @json mem.data",
            r#"cyclometer mem record --watch "$NAME" -- ./app"#,
            r#"cyclometer trace -i "./$FILE.data""#,
            "cyclometer audit --profile perf.data @json @md",
            r#"mv "./$FILE" gone && cyclometer report -v @json @html --sort module && rm -r ../home/.cache && cyclometer report -v"#,
        ],
    );
}

#[test]
fn as_a_traced_thread_and_a_field() {
    let Some(stage) = Stage::new() else { return };
    if run(&mut stage.shell("cyclometer trace -- true")).code != Some(0) {
        return lacks_hardware("tracepoints are closed to this user");
    }
    stage.add_app(NAME, THREAD);
    assert_stays_text(
        &stage,
        &[
            "cyclometer trace @json --timeline out/timeline.json -- ./app",
            r#"cp app "./$FILE" && cyclometer trace -e 'sched:sched_process_*' @json -- "./$FILE""#,
        ],
    );
}

#[test]
fn as_a_benchmark_a_label_a_unit_and_a_message() {
    let Some(stage) = Stage::new().filter(|_| can_sample()) else { return };
    stage.add_crate(NAME);
    assert_stays_text(
        &stage,
        &[
            "new/words --list",
            "new/words --list-labels",
            "new/words --test",
            "new/words --bench --metrics all @json @csv @md @html @bmf",
            r#"new/words --bench --group-by "$NAME" @md"#,
            "old/words --save-baseline saved/ ; new/words --baseline saved/ @json @md @html",
            "cyclometer compare --bench old/words new/words @json @md @html",
            "cyclometer bench --profile @json @csv @md @html @bmf cmd",
            "cyclometer bench --against HEAD^1 @json @md @html cmd",
            r#"git tag 'FORGED<b>|`x`' && cyclometer bench --against 'FORGED<b>|`x`' --no-explain @md numbers"#,
        ],
    );
}

#[test]
fn as_an_event_a_description_and_an_audited_file() {
    let Some(stage) = Stage::new() else { return };
    let entries = json!([
        {"EventName": NAME, "EventCode": "0x1", "BriefDescription": NAME, "PublicDescription": NAME},
        {"EventName": "plain", "EventCode": "0x2", "BriefDescription": NAME, "Errata": NAME, "Unit": NAME},
        {"MetricName": NAME, "MetricExpr": "cycles", "MetricGroup": NAME, "BriefDescription": NAME},
        {"MetricName": "odd", "MetricExpr": NAME, "ScaleUnit": format!("1{NAME}")},
    ]);
    stage.add_table("GenuineIntel-6-55-4", &entries);
    stage.add_kpep("table.plist", &[NAME]);
    let file = NAME.replace('/', "");
    let line = NAME.replace(['\r', '\n'], " ");
    stage.write(
        &format!("src/{file}.c"),
        &format!("#define PAGE_SIZE 4096 // cyclometer: allow({line}) {line}\n"),
    );
    stage.write(
        "sysctl",
        &format!(
            "machdep.cpu.brand_string: {line}\nhw.perflevel0.name: {line}\nhw.perflevel0.physicalcpu: 2\n"
        ),
    );
    assert_stays_text(
        &stage,
        &[
            r#"cp -r linux "./$FILE" && cyclometer tables import "./$FILE" --cpu GenuineIntel-6-55-4 @json"#,
            "cyclometer tables --cpu GenuineIntel-6-55-4 @json",
            "cyclometer list --tables linux --cpu GenuineIntel-6-55-4 @json",
            "cyclometer list --tables linux --cpu GenuineIntel-6-55-4 forged",
            "cyclometer list --tables linux --cpu GenuineIntel-6-55-4 metricgroup",
            r#"cyclometer list "no $NAME""#,
            r#"cyclometer plan --cpu GenuineIntel-6-55-4 -e "$NAME""#,
            "cyclometer plan --cpu GenuineIntel-6-55-4 -e plain @json",
            "cyclometer list --kpep table.plist @json",
            r#"cyclometer stat -M "${NAME#=}" -- true"#,
            r#"cyclometer stat -e "software/config=2,name=$NAME/" -- true"#,
            "cyclometer topo --sysctl sysctl @json",
            "cyclometer audit src @json @md @sarif",
            r#"cyclometer "$NAME""#,
            r#"cyclometer stat --repeat "$NAME" -- true"#,
        ],
    );
}
