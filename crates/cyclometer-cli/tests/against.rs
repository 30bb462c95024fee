//! `cyclometer bench --against` and `compare --bench`, with the real git and cargo.
//!
//! The benchmarks are judged by page faults or instructions, which no load on the machine changes. They are in
//! one long test, since each target directory costs two builds of the harness.

// The tests run the host's cargo.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod program;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer_testkit::{Scratch, assert_matches_schema, has_tool};
use program::{Ran, cyclometer, named, run};
use serde_json::Value;

const HARNESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cyclometer-bench");

/// Kept between test runs, so that the harness is not built twice each time.
const LASTING_TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/against");

/// A repository with its workspace in a subdirectory, and a crate beside the repository.
struct Project(Scratch);

impl Project {
    fn new() -> Self {
        let project = Self(Scratch::new());
        project.write("repository/.gitignore", "target\nCargo.lock\n");
        project.write("repository/rust/.keep", "");
        project.git("repository", "init -q");
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn git(&self, directory: &str, line: &str) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(line.split(' '));
        let ran = run(git.current_dir(self.0.file(directory)));
        assert_eq!(ran.code, Some(0), "git {line}: {}", ran.stderr);
        ran.stdout
    }

    fn commit(&self, directory: &str, tag: &str) {
        for line in ["add -A", "commit -q -m change", &format!("tag {tag}")] {
            self.git(directory, line);
        }
    }

    fn package(&self, directory: &str, rest: &str, library: &str) {
        let name = directory.rsplit('/').next().unwrap();
        self.write(
            &format!("{directory}/Cargo.toml"),
            &format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}"),
        );
        self.write(&format!("{directory}/src/lib.rs"), library);
    }

    fn bench(&self, directory: &str, line: &str) -> Command {
        let mut command = cyclometer(&format!("bench --profile dev --offline {line}"));
        command.env_remove("RUSTFLAGS").env("CARGO_TERM_COLOR", "never").env("CARGO_INCREMENTAL", "0");
        command.env_remove("CARGO_TARGET_DIR").current_dir(self.0.file(directory));
        command
    }

    /// Every file but the generated lock file, git's own included, with its time and content.
    fn state(&self) -> Vec<(PathBuf, std::time::SystemTime, Vec<u8>)> {
        let (mut state, mut pending) = (Vec::new(), vec![self.0.path().join("repository")]);
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                _ if path.ends_with("Cargo.lock") => {}
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => state.push((
                    path.clone(),
                    path.metadata().unwrap().modified().unwrap(),
                    fs::read(path).unwrap(),
                )),
            }
        }
        state.sort();
        state
    }
}

fn bench_target(name: &str) -> String {
    format!("[[bench]]\nname = '{name}'\nharness = false\n")
}

/// Its one benchmark touches as many fresh pages as `pages` comes to.
fn suite(pages: &str) -> String {
    format!(
        "fn main() -> std::process::ExitCode {{
            let mut suite = cyclometer_bench::Suite::from_args();
            let pages: usize = {pages};
            let cpus = std::thread::available_parallelism().unwrap().get();
            assert!(cpus == 1 || std::env::var_os(\"IS_PINNED\").is_none());
            suite.bench(\"touch\", move || {{
                let mut memory = vec![0_u8; 64 << 20];
                (0..pages).for_each(|page| memory[page << 21] = 1);
                memory
            }});
            suite.run()
        }}"
    )
}

fn outcomes(document: &Value) -> Vec<String> {
    let outcome = |row: &Value| {
        let key = if row["status"] == "compared" { "verdict" } else { "status" };
        format!("{} {}", row["name"], row[key]).replace('"', "")
    };
    let mut outcomes: Vec<String> = document["results"].as_array().unwrap().iter().map(outcome).collect();
    outcomes.sort();
    outcomes
}

fn executable(target: &Path, name: &str) -> PathBuf {
    let files = fs::read_dir(target.join("debug/deps")).unwrap().map(|entry| entry.unwrap().path());
    let is_it = |file: &PathBuf| {
        file.extension().is_none() && file.to_str().unwrap().contains(&format!("/deps/{name}-"))
    };
    files.filter(is_it).max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap()
}

#[test]
fn a_workspace_is_compared_with_its_history_and_left_as_it_was() {
    if !has_tool("git") {
        return;
    }
    let (project, here) = (Project::new(), "repository/rust");
    project.package("beside", "", "pub const PAGES: usize = 1;");
    project.write("module/pages.rs", "1");
    project.git("module", "init -q");
    project.commit("module", "one");
    project.git("repository", "submodule -q add ../module module");
    project.write("repository/rust/Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['app', 'ot*']\n");
    let harness = format!("[dev-dependencies]\ncyclometer-bench.path = '{HARNESS}'\n");
    let manifest = |second: &str| {
        format!(
            "[features]\nextra = []\n[dependencies]\nbeside.path = '../../../beside'\n{harness}{}{}{}required-features = ['extra']\n",
            bench_target("kept"),
            bench_target(second),
            bench_target("optional"),
        )
    };
    let library = |own: usize| {
        format!("pub const PAGES: usize = {own} + beside::PAGES + include!(\"../../../module/pages.rs\");")
    };
    let from_surroundings =
        "app::PAGES + std::fs::read(\"data\").unwrap().len() + std::env::var(\"EXTRA\").unwrap().len()";
    project.package("repository/rust/app", &manifest("old"), &library(1));
    project.package("repository/rust/other", "", "");
    project.write("repository/rust/app/data", "x");
    project.write("repository/.cargo/config.toml", "[env]\nEXTRA = 'x'\n");
    project.write("repository/rust/app/benches/kept.rs", &suite(from_surroundings));
    project.write("repository/rust/app/benches/old.rs", &suite("1"));
    project.write("repository/rust/app/benches/optional.rs", "not Rust");
    project.commit("repository", "five");
    project.write("repository/rust/app/src/lib.rs", &library(3));
    project.commit("repository", "seven");

    // Each way in which the sides can differ adds its own number of pages.
    project.write("repository/module/pages.rs", "2");
    project.write("repository/rust/app/data", "xxx");
    project.write("repository/.cargo/config.toml", "[env]\nEXTRA = 'xxxxx'\n");
    project.package("repository/rust/app", &manifest("new"), &library(9));
    fs::rename(
        project.0.file("repository/rust/app/benches/old.rs"),
        project.0.file("repository/rust/app/benches/new.rs"),
    )
    .unwrap();
    project.package("repository/rust/other-new", "", "");
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        let name = format!("repository/.git/hooks/{hook}");
        project.write(&name, &format!("#!/bin/sh\ntouch {}", project.0.file("repository/hook-ran")));
        fs::set_permissions(project.0.file(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let before = project.state();

    let bench = |directory: &str, line: &str| {
        run(project.bench(directory, line).args(["--target-dir", LASTING_TARGET]))
    };
    let judged = "--metric page-faults --instructions off --json - --no-explain";
    let added_pages = |ran: &Ran, name: &str| {
        let faults = named(&ran.json()["results"], name)["metrics"].as_array().unwrap().clone();
        let faults = faults.iter().find(|figure| figure["metric"] == "page-faults").unwrap();
        (faults["candidate"]["value"].as_f64().unwrap() - faults["baseline"]["value"].as_f64().unwrap())
            .round()
    };
    let ran = bench(here, &format!("--against five {judged} --fail-above 10% --markdown ../../comment.md"));
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_matches_schema("compare", &ran.json());
    assert_eq!(outcomes(&ran.json()), ["kept/touch slower", "new/touch added", "old/touch removed"]);
    assert_eq!(added_pages(&ran, "kept/touch"), 15.0);
    assert!(
        fs::read_to_string(project.0.file("comment.md")).unwrap().contains("different cargo configurations")
    );

    let again =
        bench(here, &format!("--against five {judged} -papp -p other-new --bench kept --bench new --locked"));
    assert!(again.code == Some(0) && !again.stderr.contains("Compiling"), "{}", again.stderr);
    assert_eq!(outcomes(&again.json()), ["kept/touch slower", "new/touch added"]);

    // A file of the same size, with no help from its time.
    let other = bench("repository/rust/app", &format!("--against seven {judged} --bench kept touch"));
    assert!(!other.stderr.contains("Compiling cyclometer"), "{}", other.stderr);
    assert_eq!(added_pages(&other, "touch"), 13.0);
    assert!(project.state() == before, "the repository was changed");

    let target = PathBuf::from(LASTING_TARGET);
    let baseline = target.join("cyclometer/against/build");
    let mut compare = cyclometer("compare --metric page-faults --json - --bench");
    compare.args([executable(&baseline, "kept"), executable(&target, "new")]).args([
        "--instructions",
        "off",
        "--exact",
        "touch",
    ]);
    let ran = run(compare.env("EXTRA", "").current_dir(project.0.file("repository/rust/app")));
    assert_eq!(outcomes(&ran.json()), ["touch faster"]);

    project.git("repository/module", "commit -qam two");
    project.commit("repository", "equal");
    let cpu = program::allowed_cpus().iter().last().unwrap();
    let line = format!("--against equal {judged} --benches --bench kept --fail-above 1% --pin {cpu}");
    let ran = run(project.bench(here, &line).args(["--target-dir", LASTING_TARGET]).env("IS_PINNED", ""));
    assert_eq!((ran.code, outcomes(&ran.json())), (Some(0), vec!["touch same".to_owned()]));
    assert!(
        ran.json()["pin"].is_object() && ran.stderr.contains(&format!("pinned to CPU {cpu}")),
        "{}",
        ran.stderr
    );
    if has_tool("objcopy") {
        let [theirs, ours] = [&baseline, &target].map(|side| {
            let mut objcopy = Command::new("objcopy");
            objcopy.args(["-O", "binary", "-R", ".note.gnu.build-id"]).arg(executable(side, "kept"));
            assert!(objcopy.arg(project.0.file("image")).status().unwrap().success());
            fs::read(project.0.file("image")).unwrap()
        });
        assert!(theirs == ours, "equal sources were laid out differently");
    }
    a_regression_is_put_on_its_line_and_moved_code_is_not(&project, |line| bench(here, line));
}

fn a_regression_is_put_on_its_line_and_moved_code_is_not(project: &Project, bench: impl Fn(&str) -> Ran) {
    let work = |comments: usize, added: &str| {
        let code = format!(
            "fn work() -> u32 {{\n let sum = (0..20).sum();\n {added}\n sum\n}}
            fn main() -> std::process::ExitCode {{
                let mut suite = cyclometer_bench::Suite::from_args();
                suite.bench(\"work\", work);
                suite.run()
            }}"
        );
        project.write("repository/rust/app/benches/kept.rs", &("// Remark.\n".repeat(comments) + &code));
    };
    work(0, "");
    project.commit("repository", "quick");
    let line = "--against quick --bench kept --metric instructions --fail-above 1% --budget 100ms --json -";

    work(20, "");
    let ran = bench(&format!("{line} --explain"));
    assert_eq!((ran.code, &ran.json()["results"][0]["causes"]), (Some(0), &Value::Array(Vec::new())));

    work(20, "let sum = (0..40).fold(sum, u32::max);");
    let ran = bench(&format!("{line} --markdown ../../comment.md"));
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_matches_schema("compare", &ran.json());
    let result = &ran.json()["results"][0];
    let [cause] = &result["causes"].as_array().unwrap()[..] else { panic!("{}", ran.stderr) };
    assert!(cause["file"] == "rust/app/benches/kept.rs" && cause["line"] == 23, "{}", ran.stderr);
    assert!(result["explanation"]["summary"].as_str().unwrap().contains("more instructions"), "{result:#}");
    assert!(fs::read_to_string(project.0.file("comment.md")).unwrap().contains("kept.rs:23"));
}

#[test]
fn help_may_follow_other_words() {
    let ran = run(cyclometer("bench --against HEAD --help").current_dir(Scratch::new().path()));
    assert!(ran.code == Some(0) && ran.stdout.contains("--against <REV>"), "{}", ran.stderr);
}

/// Passes for a bench executable until it is run, and is quick to build.
fn look_alike() -> String {
    format!("fn main() {{ println!({:?}) }}", cyclometer_bench::engine::WORKER_FLAG)
}

#[test]
fn a_revision_that_cannot_serve_says_why() {
    if !has_tool("git") {
        return;
    }
    let project = Project::new();
    project.commit("repository", "empty");
    let manifest = bench_target("only");
    project.package("repository/rust", &manifest, "");
    for (tag, code) in
        [("broken", "fn main() { missing() }"), ("foreign", "fn main() {}"), ("ours", &look_alike())]
    {
        project.write("repository/rust/benches/only.rs", code);
        project.commit("repository", tag);
    }
    // The revisions' lone crate must not be taken for a stray member of this workspace.
    project.package("repository/rust", &format!("{manifest}[workspace]\n"), "");
    project.git("", &format!("clone -q --depth 1 file://{} shallow", project.0.file("repository")));
    project.package("unversioned", "", "");

    let cases = [
        ("repository/rust", "--against broken", "cannot find function `missing`"),
        ("repository/rust", "--against foreign", "in foreign, no bench target uses cyclometer-bench"),
        ("repository/rust", "--against empty", "empty has no \"rust/Cargo.toml\""),
        ("repository/rust", "--against nonsense", "unknown revision \"nonsense\": git says"),
        ("repository/rust", "--against=--all", "unknown revision"),
        ("shallow/rust", "--against HEAD~1", "this clone is shallow"),
        ("unversioned", "--against HEAD", "needs a git repository"),
        ("repository/rust", "--against ours --fail-above 2", "percentage"),
        ("repository/rust", "--against ours --csv out.csv", "no --csv"),
        ("repository/rust", "--against ours --save-baseline=x", "--save-baseline is for a run of one suite"),
        ("repository/rust", "--against ours --profile parse", "--profile is for a run with no comparison"),
        ("repository/rust", "--against ours --list", "--list is for a run of one suite"),
    ];
    for (directory, line, expected) in cases {
        let ran = run(&mut project.bench(directory, line));
        assert!(ran.code == Some(2) && ran.stderr.contains(expected), "{line}: {}", ran.stderr);
    }
}
