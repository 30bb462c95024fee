//! Recordings, through to each report on them.

use std::hint::black_box;
use std::io::Cursor;
use std::path::Path;

use cyclometer_profile::engine::apple::xctrace::contents::Run;
use cyclometer_profile::engine::apple::xctrace::{summaries, totals};
use cyclometer_profile::engine::etw::etl;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::Sink;
use cyclometer_profile::engine::spe::{Midr, operations};
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::trace::{Format, Listener, Trace};
use cyclometer_profile::engine::view::{Inlined, NamedProfile};
use cyclometer_profile::engine::{input, perf};
use cyclometer_profile::{HotBranches, Hotspots, KernelEvent, MemoryAccesses, Unreadable, branches, memory};

use crate::accepted;

type Read<'a> = &'a dyn Fn(&mut dyn Sink) -> Result<(), Unreadable>;

/// A perf.data, or the format of a tracepoint with a record after a NUL.
pub fn perf(bytes: &[u8]) {
    if bytes.starts_with(b"name:") {
        let (text, record) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        black_box(Format::parse(&String::from_utf8_lossy(text), 8).map(|format| format.decode(record)));
        return;
    }
    let file: Read = &|sink| perf::read(&mut Cursor::new(bytes), sink);
    // Each report reads the file again, so an input gets just one.
    match bytes.len() % 5 {
        0 => hotspots(&|sink| perf::Reader::default().read_stream(&mut &bytes[..], sink)),
        1 => accesses(file),
        2 => branches(file),
        3 => kernel_events(file),
        _ => hotspots(file),
    }
}

/// Bare packets, or a perf.data that holds some.
pub fn spe(bytes: &[u8]) {
    if perf::recognises(bytes) {
        let file: Read = &|sink| perf::read(&mut Cursor::new(bytes), sink);
        accesses(file);
        return branches(file);
    }
    let whole: Vec<_> = operations(bytes).collect();
    let start: Vec<_> = operations(&bytes[..bytes.len() / 2]).collect();
    assert!(whole.starts_with(&start));
    for operation in whole {
        for core in [0x413f_d0c1, 0xc00f_ac40, 0x480f_d060, 0] {
            assert!(operation.access(Some(Midr(core))).is_none() || operation.branch().is_none());
        }
    }
}

pub fn etl(bytes: &[u8]) {
    let file: Read = &|sink| etl::read(&mut Cursor::new(bytes), sink);
    match bytes.len() % 3 {
        0 => hotspots(file),
        1 => branches(file),
        _ => kernel_events(file),
    }
}

/// xctrace's exports, `sample`'s reports and folded stacks, in any encoding and perhaps gzipped.
pub fn text(bytes: &[u8]) {
    std::fs::write("recording", bytes).unwrap();
    hotspots(&|sink| input::read(Path::new("recording"), sink, &mut |_| {}));
    match bytes.len() % 8 {
        0 => _ = accepted(summaries::allocations(&mut &bytes[..])),
        1 => _ = accepted(summaries::leaks(&mut &bytes[..])),
        2 => _ = accepted(summaries::operations(&mut &bytes[..], None)),
        3 | 4 => {
            for run in Run::read_all(&mut &bytes[..]).iter().take(2) {
                accepted(totals::read(&mut &bytes[..], run));
            }
        }
        _ => {}
    }
}

fn hotspots(read: Read) {
    let mut summer = Summer::new();
    if accepted(read(&mut summer)).is_some() {
        black_box(Hotspots::of(without_files(summer.finish())).to_string());
    }
}

fn accesses(read: Read) {
    let mut collector = memory::Collector::default();
    if accepted(read(&mut collector)).is_some() {
        let (profile, collected) = collector.finish(&Search::default());
        let report = MemoryAccesses::of(&named(profile), &collected, &Default::default());
        black_box(accepted(report).map(|report| report.to_string()));
    }
}

fn branches(read: Read) {
    let mut collector = branches::Collector::default();
    if accepted(read(&mut collector)).is_some() {
        let (profile, collected) = collector.finish();
        let report = HotBranches::of(&named(profile), &collected, None, &[]);
        black_box(accepted(report).map(|report| report.to_string()));
    }
}

fn kernel_events(read: Read) {
    struct Decoding;
    impl Listener for Decoding {
        fn event(&mut self, event: &KernelEvent<'_>) {
            black_box(event.fields());
        }
    }
    let mut trace = Trace::new(Decoding, &[]);
    if accepted(read(&mut trace)).is_some() {
        black_box(trace.finish().1.to_string());
    }
}

fn named(profile: Profile) -> NamedProfile {
    NamedProfile::new(without_files(profile), Search::default(), Inlined::default(), &mut || {})
}

/// Reading this machine's binaries would take most of the time, and differ from one machine to the next.
fn without_files(mut profile: Profile) -> Profile {
    for module in &mut profile.modules {
        module.path = module.path.replace(['/', '\\'], "_");
    }
    profile
}
