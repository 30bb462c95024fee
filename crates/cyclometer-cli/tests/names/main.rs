//! `cyclometer list` and `cyclometer plan`, and vendors' names in the other commands.

mod kpep;
mod other_cpus;
#[path = "../program/mod.rs"]
mod program;
mod this_machine;

use std::fs;
use std::process::Command;

use cyclometer_testkit::Scratch;
use program::{Ran, cyclometer, run};
use serde_json::{Value, json};

/// Synthetic tables in Linux's layout, and a cache in which nothing is installed.
struct Tree(Scratch);

impl Tree {
    /// Each row has the pattern of an id, and the entries of its table.
    fn new(architecture: &str, rows: &[(&str, Value)]) -> Self {
        let scratch = Scratch::new();
        let directory = scratch.path().join("tree/arch").join(architecture);
        let mut mapfile = "Family-model,Version,Filename,EventType\n".to_owned();
        for (index, (pattern, entries)) in rows.iter().enumerate() {
            mapfile += &format!("{pattern},v1,chip{index},core\n");
            fs::create_dir_all(directory.join(format!("chip{index}"))).unwrap();
            fs::write(directory.join(format!("chip{index}/events.json")), entries.to_string()).unwrap();
        }
        fs::write(directory.join("mapfile.csv"), mapfile).unwrap();
        Self(scratch)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = cyclometer(line);
        command.current_dir(self.0.path()).env("CYCLOMETER_CACHE_DIR", self.0.file("cache"));
        command
    }

    fn without_tables(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    fn run(&self, line: &str) -> Ran {
        let (command, rest) = line.split_once(' ').unwrap();
        self.without_tables(&format!("{command} --tables tree {rest}"))
    }
}

/// The given keys of each object in `list`.
fn fields(list: &Value, keys: &[&str]) -> Value {
    let row = |entry: &Value| json!(keys.iter().map(|key| &entry[key]).collect::<Vec<_>>());
    list.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_refused(ran: &Ran, words: &str) {
    assert_eq!(
        (ran.code, ran.stdout.as_str(), ran.stderr.lines().count()),
        (Some(2), "", 1),
        "{}",
        ran.stderr
    );
    assert!(ran.stderr.contains(words), "{}", ran.stderr);
}
