//! Pairing, totals and the timeline, on synthetic streams.

use cyclometer::{CpuId, ProcessId, ThreadId};
use serde_json::{Value, json};

use super::*;
use crate::module::{Evidence, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::{Loss, Mapping, Record, Sink, Task, Timestamp};

const READ: i64 = 0;
const WRITE: i64 = 1;
const SIGRETURN: i64 = 15;
const CLONE: i64 = 56;
const EXECVE: i64 = 59;
const EXIT_GROUP: i64 = 231;

const MAIN: Task = Task { process: ProcessId(7), thread: ThreadId(7) };
const WORKER: Task = Task { process: ProcessId(7), thread: ThreadId(8) };

/// An x86-64 kernel, whose clock moves by 10 ns at each event.
struct Kernel {
    trace: Trace<Timeline>,
    kinds: Vec<KindId>,
    now: u64,
}

impl Kernel {
    fn tracing(names: &[&str]) -> Self {
        let mut trace = Trace::new(Timeline::default(), &[]);
        trace.set_machine("x86_64");
        let mut declare = |name: &&str| {
            let number = if name.starts_with("raw") { "id" } else { "__syscall_nr" };
            let text =
                format!("name: e\nfield:long {number}; offset:0; size:8;\nfield:long ret; offset:8; size:8;");
            trace.declare(Kind {
                name: (*name).to_owned(),
                format: Format::parse(&text, 8),
                is_thinned: false,
            })
        };
        Self { kinds: names.iter().filter_map(&mut declare).collect(), trace, now: 0 }
    }

    fn new() -> Self {
        Self::tracing(&ALL_SYSTEM_CALLS)
    }

    fn pass(&mut self, kind: usize, task: Task, payload: Payload<'_>) -> &mut Self {
        self.now += 10;
        let (process, thread, time) = (Some(task.process), Some(task.thread), Some(Timestamp(self.now)));
        self.trace.receive(&Occurrence {
            kind: self.kinds[kind],
            process,
            thread,
            time,
            cpu: Some(CpuId(0)),
            payload,
        });
        self
    }

    fn fire(&mut self, kind: usize, task: Task, words: [i64; 2]) -> &mut Self {
        self.pass(kind, task, Payload::Raw(words.map(i64::to_le_bytes).as_flattened()))
    }

    fn enter(&mut self, task: Task, number: i64) -> &mut Self {
        self.fire(0, task, [number, 0])
    }

    fn exit(&mut self, task: Task, number: i64, result: i64) -> &mut Self {
        self.fire(1, task, [number, result])
    }

    fn tell(&mut self, record: Record) -> &mut Self {
        self.trace.take(record);
        self
    }

    /// Each call's name, count, errors and time.
    fn totals(self) -> (Value, TraceSummary) {
        let summary = self.trace.finish().1;
        let number = |value: &cyclometer::Value| value.amount().map(|amount| amount.as_f64() as u64);
        let row = |call: &SystemCallTotals| {
            (call.name.clone(), json!([number(&call.calls), number(&call.errors), number(&call.time)]))
        };
        (summary.system_calls.iter().flatten().map(row).collect(), summary)
    }

    fn timeline(self) -> Vec<Value> {
        let mut timeline = self.trace.finish().0;
        timeline.finish();
        serde_json::from_str::<Value>(timeline.text()).unwrap()["traceEvents"].as_array().unwrap().clone()
    }
}

#[test]
fn calls_count_when_they_return_and_threads_do_not_mix() {
    let mut kernel = Kernel::new();
    kernel.exit(MAIN, EXECVE, 0).enter(MAIN, CLONE).tell(Record::Fork { parent: MAIN, child: WORKER });
    kernel.exit(WORKER, CLONE, 0).exit(MAIN, CLONE, 8);
    kernel.enter(WORKER, READ).enter(MAIN, WRITE).exit(MAIN, WRITE, -32).exit(WORKER, READ, -4096);
    kernel.enter(MAIN, SIGRETURN).exit(MAIN, -1, 0);
    kernel.enter(WORKER, READ).enter(MAIN, EXIT_GROUP).exit(WORKER, READ, -512).tell(Record::Exit(MAIN));
    let (totals, summary) = kernel.totals();
    let expected = json!({
        "execve": [1, 0, null], "clone": [1, 0, 20], "read": [1, 0, 30], "write": [1, 1, 10], "rt_sigreturn": [1, 0, 10],
    });
    assert_eq!(totals, expected);
    let table = "\
syscall       calls  errors   time   mean  longest
read              1          30 ns  30 ns    30 ns
clone             1          20 ns  20 ns    20 ns
rt_sigreturn      1          10 ns  10 ns    10 ns
write             1       1  10 ns  10 ns    10 ns       EPIPE 1
execve            1           –                     [1]
total             5       1

never returned: exit_group 1, read 1

[1] a call whose entry was not seen has no time, such as the execve that starts a command
";
    assert_eq!(summary.to_string(), table);
}

#[test]
fn a_return_from_a_signal_handler_may_bear_any_number() {
    let mut kernel = Kernel::new();
    kernel.enter(MAIN, SIGRETURN).exit(MAIN, WRITE, 0);
    assert_eq!(kernel.totals().0, json!({"rt_sigreturn": [1, 0, 10]}));
}

#[test]
fn an_exec_may_return_on_another_thread_or_never() {
    let mut kernel = Kernel::new();
    kernel.enter(WORKER, EXECVE).tell(Record::Exit(MAIN)).exit(MAIN, EXECVE, 0);
    let (totals, summary) = kernel.totals();
    assert_eq!((totals, summary.notes.len()), (json!({"execve": [1, 0, 10]}), 0));

    let mut kernel = Kernel::new();
    kernel.enter(MAIN, EXECVE).tell(Record::Exit(MAIN));
    assert!(kernel.totals().1.notes[0].text().contains("set-ID"));
}

#[test]
fn a_loss_makes_estimates_and_no_call_is_timed_across_it() {
    let mut kernel = Kernel::new();
    kernel.enter(MAIN, READ).exit(MAIN, READ, 1);
    kernel.enter(MAIN, READ).tell(Record::Loss(Loss::Dropped(1200))).exit(MAIN, READ, 1);
    let (totals, summary) = kernel.totals();
    assert_eq!((totals, summary.lost), (json!({"read": [2, 0, 10]}), 1200));
    assert_eq!(summary.system_call("read").unwrap().calls.quality(), "estimated");
    assert!(["≈2", "1,200 records were lost"].iter().all(|text| summary.to_string().contains(text)));
}

#[test]
fn a_32_bit_program_s_numbers_get_no_64_bit_names() {
    let module = Module {
        path: "[vdso]".into(),
        kind: ModuleKind::Vdso,
        build_id: None,
        evidence: Evidence::default(),
    };
    let (start, offset) = (VirtualAddress(0xf7f0_0000), RelativeAddress(0));
    let mut kernel = Kernel::new();
    kernel.enter(MAIN, EXECVE).tell(Record::Exec(MAIN.process));
    kernel.tell(Record::Map(Mapping { process: Some(MAIN.process), start, length: 4096, offset, module }));
    kernel.exit(MAIN, 11, 0).enter(MAIN, 4).exit(MAIN, 4, 1);
    assert_eq!(kernel.totals().0, json!({"execve": [1, 0, 10], "syscall32_4": [1, 0, 10]}));
}

#[test]
fn calls_are_paired_once_and_only_with_both_ends() {
    let read = ["syscalls:sys_enter_read", "syscalls:sys_exit_read"];
    for names in [&read[..], &[read, ALL_SYSTEM_CALLS].concat()] {
        let mut kernel = Kernel::tracing(names);
        for kind in (0..names.len()).step_by(2).chain((1..names.len()).step_by(2)) {
            kernel.fire(kind, MAIN, [READ, 0]);
        }
        assert_eq!(kernel.totals().0["read"][0], 1);
    }
    let mut kernel = Kernel::tracing(&read[..1]);
    kernel.enter(MAIN, READ);
    let summary = kernel.totals().1;
    assert!(summary.system_calls.is_none() && summary.events[0].1.exact_count() == Some(1));
}

#[test]
fn a_tracepoint_that_cannot_have_been_seen_is_not_counted_as_0() {
    for (has_exits, quality) in [(false, "exact"), (true, "unavailable")] {
        let mut kernel = Kernel::tracing(&["sched:sched_process_exit"]);
        if has_exits {
            kernel.tell(Record::Exit(MAIN));
        }
        assert_eq!(kernel.totals().1.events[0].1.quality(), quality);
    }
}

#[test]
fn the_timeline_has_calls_as_slices_and_a_track_for_each_cpu() {
    let mut kernel = Kernel::tracing(&[ALL_SYSTEM_CALLS[0], ALL_SYSTEM_CALLS[1], "sched:sched_switch"]);
    kernel.tell(Record::Name(MAIN, "a\"b".into())).enter(MAIN, READ);
    for (previous, next) in [(7, 9), (9, 7), (5, 7)] {
        let fields = [("prev_pid", FieldValue::Signed(previous)), ("next_pid", FieldValue::Signed(next))];
        let fields = fields.into_iter().chain([("next_comm", FieldValue::Text(format!("thread {next}")))]);
        kernel.pass(
            2,
            MAIN,
            Payload::Decoded(&fields.map(|(name, value)| (name.to_owned(), value)).collect()),
        );
    }
    kernel.exit(MAIN, READ, -11);
    let events = kernel.timeline();
    let of_phase = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
    let slices: Value =
        of_phase("X").map(|slice| json!([slice["name"], slice["ts"], slice["dur"]])).collect();
    assert_eq!(slices, json!([["thread 9", 0.02, 0.01], ["read", 0.01, 0.04]]));
    assert_eq!(of_phase("i").count(), 3);
    let names: Value = of_phase("M").map(|name| name["args"]["name"].clone()).collect();
    assert_eq!(names, json!(["a\"b", "a\"b", "CPU 0", "CPUs"]));
}
