//! Samples with stacks, through kperf. It needs root.
//!
//! ```text
//! triggers ──► kernel's trace buffer ──trace──► steps ──collector──► items
//!                                                          └─ images, macho
//! ```
//!
//! kperf can keep to one process, and cannot follow its children. For a command it therefore samples every
//! process, and the collector keeps the command's family.

mod collector;
mod images;
mod macho;
mod trace;
mod triggers;

use std::io;
use std::time::Duration;

pub(crate) use images::{CachedImage, FileId, Region, SharedCache};

use super::claim::{Claim, insist};
use super::diagnosis::{self, unsupported};
use super::machine::Machine;
use super::sampler::{Buffer, set_number};
use super::{DarwinSys, Errno, Flavor, TraceControl, TraceRecord, plan};
use crate::sampling::{End, Failure, Format, Item, Obtained, Request, Sampler, Stacks, Subject};
use crate::{Error, ProcessId, Target};
use collector::{Audience, Collector};
use triggers::Triggers;

/// The buffer is sized for twenty of these.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const BATCH_RECORDS: usize = 1 << 12;
/// A sample with a stack of 30 frames takes about this many.
const RECORDS_IN_A_SAMPLE: u64 = 16;
/// 16 MiB to 256 MiB.
const USUAL_RECORDS: (u64, u64) = (1 << 18, 1 << 22);

enum Watched<C> {
    Command(Option<C>, ProcessId),
    /// With the time of its start, since ids are reused.
    Process(ProcessId, u64),
    Nothing,
}

/// The fields drop in order: the command, then the sampling, then the counters.
pub(super) struct Capture<S: DarwinSys> {
    sys: S,
    watched: Watched<S::Child>,
    _buffer: Buffer<S>,
    _claim: Claim<S>,
    end: Option<End>,
    obtained: Obtained,
    capacity: usize,
    batch: Box<[TraceRecord]>,
    parser: trace::Parser,
    collector: Collector<S>,
    is_stopped: bool,
}

pub(super) fn start<S: DarwinSys>(
    sys: &S,
    request: &Request,
    subject: Subject,
) -> Result<Capture<S>, Failure> {
    if request.memory.is_some() {
        return Err(diagnosis::no_memory_sampling().into());
    } else if request.branches {
        return Err(diagnosis::no_branch_records().into());
    }
    let machine = Machine::examine(sys);
    let timebase =
        machine.timebase.ok_or_else(|| diagnosis::translated("the length of a mach tick is unknown"))?;
    let (mut watched, mut audience, scope) = match &subject {
        Subject::Command(_) => (Watched::Nothing, Audience::Family, "the command and all that it starts"),
        Subject::Process(process) => {
            (watch(sys, *process)?, Audience::Process(*process, None), "the process, without its children")
        }
        Subject::OwnProcess => {
            (Watched::Nothing, Audience::Process(sys.own_process(), Some(sys.own_thread())), "this process")
        }
        Subject::AllCpus | Subject::Cpus(_) => (Watched::Nothing, Audience::Cpus(None), "every process"),
    };
    if let Subject::Cpus(cpus) = &subject {
        plan::check_target(&machine, &Target::Cpus(cpus.clone()))?;
        audience = Audience::Cpus(Some(cpus.clone()));
    }
    let triggers = Triggers::choose(sys, &machine, request, timebase)?;
    let mut claim = triggers.claim(sys, &machine)?;
    claim.guard_against_signals(true);
    let buffer = Buffer::take(sys).map_err(diagnosis::kperf)?;
    let capacity = capacity(&machine, request, &triggers);
    triggers.arm(sys, &machine, &mut claim, audience.only_process())?;
    buffer.open(capacity, TraceControl::Allow(trace::SUBCLASSES)).map_err(diagnosis::kperf)?;

    let obtained = obtained(request, &triggers, scope);
    let mut collector = Collector::new(sys, &machine, timebase, audience, &obtained, triggers.weights());
    if let Subject::Command(command) = subject {
        let program = command.get_program().to_owned();
        let held = sys.fork_held(*command);
        let (mut child, id) =
            held.map_err(|source| Error::System { operation: "start a process", source })?;
        collector.adopt(id);
        sys.release(&mut child).map_err(|source| Error::Launch { program, source })?;
        watched = Watched::Command(Some(child), id);
    }
    Ok(Capture {
        sys: sys.clone(),
        watched,
        _buffer: buffer,
        _claim: claim,
        end: None,
        obtained,
        capacity,
        batch: vec![TraceRecord::default(); BATCH_RECORDS].into(),
        parser: trace::Parser::default(),
        collector,
        is_stopped: false,
    })
}

fn watch<C>(sys: &impl DarwinSys, process: ProcessId) -> Result<Watched<C>, Failure> {
    match sys.rusage(process, Flavor::V4) {
        Ok(info) => Ok(Watched::Process(process, info.start_ticks)),
        Err(Errno::ESRCH) => Err(Error::target(format!("there is no process {process}")).into()),
        Err(errno) => Err(diagnosis::kperf(errno).into()),
    }
}

/// In records, for all CPUs together.
fn capacity(machine: &Machine, request: &Request, triggers: &Triggers) -> usize {
    let cpus = machine.cpu_count.unwrap_or(1) as u64;
    let asked =
        request.buffer_bytes.map(|bytes| bytes.saturating_mul(cpus) / size_of::<TraceRecord>() as u64);
    let two_seconds = 2 * cpus * triggers.samples_in_a_second() * RECORDS_IN_A_SAMPLE;
    asked.unwrap_or(two_seconds.clamp(USUAL_RECORDS.0, USUAL_RECORDS.1)).clamp(1, i32::MAX as u64) as usize
}

fn obtained(request: &Request, triggers: &Triggers, scope: &'static str) -> Obtained {
    let mut notes = triggers.notes.clone();
    if matches!(request.stacks, Some(Stacks::Copied { .. })) {
        notes.push(unsupported("kperf cannot copy stacks; it follows frame pointers, which macOS requires"));
    }
    if request.switches {
        notes.push(
            unsupported("time off the CPU is not recorded on macOS").with_remedy("sample PID -file FILE"),
        );
    }
    let stacks = if request.stacks == Some(Stacks::None) { Stacks::None } else { Stacks::Walked };
    Obtained {
        events: triggers.events(scope),
        stacks,
        switches: false,
        memory: None,
        branches: false,
        format: Format::Decoded,
        notes,
    }
}

impl<S: DarwinSys> Sampler for Capture<S> {
    fn obtained(&self) -> &Obtained {
        &self.obtained
    }

    fn command(&self) -> Option<ProcessId> {
        if let Watched::Command(_, id) = self.watched { Some(id) } else { None }
    }

    fn wait(&mut self, limit: Duration) -> Result<Option<End>, Error> {
        let (sys, limit) = (&self.sys, limit.min(LONGEST_WAIT));
        match &mut self.watched {
            _ if self.end.is_some() => {}
            Watched::Command(child, _) => {
                let failed = |source| Error::System { operation: "wait for the command", source };
                let running = child.as_mut().ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
                if sys.await_exit(running, Some(limit)).is_some() {
                    let reaped = sys.reap(running);
                    *child = None;
                    self.end = Some(End::Command(reaped.map_err(failed)?.0));
                }
            }
            Watched::Process(process, start_ticks) => {
                sys.sleep(limit);
                let has_ended = sys.rusage(*process, Flavor::V4).map_or_else(
                    |errno| errno == Errno::ESRCH,
                    |info| info.exit_ticks != 0 || info.start_ticks != *start_ticks,
                );
                self.end = has_ended.then_some(End::Process);
            }
            Watched::Nothing => sys.sleep(limit),
        }
        Ok(self.end)
    }

    fn drain(&mut self, items: &mut Vec<Item>) -> Result<(), Error> {
        let (mut steps, mut outcome) = (Vec::new(), Ok(()));
        // The bound ends a drain that the sampling outruns.
        for _ in 0..=2 * self.capacity / BATCH_RECORDS + 1 {
            match self.sys.read_trace(&mut self.batch) {
                Ok(0) => break,
                Ok(count) => {
                    steps.extend(self.batch.iter().take(count).filter_map(|record| self.parser.take(record)))
                }
                Err(errno) => {
                    let source = io::Error::other(errno.to_string());
                    outcome = Err(Error::System { operation: "read the kernel's trace buffer", source });
                    break;
                }
            }
        }
        self.collector.take(steps, items);
        if self.is_stopped {
            self.collector.give_up_waiting(|_| true, items);
        }
        outcome
    }

    fn stop(&mut self) {
        insist(|| set_number(&self.sys, c"kperf.sampling", 0));
        self.is_stopped = true;
    }

    fn kill(&mut self) {
        if let Watched::Command(Some(child), _) = &self.watched {
            self.sys.kill(child);
        }
    }
}
