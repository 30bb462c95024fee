//! Results kept from an earlier run. A baseline is a directory with the JSON document of each bench target.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use cyclometer::{Cause, Reason};
use cyclometer_compare::{Comparison, Entry, Figure, Fraction, Status, TIME};
use cyclometer_output::{Destination, Json, SCHEMA_VERSION, decode_text};

use super::stored::{Stored, jitter, redefined};
use super::{Contest, evidence};
use crate::options::{Options, UsageError};
use crate::sys;

/// A thousand benchmarks take about 6 MB, and twice that as UTF-16.
const LARGEST_FILE_BYTES: u64 = 128 << 20;
/// How far a machine's speed is taken to wander between two runs, beyond the scatter within them.
const DRIFT: f64 = 0.10;
/// Counts that are the same in every run of the same code, wherever and whenever it runs.
const REPEATABLE: [&str; 9] = [
    "instructions",
    "branches",
    "allocations",
    "allocated-bytes",
    "syscalls",
    "read-calls",
    "write-calls",
    "read-bytes",
    "write-bytes",
];

/// The baselines that the options name.
#[derive(Clone, Debug, Default)]
pub struct Baselines {
    /// To be written.
    pub save: Option<String>,
    /// To be compared with.
    pub compare: Option<String>,
    /// A baseline that does not exist is a warning.
    pub is_lenient: bool,
}

impl Baselines {
    pub(crate) fn is_in_use(&self) -> bool {
        self.save.is_some() || self.compare.is_some()
    }

    /// Compares the content of two saved files as if the second were this run's, which takes no measuring.
    #[inline]
    pub fn compare_files(options: &Options, [old, new]: [&[u8]; 2]) -> Result<Comparison, String> {
        let keeper = Keeper { compared: Some((String::new(), Saved::parse(old)?)), saved: None };
        let compared = keeper.compare(options, &Saved::parse(new)?.document);
        compared.ok_or("it has no benchmarks")?.map_err(|error| error.0)
    }
}

/// The files of those baselines, read before anything is measured.
#[derive(Default)]
pub(crate) struct Keeper {
    compared: Option<(String, Saved)>,
    /// Where to save, and what is there now.
    saved: Option<(PathBuf, Option<Saved>)>,
}

struct Saved {
    document: Json,
    rows: Vec<Stored>,
}

impl Keeper {
    #[inline(never)]
    pub(crate) fn open(
        baselines: &Baselines,
        session: u32,
        warnings: &mut Vec<String>,
    ) -> Result<Self, UsageError> {
        let mut keeper = Self::default();
        if let Some(name) = &baselines.compare {
            let path = file_of(name, session);
            let absent = format!("the baseline {name:?} has no {path:?}; save one with --save-baseline");
            match Saved::load(&path).map_err(UsageError)? {
                Some(saved) => keeper.compared = Some((name.clone(), saved)),
                None if baselines.is_lenient => warnings.push(absent),
                None => return Err(UsageError(absent)),
            }
        }
        if let Some(name) = &baselines.save {
            let path = file_of(name, session);
            let directory = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(directory)
                .map_err(|error| UsageError(format!("cannot create {directory:?}: {error}")))?;
            Destination::from(&path).check().map_err(|error| UsageError(error.to_string()))?;
            let before = Saved::load(&path).unwrap_or_else(|damage| {
                warnings.push(format!("replacing it, since {damage}"));
                None
            });
            keeper.saved = Some((path, before));
        }
        Ok(keeper)
    }

    /// `None` if no baseline is to be compared with.
    #[inline(never)]
    pub(crate) fn compare(
        &self,
        options: &Options,
        document: &Json,
    ) -> Option<Result<Comparison, UsageError>> {
        let ((name, saved), contest) = (self.compared.as_ref()?, &options.contest);
        let rows = Saved::rows_of(document)?;
        let is_here = saved.is_from_the_machine_of(document);
        let mut entries = Vec::new();
        for row in &rows {
            entries.push(match saved.rows.iter().find(|old| old.name == row.name) {
                Some(old) => contest.unpaired([old, row], is_here),
                None => Entry::new(&row.name, Status::Added),
            });
        }
        for old in saved.rows.iter().filter(|old| options.selects(&old.name)) {
            if !rows.iter().any(|row| row.name == old.name) {
                entries.push(Entry::new(&old.name, Status::Removed));
            }
        }
        let date = saved.document.get("date").as_text().unwrap_or("an unknown date");
        let mut header = vec![format!(
            "unpaired: the sides ran at different times, so a time must move by over {} to be called",
            Fraction(DRIFT)
        )];
        header.extend((!is_here).then(|| "the baseline is from another machine".to_owned()));
        if saved.document.get("build") != document.get("build") {
            header.push("the baseline was built with another compiler or other settings".to_owned());
        }
        if saved.document.get("pin") != document.get("pin") {
            header.push("the baseline was not pinned as this run is".to_owned());
        }
        Some(contest.conclude([format!("{name}, saved {date}"), "this run".to_owned()], header, entries))
    }

    /// What was left out or failed keeps its earlier results. Gives a warning if all is not as it was asked.
    #[inline(never)]
    pub(crate) fn save(
        &self,
        options: &Options,
        mut document: Json,
        status: u8,
    ) -> Result<Option<String>, String> {
        let Some((path, before)) = &self.saved else { return Ok(None) };
        let has_time = |row: &Json| *row.get("time") != Json::Null;
        let measured = document.get("benchmarks").as_list().unwrap_or_default().to_vec();
        let Baselines { save, compare, .. } = &options.baselines;
        if !measured.iter().any(has_time) {
            return Ok(Some(format!("no benchmark was measured, so {path:?} was not saved")));
        } else if status != 0 && save == compare {
            // A second try would otherwise compare a regression with itself.
            return Ok(Some(format!("the comparison did not pass, so {path:?} was left as it was")));
        }
        let find = |name: &Json| measured.iter().find(|row| row.get("name") == name);
        let is_missed = |old: &&Json| match find(old.get("name")) {
            Some(new) => *new.get("error") != Json::Null && has_time(old),
            None => !options.selects(old.get("name").as_text().unwrap_or_default()),
        };
        let earlier = before.as_ref().and_then(|before| before.document.get("benchmarks").as_list());
        let mut kept: Vec<Json> = earlier.unwrap_or_default().iter().filter(is_missed).cloned().collect();
        let is_foreign = before.as_ref().is_some_and(|before| !before.is_from_the_machine_of(&document));
        let dropped = if is_foreign { std::mem::take(&mut kept).len() } else { 0 };
        if let Json::Object(fields) = &mut document
            && let Some((_, Json::List(rows))) = fields.iter_mut().find(|(key, _)| key == "benchmarks")
        {
            rows.retain(|row| !kept.iter().any(|old| old.get("name") == row.get("name")));
            rows.extend(kept);
        }
        let text = format!("{}\n", document.with("machine", machine()));
        Destination::from(path).write(&text).map_err(|error| error.to_string())?;
        Ok((dropped > 0).then(|| format!("{path:?} no longer has {dropped} benchmarks from another machine")))
    }
}

impl Saved {
    /// `None` if there is no such file.
    fn load(path: &Path) -> Result<Option<Self>, String> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(LARGEST_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| format!("the baseline {path:?} cannot be read: {error}"))?,
        };
        Self::parse(&bytes).map(Some).map_err(|problem| format!("the baseline {path:?} {problem}"))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() as u64 > LARGEST_FILE_BYTES {
            return Err(format!("is larger than {} MiB", LARGEST_FILE_BYTES >> 20));
        }
        let damaged = |why: &str| format!("is damaged: {why}");
        let text = decode_text(bytes).ok_or_else(|| damaged("it is not text"))?;
        let document = Json::parse(&text).map_err(|why| damaged(&why))?;
        match document.get("schema") {
            Json::Integer(version) if *version > SCHEMA_VERSION.into() => {
                Err(format!("is from a later cyclometer, with schema {version}"))
            }
            _ => {
                let rows = Self::rows_of(&document)
                    .ok_or_else(|| damaged("a key is missing or of the wrong kind"))?;
                Ok(Self { document, rows })
            }
        }
    }

    fn rows_of(document: &Json) -> Option<Vec<Stored>> {
        document.get("benchmarks").as_list()?.iter().map(Stored::read).collect()
    }

    fn is_from_the_machine_of(&self, document: &Json) -> bool {
        let is_same = |key| self.document.get("host").get(key) == document.get("host").get(key);
        self.document.get("machine").as_text() == Some(&machine())
            && ["os", "arch", "cpu", "cpus"].into_iter().all(is_same)
    }
}

impl Contest {
    #[inline(never)]
    fn unpaired(&self, [old, new]: [&Stored; 2], is_here: bool) -> Entry {
        let status = match (&new.error, new.skipped.as_ref().or(old.skipped.as_ref())) {
            (Some(error), _) => Status::Failed(Reason::new(Cause::Failed, error)),
            (_, Some(reason)) => Status::Skipped(format!("skipped: {reason}")),
            _ if old.error.is_some() => Status::Skipped("it failed when the baseline was saved".to_owned()),
            _ if old.definition != new.definition => redefined(&old.definition, &new.definition),
            _ => Status::Compared,
        };
        let mut entry = Entry::new(&new.name, status);
        let (deciding, margin) = (self.criteria.deciding(), self.criteria.margin);
        let allowance = Fraction(DRIFT + 2.0 * (old.scatter + new.scatter));
        let mut metrics = new.clone().for_showing(&deciding).metrics(&deciding);
        metrics.retain(|metric| old.has(metric) || deciding.contains(&metric.as_str()));
        metrics.insert(0, TIME.to_owned());
        for metric in metrics.iter().filter(|_| matches!(entry.status, Status::Compared)) {
            let readings = [old.reading(metric), new.reading(metric)];
            let family = metric.split('.').next().unwrap_or_default();
            let repeats = REPEATABLE.contains(&family) || readings[1].source() == "declared";
            let mut figure =
                Figure::once(readings.clone(), repeats, margin).blurred(jitter(&readings[1]), margin);
            if figure.change.is_some_and(|change| change.bounds.is_none()) {
                figure = Figure::unpaired(readings, allowance, margin);
            }
            if !repeats && !is_here && figure.change.is_some() {
                let text =
                    format!("the baseline is from another machine, so its {metric} says nothing of this one");
                let remedy = "judge by --metric instructions, or use `cyclometer bench --against`";
                figure.change = None;
                figure.object(Reason::new(Cause::NotSupported, text).with_remedy(remedy));
            }
            entry.figures.push(figure);
        }
        evidence::weigh(&mut entry, None);
        entry
    }
}

/// A hash (FNV-1a), so that a baseline does not give the machine's name away.
fn machine() -> String {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", sys::machine_identity().into_iter().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// A name with a separator is a directory. Any other lies in cargo's target directory.
fn file_of(name: &str, session: u32) -> PathBuf {
    let program = std::env::current_exe().unwrap_or_default();
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    // Cargo's hash changes with the compiler and the features.
    let is_hash = |tail: &str| tail.len() == 16 && tail.bytes().all(|digit| digit.is_ascii_hexdigit());
    let target = stem.rsplit_once('-').filter(|(_, tail)| is_hash(tail)).map_or(&*stem, |(target, _)| target);
    let directory = if name.contains(std::path::is_separator) || name.starts_with('.') {
        PathBuf::from(name)
    } else {
        let root = program.ancestors().find(|directory| directory.join("CACHEDIR.TAG").is_file());
        root.unwrap_or(Path::new("target")).join("cyclometer").join("baselines").join(name)
    };
    let package = std::env::var("CARGO_PKG_NAME").map(|package| package + ".").unwrap_or_default();
    let suite = if session == 0 { String::new() } else { format!(".{session}") };
    directory.join(format!("{package}{target}{suite}.json"))
}
