//! Names for events that a recording leaves unnamed, as perf's `util/evsel.c` makes them.

use super::Attr;
use super::abi::{flag, pmu};
use crate::bytes::Bytes;

/// By `config`.
pub(super) const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];

/// By `config`.
pub(super) const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];

/// The name of an event that means the same on every machine.
pub(super) fn generic(attr: &Attr) -> Option<String> {
    // The upper half of a hardware event's config chooses among the PMUs of a hybrid CPU.
    let config = attr.config as u32 as usize;
    let name = match attr.pmu {
        pmu::HARDWARE => HARDWARE.get(config)?.to_string(),
        pmu::SOFTWARE => SOFTWARE.get(config)?.to_string(),
        pmu::CACHE => {
            let cache =
                *["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"].get(config & 0xff)?;
            let operations =
                [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];
            format!("{cache}-{}", operations.get(config >> 8 & 0xff)?.get(config >> 16)?)
        }
        _ => return None,
    };
    Some(name + &modifiers(attr))
}

/// The name of last resort.
pub(super) fn numeric(attr: &Attr) -> String {
    match attr.pmu {
        pmu::TRACEPOINT => format!("tracepoint {}", attr.config),
        pmu::RAW => format!("raw {:#x}{}", attr.config, modifiers(attr)),
        pmu::BREAKPOINT => format!("breakpoint{}", modifiers(attr)),
        other => format!("event {:#x} of PMU {other}", attr.config),
    }
}

fn modifiers(attr: &Attr) -> String {
    let included = |modes: &[(u64, char)]| -> String {
        modes.iter().filter(|(excluded, _)| !attr.has(*excluded)).map(|(_, letter)| letter).collect()
    };
    let mut letters = String::new();
    let is_narrowed = attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER | flag::EXCLUDE_HV);
    if is_narrowed {
        letters +=
            &included(&[(flag::EXCLUDE_KERNEL, 'k'), (flag::EXCLUDE_USER, 'u'), (flag::EXCLUDE_HV, 'h')]);
    }
    letters += &"ppp"[..attr.precision()];
    // perf 6.1 shows these two where they differ from what its parser makes of the other letters.
    if attr.has(flag::EXCLUDE_HOST) || attr.has(flag::EXCLUDE_GUEST) == (is_narrowed || attr.precision() > 0)
    {
        letters += &included(&[(flag::EXCLUDE_HOST, 'H'), (flag::EXCLUDE_GUEST, 'G')]);
    }
    if letters.is_empty() { letters } else { format!(":{letters}") }
}

/// Calls `found` with the id, name and format of each tracepoint that tracing data describes. The layout is that of
/// perf's `util/trace-event-info.c`.
pub(super) fn tracepoints(data: &[u8], mut found: impl FnMut(u64, String, &str)) -> Option<()> {
    fn file<'a>(data: &mut Bytes<'a>) -> Option<&'a [u8]> {
        let size = data.u64()?;
        data.take(size)
    }
    let mut data = Bytes(data.strip_prefix(b"\x17\x08\x44tracing")?);
    let (_version, _order_and_sizes) = (data.terminated()?, data.take(6)?);
    for _header in 0..2 {
        data.terminated()?;
        file(&mut data)?;
    }
    let mut system = |name: &str, data: &mut Bytes<'_>| {
        for _ in 0..data.u32()? {
            let format = String::from_utf8_lossy(file(data)?);
            let value = |key| format.lines().find_map(|line| line.strip_prefix(key));
            found(value("ID: ")?.parse().ok()?, format!("{name:.256}:{}", value("name: ")?), &format);
        }
        Some(())
    };
    system("ftrace", &mut data)?;
    for _ in 0..data.u32()? {
        system(&data.terminated()?, &mut data)?;
    }
    Some(())
}
