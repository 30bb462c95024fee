//! A plan opened for its target.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use super::accounting::{Account, Figure, Figures, Holder, nanoseconds};
use super::attach::Attachment;
use super::group::{Group, OwnReads};
use super::machine::Machine;
use super::plan::{Entry, Plan};
use super::report::{self, Window};
use super::shortfall::{self, Charged, Shortfall};
use super::sites::{self, Place, Sites};
use super::{LinuxSys, Usage, Whose};
use crate::backend::{self, Edge, Selection};
use crate::event::{Event, Portable};
use crate::{Cause, Error, ProcessId, Reading, Reason, Scope, Split, Target, Value};

/// How often to start over when a process makes threads while its events are being opened.
const ATTACH_ATTEMPTS: usize = 4;

/// A process's CPU clock lags by up to a tick for each of its threads that is running.
const LONGEST_TICK: Duration = Duration::from_millis(10);
const MOST_THREADS_RUNNING: usize = 64;

pub(crate) struct Session<S: LinuxSys> {
    sys: S,
    plan: Arc<Plan>,
    selection: Selection,
    attachment: Attachment<S>,
    account: Option<Account<S>>,
    /// Whether a snapshot holds more than the groups' words.
    has_accounts: bool,
    /// Whether it holds more than one group's.
    has_outer_sources: bool,
    own_reads: OwnReads,
    thread_names: Vec<(Place, String)>,
    /// A process that could `exec`, and what it had used when its counters were opened.
    origin: Option<(ProcessId, Usage)>,
    child: Option<S::Child>,
    exit: Option<Exit>,
}

struct Exit {
    status: ExitStatus,
    time: Duration,
    figures: Figures,
    usage: Usage,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    words: Box<[u64]>,
    time: Option<Duration>,
    figures: Figures,
    charged: Option<Charged>,
}

impl<S: LinuxSys> Session<S> {
    pub(super) fn open(sys: S, plan: Arc<Plan>, selection: Selection) -> Result<Self, Error> {
        let unstarted = Reason::new(Cause::NotCounted, "no command has been started");
        let attachment = Attachment::none(plan.entries.len(), &unstarted);
        let mut session = Self {
            sys,
            plan,
            selection,
            attachment,
            account: None,
            has_accounts: false,
            has_outer_sources: false,
            own_reads: OwnReads::default(),
            thread_names: Vec::new(),
            origin: None,
            child: None,
            exit: None,
        };
        let holder = match session.plan.target {
            Target::Command => return Ok(session),
            Target::Thread => Some(Whose::Thread),
            Target::Process(process) if process == session.sys.own_process() => Some(Whose::OwnProcess),
            Target::Process(process) => Some(Whose::Process(process)),
            Target::AllCpus | Target::Cpus(_) | Target::Cgroup(_) => None,
        };
        session.attach()?;
        if let Some(whose @ Whose::Process(process)) = holder {
            let used = session.sys.cpu_time(whose).map(|user_time| Usage { user_time, ..Usage::default() });
            session.origin = used.ok().map(|used| (process, used));
            session.attachment.blame_owner(&session.sys, process);
        }
        session.open_account(holder.map(Holder::Live));
        Ok(session)
    }

    /// A task born during the attach may or may not have inherited events. Opening more for it could
    /// count it twice, so start over; if tasks keep coming, say that some may be missing.
    fn attach(&mut self) -> Result<(), Error> {
        let machine = Machine::new(&self.sys);
        let mut sites = Sites::of(&machine, &self.plan.target)?;
        for attempt in 1..=ATTACH_ATTEMPTS {
            self.attachment.groups.clear();
            if self.plan.split == Split::Thread {
                self.thread_names = sites.thread_names(&self.sys);
            }
            self.attachment = Attachment::open(&machine, &self.plan, self.selection, &sites);
            if !matches!(self.plan.target, Target::Process(_)) || self.attachment.groups.is_empty() {
                break;
            }
            match Sites::of(&machine, &self.plan.target) {
                Ok(now) if !now.are_all_in(&sites) => sites = now,
                _ => break,
            }
            if attempt == ATTACH_ATTEMPTS {
                let text =
                    "threads kept starting while the counters were being opened, and some may be missing";
                self.attachment.omission = Some(Reason::new(Cause::Imprecise, text));
            }
        }
        Ok(())
    }

    fn open_account(&mut self, holder: Option<Holder>) {
        let unmet = self.selected().filter(|(position, _)| self.attachment.cells[*position].is_err());
        let mut wanted: Vec<Figure> = Vec::new();
        for (_, entry) in unmet {
            wanted.extend_from_slice(Figure::for_event(&entry.event).unwrap_or_default());
        }
        // A command's figures come with its exit status anyway, and stand in if it sheds its counters.
        let is_needed = |holder: &Holder| !wanted.is_empty() || matches!(holder, Holder::Command(_));
        self.account = holder.filter(is_needed).map(|holder| Account::open(&self.sys, holder, &wanted));
        self.has_accounts = self.account.is_some()
            || self.origin.is_some()
            || self.counts_cpus()
            || self.selected().any(|(_, entry)| is_wall_time(entry));
        self.has_outer_sources = self.has_accounts || self.attachment.groups.len() > 1;
    }

    fn counts_cpus(&self) -> bool {
        matches!(self.plan.target, Target::AllCpus | Target::Cpus(_))
    }

    fn selected(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.plan.entries.iter().enumerate().filter(|(_, entry)| entry.is_in(self.selection))
    }

    /// All but the innermost group, kept out of line so that the innermost read stays short.
    #[inline(never)]
    fn read_outer_sources(&mut self, edge: Edge, into: &mut Snapshot) {
        if edge == Edge::Opening && self.has_accounts {
            self.read_accounts(edge, into);
        }
        let outer = self.attachment.groups.split_last().map_or(&[][..], |(_, outer)| outer);
        let read = |group: &Group<S>| group.read(&self.sys, edge, &mut into.words, &mut self.own_reads);
        if edge == Edge::Opening {
            outer.iter().for_each(read)
        } else {
            outer.iter().rev().for_each(read)
        }
        if edge == Edge::Closing && self.has_accounts {
            self.read_accounts(edge, into);
        }
    }

    /// The clock and the kernel's accounting, which cost too much to read inside the counters.
    fn read_accounts(&mut self, edge: Edge, into: &mut Snapshot) {
        into.charged = self.charged();
        if let Some(exit) = &self.exit {
            (into.time, into.figures) = (Some(exit.time), exit.figures);
            return;
        }
        if edge == Edge::Closing {
            into.time = Some(self.sys.now());
        }
        match (&mut self.account, edge) {
            _ if self.child.is_some() => into.figures = Figures::PENDING,
            (Some(account), Edge::Opening) => {
                account.read_io(&self.sys, &mut self.own_reads, &mut into.figures);
                account.read_usage(&self.sys, &mut into.figures);
            }
            (Some(account), Edge::Closing) => {
                account.read_usage(&self.sys, &mut into.figures);
                account.read_io(&self.sys, &mut self.own_reads, &mut into.figures);
            }
            (None, _) => {}
        }
        if edge == Edge::Opening {
            into.time = Some(self.sys.now());
        }
        // A command's time ends with it, however much later it is waited for.
        let ended = self.child.as_mut().and_then(|child| self.sys.await_exit(child, Some(Duration::ZERO)));
        into.time = ended.or(into.time);
    }

    fn charged(&self) -> Option<Charged> {
        let (process, before) = self.origin?;
        Some(match &self.exit {
            Some(Exit { usage, .. }) => Charged::Final {
                time: usage.cpu_time().saturating_sub(before.cpu_time()),
                faults: usage.minor_faults + usage.major_faults,
            },
            None => Charged::SoFar {
                time: self.sys.cpu_time(Whose::Process(process)).ok()?.saturating_sub(before.cpu_time()),
                lag: LONGEST_TICK * self.attachment.groups.len().min(MOST_THREADS_RUNNING) as u32,
            },
        })
    }

    fn reading(&self, position: usize, entry: &Entry, start: &Snapshot, end: &Snapshot) -> Reading {
        let event = &entry.event;
        let elapsed = start.time.zip(end.time).and_then(|(start, end)| end.checked_sub(start));
        if is_wall_time(entry) {
            let unread = || {
                Value::Unavailable(Reason::new(
                    Cause::NotCounted,
                    "the window has no start, or ends before it",
                ))
            };
            let value = elapsed.map_or_else(unread, |elapsed| Value::count(nanoseconds(elapsed)));
            return event.reading(position, value, "clock", Scope::of("elapsed"));
        }
        let reason = match (&entry.counter, &self.attachment.cells[position]) {
            (Ok(counter), Ok(cells)) => {
                let window = Window {
                    plan: &self.plan,
                    start: &start.words,
                    end: &end.words,
                    always_enabled_for: elapsed.filter(|_| self.counts_cpus()),
                    witnesses: &self.attachment.witnesses,
                    thread_names: &self.thread_names,
                };
                let mut doubt = self.attachment.omission.clone();
                match window
                    .time_enabled(cells)
                    .zip(end.charged)
                    .and_then(|(seen, charged)| shortfall::judge(seen, charged))
                {
                    Some(Shortfall::NearlyAll(reason)) => {
                        return self.stand_in(position, event, &reason, start, end);
                    }
                    Some(Shortfall::Some(reason)) => doubt = Some(reason),
                    None => {}
                }
                let reading = window.reading(position, entry, counter, cells);
                return reading.map(|value| doubt.iter().cloned().fold(value, Value::weaken));
            }
            (_, Err(reason)) | (Err(reason), _) => reason,
        };
        self.stand_in(position, event, reason, start, end)
    }

    /// The kernel's accounting of an event that perf cannot count, for the given reason.
    fn stand_in(
        &self,
        position: usize,
        event: &Event,
        reason: &Reason,
        start: &Snapshot,
        end: &Snapshot,
    ) -> Reading {
        let Some((account, figures)) = self.account.as_ref().zip(Figure::for_event(event)) else {
            let value = Value::Unavailable(reason.clone());
            return event.reading(position, value, report::SOURCE, report::subject(&self.plan.target));
        };
        account.reading(position, event, figures, &start.figures, &end.figures).map(|value| {
            match (value, reason.remedy()) {
                (Value::Unavailable(gap), Some(remedy)) if gap.remedy().is_none() => Value::Unavailable(
                    Reason::new(
                        reason.cause(),
                        format!("{}; and perf cannot count it: {}", gap.text(), reason.text()),
                    )
                    .with_remedy(remedy),
                ),
                (value, _) => value,
            }
        })
    }
}

fn is_wall_time(entry: &Entry) -> bool {
    entry.event.portable() == Some(Portable::WallTime)
}

impl<S: LinuxSys> backend::Session for Session<S> {
    type Snapshot = Snapshot;

    fn blank(&self) -> Snapshot {
        Snapshot {
            words: vec![0; self.attachment.word_count()].into(),
            time: None,
            figures: Figures::UNREAD,
            charged: None,
        }
    }

    #[inline(always)]
    fn read(&mut self, edge: Edge, into: &mut Snapshot) {
        if edge == Edge::Opening && self.has_outer_sources {
            self.read_outer_sources(edge, into);
        }
        if let Some(innermost) = self.attachment.groups.last() {
            innermost.read(&self.sys, edge, &mut into.words, &mut self.own_reads);
        }
        if edge == Edge::Closing && self.has_outer_sources {
            self.read_outer_sources(edge, into);
        }
    }

    fn readings(&mut self, start: &Snapshot, end: &Snapshot) -> Vec<Reading> {
        self.selected().map(|(position, entry)| self.reading(position, entry, start, end)).collect()
    }

    fn launch(&mut self, command: Command, start: &mut Snapshot) -> Result<ProcessId, Error> {
        let program = command.get_program().to_owned();
        let held = self.sys.fork_held(command);
        let (mut child, id) =
            held.map_err(|source| Error::System { operation: "start a process", source })?;
        self.attachment =
            Attachment::open(&Machine::new(&self.sys), &self.plan, self.selection, &Sites::of_child(id));
        self.open_account(Some(Holder::Command(id)));
        *start = self.blank();
        for group in &self.attachment.groups {
            group.read(&self.sys, Edge::Opening, &mut start.words, &mut self.own_reads);
        }
        if let Some(departure) =
            self.sys.release(&mut child).map_err(|source| Error::Launch { program, source })?
        {
            (start.time, start.figures) = (Some(departure.time), Figures::at_departure(departure.usage));
            self.origin = Some((id, departure.usage));
        }
        self.child = Some(child);
        Ok(id)
    }

    fn wait(&mut self, limit: Option<Duration>) -> Result<Option<ExitStatus>, Error> {
        let failed = |source| Error::System { operation: "wait for the command", source };
        if self.exit.is_none() {
            let child = self.child.as_mut().ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
            let Some(time) = self.sys.await_exit(child, limit) else { return Ok(None) };
            let mut figures = Figures::UNREAD;
            if let Some(account) = &mut self.account {
                account.read_io(&self.sys, &mut self.own_reads, &mut figures);
            }
            let reaped = self.sys.reap(child);
            self.child = None;
            let (status, usage) = reaped.map_err(|errno| failed(io::Error::from_raw_os_error(errno.0)))?;
            figures.set_final_usage(usage);
            self.exit = Some(Exit { status, time, figures, usage });
        }
        Ok(self.exit.as_ref().map(|exit| exit.status))
    }

    fn kill(&mut self) {
        if let Some(child) = &self.child {
            self.sys.kill(child);
        }
    }

    fn target_has_exited(&mut self) -> bool {
        matches!(self.plan.target, Target::Process(process) if sites::has_exited(&self.sys, process))
    }

    #[cfg(feature = "topology")]
    fn threads_have_changed(&self) -> bool {
        self.plan.split == Split::Thread
            && Sites::of(&Machine::new(&self.sys), &self.plan.target)
                .is_ok_and(|now| now.thread_names(&self.sys) != self.thread_names)
    }
}
