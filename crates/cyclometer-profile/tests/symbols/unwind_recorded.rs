//! Unwinding what `perf record --call-graph dwarf` records.

use std::fs::File;
use std::io::BufReader;
use std::process::Command;

use cyclometer_profile::engine::perf;
use cyclometer_profile::engine::record::Completeness::{self, Broken, Complete, TooDeep};
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::engine::symbols::{Search, Symbolizer};
use cyclometer_testkit::lacks_hardware;

use crate::fixture::Workshop;

/// One sample.
#[derive(Clone, Debug)]
struct Stack {
    /// Innermost first.
    functions: Vec<String>,
    modules: Vec<String>,
    completeness: Completeness,
}

impl Stack {
    fn has(&self, function: &str) -> bool {
        self.functions.iter().any(|name| name == function)
    }
}

fn record(shop: &Workshop, command: &str) -> Option<Vec<Stack>> {
    let perf = "record -q -N -e cpu-clock:u -F 3000 --call-graph dwarf -o perf.data";
    let probe =
        Command::new("perf").args(perf.split(' ')).args(["-B", "true"]).current_dir(shop.0.path()).output();
    if !probe.unwrap().status.success() {
        lacks_hardware("perf may not sample here");
        return None;
    }
    shop.run(&format!("perf {perf} -- {command}"));
    Some(read(shop))
}

fn read(shop: &Workshop) -> Vec<Stack> {
    let mut summer = Summer::default();
    perf::read(&mut BufReader::new(File::open(shop.path("perf.data")).unwrap()), &mut summer).unwrap();
    let (profile, mut symbolizer) = (summer.finish(), Symbolizer::new(Search::default()));
    let stacks = profile.tallies.iter().flat_map(|tally| {
        let mut stack =
            Stack { functions: Vec::new(), modules: Vec::new(), completeness: tally.completeness };
        let mut next = tally.stack;
        while let Some(node) = next.map(|id| profile.stacks[id.0 as usize]) {
            let frame = &profile.frames[node.frame.0 as usize];
            if let (Some(module), Some((address, role))) = (frame.module, frame.address) {
                let module = &profile.modules[module.0 as usize];
                stack.modules.push(module.name().into());
                stack
                    .functions
                    .extend(symbolizer.lookup(module, address, role).pop().map(|symbol| symbol.function));
            }
            next = node.caller;
        }
        std::iter::repeat_n(stack, tally.samples as usize)
    });
    stacks.collect()
}

fn busy() -> Option<Workshop> {
    let shop = Workshop::with(&["rustc", "perf"])?;
    shop.write("busy.rs", include_str!("programs/busy.rs"));
    // As `cargo build --release` does it.
    shop.run("rustc --edition=2024 -Copt-level=3 -Cstrip=debuginfo busy.rs");
    Some(shop)
}

#[track_caller]
fn assert_nearly_all(stacks: &[Stack], holds: impl Fn(&Stack) -> bool) {
    let others: Vec<_> = stacks.iter().filter(|stack| !holds(stack)).collect();
    assert!(stacks.len() >= 20, "only {} samples", stacks.len());
    assert!(
        others.len() * 100 <= stacks.len(),
        "{} of {}: {:?}",
        others.len(),
        stacks.len(),
        &others[..others.len().min(5)]
    );
}

fn within(stacks: Vec<Stack>, function: &str) -> Vec<Stack> {
    stacks.into_iter().filter(|stack| stack.has(function)).collect()
}

#[test]
fn a_stock_rust_build_unwinds_to_main() {
    let Some(shop) = busy() else { return };
    let Some(stacks) = record(&shop, "./busy") else { return };
    assert_nearly_all(&stacks, |stack| stack.completeness == Complete);
    assert_nearly_all(&stacks, |stack| stack.has("busy::main"));
    assert_nearly_all(&within(stacks.clone(), "busy::work"), |stack| {
        stack.functions.last().unwrap() == "_start"
    });
    assert!(stacks.iter().any(|stack| stack.modules[0].starts_with("libc") && stack.has("main")));

    // Another program of that name: its tables would give other frames.
    shop.run("rustc -O shop.rs -o busy");
    let refused: Vec<_> =
        read(&shop).into_iter().filter(|stack| stack.modules.contains(&"busy".into())).collect();
    assert_nearly_all(&refused, |stack| {
        stack.completeness != Complete || stack.modules.last().unwrap() != "busy"
    });
}

#[test]
fn threads_signal_handlers_and_deep_stacks_end_as_they_should() {
    let Some(shop) = busy() else { return };
    let Some(stacks) = record(&shop, "./busy thread") else { return };
    assert_nearly_all(&within(stacks, "busy::work"), |stack| {
        stack.completeness == Complete && !stack.has("main")
    });

    let stacks = within(record(&shop, "./busy signal").unwrap(), "busy::handler");
    assert_nearly_all(&stacks, |stack| {
        stack.completeness == Complete && stack.has("raise") && stack.has("busy::main")
    });

    let stacks = within(record(&shop, "./busy deep").unwrap(), "busy::work");
    assert_nearly_all(&stacks, |stack| {
        stack.completeness == TooDeep && stack.functions.last().unwrap() == "busy::descend"
    });
}

#[test]
fn stubs_and_the_dynamic_linker_unwind_to_main() {
    let Some(shop) = Workshop::with(&["perf"]) else { return };
    shop.write("lazy.c", include_str!("programs/lazy.c"));
    shop.run("clang -O1 -fuse-ld=lld -Wl,--build-id,-z,lazy lazy.c -o lazy");
    let Some(stacks) = record(&shop, "env LD_BIND_NOT=1 ./lazy") else { return };
    assert_nearly_all(&stacks, |stack| stack.completeness != Broken);
    let resolving = stacks.iter().filter(|stack| stack.modules[0].starts_with("ld-") && stack.has("main"));
    assert!(resolving.count() * 2 > stacks.len());
}
