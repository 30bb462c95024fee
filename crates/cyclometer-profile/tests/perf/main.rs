//! Reading and writing perf.data.

mod branches;
mod corpus;
mod damage;
mod memory;
mod spe;
mod synthetic;
mod tool;
mod tracepoints;
mod writer;

use std::collections::BTreeMap;
use std::io::Cursor;

use cyclometer_profile::Unreadable;
use cyclometer_profile::engine::perf;
use cyclometer_profile::engine::record::{Record, Sample, Sink};

fn read(bytes: &[u8]) -> Result<Vec<Record>, Unreadable> {
    let mut records = Vec::new();
    perf::read(&mut Cursor::new(bytes), &mut records).map(|()| records)
}

fn read_stream(mut bytes: &[u8]) -> Result<Vec<Record>, Unreadable> {
    let mut records = Vec::new();
    perf::Reader::default().read_stream(&mut bytes, &mut records).map(|()| records)
}

fn write(records: &[Record]) -> Vec<u8> {
    let extras = perf::Extras {
        accesses: samples(records).any(|sample| sample.access.is_some())
            || records.iter().any(|record| matches!(record, Record::DataMap(_))),
        branches: samples(records).any(|sample| !sample.branches.is_empty()),
    };
    let mut writer = perf::Writer::with_extras(Cursor::new(Vec::new()), extras).unwrap();
    records.iter().for_each(|record| writer.take(record.clone()));
    writer.finish().unwrap().into_inner()
}

fn samples(records: &[Record]) -> impl Iterator<Item = &Sample> {
    records.iter().filter_map(|record| if let Record::Sample(sample) = record { Some(sample) } else { None })
}

fn warnings(records: &[Record]) -> impl Iterator<Item = &str> {
    records.iter().filter_map(|record| {
        if let Record::Gap(text) | Record::Warning(text) = record { Some(&text[..]) } else { None }
    })
}

/// The events that have samples, in order, and how many each has.
fn counts(records: &[Record]) -> Vec<(String, u64)> {
    let (mut names, mut counts) = (Vec::new(), BTreeMap::new());
    for record in records {
        match record {
            Record::Event(event) => names.push(event.name.clone()),
            Record::Sample(sample) => {
                let index = sample.event.0 as usize;
                *counts.entry((index, names[index].clone())).or_default() += sample.count;
            }
            _ => {}
        }
    }
    counts.into_iter().map(|((_, name), count)| (name, count)).collect()
}
