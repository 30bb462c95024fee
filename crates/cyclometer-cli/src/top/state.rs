//! All that the screen shows, and what each key does to it. It touches nothing outside itself.

use std::time::Duration;

use super::board::Board;
use super::functions::Hot;
use super::interval::Series;
use super::keys::Key;
use super::picker::{Entry, Picker};

/// The intervals that `+` and `-` step through.
const PERIODS_MS: [u64; 10] = [50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];
const LONGEST_QUERY: usize = 512;

#[derive(Clone, Debug, Default)]
pub(super) enum Page {
    #[default]
    Charts,
    Help,
    Why,
    Picker(Picker),
}

/// What has been measured. A pause shows a copy, while the counting goes on.
#[derive(Clone, Debug, Default)]
pub(super) struct Measured {
    pub(super) board: Board,
    /// Absent unless functions are sampled.
    pub(super) hot: Option<Hot>,
}

/// How far the page last drawn can scroll.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reach {
    pub(super) last: usize,
    pub(super) page: usize,
}

/// What a key asks of the world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Quit,
    Suspend,
    OpenPicker,
    Count(Vec<String>),
    ToggleSampling,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub(super) title: String,
    pub(super) watches_cpus: bool,
    pub(super) period: Duration,
    pub(super) events: Vec<String>,
    pub(super) live: Measured,
    pub(super) paused: Option<Measured>,
    /// How the target ended.
    pub(super) ending: Option<String>,
    /// Why the last key failed.
    pub(super) complaint: Option<String>,
    pub(super) catalogue: Vec<Entry>,
    pub(super) page: Page,
    /// The series that the rows chart, and are sorted by.
    pub(super) selected: String,
    pub(super) is_sorted: bool,
    pub(super) shows_totals: bool,
    pub(super) scroll: usize,
    pub(super) reach: Reach,
}

impl State {
    pub(super) fn shown(&self) -> &Measured {
        self.paused.as_ref().unwrap_or(&self.live)
    }

    /// An index into `charted`.
    pub(super) fn selection(&self, charted: &[&Series]) -> usize {
        charted.iter().position(|series| series.name() == self.selected).unwrap_or(0)
    }

    pub(super) fn search(&mut self, query: String) {
        self.turn_to(Page::Picker(Picker::search(query, &self.catalogue, &self.events)));
    }

    fn turn_to(&mut self, page: Page) {
        (self.page, self.scroll) = (page, 0);
    }

    pub(super) fn press(&mut self, key: Key) -> Option<Action> {
        self.complaint = None;
        match (&mut self.page, key) {
            (_, Key::Control('c' | '\\')) => return Some(Action::Quit),
            (_, Key::Control('z')) => return Some(Action::Suspend),
            (_, Key::Escape)
            | (Page::Help, Key::Letter('?' | 'h' | 'q') | Key::Enter)
            | (Page::Why, Key::Letter('w' | 'q') | Key::Enter) => self.turn_to(Page::Charts),
            (Page::Picker(picker), Key::Enter) => return picker.toggle(&self.events).map(Action::Count),
            (Page::Picker(picker), Key::Letter(_) | Key::Backspace | Key::Control('u')) => {
                let mut query = std::mem::take(&mut picker.query);
                match key {
                    Key::Letter(letter) => query.extend((query.len() < LONGEST_QUERY).then_some(letter)),
                    Key::Backspace => _ = query.pop(),
                    _ => query.clear(),
                }
                self.search(query);
            }
            (Page::Picker(picker), _) => {
                let reach = Reach { last: picker.matches.len().saturating_sub(1), ..self.reach };
                picker.cursor = moved(picker.cursor, key, reach);
            }
            (_, Key::Letter('?' | 'h')) => self.turn_to(Page::Help),
            (_, Key::Letter('w')) => self.turn_to(Page::Why),
            (_, Key::Letter('e' | 'f')) if self.ending.is_some() => {
                self.complaint = Some("there is nothing left to measure".to_owned());
            }
            (_, Key::Letter('e' | '/')) if self.ending.is_none() => return Some(Action::OpenPicker),
            (_, Key::Letter('f')) => return Some(Action::ToggleSampling),
            (_, Key::Letter('q')) => return Some(Action::Quit),
            _ => self.adjust(key),
        }
        None
    }

    fn adjust(&mut self, key: Key) {
        let mut periods = PERIODS_MS.into_iter().map(Duration::from_millis);
        match key {
            Key::Letter(' ' | 'p') => self.paused = self.paused.is_none().then(|| self.live.clone()),
            Key::Letter('c') => {
                self.paused
                    .iter_mut()
                    .chain([&mut self.live])
                    .for_each(|measured| measured.board.clear_totals());
            }
            Key::Letter('+' | '=') => {
                self.period = periods.find(|period| *period > self.period).unwrap_or(self.period)
            }
            Key::Letter('-' | '_') => {
                self.period = periods.rfind(|period| *period < self.period).unwrap_or(self.period)
            }
            Key::Letter('s') => (self.is_sorted, self.scroll) = (!self.is_sorted, 0),
            Key::Letter('t') => self.shows_totals = !self.shows_totals,
            Key::Left | Key::Right => {
                let charted = self.shown().board.charted();
                let step = if key == Key::Right { 1 } else { charted.len().saturating_sub(1) };
                let next = (self.selection(&charted) + step).checked_rem(charted.len());
                self.selected = next.map_or(String::new(), |next| charted[next].name().to_owned());
            }
            _ => self.scroll = moved(self.scroll, key, self.reach),
        }
    }
}

fn moved(place: usize, key: Key, reach: Reach) -> usize {
    let place = place.min(reach.last);
    let moved = match key {
        Key::Up | Key::Letter('k') => place.saturating_sub(1),
        Key::Down | Key::Letter('j') => place + 1,
        Key::PageUp => place.saturating_sub(reach.page),
        Key::PageDown => place + reach.page,
        Key::Home => 0,
        Key::End => reach.last,
        _ => place,
    };
    moved.min(reach.last)
}
