//! Synthetic recordings, for what no real one at hand has.

use std::io::Cursor;

use cyclometer_profile::engine::module::{AddressRole, VirtualAddress};
use cyclometer_profile::engine::perf::{self, Attr, Branch, Count, SampleFields, Weight};
use cyclometer_profile::engine::record::{Completeness, Loss, Record, StackEntry};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::{read, samples, warnings};

const IP_TID_TIME: u64 = 7;
const CALLCHAIN: u64 = 1 << 5;
const KERNEL: u64 = -128_i64 as u64;
const USER: u64 = -512_i64 as u64;

pub(crate) fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(crate) fn record(kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &(body.len() as u16 + 8).to_le_bytes(), body].concat()
}

/// The start of a pipe with one `cpu-clock` event of id 1. `changes` are words of its attr, by index.
pub(crate) fn pipe(sample_type: u64, changes: &[(usize, u64)]) -> Vec<u8> {
    let mut attr = [0; 18];
    (attr[0], attr[2], attr[3], attr[5], attr[17]) = (1 | 136 << 32, 1000, sample_type, 1 << 18, 1);
    changes.iter().for_each(|&(index, value)| attr[index] = value);
    [&b"PERFILE2"[..], &words(&[16]), &record(64, 0, &words(&attr))].concat()
}

fn sample(time: u64) -> Vec<u8> {
    record(9, 2, &words(&[0x1000, 1 << 32 | 1, time]))
}

pub(crate) fn every_field() -> Vec<u8> {
    let all_but_whole_weight = (1 << 25) - 1 - (1 << 14);
    let (read_format, branches) = ((4, 31), (9, 1 << 17 | 1 << 19));
    let start = pipe(all_but_whole_weight, &[read_format, branches, (10, 0b101), (12, 0b1)]);
    let body = [
        &[1, 0x1000, 3 << 32 | 2, 4, 5, 1, 6, 7, 8][..],
        &[2, 10, 11, 12, 1, 13, 14, 2, 15],
        &[2, USER, 0x1000],
        &[0x0403_0201 << 32 | 4],
        &[1, 20, 21, 22, 23, 24],
        &[2, 30, 31],
        &[16, 32, 33, 8],
        &[42 << 48 | 41 << 32 | 40, 43, 44],
        &[2, 45],
        &[50, 51, 52, 53],
        &[8, 54],
    ];
    [start, record(9, 2, &words(&body.concat()))].concat()
}

#[test]
fn every_field_is_found_in_its_place() {
    let mut seen = 0;
    let observer = &mut |_: &Attr, fields: &SampleFields<'_>| {
        let plain = [fields.id, fields.ip, fields.address, fields.stream_id, fields.period];
        assert_eq!(plain, [1, 0x1000, 5, 6, 8].map(Some));
        let counts = fields.counts.unwrap();
        assert_eq!((counts.enabled, counts.running), (Some(10), Some(11)));
        assert_eq!(counts.iter().last(), Some(Count { value: 14, id: Some(2), lost: Some(15) }));
        assert_eq!(fields.raw, Some(&[1, 2, 3, 4][..]));
        let branches = fields.branches.unwrap();
        assert_eq!((branches.hardware_index, branches.counters.unwrap().get(0)), (Some(20), Some(24)));
        assert!(branches.iter().eq([Branch { from: 21, to: 22, flags: 23 }]));
        assert!(fields.user_registers.unwrap().values.iter().eq([30, 31]));
        assert_eq!(fields.user_stack, Some(&words(&[32])[..]));
        assert_eq!(fields.weight, Some(Weight::Parts(40, 41, 42)));
        assert!(fields.interrupt_registers.unwrap().values.iter().eq([45]));
        let last = [fields.physical_address, fields.cgroup, fields.data_page_size, fields.code_page_size];
        assert_eq!(
            (fields.data_source, fields.transaction, last),
            (Some(43), Some(44), [50, 51, 52, 53].map(Some))
        );
        assert_eq!(fields.aux, Some(&words(&[54])[..]));
        seen += 1;
    };
    let reader = perf::Reader { observer: Some(observer), ..Default::default() };
    reader.read(&mut Cursor::new(every_field()), &mut Vec::new()).unwrap();
    assert_eq!(seen, 1);
}

#[test]
fn a_counter_that_is_read_weighs_its_growth() {
    let mut file = pipe(IP_TID_TIME | 1 << 4, &[(4, 7)]);
    for (time, value) in [(1, 100), (2, 100), (3, 130)] {
        file.extend(record(9, 2, &words(&[0x1000, 1, time, value, 9, 9, 1])));
    }
    assert!(samples(&read(&file).unwrap()).map(|sample| sample.weight).eq([100, 30]));
}

#[test]
fn a_precise_sample_starts_at_its_own_instruction_and_the_limit_is_the_attrs() {
    let mut file = pipe(IP_TID_TIME | CALLCHAIN, &[(5, 2 << 15), (13, 3 << 32)]);
    file.extend(record(9, 2, &words(&[0x10, 1, 1, 5, KERNEL, 0xf0, USER, 0x14, 0x20])));
    let records = read(&file).unwrap();
    let sample = samples(&records).next().unwrap();
    let user = |address, role| StackEntry::User(VirtualAddress(address), role);
    assert_eq!(sample.stack, [user(0x10, AddressRole::Executing), user(0x20, AddressRole::Return)]);
    assert_eq!(sample.completeness, Completeness::TooDeep);
}

#[test]
fn perfs_closing_total_of_losses_is_not_counted_again() {
    let lost = record(2, 0, &words(&[1, 5, 1, 10]));
    let total = record(13, 0, &words(&[7, 0, 0]));
    let records = read(&[pipe(IP_TID_TIME, &[(4, 16)]), lost, total].concat()).unwrap();
    assert_eq!(records.iter().filter(|record| matches!(record, Record::Loss(_))).count(), 2);
    assert!([5, 2].iter().all(|&count| records.contains(&Record::Loss(Loss::Dropped(count)))));
}

#[test]
fn simpleperfs_split_records_are_joined_and_its_long_ones_skipped() {
    let whole = sample(1);
    let parts = [record(32772, 0, &whole[..12]), record(32772, 0, &whole[12..]), record(32773, 0, &[])];
    // The upper half of this call chain record's size is in its misc.
    let long = [record(32775, 1, &[]), vec![0; 1 << 16]];
    let records = read(&[pipe(IP_TID_TIME, &[]), parts.concat(), long.concat(), sample(2)].concat()).unwrap();
    assert_eq!((samples(&records).count(), warnings(&records).count()), (2, 0));
}

/// Two frames, in payloads that end anywhere.
pub(crate) fn compressed(count: u64, is_second_form: bool) -> Vec<u8> {
    let inner: Vec<u8> = (1..=count).flat_map(sample).collect();
    let (first, second) = inner.split_at(inner.len() / 2 + 3);
    let stream = [first, second].map(|half| compress_to_vec(half, CompressionLevel::Fastest)).concat();
    let mut file = pipe(IP_TID_TIME, &[]);
    for payload in stream.chunks(64) {
        let sized = [&words(&[payload.len() as u64]), payload, &[0; 5]].concat();
        file.extend(if is_second_form { record(83, 0, &sized) } else { record(81, 0, payload) });
        file.extend(record(68, 0, &[]));
    }
    file
}

#[test]
fn compressed_records_may_straddle_payloads_and_frames() {
    for is_second_form in [false, true] {
        let records = read(&compressed(10_000, is_second_form)).unwrap();
        assert!(samples(&records).map(|sample| sample.time.unwrap().0).eq(1..=10_000));
        assert_eq!(warnings(&records).count(), 0);
    }
}

#[test]
fn a_compression_bomb_is_stopped() {
    let raw = |bytes: &[u8]| [&((bytes.len() as u32) << 3).to_le_bytes()[..3], bytes].concat();
    let zeros = |count: u32| [&(count << 3 | 2).to_le_bytes()[..3], &[0]].concat();
    let start =
        [pipe(IP_TID_TIME, &[]), sample(1), record(81, 0, &[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38])].concat();
    // Each 43 bytes stand for a well-formed record of 1 MB.
    let megabyte = [raw(&record(32775, 16, &[])), zeros(1 << 17).repeat(8)].concat();
    let bomb = [start, record(81, 0, &megabyte.repeat(100)).repeat(1000)].concat();
    let records = read(&bomb).unwrap();
    assert_eq!(samples(&records).count(), 1);
    assert!(warnings(&records).any(|text| text.contains("expands more")), "{records:?}");

    let huge_window = [pipe(IP_TID_TIME, &[]), record(81, 0, &[0x28, 0xb5, 0x2f, 0xfd, 0, 0xf0])].concat();
    assert!(read(&huge_window).unwrap_err().to_string().contains("compressed data"));
}
