//! Samples with stacks.

use std::time::Duration;

use super::*;
use crate::darwin::sim::{OTHER_PROCESS, OWN_PROCESS, OWN_THREAD, On, TEXT_LENGTH, macho};
use crate::darwin::{CachedImage, Errno, SharedCache};
use crate::sampling::{self, Completeness, Failure, Item, Rate, Sample, Sampler, Stacks, Subject};
use crate::{CpuId, ProcessId};

const APP: u64 = 0x1_0000_0000;
const CACHE: u64 = 0x1_8000_0000;
const LIBC: u64 = CACHE + 0x8000;
const KERNEL: u64 = 0xffff_fe00_0700_0000;

const fn on(process: ProcessId) -> On {
    On { process, thread: ThreadId(process.0 as u64), cpu: 1 }
}

const MAIN: On = on(COMMAND);
const OTHER: On = on(OTHER_PROCESS);
const CHILD: On = on(ProcessId(400));

fn mac() -> Sim {
    Sim::m1().as_root().with(|state| {
        let fat = [0xcafe_babe_u32, 2, 0, 0, 0x8000, 0, 0, 0, 0, 0x1000, 0, 0].map(u32::to_be_bytes);
        let mut fat = fat.as_flattened().to_vec();
        for (offset, uuid) in [(0x1000, 0xf1), (0x8000, 0xf2)] {
            fat.resize(offset, 0);
            fat.extend(macho(uuid));
        }
        state.code.files.extend([
            (1, ("/app", macho(0xa1))),
            (2, ("/tool", macho(0xa2))),
            (3, ("/fat", fat)),
        ]);
        let libc =
            CachedImage { offset: LIBC - CACHE, length: 0x1000, uuid: [0xc1; 16], path: "/libc".into() };
        state.code.shared_cache = Some(SharedCache { start: CACHE, uuid: [0xcc; 16], images: vec![libc] });
    })
}

fn start(sim: &Sim, request: &sampling::Request, subject: Subject) -> Result<Box<dyn Sampler>, Failure> {
    Darwin(sim.clone()).sample(request, subject)
}

fn command() -> Subject {
    Subject::Command(Box::new(Command::new("simulated")))
}

fn capture(
    sim: &Sim,
    request: &sampling::Request,
    subject: Subject,
    life: impl FnOnce(&mut State),
) -> Vec<Item> {
    let (mut sampler, mut items) = (start(sim, request, subject).unwrap(), Vec::new());
    life(&mut sim.state());
    sampler.stop();
    sampler.drain(&mut items).unwrap();
    drop(sampler);
    assert_eq!(sim.leftovers(), [""; 0]);
    items
}

fn of_command(life: impl FnOnce(&mut State)) -> Vec<Item> {
    capture(&mac(), &sampling::Request::default(), command(), |state| {
        state.exec(MAIN, *b"app\0\0\0\0\0");
        state.load_image(MAIN, APP, 1, 0xa1, 0);
        life(state);
    })
}

fn runs(state: &mut State, on: On, frames: &[u64]) {
    state.tick(on, &[]);
    state.return_to_user(on, frames, 0, false);
}

fn samples(items: &[Item]) -> Vec<&Sample> {
    items
        .iter()
        .filter_map(|item| if let Item::Sample(sample) = item { Some(sample) } else { None })
        .collect()
}

/// Each item in a few words.
fn story(items: &[Item]) -> Vec<String> {
    let line = |item: &Item| match item {
        Item::Sample(sample) => format!("sample {}", sample.process),
        Item::Image(image) => {
            format!("{} {:#x} {:x}", image.path, image.start, image.uuid.unwrap_or_default()[0])
        }
        Item::Name(_, thread, name) => format!("{thread} is {name}"),
        Item::Exec(process) => format!("exec {process}"),
        Item::Warning(_) => "warning".to_owned(),
        other => panic!("{other:?}"),
    };
    items.iter().map(line).collect()
}

#[track_caller]
fn assert_refused(sim: &Sim, events: &str, cause: Cause, words: &str) {
    let request = sampling::Request::new(events.split_terminator(' ')).unwrap();
    let Err(Failure::Unavailable(reason)) = start(sim, &request, command()) else {
        panic!("{events} was not refused")
    };
    assert!(reason.cause() == cause && reason.to_string().contains(words), "{reason:?}");
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn a_sample_follows_its_name_and_images_and_has_both_stacks() {
    let items = of_command(|state| {
        state.tick(MAIN, &[KERNEL + 8, KERNEL + 80]);
        state.return_to_user(
            MAIN,
            &[LIBC + 4, APP + 0x110, APP + 0x210, APP + 0x310, APP + 0x320, 0],
            0,
            false,
        );
    });
    assert_eq!(
        story(&items),
        ["300 is app", "/app 0x100000000 a1", "/libc 0x180008000 c1", "[kernel] 0x0 0", "sample 300"]
    );
    assert!(
        matches!(&items[1], Item::Image(image) if image.length == TEXT_LENGTH && image.process == Some(COMMAND))
    );
    let sample = samples(&items)[0];
    assert_eq!(sample.kernel_stack, [KERNEL + 8, KERNEL + 80]);
    assert_eq!(sample.user_stack, [LIBC + 4, APP + 0x110, APP + 0x210, APP + 0x310, APP + 0x320]);
    // 999 Hz is 24,024 ticks of 125/3 ns.
    assert_eq!(
        (sample.weight, sample.cpu, sample.completeness),
        (1_001_000, Some(CpuId(1)), Completeness::Unknown)
    );
    assert!(sample.time > Duration::from_millis(2), "times are in ticks");
}

#[test]
fn interrupts_in_one_system_call_share_the_user_stack_that_comes_later() {
    let sim = mac();
    let (mut sampler, mut items) =
        (start(&sim, &sampling::Request::default(), command()).unwrap(), Vec::new());
    let second = On { thread: ThreadId(301), cpu: 2, ..MAIN };
    sim.state().tick(MAIN, &[KERNEL + 4]);
    sim.state().tick(MAIN, &[KERNEL + 8]);
    runs(&mut sim.state(), second, &[64]);
    sampler.drain(&mut items).unwrap();
    assert_eq!(samples(&items).len(), 1);
    sim.state().return_to_user(MAIN, &[32], 0, false);
    sim.state().tick(second, &[KERNEL + 12]);
    sampler.stop();
    runs(&mut sim.state(), MAIN, &[96]);
    sampler.drain(&mut items).unwrap();
    let samples = samples(&items);
    let stacks: Vec<_> =
        samples.iter().map(|sample| [&sample.kernel_stack[..], &sample.user_stack].concat()).collect();
    assert_eq!(stacks, [vec![64], vec![KERNEL + 4, 32], vec![KERNEL + 8, 32], vec![KERNEL + 12]]);
    assert!(
        samples[3].completeness == Completeness::Broken && samples.is_sorted_by_key(|sample| sample.time)
    );
}

#[test]
fn a_stack_says_why_it_ends() {
    let items = of_command(|state| {
        runs(state, MAIN, &[APP + 0x104; 300]);
        state.tick(MAIN, &[]);
        state.return_to_user(MAIN, &[APP + 0x104], 0, true);
    });
    let ends: Vec<_> =
        samples(&items).iter().map(|sample| (sample.user_stack.len(), sample.completeness)).collect();
    assert_eq!(ends, [(255, Completeness::TooDeep), (1, Completeness::Broken)]);
}

#[test]
fn the_link_register_adds_the_caller_of_a_function_with_no_frame() {
    let (leaf, caller, outer) = (APP + 0x110, APP + 0x210, APP + 0x310);
    for (running, link, is_added) in [
        (leaf, caller, true),
        (LIBC + 4, caller | 0x1234 << 48, true),
        (leaf, outer, false),
        (leaf, leaf - 8, false),
        // The return address of a call that ends the function.
        (leaf, APP + 0x200, false),
        (LIBC + 4, LIBC + 0x800, false),
        (leaf, 0x40, false),
    ] {
        let items = of_command(|state| {
            state.tick(MAIN, &[]);
            state.return_to_user(MAIN, &[running, outer], link, false);
        });
        let expected = if is_added { vec![running, caller, outer] } else { vec![running, outer] };
        assert_eq!(samples(&items)[0].user_stack, expected, "{link:#x}");
    }
}

#[test]
fn a_command_s_family_is_followed_even_once_it_has_gone() {
    let items = of_command(|state| {
        runs(state, OTHER, &[APP + 0x104]);
        state.fork(MAIN, CHILD);
        runs(state, CHILD, &[APP + 0x104]);
        state.exec(CHILD, *b"tool\0\0\0\0");
        state.load_image(CHILD, APP, 2, 0xa2, 0);
        runs(state, CHILD, &[APP + 0x104]);
        state.end_process(CHILD);
        // A stranger gets the id.
        let stranger = On { thread: ThreadId(999), ..CHILD };
        state.fork(OTHER, stranger);
        runs(state, stranger, &[APP + 0x104]);
    });
    let first = ["400 is app", "/app 0x100000000 a1", "sample 400", "exec 400"];
    let second = ["400 is tool", "/tool 0x100000000 a2", "sample 400", "exec 400"];
    assert_eq!(story(&items), [first, second].concat());
}

#[test]
fn a_running_process_s_images_come_from_its_regions() {
    let attach = |life: fn(&mut State)| {
        let sim = mac().with(|state| {
            state.load_image(OTHER, APP, 3, 0xf2, 0x8000);
            state.process(OTHER_PROCESS).threads.get_mut(&OTHER.thread).unwrap().name = "worker";
        });
        story(&capture(&sim, &sampling::Request::default(), Subject::Process(OTHER_PROCESS), life))
    };
    let plain = attach(|state| {
        runs(state, on(OWN_PROCESS), &[APP]);
        runs(state, OTHER, &[APP + 0x104, APP - 0x1000, APP + TEXT_LENGTH]);
    });
    assert_eq!(plain, ["200 is worker", "/fat 0x100000000 f2", "sample 200"]);

    // By the time of the drain the regions are another program's, or the file is another build.
    let replaced = attach(|state| {
        runs(state, OTHER, &[APP + 0x104]);
        state.exec(OTHER, *b"tool\0\0\0\0");
        state.load_image(OTHER, APP, 2, 0xa2, 0);
    });
    let rebuilt = attach(|state| {
        state.code.files = [(9, ("/fat", macho(0x99)))].into();
        runs(state, OTHER, &[APP + 0x104]);
    });
    assert_eq!([replaced, rebuilt], [["200 is worker", "sample 200"]; 2]);
}

#[test]
fn a_process_may_have_the_cache_elsewhere_or_another_cache() {
    for (uuid, expected) in [(0xcc, Some("/libc 0x190008000 c1")), (0xdd, None)] {
        let items = of_command(|state| {
            state.map_shared_cache(MAIN, CACHE + 0x1000_0000, uuid);
            runs(state, MAIN, &[LIBC + 0x1000_0004, LIBC + 4]);
        });
        assert_eq!(story(&items).iter().find(|line| line.starts_with('/')).map(String::as_str), expected);
    }
}

#[test]
fn a_damaged_file_is_no_image() {
    for cut in 0..macho(1).len() {
        let items = of_command(|state| {
            state.code.files.get_mut(&1).unwrap().1[cut] = 0xff;
            runs(state, MAIN, &[APP + 0x104]);
        });
        assert_eq!(samples(&items).len(), 1);
        assert!(cut >= 4 || !story(&items).iter().any(|line| line.starts_with('/')));
    }
}

#[test]
fn cpus_and_this_process_are_filtered() {
    let life = |state: &mut State| {
        state.tick(On { process: ProcessId(0), thread: ThreadId(0), cpu: 1 }, &[]);
        state.tick(On { process: ProcessId(0), thread: ThreadId(5), cpu: 1 }, &[KERNEL]);
        runs(state, On { cpu: 2, ..OTHER }, &[64]);
        runs(state, on(OWN_PROCESS), &[64]);
        runs(state, On { thread: ThreadId(101), cpu: 3, ..on(OWN_PROCESS) }, &[64]);
    };
    for (subject, threads) in [
        (Subject::AllCpus, vec![5, 200, OWN_THREAD.0, 101]),
        (Subject::Cpus("2".parse().unwrap()), vec![200]),
        (Subject::OwnProcess, vec![101]),
    ] {
        let items = capture(&mac(), &sampling::Request::default(), subject, life);
        assert_eq!(samples(&items).iter().map(|sample| sample.thread.0).collect::<Vec<_>>(), threads);
    }
    for subject in [Subject::Cpus("9".parse().unwrap()), Subject::Process(ProcessId(9))] {
        assert!(matches!(start(&mac(), &sampling::Request::default(), subject), Err(Failure::Error(_))));
    }
}

#[test]
fn modes_and_stacks_are_as_asked_and_what_is_not_is_noted() {
    let mut request = sampling::Request::new(["cpu-clock:u,task-clock:k"]).unwrap();
    (request.stacks, request.rate, request.switches) =
        (Some(Stacks::None), Some(Rate::Frequency(100_000)), true);
    let obtained = start(&mac(), &request, command()).unwrap().obtained().clone();
    assert_eq!((obtained.events[0].rate, obtained.switches), (Rate::Period(50_000), false));
    assert!(
        obtained.notes[0].text().contains("20,000")
            && obtained.notes.last().unwrap().text().contains("off the CPU")
    );
    let items = capture(&mac(), &request, command(), |state| {
        runs(state, MAIN, &[64, 96]);
        state.tick(MAIN, &[KERNEL, KERNEL + 4]);
        state.return_to_user(MAIN, &[64, 96], 0, false);
    });
    let shape = |sample: &&Sample| {
        (sample.event, sample.kernel_stack.len(), sample.user_stack.len(), sample.completeness)
    };
    let expected = [(0, 0, 1, Completeness::NotRecorded), (1, 1, 0, Completeness::NotRecorded)];
    assert_eq!(samples(&items).iter().map(shape).collect::<Vec<_>>(), expected);
}

#[test]
fn a_full_buffer_is_told_and_joins_no_wrong_stacks() {
    for limit in 20..40 {
        let sim = mac().with(|state| state.ktrace.capacity_limit = Some(limit));
        let items = capture(&sim, &sampling::Request::default(), command(), |state| {
            for index in 1..=20 {
                state.tick(MAIN, &[KERNEL + index]);
                state.return_to_user(MAIN, &[index; 6], 0, false);
            }
        });
        assert!(story(&items)[0] == "warning" && !samples(&items).is_empty());
        assert!(
            samples(&items).iter().all(|sample| sample.user_stack == [sample.kernel_stack[0] - KERNEL; 6])
        );
    }
}

#[test]
fn the_end_of_the_subject_is_told_and_repeated() {
    let sim = mac().with(|state| state.script.push_back(Box::new(|_| {})));
    let mut sampler = start(&sim, &sampling::Request::default(), command()).unwrap();
    let ends = [(); 3].map(|()| sampler.wait(Duration::MAX).unwrap().is_some());
    assert_eq!((ends, sampler.command()), ([false, true, true], Some(COMMAND)));
    drop(sampler);
    let mut sampler = start(&sim, &sampling::Request::default(), Subject::Process(OTHER_PROCESS)).unwrap();
    assert_eq!(sampler.wait(Duration::MAX).unwrap(), None);
    sim.state().process(OTHER_PROCESS).info.start_ticks += 1;
    assert_eq!(sampler.wait(Duration::MAX).unwrap(), Some(sampling::End::Process));
}

#[test]
fn refusals_have_their_causes() {
    assert_refused(&Sim::m1(), "", Cause::NotPermitted, "sudo");
    assert_refused(
        &mac().with(|state| state.ktrace.owner = Some(OTHER_PROCESS)),
        "",
        Cause::Busy,
        "Instruments",
    );
    assert_refused(
        &mac().with(|state| state.numbers.extend([("sysctl.proc_translated", 1)])),
        "",
        Cause::NotSupported,
        "Rosetta",
    );
    assert_refused(&mac(), "page-faults", Cause::NotSupported, "cannot sample page-faults");
    let sim = mac();
    let _first = start(&sim, &sampling::Request::default(), Subject::AllCpus).unwrap();
    assert!(
        start(&sim, &sampling::Request::default(), Subject::AllCpus).is_err()
            && sim.state().ktrace.is_sampling
    );
}

#[test]
fn the_timer_needs_no_pmu() {
    let sim = mac().with(|state| state.hypervisor = Some(crate::darwin::sim::Hypervisor::Refuses));
    let items = capture(&sim, &sampling::Request::default(), command(), |state| runs(state, MAIN, &[64]));
    assert_eq!(samples(&items).len(), 1);
}

#[cfg(feature = "kpep")]
#[test]
fn counters_sample_on_overflow_beside_the_timer() {
    let mut request = sampling::Request::new(["branches,cpu-clock,cycles"]).unwrap();
    request.rate = Some(Rate::Period(100_000));
    let items = capture(&mac(), &request, command(), |state| {
        state.cause_events(MAIN, 350_000, &[64]);
        runs(state, MAIN, &[96]);
    });
    let seen: Vec<_> =
        samples(&items).iter().map(|sample| (sample.event, sample.weight, sample.user_stack[0])).collect();
    let count = |wanted| seen.iter().filter(|sample| **sample == wanted).count();
    assert_eq!([(0, 100_000, 64), (1, 100_000, 96), (2, 100_000, 64)].map(count), [3, 1, 3]);

    for (rate, period, words) in
        [(Rate::Frequency(1000), 3_000_000, "cannot keep a frequency"), (Rate::Period(1), 10_000, "held to")]
    {
        let mut request = sampling::Request::new(["cycles"]).unwrap();
        request.rate = Some(rate);
        let obtained = start(&mac(), &request, command()).unwrap().obtained().clone();
        assert_eq!(
            (obtained.events[0].rate, obtained.events[0].scope.modes()),
            (Rate::Period(period), Some(crate::Modes::User))
        );
        assert!(
            obtained.notes[0].text().contains("user mode only") && obtained.notes[1].text().contains(words)
        );
    }
    assert_refused(&mac(), "INST_ALL INST_LDST", Cause::NotSupported, "INST_LDST does not fit");
    assert_refused(&mac(), "FIXED_CYCLES", Cause::NotSupported, "fixed counter");
    assert_refused(
        &mac().with(|state| state.kpc.forbidden.push(0x8d)),
        "cycles branches",
        Cause::NotPermitted,
        "branches is not on",
    );
}

fn requests() -> Vec<sampling::Request> {
    let events: &[&str] =
        if cfg!(feature = "kpep") { &["cpu-clock", "branches,cpu-clock"] } else { &["cpu-clock"] };
    events.iter().map(|events| sampling::Request::new([events]).unwrap()).collect()
}

#[test]
fn a_fatal_signal_stops_the_sampling() {
    for request in requests() {
        let sim = mac();
        let _sampler = start(&sim, &request, Subject::AllCpus).unwrap();
        let undo = sim.state().undo.unwrap();
        undo.apply(&sim);
        let kernel_frees = ["the flag", "signal handlers", "forced counters"];
        assert!(sim.leftovers().iter().all(|left| kernel_frees.contains(left)), "{:?}", sim.leftovers());
    }
}

#[test]
fn a_failure_at_any_call_leaves_the_machine_as_it_was() {
    for request in requests() {
        let attempt = |failure| {
            let (sim, mut items) = (mac().with(|state| state.failure = failure), Vec::new());
            let outcome = start(&sim, &request, command()).and_then(|mut sampler| {
                sim.state().load_image(MAIN, APP, 1, 0xa1, 0);
                runs(&mut sim.state(), MAIN, &[APP + 0x104]);
                sampler.wait(Duration::MAX)?;
                sampler.stop();
                Ok(sampler.drain(&mut items)?)
            });
            assert_eq!(sim.leftovers(), [""; 0], "{failure:?}");
            assert!(outcome.is_err() || samples(&items).len() == 1, "{failure:?}");
            let calls = sim.state().calls;
            (calls, outcome.is_err())
        };
        let (calls, _) = attempt(None);
        for errno in [Errno::EIO, Errno::EPERM] {
            assert!((1..=calls).filter(|call| attempt(Some((*call, errno))).1).count() > 10);
        }
    }
}
