//! From the state to the lines of a screen of any size. It touches no terminal.

mod bars;
mod charts;
mod hot;
mod line;
mod pages;
mod rows;

use cyclometer::Cause;

use super::board::Note;
use super::figure::clock;
use super::state::{Page, Reach, State};
use line::{Line, Style, clip, measure};

/// What a thread's row covers, and so what `+new` in its heading means.
pub(super) const WITH_NEW_THREADS: &str =
    "on Linux, a thread's row includes the threads and processes that it starts, until the interval ends";

/// What can be done where CPUs may not be counted.
const WITHOUT_PRIVILEGE: &str = "without privilege: cyclometer top -p PID, or cyclometer top -- COMMAND";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Size {
    pub(super) width: usize,
    pub(super) height: usize,
}

/// Exactly as many lines as the screen has, none wider than it.
pub(super) fn draw(state: &State, size: Size) -> (Vec<Line>, Reach) {
    let spacing = usize::from(size.height >= 20);
    let inside = Size { height: size.height.saturating_sub(2 + spacing), ..size };
    let (body, reach) = match &state.page {
        Page::Charts => main_page(state, inside),
        Page::Help => pages::scrolled(pages::help(size.width), state.scroll, inside.height),
        Page::Why => pages::scrolled(pages::why(state, size.width), state.scroll, inside.height),
        Page::Picker(picker) => pages::picker(picker, state, inside),
    };
    let mut lines = vec![header(state, size.width)];
    lines.resize(1 + spacing, Line::default());
    lines.extend(body);
    lines.resize(size.height.saturating_sub(1), Line::default());
    lines.push(footer(state, reach, size.width));
    (lines.into_iter().take(size.height).map(|line| line.clipped(size.width)).collect(), reach)
}

/// What to paint: every line in its place, as one update where the terminal knows of those.
pub(super) fn frame(lines: &[Line], width: usize, has_colour: bool) -> String {
    let mut frame = "\x1b[?2026h".to_owned();
    for (index, line) in lines.iter().enumerate() {
        frame += &format!("\x1b[{}H", index + 1);
        line.paint(&mut frame, width, has_colour);
    }
    frame + "\x1b[?2026l"
}

/// The advice for a user who may not count CPUs, if these notes show one.
pub(super) fn advice(notes: &[Note], watches_cpus: bool) -> Option<&'static str> {
    let is_refused = notes.iter().any(|note| note.mark == '–' && note.reason.cause() == Cause::NotPermitted);
    (watches_cpus && is_refused).then_some(WITHOUT_PRIVILEGE)
}

fn header(state: &State, width: usize) -> Line {
    let time = clock(state.shown().board.latest.end);
    let (style, status) = match (&state.ending, &state.paused) {
        (Some(ending), _) => (Style::Inverse, format!(" {ending} ")),
        (_, Some(_)) => (Style::Inverse, " paused ".to_owned()),
        _ => (Style::Faint, format!("every {} s", state.period.as_millis() as f64 / 1000.0)),
    };
    let right = measure(&status) + 2 + time.len() + 1;
    let name = if width >= 60 { " cyclometer top  " } else { " " };
    let title = clip(&state.title, width.saturating_sub(right + name.len() + 1));
    let line = Line::of(Style::Faint, name).text(Style::Bold, &title).pad_to(width.saturating_sub(right));
    line.text(style, &status).gap(2).text(Style::Faint, &time)
}

fn footer(state: &State, reach: Reach, width: usize) -> Line {
    if let Some(complaint) = state.complaint.as_ref().filter(|_| !matches!(state.page, Page::Picker(_))) {
        return Line::of(Style::Warning, &format!(" {complaint}"));
    }
    let pause = if state.paused.is_some() { "resume" } else { "pause" };
    let keys: &[(&str, &str)] = match state.page {
        Page::Charts if state.ending.is_some() => {
            &[("?", "help"), ("q", "quit"), ("w", "why"), ("t", "totals")]
        }
        Page::Charts => &[
            ("?", "help"),
            ("q", "quit"),
            ("e", "events"),
            ("w", "why"),
            ("f", "functions"),
            ("space", pause),
            ("←→", "select"),
            ("+-", "interval"),
            ("c", "clear"),
        ],
        Page::Help | Page::Why => &[("esc", "back")],
        Page::Picker(_) => &[("esc", "back"), ("enter", "add or remove"), ("↑↓", "move")],
    };
    let first = state.scroll.min(reach.last);
    let place = match reach.last {
        0 => String::new(),
        last => format!("↑↓ {}-{}/{} ", first + 1, first + reach.page, last + reach.page),
    };
    let room = width.saturating_sub(measure(&place));
    let mut line = Line::default();
    for (key, meaning) in keys {
        let longer = line.clone().gap(1).text(Style::Plain, key).text(Style::Faint, &format!(" {meaning} "));
        if longer.width() > room {
            break;
        }
        line = longer;
    }
    line.pad_to(room).text(Style::Faint, &place)
}

/// The charts, the rows, the functions and the notes. Each gives way to the one before as the screen shrinks.
fn main_page(state: &State, size: Size) -> (Vec<Line>, Reach) {
    let (board, hot) = (&state.shown().board, &state.shown().hot);
    let charted = board.charted();
    let gap = usize::from(size.height >= 16);
    let mut notes = brief_notes(state);
    notes.truncate(if charted.is_empty() { size.height } else { size.height.div_ceil(6).min(6) });
    let mut room = size.height - notes.len();
    let mut take = |wanted: usize| {
        let taken = if wanted == 0 { 0 } else { (wanted + gap).min(room) };
        room -= taken;
        taken.saturating_sub(gap)
    };
    let hot_height = take(hot.as_ref().map_or(0, |_| (size.height / 4).clamp(2, 11)));
    let room = room.saturating_sub(gap);

    let table = rows::Table::new(state, &charted);
    let for_rows = if table.height() == 0 { 0 } else { table.height() + gap };
    // Charts keep a line each, and on a tall screen a fair share, however many rows there are.
    let least = (charted.len() + 1).min(room.div_ceil(2)).max(room / 3);
    let for_charts = room.saturating_sub(for_rows).max(least);
    let mut lines =
        charts::draw(board, &charted, state.selection(&charted), Size { height: for_charts, ..size });
    let (rows, reach) = table.draw(Size { height: room.saturating_sub(lines.len() + gap), ..size });
    let hot = hot.as_ref().map(|hot| hot::draw(hot, Size { height: hot_height, ..size }));
    for pane in [rows, hot.unwrap_or_default()].into_iter().filter(|pane| !pane.is_empty()) {
        lines.extend(vec![Line::default(); gap]);
        lines.extend(pane);
    }
    if !charted.is_empty() || lines.len() + notes.len() > size.height {
        lines.resize(size.height - notes.len(), Line::default());
    }
    lines.extend(notes);
    (lines, reach)
}

/// A line for each cause, and the way out of the first. The page behind `w` has them in full.
fn brief_notes(state: &State) -> Vec<Line> {
    let notes = state.shown().board.notes();
    let mut lines = Vec::new();
    for (index, note) in notes.iter().enumerate() {
        let names = match &note.names[..] {
            [first, _, _, ..] => format!("{first} and {} more", note.names.len() - 1),
            names => names.join(", "),
        };
        lines.push(Line::of(Style::Faint, &format!(" {} {names}: {}", note.mark, note.reason.text())));
        if index == 0 && note.mark == '–' {
            let remedy = note.reason.remedy().map(|remedy| format!("remedy: {remedy}"));
            let ways = remedy.as_deref().into_iter().chain(advice(&notes, state.watches_cpus));
            lines.extend(ways.map(|way| Line::of(Style::Faint, &format!("   {way}"))));
        }
    }
    lines
}
