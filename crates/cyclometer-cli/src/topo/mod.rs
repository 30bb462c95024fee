//! `cyclometer topo`: the layout of this machine, or of a saved one.

pub(crate) mod figures;
mod json;
pub(crate) mod pin;
mod text;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use cyclometer::topology::Topology;
use cyclometer_output::{Destination, decode_text};

use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  cyclometer topo
  cyclometer topo --cpus
  cyclometer topo --root saved/epyc --json -
  ssh mac sysctl -a | cyclometer topo --sysctl -";

/// Many times what `sysctl -a` prints.
const LARGEST_DUMP_BYTES: u64 = 16 << 20;

/// Show packages, cores and their kinds, caches, NUMA nodes and PMUs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Describe the Linux machine whose sys/, and perhaps proc/, were saved in DIR
    #[arg(long, alias = "sysroot", value_name = "DIR")]
    root: Option<PathBuf>,

    /// Describe the Mac whose `sysctl -a` was saved in FILE; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "root")]
    sysctl: Option<PathBuf>,

    /// Also show a line for each CPU
    #[arg(short = 'e', long, alias = "extended")]
    cpus: bool,

    /// Write JSON to FILE, or with - to standard output in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<Destination>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let saved = args.root.as_ref().or(args.sysctl.as_ref());
    Destination::check_all(&[("--json", args.json.as_ref())], saved.map(PathBuf::as_path).as_slice())?;
    let topology = match saved {
        None => Topology::current()?,
        Some(root) if args.root.is_some() && !root.is_file() => from_tree(root)?,
        Some(dump) => from_dump(dump)?,
    };
    if !args.json.as_ref().is_some_and(Destination::is_stdout) {
        Destination::from("-").write(&text::render(&topology, args.cpus))?;
    }
    if let Some(file) = &args.json {
        file.write(&format!("{}\n", json::render(&topology, saved.map(PathBuf::as_path))))?;
    }
    Ok(Exit::SUCCESS)
}

fn from_tree(root: &Path) -> anyhow::Result<Topology> {
    let entries = fs::read_dir(root).with_context(|| format!("cannot read {root:?}"))?;
    let is_tree = |root: &Path| root.join("sys").is_dir() || root.join("proc/cpuinfo").is_file();
    if is_tree(root) {
        return Ok(Topology::from_sysfs(root)?);
    }
    // Archives unpack into a directory of their own, and `sys` itself is an easy thing to name.
    let inner = entries.flatten().map(|entry| entry.path()).filter(|path| is_tree(path)).min();
    match inner.or_else(|| root.ends_with("sys").then(|| root.join(".."))) {
        Some(meant) => bail!("{root:?} holds no sys/; try --root {meant:?}"),
        None => bail!("{root:?} holds no sys/"),
    }
}

fn from_dump(path: &Path) -> anyhow::Result<Topology> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(LARGEST_DUMP_BYTES + 1).read_to_end(&mut bytes);
    if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    }
    .with_context(|| format!("cannot read {path:?}"))?;
    ensure!(bytes.len() as u64 <= LARGEST_DUMP_BYTES, "{path:?} is far larger than a sysctl dump");
    // Some sysctls hold raw bytes.
    let text = decode_text(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(
        text.contains("hw.") || text.contains("machdep."),
        "{path:?} is not the output of a Mac's `sysctl -a`; for an archive of sys/, unpack it and give --root DIR"
    );
    Topology::from_sysctl(&text).map_err(|error| anyhow!("{path:?} is not a whole sysctl dump: {error}"))
}
