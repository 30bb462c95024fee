//! Tracing: what is opened, and each gate's own message. The tracefs here is synthetic.

use std::process::Command;

use super::{Backend, Linux, Sim};
use crate::linux::Errno;
use crate::linux::machine::MOUNTS;
use crate::linux::sampling::record::word;
use crate::sampling::{Failure, Format, Obtained, Rate, Request, Subject};
use crate::{Feature, Status};

const EVENTS: &str = "/sys/kernel/tracing/events";
const TRACEPOINTS: [&str; 4] =
    ["sched/sched_switch", "sched/sched_waking", "raw_syscalls/sys_enter", "syscalls/sys_enter_read"];

fn with_tracefs() -> Sim {
    Sim::x86().with(|state| {
        state.write(MOUNTS, "nodev /sys/kernel/tracing tracefs rw 0 0");
        for (id, event) in TRACEPOINTS.iter().enumerate() {
            state.write(&format!("{EVENTS}/{event}/id"), &id.to_string());
            state.write(&format!("{EVENTS}/{event}/format"), &format!("the format of {event}"));
        }
    })
}

fn as_user(paranoid: i32) -> Sim {
    with_tracefs().with(|state| {
        state.set_paranoid(paranoid);
        (state.sampling.guards_fields, state.sampling.system_calls) = (paranoid > -1, vec![2, 3]);
    })
}

fn trace(sim: &Sim, events: &str) -> Result<Obtained, Failure> {
    let request = Request { buffer_bytes: Some(4096), ..Request::tracing([events]).unwrap() };
    let sampler = Linux(sim.clone()).sample(&request, Subject::Command(Box::new(Command::new("program"))));
    let obtained = sampler.map(|sampler| sampler.obtained().clone());
    assert_eq!(sim.state().resources, 0);
    obtained
}

#[track_caller]
fn assert_refused(sim: &Sim, events: &str, words: &[&str]) {
    let message = trace(sim, events).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn each_tracepoint_is_opened_once_for_every_occurrence_and_comes_with_its_format() {
    const PERIOD_AND_RAW: u64 = 1 << 8 | 1 << 10;
    let obtained = trace(&with_tracefs(), "sched:*,sched:sched_switch").unwrap();
    let Format::Perf(layouts) = &obtained.format else { panic!("Linux gives perf's records") };
    assert_eq!((layouts.len(), &obtained.notes), (2, &Vec::new()));
    for (layout, event) in layouts.iter().zip(TRACEPOINTS) {
        assert_eq!((word(&layout.attr, 16), word(&layout.attr, 24) & PERIOD_AND_RAW), (1, PERIOD_AND_RAW));
        assert_eq!(layout.tracepoint_format, Some(format!("the format of {event}\n")));
    }
}

#[test]
fn each_obstacle_has_its_own_message_and_remedy() {
    assert_refused(&Sim::x86(), "sched:sched_switch", &["tracefs is not mounted", "mount -t tracefs"]);
    let closed = with_tracefs().with(|state| drop(state.files.insert(EVENTS.into(), Err(Errno::EACCES))));
    assert_refused(&closed, "sched:sched_switch", &["permissions of tracefs", "remount"]);
    assert_refused(&with_tracefs(), "sched:sched_swatch", &["unknown tracepoint", "sched:sched_switch"]);
    assert_refused(&with_tracefs(), "cycles", &["not a tracepoint", "SYSTEM:EVENT"]);
}

#[test]
fn the_remedy_names_the_level_that_is_enough() {
    for level in [2, 1, 0] {
        assert_refused(&as_user(level), "sched:*", &["sched:sched_switch and 1 more", "paranoid=-1"]);
    }
    assert_refused(&as_user(2), "raw_syscalls:sys_enter", &["paranoid=1"]);
    for (level, events) in [(-1, "sched:*"), (1, "raw_syscalls:sys_enter"), (2, "syscalls:sys_enter_read")] {
        assert_eq!(trace(&as_user(level), events).unwrap().notes, []);
    }
}

#[test]
fn a_refused_tracepoint_narrows_the_trace_and_leaves_a_note() {
    let obtained = trace(&as_user(1), "*:*").unwrap();
    assert_eq!((obtained.events.len(), obtained.notes.len()), (2, 1));
    assert!(obtained.notes[0].text().starts_with("cannot trace sched:sched_switch and 1 more"));
}

#[test]
fn the_survey_says_whose_fields_can_be_read() {
    let status = |level| Linux(as_user(level)).survey().status(Feature::EventTracing).unwrap().clone();
    assert_eq!(status(-1), Status::Yes);
    assert!(matches!(status(1), Status::Limited(reason) if reason.text().contains("needs -1")));
}

#[test]
fn each_hit_of_a_tracepoint_is_sampled_unless_a_rate_is_given() {
    let rates = |rate| {
        let request = Request { rate, ..super::sampling::request(&["sched:sched_waking,page-faults"]) };
        let command = Subject::Command(Box::new(Command::new("program")));
        let sampler = Linux(with_tracefs()).sample(&request, command).unwrap();
        sampler.obtained().events.iter().map(|event| event.rate).collect::<Vec<_>>()
    };
    assert_eq!(rates(None), [Rate::Period(1), Rate::default()]);
    assert_eq!(rates(Some(Rate::default())), [Rate::default(); 2]);
}
