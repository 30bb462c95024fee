//! Watchpoints, and where their symbols lie.
//!
//! A symbol has no address until its file is mapped. So a command is [paused](Paused) after its `exec`, and
//! led through its loader's system calls until the file is there. It then runs on untraced.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::capture::Watched;
use super::choice::{Chooser, Chosen};
use super::{SamplingAttr, SamplingSys, Tracing};
use crate::event::{Access, Breakpoint, Event, Selector};
use crate::linux::Errno;
use crate::linux::resolve::resolve;
use crate::maps::Region;
use crate::sampling::{Failure, Memory, Rate, Variable, Watch};
use crate::{Cause, Error, ProcessId, Reason};

/// Ends the search where the loader is also the C library, as in musl, and so never hands over.
const MOST_STOPS_WITHOUT_A_FILE: usize = 4000;
const STOP_POLL: Duration = Duration::from_micros(100);
/// As in perf, where no symbol gives a size.
const USUAL_LENGTH: u64 = 4;

pub(super) fn names_symbols(memory: &Memory) -> bool {
    memory.watches.iter().any(|watch| watch.symbol.is_some())
}

/// The address and size of each watch's symbol, as far as they have been found.
pub(super) struct Search<'a> {
    memory: &'a Memory,
    found: Vec<Option<(u64, u64)>>,
    files: Vec<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(memory: &'a Memory) -> Self {
        let found = memory.watches.iter().map(|watch| watch.symbol.is_none().then_some((0, 0))).collect();
        Self { memory, found, files: Vec::new() }
    }

    /// Looks in the files that the process has newly mapped, and gives its mappings.
    pub(super) fn look(&mut self, sys: &impl SamplingSys, process: ProcessId) -> Result<String, Error> {
        let maps = sys.read_file(&format!("/proc/{process}/maps")).map_err(|errno| {
            Error::target(format!("cannot read the mappings of process {process} ({errno})"))
        })?;
        for region in maps.lines().filter_map(Region::parse) {
            if !region.starts_file() || self.files.contains(&region.path) {
                continue;
            }
            let file = format!("/proc/{process}/root{}", region.path);
            for (watch, found) in self.memory.watches.iter().zip(&mut self.found) {
                if let (Some(name), None, Some(find)) = (&watch.symbol, &found, self.memory.find_symbol) {
                    let variable = find(Path::new(&file), name)
                        .map_err(|problem| Error::target(format!("cannot watch {name}: {problem}")))?;
                    *found = variable.map(|Variable { offset, bytes }| {
                        (region.addresses.start.wrapping_add(offset), bytes)
                    });
                }
            }
            self.files.push(region.path);
        }
        Ok(maps)
    }

    fn missing(&self) -> Option<&str> {
        let mut watches = self.memory.watches.iter().zip(&self.found);
        watches.find(|(_, found)| found.is_none())?.0.symbol.as_deref()
    }

    /// Fails if a symbol is missing.
    pub(super) fn places(self) -> Result<Vec<(u64, u64)>, Error> {
        let Some(name) = self.missing() else { return Ok(self.found.into_iter().flatten().collect()) };
        Err(Error::target(match self.files.first() {
            Some(program) => format!(
                "cannot watch {name}: no variable has that name in {program} or its libraries; run the program \
                 itself, with its symbols, or give an address"
            ),
            None => format!("cannot watch {name}: a symbol needs a command or a process; give an address"),
        }))
    }
}

/// A command that has been loaded, and has not run. Dropping it ends the command.
pub(super) struct Paused<S: SamplingSys> {
    child: S::Child,
    pub(super) id: ProcessId,
    /// That it stopped for, and has yet to get.
    signal: i32,
}

impl<S: SamplingSys> Paused<S> {
    /// Pauses once `search` is complete, or the loader is done.
    pub(super) fn launch(sys: &S, command: Command, search: &mut Search<'_>) -> Result<Self, Failure> {
        let program = command.get_program().to_owned();
        let (mut child, id) = sys
            .fork_held(command)
            .map_err(|source| Error::System { operation: "start a process", source })?;
        sys.trace(id, Tracing::Seize).map_err(|errno| {
            let text = format!("finding a symbol in a new process needs ptrace, which is refused ({errno})");
            Reason::new(Cause::NotPermitted, text)
                .with_remedy("give an address, or attach to the program with -p")
        })?;
        sys.release(&mut child).map_err(|source| Error::Launch { program, source })?;
        let mut paused = Self { child, id, signal: 0 };
        paused.await_stop(sys)?;
        let maps = search.look(sys, id)?;
        // A static program is its own loader.
        let loader = paused.running_file(sys, &maps).filter(|_| search.files.len() > 1);
        let mut idle_stops = 0;
        while search.missing().is_some() && loader.is_some() && idle_stops < MOST_STOPS_WITHOUT_A_FILE {
            sys.trace(id, Tracing::ToSystemCall(paused.signal)).map_err(lost)?;
            paused.await_stop(sys)?;
            let files = search.files.len();
            let maps = search.look(sys, id)?;
            idle_stops = if search.files.len() == files { idle_stops + 1 } else { 0 };
            if paused.running_file(sys, &maps) != loader {
                break;
            }
        }
        Ok(paused)
    }

    fn await_stop(&mut self, sys: &S) -> Result<(), Reason> {
        loop {
            match sys.stopping_signal(self.id) {
                Ok(signal) => {
                    self.signal = signal;
                    return Ok(());
                }
                Err(Errno::ESRCH) if sys.await_exit(&mut self.child, Some(STOP_POLL)).is_none() => {}
                Err(errno) => return Err(lost(errno)),
            }
        }
    }

    /// The last field of `syscall` is the instruction pointer, on every architecture.
    fn running_file(&self, sys: &S, maps: &str) -> Option<String> {
        let state = sys.read_file(&format!("/proc/{}/syscall", self.id)).ok()?;
        let address = u64::from_str_radix(state.split_whitespace().last()?.strip_prefix("0x")?, 16).ok()?;
        let holds = |region: &Region<'_>| region.addresses.contains(&address);
        maps.lines().filter_map(Region::parse).find(holds).map(|region| region.path)
    }

    pub(super) fn resume(self, sys: &S) -> Result<Watched<S::Child>, Reason> {
        sys.trace(self.id, Tracing::Detach(self.signal)).map_err(lost)?;
        Ok(Watched::Command { id: self.id, child: Some(self.child), began: sys.now() })
    }
}

fn lost(errno: Errno) -> Reason {
    let text = match errno {
        Errno::ESRCH => "the command ended before its symbols were found".to_owned(),
        _ => format!("cannot follow the command while it is loaded ({errno})"),
    };
    Reason::new(Cause::Failed, text)
}

impl<S: SamplingSys> Chooser<'_, S> {
    /// `places` has the address and size of each watch's symbol.
    pub(super) fn choose_watches(
        &mut self,
        memory: &Memory,
        places: &[(u64, u64)],
    ) -> Result<Vec<Chosen>, Failure> {
        self.access = self.access_fields(false);
        let mut events = Vec::new();
        for (watch, &(start, bytes)) in memory.watches.iter().zip(places) {
            let point = self.breakpoint(watch, start, bytes)?;
            let (event, counter) = resolve(self.machine, &event_of(watch, point))?.swap_remove(0);
            let mut chosen = counter
                .and_then(|counter| self.settle(&event, counter, memory.rate.unwrap_or(Rate::Period(1))))
                .map_err(|reason| reason.preceded_by(&format!("cannot watch {watch}")))?;
            // In another program, the symbol's address would be that of something else.
            let (lane, attr) = &mut chosen.legs[0];
            let fleeting = SamplingAttr { ends_at_exec: watch.symbol.is_some(), ..*attr };
            if self.try_open(lane, &fleeting, None).is_ok() {
                *attr = fleeting;
            }
            events.push(chosen);
        }
        self.note_user_mode(&events);
        Ok(events)
    }

    fn breakpoint(&mut self, watch: &Watch, start: u64, bytes: u64) -> Result<Breakpoint, Error> {
        if bytes > 0 && watch.offset >= bytes {
            return Err(Error::target(format!("cannot watch {watch}: the variable has only {bytes} bytes")));
        }
        let address = start.wrapping_add(watch.offset);
        let left = if bytes == 0 { USUAL_LENGTH } else { bytes - watch.offset };
        let length = watch.length.unwrap_or_else(|| Watch::widest(address, left));
        if length < bytes && watch.length.is_none() && watch.offset == 0 {
            let text = format!("only the first {length} of the {bytes} bytes of {watch} are watched");
            self.note(
                Reason::new(Cause::Blind, text).with_remedy(format!("name others, as in {watch}+{length}")),
            );
        }
        Ok(Breakpoint { address, length: Some(length), access: watch.access })
    }
}

/// Named as perf would, and then by its symbol.
fn event_of(watch: &Watch, point: Breakpoint) -> Event {
    let access = match point.access {
        Access::Read => "r",
        Access::Write => "w",
        _ => "rw",
    };
    let symbol = watch.symbol.as_ref().map_or(String::new(), |_| format!(" ({watch})"));
    let label = format!("mem:{:#x}/{}:{access}{symbol}", point.address, point.length.unwrap_or(USUAL_LENGTH));
    Event::plain(&label, Selector::Breakpoint(point))
}
