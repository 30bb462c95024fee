//! Cut and damaged files give what can be read and a warning, or one error.

use std::io::{self, Read, Seek, SeekFrom};

use cyclometer_testkit::mutations;

use super::synthetic::*;
use super::*;

/// Has every kind of event that the decoder reads, and forty samples.
fn varied() -> Trace {
    let mut trace = Trace::new(8);
    trace.interval(73, 0, [10_000, 10_000], "Timer");
    for round in 0..40 {
        let time = trace.sample(44, trace.high(1));
        match round % 5 {
            0 => trace.process(START, 40, "app.exe"),
            1 => trace.thread(START + round % 2, 40, 44, "name"),
            2 => {
                trace.image([LOAD, END, CLOSING][usize::from(round) % 3], 40, 0x7000, r"\Device\X\ntdll.dll")
            }
            3 => _ = trace.switch(44, 5, 48),
            _ => trace.inject(IMAGE_ID, 36, wide().long(0x7000).raw(&[1; 30])),
        }
        trace.branches(time, [40, 44], 0, &[[0x7001, 0x7002]]);
        trace.stack(time, [40, 44], &[trace.high(1), 0x7001]);
        trace.log(0x18, 38, 2, wide().long(time).words(&[40, 44]).long(1));
        trace.log(0x18, 35, 2, wide().pointers(&[1, 2, 3]));
    }
    trace
}

fn attempt(file: &[u8]) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    match etl::read(&mut Cursor::new(file), &mut records) {
        Ok(()) => Some(records),
        Err(error) => {
            assert!(records.is_empty() && error.0.contains("ETL file") && !error.0.contains('\n'), "{error}");
            None
        }
    }
}

#[test]
fn a_cut_anywhere_keeps_what_came_before_and_warns() {
    let (file, mut most) = (varied().file(), 0);
    for length in (0..file.len()).step_by(13) {
        let Some(records) = attempt(&file[..length]) else { continue };
        assert!(warnings(&records).iter().any(|warning| warning.contains("cut short")), "{length}");
        assert!(samples(&records).len() >= most, "{length}");
        most = samples(&records).len();
    }
    assert_eq!(most, 40);
}

#[test]
fn damage_costs_no_more_than_its_own_buffer() {
    let trace = varied();
    let (file, second) = (trace.file(), trace.header(0).len());
    // Its size, twice; its filled length; its first event's marker and size.
    for (offset, value) in [(0, 0), (0, 0x00ff_0000), (48, u32::MAX - 7), (72, 0x1234_5678), (76, 0)] {
        let mut file = file.clone();
        file[second + offset..][..4].copy_from_slice(&u32::to_le_bytes(value));
        let records = read(&file);
        assert!(samples(&records).len() >= 38, "{offset}");
        assert_eq!(
            warnings(&records),
            [format!("the file is damaged at byte {second}; the events there are missing")]
        );
    }
}

#[test]
fn a_small_buffer_cannot_claim_to_expand_without_bound() {
    let mut bomb = buffer(0, 0x40, &[vec![0; 16]]);
    bomb[72..87].copy_from_slice(&[0, 0, 0, 0x40, 0xff, 7, 0, 15, 255, 0, 0, 0xf0, 255, 255, 255]);
    bomb[48..52].copy_from_slice(&(16_u32 << 20).to_le_bytes());
    let records = read(&[varied().file(), bomb.repeat(2_000)].concat());
    assert_eq!(samples(&records).len(), 40);
    assert!(warnings(&records)[0].contains("damaged"));
}

#[test]
fn buffers_that_claim_each_other_are_each_read_once() {
    struct Counted<'a>(Cursor<&'a [u8]>, usize);
    impl Read for Counted<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|count| self.1 += count)
        }
    }
    impl Seek for Counted<'_> {
        fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
            self.0.seek(position)
        }
    }
    let trace = varied();
    let mut greedy = buffer(0, 0, &trace.events[1..2]);
    greedy.resize(2048, 0xff);
    for field in [0, 4, 48] {
        greedy[field..][..4].copy_from_slice(&(16_u32 << 20).to_le_bytes());
    }
    let file = [trace.header(1), greedy.repeat(500)].concat();
    let (mut input, mut records) = (Counted(Cursor::new(&file), 0), Vec::new());
    etl::read(&mut input, &mut records).unwrap();
    assert_eq!(samples(&records).len(), 500);
    assert!(input.1 < 8 * file.len(), "{} of {} bytes", input.1, file.len());
}

#[test]
fn seeded_mutations_of_a_synthetic_file_never_panic() {
    let trace = varied();
    let compressed = [trace.header(1), buffer(0, 0x40, &trace.events[..40])].concat();
    for file in [trace.file(), compressed] {
        let (read, refused): (Vec<_>, Vec<_>) =
            mutations("etl", &file, 400).map(|file| attempt(&file).is_some()).partition(|&is_read| is_read);
        assert!(read.len() > 3 * refused.len(), "{} were refused", refused.len());
    }
}

#[test]
fn seeded_mutations_of_a_real_compressed_file_never_panic() {
    let Some(file) = super::recorded::recording() else { return };
    for start in (512..file.len() - 150_000).step_by(file.len() / 6) {
        for part in mutations("etl-parts", &file[start..][..100_000], 2) {
            let records = attempt(&[&file[..512], &part].concat());
            assert!(records.is_none_or(|records| !warnings(&records).is_empty()));
        }
    }
    let records = read(&file[..600_000]);
    assert!(
        !samples(&records).is_empty()
            && warnings(&records).iter().any(|warning| warning.contains("cut short"))
    );
}
