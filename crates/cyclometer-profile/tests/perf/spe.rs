//! Arm SPE: the published packets, and synthetic recordings that the real perf decodes too.

use cyclometer::{ProcessId, ThreadId};
use cyclometer_profile::engine::data_source::{AccessKind, MemoryLevel, Provenance, Transfer};
use cyclometer_profile::engine::module::{AddressRole, VirtualAddress};
use cyclometer_profile::engine::record::{Loss, NodeId, Record, Sample, StackEntry, TakenBranch, Task};
use cyclometer_profile::engine::spe::{Midr, Packet, operations};
use cyclometer_testkit::{corpus, mutations};

use crate::synthetic::{pipe, record, words};
use crate::{read, samples, warnings};

const NEOVERSE_N1: u64 = 0x413f_d0c1;
const AMPERE_ONE: u64 = 0xc00f_ac40;
const UNKNOWN_CORE: u64 = 0x410f_d030;
const PMU: u64 = 8;

fn bytes(hex: &str) -> Vec<u8> {
    let digits: Vec<u8> =
        hex.chars().filter_map(|digit| digit.to_digit(16)).map(|digit| digit as u8).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect()
}

/// In the words of `perf report -D`, which the published vectors use.
fn described(packet: Packet) -> String {
    let named = |bits: u64, names: &str| {
        let set = names.split(' ').enumerate().filter(|(bit, name)| bits >> bit & 1 == 1 && *name != "-");
        set.map(|(_, name)| format!(" {name}")).collect::<String>()
    };
    match packet {
        Packet::Padding => "PAD".into(),
        Packet::End => "END".into(),
        Packet::Timestamp(ticks) => format!("TS {ticks}"),
        Packet::DataSource(source) => format!("DATA-SOURCE {source}"),
        Packet::Context { index, value } => format!("CONTEXT {value:#x} el{}", index + 1),
        Packet::Counter { index, value } => {
            format!("LAT {value} {}", ["TOT", "ISSUE", "XLAT"][usize::from(index)])
        }
        Packet::Events(bits) => {
            let names = "- RETIRED L1D-ACCESS L1D-REFILL TLB-ACCESS TLB-REFILL NOT-TAKEN MISPRED LLC-ACCESS LLC-REFILL";
            format!("EV{}", named(bits, names))
        }
        Packet::Operation { class: 2, subclass } => format!("B{}", named(subclass.into(), "COND IND")),
        Packet::Operation { subclass, .. } => {
            let form = match subclass & !1 {
                0 => " GP-REG".into(),
                4 => " SIMD-FP".into(),
                bits => named(bits.into(), "- - AT EXCL AR"),
            };
            format!("{}{form}", ["LD", "ST"][usize::from(subclass & 1)])
        }
        Packet::Address { index, value } => {
            let (low, top) = (value << 8 >> 8, value >> 56);
            match index {
                2 => format!("VA {value:#x}"),
                3 => format!("PA {low:#x} ns={} ch={} pat={}", top >> 7, top >> 6 & 1, top & 15),
                _ => format!(
                    "{} {low:#x} el{} ns={}",
                    ["PC", "TGT"][usize::from(index)],
                    top >> 5 & 3,
                    top >> 7
                ),
            }
        }
    }
}

fn packets(buffer: &[u8]) -> Vec<String> {
    let (mut position, mut found) = (0, Vec::new());
    while position < buffer.len() {
        let (packet, next) = Packet::at(buffer, position).unwrap();
        found.push(described(packet));
        position = next;
    }
    found.dedup_by(|next, last| next == "PAD" && last == "PAD");
    found
}

#[test]
fn the_published_packets_decode_as_published() {
    let Some(folder) = corpus("perf-data/vectors") else { return };
    let listing = std::fs::read_to_string(folder.join("spe-quipper.txt")).unwrap();
    let published: Vec<_> = listing.lines().map(|line| line.split_once('\t').unwrap().1).collect();
    assert_eq!(packets(&std::fs::read(folder.join("spe-quipper.bin")).unwrap()), published);

    let vectors: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(folder.join("spe-arm.json")).unwrap()).unwrap();
    assert_eq!(vectors.len(), 23);
    for vector in vectors {
        let mut found = packets(&bytes(vector["hex"].as_str().unwrap()));
        found.retain(|packet| packet != "PAD");
        assert_eq!(serde_json::json!(found), vector["packets"]);
    }
}

#[test]
fn the_published_records_are_a_load_in_the_kernel_and_a_branch_not_taken() {
    let Some(path) = corpus("perf-data/vectors/spe-quipper.bin") else { return };
    let found: Vec<_> = operations(&std::fs::read(path).unwrap()).collect();
    let [load, branch] = found[..] else { panic!("{found:x?}") };
    assert_eq!((load.pc, load.is_kernel), (Some(VirtualAddress(0xffff_ba66_eda1_c2d0)), true));
    assert_eq!((load.context, load.timestamp), (Some(0x5f80), Some(44_731_163_950)));
    let access = load.access(Some(Midr(NEOVERSE_N1))).unwrap();
    assert_eq!((access.address, access.latency), (Some(VirtualAddress(0xffff_0e37_0309_6b28)), Some(12)));
    let provenance = Provenance::from(access.source.unwrap());
    assert_eq!((provenance.level, provenance.missed_tlb), (MemoryLevel::L1, Some(false)));
    assert_eq!((load.branch(), branch.branch(), branch.access(None)), (None, None, None));
}

const PC: &str = "B0 00 10 40 00 00 00 00 80";

fn provenance(packets: &str, core: u64) -> Provenance {
    let operation = operations(&bytes(&format!("{PC} {packets} 01"))).next().unwrap();
    operation.access(Some(Midr(core))).unwrap().source.unwrap().into()
}

#[test]
fn a_source_is_read_by_its_cores_table_and_only_for_a_load_that_has_one() {
    use MemoryLevel::*;
    for (packets, core, level) in [
        ("4900 520E00 982C01 430E", NEOVERSE_N1, Ram),
        ("4900 520E00 4308", NEOVERSE_N1, L2),
        ("4900 520E00 4308", AMPERE_ONE, L1),
        ("4900 520E00 530900", 0x480f_d060, RemoteRam),
        ("4900 520E00 430E", UNKNOWN_CORE, BeyondL1),
        ("4900 520E03 433F", NEOVERSE_N1, BeyondL3),
        ("4900 520E00", NEOVERSE_N1, BeyondL1),
        ("4900 520200", NEOVERSE_N1, Unknown),
        ("4901 520E00 4300", NEOVERSE_N1, BeyondL1),
    ] {
        assert_eq!(provenance(packets, core).level, level, "{packets} on {core:#x}");
    }
    let atomic = provenance("4916 523600 4309", NEOVERSE_N1);
    assert_eq!((atomic.is_locked, atomic.missed_tlb), (true, Some(true)));
    assert_eq!((atomic.kind, atomic.transfer), (Some(AccessKind::Load), Some(Transfer::FromPeer)));
}

#[test]
fn tags_unknown_indices_and_alignment_are_passed_over() {
    let buffer = bytes(&format!(
        "{PC} 21B2 FFFFFFFFFFFFFFFF 2198 FFFF 2300 FFFFFFFFFFFFFF 4900 B2 3412000000000F2A 01"
    ));
    let found: Vec<_> = operations(&buffer).map(|operation| operation.access(None).unwrap()).collect();
    assert_eq!(found.len(), 1);
    assert_eq!((found[0].address, found[0].latency), (Some(VirtualAddress(0x000f_0000_0000_1234)), None));
}

#[test]
fn a_bad_header_costs_one_record() {
    let good = format!("{PC} 4A01 528200 B1 2010400000000080 01");
    let buffer = bytes(&format!("{good} {PC} FF 4900 01 {good} {PC} 4900 {good} {PC} 98"));
    let mut found = operations(&buffer);
    let expected = TakenBranch::from_perf(0x40_1000, 0x40_1020, 1);
    assert!(found.by_ref().map(|operation| operation.branch()).eq([Some(expected); 3]));
    assert_eq!(found.damaged(), 3);
}

#[test]
fn the_start_of_any_mutation_gives_the_start_of_its_operations() {
    let branch = bytes(&format!("{PC} 4A01 528200 B1 2010400000000080 01"));
    let buffer = [load(1, 8, 60, Some(7)), branch, load(3, 14, 80, None)].concat();
    let mut survivors = 0;
    for (round, noise) in mutations("spe", &buffer, 2000).enumerate() {
        let whole: Vec<_> = operations(&noise).collect();
        let start: Vec<_> = operations(&noise[..round % noise.len()]).collect();
        assert!(whole.starts_with(&start));
        assert!(
            whole.iter().all(|each| each.access(Some(Midr(AMPERE_ONE))).is_none() || each.branch().is_none())
        );
        survivors += whole.len();
    }
    assert!(survivors > 0);
}

/// A load by the instruction at `0x401000 + 4 * number`, at `ticks`.
fn load(number: u64, source: u8, ticks: u64, thread: Option<u32>) -> Vec<u8> {
    let packet = |header: u8, payload: u64| [&[header][..], &payload.to_le_bytes()].concat();
    let context = thread.map(|thread| [&[0x65][..], &thread.to_le_bytes()].concat()).unwrap_or_default();
    let tlb = if number.is_multiple_of(3) { 0x36 } else { 0x16 };
    let middle = vec![0x49, 0, 0x52, tlb, 0, 0x98, 10 + number as u8, 1, 0x43, source];
    let addresses =
        [packet(0xb2, 0x7000_0000 + 64 * number), packet(0xb3, number << 28 | 1 << 63 | 8)].concat();
    [packet(0xb0, 1 << 63 | (0x40_1000 + 4 * number)), context, middle, addresses, packet(0x71, ticks)]
        .concat()
}

fn text(text: &str) -> Vec<u8> {
    [&64_u32.to_le_bytes()[..], text.as_bytes(), &vec![0; 64 - text.len()]].concat()
}

/// Threads 7 and 8 of process 7 take turns on CPU 1. A tick is 2 ns, from 1000 ns.
fn recording(info: &[u64], loads: &[Vec<u8>]) -> Vec<u8> {
    let trailer = |thread: u64, time| words(&[thread << 32 | 7, time, 1, 1]);
    let switch = |thread, time| [record(14, 0, &trailer(thread, time)), record(68, 0, &[])].concat();
    let name = |thread: u64| {
        record(3, 0, &[words(&[thread << 32 | 7]), b"app\0\0\0\0\0".into(), trailer(thread, 1)].concat())
    };
    let feature = |id: u64, content: &[u8]| {
        record(80, 0, &[&words(&[id]), content, &[0; 8][content.len() % 8..]].concat())
    };
    let node = |id: u32, cpus| [&id.to_le_bytes()[..], &words(&[0, 0]), &text(cpus)].concat();
    let mut aux = loads.concat();
    aux.resize(aux.len().next_multiple_of(8) + 64, 0);
    [
        pipe(7 | 1 << 7 | 1 << 16, &[(0, PMU | 136 << 32), (1, 1), (5, 1 << 18 | 1 << 26)]),
        feature(6, &text("aarch64")),
        feature(9, &text(&format!("{NEOVERSE_N1:#018x}"))),
        feature(14, &[&2_u32.to_le_bytes()[..], &node(0, "0,2-3"), &node(4, "1")].concat()),
        feature(22, &words(&[1, 1 << 28, 2, 0, 64, 64, 0b0011, 4, 64, 64, 0b1100])),
        record(79, 0, &words(&[1, 4, 1000, 0, 0, 1])),
        record(70, 0, &words(&[&[4], info].concat())),
        name(7),
        name(8),
        switch(7, 1100),
        switch(8, 1200),
        switch(7, 1300),
        switch(8, 9000),
        record(71, 0, &words(&[aux.len() as u64, 0, 1, 7 << 32, 1])),
        aux,
    ]
    .concat()
}

pub(crate) fn every_source() -> Vec<u8> {
    let sources = [0, 8, 9, 10, 11, 12, 13, 14].into_iter().zip(0..);
    let loads: Vec<_> =
        sources.map(|(source, number)| load(number, source, 60 + 20 * number, None)).collect();
    recording(&[PMU, 1], &loads)
}

fn level(sample: &Sample) -> MemoryLevel {
    Provenance::from(sample.access.as_ref().unwrap().source.unwrap()).level
}

#[test]
fn saved_records_get_their_time_thread_and_nodes_though_they_come_rounds_late() {
    let records = read(&every_source()).unwrap();
    assert_eq!(warnings(&records).count(), 0);
    assert!(
        samples(&records).map(|sample| sample.time.unwrap().0).eq((0..8).map(|number| 1120 + 40 * number))
    );
    assert!(samples(&records).map(|sample| sample.task.thread.0).eq([7, 7, 8, 8, 8, 7, 7, 7]));
    assert!(matches!(records.last(), Some(Record::Switch(..))));
    let accesses = || samples(&records).map(|sample| sample.access.as_ref().unwrap());
    assert!(accesses().all(|access| access.cpu_node == Some(NodeId(4))));
    let nodes: Vec<_> = accesses().map(|access| access.node.map(|node| node.0)).take(5).collect();
    assert_eq!(nodes, [Some(0), Some(0), Some(4), Some(4), None]);
    let first = samples(&records).next().unwrap();
    assert_eq!(first.stack, [StackEntry::User(VirtualAddress(0x40_1000), AddressRole::Executing)]);
    assert_eq!((first.task.process, first.weight), (ProcessId(7), 1000));
}

#[test]
fn each_cpu_has_its_own_core_and_a_context_names_the_thread() {
    let cores = |second| [2, 4, PMU, 2, 0, 0, 3, NEOVERSE_N1, PMU, 0, 0, 1, 4, second, PMU, 0, 0];
    let records = read(&recording(&cores(AMPERE_ONE), &[load(0, 8, 60, Some(8))])).unwrap();
    let sample = samples(&records).next().unwrap();
    assert_eq!(sample.task, Task { process: ProcessId(7), thread: ThreadId(8) });
    assert_eq!(level(sample), MemoryLevel::L1);

    let records = read(&recording(&cores(UNKNOWN_CORE), &[load(0, 8, 1, None), vec![0xff]])).unwrap();
    for words in ["data sources are not known", "was guessed", "damaged records were left out (1)"] {
        assert!(warnings(&records).any(|text| text.contains(words)), "{words}");
    }
}

#[test]
fn a_full_buffer_is_a_gap() {
    let full = record(11, 0, &words(&[0, 64, 1, 7 << 32 | 7, 9500, 1, 1]));
    assert!(read(&[every_source(), full].concat()).unwrap().contains(&Record::Loss(Loss::Throttled)));
}

#[test]
#[cfg(target_os = "linux")]
fn perf_makes_the_same_samples_of_it() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    if !cyclometer_testkit::has_tool("perf") {
        return;
    }
    let mut perf = Command::new("perf");
    perf.args(["script", "-i", "-", "--itrace=M", "--ns", "-F", "time,addr,data_src,weight,ip"]);
    // It must be a real pipe: perf 6.1 seeks to the wrong place in a file.
    let mut perf = perf.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    perf.stdin.take().unwrap().write_all(&every_source()).unwrap();
    let output = perf.wait_with_output().unwrap();
    let script = String::from_utf8_lossy(&output.stdout);
    let records = read(&every_source()).unwrap();
    assert_eq!(script.lines().count(), 8, "{script}{}", String::from_utf8_lossy(&output.stderr));
    for (line, sample) in script.lines().zip(samples(&records)) {
        let words: Vec<_> = line.split_whitespace().collect();
        let hex = |word| u64::from_str_radix(word, 16).unwrap();
        let access = sample.access.as_ref().unwrap();
        assert_eq!(words[0], format!("0.{:09}:", sample.time.unwrap().0));
        assert_eq!(Some(VirtualAddress(hex(words[1]))), access.address);
        let theirs = cyclometer_profile::engine::record::DataSource(hex(words[2]));
        let (theirs, ours) = (Provenance::from(theirs), Provenance::from(access.source.unwrap()));
        // Older releases of perf take the other socket for a cache.
        let is_old = (theirs.level, ours.level) == (MemoryLevel::RemoteCache, MemoryLevel::Remote);
        assert_eq!(if is_old { Provenance { level: ours.level, ..theirs } } else { theirs }, ours, "{line}");
        assert_eq!(words[words.len() - 2].parse().ok(), access.latency);
        assert_eq!(
            sample.stack,
            [StackEntry::User(VirtualAddress(hex(words[words.len() - 1])), AddressRole::Executing)]
        );
    }
}
