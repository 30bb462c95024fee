//! A live session, with synthetic events and a synthetic PE file.

use cyclometer::sampling::EtwEvent;
use cyclometer_testkit::Scratch;

use super::synthetic::*;
use super::*;
use crate::etw::{Live, abi};
use crate::module::BuildId;

/// One section of 0x200 bytes, which holds a debug directory and its CodeView record.
fn executable(link_time: u32) -> Vec<u8> {
    let mut file = vec![0; 0x400];
    let mut put = |offset: usize, bytes: Bytes| file[offset..][..bytes.0.len()].copy_from_slice(&bytes.0);
    put(0, wide().raw(b"MZ"));
    put(60, wide().words(&[64]).raw(b"PE\0\0").words(&[0x1_8664, link_time, 0, 0, 0x22_00f0, 0x20b]));
    put(88 + 32, wide().words(&[0x200, 0x200, 0, 0, 0, 0, 0x1000, 0x200]));
    put(88 + 108, wide().words(&[16]));
    put(88 + 112 + 6 * 8, wide().words(&[0x200, 28]));
    put(88 + 240, wide().raw(b".rdata\0\0").words(&[0x200, 0x200, 0x200, 0x200, 0, 0, 0, 0x4000_0040]));
    put(
        0x200,
        wide().words(&[0, 0, 0, 2, 30, 0x21c, 0x21c]).raw(b"RSDS").raw(&[6; 16]).words(&[3]).raw(b"a.pdb\0"),
    );
    file
}

#[test]
fn a_module_gets_its_files_build_id_unless_that_was_replaced() {
    let scratch = Scratch::new();
    std::fs::write(scratch.file("a.exe"), executable(77)).unwrap();
    let (mut live, mut records, trace) = (Live::new(10_000_000), Vec::new(), Trace::new(8));
    let mut take = |provider, opcode, payload: Bytes| {
        live.take(
            &EtwEvent {
                provider,
                opcode,
                version: 3,
                flags: 0x40,
                payload: payload.0,
                ..EtwEvent::default()
            },
            &mut records,
        );
    };
    take(abi::PERF_INFO, 73, wide().words(&[19, 5_000, 5_000]).text("cycles"));
    take(abi::PERF_INFO, 73, wide().words(&[19, 5_000, 5_000]).text("TotalCycles"));
    take(CONFIGURATION, 35, wide().text(r"\Device\HarddiskVolume3\").text(&scratch.file("")));
    for (base, link_time) in [(0x1000, 77), (0x2000, 76)] {
        take(abi::IMAGE, LOAD, trace.image_payload(40, base, link_time, r"\Device\HarddiskVolume3\a.exe"));
    }
    take(abi::PERF_INFO, 47, wide().long(0x1001).words(&[44, 19]));
    live.finish(&mut records);

    assert!(matches!(&records[0], Record::Event(event) if event.name == "cycles"));
    assert_eq!(samples(&records)[0].weight, 5_000);
    let [same, replaced] = mappings(&records)[..] else { panic!("{records:?}") };
    assert_eq!(same.module.path, scratch.file("a.exe"));
    assert_eq!(same.module.build_id, Some(BuildId::Pe { guid: [6; 16], age: 3 }));
    assert_eq!(replaced.module.build_id, None);
    assert_eq!(replaced.module.evidence.pe_stamp.unwrap().link_time, 76);
}
