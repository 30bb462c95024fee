//! The processes that a command leaves behind. They become our children, so an interrupt can end them.

use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};
use std::{fs, ptr};

use cyclometer::ProcessId;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A killed process is normally gone at once; one stuck in the kernel must not hang us too.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Orphans {
    /// Children that we had from the start, as after `2> >(tee log)`. They are not ours to end.
    inherited: BTreeSet<libc::pid_t>,
}

impl Orphans {
    pub(crate) fn adopt() -> Self {
        let inherited = if exited_child().is_some() { children() } else { BTreeSet::new() };
        // SAFETY: this option takes one integer.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
        Self { inherited }
    }

    /// Reaps orphans that have exited, as init would have, and leaves the command alone.
    pub(crate) fn reap_beside(&self, command: ProcessId) {
        while let Some(pid) = exited_child().filter(|&pid| pid != 0 && pid as u32 != command.0) {
            reap(pid);
        }
    }

    /// Whether any is still running. The command must have ended.
    pub(crate) fn are_running(&self) -> bool {
        let is_running = |pid: &libc::pid_t| peek(libc::P_PID, *pid as libc::id_t) == Some(0);
        exited_child().is_some() && children().difference(&self.inherited).any(is_running)
    }

    /// There is nothing to note: descendants come to us as their parents end.
    pub(crate) fn note_descendants(&self) {}

    /// Asks every orphan to end, and from `deadline` on kills those that have not.
    pub(crate) fn end(&self, deadline: Instant) {
        let give_up = deadline.max(Instant::now()) + KILL_PATIENCE;
        let mut asked = BTreeSet::new();
        while Instant::now() < give_up {
            let orphans: Vec<_> =
                children().difference(&self.inherited).copied().filter(|pid| is_child(*pid)).collect();
            if orphans.is_empty() {
                return;
            }
            for pid in orphans {
                let is_late = Instant::now() >= deadline;
                if asked.insert(pid) || is_late {
                    // SAFETY: `kill` takes no pointers, and the id is that of our unreaped child.
                    unsafe { libc::kill(pid, if is_late { libc::SIGKILL } else { libc::SIGTERM }) };
                }
                reap(pid);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn children() -> BTreeSet<libc::pid_t> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// `/proc` may belong to another PID namespace, where the number names a stranger.
fn is_child(pid: libc::pid_t) -> bool {
    peek(libc::P_PID, pid as libc::id_t).is_some()
}

fn exited_child() -> Option<libc::pid_t> {
    peek(libc::P_ALL, 0)
}

/// `None` with no such children at all, and 0 if none of them has exited.
fn peek(kind: libc::idtype_t, id: libc::id_t) -> Option<libc::pid_t> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the pointer is to a zeroed local, which `waitid` fills in or leaves as it is.
    unsafe {
        let result = libc::waitid(kind, id, info.as_mut_ptr(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        (result == 0).then(|| info.assume_init().si_pid())
    }
}

fn reap(pid: libc::pid_t) {
    // SAFETY: the status pointer may be null.
    unsafe { libc::waitpid(pid, ptr::null_mut(), libc::WNOHANG) };
}
