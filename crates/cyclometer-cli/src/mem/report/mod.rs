//! `cyclometer mem report`: the data accesses in a saved recording.

mod json;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use cyclometer_output::Destination;
use cyclometer_profile::MemoryAccesses;
use cyclometer_profile::engine::view::text::Layout;
use cyclometer_profile::memory::{Choices, Collector, Listed};

pub(crate) use json::accesses_json;

use crate::exit::Exit;
use crate::report::{Loaded, SymbolArgs, inlined, recordings_meant};

const EXAMPLES: &str = "\
Examples:
  cyclometer mem record -- ./server && cyclometer mem report
  perf mem record ./server && cyclometer mem report --rows 30
  cyclometer mem report -e mem-loads --json loads.json
  cyclometer mem report --dump            # each sample, in order of time";

/// Show which lines touch which data: levels, latency, TLB misses, NUMA nodes and contended cache lines
///
/// It reads the recordings of `mem record`, `perf mem record`, `perf c2c record` and `perf record -d`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The recording; - is standard input [default: perf.data]
    file: Option<PathBuf>,

    /// The same, as perf spells it
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// Show only this event [default: all that sampled loads and stores]
    #[arg(short, long, value_name = "NAME")]
    event: Option<String>,

    /// Show only these processes, separated by commas
    #[arg(short, long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,

    /// The most rows of a table
    #[arg(long, value_name = "N", default_value_t = MemoryAccesses::USUAL_ROWS)]
    rows: usize,

    /// The size of a cache line on the recorded machine
    #[arg(long, value_name = "BYTES", default_value_t = Choices::default().line_bytes, value_parser = line_size)]
    line_size: NonZeroU64,

    /// Give standard-library code its own lines, instead of charging your nearest line
    #[arg(long)]
    show_std: bool,

    /// List each sample instead of the sums
    #[arg(short = 'D', long, alias = "dump-raw-samples", help_heading = "Output")]
    dump: bool,

    /// Also write JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    #[command(flatten)]
    symbols: SymbolArgs,
}

fn line_size(text: &str) -> Result<NonZeroU64, &'static str> {
    text.parse().ok().filter(|size: &NonZeroU64| size.is_power_of_two()).ok_or("it is not a power of two")
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let path = args.file.as_deref().or(args.input.as_deref()).unwrap_or(Path::new("perf.data"));
    let json = args.json.as_ref().map(Destination::from);
    Destination::check_all(&[("--json", json.as_ref())], &recordings_meant(path, &[args.json.as_deref()]))?;
    let (loaded, collected) =
        Loaded::read_into(path, &args.symbols, Collector::default(), Collector::finish)?;
    let choices = Choices {
        event: args.event.as_deref().map(|name| loaded.event(Some(name))).transpose()?,
        processes: loaded.processes(&args.pid)?,
        line_bytes: args.line_size,
    };
    let named = loaded.named(inlined(args.show_std));
    let report = MemoryAccesses::of(&named, &collected, &choices)?;
    let listed = args.dump.then(|| collected.listed(&named, &choices)).transpose()?;

    if !json.as_ref().is_some_and(Destination::is_stdout) {
        let layout =
            Layout { most_rows: args.rows, most_problems: args.symbols.most_problems(), ..Layout::default() };
        let text = match &listed {
            Some(listed) => Listed::text(listed, &report, &layout),
            None => report.text(&layout),
        };
        Destination::from("-").write(&text)?;
    }
    if let Some(json) = json {
        json.write(&format!("{}\n", json::report(&report, &named.profile, listed.as_deref())))?;
    }
    Ok(Exit::SUCCESS)
}
