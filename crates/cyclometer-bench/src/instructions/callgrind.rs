//! The second rung: a worker under Valgrind's callgrind.
//!
//! The worker zeroes the counts when a span opens and dumps them when it closes, which covers every
//! thread. Dumps go down the same pipe as its replies, so they arrive in order and leave no file.

use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer::{Cause, Reason};

use crate::sys::callgrind::{DUMP_TAG, IS_BUILT};
use crate::worker::{Heard, Program, Worker};

pub(super) const INSTALL: &str = "install valgrind (apt install valgrind)";

pub(super) fn find() -> Result<PathBuf, Reason> {
    if !IS_BUILT {
        return Err(Reason::new(Cause::NotBuilt, "callgrind is used only on Linux on x86-64 and arm64"));
    }
    let directories = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&directories)
        .map(|directory| directory.join("valgrind"))
        .find(|path| path.is_file());
    found.ok_or_else(|| Reason::new(Cause::NotSupported, "valgrind is not installed").with_remedy(INSTALL))
}

pub(super) fn start(valgrind: &Path) -> Result<Worker, Reason> {
    launch(valgrind, &Program::own(), &[], Box::new(|_| ()))
}

/// Takes each line of each span's dump, up to its `totals:`.
type Reader = Box<dyn FnMut(&str) + Send>;

/// A worker under callgrind, which gets these further options.
pub fn under_callgrind(program: &Program, options: &[&str], reader: Reader) -> Result<Worker, Reason> {
    launch(&find()?, program, options, reader)
}

fn launch(
    valgrind: &Path,
    program: &Program,
    options: &[&str],
    mut reader: Reader,
) -> Result<Worker, Reason> {
    let mut command = Command::new(valgrind);
    command.args([
        "--tool=callgrind",
        "--quiet",
        // Options in .valgrindrc or the environment could change what is counted.
        "--command-line-only=yes",
        "--vgdb=no",
        "--read-inline-info=no",
        "--fair-sched=try",
        "--instr-atstart=no",
        "--dump-line=no",
        "--combine-dumps=yes",
        "--callgrind-out-file=/dev/stderr",
    ]);
    // Valgrind would download debug data, which no count needs.
    command.args(options).env_remove("DEBUGINFOD_URLS");
    let mut dumps = Dumps::Outside;
    let listener = move |line: &str| {
        if dumps == Dumps::InSpan {
            reader(line);
        }
        dumps.hear(line)
    };
    Worker::wrapped(command, program, Box::new(listener))
}

/// Where a line stands among callgrind's dumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dumps {
    Outside,
    InSpan,
    /// In a dump that no span asked for, such as the one at exit.
    InOther,
}

impl Dumps {
    fn hear(&mut self, line: &str) -> Heard {
        let line = line.trim_end();
        if line.starts_with("desc: Trigger: ") {
            *self = if line.ends_with(&*DUMP_TAG.to_string_lossy()) { Self::InSpan } else { Self::InOther };
        } else if *self == Self::Outside
            && (line.ends_with("# callgrind format") || line.starts_with("part: "))
        {
            *self = Self::InOther;
        } else if *self == Self::Outside {
            return Heard::Words;
        } else if let Some(total) = line.strip_prefix("totals:") {
            let was_span = std::mem::replace(self, Self::Outside) == Self::InSpan;
            return total.trim().parse().ok().filter(|_| was_span).map_or(Heard::Noise, Heard::Number);
        }
        Heard::Noise
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_total_of_a_span_is_heard() {
        let synthetic = "totals: 1\npart: 1\ndesc: Trigger: Client Request: cyclometer-span\nsummary: 9\n0 9\ntotals: 9\n\
                         part: 2\ndesc: Trigger: Program termination\ntotals: 5\ncrashed";
        let mut dumps = Dumps::Outside;
        let heard: Vec<Heard> =
            synthetic.lines().map(|line| dumps.hear(line)).filter(|heard| *heard != Heard::Noise).collect();
        assert_eq!(heard, [Heard::Words, Heard::Number(9), Heard::Words]);
    }
}
