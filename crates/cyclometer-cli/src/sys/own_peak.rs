//! The peak memory of a command that is smaller than we are.
//!
//! `getrusage` includes what a process held before its `exec`. `VmHWM` does not, but it goes with the
//! address space, so the command has to be stopped as it exits. Only a tracer can do that.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, io, ptr};

const POLL_INTERVAL: Duration = Duration::from_micros(500);
const OPTIONS: libc::c_int = libc::PTRACE_O_TRACEEXIT | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_EXITKILL;

/// Runs `command` and gives its peak in bytes, with whether it succeeded. There is none if it cannot be
/// traced, if it ran other programs too, or if it was killed because `should_stop` said so.
pub(crate) fn own_peak(mut command: Command, mut should_stop: impl FnMut() -> bool) -> Option<(u64, bool)> {
    // `/proc` may belong to another PID namespace, where the number names a stranger.
    (fs::read_link("/proc/self").ok()?.to_str()? == std::process::id().to_string()).then_some(())?;
    // SAFETY: the child makes one system call, which takes no memory of ours.
    unsafe {
        command.pre_exec(|| {
            match libc::ptrace(libc::PTRACE_TRACEME, 0, ptr::null::<u8>(), ptr::null::<u8>()) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })
    };
    let pid = command.spawn().ok()?.id() as libc::pid_t;
    let (mut peak, mut programs, mut status) = (None, 0, 0);
    loop {
        if should_stop() {
            // SAFETY: `kill` takes no pointers, and the id is that of our unreaped child.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
        // SAFETY: the pointer is to a local of the right type.
        match unsafe { libc::waitpid(pid, &mut status, libc::WNOHANG) } {
            0 => std::thread::sleep(POLL_INTERVAL),
            ..0 => return None,
            _ if libc::WIFSIGNALED(status) => return None,
            _ if libc::WIFEXITED(status) => return peak.map(|peak| (peak, libc::WEXITSTATUS(status) == 0)),
            _ => {
                let mut passed_on = 0;
                match (status >> 16, libc::WSTOPSIG(status)) {
                    (libc::PTRACE_EVENT_EXIT, _) => peak = high_water_mark(pid).filter(|_| programs == 1),
                    (libc::PTRACE_EVENT_EXEC, _) => programs += 1,
                    (_, libc::SIGTRAP) if programs == 0 => {
                        programs = 1;
                        // SAFETY: this request takes an integer in the place of a pointer.
                        unsafe {
                            libc::ptrace(libc::PTRACE_SETOPTIONS, pid, ptr::null::<u8>(), OPTIONS as usize)
                        };
                    }
                    (_, signal) => passed_on = signal,
                }
                // SAFETY: this request takes an integer in the place of a pointer.
                unsafe { libc::ptrace(libc::PTRACE_CONT, pid, ptr::null::<u8>(), passed_on as usize) };
            }
        }
    }
}

/// `None` if the process has waited for a child, whose peak may have been higher.
fn high_water_mark(pid: libc::pid_t) -> Option<u64> {
    // After the name comes field 3 of proc(5), and field 11 is the children's minor faults.
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(11 - 3)? == "0").then_some(())?;
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: u64 =
        String::from_utf8_lossy(&status).split_once("\nVmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
