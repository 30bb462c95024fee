//! Reads a perf.data in one pass over its records.

use std::io::{BufRead, Cursor, Read, Seek, SeekFrom};

use super::abi::{feature, kind};
use super::framing::{Damage, LARGEST_PART_BYTES, Raw, Records};
use super::header::{FileHeader, PIPE_HEADER_BYTES, Sections};
use super::order::{Content, Queue};
use super::simpleperf::{Files, Namer};
use super::spe::Buffer;
use super::zstd::Inflater;
use super::{Decoder, Observer, features, own};
use crate::bytes::Bytes;
use crate::error::Unreadable;
use crate::record::{Record, Sink};
use crate::spe;
use crate::symbols::Search;

/// simpleperf splits a record that is too long for perf. The longest hold the kernel's symbols, in a few MB.
const LARGEST_JOINED_RECORD: usize = 64 << 20;

/// Given a file to write, `perf inject` can make another directory of it.
pub(crate) const SPLIT_BY_THREADS: &str = "`perf record --threads` spread the samples over several files; \
    join them with `perf inject -i DIRECTORY -o - | cyclometer report -`";

/// A file.
pub trait Input: BufRead + Seek {}

impl<T: BufRead + Seek + ?Sized> Input for T {}

/// Reads a perf.data of either mode, which starts at the start of `input`.
pub fn read(input: &mut dyn Input, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    Reader::default().read(input, sink)
}

/// [`read`], with choices.
#[derive(Default)]
pub struct Reader<'a> {
    /// Where to find the binaries that copied stacks are unwound with.
    pub search: Search,
    /// For what a [`Record`] has no place for. Files of our own hold no such thing, and do not call it.
    pub observer: Option<Observer<'a>>,
}

impl Reader<'_> {
    /// Reads a file.
    pub fn read(self, mut input: &mut dyn Input, sink: &mut dyn Sink) -> Result<(), Unreadable> {
        let Some(header) = FileHeader::read(&mut input)? else { return self.read_pipe(input, sink) };
        let failed = |error: std::io::Error| Unreadable(error.to_string());
        let mut session = Session::new(self);
        let mut sections = Sections::new(&mut *input).map_err(failed)?;
        session.has_events = header.read_events(&mut sections, &mut session.decoder.events).is_some();
        let mut files = Files::default();
        if header.is_finished() && session.read_features(&header, &mut sections, &mut files).is_none() {
            session.caveats.push("the tables that end the recording are missing or damaged, so it may lack build ids and event names");
        }
        input.seek(SeekFrom::Start(header.data.offset)).map_err(failed)?;
        if files.is_empty() {
            session.read_data(&header, input, sink)
        } else {
            session.read_data(&header, input, &mut Namer::new(&files, sink))
        }
    }

    /// Reads what cannot seek. That loses nothing of a pipe-mode recording, or of one of our own.
    pub fn read_stream(self, mut input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<(), Unreadable> {
        let Some(header) = FileHeader::read(&mut input)? else { return self.read_pipe(input, sink) };
        let failed = |error: std::io::Error| Unreadable(error.to_string());
        if header.data.offset > LARGEST_PART_BYTES {
            return Err(Unreadable(
                "this perf.data's records start too late for a stream; give it as a file".into(),
            ));
        }
        let mut start = vec![0; header.size as usize];
        input.take(header.data.offset - header.size).read_to_end(&mut start).map_err(failed)?;
        let mut session = Session::new(self);
        let mut sections = Sections::new(Cursor::new(start)).map_err(failed)?;
        session.has_events = header.read_events(&mut sections, &mut session.decoder.events).is_some();
        if header.is_finished() && header.has_features() {
            session.caveats.push("build ids and event names come last in this recording, too late for a stream; give it as a file");
        }
        session.read_data(&header, input, sink)
    }

    fn read_pipe(self, input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<(), Unreadable> {
        Session::new(self).run(Records::new(input, PIPE_HEADER_BYTES, None), sink)
    }
}

struct Session<'a> {
    decoder: Decoder,
    observer: Option<Observer<'a>>,
    queue: Queue,
    /// False if a file's table of events is damaged.
    has_events: bool,
    /// Warnings that wait until the file has proved not to be one of ours, which needs no tables.
    caveats: Vec<&'static str>,
    /// Likewise, for those that make totals too low.
    gaps: Vec<&'static str>,
    /// The parts so far of a record that simpleperf split.
    parts: Vec<u8>,
    has_records: bool,
}

impl<'a> Session<'a> {
    fn new(reader: Reader<'a>) -> Self {
        Self {
            decoder: Decoder::for_file(reader.search),
            observer: reader.observer,
            queue: Queue::default(),
            has_events: true,
            caveats: Vec::new(),
            gaps: Vec::new(),
            parts: Vec::new(),
            has_records: false,
        }
    }

    /// Takes every section that it can. `None` if any is damaged.
    fn read_features(
        &mut self,
        header: &FileHeader,
        sections: &mut Sections<impl Read + Seek>,
        files: &mut Files,
    ) -> Option<()> {
        let mut outcome = Some(());
        for (feature, section) in header.features(sections)? {
            outcome = outcome.and(match feature {
                feature::DIRECTORY => {
                    self.gaps.push(SPLIT_BY_THREADS);
                    Some(())
                }
                feature::SIMPLEPERF_FILES | feature::SIMPLEPERF_FILES2 => sections
                    .read(section)
                    .and_then(|bytes| files.add(&bytes, feature == feature::SIMPLEPERF_FILES)),
                _ if features::is_wanted(feature) => sections
                    .read(section)
                    .and_then(|bytes| features::section(&mut self.decoder, feature, &bytes)),
                _ => Some(()),
            });
        }
        outcome
    }

    fn read_data(
        mut self,
        header: &FileHeader,
        input: &mut dyn BufRead,
        sink: &mut dyn Sink,
    ) -> Result<(), Unreadable> {
        if !header.is_finished() {
            self.gaps.push("the recording was never finished, so it lacks its last samples, and may lack build ids and event names");
        }
        self.run(
            Records::new(input, header.data.offset, header.is_finished().then(|| header.data.end())),
            sink,
        )
    }

    fn run(mut self, mut records: Records<'_>, sink: &mut dyn Sink) -> Result<(), Unreadable> {
        let mut inflater = Inflater::default();
        let outcome = match self.step(&mut records, &mut inflater, sink) {
            Ok(Step::Ours(version)) => return own::read(version, records, sink),
            _ if !self.has_events => {
                return Err(Unreadable("this perf.data's table of events is missing or damaged".into()));
            }
            mut step => loop {
                match step {
                    Ok(Step::End) => break Ok(()),
                    Ok(_) => step = self.step(&mut records, &mut inflater, sink),
                    Err(damage) => break Err(damage),
                }
            },
        };
        let outcome = outcome.and(inflater.finish(&mut |record| self.take(record, sink)));
        match &outcome {
            Err(damage) if !self.has_records => {
                return Err(Unreadable(format!(
                    "this perf.data has no records before byte {}: {damage}",
                    records.start
                )));
            }
            _ if self.decoder.events.len() == 0 => {
                return Err(Unreadable("this perf.data describes no event".into()));
            }
            _ => {}
        }
        self.queue.end();
        self.release(sink);
        self.gaps.iter().for_each(|gap| self.decoder.tell_gap_once(gap, sink));
        if self.queue.is_disordered {
            self.caveats
                .push("records are too far out of order to sort, so some samples may have wrong names");
        }
        self.caveats.iter().for_each(|caveat| self.decoder.warn_once(caveat, sink));
        self.decoder.finish(sink);
        if let Err(damage) = outcome {
            sink.take(Record::Gap(format!(
                "the recording was read only up to byte {}: {damage}",
                records.start
            )));
        }
        Ok(())
    }

    /// Reads one record, with any payload that follows it.
    fn step(
        &mut self,
        records: &mut Records<'_>,
        inflater: &mut Inflater,
        sink: &mut dyn Sink,
    ) -> Result<Step, Damage> {
        if self.decoder.events.is_overfull() {
            return Err(Damage::TooManyEvents);
        }
        let Some(record) = records.next()? else { return Ok(Step::End) };
        if let Some(version) = own::version(record) {
            return Ok(Step::Ours(version));
        }
        let mut body = Bytes(record.body);
        match record.kind {
            _ if !self.has_events => {}
            kind::COMPRESSED => inflater.push(record.body, &mut |record| self.take(record, sink))?,
            kind::COMPRESSED2 => {
                let payload = body.u64().and_then(|size| body.take(size)).ok_or(Damage::NotARecord)?;
                inflater.push(payload, &mut |record| self.take(record, sink))?;
            }
            kind::FINISHED_ROUND if inflater.defers_round() => {}
            // perf's data follows the record, where simpleperf's is inside it.
            kind::TRACING_DATA if record.body.len() <= 8 => {
                let size = body.u32().ok_or(Damage::NotARecord)?;
                self.decoder.events.name_tracepoints(records.read(size.into())?);
            }
            kind::AUXTRACE => {
                let size = body.u64().ok_or(Damage::NotARecord)?;
                if self.decoder.spe.pmu.is_some() {
                    let buffer = Buffer::parse(&mut body).ok_or(Damage::NotARecord)?;
                    self.take_operations(records.read(size)?, buffer, sink);
                } else {
                    let warning = "the recording holds a hardware trace, which is not decoded; `perf inject --itrace` turns it into samples";
                    self.decoder.warn_once(warning, sink);
                    records.skip(size)?;
                }
            }
            _ => self.take(record, sink),
        }
        Ok(Step::More)
    }

    fn take_operations(&mut self, aux: &[u8], buffer: Buffer, sink: &mut dyn Sink) {
        let mut operations = spe::operations(aux);
        for operation in &mut operations {
            self.has_records = true;
            self.queue.push_operation(self.decoder.spe.time(&operation), operation, buffer);
            self.release(sink);
        }
        self.decoder.malformed += operations.damaged();
    }

    fn take(&mut self, record: Raw<'_>, sink: &mut dyn Sink) {
        match record.kind {
            kind::SIMPLEPERF_SPLIT if self.parts.len() < LARGEST_JOINED_RECORD => {
                self.parts.extend(record.body)
            }
            kind::SIMPLEPERF_SPLIT_END => {
                let parts = std::mem::take(&mut self.parts);
                match Raw::first(&parts) {
                    Some((record, _)) => self.take_whole(record, sink),
                    None => self.decoder.tell_gap_once("a record that simpleperf split is damaged", sink),
                }
            }
            _ => self.take_whole(record, sink),
        }
    }

    fn take_whole(&mut self, record: Raw<'_>, sink: &mut dyn Sink) {
        if record.kind == kind::FINISHED_ROUND {
            // An AUX buffer is saved only as it fills, so its records may be many rounds old.
            if self.decoder.spe.pmu.is_none() {
                self.queue.end_round();
            }
        } else if record.kind >= kind::ATTR {
            if features::record(&mut self.decoder, record).is_none() {
                self.decoder.warn_once("a record that describes the recording is damaged", sink);
            }
        } else {
            self.has_records = true;
            match self.decoder.events.time(record) {
                Some(time) => self.queue.push(time, record),
                None => self.decode(record, sink),
            }
        }
        self.release(sink);
    }

    fn release(&mut self, sink: &mut dyn Sink) {
        while let Some(queued) = self.queue.pop() {
            match queued.content {
                Content::Record { kind, misc, body } => self.decode(Raw { kind, misc, body: &body }, sink),
                Content::Operation(boxed) => self.decoder.operation(&boxed.0, boxed.1, sink),
            }
        }
    }

    fn decode(&mut self, record: Raw<'_>, sink: &mut dyn Sink) {
        match &mut self.observer {
            Some(observer) => self.decoder.take(record, observer, sink),
            None => self.decoder.take(record, &mut |_, _| {}, sink),
        }
    }
}

enum Step {
    More,
    End,
    /// The record that starts a file of our own, with the version of its notes.
    Ours(u32),
}
