//! Overflow sampling on an emulated PMU under a real kernel, where each instruction is counted exactly.

#![cfg(all(target_os = "linux", feature = "sampling"))]

use std::process::Command;
use std::time::Duration;

use cyclometer::sampling::{self, Item, Rate, Request, Sampler, Stacks, Subject};
use cyclometer::{CpuSet, ProcessId};
use cyclometer_testkit::Guest;
use cyclometer_workloads::two_instruction_loop;

const PERIOD: u64 = 100_000;
const TURNS: u64 = 10_000_000;

fn request(events: &[&str], rate: Rate) -> Request {
    let mut request = Request::new(events).unwrap();
    (request.rate, request.stacks) = (Some(rate), Some(Stacks::None));
    request
}

/// The instruction and the process of each sample.
fn samples(mut sampler: Box<dyn Sampler>) -> Vec<(u64, ProcessId)> {
    let mut items = Vec::new();
    sampler.stop();
    sampler.drain(&mut items).unwrap();
    let sample = |item: &Item| {
        let Item::Perf(record) = item else { panic!("{item:?}") };
        let word = |offset: usize| u64::from_le_bytes(*record[offset..].first_chunk().unwrap());
        (word(0) as u32 == 9).then(|| (word(16), ProcessId(word(24) as u32)))
    };
    items.iter().filter_map(sample).collect()
}

fn in_own_loop(samples: &[(u64, ProcessId)]) -> u64 {
    let start = two_instruction_loop as *const () as u64;
    let is_in_loop =
        |(ip, process): &&_| *process == ProcessId::current() && (start..start + 64).contains(ip);
    samples.iter().filter(is_in_loop).count() as u64
}

#[test]
#[ignore = "needs a guest"]
fn sampling_takes_one_sample_for_each_period() {
    // Each emulator overflows on time for one event only, under perf too.
    let guest = Guest::require();
    let (event, cost) = if guest.arch == "arm64" {
        ("cycles:u", guest.cycles_per_instruction)
    } else {
        ("instructions:u", 1)
    };
    let expected = 2 * TURNS * cost / PERIOD;
    let cpus = || Subject::Cpus("0".parse::<CpuSet>().unwrap());
    for subject in [Subject::Process(ProcessId::current()), Subject::AllCpus, cpus()] {
        let name = format!("{subject:?}");
        let sampler = sampling::start(&request(&[event], Rate::Period(PERIOD)), subject).unwrap();
        two_instruction_loop(TURNS);
        let taken = in_own_loop(&samples(sampler));
        println!("{name}: {taken} samples of {expected}");
        assert!(taken.abs_diff(expected) <= 4, "{name}: {taken}");
    }
}

#[test]
#[ignore = "needs a guest"]
fn sampling_defaults_to_cycles_and_claims_no_precision_that_the_driver_ignores() {
    let guest = Guest::require();
    let subject = Subject::Process(ProcessId::current());
    let sampler = sampling::start(&request(&[], Rate::Frequency(2000)), subject).unwrap();
    let event = sampler.obtained().events[0].clone();
    assert_eq!((event.name.as_str(), event.precision, &sampler.obtained().notes[..]), ("cycles", 0, &[][..]));
    two_instruction_loop(10 * TURNS);
    // The emulated clock runs at 1 GHz.
    let expected = 20 * TURNS * guest.cycles_per_instruction / 500_000;
    let taken = in_own_loop(&samples(sampler));
    assert!(taken.abs_diff(expected) < expected / 4, "{taken} of {expected}");
}

#[test]
#[ignore = "needs a guest"]
fn sampling_follows_a_command_into_its_children() {
    Guest::require();
    let mut command = Command::new("sh");
    command.args(["-c", "(i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done); true"]);
    let subject = Subject::Command(Box::new(command));
    let mut sampler = sampling::start(&request(&["cycles"], Rate::Period(PERIOD)), subject).unwrap();
    let shell = sampler.command().unwrap();
    while sampler.wait(Duration::from_secs(1)).unwrap().is_none() {}
    let samples = samples(sampler);
    assert!(samples.iter().all(|(_, process)| *process != ProcessId::current()));
    assert!(samples.iter().filter(|(_, process)| *process != shell).count() > 50, "{samples:?}");
}

#[test]
#[ignore = "needs a guest"]
fn sampling_keeps_to_the_kernel_s_highest_rate() {
    let _limit = Guest::require().set("perf_event_max_sample_rate", 500);
    let sampler = sampling::start(&request(&[], Rate::Frequency(2000)), Subject::AllCpus).unwrap();
    assert_eq!(sampler.obtained().events[0].rate, Rate::Frequency(500));
    assert!(sampler.obtained().notes[0].text().contains("500 Hz"));
}
