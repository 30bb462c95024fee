//! pprof's format: a gzipped protocol buffer. The messages are those of `proto/profile.proto` in google/pprof.

use std::io::Read;

use cyclometer_output::printable;
use flate2::Compression;
use flate2::read::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::profile::{FrameId, ModuleId, Tally};
use crate::record::WeightUnit;
use crate::view::text::caveats;
use crate::view::{FileId, FunctionId, Grouping, NamedProfile, Place, StackCounts, Subject, View};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, repeated, tag = "13")]
    comment: Vec<i64>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "3")]
    memory_limit: u64,
    #[prost(int64, tag = "5")]
    filename: i64,
    #[prost(int64, tag = "6")]
    build_id: i64,
    /// Keeps pprof from looking for symbols in whatever file now has the name.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    filename: i64,
}

/// Each sample has its count and, where the recording has one, its weight. Its thread is a label.
pub fn pprof(view: &View<'_>) -> std::io::Result<Vec<u8>> {
    let mut builder = Builder::new(view.named);
    let weight_unit = match view.event.unit {
        WeightUnit::Nanoseconds => Some("nanoseconds"),
        WeightUnit::Occurrences => Some("count"),
        WeightUnit::Samples => None,
    };
    // pprof shows the last type by default.
    for (name, unit) in
        [("samples", "count")].into_iter().chain(weight_unit.map(|unit| (&*view.event.name, unit)))
    {
        let value_type = ValueType { name: builder.string(name), unit: builder.string(unit) };
        builder.profile.sample_type.push(value_type);
    }
    // pprof takes the first mapping for the program's.
    if let Some(Subject::Module(Some(busiest))) = view.rows(Grouping::Module).first().map(|row| row.subject) {
        builder.mapping(busiest, 0);
    }
    view.tallies().for_each(|tally| builder.add_sample(tally));
    for caveat in caveats(view, &StackCounts::of(view)) {
        let comment = builder.string(caveat.text());
        builder.profile.comment.push(comment);
    }
    let mut packed = Vec::new();
    GzEncoder::new(&builder.profile.encode_to_vec()[..], Compression::default()).read_to_end(&mut packed)?;
    Ok(packed)
}

/// Ids count from 1, since 0 means none.
struct Builder<'a> {
    named: &'a NamedProfile,
    profile: Profile,
    strings: FxHashMap<String, i64>,
    mappings: FxHashMap<ModuleId, u64>,
    locations: FxHashMap<FrameId, u64>,
    functions: FxHashMap<(FunctionId, Option<FileId>), u64>,
}

impl<'a> Builder<'a> {
    fn new(named: &'a NamedProfile) -> Self {
        let (profile, strings, mappings, locations, functions) = Default::default();
        let mut builder = Self { named, profile, strings, mappings, locations, functions };
        builder.string("");
        builder
    }

    fn add_sample(&mut self, tally: &Tally) {
        let named = self.named;
        let values = [tally.samples, tally.weight].map(|value| i64::try_from(value).unwrap_or(i64::MAX));
        let sample = Sample {
            location_id: named.frames(tally.stack).map(|frame| self.location(frame)).collect(),
            value: values[..self.profile.sample_type.len()].to_vec(),
            label: vec![Label {
                key: self.string("thread"),
                text: self.string(&named.thread_name(tally.thread)),
            }],
        };
        self.profile.sample.push(sample);
    }

    fn location(&mut self, id: FrameId) -> u64 {
        if let Some(known) = self.locations.get(&id) {
            return *known;
        }
        let named = self.named;
        let frame = &named.profile.frames[id.0 as usize];
        let address = frame.address.map_or(0, |(address, _)| address.0);
        let line = named.sites(id).iter().rev().map(|site| match site.place {
            Place::Line(file, line) => {
                Line { function_id: self.function(site.function, Some(file)), line: line.into() }
            }
            _ => Line { function_id: self.function(site.function, None), line: 0 },
        });
        let location = Location {
            line: line.collect(),
            id: self.locations.len() as u64 + 1,
            mapping_id: frame.module.map_or(0, |module| self.mapping(module, address)),
            address,
        };
        self.profile.location.push(location);
        self.locations.insert(id, self.profile.location.len() as u64);
        self.profile.location.len() as u64
    }

    /// Addresses are relative to their module, so each mapping starts at 0 and grows to hold them.
    fn mapping(&mut self, id: ModuleId, address: u64) -> u64 {
        let next = self.mappings.len() as u64 + 1;
        let number = *self.mappings.entry(id).or_insert(next);
        if number == next {
            let module = self.named.module(id);
            let build_id =
                self.string(&module.build_id.as_ref().map(ToString::to_string).unwrap_or_default());
            let filename = self.string(&module.path);
            self.profile.mapping.push(Mapping {
                id: next,
                memory_limit: 0,
                filename,
                build_id,
                has_functions: true,
            });
        }
        let limit = &mut self.profile.mapping[number as usize - 1].memory_limit;
        *limit = address.saturating_add(1).max(*limit);
        number
    }

    fn function(&mut self, id: FunctionId, file: Option<FileId>) -> u64 {
        let named = self.named;
        let next = self.functions.len() as u64 + 1;
        let number = *self.functions.entry((id, file)).or_insert(next);
        if number == next {
            let filename = self.string(file.map_or("", |file| named.file(file)));
            let name = self.string(&named.function(id).name);
            self.profile.function.push(Function { id: next, name, filename });
        }
        number
    }

    /// pprof prints names to a terminal as they are.
    fn string(&mut self, text: &str) -> i64 {
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.profile.string_table.push(printable(text).into_owned());
            self.profile.string_table.len() as i64 - 1
        })
    }
}
