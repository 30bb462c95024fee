//! The flags of `report`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, ValueEnum};
use cyclometer_output::Destination;
use cyclometer_profile::engine::view::Grouping;
use cyclometer_profile::engine::view::text::Layout;

use super::load::SymbolArgs;

const EXAMPLES: &str = "\
Examples:
  cyclometer report                       # the hottest functions and lines of perf.data
  cyclometer report --tree trace.etl
  cyclometer report --callers memcpy
  cyclometer report --annotate
  cyclometer report --branches            # after `record --branches` or `perf record -b`
  cyclometer report -e off-cpu --sort thread
  cyclometer report --html profile.html
  cyclometer report --format svg -o flame.svg
  perf record -g -o - ./server | cyclometer report - --json report.json";

/// Show where the cost is in a recording from Linux, macOS or Windows
///
/// It reads perf.data, xctrace XML exports, reports of macOS's `sample`, ETL files and folded stacks, gzipped
/// or not.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("view").multiple(false))]
pub(crate) struct Args {
    /// The recording; - is standard input [default: perf.data]
    file: Option<PathBuf>,

    /// The same, as perf spells it
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// The event to show [default: the first that was sampled]
    #[arg(short, long, value_name = "NAME")]
    pub(super) event: Option<String>,

    /// Show only these processes, separated by commas
    #[arg(short, long, value_name = "PID", value_delimiter = ',')]
    pub(super) pid: Vec<u32>,

    /// What to group the samples by
    #[arg(short, long, value_name = "KEY", default_value = "function")]
    pub(super) sort: Key,

    /// Show the call tree, from the outermost callers down
    #[arg(long, group = "view", help_heading = "Views")]
    pub(super) tree: bool,

    /// Show the call tree upside down, from where the samples fell
    #[arg(long, group = "view", help_heading = "Views")]
    pub(super) inverted: bool,

    /// Show who calls the functions with this name, or with it in their name
    #[arg(long, value_name = "FUNCTION", group = "view", help_heading = "Views")]
    pub(super) callers: Option<String>,

    /// Show the source, with the cost of each line
    #[arg(long, group = "view", conflicts_with = "sort", help_heading = "Views")]
    pub(super) annotate: bool,

    /// Show the lines whose branches are taken or mispredicted most, from the hardware's branch records
    #[arg(short, long, group = "view", conflicts_with_all = ["sort", "html"], help_heading = "Views")]
    pub(super) branches: bool,

    /// Rank the flat view by total cost, with all that is called
    #[arg(long, group = "view", help_heading = "Views")]
    children: bool,

    /// Show every entry of at least this share [default: 0.5, and 20 rows at most]
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = "Views")]
    percent_limit: Option<f64>,

    /// Give standard-library code its own functions and lines, instead of charging your nearest line
    #[arg(long, help_heading = "Views")]
    pub(super) show_std: bool,

    /// What to write [default: by the name of the output, else text]
    #[arg(long, help_heading = "Output")]
    format: Option<Format>,

    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub(super) output: Option<PathBuf>,

    /// Count nanoseconds or events in folded stacks, instead of samples
    #[arg(long, help_heading = "Output")]
    pub(super) weights: bool,

    /// Also write JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) json: Option<PathBuf>,

    /// Also write one HTML page, with a flame graph and annotated source
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) html: Option<PathBuf>,

    #[command(flatten)]
    pub(super) symbols: SymbolArgs,
}

/// The aliases are perf's names.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Key {
    #[value(aliases = ["symbol", "sym"])]
    Function,
    #[value(alias = "srcline")]
    Line,
    #[value(alias = "dso")]
    Module,
    #[value(alias = "tid")]
    Thread,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Folded,
    #[value(alias = "flamegraph")]
    Svg,
    Pprof,
    Firefox,
}

impl Args {
    pub(super) fn path(&self) -> &Path {
        self.file.as_deref().or(self.input.as_deref()).unwrap_or(Path::new("perf.data"))
    }

    pub(super) fn grouping(&self) -> Grouping {
        match self.sort {
            Key::Function => Grouping::Function,
            Key::Line => Grouping::Line,
            Key::Module => Grouping::Module,
            Key::Thread => Grouping::Thread,
        }
    }

    pub(super) fn format(&self) -> Format {
        let name = self.output_name();
        let endings = [
            (".svg", Format::Svg),
            (".folded", Format::Folded),
            (".pb.gz", Format::Pprof),
            (".pprof", Format::Pprof),
        ];
        let by_name = endings.into_iter().find(|(ending, _)| name.ends_with(ending));
        self.format.or(by_name.map(|(_, format)| format)).unwrap_or(Format::Text)
    }

    /// In lower case.
    fn output_name(&self) -> String {
        self.output.as_deref().map(Path::to_string_lossy).unwrap_or_default().to_lowercase()
    }

    pub(super) fn layout(&self) -> Layout {
        let usual = Layout::default();
        Layout {
            least_share: self.percent_limit.map_or(usual.least_share, |percent| percent / 100.0),
            most_rows: if self.percent_limit.is_some() { usize::MAX } else { usual.most_rows },
            most_problems: self.symbols.most_problems(),
            by_total: self.children,
            ..usual
        }
    }

    /// Where the view goes. JSON or HTML on standard output takes the place of the text.
    pub(super) fn destination(&self) -> Option<Destination> {
        let is_taken =
            [&self.json, &self.html].into_iter().flatten().any(|path| Destination::from(path).is_stdout());
        let is_displaced = is_taken && self.output.is_none() && self.format() == Format::Text;
        (!is_displaced).then(|| self.output.as_ref().map_or("-".into(), Destination::from))
    }

    /// Refuses flags that would be ignored, and outputs that would destroy something.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let format = self.format();
        match self.output_name().rsplit_once('.').filter(|_| self.format.is_none()).map(|(_, ending)| ending)
        {
            Some("html") => anyhow::bail!("-o would write text; for a page, use --html"),
            Some("json") => anyhow::bail!("-o would write text; use --json, or add --format firefox"),
            _ => {}
        }
        let is_text_only = self.annotate || self.branches || self.children || self.percent_limit.is_some();
        anyhow::ensure!(
            format == Format::Text || !is_text_only,
            "--annotate, --branches, --children and --percent-limit are for text"
        );
        anyhow::ensure!(
            !matches!(format, Format::Pprof | Format::Firefox)
                || (self.sort == Key::Function && !self.inverted && self.callers.is_none()),
            "pprof and the Firefox Profiler have views of their own; leave out --sort, --inverted and --callers"
        );
        anyhow::ensure!(format == Format::Folded || !self.weights, "--weights is for --format folded");
        anyhow::ensure!(
            self.callers.is_none() || matches!(self.sort, Key::Function | Key::Thread),
            "--callers takes a function, so it cannot sort by line or module"
        );
        let [json, html] = [&self.json, &self.html].map(|path| path.as_ref().map(Destination::from));
        let report = self.destination();
        let name = if self.output.is_some() { "-o" } else { "the report (see -o)" };
        let outputs = [("--json", json.as_ref()), ("--html", html.as_ref()), (name, report.as_ref())];
        let inputs = super::recordings_meant(self.path(), &[self.json.as_deref(), self.html.as_deref()]);
        Ok(Destination::check_all(&outputs, &inputs)?)
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("it is not a number from 0 to 100")
}
