//! A running logger with its consumer, and the subject that it samples.

use std::sync::Arc;
use std::time::Duration;

use super::choice::{self, Choice, TIMER};
use super::inbox::{Inbox, Sorter};
use super::intervals::Intervals;
use super::preamble;
use super::sieve::Sieve;
use crate::sampling::{End, Failure, Format, Item, Obtained, Request, Sampler, Stacks, Subject};
use crate::windows::etw::abi::{self, enable, opcode, sampling};
use crate::windows::etw::{self, Lineage, Logger};
use crate::windows::tree::Tree;
use crate::windows::{
    Control, LoggerHandle, LoggerSettings, LoggerState, Outcome, Timestamp, Win32Error, WindowsSys,
    diagnosis, figures, plan, processors,
};
use crate::{Cause, Error, Modes, ProcessId, Reason, Scope};

const LONGEST_WAIT: Duration = Duration::from_millis(250);
const DELIVERY_POLL: Duration = Duration::from_millis(1);
const MOST_DELIVERY_POLLS: usize = 10_000;
/// Keeps a request for huge buffers from exhausting the non-paged pool.
const MOST_BUFFERS: u64 = 8192;
const ENLARGE_BUFFERS: &str = "sample less often, or enlarge the buffers with -m";

pub(in crate::windows) struct Capture<S: WindowsSys> {
    sys: S,
    obtained: Obtained,
    session: Option<Session<S>>,
    inbox: Arc<Inbox>,
    sorter: Sorter,
    sieve: Sieve,
    /// For the next drain, before all else.
    preamble: Vec<Item>,
    /// Present from the stop until the next drain.
    last_state: Option<Result<LoggerState, Reason>>,
    tree: Option<Tree<S>>,
    /// The process of a `Subject::Process`. Holding it keeps its id from being reused.
    watched: Option<(ProcessId, Outcome<S::Process>)>,
    end: Option<End>,
}

/// All that is taken from the machine, in the order in which it is given back.
struct Session<S: WindowsSys> {
    logger: Logger<S>,
    _consumer: S::Consumer,
    _intervals: Intervals<S>,
}

impl<S: WindowsSys> Session<S> {
    fn start(sys: &S, request: &Request, choices: &mut [Choice], inbox: &Arc<Inbox>) -> Result<Self, Reason> {
        let processors = processors::list(sys)
            .map_err(|error| diagnosis::failure("GetLogicalProcessorInformationEx", error))?;
        let intervals = Intervals::set(sys, choices)?;
        let has_timer = choices.iter().any(|choice| choice.source == TIMER);
        let has_counters = choices.iter().any(|choice| choice.source != TIMER);

        let flags = [(has_timer, enable::TIMER_SAMPLES), (request.switches, enable::SWITCHES)];
        let always = enable::PROCESSES | enable::THREADS | sampling::ENABLE_IMAGES;
        let mut settings = LoggerSettings::roomy(always | wanted(flags).sum::<u32>(), processors.len());
        if let Some(bytes) = request.buffer_bytes {
            let for_each = bytes.div_ceil(u64::from(settings.buffer_kibibytes) << 10).clamp(2, MOST_BUFFERS);
            settings.fewest_buffers = (for_each * processors.len() as u64).min(MOST_BUFFERS) as u32;
            settings.most_buffers = settings.most_buffers.max(settings.fewest_buffers);
        }
        let stack_events = wanted([
            (has_timer, (abi::PERF_INFO_PROVIDER, opcode::TIMER_SAMPLE)),
            (has_counters, (abi::PERF_INFO_PROVIDER, sampling::COUNTER_SAMPLE)),
            (request.switches, (abi::THREAD_PROVIDER, opcode::SWITCH)),
        ]);
        let logger = Logger::start(sys, &settings, |handle| {
            if request.stacks != Some(Stacks::None) {
                sys.attach_stacks(handle, &stack_events.collect::<Vec<_>>())
                    .map_err(|error| diagnosis::failure("TraceSetInformation", error))?;
            }
            if request.branches {
                let samples = [(has_timer, opcode::TIMER_SAMPLE), (has_counters, sampling::COUNTER_SAMPLE)];
                Logger::ask_for_branches(sys, handle, &wanted(samples).collect::<Vec<_>>())?;
            }
            if has_counters {
                enable_counters(sys, handle).map_err(diagnosis::counters_refused)
            } else {
                Ok(())
            }
        })?;
        let consumer = sys
            .consume(logger.name, inbox.clone())
            .map_err(|error| diagnosis::failure("OpenTraceW", error))?;
        Ok(Self { logger, _consumer: consumer, _intervals: intervals })
    }
}

fn wanted<T, const N: usize>(options: [(bool, T); N]) -> impl Iterator<Item = T> {
    options.into_iter().filter_map(|(is_wanted, option)| is_wanted.then_some(option))
}

fn enable_counters(sys: &impl WindowsSys, logger: LoggerHandle) -> Outcome<()> {
    let (mut masks, (index, bit)) = (sys.group_masks(logger)?, sampling::ENABLE_COUNTER_SAMPLES);
    masks[index] |= bit;
    sys.set_group_masks(logger, masks)
}

fn describe(sys: &impl WindowsSys, subject: &Subject) -> Result<(etw::Subject, Scope), Error> {
    let process =
        |id| (etw::Subject::Process(id), Scope::of("process with the children it starts while sampled"));
    Ok(match subject {
        Subject::Command(_) => (etw::Subject::Command, Scope::of(figures::COMMAND_SUBJECT)),
        Subject::Process(id) => process(*id),
        Subject::OwnProcess => process(sys.own_process()),
        Subject::AllCpus => (etw::Subject::Cpus(None), Scope::of("all CPUs")),
        Subject::Cpus(cpus) => {
            plan::check_cpus(sys, cpus)?;
            (etw::Subject::Cpus(Some(cpus.clone())), Scope::of(format!("CPU {cpus}")))
        }
    })
}

impl<S: WindowsSys> Capture<S> {
    pub(in crate::windows) fn start(sys: &S, request: &Request, subject: Subject) -> Result<Self, Failure> {
        if request.memory.is_some() {
            return Err(diagnosis::no_memory_sampling().into());
        }
        let (followed, scope) = describe(sys, &subject)?;
        let watched = match subject {
            Subject::Process(id) => match sys.open_process(id) {
                Err(Win32Error::INVALID_PARAMETER) => {
                    return Err(Error::target(format!("there is no process {id}")).into());
                }
                opened => Some((id, opened)),
            },
            _ => None,
        };
        let mut notes = Vec::new();
        let mut choices = choice::choose(sys, request, &mut notes)?;
        if matches!(request.stacks, Some(Stacks::Copied { .. })) {
            notes.push(Reason::new(
                Cause::NotSupported,
                "Windows copies no stacks; its kernel unwinds them itself",
            ));
        }
        let inbox = Arc::new(Inbox::default());
        let session = Session::start(sys, request, &mut choices, &inbox)?;
        let preamble = preamble::sources(&choices).chain(preamble::volumes(sys)).map(Item::Etw).collect();

        let samplers = [Some(sys.own_thread()), inbox.lock().consumer].into_iter().flatten();
        let mut sieve = Sieve {
            lineage: Lineage::new(followed),
            excluded: samplers.filter(|_| matches!(subject, Subject::OwnProcess)).collect(),
            window: (sys.now(), Timestamp(u64::MAX)),
            sources: choices.iter().map(|choice| (choice.source, false)).collect(),
            has_heard_of_loss: false,
            short_records: 0,
        };
        let mut tree = None;
        if let Subject::Command(command) = subject {
            let tree = tree.insert(Tree::hold(sys, *command)?);
            sieve.lineage.await_command(tree.id(), sieve.window.0);
            tree.release().map_err(|error| error.during("resume the command"))?;
        }
        let obtained = Obtained {
            events: choices
                .iter()
                .map(|choice| choice.describe(scope.clone().in_modes(Modes::All)))
                .collect(),
            stacks: if request.stacks == Some(Stacks::None) { Stacks::None } else { Stacks::Walked },
            switches: request.switches,
            memory: None,
            branches: request.branches,
            format: Format::Etw { ticks_per_second: sys.timestamps_per_second() },
            notes,
        };
        Ok(Self {
            sys: sys.clone(),
            obtained,
            session: Some(session),
            inbox,
            sorter: Sorter::default(),
            sieve,
            preamble,
            last_state: None,
            tree,
            watched,
            end: None,
        })
    }

    fn await_end(&mut self, limit: Duration) -> Outcome<Option<End>> {
        let has_exited = match (&mut self.tree, &self.watched) {
            (Some(tree), _) => return Ok(tree.wait(Some(limit))?.map(|(_, status)| End::Command(status))),
            (_, Some((_, Ok(process)))) => self.sys.await_exit(process, limit)?,
            (_, unopened) => {
                self.sys.sleep(limit);
                let is_gone = |id| matches!(self.sys.open_process(id), Err(Win32Error::INVALID_PARAMETER));
                unopened.as_ref().is_some_and(|(id, _)| is_gone(*id))
            }
        };
        Ok(has_exited.then_some(End::Process))
    }

    /// All that is missing, once the last record has been through the sieve.
    fn shortfalls(&self, state: Result<LoggerState, Reason>) -> Vec<Item> {
        let gap = |text: String| Reason::new(Cause::NotCounted, text);
        let (mut warnings, state) = match state {
            Ok(state) => (Vec::new(), state),
            Err(reason) => {
                (vec![reason.preceded_by("the last samples may be missing")], LoggerState::default())
            }
        };
        let buffers = u64::from(state.log_buffers_lost) + u64::from(state.real_time_buffers_lost);
        if buffers > 0 {
            warnings.push(gap(format!("ETW lost {buffers} of its buffers")).with_remedy(ENLARGE_BUFFERS));
        } else if self.sieve.has_heard_of_loss && state.events_lost == 0 {
            warnings
                .push(gap("ETW lost an unknown number of events".to_owned()).with_remedy(ENLARGE_BUFFERS));
        }
        if self.sorter.latecomers > 0 {
            let text = format!("ETW delivered {} of its events late", self.sorter.latecomers);
            warnings.push(gap(text + ", so some samples may be missing or lack their stacks"));
        }
        if !self.sieve.lineage.has_found_subject() {
            warnings.push(gap("ETW reported no thread of the target".to_owned()));
        }
        for (event, _) in self.obtained.events.iter().zip(&self.sieve.sources).filter(|(_, source)| !source.1)
        {
            warnings.push(gap(format!("{} gave no sample of any process", event.name)).with_remedy(
                "run for longer or sample more often; in a virtual machine, a counter may be listed and not work",
            ));
        }
        let lost = u64::from(state.events_lost) + self.inbox.lock().overflowed + self.sieve.short_records;
        (lost > 0)
            .then_some(Item::Lost(lost))
            .into_iter()
            .chain(warnings.into_iter().map(Item::Warning))
            .collect()
    }
}

impl<S: WindowsSys> Sampler for Capture<S> {
    fn obtained(&self) -> &Obtained {
        &self.obtained
    }

    fn command(&self) -> Option<ProcessId> {
        self.tree.as_ref().map(Tree::id)
    }

    fn wait(&mut self, limit: Duration) -> Result<Option<End>, Error> {
        if self.end.is_none() {
            self.end = self
                .await_end(limit.min(LONGEST_WAIT))
                .map_err(|error| error.during("wait for the target"))?;
        }
        Ok(self.end)
    }

    fn drain(&mut self, items: &mut Vec<Item>) -> Result<(), Error> {
        items.append(&mut self.preamble);
        let settled =
            self.sorter.release(&self.inbox, self.sys.timestamps_per_second(), self.session.is_none());
        items
            .extend(settled.filter_map(|mut event| self.sieve.keeps(&mut event).then_some(Item::Etw(event))));
        if let Some(state) = self.last_state.take() {
            items.extend(self.shortfalls(state));
        }
        Ok(())
    }

    fn stop(&mut self) {
        let Some(session) = self.session.take() else { return };
        self.sieve.window.1 = self.sys.now();
        // Stopping flushes every buffer. Closing the trace before the consumer has read them would lose them.
        let stop = || session.logger.control(Control::Stop);
        let state = stop().or_else(|_| stop());
        let has_ended = (0..MOST_DELIVERY_POLLS).any(|_| {
            self.sys.sleep(DELIVERY_POLL);
            self.inbox.lock().has_ended
        });
        let undelivered = || Reason::new(Cause::NotCounted, "ETW did not deliver its last buffers");
        self.last_state =
            Some(state.and_then(|state| if has_ended { Ok(state) } else { Err(undelivered()) }));
    }

    fn kill(&mut self) {
        if let Some(tree) = self.tree.as_mut().filter(|_| self.end.is_none()) {
            tree.kill();
        }
    }
}
