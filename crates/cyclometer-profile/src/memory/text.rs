//! The report as text for a terminal.

use cyclometer::{Amount, Reason, Unit, Value};
use cyclometer_output::Align::{Left, Right};
use cyclometer_output::{Notes, Table, printable};

use super::{ContendedLine, Data, DataKind, Figures, Latency, Listed, MemoryAccesses, Origin, Sharing};
use crate::data_source::Transfer;
use crate::view::text::{Layout, count, counted, fitted, list_problems, more, share};

const LONGEST_BAR: f64 = 40.0;
/// Of one cache line.
const MOST_TOUCHES: usize = 16;

struct Page<'a> {
    report: &'a MemoryAccesses,
    layout: &'a Layout,
    notes: Notes,
    /// The names of the parts that the recording cannot tell, each with the mark of its note.
    missing: Vec<String>,
}

impl MemoryAccesses {
    /// Of each table.
    #[doc(hidden)]
    pub const USUAL_ROWS: usize = 10;

    /// As it displays, with a choice of layout.
    #[doc(hidden)]
    pub fn text(&self, layout: &Layout) -> String {
        let mut page = Page { report: self, layout, notes: Notes::default(), missing: Vec::new() };
        let mut parts = vec![
            page.heading(),
            page.part("levels", self.levels(), Page::levels),
            page.part("latency", self.latency(), Page::latency),
            page.part("TLB", self.tlb(), |page, tlb| {
                let (misses, samples) = (count(tlb.misses), counted(tlb.samples, "sample"));
                let part = if tlb.misses == 0 {
                    String::new()
                } else {
                    format!(" ({})", page.share(tlb.miss_share))
                };
                format!("TLB: {misses} of {samples} missed{part}\n")
            }) + &page.page_sizes(),
            page.lines(),
            page.data(),
            page.threads(),
            page.part("nodes", self.nodes(), Page::nodes),
            page.part("contention", self.contended_lines(), Page::contended),
        ];
        if !page.missing.is_empty() {
            parts.push(format!("unavailable: {}\n", page.missing.join(", ")));
        }
        self.warn(&mut page.notes, layout);
        parts.push(page.notes.to_string());
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn warn(&self, notes: &mut Notes, layout: &Layout) {
        self.caveats.iter().for_each(|reason| _ = notes.reason(reason));
        list_problems(notes, &self.problems, layout);
    }
}

fn bytes(size: u64) -> String {
    Unit::Bytes.show(Amount::Count(size))
}

fn optional(number: Option<u64>) -> String {
    number.map(count).unwrap_or_default()
}

fn data_name(data: &Data) -> String {
    match (&data.module, data.size) {
        (Some(module), _) => format!("{} in {module}", fitted(&data.name)),
        (None, Some(size)) => format!("{} of {}", data.name, bytes(size)),
        (None, None) => data.name.clone(),
    }
}

impl Page<'_> {
    fn part<T>(
        &mut self,
        name: &str,
        part: Result<T, &Reason>,
        show: impl FnOnce(&Self, T) -> String,
    ) -> String {
        part.map(|part| show(self, part)).unwrap_or_else(|reason| {
            self.missing.push(format!("{name} {}", self.notes.reason(reason)));
            String::new()
        })
    }

    fn share(&self, part: f64) -> String {
        share(part, matches!(self.report.total, Value::Exact(_)))
    }

    fn heading(&mut self) -> String {
        let report = self.report;
        let listed = |events: &[(String, u64)]| {
            let each = events
                .iter()
                .map(|(name, samples)| format!("{} of {}", counted(*samples, "sample"), printable(name)));
            each.collect::<Vec<_>>().join(", ")
        };
        let mut text = listed(&report.events);
        if report.threads.len() > 1 {
            text += &format!(" in {}", counted(report.threads.len() as u64, "thread"));
        }
        let idle = report.samples_without_access();
        if idle > 0 {
            text += &format!("; {} of them touch no data and are left out", count(idle));
        }
        let what = match report.origin {
            Origin::Hardware => "accesses",
            Origin::Watchpoint => "hits",
            Origin::PageFaults => "page faults",
        };
        text += &match &report.total {
            Value::Exact(total) => format!("\n{what}: {}, each recorded\n", Unit::Events.show(*total)),
            Value::Estimated(total, reason) => {
                format!(
                    "\n{what}: ≈{} {}; shares are estimates\n",
                    Unit::Events.show(*total),
                    self.notes.reason(reason)
                )
            }
            Value::Unavailable(reason) => {
                format!("\n{what}: – {}; shares are estimates\n", self.notes.reason(reason))
            }
        };
        if !report.other_events.is_empty() {
            text += &format!("other events, for -e: {}\n", listed(&report.other_events));
        }
        text
    }

    fn levels(&self, levels: &[super::LevelRow]) -> String {
        let headers = ["loads", "share", "stores", "share", "others", "mean latency"];
        let mut table =
            Table::new([("level", Left)].into_iter().chain(headers.map(|header| (header, Right))));
        for row in levels {
            let Figures { samples, loads, stores, mean_latency, .. } = row.figures;
            let some = |samples: u64| optional(Some(samples).filter(|&samples| samples > 0));
            let part = |part: Option<f64>| part.map(|part| self.share(part)).unwrap_or_default();
            table.row([
                row.level.name().into(),
                some(loads),
                part(row.load_share),
                some(stores),
                part(row.store_share),
                some(samples - loads - stores),
                mean(mean_latency),
            ]);
        }
        table.to_string()
    }

    fn latency(&self, latency: &Latency) -> String {
        let [min, p50, p90, p99, max] =
            [latency.min, latency.p50, latency.p90, latency.p99, latency.max].map(count);
        let mut table = Table::new([("cycles", Right), ("samples", Right), ("share", Right), ("", Left)]);
        let tallest = latency.histogram.iter().map(|bucket| bucket.share).fold(0.0, f64::max);
        for bucket in &latency.histogram {
            table.row([
                format!("{}–{}", count(*bucket.cycles.start()), count(*bucket.cycles.end())),
                count(bucket.samples),
                self.share(bucket.share),
                "█".repeat((bucket.share / tallest * LONGEST_BAR).ceil() as usize),
            ]);
        }
        let timed = counted(latency.samples, &format!("sampled {}", latency.kind.name()));
        format!(
            "latency of {timed}, in cycles: min {min}, p50 {p50}, p90 {p90}, p99 {p99}, max {max}\n{table}"
        )
    }

    fn page_sizes(&self) -> String {
        let sizes = self
            .report
            .page_sizes
            .iter()
            .map(|(size, samples)| format!("{} on {}", counted(*samples, "sample"), bytes(*size)));
        let sizes: Vec<_> = sizes.collect();
        if sizes.is_empty() { String::new() } else { format!("pages: {}\n", sizes.join(", ")) }
    }

    /// A table of figures, with more columns after them.
    fn table<'a, const N: usize>(
        &self,
        headers: [&str; N],
        rows: impl ExactSizeIterator<Item = (&'a Figures, [String; N])>,
    ) -> String {
        let figures = ["latency", "share", "samples", "mean", "L1 misses", "TLB misses", "remote"];
        let columns = figures.map(|header| (header, Right)).into_iter().chain([("on node", Left)]);
        let mut table = Table::new(columns.chain(headers.map(|header| (header, Left))));
        let has_nodes = self.report.all.nodes.len() > 1 || self.report.all.remote > Some(0);
        let rest = more(rows.len(), self.layout.most_rows);
        for (figures, cells) in rows.take(self.layout.most_rows) {
            let nodes =
                figures.nodes.iter().filter(|_| has_nodes).map(|(node, samples)| match figures.nodes.len() {
                    1 => node.0.to_string(),
                    _ => format!("{} ({})", node.0, count(*samples)),
                });
            let sums = [
                figures.latency_share.map(|part| self.share(part)).unwrap_or_default(),
                self.share(figures.share),
                count(figures.samples),
                mean(figures.mean_latency),
                optional(figures.l1_misses),
                optional(figures.tlb_misses),
                optional(figures.remote.filter(|_| has_nodes)),
                nodes.collect::<Vec<_>>().join(", "),
            ];
            table.row(sums.into_iter().chain(cells));
        }
        table.to_string() + &rest
    }

    fn lines(&self) -> String {
        let rows = self.report.lines.iter().map(|row| {
            let [line, function] = row.code.cells(self.layout);
            (&row.figures, [line, function, data_name(&row.data)])
        });
        self.table(["line", "function", "mostly on"], rows)
    }

    fn data(&self) -> String {
        let rows = self.report.data.iter();
        self.table(
            ["data", "mostly from"],
            rows.map(|row| (&row.figures, [data_name(&row.data), row.code.label(self.layout)])),
        )
    }

    fn threads(&self) -> String {
        let rows = self.report.threads.iter().map(|row| {
            let name = format!("{} ({})", row.name.as_deref().unwrap_or("thread"), row.thread);
            (&row.figures, [name, row.process.to_string()])
        });
        if rows.len() > 1 { self.table(["thread", "process"], rows) } else { String::new() }
    }

    fn nodes(&self, nodes: &[super::NodeRow]) -> String {
        let headers = ["pages on node", "share", "samples", "local", "remote", "mean latency"];
        let mut table = Table::new(headers.map(|header| (header, Right)));
        for super::NodeRow { node, figures } in nodes {
            table.row([
                node.map_or("unknown".into(), |node| node.0.to_string()),
                self.share(figures.share),
                count(figures.samples),
                optional(figures.local),
                optional(figures.remote),
                mean(figures.mean_latency),
            ]);
        }
        table.to_string()
    }

    fn contended(&self, lines: &[ContendedLine]) -> String {
        if lines.is_empty() {
            return "no sample shows a contended cache line\n".into();
        }
        // Each takes several rows.
        let most = self.layout.most_rows.div_ceil(2);
        let shown: Vec<_> = lines.iter().take(most).map(|line| self.contended_line(line)).collect();
        shown.join("\n") + &more(lines.len(), most)
    }

    fn contended_line(&self, line: &ContendedLine) -> String {
        let verdict = match line.sharing {
            Sharing::False => "false sharing",
            Sharing::True => "true sharing",
            Sharing::Mixed => "true and false sharing",
            Sharing::OneSided => "shared with a thread that was not sampled",
        };
        let headers = ["offset", "thread", "loads", "stores", "transfers"].map(|header| (header, Right));
        let mut table = Table::new(headers.into_iter().chain([("data", Left), ("from", Left)]));
        let most = MOST_TOUCHES.max(self.layout.most_rows);
        let mut touches: Vec<_> = line.touches.iter().collect();
        touches.sort_by_key(|touch| std::cmp::Reverse(touch.loads + touch.stores));
        touches.truncate(most);
        touches.sort_by_key(|touch| (touch.offset, touch.thread));
        for touch in touches {
            let data = match touch.data.kind {
                DataKind::Symbol => format!("{}+{}", fitted(&touch.data.name), touch.offset_in_data),
                _ => touch.data.name.clone(),
            };
            let numbers = [touch.loads, touch.stores, touch.transfers].map(count);
            let place = [touch.offset.to_string(), touch.thread.to_string()];
            table.row(place.into_iter().chain(numbers).chain([data, touch.code.label(self.layout)]));
        }
        let (samples, transfers) = (counted(line.samples, "sample"), count(line.transfers));
        let rest = more(line.touches.len(), most);
        format!(
            "cache line {:#x}: {verdict}; {samples}, {transfers} from another core's cache\n{table}{rest}",
            line.address
        )
    }
}

fn mean(cycles: Option<f64>) -> String {
    cycles.map(|cycles| format!("≈{}", count(cycles.round() as u64))).unwrap_or_default()
}

impl Listed<'_> {
    /// A row for each, and the warnings of the report that they are from.
    pub fn text(samples: &[Self], report: &MemoryAccesses, layout: &Layout) -> String {
        let right = ["time", "process", "thread", "address", "latency", "node"].map(|header| (header, Right));
        let left = ["access", "level", "TLB", "remarks", "data", "from"].map(|header| (header, Left));
        let mut table = Table::new(right.into_iter().chain(left));
        for sample in samples {
            let provenance = sample.provenance;
            let transfer = provenance.transfer.map(Transfer::name);
            let remarks: Vec<_> =
                provenance.is_locked.then_some("locked").into_iter().chain(transfer).collect();
            table.row([
                sample
                    .time
                    .map(|time| format!("{}.{:09}", time.0 / 1_000_000_000, time.0 % 1_000_000_000))
                    .unwrap_or_default(),
                sample.task.process.to_string(),
                sample.task.thread.to_string(),
                sample.address.map(|address| format!("{:#x}", address.0)).unwrap_or_default(),
                optional(sample.latency),
                sample.node.map(|node| node.0.to_string()).unwrap_or_default(),
                provenance.kind.map(|kind| kind.name()).unwrap_or_default().into(),
                provenance.kind.map(|_| provenance.level.name()).unwrap_or_default().into(),
                provenance
                    .missed_tlb
                    .map(|missed| if missed { "miss" } else { "hit" })
                    .unwrap_or_default()
                    .into(),
                remarks.join(", "),
                data_name(sample.data),
                sample.code.label(layout),
            ]);
        }
        let mut notes = Notes::default();
        report.warn(&mut notes, layout);
        format!("{table}{}{notes}", if notes.is_empty() { "" } else { "\n" })
    }
}
