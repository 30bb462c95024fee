//! The report as text for a terminal.

use cyclometer_output::Align::{Left, Right};
use cyclometer_output::{Notes, Table, printable};

use super::{BranchLine, HotBranches};
use crate::view::text::{Layout, count, counted, list_problems, more, share};

impl HotBranches {
    /// As it displays, with a choice of layout.
    #[doc(hidden)]
    pub fn text(&self, layout: &Layout) -> String {
        let mut notes = Notes::default();
        let (samples, event) = (counted(self.samples, "sample"), printable(&self.event));
        let mut heading =
            format!("taken branches: {} in {samples} of {event}; shares are estimates\n", count(self.taken));
        heading += &match &self.mispredicted {
            Ok(0) => "mispredicted: none of them\n".into(),
            Ok(all) => {
                format!("mispredicted: {} ({})\n", count(*all), share(*all as f64 / self.taken as f64, false))
            }
            Err(reason) => format!("mispredicted: – {}\n", notes.reason(reason)),
        };
        if !self.other_events.is_empty() {
            heading += &format!("other events, for -e: {}\n", printable(&self.other_events.join(", ")));
        }
        let mut parts =
            vec![heading, table("of taken", self.lines.iter().map(|line| (line.share, line)), layout)];
        if let Ok(all @ 1..) = self.mispredicted {
            let part = |line: &BranchLine| line.mispredicted.unwrap_or(0) as f64 / all as f64;
            parts.push(table(
                "of misses",
                self.mispredicted().into_iter().map(|line| (part(line), line)),
                layout,
            ));
        }
        self.caveats.iter().for_each(|reason| _ = notes.reason(reason));
        list_problems(&mut notes, &self.problems, layout);
        parts.push(notes.to_string());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}

/// `rows` come with the shares that rank them.
fn table<'a>(
    title: &str,
    rows: impl ExactSizeIterator<Item = (f64, &'a BranchLine)>,
    layout: &Layout,
) -> String {
    let figures = [title, "taken", "mispredicted", "rate"].map(|header| (header, Right));
    let mut table =
        Table::new(figures.into_iter().chain(["line", "function", "mostly to"].map(|header| (header, Left))));
    let (all, mut shown) = (rows.len(), 0);
    // Where nothing stands out, the first few are still better than an empty table.
    for (_, (part, line)) in
        rows.take(layout.most_rows).enumerate().filter(|(rank, row)| *rank < 5 || row.0 >= layout.least_share)
    {
        let [place, function] = line.code.cells(layout);
        let target = match &line.targets[..] {
            [] => String::new(),
            [(only, _)] => only.label(layout),
            [(first, _), others @ ..] => format!("{} and {} more", first.label(layout), others.len()),
        };
        let rate = line.mispredicted.map(|misses| share(misses as f64 / line.taken as f64, false));
        let misses = line.mispredicted.map(count).unwrap_or_default();
        table.row([
            share(part, false),
            count(line.taken),
            misses,
            rate.unwrap_or_default(),
            place,
            function,
            target,
        ]);
        shown += 1;
    }
    table.to_string() + &more(all, shown)
}
