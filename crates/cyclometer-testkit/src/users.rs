//! Running as an ordinary user, from tests that run as root.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::Scratch;

/// The user and group id of an ordinary user that every system has.
pub const NOBODY: u32 = 65534;

/// Whether the tests run as root.
pub fn is_root() -> bool {
    fs::metadata(Scratch::new().path()).is_ok_and(|own_directory| own_directory.uid() == 0)
}

/// A command that runs `program` as [`NOBODY`], from a copy in `scratch`, since that user may not be
/// able to reach the original.
pub fn as_nobody(program: &Path, scratch: &Scratch) -> Command {
    let copy = scratch.path().join(program.file_name().expect("a program has a name"));
    // A file that this process wrote could still be open in another thread's fork, and so not run.
    assert!(Command::new("cp").arg(program).arg(&copy).status().is_ok_and(|status| status.success()));
    for path in [scratch.path(), &copy] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("we own the copy");
    }
    let mut command = Command::new(copy);
    command.uid(NOBODY).gid(NOBODY).current_dir(scratch.path()).env("TMPDIR", "/tmp");
    command
}

/// Runs the tests of this executable whose names hold `filter` again, as [`NOBODY`].
///
/// # Panics
/// If any fails, or none matches.
pub fn pass_as_nobody(filter: &str) {
    let scratch = Scratch::new();
    let tests = std::env::current_exe().expect("the test executable has a path");
    pass_again(as_nobody(&tests, &scratch), filter);
}

/// `tests` runs this executable.
pub(crate) fn pass_again(mut tests: Command, filter: &str) {
    let output = tests.args([filter, "--test-threads=1"]).output().expect("the tests run again");
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && !report.contains("ok. 0 passed"), "{tests:?}:\n{report}{errors}");
}
