//! Sampling: whose records come through, and what is left of the machine's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;
use crate::sampling::{self, End, EtwEvent, Failure, Item, Rate, Sampler, Stacks, Subject};
use crate::windows::Control;
use crate::windows::bytes::{u16_at, u32_at, u64_at};
use crate::windows::sim::{CALLER, KERNEL_BASE, OWN_PROCESS, code_of};
use crate::{Reason, ThreadId};

const MILLISECOND: u64 = 1_000_000;
/// The first field of each provider's GUID.
const PERF_INFO: u32 = 0xce1dbfb4;
const STACK_WALK: u32 = 0xdef2fe46;
const IMAGE: u32 = 0x2cb15d1d;
const THREAD: u32 = 0x3d6fa8d1;

fn asking(events: &[&str], rate: Rate) -> sampling::Request {
    sampling::Request { rate: Some(rate), ..sampling::Request::new(events).unwrap() }
}

fn kilohertz() -> sampling::Request {
    asking(&[], Rate::Frequency(1_000))
}

fn command() -> Subject {
    Subject::Command(Box::new(Command::new("program")))
}

fn start(sim: &Sim, request: &sampling::Request, subject: Subject) -> Box<dyn Sampler> {
    Windows(sim.clone()).sample(request, subject).unwrap()
}

fn refusal(sim: &Sim, request: &sampling::Request, subject: Subject) -> Failure {
    let processes = sim.kernel().processes.len();
    let failure = Windows(sim.clone()).sample(request, subject).err();
    assert_eq!(sim.kernel().processes.len(), processes, "the command must not start");
    failure.unwrap()
}

fn finish(mut sampler: Box<dyn Sampler>) -> Vec<Item> {
    let mut items = Vec::new();
    sampler.stop();
    sampler.drain(&mut items).unwrap();
    items
}

fn events(items: &[Item], provider: u32, opcodes: &[u8]) -> Vec<EtwEvent> {
    let events =
        items.iter().filter_map(|item| if let Item::Etw(event) = item { Some(event.clone()) } else { None });
    events
        .filter(|event| (event.provider >> 96) as u32 == provider && opcodes.contains(&event.opcode))
        .collect()
}

/// The number of samples in the code of each process.
fn tally(items: &[Item]) -> BTreeMap<ProcessId, usize> {
    let mut tally = BTreeMap::new();
    for sample in events(items, PERF_INFO, &[46, 47]) {
        *tally.entry(ProcessId((u64_at(&sample.payload, 0).unwrap() >> 16) as u32)).or_default() += 1;
    }
    tally
}

fn warnings(items: &[Item]) -> Vec<&str> {
    items
        .iter()
        .filter_map(|item| if let Item::Warning(reason) = item { Some(reason.text()) } else { None })
        .collect()
}

fn utf16(bytes: &[u8]) -> String {
    String::from_utf16_lossy(&(0..).step_by(2).map_while(|offset| u16_at(bytes, offset)).collect::<Vec<_>>())
}

#[test]
fn a_command_is_sampled_with_its_children_and_no_later_holder_of_their_ids() {
    let sim = usual();
    let (stranger, strange_thread) = sim.kernel().start_process(ProcessId(4));
    let mut sampler = start(&sim, &kilohertz(), command());
    let root = sampler.command().unwrap();
    let mut kernel = sim.kernel();
    let ((child, thread), first) = (kernel.start_process(root), kernel.thread_of(root));
    kernel.run(1, first, 7 * MILLISECOND);
    kernel.run(2, thread, 3 * MILLISECOND);
    kernel.run(3, strange_thread, 5 * MILLISECOND);
    kernel.exit(child);
    kernel.start_thread_as(thread, stranger);
    kernel.run(2, thread, 4 * MILLISECOND);
    kernel.exit(root);
    drop(kernel);
    assert!(matches!(sampler.wait(Duration::MAX), Ok(Some(End::Command(_)))));
    let items = finish(sampler);

    assert_eq!(tally(&items), [(root, 7), (child, 3)].into());
    assert_eq!(events(&items, STACK_WALK, &[32]).len(), 10);
    let bases: Vec<_> =
        events(&items, IMAGE, &[3, 10]).iter().map(|image| u64_at(&image.payload, 0).unwrap()).collect();
    assert_eq!(bases, [KERNEL_BASE, code_of(root), code_of(child)]);
    assert_eq!(warnings(&items), [""; 0]);
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn the_sources_and_drive_letters_come_first() {
    let items =
        finish(start(&usual(), &asking(&["cycles,task-clock"], Rate::Period(500_000)), Subject::AllCpus));
    let sources = events(&items[..2], PERF_INFO, &[73]);
    let source = |event: &EtwEvent| {
        (u32_at(&event.payload, 0).unwrap(), u32_at(&event.payload, 4).unwrap(), utf16(&event.payload[12..]))
    };
    assert_eq!(
        sources.iter().map(source).collect::<Vec<_>>(),
        [(50, 500_000, "cycles\0".into()), (0, 5_000, "task-clock\0".into())]
    );
    let volumes: Vec<_> = events(&items[2..5], 0x9b79ee91, &[35])
        .iter()
        .map(|event| utf16(&event.payload).replace('\0', " "))
        .collect();
    assert_eq!(
        volumes,
        [r"\Device\HarddiskVolume3\ C:\ ", r"\SystemRoot\ C:\Windows\ ", r"\Device\Mup\ \\ "]
    );
}

#[test]
fn each_subject_keeps_its_own_samples() {
    let other = ProcessId(2_000);
    for (subject, expected) in [
        (Subject::Process(other), vec![(other, 2)]),
        (Subject::OwnProcess, vec![(OWN_PROCESS, 3)]),
        (Subject::Cpus("1,3".parse().unwrap()), vec![(other, 2)]),
        (Subject::AllCpus, vec![(OWN_PROCESS, 8), (other, 2)]),
    ] {
        let sim = usual();
        sim.kernel().start_process_as(other, ProcessId(4));
        let (theirs, worker) = (ThreadId(2_004), sim.kernel().start_thread(OWN_PROCESS));
        sim.kernel().start_thread_as(theirs, other);
        let sampler = start(&sim, &kilohertz(), subject);
        for (cpu, thread, milliseconds) in [(0, CALLER, 5), (1, theirs, 2), (2, worker, 3)] {
            sim.kernel().run(cpu, thread, milliseconds * MILLISECOND);
        }
        let items = finish(sampler);
        assert_eq!(tally(&items), expected.into_iter().collect());
        assert!(events(&items, IMAGE, &[3]).len() >= 2, "the kernel's and the subject's");
    }
}

#[test]
fn the_end_of_a_process_is_seen_even_if_it_cannot_be_opened() {
    for is_protected in [false, true] {
        let sim = usual();
        let (process, _) = sim.kernel().start_process(ProcessId(4));
        sim.kernel().process(process).is_protected = is_protected;
        let mut sampler = start(&sim, &kilohertz(), Subject::Process(process));
        assert_eq!(sampler.wait(Duration::from_millis(1)).unwrap(), None);
        sim.kernel().exit(process);
        assert_eq!(sampler.wait(Duration::from_millis(1)).unwrap(), Some(End::Process));
    }
}

#[test]
fn counters_overflow_at_their_period_and_the_timer_stays_off() {
    let sim = usual();
    let (process, thread) = sim.kernel().start_process(ProcessId(4));
    let request = asking(&["cycles,instructions"], Rate::Period(100_000));
    let sampler = start(&sim, &request, Subject::Process(process));
    assert_eq!(sampler.obtained().notes, []);
    sim.kernel().run(1, thread, 2 * MILLISECOND);
    let items = finish(sampler);
    let of = |source| {
        events(&items, PERF_INFO, &[47]).iter().filter(|one| u16_at(&one.payload, 12) == Some(source)).count()
    };
    assert_eq!((of(50), of(49), events(&items, PERF_INFO, &[46]).len()), (40, 20, 0));
    assert_eq!(events(&items, STACK_WALK, &[32]).len(), 60);
    assert_eq!(events(&items, THREAD, &[2, 3]).len(), 1, "enabling counters keeps the other flags");
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn each_departure_from_the_request_has_a_note() {
    let copying = sampling::Request { stacks: Some(Stacks::COPIED), ..kilohertz() };
    for (request, period, note) in [
        (asking(&[], Rate::Frequency(100_000)), 122_100, "sampling at 8190 Hz"),
        (asking(&["Timer"], Rate::Period(u64::MAX)), 100_000_000, "sampling at 10 Hz"),
        (asking(&["branches"], Rate::Period(1)), 4_096, "every 4096 events, the nearest"),
        (asking(&["cycles"], Rate::Frequency(1_000)), 3_000_000, "cannot keep a counter to a frequency"),
        (asking(&["LLC-loads"], Rate::Period(5_000)), 5_000, "more than loads"),
        (copying, 1_000_000, "copies no stacks"),
    ] {
        let sampler = start(&usual(), &request, Subject::AllCpus);
        let obtained = sampler.obtained();
        assert_eq!((obtained.events[0].rate, obtained.stacks), (Rate::Period(period), Stacks::Walked));
        assert!(matches!(&obtained.notes[..], [only] if only.text().contains(note)), "{obtained:?}");
    }
}

#[test]
fn a_switch_hides_the_stranger_and_stacks_are_optional() {
    for (stacks, expected_stacks) in [(None, 2), (Some(Stacks::None), 0)] {
        let sim = usual();
        let (process, thread) = sim.kernel().start_process(ProcessId(4));
        let (_, stranger) = sim.kernel().start_process(ProcessId(4));
        let sampler = start(
            &sim,
            &sampling::Request { switches: true, stacks, ..kilohertz() },
            Subject::Process(process),
        );
        for runner in [stranger, thread, stranger] {
            sim.kernel().run(1, runner, MILLISECOND);
        }
        let items = finish(sampler);
        let sides =
            |switch: &EtwEvent| [0, 4].map(|offset| u64::from(u32_at(&switch.payload, offset).unwrap()));
        // The stranger's return takes the CPU from the thread.
        assert_eq!(
            events(&items, THREAD, &[36]).iter().map(sides).collect::<Vec<_>>(),
            [[thread.0, 0], [0, thread.0]]
        );
        assert_eq!(events(&items, STACK_WALK, &[32]).len(), expected_stacks);
    }
}

#[test]
fn drains_hold_back_what_another_cpu_could_still_precede() {
    let sim = usual();
    let (process, thread) = sim.kernel().start_process(ProcessId(4));
    let (mut sampler, mut items) =
        (start(&sim, &asking(&[], Rate::Frequency(10)), Subject::Process(process)), Vec::new());
    for second in 0..8 {
        for cpu in [1, 3] {
            sim.kernel().run(cpu, thread, 500 * MILLISECOND);
        }
        sim.kernel().control_logger("cyclometer-0", Control::Flush).unwrap();
        for _ in 0..3 {
            sampler.wait(Duration::ZERO).unwrap();
            crate::windows::WindowsSys::sleep(&sim, Duration::ZERO);
            sampler.drain(&mut items).unwrap();
        }
        assert_eq!(tally(&items).is_empty(), second < 3, "{second}");
    }
    items.extend(finish(sampler));
    assert_eq!((tally(&items)[&process], warnings(&items).len()), (80, 0));
    assert!(events(&items, PERF_INFO, &[46]).is_sorted_by_key(|sample| sample.time));
}

#[test]
fn every_gap_is_told() {
    let run = |setup: Setup, request: &sampling::Request, disturb: fn(&mut Kernel)| {
        let sim = Sim::new(setup);
        let sampler = start(&sim, request, Subject::AllCpus);
        sim.kernel().work(3 * MILLISECOND);
        disturb(&mut sim.kernel());
        let items = finish(sampler);
        assert_eq!(sim.leftovers(), [""; 0]);
        items
    };
    let timed = |disturb| run(Setup::default(), &kilohertz(), disturb);
    assert!(
        timed(|kernel| kernel.loggers.values_mut().for_each(|one| one.state.events_lost = 9))
            .contains(&Item::Lost(9))
    );
    let items =
        timed(|kernel| kernel.loggers.values_mut().for_each(|one| one.state.real_time_buffers_lost = 2));
    assert_eq!(warnings(&items), ["ETW lost 2 of its buffers"]);
    assert_eq!(warnings(&timed(Kernel::log_loss)), ["ETW lost an unknown number of events"]);
    let items = timed(|kernel| _ = kernel.control_logger("cyclometer-0", Control::Stop));
    assert!(warnings(&items)[0].contains("the logger was stopped") && tally(&items)[&OWN_PROCESS] == 3);
    assert_eq!(events(&timed(|kernel| kernel.change_interval(0, 2_000)), PERF_INFO, &[72]).len(), 1);
    let dead = Setup { dead: vec!["LLCMisses"], ..Setup::default() };
    let items = run(dead, &asking(&["cache-misses"], Rate::Period(100_000)), |_| {});
    assert_eq!(warnings(&items), ["cache-misses gave no sample of any process"]);
}

#[test]
fn a_refusal_has_its_cause_and_a_remedy_and_leaves_nothing() {
    let period = |events| asking(&[events], Rate::Period(100_000));
    let machine = Sim::new;
    for (sim, request, cause) in [
        (unelevated(), kilohertz(), Cause::NotPermitted),
        (unelevated(), period("cycles"), Cause::NotPermitted),
        (wine(), kilohertz(), Cause::NotSupported),
        (machine(Setup { has_pmu: false, ..Setup::default() }), period("cycles"), Cause::NoHardware),
        (
            machine(Setup { foreign_loggers: 8, ..Setup::default() }),
            asking(&[], Rate::default()),
            Cause::Busy,
        ),
        (
            machine(Setup { taken: vec!["LLCMisses"], ..Setup::default() }),
            period("cache-misses"),
            Cause::Busy,
        ),
        (
            machine(Setup { general_counters: 1, ..Setup::default() }),
            period("branches,branch-misses"),
            Cause::NotSupported,
        ),
        (usual(), period("page-faults"), Cause::NotSupported),
        (usual(), period("cpu-clock:u"), Cause::NotSupported),
    ] {
        let Failure::Unavailable(reason) = refusal(&sim, &request, command()) else { panic!("{request:?}") };
        assert_eq!((reason.cause(), reason.remedy().is_some()), (cause, true), "{reason}");
        assert!(!reason.to_string().contains('\n'));
        assert_eq!(sim.leftovers(), [""; 0]);
    }
    for (request, subject) in [
        (period("cycels"), command()),
        (period("cpu-clock,task-clock"), command()),
        (kilohertz(), Subject::Process(ProcessId(77))),
        (kilohertz(), Subject::Cpus("9".parse().unwrap())),
        (kilohertz(), Subject::Command(Box::new(Command::new("missing")))),
    ] {
        let sim = usual();
        assert!(matches!(refusal(&sim, &request, subject), Failure::Error(_)), "{request:?}");
        assert_eq!(sim.leftovers(), [""; 0]);
    }
}

#[test]
fn a_second_sampler_leaves_the_firsts_rate_alone() {
    let sim = usual();
    let first = start(&sim, &asking(&[], Rate::Frequency(4_000)), command());
    let second = refusal(&sim, &kilohertz(), Subject::AllCpus);
    assert!(matches!(&second, Failure::Unavailable(reason) if Reason::cause(reason) == Cause::Busy));
    assert_eq!(sim.kernel().sampling.interval(0), 2_500);
    drop(first);
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn a_failure_at_each_call_leaves_nothing_and_loses_no_sample_silently() {
    let scenario = |sim: &Sim| -> Option<Vec<Item>> {
        let request =
            sampling::Request { switches: true, ..asking(&["cpu-clock,branches"], Rate::Period(420_000)) };
        let mut sampler = Windows(sim.clone()).sample(&request, command()).ok()?;
        let root = sampler.command()?;
        let thread = sim.kernel().thread_of(root);
        sim.kernel().run(1, thread, MILLISECOND);
        sim.kernel().exit(root);
        sampler.wait(Duration::MAX).ok()?;
        Some(finish(sampler))
    };
    let undisturbed = usual();
    let truth: Vec<usize> = tally(&scenario(&undisturbed).unwrap()).into_values().collect();
    assert_eq!(truth, [102]);
    let (calls, mut failures) = (undisturbed.kernel().calls, 0);
    for call in 1..=calls {
        let sim = usual();
        sim.kernel().failing_call = Some(call);
        match scenario(&sim) {
            Some(items) => assert_eq!(tally(&items).into_values().collect::<Vec<_>>(), truth, "call {call}"),
            None => failures += 1,
        }
        assert_eq!(sim.leftovers(), [""; 0], "call {call}");
    }
    assert!(failures > 15, "{failures}");
}

#[test]
fn each_of_the_subject_s_samples_is_followed_by_its_branches() {
    for names in [&[][..], &["instructions"]] {
        let sim = usual();
        let (_, stranger) = sim.kernel().start_process(ProcessId(4));
        let request = sampling::Request { branches: true, ..asking(names, Rate::Period(MILLISECOND)) };
        let sampler = start(&sim, &request, command());
        let thread = sim.kernel().thread_of(sampler.command().unwrap());
        sim.kernel().run(1, thread, 7 * MILLISECOND);
        sim.kernel().run(2, stranger, 5 * MILLISECOND);
        let items = finish(sampler);
        let times =
            |provider, opcodes| events(&items, provider, opcodes).iter().map(|event| event.time).collect();
        let samples: Vec<u64> = times(PERF_INFO, &[46, 47]);
        assert!(!samples.is_empty());
        assert_eq!(times(0x99134383, &[32]), samples);
    }
}

#[test]
fn missing_branch_records_and_memory_sampling_each_have_their_reason() {
    let sim = usual();
    sim.kernel().setup.has_pmu = false;
    let branches = sampling::Request { branches: true, ..kilohertz() };
    assert!(refusal(&sim, &branches, command()).to_string().contains("no branch records"));
    let memory = sampling::Request { memory: Some(Default::default()), ..kilohertz() };
    assert!(refusal(&sim, &memory, command()).to_string().contains("data addresses"));
}
