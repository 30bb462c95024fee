//! The flags of `cyclometer record`, and the request that they make.

use std::ffi::OsString;

use cyclometer::Error;
use cyclometer::sampling::Request;

use super::Common;
use crate::tables;

const EXAMPLES: &str = "\
Examples:
  cyclometer record -- ./app && cyclometer report perf.data
  cyclometer record -e cache-misses -c 10000 -o misses.data -- ./app
  cyclometer record --off-cpu -p 1234 -- sleep 10
  cyclometer record --branches -- ./app && cyclometer report --branches perf.data
  sudo cyclometer record -a --call-graph fp -- sleep 5

The exit status is the command's; 125 for cyclometer's own failure, 126 if the command cannot be
executed and 127 if it is not found.";

/// The flags that only the system's own sampler serves, and xctrace does not.
const SAMPLER_FLAGS: [&str; 8] =
    ["events", "frequency", "count", "cpu", "call_graph", "off_cpu", "branches", "buffer_bytes"];

/// Sample a command, a process or CPUs, with stacks
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Events in perf's syntax [default: cycles, or else a timer]
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,

    #[command(flatten)]
    source: tables::Source,

    /// Also record where threads wait
    #[arg(long)]
    off_cpu: bool,

    /// Add the CPU's record of its last branches to each sample (LBR, AMD's, BRBE)
    #[arg(short, long, alias = "branch-any")]
    branches: bool,

    /// On macOS, record through xctrace with this Instruments template
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = SAMPLER_FLAGS)]
    pub(super) template: Option<OsString>,

    #[command(flatten)]
    pub(super) common: Common,
}

impl Args {
    /// Whether xctrace could stand in without ignoring a flag.
    pub(super) fn suits_xctrace(&self) -> bool {
        self.events.is_empty() && !self.off_cpu && !self.branches && !self.common.tunes_sampler()
    }

    pub(super) fn request(&self) -> Result<Request, Error> {
        let mut request = self.common.shape(Request::new(&self.events)?);
        request.switches = self.off_cpu;
        request.branches = self.branches;
        request.tables = self.source.tables();
        Ok(request)
    }
}
