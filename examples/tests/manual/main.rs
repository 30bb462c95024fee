//! Runs each block of Rust in the manual, in a process and a directory of its own.

mod stand_ins;

use std::error::Error;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::{env, fs};

use cyclometer_profile::SamplingError;
use cyclometer_testkit::{Scratch, corpus, lacks_hardware};
use stand_ins::{HITS, build, build_index, parse, serve, work};

struct Block {
    place: &'static str,
    source: &'static str,
    run: fn() -> Result<ExitCode, Box<dyn Error>>,
}

#[allow(unused, clippy::all)]
const BLOCKS: &[Block] = include!(concat!(env!("OUT_DIR"), "/blocks.rs"));

const CHOSEN: &str = "CYCLOMETER_MANUAL_BLOCK";

/// The real recording that stands in for `perf.data`, by the call that reads it.
const RECORDINGS: [(&str, &str); 3] = [
    ("HotBranches::open", "perf-data/quipper/perf.data.branch-4.14"),
    ("MemoryAccesses::open", "perf-data/quipper/perf.data.weight_struct"),
    (".read(\"perf.data\"", "perf-data/linuxtracepoints/perf.data"),
];

fn main() -> ExitCode {
    if let Ok(place) = env::var(CHOSEN) {
        return run(BLOCKS.iter().find(|block| block.place == place).unwrap());
    }
    // As libtest answers, so that nextest and `cargo test FILTER` take this for one test.
    let arguments: Vec<String> = env::args().skip(1).collect();
    let has = |flag| arguments.iter().any(|argument| argument == flag);
    if has("--list") && !has("--ignored") {
        println!("manual: test");
    }
    let is_filtered_out = |word: &String| !word.starts_with('-') && !"manual".contains(word.as_str());
    if has("--list") || has("--ignored") || arguments.first().is_some_and(is_filtered_out) {
        return ExitCode::SUCCESS;
    }
    assert!(BLOCKS.len() > 10, "only {} blocks were found", BLOCKS.len());
    BLOCKS.iter().for_each(check);
    ExitCode::SUCCESS
}

fn check(block: &Block) {
    let scratch = Scratch::new();
    fs::write(scratch.file("corpus.txt"), "hay needle hay").unwrap();
    if let Some((_, recording)) = RECORDINGS.iter().find(|(call, _)| block.source.contains(call)) {
        let Some(path) = corpus(recording) else { return };
        fs::copy(path, scratch.file("perf.data")).unwrap();
    }
    let mut process = Command::new(env::current_exe().unwrap());
    let output = process.env(CHOSEN, block.place).current_dir(scratch.path()).output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{} failed: {}", block.place, String::from_utf8_lossy(&output.stdout));
    println!("test {} ... ok", block.place);
}

fn run(block: &Block) -> ExitCode {
    (block.run)().unwrap_or_else(|error| {
        let obstacle = error.downcast_ref::<SamplingError>().and_then(SamplingError::reason);
        lacks_hardware(&format!("{}: {}", block.place, obstacle.unwrap_or_else(|| panic!("{error}"))));
        ExitCode::SUCCESS
    })
}
