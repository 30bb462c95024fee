//! One window of counting: it starts the command, takes the intervals, and ends what it started.

use std::process::Command;
use std::time::{Duration, Instant};

use cyclometer::pin::Pin;
use cyclometer::{Counters, Error, Readings, Request, Running, Target};

use super::Args;
use crate::exit::Exit;
use crate::sys::{self, GRACE, Interruption, Orphans};

/// How long an interrupt or the exit of a watched process can go unnoticed.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

pub(super) struct Watched {
    pub(super) readings: Readings,
    /// The command's; success if there is none.
    pub(super) exit: Exit,
    pub(super) interruption: Option<Interruption>,
    /// Whether the command was ended because its time was up.
    pub(super) was_stopped: bool,
}

/// The counters, and the command if there is one.
enum Subject {
    Command(Running),
    Other(Counters, Option<Box<Running>>),
}

impl Subject {
    fn start(args: &Args, mut counters: Counters) -> Result<Self, Error> {
        // The command inherits the pin, and this process then gets out of its way.
        let spawn = |counters: Counters| {
            let _pinned = args.pin.as_ref().map(Pin::apply).transpose()?;
            counters.spawn(command(args))
        };
        if args.target() == Target::Command {
            return spawn(counters).map(Self::Command);
        }
        let uncounted = Request::new([""; 0])?.target(Target::Command).plan()?.open()?;
        counters.start();
        let running = if args.command.is_empty() { None } else { Some(spawn(uncounted)?) };
        Ok(Self::Other(counters, running.map(Box::new)))
    }

    fn counters(&mut self) -> &mut Counters {
        match self {
            Self::Command(running) => running.counters(),
            Self::Other(counters, _) => counters,
        }
    }

    fn running(&mut self) -> Option<&mut Running> {
        match self {
            Self::Command(running) => Some(running),
            Self::Other(_, running) => running.as_deref_mut(),
        }
    }

    /// The exit code, if there is nothing more to count within `limit`.
    fn wait_for(&mut self, limit: Duration, orphans: &Orphans) -> Result<Option<Exit>, Error> {
        let Some(running) = self.running() else {
            std::thread::sleep(limit);
            return Ok(self.counters().target_has_exited().then_some(Exit::SUCCESS));
        };
        let status = running.wait_for(limit)?;
        orphans.reap_beside(running.id());
        if let Self::Other(counters, _) = self {
            // The command decides when to stop, but on macOS asking also empties the buffer of samples.
            counters.target_has_exited();
        }
        Ok(status.map(sys::exit_of))
    }

    /// Ends the command: first by asking, then by force at `deadline` or on a second interrupt.
    fn cut_short(
        &mut self,
        interruption: &mut Option<Interruption>,
        deadline: Instant,
        orphans: &Orphans,
    ) -> Result<Exit, Error> {
        let Some(running) = self.running() else { return Ok(Exit::SUCCESS) };
        sys::cut_short(running, interruption, deadline, orphans).map(sys::exit_of)
    }
}

fn command(args: &Args) -> Command {
    let mut command = sys::command(&args.command);
    if args.destinations().any(|destination| destination.is_stdout()) {
        command.stdout(std::io::stderr());
    }
    command
}

/// Calls `on_interval` with the time since the start and the readings of each interval, until it
/// gives false. The intervals add up to the whole.
pub(super) fn watch(
    args: &Args,
    counters: Counters,
    orphans: &Orphans,
    mut on_interval: impl FnMut(Duration, Readings) -> bool,
) -> Result<Watched, Error> {
    let mut subject = Subject::start(args, counters)?;
    let began = Instant::now();
    let origin = subject.counters().origin();
    let (mut previous, mut latest) = (origin.clone(), origin.clone());
    let period = args.interval.map(|milliseconds| Duration::from_millis(milliseconds.get()));
    let timeout =
        args.timeout.map_or(Duration::MAX, |milliseconds| Duration::from_millis(milliseconds.get()));
    let mut next_interval = period.unwrap_or(Duration::MAX);
    let mut intervals_left = args.interval_count.map_or(u64::MAX, |count| count.get());
    let mut interruption = None;

    let mut exit = None;
    while exit.is_none() && interruption.is_none() && intervals_left > 0 && began.elapsed() < timeout {
        let limit = next_interval.min(timeout).saturating_sub(began.elapsed()).min(LONGEST_WAIT);
        exit = subject.wait_for(limit, orphans)?;
        interruption = Interruption::take();
        if let Some(period) = period.filter(|_| exit.is_none() && began.elapsed() >= next_interval) {
            subject.counters().read(&mut latest);
            let now = began.elapsed();
            let goes_on = on_interval(now, subject.counters().between(&previous, &latest));
            intervals_left = if goes_on { intervals_left - 1 } else { 0 };
            previous.clone_from(&latest);
            // After a stall, skip the missed moments instead of firing them all at once.
            next_interval = now + period - Duration::from_nanos((now.as_nanos() % period.as_nanos()) as u64);
        }
    }

    let deadline = Instant::now() + GRACE;
    let was_cut_short = exit.is_none() || interruption.is_some();
    let exit = exit.map_or_else(|| subject.cut_short(&mut interruption, deadline, orphans), Ok)?;
    if intervals_left > 0 || subject.running().is_some() {
        subject.counters().read(&mut latest);
    }
    if period.is_some() && intervals_left > 0 {
        on_interval(began.elapsed(), subject.counters().between(&previous, &latest));
    }
    let readings = subject.counters().between(&origin, &latest);
    if was_cut_short {
        subject.running().into_iter().for_each(Running::kill);
        orphans.end(deadline);
    }
    let was_stopped = was_cut_short && interruption.is_none() && subject.running().is_some();
    Ok(Watched { readings, exit, interruption, was_stopped })
}
