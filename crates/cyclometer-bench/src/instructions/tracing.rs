//! The last rung: following a worker's thread with ptrace, which needs no install and no root.
//! The same walk counts system calls where the kernel's tracepoints are out of reach.

use std::io;
use std::sync::Barrier;
use std::time::Instant;

use cyclometer::{Amount, Cause, Reason, Unit};

use super::decode;
use crate::sys::{self, Mark, Pace, Stop, Tracee};
use crate::worker::{Observer, Ready, Work, Worker};

/// Room for the marks and the loop, beyond a body's own instructions.
const APPARATUS_ALLOWANCE: u64 = 500;

/// What the tracer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stride {
    /// It gives up on a body with more than `limit` in an iteration.
    Instruction { limit: u64 },
    /// Each call stops twice, on its way in and out.
    SystemCallEdge,
}

/// An instruction that a stepped thread is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Where it lies.
    pub address: u64,
    /// The stack pointer before it.
    pub stack_pointer: u64,
    /// Its first bytes.
    pub code: [u8; 8],
}

type Witness<'a> = &'a mut (dyn FnMut(Step) + Send);

/// Shows `witness` every instruction that is counted. Gives the number of spans, and the count of every
/// span that was opened.
pub fn step_through(
    worker: &mut Worker,
    ready: &Ready,
    work: Work,
    limit: u64,
    deadline: Instant,
    witness: Witness<'_>,
) -> Result<(u64, Vec<u64>), Reason> {
    sys::stepping_support()?;
    run(worker, ready, Stride::Instruction { limit }, work, deadline, witness)
}

/// Runs `work` in the worker, and gives its number of spans and the count of every span it opened.
pub(super) fn run(
    worker: &mut Worker,
    ready: &Ready,
    stride: Stride,
    work: Work,
    deadline: Instant,
    witness: Witness<'_>,
) -> Result<(u64, Vec<u64>), Reason> {
    let (Work::Body(iterations) | Work::Empty(iterations)) = work;
    // A thread of its own traces, which leaves this one free to enforce the deadline.
    let (attached, attempt) = (std::sync::OnceLock::new(), Barrier::new(2));
    std::thread::scope(|scope| {
        let tracer = scope.spawn(|| {
            let tracee = Tracee::attach(ready.thread, ready.marks);
            attached.get_or_init(|| tracee.is_ok());
            attempt.wait();
            Walk { tracee: tracee?, stride, iterations, spans: Vec::new(), refusal: None }.follow(witness)
        });
        attempt.wait();
        let ran =
            (attached.get() == Some(&true)).then(|| worker.run(Observer::Tracer, work, deadline)).transpose();
        let counts = tracer.join().unwrap_or_else(|_| Err(Reason::new(Cause::Failed, "the tracer panicked")));
        Ok((ran?.map_or(0, |ran| ran.times.spans), counts?))
    })
}

struct Walk {
    tracee: Tracee,
    stride: Stride,
    iterations: u64,
    spans: Vec<u64>,
    /// Why the rest of the run goes by uncounted.
    refusal: Option<Reason>,
}

impl Walk {
    fn follow(mut self, witness: Witness<'_>) -> Result<Vec<u64>, Reason> {
        let lost = |error| Reason::new(Cause::Failed, format!("tracing the worker failed: {error}"));
        self.walk(witness).map_err(lost)?;
        self.refusal.map_or(Ok(self.spans), Err)
    }

    fn walk(&mut self, witness: Witness<'_>) -> io::Result<()> {
        let (mut count, mut total, mut is_open, mut address) = (0, 0, false, 0);
        let mut is_at_system_call = false;
        loop {
            let (mut signal, mut skip_to) = (0, None);
            match self.tracee.wait()? {
                Stop::Mark(Mark::Open) => (count, is_open, is_at_system_call) = (0, true, false),
                Stop::Mark(Mark::Close) => {
                    self.spans.push(count);
                    is_open = false;
                }
                Stop::Mark(Mark::Done) => return self.tracee.detach(),
                Stop::SystemCall => count += 1,
                Stop::Trap if is_open && self.refusal.is_none() => {
                    let (next, stack_pointer) = self.tracee.position()?;
                    let previous = std::mem::replace(&mut address, next);
                    let code = self.tracee.code_at(address);
                    is_at_system_call = decode::is_system_call(&code);
                    skip_to = end_of_repetition(previous, address, &code);
                    if skip_to.is_none() {
                        (count, total) = (count + 1, total + 1);
                        self.refusal = self.objection(&code, total);
                        witness(Step {
                            address,
                            stack_pointer,
                            code: code.first_chunk().copied().unwrap_or_default(),
                        });
                    }
                }
                Stop::Signal(number) => signal = number,
                Stop::Trap | Stop::Other => {}
            }
            let pace = match (self.stride, skip_to) {
                _ if !is_open || self.refusal.is_some() => Pace::Free,
                (Stride::SystemCallEdge, _) => Pace::SystemCall,
                (_, Some(address)) => Pace::Until(address),
                (_, None) => Pace::Step,
            };
            // Only a system call can see the pin or hand it to a new thread, so none runs pinned.
            if matches!(pace, Pace::Step | Pace::Until(_)) && !is_at_system_call {
                self.tracee.pin();
            } else {
                self.tracee.unpin();
            }
            self.tracee.resume(pace, signal)?;
        }
    }

    fn objection(&self, code: &[u8], total: u64) -> Option<Reason> {
        let Stride::Instruction { limit } = self.stride else { return None };
        if total > (limit + APPARATUS_ALLOWANCE).saturating_mul(self.iterations.max(1)) {
            let limit = Unit::Events.show(Amount::Count(limit));
            let text = format!("over {limit} instructions in an iteration are too many to single-step");
            return Some(Reason::new(Cause::NotCounted, text).with_remedy("raise --step-limit"));
        }
        let word = || code.first_chunk().copied().map(u32::from_le_bytes);
        (cfg!(target_arch = "aarch64") && word().is_some_and(decode::is_exclusive_load))
            .then(|| Reason::new(Cause::NotSupported, "a load-exclusive loop cannot be single-stepped"))
    }
}

/// Where a `rep` instruction ends, if the last step was one element of it.
fn end_of_repetition(previous: u64, address: u64, code: &[u8]) -> Option<u64> {
    if !cfg!(target_arch = "x86_64") || previous != address {
        return None;
    }
    Some(address + decode::repeated_string_length(code)? as u64)
}
