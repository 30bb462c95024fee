//! The intervals so far: a history and a total for each event in each row.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use cyclometer::{Reason, Value};

use super::interval::{Form, Interval, Row, RowId, Series};
use crate::total::Total;

/// As many intervals as the widest chart has columns.
const LONGEST_CHART: usize = 512;
/// The same for a row, of which there can be thousands.
pub(super) const LONGEST_SPARK: usize = 96;

/// One interval in a chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Point {
    pub(super) height: f64,
    pub(super) is_estimate: bool,
}

/// Oldest first. An interval that has no value has no point.
pub(super) type History = VecDeque<Option<Point>>;

#[derive(Clone, Debug, Default)]
struct Track {
    history: History,
    total: Total,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Board {
    pub(super) latest: Interval,
    /// By series and row. Those of an event that was dropped or a thread that ended are forgotten.
    tracks: BTreeMap<String, BTreeMap<RowId, Track>>,
    starts: VecDeque<Duration>,
    /// Where the totals begin.
    pub(super) cleared: Duration,
}

/// One cause, and the series that it weakens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Note {
    /// `–` or `≈`.
    pub(super) mark: char,
    pub(super) names: Vec<String>,
    pub(super) reason: Reason,
}

impl Board {
    pub(super) fn add(&mut self, interval: Interval) {
        // Totals must cover one span, or their ratios would be wrong.
        if interval.has_new_events {
            self.clear_totals();
        }
        let mut old_series = std::mem::take(&mut self.tracks);
        for series in &interval.series {
            let mut old_rows = old_series.remove(series.name()).unwrap_or_default();
            let track = |row: &Row| {
                let mut track = old_rows.remove(&row.id).unwrap_or_default();
                let point = interval.shown(series, row).and_then(|value| {
                    Some(Point { height: value.amount()?.as_f64(), is_estimate: value.reason().is_some() })
                });
                push(
                    &mut track.history,
                    point,
                    if row.id == RowId::All { LONGEST_CHART } else { LONGEST_SPARK },
                );
                if let Some(value) = series.values.get(&row.id) {
                    if series.form == Form::Level && value.amount().is_some() {
                        track.total = Total::default();
                    }
                    track.total.add(&interval.gap.iter().cloned().fold(value.clone(), Value::weaken));
                }
                (row.id.clone(), track)
            };
            self.tracks.insert(series.name().to_owned(), interval.rows.iter().map(track).collect());
        }
        push(&mut self.starts, interval.end.saturating_sub(interval.length), LONGEST_CHART);
        self.latest = interval;
    }

    pub(super) fn clear_totals(&mut self) {
        self.tracks
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .for_each(|track| track.total = Total::default());
        self.cleared = self.latest.end;
    }

    pub(super) fn history(&self, series: &Series, row: &RowId) -> &History {
        static NONE: History = History::new();
        self.tracks.get(series.name()).and_then(|rows| rows.get(row)).map_or(&NONE, |track| &track.history)
    }

    /// For a ratio, that of the totals.
    pub(super) fn total(&self, series: &Series, row: &RowId) -> Option<Value> {
        let total = |name: &str| self.tracks.get(name)?.get(row)?.total.value();
        match &series.form {
            Form::Ratio(over, under) => Some(series.divide(total(over)?, total(under)?)),
            _ => total(series.name()).cloned(),
        }
    }

    /// How much time the last `intervals` cover.
    pub(super) fn span(&self, intervals: usize) -> Duration {
        let start = self.starts.get(self.starts.len().saturating_sub(intervals));
        start.map_or(Duration::ZERO, |start| self.latest.end.saturating_sub(*start))
    }

    /// Whether there is anything to draw. What cannot be counted here gets a note and no chart.
    pub(super) fn is_charted(&self, series: &Series) -> bool {
        series.values.values().any(|value| value.amount().is_some())
            || self.history(series, &RowId::All).iter().any(Option::is_some)
    }

    pub(super) fn charted(&self) -> Vec<&Series> {
        self.latest.series.iter().filter(|series| self.is_charted(series)).collect()
    }

    /// Why values are missing, then why they are estimates. A ratio's causes are those of its inputs.
    pub(super) fn notes(&self) -> Vec<Note> {
        let mut notes: Vec<Note> = Vec::new();
        for series in self.latest.series.iter().filter(|series| !matches!(series.form, Form::Ratio(..))) {
            let totals: Vec<Value> =
                self.latest.rows.iter().filter_map(|row| self.total(series, &row.id)).collect();
            for value in series.values.values().chain(&totals) {
                let Some(reason) = value.reason() else { continue };
                let mark = if value.amount().is_some() { '≈' } else { '–' };
                match notes.iter_mut().find(|note| note.mark == mark && note.reason == *reason) {
                    Some(note) if note.names.iter().any(|name| name == series.name()) => {}
                    Some(note) => note.names.push(series.name().to_owned()),
                    None => notes.push(Note {
                        mark,
                        names: vec![series.name().to_owned()],
                        reason: reason.clone(),
                    }),
                }
            }
        }
        notes.sort_by_key(|note| note.mark == '≈');
        notes
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}
