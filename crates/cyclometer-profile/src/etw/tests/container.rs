//! Headers, buffers and clocks, in synthetic files.

use cyclometer::{CpuId, ProcessId, ThreadId};

use super::synthetic::*;
use super::*;
use crate::etw::{Event, PointerSize, Ticks};
use crate::record::{Loss, Task, Timestamp};

const PROVIDER: u128 = 0x01020304_0506_0708_090a_0b0c0d0e0f10;

fn visit(file: &[u8], visit: &mut dyn FnMut(&Event<'_>)) {
    let mut input = Cursor::new(file);
    let mut file = etl::File::open(&mut input, &mut |_| {}).unwrap();
    // The session's own event comes first.
    file.merge(&mut |event| {
        if event.time != Ticks(0) {
            visit(event)
        }
    })
    .unwrap();
    assert_eq!(file.warnings(), [""; 0]);
}

#[test]
fn every_kind_of_header_yields_its_payload() {
    let ids = |bytes: Bytes| bytes.words(&[11, 22]).long(5);
    let kernel = |kind, extensions| wide().raw(&[3, extensions, kind, 0xc0, 0, 0, 1, 5]);
    let classic = |kind| ids(wide().raw(&[0, 0, kind, 0xc0, 1, 0, 3, 0])).guid(PROVIDER).long(0);
    let manifested = |kind, flags| {
        ids(wide().raw(&[0, 0, kind, 0xc0, flags, 0, 0, 0]))
            .guid(PROVIDER)
            .raw(&[7, 0, 3, 0, 0, 1])
            .raw(&[0; 34])
    };
    let items = |bytes: Bytes| {
        bytes.raw(&[24, 0, 1, 0, 1, 0, 12, 0]).raw(&[9; 16]).raw(&[16, 0, 2, 0, 0, 0, 8, 0]).long(9)
    };
    for (narrow, pointers) in [(1, PointerSize::Narrow), (0, PointerSize::Wide)] {
        // Each with the offset of its size.
        let headers = [
            (ids(kernel(2 - narrow, 0)).long(0), 4),
            (ids(kernel(4 - narrow, 0)), 4),
            (kernel(17 - narrow, 0).long(5), 4),
            (kernel(17 - narrow, 0x82).long(5).raw(&[9; 24]), 4),
            (classic(20 - 10 * narrow), 0),
            (classic(21 - 10 * narrow).raw(&[9; 24]), 0),
            (manifested(19 - narrow, 0), 0),
            (items(manifested(19 - narrow, 1)), 0),
            (
                wide()
                    .raw(&[0, 0, 0, 0x90, 7, 0, 0x2b | 0x80 >> narrow, 0])
                    .words(&[1])
                    .guid(PROVIDER)
                    .long(5)
                    .words(&[11, 22]),
                0,
            ),
        ];
        let mut events = vec![vec![8, 0, 13, 0xc0, 0, 0, 0, 0]];
        for (header, size_at) in headers {
            let mut event = header.raw(b"abc").0;
            event[size_at] = event.len() as u8;
            events.push(event);
        }
        let mut seen = 0;
        visit(&[Trace::new(8).header(1), buffer(0, 0, &events)].concat(), &mut |event| {
            assert_eq!(
                (event.payload, event.time, event.pointers),
                (&b"abc"[..], Ticks(5), pointers),
                "{seen}"
            );
            assert_eq!(
                event.provider,
                if seen < 4 { 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c } else { PROVIDER }
            );
            assert_eq!((event.opcode, event.version), if seen < 8 { (1, 3) } else { (0, 0) });
            assert_eq!(event.id, if seen < 6 { 0 } else { 7 });
            let writer = Task { process: ProcessId(22), thread: ThreadId(11) };
            assert_eq!(event.writer, Some(writer).filter(|_| !(2..4).contains(&seen)));
            seen += 1;
        });
        assert_eq!(seen, 9);
    }
}

#[test]
fn buffers_merge_into_time_order_wherever_they_lie() {
    let mut trace = Trace::new(8);
    (0..9).for_each(|_| _ = trace.sample(8, 1));
    let of = |indices: &[usize]| indices.iter().map(|&index| trace.events[index].clone()).collect::<Vec<_>>();
    // As a circular file has them; the second byte of a processor counts only with its flag.
    let buffers = [
        buffer(0x0801, 0, &of(&[5, 7, 6])),
        buffer(0x0801, 0x40, &of(&[1, 2, 4])),
        buffer(300, 0x60, &of(&[0, 3, 8])),
    ];
    let mut seen = Vec::new();
    visit(&[trace.header(3), buffers.concat(), vec![0; 10_000]].concat(), &mut |event| {
        seen.push((event.time.0, event.cpu))
    });
    let cpus = [300, 1, 1, 300, 1, 1, 1, 1, 300].map(CpuId);
    assert_eq!(seen, (101..).zip(cpus).collect::<Vec<_>>());
}

#[test]
fn each_clock_gives_nanoseconds_in_both_widths() {
    for (clock, expected) in [((1, 2_000_000, 9), 1_500_000), ((2, 9, 9), 300_000), ((3, 9, 3_000), 1_000)] {
        for pointer_size in [4, 8] {
            let mut trace = Trace::new(pointer_size);
            (trace.clock, trace.now) = (clock, 2_999);
            trace.sample(8, 1);
            assert!(etl::recognises(&trace.file()[..80]));
            assert_eq!(samples(&read(&trace.file()))[0].time, Some(Timestamp(expected)));
        }
    }
}

#[test]
fn losses_are_told() {
    let mut trace = Trace::new(8);
    trace.sample(8, 1);
    let marked = read(&[trace.header(1), buffer(0, 2, &trace.events)].concat());
    assert!(warnings(&marked)[0].starts_with("ETW lost an unknown number of events"));
    (trace.events_lost, trace.buffers_lost) = (17, 3);
    let records = read(&trace.file());
    assert!(records.contains(&Record::Loss(Loss::Dropped(17))));
    assert!(warnings(&records)[0].starts_with("ETW lost 3 of its buffers"));
}

#[test]
fn a_trace_without_samples_says_how_to_get_some() {
    let error = etl::read(&mut Cursor::new(Trace::new(8).file()), &mut Vec::new()).unwrap_err();
    assert_eq!(error.0, "the ETL file has no samples; record with: wpr -start CPU");
    for other in [&b""[..], b"PERFILE2", &[0; 200], &[b'a'; 200]] {
        assert!(!etl::recognises(other));
    }
}
