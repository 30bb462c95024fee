//! This executable as a crowd of threads or children, whose page faults are known.

use std::process::Command;
use std::sync::Barrier;
use std::{fs, mem};

use cyclometer_testkit::wait_until;
use cyclometer_workloads::FreshPages;

pub(crate) const THREADS: usize = 1000;
pub(crate) const PAGES_OF_A_THREAD: usize = 20;
const CHILDREN: usize = 10_000;

/// Appends the words that run the crowd `kind`.
pub(crate) fn crowd<'a>(command: &'a mut Command, kind: &str) -> &'a mut Command {
    command.args(words()).env("CROWD", kind)
}

pub(crate) fn words() -> [String; 4] {
    let own = std::env::current_exe().unwrap();
    [own.to_str().unwrap(), "--exact", "work::is_the_crowd", "--include-ignored"].map(String::from)
}

#[test]
#[ignore = "other tests run it as their command"]
fn is_the_crowd() {
    match std::env::var("CROWD").as_deref() {
        Ok("threads") => threads(|_| ()),
        Ok("waiting threads") => threads(|step| {
            let (said, awaited) = [("ready", "go"), ("done", "end")][step];
            fs::write(said, "").unwrap();
            wait_until(awaited, || fs::exists(awaited).unwrap());
        }),
        Ok("children") => children(),
        _ => {}
    }
}

/// `pause` is called before and after the faults, while all the threads are alive.
fn threads(pause: fn(usize)) {
    let step = Barrier::new(THREADS + 1);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                let mut pages = FreshPages::new(PAGES_OF_A_THREAD);
                (step.wait(), step.wait(), pages.touch(), step.wait(), step.wait())
            });
        }
        for index in 0..2 {
            step.wait();
            pause(index);
            step.wait();
        }
    });
    note_faults();
}

#[allow(unsafe_code)]
fn children() {
    for _ in 0..CHILDREN {
        // SAFETY: the child makes one async-signal-safe call, and the status pointer may be null.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(0),
                child => assert!(child > 0 && libc::waitpid(child, std::ptr::null_mut(), 0) == child),
            }
        }
    }
    note_faults();
}

/// Writes the kernel's own tally, for this process and its children, to `faults`.
#[allow(unsafe_code)]
fn note_faults() {
    // SAFETY: a `rusage` is plain numbers, and the pointer is to a local.
    let faults = |who| unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage.ru_minflt + usage.ru_majflt
    };
    fs::write("faults", (faults(libc::RUSAGE_SELF) + faults(libc::RUSAGE_CHILDREN)).to_string()).unwrap();
}
