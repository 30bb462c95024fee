//! How a launched program ended. xctrace's own status does not tell, and its table of contents does.

use crate::apple::xctrace::contents::Target;

/// In the order of Darwin's numbers, from 1: xnu's bsd/sys/signal.h.
const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "EMT", "FPE", "KILL", "BUS", "SEGV", "SYS", "PIPE", "ALRM",
    "TERM", "URG", "STOP", "TSTP", "CONT", "CHLD", "TTIN", "TTOU", "IO", "XCPU", "XFSZ", "VTALRM", "PROF",
    "WINCH", "INFO", "USR1", "USR2",
];

/// Its exit code, or 128 and its signal.
pub(super) fn status_of(target: &Target) -> Option<i32> {
    let mut words = target.termination.split(|letter: char| !letter.is_ascii_alphanumeric());
    if target.termination.starts_with("exit(") {
        return words.nth(1)?.parse().ok();
    }
    let named = words.find_map(|word| SIGNALS.iter().position(|name| word.strip_prefix("SIG") == Some(name)));
    match (named, target.status?) {
        (Some(index), _) => Some(129 + index as i32),
        (None, status) if target.termination.is_empty() => Some(status),
        (None, signal @ 1..=31) => Some(128 + signal),
        (None, _) => None,
    }
}
