//! Counts from callgrind's dumps, in the format of its manual's "Callgrind Format Specification".

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use cyclometer::Reason;
use cyclometer_bench::engine::{self, Observer, Program, Work, Worker};
use cyclometer_profile::engine::live::linked_mappings;
use cyclometer_profile::engine::module::VirtualAddress;
use cyclometer_profile::engine::record::Mapping;

use super::counting::Counter;
use super::graph::{Entry, Graph, Node};
use super::runner::Runner;

const OPTIONS: [&str; 7] = [
    "--dump-instr=yes",
    "--compress-pos=no",
    "--compress-mangled=yes",
    // Enough to tell a library's callbacks apart. In recursive code each level more doubles a dump.
    "--separate-callers=6",
    "--separate-recs=1",
    // Instances of a generic function differ only in their mangled names.
    "--demangle=no",
    "--show-below-main=yes",
];

/// Addresses are as each file was linked, so each file is given this many bits of address space.
const OBJECT_BITS: u32 = 48;

#[derive(Default)]
pub(super) struct Callgrind(Arc<Mutex<Dumps>>);

impl Callgrind {
    fn dumps(&self) -> MutexGuard<'_, Dumps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Counter for Callgrind {
    const SOURCE: &str = "callgrind";
    const INSTRUCTIONS_A_SECOND: f64 = 40e6;
    const INSTRUCTIONS_A_RUN: u64 = 1 << 18;

    fn start(program: &Program) -> Result<(Self, Worker), Reason> {
        let counter = Self::default();
        let shared = Self(Arc::clone(&counter.0));
        let worker =
            engine::under_callgrind(program, &OPTIONS, Box::new(move |line| shared.dumps().read(line)))?;
        Ok((counter, worker))
    }

    /// Callgrind knows only the callers that it has seen, so its first run has other contexts than the rest.
    fn prepare(&mut self, runner: &mut Runner, deadline: Instant) -> Result<(), Reason> {
        runner.worker.run(Observer::Callgrind, Work::Empty(0), deadline)?;
        self.dumps().spans.clear();
        Ok(())
    }

    fn run(
        &mut self,
        runner: &mut Runner,
        work: Work,
        deadline: Instant,
    ) -> Result<(u64, Vec<Graph>), Reason> {
        let ran = runner.worker.run(Observer::Callgrind, work, deadline)?;
        Ok((ran.times.spans, std::mem::take(&mut self.dumps().spans)))
    }

    fn mappings(&self, runner: &Runner) -> Vec<Mapping> {
        let dumps = self.dumps();
        let mappings = |(object, path): (&u16, &String)| {
            linked_mappings(runner.task.process, path, u64::from(*object) << OBJECT_BITS)
        };
        dumps.paths.iter().flat_map(mappings).collect()
    }
}

/// Callgrind's numbers for files and contexts hold for as long as the process lives.
#[derive(Default)]
struct Dumps {
    paths: HashMap<u16, String>,
    object: u16,
    node: Option<Node>,
    callee: Option<Node>,
    /// Whether the next count is that of a call.
    is_at_call: bool,
    graph: Graph,
    spans: Vec<Graph>,
}

impl Dumps {
    fn read(&mut self, line: &str) {
        let line = line.trim_end_matches('\n');
        if let Some(counted) = line.strip_prefix("0x") {
            self.count(counted);
        } else if line.starts_with("totals:") {
            self.spans.push(std::mem::take(&mut self.graph));
        } else if line.starts_with("calls=") {
            self.is_at_call = true;
        } else {
            self.name(line);
        }
    }

    /// `ADDRESS COUNT`, where a count of 0 may be left out.
    fn count(&mut self, line: &str) -> Option<()> {
        let callee = self.callee.filter(|_| self.is_at_call);
        self.is_at_call = false;
        let (address, count) = line.split_once(' ')?;
        let address = u64::from_str_radix(address, 16).ok()? & ((1 << OBJECT_BITS) - 1);
        let address = VirtualAddress(u64::from(self.object) << OBJECT_BITS | address);
        self.graph.add(Entry { node: self.node?, address, callee }, count.trim().parse().ok()?);
        Some(())
    }

    /// `KEY=(NUMBER)`, and at a number's first use its name.
    fn name(&mut self, line: &str) -> Option<()> {
        let (key, rest) = line.split_once("=(")?;
        let (number, name) = rest.split_once(')')?;
        match key {
            "fn" => self.node = Some(Node(number.parse().ok()?)),
            "cfn" => self.callee = Some(Node(number.parse().ok()?)),
            "ob" | "cob" => {
                let object = number.parse().ok()?;
                if name.starts_with(" /") {
                    self.paths.insert(object, name[1..].to_owned());
                }
                self.object = if key == "ob" { object } else { self.object };
            }
            _ => {}
        }
        Some(())
    }
}
