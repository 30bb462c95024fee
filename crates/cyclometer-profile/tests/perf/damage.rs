//! Damaged files give what they can and say so. None panics, or allocates what it only claims to need.

use std::io::Cursor;

use cyclometer_profile::engine::perf;
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::{HotBranches, MemoryAccesses};
use cyclometer_testkit::mutations;

use crate::corpus::recordings;
use crate::{read, read_stream, samples, spe, synthetic, warnings, write, writer};

/// Name and bytes: those that need no corpus, and the corpus's small ones.
fn originals() -> Vec<(String, Vec<u8>)> {
    let mut files = vec![
        ("ours".to_string(), write(&writer::stream(1, 60))),
        ("every field".into(), synthetic::every_field()),
        ("SPE".into(), spe::every_source()),
        ("compressed".into(), synthetic::compressed(20, false)),
    ];
    let real =
        recordings().into_iter().map(|recording| (recording.name, std::fs::read(recording.path).unwrap()));
    files.extend(real.filter(|(_, bytes)| bytes.len() < 40_000));
    files
}

#[test]
fn mutations_are_read_or_refused_in_one_line() {
    let (mut readable, mut refused) = (0, 0);
    for (name, original) in originals() {
        for (round, bytes) in
            mutations(if name == "SPE" { "spe" } else { "perf" }, &original, 120).enumerate()
        {
            let mut summer = Summer::new();
            let outcome = match round % 4 {
                0 => perf::Reader::default().read_stream(&mut &bytes[..], &mut summer),
                _ => perf::read(&mut Cursor::new(&bytes), &mut summer),
            };
            match outcome.map(|()| summer.finish()) {
                Ok(_) => readable += 1,
                Err(error) => {
                    assert!(!error.to_string().contains('\n'), "{name}: {error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(readable > refused && refused > 0, "{readable} read, {refused} refused");
}

#[test]
fn a_file_cut_in_its_records_warns_and_keeps_what_came_before() {
    for (name, bytes) in originals() {
        let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
        // A pipe that is cut between two records looks whole, so these cuts are at odd places.
        let end = if word(8) == 16 { bytes.len() } else { word(40) + word(48) };
        let mut kept = 0;
        for cut in (1..end).step_by((end / 40 + 8) & !7).chain([end - 3]).filter(|&cut| cut < end - 2) {
            let Ok(records) = read(&bytes[..cut]) else {
                assert_eq!(kept, 0, "{name} at {cut}");
                continue;
            };
            assert!(warnings(&records).any(|text| text.contains("read only up to")), "{name} at {cut}");
            assert!(samples(&records).count() >= kept, "{name} at {cut}");
            kept = samples(&records).count();
        }
        let all = samples(&read(&bytes).unwrap()).count();
        assert!(kept + 2 >= all || name.contains("compressed") || name == "SPE", "{name}: {kept} of {all}");
    }
}

#[test]
fn a_header_that_was_never_finished_loses_no_sample() {
    for (name, mut bytes) in originals().into_iter().filter(|(name, bytes)| bytes[8] != 16 && name != "ours")
    {
        let all = samples(&read(&bytes).unwrap()).count();
        let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
        bytes.truncate(word(40) + word(48));
        bytes[48..56].fill(0);
        for records in [read(&bytes).unwrap(), read_stream(&bytes).unwrap()] {
            assert_eq!(samples(&records).count(), all, "{name}");
            assert!(warnings(&records).any(|text| text.contains("never finished")), "{name}");
        }
    }
}

#[test]
fn other_versions_are_refused_by_name() {
    for (start, cause) in
        [(&b"2ELIFREP"[..], "big-endian"), (b"PERFFILE", "first version"), (b"PERFILE2h", "cut short")]
    {
        assert!(perf::recognises(start));
        assert!(read(start).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn reports_on_memory_and_branches_survive_mutations() {
    let mut files =
        vec![("SPE".to_string(), spe::every_source()), ("every field".into(), synthetic::every_field())];
    let wanted = ["quipper/perf.data.branch-4.14", "quipper/perf.data.weight_struct"];
    let real = recordings().into_iter().filter(|recording| wanted.contains(&&*recording.name));
    files.extend(
        real.map(|recording| (recording.name, only_samples(&std::fs::read(recording.path).unwrap()))),
    );
    let (scratch, mut shown) = (cyclometer_testkit::Scratch::new(), [0, 0]);
    let path = scratch.file("mutant");
    for (name, original) in files {
        for bytes in mutations(if name == "SPE" { "spe" } else { "perf" }, &original, 120) {
            std::fs::write(&path, bytes).unwrap();
            let memory = MemoryAccesses::open(&path).map(|report| report.to_string());
            let branches = HotBranches::open(&path).map(|report| report.to_string());
            for (text, count) in [memory, branches].into_iter().zip(&mut shown) {
                *count += usize::from(text.is_ok());
                assert!(!text.unwrap_or_default().contains("NaN"), "{name}");
            }
        }
    }
    assert!(shown.iter().all(|&count| count > 0), "{shown:?}");
}

/// The file's events and samples alone, so that a mutation is likely to meet a sample.
fn only_samples(file: &[u8]) -> Vec<u8> {
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
    let (start, end) = (word(40), word(40) + word(48));
    let (mut kept, mut at) = (file[..start].to_vec(), start);
    while at < end {
        let record = &file[at..][..usize::from(u16::from_le_bytes([file[at + 6], file[at + 7]]))];
        kept.extend(if record[0] == 9 { record } else { &[] });
        at += record.len();
    }
    let size = (kept.len() - start) as u64;
    kept[48..56].copy_from_slice(&size.to_le_bytes());
    kept[72..104].fill(0);
    kept
}
