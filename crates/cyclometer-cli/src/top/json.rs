//! The document of `top --json`, described by `schema/top.schema.json`.

use std::collections::VecDeque;

use cyclometer::{Host, Value};
use cyclometer_output::{Json, document, reason_fields, value_fields};

use super::Args;
use super::functions::Hot;
use super::interval::{Form, Interval, Row, RowId, Series};
use super::state::State;
use crate::exit::Exit;

/// Older intervals are dropped past this many values, so that a watch of days does not fill the memory.
const MOST_VALUES: usize = 200_000;

#[derive(Default)]
pub(super) struct Log {
    intervals: VecDeque<Interval>,
    values: usize,
    dropped: usize,
}

impl Log {
    pub(super) fn add(&mut self, interval: Interval) {
        let values = |interval: &Interval| interval.rows.len() * interval.series.len().max(1);
        while self.values > MOST_VALUES
            && let Some(oldest) = self.intervals.pop_front()
        {
            self.values -= values(&oldest);
            self.dropped += 1;
        }
        self.values += values(&interval);
        self.intervals.push_back(interval);
    }

    pub(super) fn render(&self, args: &Args, state: &State, exit: Option<Exit>) -> String {
        let board = &state.live.board;
        let intervals = self.intervals.iter().map(|interval| {
            let json = Json::object()
                .with("time_ns", interval.end.as_nanos() as u64)
                .with("length_ns", interval.length.as_nanos() as u64);
            values(json, interval, &|series, row| series.values.get(row).cloned())
        });
        let json = document(&Host::current())
            .with("command", Json::list(args.command.iter().map(|word| word.to_string_lossy().into_owned())))
            .with("exit_code", exit.map(|exit| exit.0))
            .with("totals_from_ns", board.cleared.as_nanos() as u64)
            .with("time_ns", board.latest.end.as_nanos() as u64);
        let json = values(json, &board.latest, &|series, row| board.total(series, row))
            .with("functions", state.live.hot.as_ref().map(functions))
            .with("dropped_intervals", self.dropped)
            .with("intervals", Json::list(intervals));
        format!("{json}\n")
    }
}

fn values(json: Json, interval: &Interval, value: &dyn Fn(&Series, &RowId) -> Option<Value>) -> Json {
    let reading = |series: &Series| {
        let part = |row: &Row| {
            let json = value_fields(&row.label, &value(series, &row.id)?);
            match row.id {
                RowId::Cpu(cpu) => Some(json.with("cpu", cpu.0)),
                RowId::Thread(thread) => Some(json.with("thread", thread.0)),
                RowId::All | RowId::Group(_) => None,
            }
        };
        let json = value_fields(series.name(), &value(series, &RowId::All)?)
            .with("unit", series.about.unit().name())
            .with("source", series.about.source())
            .with("scope", series.about.scope().to_string())
            .with("parts", Json::list(interval.rows.iter().filter_map(part)));
        Some(series.about.note().into_iter().fold(json, |json, note| json.with("note", note)))
    };
    let (ratios, events): (Vec<&Series>, Vec<&Series>) =
        interval.series.iter().partition(|series| matches!(series.form, Form::Ratio(..)));
    json.with("readings", Json::list(events.into_iter().filter_map(reading)))
        .with("derived", Json::list(ratios.into_iter().filter_map(reading)))
}

fn functions(hot: &Hot) -> Json {
    let ranking = hot.clone().unwrap_or_default();
    let hottest = ranking.functions.iter().map(|(function, samples)| {
        Json::object()
            .with("name", function.name.as_str())
            .with("module", function.module.as_str())
            .with("samples", *samples)
    });
    reason_fields(Json::object(), hot.as_ref().err())
        .with("samples", hot.is_ok().then_some(ranking.samples))
        .with("scope", hot.is_ok().then_some(ranking.scope.as_str()))
        .with("hottest", Json::list(hottest))
        .with("notes", Json::list(ranking.notes.iter().map(|note| reason_fields(Json::object(), Some(note)))))
}
