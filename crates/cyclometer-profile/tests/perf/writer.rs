//! What is written is read back, from synthetic streams that use everything a record can hold.

use std::io::{self, Cursor, Seek, SeekFrom, Write};

use cyclometer::{CpuId, ProcessId, ThreadId};
use cyclometer_profile::engine::module::*;
use cyclometer_profile::engine::perf::Writer;
use cyclometer_profile::engine::record::*;
use cyclometer_testkit::Random;

use crate::{read, read_stream, samples, warnings, write};

fn task(random: &mut Random) -> Task {
    let (process, thread) = random.pick(&[(7, 7), (8, 8), (7, 9), (8, 5 << 32 | 10)]);
    Task { process: ProcessId(process), thread: ThreadId(thread) }
}

fn module(random: &mut Random) -> Module {
    use ModuleKind::*;
    let evidence = Evidence {
        host: Some("box".into()),
        inode: Some(77),
        pe_stamp: Some(PeStamp { link_time: 1, image_size: 2 }),
        pdb_path: Some(r"D:\a.pdb".into()),
        kernel_anchor: Some(KernelAnchor { symbol: "_stext".into(), address: VirtualAddress(0xffff << 48) }),
    };
    let ids = [BuildId::Elf([3; 32].into()), BuildId::MachO([4; 16]), BuildId::Pe { guid: [5; 16], age: 6 }];
    Module {
        path: random.pick(&["/bin/é", r"C:\a.exe", "[kernel.kallsyms]", "12345678", ""]).into(),
        kind: random.pick(&[Elf, MachO, Pe, Vdso, Kernel, Jit(ProcessId(7))]),
        build_id: ids.get(random.below(4)).cloned(),
        evidence: random.pick(&[evidence, Evidence::default()]),
    }
}

fn entry(random: &mut Random) -> StackEntry {
    let address =
        random.pick(&[0, 0x1000, 0x7fff_0000_1234, 0xffff << 48, -512_i64 as u64, 0xc1c1_c1c1 << 32]);
    let role = random.pick(&[AddressRole::Executing, AddressRole::Return]);
    let symbol =
        Symbol { function: "f<\0>".into(), file: random.pick(&[None, Some("a.rs".into())]), line: Some(3) };
    match random.below(5) {
        0 | 1 => StackEntry::User(VirtualAddress(address), role),
        2 | 3 => StackEntry::Kernel(VirtualAddress(address), role),
        _ => StackEntry::Described(Box::new(DescribedFrame {
            module: (random.below(2) == 0).then(|| module(random)),
            address: random.pick(&[None, Some((RelativeAddress(address), role))]),
            symbol: random.pick(&[None, Some(symbol)]),
        })),
    }
}

pub(crate) fn stream(seed: u64, length: u64) -> Vec<Record> {
    use Completeness::*;
    let (random, mut events) = (&mut Random(seed), 0);
    let record = |step: u64| {
        let time = Timestamp(step * 10_000_000);
        match if step == 0 { 0 } else { random.below(16) } {
            0 => {
                events += 1;
                let unit =
                    random.pick(&[WeightUnit::Nanoseconds, WeightUnit::Occurrences, WeightUnit::Samples]);
                Record::Event(Event { name: format!("event{events}"), unit })
            }
            1 => Record::Map(Mapping {
                process: random.pick(&[None, Some(ProcessId(7))]),
                start: VirtualAddress(0x1000),
                length: 0x2000,
                offset: RelativeAddress(random.word()),
                module: module(random),
            }),
            2 => Record::Fork { parent: task(random), child: task(random) },
            3 => Record::Exec(task(random).process),
            4 | 5 => Record::Name(task(random), "a name longer than Linux's".into()),
            6 => Record::Exit(task(random)),
            7 => Record::Switch(
                task(random),
                time,
                random.pick(&[SwitchKind::In, SwitchKind::Blocked, SwitchKind::Preempted]),
            ),
            8 => Record::Loss(random.pick(&[Loss::Throttled, Loss::Dropped(9)])),
            9 => random.pick(&[Record::Gap as fn(_) -> _, Record::Warning])("mind the gap".into()),
            _ => Record::Sample(Sample {
                event: EventId(random.below(events) as u32),
                task: task(random),
                time: random.pick(&[None, Some(time)]),
                cpu: random.pick(&[None, Some(CpuId(3))]),
                count: random.pick(&[1, 1, 40]),
                weight: random.word() >> 40,
                stack: (0..random.below(7)).map(|_| entry(random)).collect(),
                access: None,
                branches: Vec::new(),
                completeness: random.pick(&[Complete, TooDeep, Broken, Unknown, NotRecorded]),
            }),
        }
    };
    (0..length).map(record).collect()
}

#[test]
fn every_record_comes_back() {
    for seed in 0..40 {
        let records = stream(seed, seed * 10);
        let bytes = write(&records);
        assert_eq!(read(&bytes).unwrap(), records);
        assert_eq!(read_stream(&bytes).unwrap(), records);
    }
}

#[test]
fn a_stack_that_overflows_a_record_is_cut_and_marked() {
    let mut records = stream(0, 30);
    let mut deep = samples(&records).next().unwrap().clone();
    deep.stack = vec![StackEntry::User(VirtualAddress(1), AddressRole::Executing); 10_000];
    records.extend([Record::Warning("é".repeat(100_000)), Record::Sample(deep)]);
    let records = read(&write(&records)).unwrap();
    let Some(Record::Sample(last)) = records.last() else { panic!("{:?}", records.last()) };
    assert_eq!((last.stack.len(), last.completeness), (4000, Completeness::TooDeep));
}

/// Fills up at `room` bytes.
struct Disk<'a> {
    file: Cursor<&'a mut Vec<u8>>,
    room: u64,
}

impl Write for Disk<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.room.saturating_sub(self.file.position()) as usize {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.file.write(&bytes[..bytes.len().min(room)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Disk<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

#[test]
fn a_full_disk_is_reported_and_the_file_opens_up_to_it() {
    let records = stream(3, 200);
    let (size, mut kept) = (write(&records).len() as u64, 0);
    for room in (1300..size).step_by(97) {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Disk { file: Cursor::new(&mut bytes), room }).unwrap();
        records.iter().for_each(|record| writer.take(record.clone()));
        assert!(writer.error().is_some() || room > size / 2);
        assert_eq!(writer.finish().err().unwrap().kind(), io::ErrorKind::StorageFull);
        let mut found = read(&bytes).unwrap();
        if found != records {
            assert!(warnings(&found).last().unwrap().contains("full disk"));
            found.pop();
        }
        assert!(records.starts_with(&found) && found.len() >= kept, "{room}");
        kept = found.len();
    }
    assert_eq!(kept, records.len());
}

#[test]
fn a_kill_loses_at_most_a_quarter_of_a_second() {
    let (records, mut bytes) = (stream(4, 300), Vec::new());
    let mut writer = Writer::new(Cursor::new(&mut bytes)).unwrap();
    records.iter().for_each(|record| writer.take(record.clone()));
    drop(writer);
    let mut found = read(&bytes).unwrap();
    assert!(matches!(found.pop(), Some(Record::Gap(text)) if text.contains("cut short")));
    let lost = samples(records.strip_prefix(&found[..]).unwrap())
        .filter_map(|sample| sample.time)
        .collect::<Vec<_>>();
    assert!(lost.last().zip(lost.first()).is_none_or(|(last, first)| last.since(*first).as_millis() <= 250));
}
