//! A directory with stand-ins for all that a user would bring, in which lines of shell are run.

#![allow(dead_code)]

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cyclometer_testkit::{Scratch, has_tool};
use serde_json::Value;

use crate::program::{self, Ran, run};

const HARNESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cyclometer-bench");

/// Kept between test runs, so that the harness is not built twice each time.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/stage");

const BRIEFLY: [(&str, &str); 5] = [
    ("CYCLOMETER_SAMPLES", "3"),
    ("CYCLOMETER_SAMPLE_TIME", "1ms"),
    ("CYCLOMETER_WARM_UP", "0"),
    ("CYCLOMETER_BUDGET", "200ms"),
    ("CYCLOMETER_INSTRUCTIONS", "off"),
];

pub(crate) struct Stage {
    scratch: Scratch,
    /// Cargo would take one stage's crate for another's.
    _sole_use_of_target: File,
}

impl Stage {
    /// An empty one. Without the tools that it needs, this says that the test stops.
    pub(crate) fn new() -> Option<Self> {
        ["git", "bash"].into_iter().all(has_tool).then(|| {
            fs::create_dir_all(TARGET).unwrap();
            let lock = File::create(Path::new(TARGET).join("in-use")).unwrap();
            lock.lock().unwrap();
            let stage = Self { scratch: Scratch::new(), _sole_use_of_target: lock };
            for directory in ["home", "bin", "work"] {
                fs::create_dir(stage.scratch.file(directory)).unwrap();
            }
            std::os::unix::fs::symlink(program::path(), stage.path("../bin/cyclometer")).unwrap();
            stage
        })
    }

    /// Within the working directory. Beside that are `home`, and `bin`, which leads `PATH`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Of the user's home it sees only the toolchain, and the crates that cargo already has.
    pub(crate) fn shell(&self, line: &str) -> Command {
        let mut command =
            if line.contains("cyclometer trace") { with_tracefs("bash") } else { Command::new("bash") };
        command.args(["-c", line]).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            let at_home = || std::env::home_dir().unwrap_or_default().join(usual).into();
            command.env(name, std::env::var_os(name).unwrap_or_else(at_home));
        }
        command.envs(std::env::vars_os().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
        command.env("PATH", format!("{}:{}", self.scratch.file("bin"), std::env::var("PATH").unwrap()));
        command.env("HOME", self.scratch.file("home")).env("CARGO_TARGET_DIR", TARGET).envs(BRIEFLY);
        command.env("CARGO_NET_OFFLINE", "true").env("CARGO_INCREMENTAL", "0");
        command
    }

    #[track_caller]
    pub(crate) fn prepare(&self, line: &str) -> Ran {
        let ran = run(&mut self.shell(line));
        assert_eq!(ran.code, Some(0), "{line}\n{}", ran.stderr);
        ran
    }

    /// Builds `./app` from a source file, with its hot function and a remark on its hot line all called `name`.
    pub(crate) fn add_app(&self, name: &str, thread: &str) {
        let file = format!("{}.rs", name.replace('/', ""));
        self.write(&file, &with_remark(include_str!("app.rs"), name));
        let mut rustc = self.shell(r#"rustc --edition 2024 -g --crate-name app -o app "./$FILE""#);
        let ran = run(rustc.envs([("NAME", name), ("THREAD", thread), ("FILE", &file)]));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    }

    /// The package `parser`, with the bench target `parse`, in a repository whose last commit made it slower.
    /// `old/words` and `new/words` are its bench executables from before and after.
    pub(crate) fn add_crate(&self, remark: &str) {
        let manifest = format!(
            "[workspace]\n[package]\nname = 'parser'\nedition = '2024'\n\
             [dependencies]\ncyclometer-bench.path = '{HARNESS}'\n\
             [[bench]]\nname = 'parse'\nharness = false\n[lib]\nbench = false\n\
             [lints.rust]\ntext_direction_codepoint_in_comment = 'allow'\n\
             [profile.bench]\nopt-level = 0\ndebug = 'line-tables-only'\n"
        );
        self.write("Cargo.toml", &manifest);
        self.write("src/lib.rs", "// TODO\npub const PAGE_SIZE: usize = 4096;\n");
        self.prepare("git init -q && git symbolic-ref HEAD refs/heads/main");
        for (side, length) in [("old", "1_000"), ("new", "3_000")] {
            let source = with_remark(include_str!("suite.rs"), remark).replace("LENGTH", length);
            self.write("benches/parse.rs", &source);
            let messages = self.prepare("cargo bench --no-run --message-format json").stdout;
            let executable = |line: &str| {
                Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.to_owned())
            };
            fs::create_dir(self.path(side)).unwrap();
            fs::copy(messages.lines().find_map(executable).unwrap(), self.path(side).join("words")).unwrap();
            self.prepare("git add Cargo.* src benches");
            self.prepare("git -c user.name=test -c user.email=test@example.invalid commit -qm change");
        }
        self.prepare("git update-ref refs/remotes/origin/main HEAD");
    }

    /// A synthetic table for `cpu` in Linux's layout, under `linux`.
    pub(crate) fn add_table(&self, cpu: &str, entries: &Value) {
        let directory = "linux/tools/perf/pmu-events/arch/x86";
        let mapfile = format!("Family-model,Version,Filename,EventType\n{cpu},v1,chip,core\n");
        self.write(&format!("{directory}/mapfile.csv"), &mapfile);
        self.write(&format!("{directory}/chip/events.json"), &entries.to_string());
    }

    /// A synthetic table of Apple's, in which each event has its name as its description.
    pub(crate) fn add_kpep(&self, file: &str, names: &[&str]) {
        let event = |(index, name): (usize, &&str)| {
            let name: String = name.chars().map(|letter| format!("&#{};", u32::from(letter))).collect();
            format!(
                "<key>{name}</key><dict><key>number</key><integer>{index}</integer>\
                 <key>description</key><string>{name}</string></dict>"
            )
        };
        let events: String = names.iter().enumerate().map(event).collect();
        let table = format!(
            "<?xml version=\"1.0\"?><plist version=\"1.0\"><dict><key>name</key><string>tiny</string>\
             <key>system</key><dict><key>cpu</key><dict><key>architecture</key><string>arm64</string>\
             <key>fixed_counters</key><integer>3</integer><key>config_counters</key><integer>1020</integer>\
             <key>events</key><dict>{events}</dict></dict></dict></dict></plist>"
        );
        self.write(file, &table);
    }
}

/// Where tracefs is not mounted, root can mount it for one program alone.
fn with_tracefs(program: &str) -> Command {
    let mounting = |program: &str| {
        let mut command = Command::new("unshare");
        command.args([
            "-m",
            "sh",
            "-c",
            r#"mount -t tracefs nodev /sys/kernel/tracing && exec "$@""#,
            "sh",
            program,
        ]);
        command
    };
    let is_mounted = fs::exists("/sys/kernel/tracing/events").unwrap_or(true);
    let helps = !is_mounted && mounting("true").output().is_ok_and(|output| output.status.success());
    if helps { mounting(program) } else { Command::new(program) }
}

fn with_remark(source: &str, remark: &str) -> String {
    source.replace("REMARK", &remark.replace(['\r', '\n'], " "))
}
