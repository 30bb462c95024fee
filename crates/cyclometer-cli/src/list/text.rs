//! The list as text: one line for each name, under a heading for each kind.

use std::fmt::Write;

use cyclometer::catalog::{Kind, Listed, ListedMetric, MetricGroup, Opens};
use cyclometer_output::{Notes, printable};

use super::subject::{hex, ranges};

/// Each kind with the word that selects it, and its heading.
pub(super) const KINDS: [(Kind, &str, &str); 8] = [
    (Kind::Hardware, "hardware", "Hardware events"),
    (Kind::Cache, "cache", "Cache events"),
    (Kind::Software, "software", "Software events"),
    (Kind::System, "system", "The system's own events"),
    (Kind::Core, "core", "The vendor's core events"),
    (Kind::Uncore, "uncore", "The vendor's uncore events"),
    (Kind::Libpfm, "libpfm4", "libpfm4's events"),
    (Kind::Tracepoint, "tracepoint", "Tracepoints"),
];

/// A longer name pushes its own line out, and not the whole column.
const WIDEST_COLUMN: usize = 44;
/// In an overview on a terminal, a longer section is only counted.
const LONGEST_SECTION: usize = 60;
/// With no more entries than this, each is shown in full.
const FEW: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// That of the terminal. In a pipe, nothing is cut or left out.
    width: Option<usize>,
    is_overview: bool,
}

impl Style {
    pub(super) fn for_output(is_overview: bool) -> Self {
        let terminal = console::Term::stdout();
        let size = terminal.size_checked().filter(|_| terminal.is_term());
        Self { width: size.map(|(_, columns)| columns.into()), is_overview }
    }
}

pub(super) fn word(kind: Kind) -> &'static str {
    KINDS[kind as usize].1
}

struct Line {
    name: String,
    /// The PMU, and whether it opens.
    tags: [String; 2],
    description: String,
    /// Further lines, for when there are few entries.
    more: Vec<String>,
}

struct Section {
    heading: &'static str,
    word: &'static str,
    /// What holds for every line, and so is said once.
    remark: String,
    lines: Vec<Line>,
}

pub(super) fn render(
    events: &[Listed],
    metrics: &[ListedMetric],
    groups: &[MetricGroup],
    style: Style,
) -> String {
    let mut notes = Notes::default();
    let mut sections: Vec<Section> =
        events.chunk_by(|a, b| a.kind == b.kind).map(|alike| event_section(alike, &mut notes)).collect();
    let section = |heading, word, lines| Section { heading, word, remark: String::new(), lines };
    sections.push(section("Metrics", "metric", metrics.iter().map(metric_line).collect()));
    sections.push(section("Groups of metrics", "metricgroup", groups.iter().map(group_line).collect()));
    sections.retain(|section| !section.lines.is_empty());
    let is_in_full = events.len() + metrics.len() + groups.len() <= FEW;
    let mut parts: Vec<String> = sections.iter().map(|section| section.text(style, is_in_full)).collect();
    parts.extend((!notes.is_empty()).then(|| notes.to_string()));
    parts.join("\n")
}

fn event_section(events: &[Listed], notes: &mut Notes) -> Section {
    let (_, word, heading) = KINDS[events[0].kind as usize];
    let is_alike = events.iter().all(|entry| entry.opens == events[0].opens);
    let remark = match &events[0].opens {
        Opens::Yes if is_alike => if events.len() == 1 { ": it opens" } else { ": all open" }.to_owned(),
        Opens::No(reason) if is_alike => format!(": unavailable {}", notes.reason(reason)),
        _ => String::new(),
    };
    let names_pmus = matches!(events[0].kind, Kind::Core | Kind::Uncore)
        && events.iter().any(|entry| entry.event.pmu.as_deref() != Some("cpu"));
    let mut line = |entry: &Listed| {
        let status = match &entry.opens {
            Opens::Yes if !is_alike => "opens".to_owned(),
            Opens::No(reason) if !is_alike => format!("– {}", notes.reason(reason)),
            _ => String::new(),
        };
        let pmu = entry.event.pmu.clone().filter(|_| names_pmus).unwrap_or_default();
        Line {
            name: entry.event.name.clone(),
            tags: [pmu, status],
            description: description(entry),
            more: more(entry),
        }
    };
    Section { heading, word, remark, lines: events.iter().map(&mut line).collect() }
}

/// For a portable name, what it really counts comes before what it is meant to.
fn description(entry: &Listed) -> String {
    let (event, is_portable) = (&entry.event, entry.kind <= Kind::Software);
    let mut text = event.note.clone().filter(|_| is_portable).unwrap_or_else(|| entry.summary.clone());
    if let Some(native) = event.native.as_ref().filter(|_| is_portable) {
        let _ = write!(text, " ({native})");
    }
    if !entry.aliases.is_empty() {
        let _ = write!(text, "; also {}", entry.aliases.join(", "));
    }
    if entry.is_deprecated && !text.to_lowercase().contains("deprecated") {
        text.insert_str(0, "Deprecated. ");
    }
    text
}

fn more(entry: &Listed) -> Vec<String> {
    let event = &entry.event;
    let mut facts = Vec::new();
    if entry.kind > Kind::Software {
        facts.extend(event.config.map(|_| format!("config {}", hex(event.config))));
        facts.extend(
            event.config1.filter(|word| *word != 0).map(|_| format!("config1 {}", hex(event.config1))),
        );
        facts.extend((!event.eligible.is_empty()).then(|| format!("counters {}", ranges(&event.eligible))));
        facts.extend(event.constraints.iter().map(|text| (*text).to_owned()).chain(event.note.clone()));
    }
    vec![entry.details.clone(), facts.join("; ")]
}

fn metric_line(metric: &ListedMetric) -> Line {
    let labelled =
        |label: &str, text: &str| if text.is_empty() { String::new() } else { format!("{label} {text}") };
    Line {
        name: metric.name.clone(),
        tags: [metric.pmu.clone().unwrap_or_default(), String::new()],
        description: metric.summary.clone(),
        more: vec![labelled("=", &metric.formula), labelled("in", &metric.groups.join(", "))],
    }
}

fn group_line(group: &MetricGroup) -> Line {
    let count = format!("{} metric{}", group.metrics.len(), if group.metrics.len() == 1 { "" } else { "s" });
    Line {
        name: group.name.clone(),
        tags: [count, String::new()],
        description: group.description.clone(),
        more: vec![group.metrics.join(", ")],
    }
}

impl Section {
    fn text(&self, style: Style, is_in_full: bool) -> String {
        let Self { heading, word, remark, lines } = self;
        let mut text = format!("{heading} ({}){remark}\n", lines.len());
        if style.is_overview && style.width.is_some() && lines.len() > LONGEST_SECTION {
            return format!(
                "{text}  `cyclometer list {word}` shows them, and `cyclometer list WORD` searches.\n"
            );
        }
        let widest = |cell: &dyn Fn(&Line) -> &str| {
            let widths = lines.iter().map(|line| cell(line).chars().count());
            widths.filter(|width| is_in_full || *width <= WIDEST_COLUMN).max().unwrap_or(WIDEST_COLUMN)
        };
        let widths =
            [widest(&|line| &line.name), widest(&|line| &line.tags[0]), widest(&|line| &line.tags[1])];
        for line in lines {
            let mut row = String::new();
            for (cell, width) in [&line.name, &line.tags[0], &line.tags[1]].into_iter().zip(widths) {
                if width > 0 {
                    let _ = write!(row, "  {:width$}", printable(cell));
                }
            }
            let description = line.description.split_whitespace().collect::<Vec<_>>().join(" ");
            let room = style
                .width
                .filter(|_| !is_in_full)
                .map(|width| width.saturating_sub(row.chars().count() + 2));
            let _ = write!(row, "  {}", cut(&printable(&description), room));
            let _ = writeln!(text, "{}", row.trim_end());
            for more in line.more.iter().filter(|more| is_in_full && !more.is_empty()) {
                let _ = writeln!(text, "      {}", printable(more));
            }
        }
        text
    }
}

fn cut(text: &str, room: Option<usize>) -> String {
    match room {
        Some(room) if text.chars().count() > room => {
            text.chars().take(room.saturating_sub(1)).chain(['…']).collect()
        }
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_short_lines_and_an_overview_while_a_pipe_gets_everything() {
        let line = |index| Line {
            name: format!("event{index:02}"),
            tags: Default::default(),
            description: "a description that runs on".to_owned(),
            more: Vec::new(),
        };
        let section = Section {
            heading: "Some",
            word: "some",
            remark: String::new(),
            lines: (0..99).map(line).collect(),
        };
        let second_line = |width, is_overview| {
            section.text(Style { width, is_overview }, false).lines().nth(1).unwrap().to_owned()
        };
        assert_eq!(second_line(None, true), "  event00  a description that runs on");
        assert_eq!(second_line(Some(20), false), "  event00  a descri…");
        assert!(second_line(Some(80), true).starts_with("  `cyclometer list some` shows them"));
    }
}
