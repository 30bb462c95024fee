//! Counts from single steps. A shadow of the call stack gives each its context.

use std::collections::HashMap;
use std::time::Instant;

use cyclometer::Reason;
use cyclometer_bench::engine::{self, Errand, Printing, Program, Step, Work, Worker};
use cyclometer_profile::engine::live::running_mappings;
use cyclometer_profile::engine::module::VirtualAddress;
use cyclometer_profile::engine::record::Mapping;

use super::counting::Counter;
use super::graph::{Entry, Graph, Node};
use super::runner::Runner;

const IS_X86: bool = cfg!(target_arch = "x86_64");
/// Few functions are longer than this.
const LONGEST_FUNCTION: u64 = 64 << 10;

#[derive(Default)]
pub(super) struct Stepper {
    /// By caller and calling instruction, so that each node has one stack.
    nodes: HashMap<(Node, u64), Node>,
}

/// A call that has not returned.
struct Call {
    entry: Entry,
    target: u64,
    /// As the callee found it.
    stack_pointer: u64,
    /// On arm64, where a call leaves the stack pointer alone.
    return_address: u64,
    /// The number of the callee's first step.
    began: usize,
}

impl Counter for Stepper {
    const SOURCE: &str = "single-step";
    const INSTRUCTIONS_A_SECOND: f64 = 100e3;
    const INSTRUCTIONS_A_RUN: u64 = 1 << 10;

    fn start(program: &Program) -> Result<(Self, Worker), Reason> {
        Ok((Self::default(), Worker::start(program, Errand::SERVE, Printing::Discarded)?))
    }

    fn run(
        &mut self,
        runner: &mut Runner,
        work: Work,
        deadline: Instant,
    ) -> Result<(u64, Vec<Graph>), Reason> {
        // Past the limit the body runs free, so that the worker can end as usual. Two runs must fit.
        let (Work::Body(iterations) | Work::Empty(iterations)) = work;
        let seconds = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        let limit = (seconds * Self::INSTRUCTIONS_A_SECOND) as u64 / iterations.max(3);
        let (Runner { worker, ready, .. }, mut steps) = (runner, Vec::new());
        let (spans, counts) =
            engine::step_through(worker, ready, work, limit, deadline, &mut |step| steps.push(step))?;
        let mut rest = &steps[..];
        let graphs = counts.iter().map_while(|count| Some(self.graph(rest.split_off(..*count as usize)?)));
        Ok((spans, graphs.collect()))
    }

    fn mappings(&self, runner: &Runner) -> Vec<Mapping> {
        running_mappings(runner.task.process).unwrap_or_default()
    }
}

impl Stepper {
    /// A span starts deep in the call that opens it, and ends in a call from the same frame that closes it.
    /// The callers of its first steps were never seen, so the graph starts where that frame is reached.
    fn graph(&mut self, steps: &[Step]) -> Graph {
        let (_, closing) = self.follow(steps);
        let floor = closing.first().map_or(0, |call| call.stack_pointer);
        let first = steps.iter().position(|step| step.stack_pointer >= floor).unwrap_or(0);
        let (mut graph, closing) = self.follow(&steps[first..]);
        closing.iter().for_each(|call| graph.add(call.entry, (steps.len() - first - call.began) as u64));
        graph
    }

    /// Also gives the calls that are left open.
    fn follow(&mut self, steps: &[Step]) -> (Graph, Vec<Call>) {
        let (mut graph, mut calls) = (Graph::default(), Vec::<Call>::new());
        for (number, step) in steps.iter().enumerate() {
            let node = calls.last().and_then(|call| call.entry.callee).unwrap_or(Node(0));
            let entry = Entry { node, address: VirtualAddress(step.address), callee: None };
            graph.add(entry, 1);
            let Some(next) = steps.get(number + 1) else { break };
            let (began, depth) = (number + 1, calls.len());
            let return_address = if is_call(step.code) {
                Some(step.address + 4)
            } else {
                while let Some(call) = calls.pop_if(|call| call.is_over_at(next)) {
                    graph.add(call.entry, (began - call.began) as u64);
                }
                tail_call(&calls, step, next).filter(|_| calls.len() == depth)
            };
            if let Some(return_address) = return_address {
                let unused = Node(self.nodes.len() as u32 + 1);
                let entry = Entry {
                    callee: Some(*self.nodes.entry((node, step.address)).or_insert(unused)),
                    ..entry
                };
                calls.push(Call {
                    entry,
                    target: next.address,
                    stack_pointer: next.stack_pointer,
                    return_address,
                    began,
                });
            }
        }
        (graph, calls)
    }
}

impl Call {
    fn is_over_at(&self, step: &Step) -> bool {
        step.stack_pointer > self.stack_pointer
            || (!IS_X86 && step.stack_pointer == self.stack_pointer && step.address == self.return_address)
    }
}

/// Where the target returns to, if this step jumps out of a function that has given up its frame. A near
/// jump ahead cannot be told from a branch, and its target is taken as called by the function's caller.
fn tail_call(calls: &[Call], step: &Step, next: &Step) -> Option<u64> {
    let call = calls.last()?;
    let is_outside = |address: u64| address.wrapping_sub(call.target) > LONGEST_FUNCTION;
    let mut chain = calls.iter().rev().take_while(|call| call.stack_pointer == next.stack_pointer);
    // Functions may jump to one another for ever, and the stack must not grow with them.
    (call.stack_pointer == next.stack_pointer
        && is_outside(next.address)
        && !is_outside(step.address)
        && chain.all(|call| call.entry.address.0 != step.address))
    .then_some(call.return_address)
}

fn is_call(code: [u8; 8]) -> bool {
    if IS_X86 {
        let prefixes = code.iter().take_while(|byte| matches!(byte, 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf2));
        return match code[prefixes.count()..] {
            [0xe8, ..] => true,
            [0xff, mode, ..] => mode >> 3 & 7 == 2,
            _ => false,
        };
    }
    // `bl`, and `blr` with its authenticating forms.
    let word = u64::from_le_bytes(code) as u32;
    word >> 26 == 0b10_0101 || word & 0xfeff_f000 == 0xd63f_0000
}
