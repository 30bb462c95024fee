//! The flags that `record` and `mem record` share: whom to sample, how often, and where to.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use cyclometer::sampling::{Rate, Request, Stacks, Subject};
use cyclometer::{CpuSet, ProcessId};
use cyclometer_output::Destination;

use crate::sys;

#[derive(clap::Args)]
pub(crate) struct Common {
    /// The file to write, in perf's format
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub(super) output: PathBuf,

    /// Take HZ samples in each second that a thread runs [default: 999, or each hit of a tracepoint]
    #[arg(short = 'F', long = "freq", value_name = "HZ", value_parser = frequency, conflicts_with = "count")]
    frequency: Option<u64>,

    /// Take a sample every N events, or nanoseconds of a clock
    #[arg(short, long, value_name = "N")]
    count: Option<NonZeroU64>,

    /// How to take stacks: dwarf[,BYTES], fp or none [default: dwarf,16384 where there is an unwinder]
    #[arg(long, value_name = "METHOD", value_parser = stacks)]
    call_graph: Option<Stacks>,

    /// Take stacks, as is the default
    #[arg(short = 'g', overrides_with = "wants_stacks")]
    wants_stacks: bool,

    /// Sample this process with its threads, and on Linux its children
    #[arg(short, long, conflicts_with_all = ["all_cpus", "cpu"], value_parser = crate::sys::one_process)]
    pub(super) pid: Option<u32>,

    /// Sample everything on all CPUs
    #[arg(short, long)]
    pub(super) all_cpus: bool,

    /// Sample everything on these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<CpuSet>,

    /// Each CPU's buffer in the kernel: a size such as 8M, or a number of 4 KiB pages
    #[arg(short = 'm', long = "mmap-pages", value_name = "SIZE", value_parser = buffer_bytes)]
    buffer_bytes: Option<u64>,

    /// Keep no copy of the sampled programs and their source, which `report` and `diff` use after a rebuild
    #[arg(short = 'N', long)]
    pub(super) no_buildid_cache: bool,

    /// Write the summary as JSON to FILE; with - to standard output, moving the command's output to standard error
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<Destination>,

    /// The command to sample; with -p, -a or -C, sampling lasts while it runs
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

/// `max` is lowered to the system's limit like any other number.
fn frequency(text: &str) -> Result<u64, &'static str> {
    let number = if text == "max" { Ok(100_000) } else { text.parse() };
    number.ok().filter(|hertz| *hertz > 0).ok_or("it must be a whole number above 0, or max")
}

fn stacks(text: &str) -> Result<Stacks, String> {
    match text.split_once(',') {
        None if text == "dwarf" => Ok(Stacks::COPIED),
        None if text == "fp" => Ok(Stacks::Walked),
        None if text == "none" || text == "no" => Ok(Stacks::None),
        Some(("dwarf", size)) => {
            let bytes = size.parse().ok().filter(|bytes| (1..=Stacks::LARGEST_COPY).contains(bytes));
            let problem = || format!("the size must be from 1 to {} bytes", Stacks::LARGEST_COPY);
            bytes.map(|bytes| Stacks::Copied { bytes }).ok_or_else(problem)
        }
        _ => Err("it must be dwarf, dwarf,BYTES, fp or none".to_owned()),
    }
}

pub(crate) fn buffer_bytes(text: &str) -> Result<u64, &'static str> {
    let units = [("B", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("", 4 << 10)];
    let text = text.to_ascii_uppercase();
    let size = units
        .iter()
        .find_map(|(unit, bytes)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*bytes));
    size.filter(|bytes| (1..=1 << 30).contains(bytes))
        .ok_or("it must be a number of pages or a size such as 8M, at most 1G")
}

impl Common {
    /// `name` is the subcommand's.
    pub(crate) fn check(&self, name: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.samples_command() || !self.command.is_empty(),
            "nothing to sample: give a command, as in `cyclometer {name} -- make`, or one of -p, -a and -C"
        );
        let output = Destination::from(&self.output);
        anyhow::ensure!(!output.is_stdout(), "a recording cannot go to standard output; give -o a file");
        let outputs = [("-o", Some(&output)), ("--json", self.json.as_ref())];
        Destination::check_apart(&outputs, &crate::command::files_named(&self.command))?;
        Ok(self.json.iter().try_for_each(Destination::check)?)
    }

    /// Otherwise the command only decides when to stop.
    pub(super) fn samples_command(&self) -> bool {
        self.pid.is_none() && !self.all_cpus && self.cpu.is_none()
    }

    /// Whether any flag needs the system's own sampler.
    pub(super) fn tunes_sampler(&self) -> bool {
        self.cpu.is_some()
            || self.call_graph.is_some()
            || self.rate().is_some()
            || self.buffer_bytes.is_some()
    }

    pub(crate) fn rate(&self) -> Option<Rate> {
        self.count.map(|count| Rate::Period(count.get())).or(self.frequency.map(Rate::Frequency))
    }

    /// For a command that takes none by default.
    pub(crate) fn stacks_if_asked(&self) -> Option<Stacks> {
        let best = if cfg!(target_arch = "riscv64") { Stacks::Walked } else { Stacks::COPIED };
        self.call_graph.or(self.wants_stacks.then_some(best))
    }

    pub(crate) fn shape(&self, mut request: Request) -> Request {
        request.rate = self.rate();
        request.stacks = self.call_graph;
        request.buffer_bytes = self.buffer_bytes;
        request
    }

    pub(super) fn subject(&self) -> Subject {
        match (self.pid, &self.cpu) {
            (Some(pid), _) => Subject::Process(ProcessId(pid)),
            (_, Some(cpus)) => Subject::Cpus(cpus.clone()),
            _ if self.all_cpus => Subject::AllCpus,
            _ => Subject::Command(Box::new(self.program())),
        }
    }

    pub(super) fn keeps_stdout_clear(&self) -> bool {
        self.json.as_ref().is_some_and(Destination::is_stdout)
    }

    /// There must be a command.
    pub(super) fn program(&self) -> std::process::Command {
        let mut command = sys::command(&self.command);
        if self.keeps_stdout_clear() {
            command.stdout(std::io::stderr());
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_given_in_pages_or_with_a_unit() {
        assert_eq!(["16", "512k", "8M"].map(buffer_bytes), [Ok(64 << 10), Ok(512 << 10), Ok(8 << 20)]);
        assert!(["0", "M", "2G", "-1", "99999999999999999G"].iter().all(|text| buffer_bytes(text).is_err()));
    }
}
