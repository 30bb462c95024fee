//! The kernel's events in a real trace, against TraceEvent's own output.

use std::collections::BTreeMap;

use super::recorded::{baseline, listed, recording};
use super::*;
use crate::trace::{FieldValue, Fields, KernelEvent, Listener, Trace};

/// The first event of each name, with its process and its thread's name.
#[derive(Default)]
struct Firsts(BTreeMap<String, (Fields, Option<u32>, Option<String>)>);

impl Listener for Firsts {
    fn event(&mut self, event: &KernelEvent<'_>) {
        if !self.0.contains_key(event.name()) {
            let first =
                (event.fields(), event.process().map(|id| id.0), event.thread_name().map(String::from));
            self.0.insert(event.name().to_owned(), first);
        }
    }
}

/// TraceEvent groups digits, and cuts long text.
fn agrees(ours: &FieldValue, theirs: &str) -> bool {
    match (ours, theirs.strip_prefix("0x"), theirs.strip_suffix("...")) {
        (FieldValue::Text(text), _, Some(start)) => text.starts_with(start),
        (FieldValue::Text(text), _, None) => text == theirs,
        (_, Some(digits), _) => ours.integer() == i128::from_str_radix(digits, 16).ok(),
        _ => ours.integer() == theirs.replace(',', "").parse().ok(),
    }
}

#[test]
fn kernel_events_have_trace_event_s_counts_and_fields() {
    let Some(bytes) = recording() else { return };
    let mut trace = Trace::new(Firsts::default(), &[]);
    etl::read(&mut Cursor::new(bytes), &mut trace).unwrap();
    let ((Firsts(firsts), summary), baseline) = (trace.finish(), baseline());
    for (name, keys) in [
        ("DiskIO:Read", "DiskNumber TransferSize ByteOffset Irp FileKey"),
        ("DiskIO:Write", "TransferSize ByteOffset"),
        ("DiskIO:ReadInit", "Irp"),
        ("Memory:HardFault", "ReadOffset VirtualAddress FileKey ByteCount"),
        ("Process:Start", "ImageFileName CommandLine ExitStatus SessionId ParentId"),
        ("Process:PerfCtr", "PeakVirtualSize PeakWorkingSetSize PeakPagefileUsage"),
        ("Thread:Start", "StackBase StackLimit Win32StartAddr"),
        ("Image:DCStart", "ImageBase ImageSize ImageChecksum"),
        ("TcpIp:SendIPV6", "size daddr saddr dport sport"),
        ("UdpIp:Send", "size daddr saddr dport sport"),
    ] {
        let their_name = format!("Windows Kernel/{}", name.replace(':', "/"));
        let count = summary.events.iter().find(|(own, _)| own == name).unwrap().1.exact_count().unwrap();
        assert!(
            baseline.lines().any(|line| line == format!("COUNT {their_name}:{count}")),
            "{name}: {count}"
        );

        let (theirs, (fields, process, program)) = (&listed(&baseline, &their_name)[0], &firsts[name]);
        assert_eq!(process.unwrap().to_string(), theirs["PID"], "{name}");
        assert!(program.as_ref().unwrap().starts_with(theirs["PName"]), "{name}: {program:?}");
        for key in keys.split(' ') {
            let (_, ours) = fields.iter().find(|(own, _)| own == key).unwrap();
            let theirs = theirs[&*key.replace("Id", "ID")];
            assert!(agrees(ours, theirs), "{key} of {name}: {ours} is not {theirs}");
        }
    }
}
