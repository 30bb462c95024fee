//! Sampling: one test for each way in which a profile can mislead.

use std::process::Command;
use std::time::Duration;

use super::{Backend, Linux, Sim};
use crate::linux::sampling::choice::MOST_SAMPLES;
use crate::linux::sampling::record::{self, COMM, LOST, MMAP2, SAMPLE};
use crate::linux::sim::CALLER;
use crate::sampling::{Failure, Format, Item, Rate, Request, Sampler, Stacks, Subject};
use crate::{Cause, CpuId, Modes, ProcessId, Reason, ThreadId};

pub(super) fn request(events: &[&str]) -> Request {
    Request { stacks: Some(Stacks::None), buffer_bytes: Some(4096), ..Request::new(events).unwrap() }
}

pub(super) fn command() -> Subject {
    Subject::Command(Box::new(Command::new("program")))
}

pub(super) fn start(sim: &Sim, request: &Request, subject: Subject) -> Result<Box<dyn Sampler>, Failure> {
    Linux(sim.clone()).sample(request, subject)
}

pub(super) fn launch(sim: &Sim, request: &Request) -> (Box<dyn Sampler>, ThreadId) {
    let sampler = start(sim, request, command()).unwrap();
    let thread = ThreadId(sampler.command().unwrap().0.into());
    (sampler, thread)
}

#[track_caller]
pub(super) fn refusal(sim: &Sim, request: &Request, subject: Subject) -> Reason {
    let Err(Failure::Unavailable(reason)) = start(sim, request, subject) else { panic!("not refused") };
    assert_eq!(sim.state().resources, 0);
    reason
}

pub(super) fn drain(sampler: &mut dyn Sampler) -> Vec<Item> {
    let mut items = Vec::new();
    sampler.drain(&mut items).unwrap();
    items
}

pub(super) fn finish(mut sampler: Box<dyn Sampler>) -> Vec<Item> {
    sampler.stop();
    drain(&mut *sampler)
}

pub(super) fn records(items: &[Item], kind: u32) -> impl Iterator<Item = &[u8]> {
    items.iter().filter_map(move |item| match item {
        Item::Perf(bytes) if record::kind(bytes) == kind => Some(&bytes[..]),
        _ => None,
    })
}

pub(super) fn times(items: &[Item]) -> Vec<u64> {
    records(items, SAMPLE).map(record::time).collect()
}

pub(super) fn warnings(items: &[Item]) -> Vec<Cause> {
    items
        .iter()
        .filter_map(|item| if let Item::Warning(reason) = item { Some(reason.cause()) } else { None })
        .collect()
}

#[track_caller]
pub(super) fn note(sampler: &dyn Sampler, words: &str) -> Reason {
    let notes = &sampler.obtained().notes;
    notes.iter().find(|note| note.text().contains(words)).unwrap_or_else(|| panic!("{notes:?}")).clone()
}

#[test]
fn a_command_s_children_are_sampled_on_every_cpu_in_order_of_time() {
    let sim = Sim::x86();
    let (mut sampler, thread) = launch(&sim, &request(&[]));
    let child = sim.state().spawn(thread, true);
    sim.state().overflow(CALLER, CpuId(0), 5, 0);
    sim.state().overflow(thread, CpuId(0), 10, 0);
    sim.state().overflow(child, CpuId(3), 30, 0);
    let mut items = drain(&mut *sampler);
    // Written to one ring while another was being read.
    sim.state().overflow(thread, CpuId(0), 20, 0);
    sim.state().overflow(child, CpuId(1), 40, 0);
    items.extend(drain(&mut *sampler));
    assert_eq!(times(&items), [10, 20, 30]);
    assert_eq!(times(&finish(sampler)), [40]);
}

#[test]
fn a_record_that_wraps_arrives_whole() {
    let sim = Sim::x86();
    let stacks = Some(Stacks::Copied { bytes: 1001 });
    let (mut sampler, thread) = launch(&sim, &Request { stacks, ..request(&[]) });
    let mut items = Vec::new();
    for time in 1..=200 {
        sim.state().overflow(thread, CpuId(0), time, time * 0x0101_0101_0101);
        items.extend(drain(&mut *sampler));
    }
    items.extend(finish(sampler));
    assert_eq!(times(&items), (1..=200).collect::<Vec<_>>());
    for sample in records(&items, SAMPLE) {
        let ip = record::time(sample) * 0x0101_0101_0101;
        assert!(
            [16].into_iter().chain((48..sample.len()).step_by(8)).all(|at| record::word(sample, at) == ip)
        );
    }
}

#[test]
fn every_sample_is_delivered_or_counted_as_lost_once() {
    let sim = Sim::x86();
    let (mut sampler, thread) = launch(&sim, &request(&[]));
    (1..=300).for_each(|time| sim.state().overflow(thread, CpuId(0), time, 0));
    let mut items = drain(&mut *sampler);
    // No record follows these losses to tell of them.
    (301..=600).for_each(|time| sim.state().overflow(thread, CpuId(0), time, 0));
    items.extend(finish(sampler));
    let told: u64 = records(&items, LOST).map(|loss| record::word(loss, 16)).sum();
    let Some(Item::Lost(untold)) = items.last() else { panic!("the last losses are missing") };
    assert!(told > 0);
    assert_eq!(times(&items).len() as u64 + told + untold, 600);
}

#[test]
fn an_old_kernel_samples_and_admits_losses_that_it_cannot_count() {
    for (samples, expected) in [(10, &[][..]), (300, &[Cause::Busy])] {
        let sim = Sim::x86().with(|state| state.sampling.is_old = true);
        let (sampler, thread) = launch(&sim, &request(&[]));
        (1..=samples).for_each(|time| sim.state().overflow(thread, CpuId(0), time, 0));
        assert_eq!(warnings(&finish(sampler)), expected);
    }
}

#[test]
fn a_damaged_ring_is_skipped_with_a_warning() {
    let sim = Sim::x86();
    let (mut sampler, thread) = launch(&sim, &request(&[]));
    sim.state().damage_ring(thread, CpuId(0));
    assert_eq!(warnings(&drain(&mut *sampler)), [Cause::Failed]);
    sim.state().overflow(thread, CpuId(0), 7, 0);
    assert_eq!(times(&finish(sampler)), [7]);
}

#[test]
fn a_sample_carries_its_period_only_where_that_varies() {
    for (rate, has_period) in [(Rate::Frequency(100), true), (Rate::Period(100), false)] {
        let (sampler, _) = launch(&Sim::x86(), &Request { rate: Some(rate), ..request(&["page-faults"]) });
        let Format::Perf(layouts) = &sampler.obtained().format else { panic!("not perf's format") };
        assert_eq!(record::word(&layouts[0].attr, 16), 100);
        assert_eq!(record::word(&layouts[0].attr, 24) & 1 << 8 != 0, has_period);
    }
}

#[test]
fn precision_is_the_highest_that_the_driver_honours() {
    // As on Intel; on AMD, which passes it on to IBS; and on Arm, which accepts and ignores it.
    for (declared, accepted, expected) in
        [(Some("3"), 3, 3), (Some("0"), 2, 2), (Some("0"), 0, 0), (None, 3, 0)]
    {
        let sim = Sim::x86().with(|state| state.sampling.precision = Some(accepted));
        declared.into_iter().for_each(|level| sim.state().write_pmu_file("cpu", "caps/max_precise", level));
        let (sampler, _) = launch(&sim, &request(&[]));
        let event = &sampler.obtained().events[0];
        assert_eq!((event.name.as_str(), event.precision), ("cycles", expected));
    }
}

#[test]
fn the_timer_stands_in_for_cycles_and_says_so() {
    let cycles = (crate::linux::attr::PmuType::HARDWARE, 0);
    for (sim, cause) in [
        (Sim::without_pmu(), Cause::NoHardware),
        (Sim::risc_v().with(|state| state.sampling.precision = None), Cause::NotSupported),
        (Sim::x86().with(|state| state.pmus[0].dead.push(cycles)), Cause::Dead),
    ] {
        let (sampler, _) = launch(&sim, &request(&[]));
        assert_eq!(sampler.obtained().events[0].name, "cpu-clock");
        assert_eq!(note(&*sampler, "in place of cycles").cause(), cause);
    }
}

#[test]
fn nothing_stands_in_for_another_event() {
    let sim = Sim::without_pmu();
    assert_eq!(refusal(&sim, &request(&["instructions"]), command()).cause(), Cause::NoHardware);
    assert_eq!(sim.state().tasks.len(), 1, "the command must not run");
    let (sampler, _) = launch(&sim, &request(&["instructions,page-faults"]));
    assert_eq!(sampler.obtained().events.len(), 1);
    note(&*sampler, "cannot sample instructions");
}

#[test]
fn a_rate_beyond_the_kernel_s_is_lowered_and_said() {
    let sim = Sim::x86().with(|state| state.write(MOST_SAMPLES, "2000"));
    let (sampler, _) = launch(&sim, &Request { rate: Some(Rate::Frequency(5000)), ..request(&[]) });
    assert_eq!(sampler.obtained().events[0].rate, Rate::Frequency(2000));
    assert!(note(&*sampler, "2000 Hz").remedy().unwrap().ends_with("max_sample_rate=5000"));
    let (sampler, _) = launch(&sim, &Request { rate: Some(Rate::Period(1)), ..request(&["cpu-clock"]) });
    assert_eq!(sampler.obtained().events[0].rate, Rate::Period(10_000));
    note(&*sampler, "10 µs");
    let (sampler, _) = launch(&sim, &request(&["cpu/event=0xc0,period=77/"]));
    assert_eq!(sampler.obtained().events[0].rate, Rate::Period(77));
}

#[test]
fn an_ordinary_user_samples_user_mode_and_no_whole_cpu() {
    let sim = Sim::x86().with(|state| state.set_paranoid(2));
    assert!(refusal(&sim, &request(&[]), Subject::AllCpus).remedy().unwrap().ends_with("paranoid=0"));
    assert_eq!(refusal(&sim, &request(&["context-switches"]), command()).cause(), Cause::Blind);
    let (sampler, _) = launch(&sim, &Request { switches: true, ..request(&[]) });
    assert_eq!(sampler.obtained().events[0].scope.modes(), Some(Modes::User));
    assert!(note(&*sampler, "kernel is not sampled").remedy().unwrap().ends_with("paranoid=1"));
    note(&*sampler, "no stack is taken at a context switch");
}

#[test]
fn each_type_of_core_is_sampled_as_one_event() {
    for sim in [Sim::hybrid(), Sim::apple()] {
        let (sampler, thread) = launch(&sim, &request(&[]));
        assert_eq!((sampler.obtained().events.len(), &sampler.obtained().notes[..]), (1, &[][..]));
        let Format::Perf(layouts) = sampler.obtained().format.clone() else { panic!("not perf's format") };
        (0..4).for_each(|cpu| sim.state().overflow(thread, CpuId(cpu), 1, 0));
        let items = finish(sampler);
        assert_eq!(
            records(&items, SAMPLE)
                .filter(|sample| layouts[0].ids.contains(&record::word(sample, 8)))
                .count(),
            4
        );
    }
    let (sampler, _) = launch(&Sim::hybrid(), &request(&["cpu_core/cycles/"]));
    note(&*sampler, "not sampled on CPU 2-3");
}

#[test]
fn an_event_that_shares_its_counter_says_so() {
    for (events, shared) in [(4, 0), (8, 8)] {
        let sim = Sim::x86();
        let (sampler, thread) = launch(&sim, &request(&vec!["instructions"; events]));
        sim.run_on(thread, CpuId(0), 320);
        assert_eq!(warnings(&finish(sampler)), vec![Cause::Multiplexed; shared]);
    }
}

#[test]
fn the_rings_shrink_alike_to_the_lockable_memory() {
    let sim = Sim::x86().with(|state| state.sampling.lockable = 4 * (68 << 10) + 1000);
    let (sampler, _) = launch(&sim, &Request { buffer_bytes: Some(1 << 20), ..request(&[]) });
    assert_eq!(sim.state().ring_sizes(), [64 << 10; 4]);
    note(&*sampler, "shrank to 64 KiB");
}

#[test]
fn without_lockable_memory_the_limit_is_named_and_nothing_is_forked() {
    let sim = Sim::x86().with(|state| state.sampling.lockable = 3 * 8192);
    assert!(refusal(&sim, &request(&[]), command()).text().contains("perf_event_mlock_kb"));
    assert_eq!(sim.state().tasks.len(), 1);
}

#[test]
fn a_ring_is_made_of_the_machine_s_own_pages() {
    let sim = Sim::apple().with(|state| state.sampling.page_size = 16 << 10);
    let _sampler = launch(&sim, &request(&[]));
    assert_eq!(sim.state().ring_sizes(), [16 << 10; 4]);
}

#[test]
fn a_running_process_comes_with_its_threads_and_mappings() {
    let sim = Sim::x86();
    let main = sim.state().spawn(CALLER, true);
    let pool = sim.state().spawn(main, false);
    let maps = "1000-2000 r--p 00000000 fe:01 7    /bin/a b\n2000-5000 r-xp 00001000 fe:01 7    /bin/a b\n\
                7000-8000 rwxp 00000000 00:00 0 ";
    // The first thread has exited, and shows none.
    sim.state().write(&format!("/proc/{main}/task/{pool}/maps"), maps);
    sim.state().threads_racing = 1;
    let sampler = start(&sim, &request(&[]), Subject::Process(ProcessId(main.0 as u32))).unwrap();
    let latecomer = ThreadId(pool.0 + 1);
    (1..)
        .zip([main, pool, latecomer])
        .for_each(|(time, thread)| sim.state().overflow(thread, CpuId(1), time, 0));
    let items = finish(sampler);
    assert_eq!((times(&items), records(&items, COMM).count()), (vec![1, 2, 3], 3));
    let mappings: Vec<_> = records(&items[..5], MMAP2).collect();
    assert_eq!([16, 24, 32, 48].map(|offset| record::word(mappings[0], offset)), [0x2000, 0x3000, 0x1000, 7]);
    assert!(mappings[0][72..].starts_with(b"/bin/a b\0") && mappings[1][72..].starts_with(b"//anon\0"));
}

#[test]
fn another_user_s_process_is_refused() {
    let sim = Sim::x86();
    let main = sim.state().spawn(CALLER, true);
    sim.state().tasks.get_mut(&main).unwrap().is_foreign = true;
    sim.state().spawn(main, true);
    assert!(
        refusal(&sim, &request(&[]), Subject::Process(ProcessId(main.0 as u32)))
            .text()
            .contains("another user")
    );
}

#[test]
fn the_reader_of_the_own_process_is_left_out() {
    let sim = Sim::x86();
    let worker = sim.state().spawn(CALLER, false);
    let sampler = start(&sim, &request(&[]), Subject::OwnProcess).unwrap();
    sim.state().overflow(CALLER, CpuId(0), 1, 0);
    sim.state().overflow(worker, CpuId(0), 2, 0);
    assert_eq!(times(&finish(sampler)), [2]);
}

#[test]
fn only_the_listed_cpus_are_sampled() {
    let sim = Sim::x86();
    let sampler = start(&sim, &request(&[]), Subject::Cpus("1,3".parse().unwrap())).unwrap();
    (0..4).for_each(|cpu| sim.state().overflow(CALLER, CpuId(cpu), cpu.into(), 0));
    assert_eq!(times(&finish(sampler)), [1, 3]);
    assert!(matches!(
        start(&sim, &request(&[]), Subject::Cpus("9".parse().unwrap())),
        Err(Failure::Error(_))
    ));
}

#[test]
fn a_set_user_id_command_is_not_an_empty_profile() {
    for (is_privileged, expected) in [(false, &[][..]), (true, &[Cause::NotCounted])] {
        let sim = Sim::without_pmu().with(|state| state.execs_with_privilege = is_privileged);
        let (mut sampler, thread) = launch(&sim, &request(&[]));
        sim.state().map_code(thread, CpuId(0), 1);
        assert!(sampler.wait(Duration::ZERO).unwrap().is_some());
        assert_eq!(warnings(&finish(sampler)), expected);
    }
}

#[test]
fn any_one_failure_loses_no_sample_silently_and_leaves_nothing_held() {
    let subjects: [fn() -> Subject; 3] = [command, || Subject::AllCpus, || Subject::OwnProcess];
    for subject in subjects {
        let scenario = |failing_call| {
            let sim = Sim::hybrid().with(|state| state.failing_call = failing_call);
            sim.state().spawn(CALLER, false);
            if let Ok(sampler) = start(&sim, &request(&[]), subject()) {
                let thread = *sim.state().tasks.keys().last().unwrap();
                (0..4).for_each(|cpu| sim.state().overflow(thread, CpuId(cpu), 1, 0));
                let has_notes = !sampler.obtained().notes.is_empty();
                assert!(times(&finish(sampler)).len() == 4 || has_notes, "call {failing_call:?}");
            } else {
                assert!(failing_call.is_some());
            }
            let state = sim.state();
            assert_eq!((state.resources, state.ring_sizes().len()), (0, 0), "call {failing_call:?}");
            state.calls
        };
        (1..=scenario(None)).for_each(|call| _ = scenario(Some(call)));
    }
}
