//! The reader and the decoder, on a real recording and on synthetic ones.

mod container;
mod damage;
mod decoding;
mod listing;
mod live;
mod recorded;
mod synthetic;

use std::io::Cursor;

use super::etl;
use crate::record::{Mapping, Record, Sample, StackEntry};

fn read(file: &[u8]) -> Vec<Record> {
    let mut records = Vec::new();
    etl::read(&mut Cursor::new(file), &mut records).unwrap();
    records
}

fn samples(records: &[Record]) -> Vec<&Sample> {
    records
        .iter()
        .filter_map(|record| if let Record::Sample(sample) = record { Some(sample) } else { None })
        .collect()
}

fn mappings(records: &[Record]) -> Vec<&Mapping> {
    records
        .iter()
        .filter_map(|record| if let Record::Map(mapping) = record { Some(mapping) } else { None })
        .collect()
}

fn warnings(records: &[Record]) -> Vec<&str> {
    records
        .iter()
        .filter_map(
            |record| {
                if let Record::Gap(text) | Record::Warning(text) = record { Some(&**text) } else { None }
            },
        )
        .collect()
}

fn addresses(sample: &Sample) -> Vec<u64> {
    let address = |entry: &StackEntry| match entry {
        StackEntry::User(address, _) | StackEntry::Kernel(address, _) => address.0,
        StackEntry::Described(frame) => frame.address.unwrap().0.0,
    };
    sample.stack.iter().map(address).collect()
}
