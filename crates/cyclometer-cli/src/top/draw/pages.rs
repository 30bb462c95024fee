//! The pages that take the place of the charts: the keys, the causes of marks, and the picker.

use cyclometer::Reason;

use super::line::{Line, Style, measure, wrap};
use super::{Size, advice};
use crate::top::picker::Picker;
use crate::top::state::{Reach, State};

const KEYS: [(&str, &str); 11] = [
    ("← →", "select the event that the rows chart"),
    ("↑ ↓", "scroll; also PgUp, PgDn, Home and End"),
    ("e", "add and remove events, which clears the totals"),
    ("f", "start or stop sampling for the hottest functions"),
    ("space", "pause the screen; counting goes on"),
    ("c", "clear the totals"),
    ("+ -", "lengthen or shorten the interval"),
    ("t", "show totals or rates in the rows"),
    ("s", "sort the rows by the selected event, or by number"),
    ("w", "say why values are marked, and what each covers"),
    ("q", "quit, and end a command that was started"),
];

const MARKS: [(&str, &str); 4] = [
    ("≈", "an estimate"),
    ("– ·", "no value, in a figure and in a chart"),
    ("_", "zero, in a chart"),
    ("%", "time, as a share of the row's CPUs; for threads, of one CPU"),
];

pub(super) fn scrolled(lines: Vec<Line>, scroll: usize, height: usize) -> (Vec<Line>, Reach) {
    let reach = Reach { last: lines.len().saturating_sub(height), page: height };
    (lines.into_iter().skip(scroll.min(reach.last)).take(height).collect(), reach)
}

/// `text` wrapped, beside a `label` that has `indent` columns.
fn hanging(label: &str, indent: usize, style: Style, text: &str, width: usize) -> Vec<Line> {
    let line = |(index, text): (usize, String)| {
        Line::default()
            .gap(1)
            .left(Style::Bold, if index == 0 { label } else { "" }, indent)
            .text(style, &text)
    };
    wrap(text, width.saturating_sub(indent + 2)).into_iter().enumerate().map(line).collect()
}

pub(super) fn help(width: usize) -> Vec<Line> {
    let entry = |(key, meaning): (&str, &str)| hanging(key, 7, Style::Plain, meaning, width);
    KEYS.into_iter()
        .flat_map(entry)
        .chain([Line::default()])
        .chain(MARKS.into_iter().flat_map(entry))
        .collect()
}

pub(super) fn why(state: &State, width: usize) -> Vec<Line> {
    let (board, hot) = (&state.shown().board, &state.shown().hot);
    let cause = |mark: &str, names: &str, reason: &Reason| {
        let mut lines = hanging(mark, 2, Style::Bold, names, width);
        lines.extend(hanging("", 2, Style::Plain, reason.text(), width));
        let remedy = reason.remedy().map(|remedy| format!("remedy: {remedy}"));
        lines.extend(remedy.iter().flat_map(|remedy| hanging("", 2, Style::Plain, remedy, width)));
        lines.push(Line::default());
        lines
    };
    let notes = board.notes();
    let mut lines: Vec<Line> = notes
        .iter()
        .flat_map(|note| cause(&note.mark.to_string(), &note.names.join(", "), &note.reason))
        .collect();
    let mut covers: Vec<(&str, String)> = Vec::new();
    for series in board.charted() {
        let note = series.about.note().map_or(String::new(), |note| format!("; {note}"));
        covers.push((series.name(), format!("{}, {}{note}", series.about.source(), series.about.scope())));
    }
    match hot {
        Some(Ok(ranking)) => {
            lines.extend(ranking.notes.iter().flat_map(|reason| cause("≈", "functions", reason)));
            covers.push(("functions", format!("samples of {}", ranking.scope)));
        }
        Some(Err(reason)) => lines.extend(cause("–", "functions", reason)),
        None => {}
    }
    if let Some(advice) = advice(&notes, state.watches_cpus) {
        lines.extend(hanging("", 0, Style::Plain, advice, width).into_iter().chain([Line::default()]));
    }
    if !state.watches_cpus {
        covers.push(("+new", super::WITH_NEW_THREADS.into()));
    }
    let indent = covers.iter().map(|(name, _)| measure(name) + 2).max().unwrap_or(0).min(width / 2);
    lines.extend(covers.iter().flat_map(|(name, text)| hanging(name, indent, Style::Plain, text, width)));
    lines
}

pub(super) fn picker(picker: &Picker, state: &State, size: Size) -> (Vec<Line>, Reach) {
    let typed = picker.query.chars().count();
    let query: String =
        picker.query.chars().skip(typed.saturating_sub(size.width.saturating_sub(10))).collect();
    let hint = if query.is_empty() { " search, or type an event" } else { "" };
    let prompt = Line::of(Style::Faint, " event: ").text(Style::Bold, &query).text(Style::Inverse, " ");
    let mut lines = vec![prompt.text(Style::Faint, hint)];

    let (style, detail) = match (&state.complaint, picker.matches.get(picker.cursor)) {
        (Some(complaint), _) => (Style::Warning, complaint.clone()),
        (_, Some(entry)) => {
            (Style::Faint, entry.obstacle.as_ref().map_or(entry.summary.clone(), |why| format!("– {why}")))
        }
        _ => (Style::Faint, String::new()),
    };
    let detail_height = (size.height / 4).min(4);
    let page = size.height.saturating_sub(1 + detail_height);
    let first = picker.cursor - picker.cursor % page.max(1);
    let entries = picker.matches.iter().enumerate().skip(first).take(page);
    let longest = entries.clone().map(|(_, entry)| measure(&entry.name)).max().unwrap_or(0);
    let name_width = longest.max(24).min(size.width.saturating_sub(4));
    for (index, entry) in entries {
        let (mark, style) = match (state.events.contains(&entry.name), &entry.obstacle) {
            (true, None) => ("✓ ", Style::Plain),
            (true, Some(_)) => ("✓ ", Style::Faint),
            (false, None) => ("  ", Style::Plain),
            (false, Some(_)) => ("– ", Style::Faint),
        };
        let (pointer, style) = if index == picker.cursor { ("▸", Style::Inverse) } else { (" ", style) };
        let line =
            Line::of(Style::Hue(0), pointer).text(Style::Hue(1), mark).left(style, &entry.name, name_width);
        lines.push(if size.width >= name_width + 20 {
            line.gap(2).text(Style::Faint, &entry.summary)
        } else {
            line
        });
    }
    lines.resize(size.height - detail_height, Line::default());
    let skipped = usize::from(detail_height == 4);
    lines.extend(vec![Line::default(); skipped]);
    lines.extend(hanging("", 0, style, &detail, size.width).into_iter().take(detail_height - skipped));
    (lines, Reach { last: 0, page })
}
