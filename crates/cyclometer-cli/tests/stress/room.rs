//! A directory in which commands run, with what they print and their temporary files beside it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use cyclometer_testkit::Scratch;
use cyclometer_testkit::aftermath::{after_setup, assert_no_process_stays_in, await_end, names_in};
use serde_json::Value;

use crate::program::{self, Ran};

pub(crate) struct Room(Scratch);

impl Room {
    pub(crate) fn new() -> Self {
        let scratch = Scratch::new();
        for name in ["room", "temporary"] {
            fs::create_dir(scratch.file(name)).unwrap();
        }
        Self(scratch)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("room").join(name)
    }

    pub(crate) fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(self.path("")).stdin(Stdio::null());
        command.env("TMPDIR", self.0.file("temporary")).env("CYCLOMETER_CACHE_DIR", self.0.file("cache"))
    }

    /// cyclometer, after the shell's `setup`. `line` is split at spaces.
    pub(crate) fn command(&self, setup: &str, line: &str) -> Command {
        let mut command = after_setup(setup, &program::path());
        self.enter(&mut command).args(line.split_whitespace());
        command
    }

    /// In a process group of its own, as a shell would.
    pub(crate) fn start(&self, command: &mut Command) -> Child {
        let file = |name| File::create(self.0.file(name)).unwrap();
        command.process_group(0).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap()
    }

    /// What has been printed so far to `stdout` or `stderr`.
    pub(crate) fn printed(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.file(name)).unwrap()).into_owned()
    }

    /// Waits for the end of it and of all that it started.
    #[track_caller]
    pub(crate) fn finish(&self, mut child: Child) -> Ran {
        let code = await_end(&mut child).code();
        assert_no_process_stays_in(self.0.path());
        let ran = Ran { code, stdout: self.printed("stdout"), stderr: self.printed("stderr") };
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
        ran
    }

    #[track_caller]
    pub(crate) fn run(&self, command: &mut Command) -> Ran {
        self.finish(self.start(command))
    }

    /// Those in the room and in the temporary directory.
    pub(crate) fn names(&self) -> Vec<String> {
        [names_in(&self.path("")), names_in(Path::new(&self.0.file("temporary")))].concat()
    }

    pub(crate) fn files(&self) -> Vec<(String, Option<Vec<u8>>)> {
        self.names().into_iter().map(|name| (name.clone(), fs::read(self.path(&name)).ok())).collect()
    }

    #[track_caller]
    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }
}
