//! Causes and hot spots for a terminal, and in Markdown. Everything that a recording or a file supplied is escaped.

use cyclometer::{Amount, Unit};
use cyclometer_output::{Align, Table, markdown_text, printable};

use super::{Call, Cause, Difference, Edit, HotSpots, Measure};
use crate::view::text::{clipped, fitted};

const MOST_CAUSES: usize = 5;
const MOST_OFFSETS: usize = 3;
const MOST_SPOTS: usize = 8;
const MOST_CALLS: usize = 6;
const LONGEST_SOURCE: usize = 90;

impl Measure {
    /// A cost, with its unit if it is a time.
    pub fn show(&self, cost: f64) -> String {
        match self {
            Self::Time => Unit::Nanoseconds.show(Amount::Real(cost)),
            _ if (cost - cost.round()).abs() < 1e-6 && cost >= 0.0 => {
                Unit::Events.show(Amount::Count(cost.round() as u64))
            }
            _ => Unit::Events.show(Amount::Real(cost)),
        }
    }

    fn marked(&self, sign: &str, cost: f64, is_exact: bool) -> String {
        format!("{}{sign}{}", if is_exact { "" } else { "≈" }, self.show(cost))
    }

    /// Such as `instructions per run`, after a cost.
    fn per(&self, per: &str) -> String {
        if *self == Self::Time { format!("per {per}") } else { format!("{} per {per}", self.name()) }
    }
}

impl Difference {
    /// The totals, the causes, and the notes. `per` is what a cost is of: `iteration` or `run`.
    pub fn text(&self, per: &str) -> String {
        let lines = |lines: Vec<String>| {
            lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>()
        };
        let table = self.table(false).map(|table| table.to_string()).unwrap_or_default();
        lines(vec![self.totals(per)]) + &table + &lines(self.remarks())
    }

    /// The same in GitHub's Markdown.
    pub fn markdown(&self, per: &str) -> String {
        let mut parts = vec![format!("{}\n", markdown_text(&self.totals(per)))];
        parts.extend(self.table(true).map(|table| table.markdown()));
        parts.push(self.remarks().iter().map(|line| format!("- {}\n", markdown_text(line))).collect());
        parts.join("\n")
    }

    pub(super) fn is_cheaper(&self) -> bool {
        self.causes.iter().chain(&self.savings).map(|cause| cause.change).sum::<f64>() < 0.0
    }

    /// What went the way of the whole, then what offsets it, and how many of each to show.
    fn in_order(&self) -> [(&[Cause], usize); 2] {
        let (main, offsets) =
            if self.is_cheaper() { (&self.savings, &self.causes) } else { (&self.causes, &self.savings) };
        [(main, MOST_CAUSES), (offsets, MOST_OFFSETS)]
    }

    fn totals(&self, per: &str) -> String {
        let [old, new] =
            [self.baseline, self.candidate].map(|cost| self.measure.marked("", cost, self.is_exact));
        let change = self.change.value / self.baseline;
        let change = if change.is_finite() { format!(" ({})", percent(change)) } else { String::new() };
        format!("{old} → {new} {}{change}", self.measure.per(per))
    }

    fn table(&self, is_flat: bool) -> Option<Table> {
        let shown = self.in_order().into_iter().flat_map(|(causes, most)| causes.iter().take(most));
        let rows =
            shown.map(|cause| (percent(cause.change), if cause.change > 0.0 { "+" } else { "-" }, cause));
        table("change", &self.measure, rows.collect(), is_flat)
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (causes, most) in self.in_order() {
            if let Some(rest) = causes.get(most..).filter(|rest| !rest.is_empty()) {
                let sum = percent(rest.iter().map(|cause| cause.change).sum());
                remarks.push(format!("… and {} more, {sum} together", rest.len()));
            }
        }
        let count = self.causes.len() + self.savings.len();
        let subject = if count == 1 { "this accounts" } else { "these account" };
        remarks.push(match self.accounted {
            None if count == 0 && self.is_repeatable => "no line's count changed enough to matter".to_owned(),
            None if count == 0 => "no line's change stands clear of the noise".to_owned(),
            None => "the whole changed less than these lines did".to_owned(),
            Some(part) if (0.995..1.005).contains(&part) => format!("{subject} for all of the change"),
            Some(part) if part > 1.0 => {
                format!("{subject} for all of the change, and smaller changes offset some")
            }
            Some(part) => format!(
                "{subject} for {}{:.0}% of the change",
                if self.is_exact { "" } else { "≈" },
                part * 100.0
            ),
        });
        remarks.extend(self.notes.iter().cloned());
        remarks
    }
}

impl HotSpots {
    /// The total and the costliest lines. `per` is what a cost is of: `iteration` or `run`.
    pub fn text(&self, per: &str) -> String {
        let total =
            format!("{} {}", self.measure.marked("", self.total, self.is_exact), self.measure.per(per));
        let shown = &self.spots[..self.spots.len().min(MOST_SPOTS)];
        let rows = shown.iter().map(|spot| (format!("{:.1}%", spot.change * 100.0), "", spot));
        let table = table("share", &self.measure, rows.collect(), false).map(|table| table.to_string());
        let rest = 1.0 - shown.iter().map(|spot| spot.change).sum::<f64>();
        let rest =
            (rest >= 0.005 && !shown.is_empty()).then(|| format!("… and {:.1}% elsewhere\n", rest * 100.0));
        format!("{}\n{}{}", printable(&total), table.unwrap_or_default(), rest.unwrap_or_default())
    }
}

/// Each row is a fraction, the sign of the cost, and the line. A flat table has a line's details in one cell.
fn table(header: &str, measure: &Measure, rows: Vec<(String, &str, &Cause)>, is_flat: bool) -> Option<Table> {
    if rows.is_empty() {
        return None;
    }
    let figures = [header, measure.name(), ""].map(|header| (header, Align::Right));
    let mut table = Table::new(figures.into_iter().chain([("line", Align::Left), ("", Align::Left)]));
    for (fraction, sign, cause) in rows {
        let cost = measure.marked(sign, cause.absolute.value.abs(), cause.is_exact);
        let margin = cause.absolute.high - cause.absolute.value;
        let margin = if margin == 0.0 { String::new() } else { format!("±{}", measure.show(margin)) };
        let details = details(cause);
        table.row([
            fraction,
            cost,
            margin,
            place(cause),
            if is_flat { details.join(" · ") } else { String::new() },
        ]);
        for detail in details.iter().filter(|_| !is_flat) {
            table.row(["", "", "", &format!("  {detail}")]);
        }
    }
    Some(table)
}

fn place(cause: &Cause) -> String {
    let function = fitted(&cause.function);
    let place = match (&cause.file, cause.line) {
        (Some(file), Some(line)) if cause.is_spread => format!("{file}:{line} and other lines of {function}"),
        (Some(file), Some(line)) => format!("{file}:{line} in {function}"),
        (Some(file), None) if cause.is_edited => format!("a line removed from {function} in {file}"),
        (Some(file), None) => format!("{function} in {file}"),
        (None, _) => function.into_owned(),
    };
    if cause.is_waiting { place + ", waiting" } else { place }
}

fn details(cause: &Cause) -> Vec<String> {
    let source = |text: &str| clipped(text, LONGEST_SOURCE).replace('\t', " ");
    let mut details: Vec<String> = cause.text.iter().map(|text| source(text)).collect();
    let is_own = |edit: &&Edit| cause.is_edited && Some(edit.line) == cause.line;
    match cause.edit.as_ref().filter(is_own) {
        Some(Edit { was: Some(was), text, .. }) if was == text => details.push("moved here".to_owned()),
        Some(Edit { was: Some(was), .. }) => details.push(format!("was: {}", source(was))),
        Some(_) => details.push("a new line".to_owned()),
        None => {}
    }
    details.extend(route(&cause.path));
    if let Some(Edit { file, line, text, was }) = cause.edit.as_ref().filter(|edit| !is_own(edit)) {
        let place =
            if cause.file.as_ref() == Some(file) { format!("line {line}") } else { format!("{file}:{line}") };
        match was {
            Some(was) if text.is_empty() => details.push(format!("removed at {place}: {}", source(was))),
            Some(was) if was == text => details.push(format!("moved to {place}: {}", source(text))),
            Some(was) => {
                let label = format!("edited at {place}:");
                details.push(format!("{label} {}", source(text)));
                details.push(format!("{:>1$} {2}", "was:", label.chars().count(), source(was)));
            }
            None => details.push(format!("added at {place}: {}", source(text))),
        }
    }
    details
}

/// The first calls, the last, and the one with a line.
fn route(path: &[Call]) -> Option<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, Call { function, file, line }) in path.iter().enumerate() {
        let is_at_an_end = index < MOST_CALLS / 2 || path.len() - index <= MOST_CALLS / 2;
        names.push(match file.as_ref().zip(*line) {
            Some((file, line)) => format!("{function} ({file}:{line})"),
            None if is_at_an_end => function.clone(),
            None => "…".to_owned(),
        });
    }
    names.dedup();
    (!names.is_empty()).then(|| format!("via {}", names.join(" → ")))
}

/// With its sign.
pub(super) fn percent(fraction: f64) -> String {
    let decimals = usize::from(fraction.abs() < 0.9995);
    format!("{:+.decimals$}%", fraction * 100.0)
}
