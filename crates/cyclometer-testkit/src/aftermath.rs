//! Rough treatment for a program, and what it leaves behind.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use crate::{eventually, kill};

/// The shell's way to allow a process 1 GB of address space.
pub const MEMORY_CAP: &str = "ulimit -v 1000000";

/// A command that runs `program` after the shell's `setup`, such as `ulimit -n 20`, in the same process.
pub fn after_setup(setup: &str, program: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup} && exec \"$0\" \"$@\"")]).arg(program);
    // A script's `cargo test &` hands SIGINT down as ignored, which the programs would respect.
    // SAFETY: `signal` is async-signal-safe.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL)))
    };
    command
}

/// Runs the tests of this executable whose names hold `filter` again, under [`MEMORY_CAP`].
///
/// # Panics
/// If any fails, or none matches.
pub fn pass_under_memory_cap(filter: &str) {
    let tests = std::env::current_exe().expect("the test executable has a path");
    crate::users::pass_again(after_setup(MEMORY_CAP, &tests), filter);
}

/// Sends the signal of this name to `child`, or as a terminal does to the group that it leads.
pub fn signal(child: &Child, name: &str, is_for_group: bool) {
    // A group of nothing but zombies may refuse.
    let _ = kill(name, format!("{}{}", if is_for_group { "-" } else { "" }, child.id()));
}

/// # Panics
/// If `child` does not end.
#[track_caller]
pub fn await_end(child: &mut Child) -> ExitStatus {
    let has_ended = eventually(|| child.try_wait().unwrap().is_some());
    let _ = child.kill();
    let status = child.wait().unwrap();
    assert!(has_ended, "the program did not end");
    status
}

/// The names in a directory, sorted.
pub fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Descendants are known by the working directory that they inherit, which must be the test's own.
///
/// # Panics
/// If some process, running or stopped, stays in `directory`. It is killed first.
#[track_caller]
pub fn assert_no_process_stays_in(directory: &Path) {
    let directory = directory.canonicalize().unwrap();
    let is_there = |id: &String| {
        id.parse::<u32>().is_ok()
            && fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd.starts_with(&directory))
    };
    let survivors = || names_in(Path::new("/proc")).into_iter().filter(is_there).collect::<Vec<_>>();
    if !eventually(|| survivors().is_empty()) {
        let ids = survivors();
        let lines: Vec<_> = ids.iter().map(|id| fs::read_to_string(format!("/proc/{id}/cmdline"))).collect();
        let _ = kill("KILL", ids.join(" "));
        panic!("these lived on: {lines:?}");
    }
}
