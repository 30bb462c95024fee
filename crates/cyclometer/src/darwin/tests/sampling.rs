//! Another process's configurable counters, through kperf; and failures at every call.

use super::*;
use crate::darwin::sampler::{Birth, Sampler};
use crate::darwin::sim::{OTHER_PROCESS, count_of};
use crate::darwin::{Classes, DarwinSys, Errno, TraceRecord};
use crate::{Amount, Value};

fn lasting(instructions: u64) -> impl FnOnce(&mut State) {
    move |state| state.run(COMMAND, COMMAND_THREAD, 0, instructions)
}

#[test]
fn a_command_s_samples_are_scaled_and_labelled() {
    let sim = Sim::m1().as_root();
    let readings = run_command(&sim, "branches,instructions", |state| {
        assert_eq!(state.ktrace.period_ticks[&0], 24_000);
        state.run(COMMAND, COMMAND_THREAD, 0, 2_500_000);
        state.run(COMMAND, ThreadId(301), 1, 1_500_000);
        state.run(OTHER_PROCESS, ThreadId(201), 0, 9_000_000);
    });
    let readings = readings.unwrap();
    assert_estimate(&readings[0], count_of(0x8d, 4_000_000) as f64, "sampled");
    assert_eq!((readings[0].source(), readings[0].coverage()), ("kperf samples", Some(0.75)));
    assert_eq!(readings[1].value.exact_count(), Some(4_000_000));
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn a_command_too_short_to_sample_still_has_its_totals() {
    let readings = run_command(&Sim::m1().as_root(), "branches,instructions", lasting(900_000)).unwrap();
    assert_missing(&readings[0], Cause::NotCounted, "too briefly");
    assert_eq!(readings[1].value.exact_count(), Some(900_000));
}

#[test]
fn a_running_process_counts_from_each_thread_s_first_real_sample() {
    let readings =
        measure(&Sim::m1().as_root(), &request("branches", Target::Process(OTHER_PROCESS)), |state| {
            state.run(OTHER_PROCESS, ThreadId(200), 0, 8_000_000);
        });
    // The first sample is zeros, since the thread has no buffer yet, and the second is the baseline.
    assert_eq!(readings[0].coverage(), Some(0.75));
    assert_estimate(&readings[0], count_of(0x8d, 8_000_000) as f64, "sampled");
}

/// The other process's thread is on a CPU, and the buffer holds ten samples.
fn busy_with_a_small_buffer() -> Sim {
    Sim::m1().as_root().with(|state| {
        state.ktrace.capacity_limit = Some(30);
        state.process(OTHER_PROCESS).threads.get_mut(&ThreadId(200)).unwrap().is_running = true;
    })
}

#[test]
fn a_baseline_taken_at_opening_outlasts_a_wrapped_buffer() {
    let branches = request("branches", Target::Process(OTHER_PROCESS));
    let readings = measure(&busy_with_a_small_buffer(), &branches, |state| {
        state.run(OTHER_PROCESS, ThreadId(200), 0, 200_000_000);
    });
    assert_eq!(readings[0].coverage(), Some(1.0));
    assert_estimate(&readings[0], count_of(0x8d, 200_000_000) as f64, "sampled");
}

#[test]
fn a_wrapped_buffer_is_blamed_only_in_its_own_window_and_polling_prevents_it() {
    let sim = busy_with_a_small_buffer();
    let mut session = open(&sim, &request("branches", Target::Process(OTHER_PROCESS))).unwrap();
    let run = |thread, instructions| sim.state().run(OTHER_PROCESS, ThreadId(thread), 0, instructions);
    assert_missing(&window(&mut session, || run(201, 200_000_000))[0], Cause::NotCounted, "overwritten");
    assert_missing(&window(&mut session, || run(201, 1_000))[0], Cause::NotCounted, "too briefly");

    let (mut start, mut end) = (session.blank(), session.blank());
    session.read(Edge::Opening, &mut start);
    for _ in 0..40 {
        run(202, 5_000_000);
        assert!(!session.target_has_exited());
    }
    session.read(Edge::Closing, &mut end);
    assert_eq!(session.readings(&start, &end)[0].coverage(), Some(0.995));
}

#[test]
fn a_fatal_signal_puts_back_what_the_kernel_would_not() {
    for target in [Target::Thread, Target::AllCpus, Target::Process(OTHER_PROCESS)] {
        let sim = Sim::m1()
            .as_root()
            .with(|state| (state.kpc.counting, state.kpc.config[4]) = (Classes::FIXED, 0x2_0002));
        let found = sim.state().kpc.config;
        let _session = open(&sim, &request("branches", target)).unwrap();
        let undo = sim.state().undo.unwrap();
        undo.apply(&sim);
        let state = sim.state();
        let kpc = &state.kpc;
        assert_eq!((kpc.counting, kpc.thread_counting, kpc.config), (Classes::FIXED, Classes(0), found));
        assert!(!state.ktrace.is_sampling && state.ktrace.buffer.is_none());
    }
}

#[test]
fn the_buffer_is_drained_while_the_command_runs() {
    let sim = Sim::m1().as_root().with(|state| state.ktrace.capacity_limit = Some(7));
    for thread in 301..305 {
        sim.state()
            .script
            .push_back(Box::new(move |state| state.run(COMMAND, ThreadId(thread), 0, 5_000_000)));
    }
    assert_eq!(run_command(&sim, "branches", |_| {}).unwrap()[0].coverage(), Some(1.0));
}

#[test]
fn samples_are_pieced_together_by_thread_and_broken_ones_dropped() {
    let sim = Sim::m1().as_root();
    let mut sampler = Sampler::start(&sim, sim.timebase(), COMMAND, Birth::AfterClaim, 10).unwrap();
    let record = |(thread, position, count)| {
        let mut record = TraceRecord::default();
        (record.thread, record.debug_id, record.arguments) =
            (thread, TraceRecord::THREAD_COUNTERS | position, [count; 4]);
        record
    };
    let interleaved = [(1, 1, 10), (2, 1, 100), (1, 0, 20), (2, 0, 200), (2, 2, 300), (1, 2, 30)];
    let broken = [(1, 0, 7), (1, 2, 7), (2, 1, 7), (2, 2, 7), (2, 2, 7)];
    sim.state().ktrace.buffer.as_mut().unwrap().extend(interleaved.into_iter().chain(broken).map(record));
    assert_eq!([0, 4, 9].map(|index| sampler.drain().unwrap()[index]), [110, 220, 330]);
}

#[test]
fn a_live_owner_of_the_trace_is_left_alone_and_a_dead_one_replaced() {
    let tracing = |owner| {
        Sim::m1().as_root().with(|state| {
            (state.ktrace.owner, state.ktrace.is_sampling, state.ktrace.action_count) = (owner, true, 32)
        })
    };
    let sim = tracing(Some(OTHER_PROCESS));
    assert_missing(
        &run_command(&sim, "branches", lasting(3_000_000)).unwrap()[0],
        Cause::Busy,
        "trace buffer",
    );
    assert_eq!(sim.leftovers(), ["sampling"]);
    let readings = run_command(&tracing(None), "branches", lasting(3_000_000)).unwrap();
    assert_estimate(&readings[0], count_of(0x8d, 3_000_000) as f64, "sampled");
}

#[test]
fn the_pmu_is_free_as_soon_as_the_command_has_ended() {
    let sim = Sim::m1().as_root();
    let mut session = open(&sim, &request("branches", Target::Command)).unwrap();
    session.launch(Command::new("simulated"), &mut session.blank()).unwrap();
    assert_eq!(sim.state().kpc.thread_counting, Classes::BOTH);
    assert!(session.wait(None).unwrap().is_some());
    assert_eq!(sim.leftovers(), [""; 0]);
}

#[test]
fn a_failure_at_any_call_leaves_nothing_claimed_and_no_wrong_count() {
    const EVENTS: &str = "instructions,branches,branch-misses";
    fn windowed(sim: &Sim, target: Target) -> Result<Readings, Error> {
        let work = || sim.state().run(OTHER_PROCESS, ThreadId(201), 1, 4_000_000);
        Ok(window(&mut open(sim, &request(EVENTS, target))?, work))
    }
    type Scenario = fn(&Sim) -> Result<Readings, Error>;
    let scenarios: [Scenario; 4] = [
        |sim| Ok(window(&mut open(sim, &request(EVENTS, Target::Thread))?, || sim.work(4_000_000))),
        |sim| windowed(sim, Target::Cpus("1".parse()?)),
        |sim| windowed(sim, Target::Process(OTHER_PROCESS)),
        |sim| run_command(sim, EVENTS, lasting(4_000_000)),
    ];
    let machine = || Sim::m1().as_root().with(|state| state.kpc.forbidden = vec![0xcb]);
    for (number, scenario) in scenarios.into_iter().enumerate() {
        let healthy = machine();
        let expected = scenario(&healthy).unwrap();
        assert_eq!(expected[0].value, Value::Exact(Amount::Count(4_000_000)));
        assert!(expected[1].value.amount().is_some());
        let calls = healthy.state().calls;
        for failure in
            (1..=calls).flat_map(|call| [Errno::EIO, Errno::EPERM, Errno::EBUSY].map(|errno| (call, errno)))
        {
            let sim = machine().with(|state| state.failure = Some(failure));
            let readings = scenario(&sim).unwrap_or_default();
            assert_eq!(sim.leftovers(), [""; 0], "scenario {number}, {failure:?}");
            for (reading, expected) in
                readings.iter().zip(&expected).filter(|(reading, _)| reading.value.quality() == "exact")
            {
                assert_eq!(reading.value, expected.value, "scenario {number}, {failure:?}, {}", reading.name);
            }
        }
    }
}
