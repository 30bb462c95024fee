//! Sampling a thread by the wall clock, whatever it is doing.
//!
//! An ordinary user's perf events see neither the kernel nor a wait. This stops the thread instead, at random
//! moments. One that is in a system call or a page fault stops at the instruction that entered the kernel.
//!
//! Stopping a thread from another CPU takes microseconds, and any system call in that time would catch the
//! stop. So a body with one thread shares its CPU with the watcher, whose timer cuts it off where it is.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use cyclometer::{CpuId, ThreadId};
use cyclometer_compare::Dice;
use cyclometer_profile::engine::record::Task;

use crate::sys::{self, MainThread, Stopped};

/// The mean time between looks. A look takes about a tenth of it.
const INTERVAL: Duration = Duration::from_micros(250);
const FIRST_STACK_BYTES: usize = 32 << 10;
const MOST_STACK_BYTES: usize = 512 << 10;
/// More copies of stacks than this in one run make the looks rarer.
const MOST_KEPT_BYTES: usize = 32 << 20;

/// What it takes to unwind a thread.
pub(super) struct Snapshot {
    /// A mask and values, as perf numbers them.
    pub(super) registers: (u64, Vec<u64>),
    pub(super) stack: Vec<u8>,
}

/// The body's thread at one moment within a span.
pub(super) struct Look {
    pub(super) snapshot: Snapshot,
    /// The time that it stands for.
    pub(super) weight: Duration,
    pub(super) is_waiting: bool,
    /// One of the threads that ran while this one waited for a thread.
    pub(super) helper: Option<Snapshot>,
}

/// A thread's line in `/proc` while it is blocked: a system call with its arguments, the stack pointer and
/// the program counter.
#[derive(PartialEq, Eq)]
struct Wait(String);

impl Wait {
    fn is_for_a_thread(&self) -> bool {
        self.0.split(' ').next().and_then(|call| call.parse().ok()) == Some(sys::FUTEX)
    }

    fn place(&self) -> Option<(u64, u64)> {
        let mut words = self.0.split_whitespace().rev();
        let mut hex = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        hex().zip(hex()).map(|(program_counter, stack_pointer)| (stack_pointer, program_counter))
    }
}

pub(super) struct Stopwatch {
    task: Task,
    /// Of the word that is 0 outside spans.
    span_flag: u64,
    /// Absent for a body with several threads.
    cpu: Option<CpuId>,
    memory: File,
    state: Option<File>,
    scheduling: Option<File>,
    /// The registers at each place where the thread has waited, so that it need not be woken there again.
    waits: HashMap<(u64, u64), (u64, Vec<u64>)>,
    /// `ran` as of the last look that found it running, and `waited` as of the last look.
    charged: Option<MainThread>,
    /// `ran` as of the last look.
    last_ran: Duration,
    buffer: Vec<u8>,
    dice: Dice,
}

impl Stopwatch {
    /// Fails where the thread may not be traced.
    pub(super) fn new(task: Task, span_flag: u64, cpu: Option<CpuId>) -> io::Result<Self> {
        // `/proc` may belong to another PID namespace, where the number names a stranger.
        if fs::read_link("/proc/self")?.as_os_str() != &*std::process::id().to_string() {
            return Err(io::Error::other("/proc is of another PID namespace"));
        }
        drop(Stopped::new(task.process, task.thread)?);
        let open = |name| File::open(format!("/proc/{}/task/{}/{name}", task.process, task.thread));
        Ok(Self {
            task,
            span_flag,
            cpu,
            memory: open("mem")?,
            state: open("syscall").ok(),
            // A body's threads may well stand in line behind each other, which is then part of its time.
            scheduling: open("schedstat").ok().filter(|_| cpu.is_some()),
            waits: HashMap::new(),
            charged: None,
            last_ran: Duration::ZERO,
            buffer: vec![0; FIRST_STACK_BYTES],
            dice: Dice::default(),
        })
    }

    /// Copies more of each stack from now on.
    pub(super) fn look_deeper(&mut self) {
        self.buffer.resize((4 * self.buffer.len()).min(MOST_STACK_BYTES), 0);
    }

    /// Watches from another thread while `work` has the body run.
    pub(super) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> (T, Vec<Look>) {
        let (ready, is_over) = (Barrier::new(2), AtomicBool::new(false));
        thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                sys::wake_promptly(self.cpu);
                self.charged = self.charged.or_else(|| self.scheduled());
                ready.wait();
                self.keep_looking(&is_over)
            });
            ready.wait();
            let outcome = work();
            is_over.store(true, Ordering::Relaxed);
            (outcome, watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn keep_looking(&mut self, is_over: &AtomicBool) -> Vec<Look> {
        let (mut looks, mut kept_bytes, mut interval) = (Vec::<Look>::new(), 0, INTERVAL);
        // The first look also stands for the time that will follow the last.
        let (mut since, mut pause) = (Instant::now() - INTERVAL / 2, INTERVAL / 2);
        loop {
            thread::sleep(pause);
            if is_over.load(Ordering::Relaxed) {
                return looks;
            }
            if let Some(look) = self.look(&mut since) {
                kept_bytes += look.snapshot.stack.len();
                looks.push(look);
            }
            if kept_bytes > MOST_KEPT_BYTES {
                (kept_bytes, interval) = (0, 4 * interval);
            }
            // Random, so as not to fall in step with the body.
            pause = interval.mul_f64(0.5 + self.dice.below(1000) as f64 / 1000.0);
        }
    }

    /// `None` outside spans, and for a thread that has ended or has only stood in line since the last look.
    fn look(&mut self, since: &mut Instant) -> Option<Look> {
        let wait = self.wait();
        if wait.is_none() && self.scheduled().is_some_and(|thread| thread.ran == self.last_ran) {
            return None;
        }
        let helper = match &wait {
            Some(wait) if self.cpu.is_none() && wait.is_for_a_thread() => self.helper(),
            _ => None,
        };
        let undisturbed = wait.as_ref().and_then(|wait| self.while_blocked(wait));
        let stopped = undisturbed.is_none().then(|| self.stop(self.task.thread)).flatten();
        let weight = self.weigh(since.elapsed(), wait.is_some());
        let snapshot = match &stopped {
            Some(stopped) => {
                let place =
                    wait.as_ref().and_then(Wait::place).filter(|place| place.0 == stopped.stack_pointer());
                self.waits.extend(place.map(|place| (place, stopped.registers())));
                self.within_span(stopped.stack_pointer(), stopped.registers())
            }
            None => undisturbed.flatten(),
        };
        *since = Instant::now();
        drop(stopped);
        Some(Look { snapshot: snapshot?, weight, is_waiting: wait.is_some(), helper })
    }

    /// Time in line for the CPU is the machine's load, and no cost of the body's.
    fn weigh(&mut self, elapsed: Duration, is_waiting: bool) -> Duration {
        let Some((before, now)) = self.charged.zip(self.scheduled()) else { return elapsed };
        self.last_ran = now.ran;
        if is_waiting {
            self.charged = Some(MainThread { ran: before.ran, ..now });
            elapsed.saturating_sub(now.waited.saturating_sub(before.waited))
        } else {
            self.charged = Some(now);
            now.ran.saturating_sub(before.ran)
        }
    }

    /// `None` unless the thread's registers are known, and it stayed blocked while its stack was copied.
    fn while_blocked(&mut self, wait: &Wait) -> Option<Option<Snapshot>> {
        let place = wait.place()?;
        let snapshot = self.within_span(place.0, self.waits.get(&place)?.clone());
        (self.wait().as_ref() == Some(wait)).then_some(snapshot)
    }

    fn stop(&self, thread: ThreadId) -> Option<Stopped> {
        let mut stopped = Stopped::new(self.task.process, thread).ok()?;
        // Where waits cannot be seen, every look would start their timeouts anew.
        if self.state.is_some() {
            stopped.restart_interrupted_call();
        }
        Some(stopped)
    }

    fn helper(&mut self) -> Option<Snapshot> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.task.process)).ok()?.flatten();
        let mut threads: Vec<_> = threads.collect();
        while !threads.is_empty() {
            let entry = threads.swap_remove(self.dice.below(threads.len()));
            let thread = ThreadId(entry.file_name().to_str()?.parse().ok()?);
            let is_running =
                || fs::read(entry.path().join("syscall")).is_ok_and(|state| state == b"running\n");
            if let Some(stopped) =
                (thread != self.task.thread && is_running()).then(|| self.stop(thread)).flatten()
            {
                return self.within_span(stopped.stack_pointer(), stopped.registers());
            }
        }
        None
    }

    fn within_span(&mut self, stack_pointer: u64, registers: (u64, Vec<u64>)) -> Option<Snapshot> {
        if read_at(&self.memory, self.span_flag, &mut [0; 8])?.iter().all(|byte| *byte == 0) {
            return None;
        }
        Some(Snapshot { registers, stack: read_at(&self.memory, stack_pointer, &mut self.buffer)?.to_vec() })
    }

    fn wait(&self) -> Option<Wait> {
        Some(Wait(read_line(self.state.as_ref()?)?)).filter(|wait| wait.place().is_some())
    }

    fn scheduled(&self) -> Option<MainThread> {
        MainThread::from_schedstat(&read_line(self.scheduling.as_ref()?)?)
            .filter(|thread| !thread.ran.is_zero())
    }
}

/// A read of memory ends early where its mapping does.
fn read_at<'a>(mut file: &File, offset: u64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    file.seek(SeekFrom::Start(offset)).ok()?;
    let length = file.read(buffer).ok()?;
    Some(&buffer[..length])
}

fn read_line(file: &File) -> Option<String> {
    Some(String::from_utf8_lossy(read_at(file, 0, &mut [0; 256])?).into_owned())
}
