//! A timeline in Chrome's Trace Event Format, which Perfetto opens.
//!
//! A system call is a slice on its thread, and any other event an instant. `sched:sched_switch` also fills
//! one track for each CPU with the threads that ran there.

use std::collections::BTreeMap;
use std::fmt::Write;

use cyclometer::{CpuId, ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::calls::Call;
use super::event::{Edge, KernelEvent};
use super::follower::Listener;
use super::names::error_name;
use super::value::{FieldValue, Fields, write_json_text, write_object};

/// The id of the made-up process that holds the CPUs' tracks, above any real one.
const CPUS: u32 = 0x7fff_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Track {
    process: u32,
    thread: u64,
}

impl Track {
    fn of_task(process: ProcessId, thread: Option<ThreadId>) -> Self {
        Self { process: process.0, thread: thread.map_or(process.0.into(), |thread| thread.0) }
    }
}

/// A thread on a CPU.
struct Stint {
    thread: i128,
    name: String,
    since: u64,
}

/// Writes the file piece by piece, so that a long trace need not fit in memory.
pub struct Timeline {
    text: String,
    tracks: BTreeMap<Track, String>,
    /// The fields at the entry of each thread's system call.
    arguments: FxHashMap<ThreadId, Fields>,
    running: FxHashMap<CpuId, Stint>,
    latest: u64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self {
            text: "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n".to_owned(),
            tracks: BTreeMap::new(),
            arguments: FxHashMap::default(),
            running: FxHashMap::default(),
            latest: 0,
        }
    }
}

impl Timeline {
    /// What has been written and not yet taken away.
    pub fn text(&mut self) -> &mut String {
        &mut self.text
    }

    /// Names the tracks, and closes the document.
    pub fn finish(&mut self) {
        let tracks = std::mem::take(&mut self.tracks);
        for (track, name) in tracks.iter().filter(|(_, name)| !name.is_empty()) {
            self.name("thread_name", *track, name, ",\n");
            if track.thread == u64::from(track.process) && track.process != CPUS {
                self.name("process_name", *track, name, ",\n");
            }
        }
        self.name("process_name", Track { process: CPUS, thread: CPUS.into() }, "CPUs", "\n]}\n");
    }

    fn name(&mut self, key: &str, Track { process, thread }: Track, name: &str, end: &str) {
        let _ = write!(
            self.text,
            r#"{{"ph": "M", "name": "{key}", "pid": {process}, "tid": {thread}, "args": {{"name": "#
        );
        write_json_text(&mut self.text, name);
        let _ = write!(self.text, "}}}}{end}");
    }

    fn note_track(&mut self, track: Track, name: Option<&str>) -> Track {
        let known = self.tracks.entry(track).or_default();
        if let Some(name) = name.filter(|name| name != known) {
            name.clone_into(known);
        }
        track
    }

    fn cpu_track(&mut self, cpu: Option<CpuId>) -> Track {
        let thread = u64::from(CPUS) + cpu.map_or(0, |cpu| u64::from(cpu.0) + 1);
        let name = cpu.map_or("any CPU".to_owned(), |cpu| format!("CPU {cpu}"));
        self.note_track(Track { process: CPUS, thread }, Some(&name))
    }

    /// An instant, unless it has a length. The format's unit is the microsecond.
    fn add(
        &mut self,
        track: Track,
        (category, name): (&str, &str),
        start: u64,
        length: Option<u64>,
        fields: &Fields,
    ) {
        let microseconds = |nanoseconds: u64| format!("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
        let out = &mut self.text;
        let _ = match length {
            Some(length) => write!(out, r#"{{"ph": "X", "dur": {}"#, microseconds(length)),
            None => write!(out, r#"{{"ph": "i", "s": "t""#),
        };
        let Track { process, thread } = track;
        let _ = write!(out, r#", "ts": {}, "pid": {process}, "tid": {thread}, "cat": "#, microseconds(start));
        write_json_text(out, category);
        out.push_str(r#", "name": "#);
        write_json_text(out, name);
        out.push_str(r#", "args": "#);
        write_object(out, fields, true);
        out.push_str("},\n");
    }

    /// A stint is drawn only if both of its switches were seen.
    fn switch(&mut self, cpu: CpuId, time: u64, fields: &Fields) -> Option<()> {
        let field = |name| fields.iter().find_map(|(own, value)| (own == name).then_some(value));
        let FieldValue::Text(name) = field("next_comm")? else { return None };
        let next = Stint { thread: field("next_pid")?.integer()?, name: name.clone(), since: time };
        let ended = self.running.insert(cpu, next)?;
        if ended.thread != 0 && ended.thread == field("prev_pid")?.integer()? {
            let (track, length) = (self.cpu_track(Some(cpu)), time.saturating_sub(ended.since));
            let fields = vec![("tid".to_owned(), field("prev_pid")?.clone())];
            self.add(track, ("running", &ended.name), ended.since, Some(length), &fields);
        }
        Some(())
    }
}

impl Listener for Timeline {
    fn event(&mut self, event: &KernelEvent<'_>) {
        self.latest = event.occurrence.time.map_or(self.latest, |time| time.0);
        match (event.edge, event.thread()) {
            (Some((Edge::Entry, _)), Some(thread)) => {
                return drop(self.arguments.insert(thread, event.fields()));
            }
            (Some(_), _) => return,
            (None, _) => {}
        }
        // The idle task is one thread by its id, and runs on all CPUs at once.
        let track = match event.process().filter(|process| process.0 != 0) {
            Some(process) => self.note_track(Track::of_task(process, event.thread()), event.thread_name()),
            None => self.cpu_track(event.cpu()),
        };
        let (fields, system) = (event.fields(), event.name().split(':').next().unwrap_or_default());
        self.add(track, (system, event.name()), self.latest, None, &fields);
        if let ("sched:sched_switch", Some(cpu)) = (event.name(), event.cpu()) {
            self.switch(cpu, self.latest, &fields);
        }
    }

    fn call<'a>(&mut self, call: &Call, thread_name: &dyn Fn() -> Option<&'a str>) {
        let track = self.note_track(Track::of_task(call.task.process, Some(call.task.thread)), thread_name());
        let mut fields = self.arguments.remove(&call.task.thread).unwrap_or_default();
        fields.push(("ret".to_owned(), call.result.map_or(FieldValue::Missing, FieldValue::Signed)));
        let error = call.result.and_then(error_name);
        fields.extend(error.map(|name| ("error".to_owned(), FieldValue::Text(name.into_owned()))));
        let start = call.start.or(call.end).map_or(self.latest, |time| time.0);
        self.add(track, ("syscall", &call.name.to_string()), start, call.nanoseconds(), &fields);
    }

    fn gap(&mut self, lost: u64) {
        self.running.clear();
        let (track, fields) =
            (self.cpu_track(None), vec![("records".to_owned(), FieldValue::Unsigned(lost))]);
        self.add(track, ("gap", "records were lost"), self.latest, None, &fields);
    }
}
