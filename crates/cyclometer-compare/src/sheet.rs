//! A comparison for people: in a terminal, and as Markdown for a pull request.

use cyclometer::{Reading, Reason, Value};
use cyclometer_output::{Align, Notes, Table, markdown_text, printable};

use crate::criteria::RISK;
use crate::figure::resolving_only;
use crate::{Basis, Comparison, Entry, Figure, Fraction, Layout, Status, Verdict};

impl Comparison {
    /// For a terminal.
    pub fn text(&self) -> String {
        let mut notes = Notes::default();
        let lines = |lines: &[String]| lines.iter().map(|line| format!("{}\n", printable(line))).collect();
        let mut paragraphs: Vec<String> = vec![lines(&self.heading())];
        for (title, table) in self.tables(&mut notes) {
            paragraphs.push(format!("{}{table}", lines(title.as_slice())));
        }
        paragraphs.extend([notes.to_string(), lines(&self.conclusion())]);
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n")
    }

    /// The conclusion comes first, since a comment is often read no further.
    pub fn markdown(&self) -> String {
        let mut notes = Notes::default();
        let item = |line: &str| format!("- {}\n", markdown_text(line.trim()));
        let conclusion = self.conclusion();
        let mut text = format!("### cyclometer: {}\n\n", markdown_text(&conclusion[0]));
        text.extend(conclusion[1..].iter().map(|line| item(line)));
        for (title, table) in self.tables(&mut notes) {
            text.extend(title.map(|title| format!("\n**{}**\n", markdown_text(&title))));
            text += &format!("\n{}", table.markdown());
        }
        text += "\n";
        text.extend(notes.to_string().lines().chain(self.heading().iter().map(String::as_str)).map(item));
        text.replace("\n\n\n", "\n\n")
    }

    fn heading(&self) -> Vec<String> {
        let named =
            ["baseline", "candidate"].into_iter().zip(&self.sides).filter(|(_, name)| !name.is_empty());
        let mut lines: Vec<String> = named.map(|(side, name)| format!("{side}: {name}")).collect();
        lines.extend(self.header.iter().cloned());
        let mut rule =
            format!("verdicts by {}; same means within ±{}", self.criteria.metric, self.criteria.margin);
        if self.figures().any(|figure| matches!(figure.basis, Basis::Pairs(_))) {
            rule += &format!("; their intervals hold together with {}% confidence", 100.0 * (1.0 - RISK));
        }
        lines.push(rule);
        lines
    }

    /// A count of each outcome, and then the gate's findings.
    fn conclusion(&self) -> Vec<String> {
        let words = [
            "slower",
            "faster",
            "same",
            "inconclusive",
            "added",
            "removed",
            "redefined",
            "skipped",
            "failed",
        ];
        let counts = words.into_iter().filter_map(|word| {
            let count = self.entries.iter().filter(|entry| self.outcome(entry) == word).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
        let mut summary = counts.collect::<Vec<_>>().join(", ");
        if summary.is_empty() {
            summary += "nothing to compare";
        }
        let Some(gate) = self.gate() else { return vec![summary] };
        let mut lines = vec![format!("{summary}; gate {}", gate.name())];
        lines.extend(gate.findings.iter().map(|finding| format!("  {finding}")));
        lines
    }

    fn outcome(&self, entry: &Entry) -> &'static str {
        match entry.status {
            Status::Compared => entry.verdict(&self.criteria.metric).name(),
            _ => entry.status.name(),
        }
    }

    fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.entries.iter().flat_map(|entry| &entry.figures)
    }

    fn tables(&self, notes: &mut Notes) -> Vec<(Option<String>, Table)> {
        match self.layout {
            Layout::Lines if self.entries.is_empty() => Vec::new(),
            Layout::Lines => vec![(None, self.lines(notes))],
            Layout::Blocks => self.entries.iter().map(|entry| self.block(entry, notes)).collect(),
        }
    }

    fn lines(&self, notes: &mut Notes) -> Table {
        let metric = self.criteria.metric.as_str();
        let mut others: Vec<&str> = Vec::new();
        for name in self.figures().map(Figure::name) {
            if name != metric && !others.contains(&name) {
                others.push(name);
            }
        }
        let mut columns = vec![("benchmark", Align::Left), ("against", Align::Left)];
        columns.extend(full_columns(metric));
        columns.extend(others.iter().map(|name| (*name, Align::Decimal)));
        columns.push(("verdict", Align::Left));
        let mut table = Table::new(columns);
        for entry in &self.entries {
            let mut cells = vec![entry.name.clone(), entry.against.clone().unwrap_or_default()];
            cells.extend(entry.figure(metric).map(|figure| full_cells(figure, notes)).unwrap_or_default());
            let change = |name: &&str| entry.figure(name).map(|figure| change_cell(figure, notes));
            cells.extend(others.iter().map(change).map(Option::unwrap_or_default));
            cells.push(self.outcome_cell(entry, notes));
            table.row(cells);
        }
        table
    }

    fn block(&self, entry: &Entry, notes: &mut Notes) -> (Option<String>, Table) {
        let against = entry.against.as_ref().map(|other| format!(" against {other}")).unwrap_or_default();
        let title = format!("{}{against}: {}", entry.name, self.outcome_cell(entry, notes));
        let mut columns = vec![("metric", Align::Left)];
        columns.extend(full_columns("change"));
        columns.push(("", Align::Left));
        let mut table = Table::new(columns);
        for figure in &entry.figures {
            let word = ["more", "less", "same", ""][entry.verdict(figure.name()) as usize];
            let mut cells = vec![figure.name().to_owned()];
            cells.extend(full_cells(figure, notes));
            cells.push(word.to_owned());
            table.row(cells);
        }
        (Some(title), table)
    }

    /// All that lack only resolution share one note, since each row shows its own interval.
    fn doubt(&self, figure: &Figure) -> Option<Reason> {
        let Some(own) = figure.poor_resolution() else { return figure.doubt() };
        let all = self.entries.iter().filter_map(|entry| entry.figure(figure.name())?.poor_resolution());
        let (least, most) =
            all.fold((own.0, own.0), |(least, most), each| (least.min(each.0), most.max(each.0)));
        let [least, most] = [least, most].map(|half| Fraction(half).either_way());
        Some(resolving_only(&if least == most { most } else { format!("{least} to {most}") }))
    }

    fn outcome_cell(&self, entry: &Entry, notes: &mut Notes) -> String {
        let mut words = vec![self.outcome(entry).to_owned()];
        let doubt = entry.obstacle().or_else(|| self.doubt(entry.figure(&self.criteria.metric)?));
        let is_explained = entry.verdict(&self.criteria.metric) == Verdict::Inconclusive
            && !matches!(entry.status, Status::Added | Status::Removed);
        words.extend(doubt.filter(|_| is_explained).map(|reason| notes.reason(&reason)));
        words.extend(entry.remarks.iter().map(|remark| notes.remark(remark)));
        words.join(" ")
    }
}

fn full_columns(change: &str) -> [(&str, Align); 4] {
    let number = Align::Decimal;
    [("baseline", number), ("candidate", number), (change, number), ("interval", Align::Left)]
}

fn full_cells(figure: &Figure, notes: &mut Notes) -> [String; 4] {
    let value = |reading: &Reading| reading.unit().show_value(reading.value());
    let interval = match (figure.change.and_then(|change| change.bounds), &figure.basis) {
        (Some((low, high)), Basis::Exact) if low == high => "exact".to_owned(),
        (Some((low, high)), _) => format!("{} to {}", low.signed(), high.signed()),
        (None, _) => String::new(),
    };
    [value(&figure.readings[0]), value(&figure.readings[1]), change_cell(figure, notes), interval]
}

/// A change is as weak as the weaker side.
fn change_cell(figure: &Figure, notes: &mut Notes) -> String {
    let weakness = figure.readings.iter().find_map(|reading| match reading.value() {
        Value::Estimated(_, reason) => Some(reason),
        _ => None,
    });
    match (figure.change, weakness, &figure.objection) {
        (Some(change), Some(reason), _) => format!("≈{} {}", change.best.signed(), notes.reason(reason)),
        (Some(change), None, _) if figure.basis == Basis::Single => format!("≈{}", change.best.signed()),
        (Some(change), None, _) => change.best.signed(),
        (None, _, Some(reason)) => format!("– {}", notes.reason(reason)),
        (None, _, None) => String::new(),
    }
}
