//! Skips that show. `CYCLOMETER_REQUIRE_TOOLS` turns one for a missing tool into a failure.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Says that the calling test stops for lack of hardware or privilege, which CI cannot install.
pub fn lacks_hardware(what: &str) {
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    // Written past the test harness, which would swallow `eprintln!`.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {what}");
}

/// Says that the calling test stops for lack of a tool.
///
/// # Panics
/// In CI, which installs every tool. Wine cannot start them, so there the same tests' run on Linux counts.
pub fn lacks_tool(what: &str) {
    let is_required = !cfg!(windows) && std::env::var_os("CYCLOMETER_REQUIRE_TOOLS").is_some();
    assert!(!is_required, "a required tool is missing: {what}");
    lacks_hardware(what);
}

/// Whether `program --version` works; if not, says that the calling test stops.
pub fn has_tool(program: &str) -> bool {
    let status = Command::new(program).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status();
    let works = status.is_ok_and(|status| status.success());
    if !works {
        lacks_tool(&format!("{program} is not installed"));
    }
    works
}

/// A path within the corpus of real recordings; without the corpus, says that the calling test stops.
///
/// # Panics
/// If the corpus is there and the path is not.
pub fn corpus(path: &str) -> Option<PathBuf> {
    let Some(root) = std::env::var_os("CYCLOMETER_CORPUS") else {
        lacks_hardware("CYCLOMETER_CORPUS is not set");
        return None;
    };
    let path = PathBuf::from(root).join(path);
    assert!(path.exists(), "the corpus has no {path:?}");
    Some(path)
}

/// Whether this user may open perf events at all; if not, says that the calling test stops.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn may_sample() -> bool {
    // SAFETY: the kernel refuses the null attributes, unless a setting or a filter refuses the call first.
    unsafe { libc::syscall(libc::SYS_perf_event_open, 0_usize, 0, -1, -1, 0_usize) };
    let refusal = std::io::Error::last_os_error();
    let may = refusal.raw_os_error() == Some(libc::EFAULT);
    if !may {
        lacks_hardware(&format!("perf_event_open is forbidden: {refusal}"));
    }
    may
}
