//! The loop: it waits for keys, reads each interval, and paints or prints.

use std::time::{Duration, Instant};

use anyhow::Context;
use cyclometer_output::Destination;

use super::child::Child;
use super::draw::{self, Size};
use super::functions::Sampler;
use super::json::Log;
use super::lines::Lines;
use super::source::Source;
use super::state::{Action, Page, State};
use super::{Args, keys, picker};
use crate::sys::{Interruption, Terminal};

/// How long a resize, a signal or the target's exit can go unnoticed. macOS's samples need draining sooner.
const LONGEST_WAIT: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 200 } else { 50 });

/// The length of the intervals that fill a new screen, or show new events, without a wait.
const HURRIED: Duration = Duration::from_millis(250);

pub(super) struct Watch<'a> {
    pub(super) args: &'a Args,
    pub(super) state: State,
    pub(super) source: Source,
    pub(super) child: Option<&'a mut Child>,
    pub(super) sampler: Option<Sampler>,
    pub(super) log: Log,
    pub(super) interruption: Option<Interruption>,
    pub(super) pace: Pace,
}

/// When the next interval ends.
pub(super) struct Pace {
    last: Instant,
    hurried: u8,
    left: u64,
}

impl Pace {
    pub(super) fn new(args: &Args) -> Self {
        Self {
            last: Instant::now(),
            hurried: 0,
            left: args.interval_count.map_or(u64::MAX, |count| count.get()),
        }
    }

    fn length(&self, period: Duration) -> Duration {
        if self.hurried > 0 { period.min(HURRIED) } else { period }
    }

    fn remaining(&self, period: Duration) -> Duration {
        self.length(period).saturating_sub(self.last.elapsed())
    }

    /// A little lateness is made up for, so that the times do not drift. After a stall, the count starts anew.
    fn advance(&mut self, period: Duration) {
        let (due, now) = (self.last + self.length(period), Instant::now());
        self.last =
            if now.checked_duration_since(due).is_some_and(|late| late < period / 4) { due } else { now };
        (self.hurried, self.left) = (self.hurried.saturating_sub(1), self.left.saturating_sub(1));
    }
}

impl Watch<'_> {
    pub(super) fn print_lines(&mut self) -> anyhow::Result<()> {
        let mut lines = self.args.json.as_ref().is_none_or(|json| !json.is_stdout()).then(Lines::default);
        loop {
            let has_ended = self.has_ended(self.pace.remaining(self.state.period).min(LONGEST_WAIT))?;
            self.interruption = Interruption::take();
            let is_last = has_ended || self.interruption.is_some();
            if !is_last && !self.pace.remaining(self.state.period).is_zero() {
                continue;
            }
            self.read(is_last);
            let text = lines.as_mut().map(|lines| lines.render(&self.state)).unwrap_or_default();
            if !Destination::from("-").append(&text)? || is_last || self.pace.left == 0 {
                return Ok(());
            }
        }
    }

    /// After the target's exit the screen stays, unless a number of intervals was given.
    pub(super) fn show_screen(&mut self) -> anyhow::Result<()> {
        let terminal = Terminal::take().context("cannot use the terminal")?;
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let is_counted = self.args.interval_count.is_some();
        self.pace.hurried = u8::from(!is_counted);
        let mut painted = None;
        'watching: while self.pace.left > 0 && !(is_counted && self.state.ending.is_some()) {
            let (width, height) = terminal.size();
            if painted.replace(Size { width, height }) != painted {
                let (lines, reach) = draw::draw(&self.state, Size { width, height });
                self.state.reach = reach;
                if !terminal.paint(&draw::frame(&lines, width, has_colour)) {
                    break;
                }
            }
            let is_live = self.state.ending.is_none();
            let wait = if is_live { self.pace.remaining(self.state.period) } else { LONGEST_WAIT };
            let typed = terminal.typed(wait.min(LONGEST_WAIT));
            self.interruption = Interruption::take();
            let Some(typed) = typed.filter(|_| self.interruption.is_none()) else { break };
            for key in keys::decode(&typed) {
                painted = None;
                match self.state.press(key) {
                    Some(Action::Quit) => break 'watching,
                    Some(Action::Suspend) => terminal.suspend().context("cannot use the terminal")?,
                    Some(Action::OpenPicker) => self.open_picker(),
                    Some(Action::Count(events)) => self.count(events),
                    Some(Action::ToggleSampling) => self.toggle_sampling(),
                    None => {}
                }
            }
            let has_ended = is_live && self.has_ended(Duration::ZERO)?;
            if has_ended || (is_live && self.pace.remaining(self.state.period).is_zero()) {
                self.read(has_ended);
                if !has_ended {
                    self.source.change_events()?;
                }
                painted = None;
            }
        }
        drop(terminal);
        if self.pace.left > 0 && self.state.ending.is_none() {
            self.read(true);
        }
        Ok(())
    }

    /// Whether the target ends within `limit`.
    fn has_ended(&mut self, limit: Duration) -> Result<bool, cyclometer::Error> {
        let ending = match &mut self.child {
            Some(child) => {
                self.source.target_has_exited();
                child.wait_for(limit)?.map(|exit| format!("exited with {}", exit.0))
            }
            None => {
                std::thread::sleep(limit);
                self.source.target_has_exited().then(|| "exited".to_owned())
            }
        };
        if ending.is_some() && matches!(self.state.page, Page::Picker(_)) {
            self.state.page = Page::Charts;
        }
        self.state.ending = ending;
        Ok(self.state.ending.is_some())
    }

    fn read(&mut self, is_last: bool) {
        let interval = self.source.read();
        self.pace.advance(self.state.period);
        if let Some(sampler) = self.sampler.as_mut().filter(|_| is_last || self.pace.left == 0) {
            sampler.stop();
        }
        self.state.live.hot = self.sampler.as_ref().map(Sampler::latest);
        if self.args.json.is_some() {
            self.log.add(interval.clone());
        }
        self.state.live.board.add(interval);
    }

    fn open_picker(&mut self) {
        if self.state.catalogue.is_empty() {
            self.state.catalogue = picker::catalogue(self.args.tables.tables(), self.state.watches_cpus);
        }
        self.state.search(String::new());
    }

    /// One short interval ends the old events, and another shows the new ones.
    fn count(&mut self, events: Vec<String>) {
        match self.source.choose(events.clone()) {
            Ok(()) => (self.state.events, self.pace.hurried) = (events, 2),
            Err(error) => self.state.complaint = Some(error.to_string()),
        }
    }

    fn toggle_sampling(&mut self) {
        self.sampler = self.sampler.is_none().then(|| Sampler::start(self.source.target()));
        self.state.live.hot = self.sampler.as_ref().map(Sampler::latest);
    }
}
