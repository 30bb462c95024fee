//! The calls that only a trace makes, which no other test reaches where there is no ETW.

use std::sync::{Arc, Mutex};

use windows_sys::Win32::System::Diagnostics::Etw::{
    EVENT_HEADER_EXTENDED_DATA_ITEM, EVENT_RECORD, ThreadGuid,
};

use super::{machine, process, tracing};
use crate::ThreadId;
use crate::windows::{Affinity, Priority, Record, RecordSink, Win32Error, abi};

#[derive(Default)]
struct Seen(Mutex<Vec<String>>);

impl RecordSink for Seen {
    fn begin(&self, _: ThreadId) {}

    fn take(&self, record: &Record<'_>) {
        assert_eq!(record.provider, abi::THREAD_PROVIDER);
        let Record { opcode, flags, processor, time, payload, counters, .. } = record;
        self.0
            .lock()
            .unwrap()
            .push(format!("{opcode} {flags:x} {processor} {} {payload:?} {counters:?}", time.0));
    }
}

#[test]
fn a_record_is_delivered_with_its_counters_and_no_other_item() {
    const STACK_TRACE: u16 = 6;
    const COUNTERS: u16 = 8;
    let seen = Arc::new(Seen::default());
    let sink: Arc<dyn RecordSink> = seen.clone();
    let item = |kind, data: &'static [u8]| EVENT_HEADER_EXTENDED_DATA_ITEM {
        ExtType: kind,
        DataSize: data.len() as u16,
        DataPtr: data.as_ptr() as u64,
        ..Default::default()
    };
    let (mut items, mut payload) = ([item(STACK_TRACE, &[9, 9]), item(COUNTERS, &[4, 5])], [1_u8, 2, 3]);

    let mut bare = EVENT_RECORD { UserContext: (&raw const sink).cast_mut().cast(), ..Default::default() };
    bare.EventHeader.ProviderId = ThreadGuid;
    bare.EventHeader.EventDescriptor.Opcode = 36;
    (bare.EventHeader.Flags, bare.EventHeader.TimeStamp) = (0x240, 77);
    bare.BufferContext.Anonymous.ProcessorIndex = 300;
    let mut full = EVENT_RECORD {
        ExtendedData: items.as_mut_ptr(),
        ExtendedDataCount: 2,
        UserData: payload.as_mut_ptr().cast(),
        UserDataLength: 3,
        ..bare
    };
    // SAFETY: each pointer is null or to a live value of the stated length, and the context is a sink.
    unsafe {
        tracing::deliver(&mut bare);
        tracing::deliver(&mut full);
    }
    assert_eq!(*seen.0.lock().unwrap(), ["36 240 300 77 [] []", "36 240 300 77 [1, 2, 3] [4, 5]"]);
}

#[test]
fn a_name_has_one_holder_at_a_time() {
    let name = format!("cyclometer-test-{}", std::process::id());
    let held = tracing::claim(&name).unwrap();
    assert_eq!(tracing::claim(&name).err(), Some(Win32Error::ALREADY_EXISTS));
    drop(held);
    tracing::claim(&name).unwrap();
}

#[test]
fn a_thread_gets_back_the_affinity_and_priority_that_it_set() {
    let (caller, mut worker) = (process::own_thread(), None);
    let mut work = || {
        let alone = |bit: u32| Affinity { group: 0, mask: 1 << bit };
        let (one, home) =
            (0..64).find_map(|bit| Some((alone(bit), machine::set_affinity(alone(bit)).ok()?))).unwrap();
        assert_eq!(machine::set_affinity(home), Ok(one));
        assert_eq!(machine::set_affinity(home), Ok(home));
        machine::set_priority(Priority::TIME_CRITICAL).unwrap();
        assert_eq!(machine::priority(), Ok(Priority::TIME_CRITICAL));
        worker = Some(process::own_thread());
    };
    machine::on_new_thread(&mut work).unwrap();
    assert!(worker.is_some_and(|worker| worker != caller));
}

#[test]
#[cfg(feature = "sampling")]
fn the_drive_of_windows_has_a_device() {
    let directory = super::sampling::windows_directory().unwrap();
    assert!(std::path::Path::new(&directory).join("System32").is_dir(), "{directory:?}");
    let device = super::sampling::device_of(&directory[..2]).unwrap();
    assert!(device.starts_with(r"\Device\") && !device.contains('\0'), "{device:?}");
    assert!(super::sampling::device_of("no such drive").is_err());
}
