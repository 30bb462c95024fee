//! Reads a table from its property list, XML or binary. A table with any damaged event is refused
//! whole, since the kernel would count a wrong number without complaint.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use plist::{Dictionary, Value};

use super::{Architecture, CounterSet, Table, TableEvent};
use crate::decode_text;

/// Thirty times the largest table known.
const LARGEST_FILE_BYTES: usize = 4 << 20;

/// A file that is not a usable table. It displays as one line.
#[derive(Debug)]
pub struct TableError {
    path: PathBuf,
    problem: String,
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read the kpep table {:?}: {}", self.path, self.problem)
    }
}

impl std::error::Error for TableError {}

impl Table {
    /// Reads the table in the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(LARGEST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| error.to_string())
            .and_then(|_| Self::parse(&bytes))
            .map_err(|problem| TableError { path: path.to_owned(), problem })
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let root = property_list(bytes)?;
        let root = Fields::of(&root, "the top level".to_owned())?;
        let cpu = root.section("system")?.section("cpu")?;
        let architecture = match cpu.required("architecture", Fields::text)?.as_str() {
            "arm64" | "arm64e" => Architecture::Arm64,
            "x86_64" => Architecture::X86,
            other => return Err(format!("its architecture is {other:?}, and not arm64 or x86_64")),
        };
        let mut table = Self {
            name: root.required("name", Fields::text)?,
            chip: cpu.text("marketing_name")?,
            architecture,
            fixed: cpu.required("fixed_counters", Fields::counters)?,
            configurable: cpu.required("config_counters", Fields::counters)?,
            events: Vec::new(),
            aliases: Default::default(),
        };
        if !table.fixed.and(table.configurable).is_empty() {
            return Err("its fixed_counters and config_counters overlap".to_owned());
        }
        for (name, event) in cpu.section("events")?.entries {
            let event = table.parse_event(name, &Fields::of(event, format!("event {name:?}"))?)?;
            table.events.push(event);
        }
        if table.events.is_empty() {
            return Err("it has no events".to_owned());
        }
        table.events.sort_by(|a, b| a.name.cmp(&b.name));
        if cpu.entries.contains_key("aliases") {
            let aliases = cpu.section("aliases")?;
            for alias in aliases.entries.keys() {
                table.aliases.insert(alias.clone(), aliases.required(alias, Fields::text)?);
            }
        }
        Ok(table)
    }

    fn parse_event(&self, name: &str, fields: &Fields<'_>) -> Result<TableEvent, String> {
        let (largest_number, unit_mask) = match self.architecture {
            Architecture::Arm64 => (0xffff, None),
            Architecture::X86 => (0xff, fields.number("umask", 0xff)?),
        };
        let (config, counters) =
            match (fields.number("fixed_counter", 31)?, fields.number("number", largest_number)?) {
                (Some(listed), _) => {
                    // Intel gives fixed counter n the unit mask n + 1. Apple's Skylake table puts
                    // CPU_CLK_UNHALTED.REF_TSC on counter 1, where the core's own cycles are.
                    let counter = unit_mask.and_then(|mask| mask.checked_sub(1)).unwrap_or(listed);
                    (None, CounterSet::only(counter as u32).and(self.fixed))
                }
                (None, Some(number)) => {
                    let counters = fields.counters("counters_mask")?.unwrap_or(self.configurable);
                    (Some(number | unit_mask.unwrap_or(0) << 8), counters.and(self.configurable))
                }
                (None, None) => {
                    return Err(format!("{} has neither a number nor a fixed_counter", fields.owner));
                }
            };
        if counters.is_empty() {
            return Err(format!("{} fits none of the chip's counters", fields.owner));
        }
        let (description, fallback) = (fields.text("description")?, fields.text("fallback")?);
        Ok(TableEvent { name: name.to_owned(), description, config, counters, fallback })
    }
}

fn property_list(bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() > LARGEST_FILE_BYTES {
        return Err(format!("it is over {} MiB, far larger than any table", LARGEST_FILE_BYTES >> 20));
    }
    if bytes.trim_ascii().is_empty() {
        return Err("it is empty".to_owned());
    }
    let mut rationed = Rationed { bytes: Cursor::new(bytes), ration: Rationed::FULL };
    let parsed = if bytes.starts_with(b"bplist") {
        Value::from_reader(&mut rationed)
    } else {
        Value::from_reader_xml(decode_text(bytes).as_ref().map_or(bytes, String::as_bytes))
    };
    parsed.map_err(|error| {
        // The parser names its error as a Rust value, which may quote the file.
        let text = error.to_string();
        let kind: String = text.chars().take_while(char::is_ascii_alphanumeric).collect();
        match kind.as_str() {
            "Io" if rationed.ration == 0 => return "it unfolds to far more than any table".to_owned(),
            "DepthLimit" => return "it is nested more than 128 deep".to_owned(),
            _ => {}
        }
        let place =
            text.rsplit_once(" (offset ").map(|(_, rest)| format!(" at byte {}", rest.trim_end_matches(')')));
        format!(
            "it is damaged, or is not an XML or binary property list ({kind}{})",
            place.unwrap_or_default()
        )
    })
}

/// A binary list may refer to one object many times over, so a small file can unfold without end.
/// Each visit to an object reads it again; limiting the reads limits the memory.
struct Rationed<'a> {
    bytes: Cursor<&'a [u8]>,
    ration: usize,
}

impl Rationed<'_> {
    const FULL: usize = 256 << 20;
    /// Roughly what the parser keeps for the smallest object.
    const LEAST_CHARGE: usize = 128;
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.ration = self.ration.saturating_sub(length.max(Self::LEAST_CHARGE));
        if self.ration == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(length) }
    }
}

impl Seek for Rationed<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(position)
    }
}

/// A dictionary, and what to call it in a message.
struct Fields<'a> {
    entries: &'a Dictionary,
    owner: String,
}

impl<'a> Fields<'a> {
    fn of(value: &'a Value, owner: String) -> Result<Self, String> {
        match value.as_dictionary() {
            Some(entries) => Ok(Self { entries, owner }),
            None => Err(format!("{owner} is not a dictionary")),
        }
    }

    fn section(&self, key: &str) -> Result<Self, String> {
        Self::of(self.entries.get(key).ok_or_else(|| self.lacks(key))?, format!("{key:?}"))
    }

    fn required<T>(&self, key: &str, get: fn(&Self, &str) -> Result<Option<T>, String>) -> Result<T, String> {
        get(self, key)?.ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, key: &str) -> String {
        format!("{} has no {key:?}", self.owner)
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        let wrong = || format!("{key:?} of {} is not text", self.owner);
        self.entries.get(key).map(|value| value.as_string().map(String::from).ok_or_else(wrong)).transpose()
    }

    fn number(&self, key: &str, largest: u64) -> Result<Option<u64>, String> {
        let wrong = || format!("{key:?} of {} is not a whole number from 0 to {largest}", self.owner);
        let check =
            |value: &Value| value.as_unsigned_integer().filter(|number| *number <= largest).ok_or_else(wrong);
        self.entries.get(key).map(check).transpose()
    }

    /// Despite their names, `fixed_counters` and `config_counters` are bit masks too.
    fn counters(&self, key: &str) -> Result<Option<CounterSet>, String> {
        Ok(self.number(key, u32::MAX.into())?.map(|mask| CounterSet(mask as u32)))
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::{as_people_save, mutations};

    use super::super::synthetic;
    use super::*;

    fn binary(xml: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        Value::from_reader_xml(xml.as_bytes()).unwrap().to_writer_binary(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn binary_and_xml_give_the_same_table() {
        let table = Table::parse(synthetic::m1().as_bytes()).unwrap();
        assert_eq!(Table::parse(&binary(&synthetic::m1())).unwrap(), table);
        assert_eq!(table.event("inst_all").unwrap().config(), Some(0x8c));
    }

    #[test]
    fn the_numbers_of_counters_are_bit_masks() {
        let table = Table::parse(synthetic::m1().as_bytes()).unwrap();
        assert!(table.fixed_counters().eq(0..2) && table.configurable_counters().eq(2..10));
        assert!(table.event("INST_BRANCH").unwrap().counters().eq(5..8));
        assert!(table.event("CORE_ACTIVE_CYCLE").unwrap().counters().eq(2..10));
    }

    #[test]
    fn intel_reference_cycles_are_not_read_from_the_cycle_counter() {
        let table = Table::parse(synthetic::skylake().as_bytes()).unwrap();
        assert!(table.event("ReferenceCycles").unwrap().counters().eq([2]));
    }

    #[test]
    fn a_damaged_field_is_named() {
        for (good, bad, complaint) in [
            ("<integer>140<", "<integer>-140<", "\"number\" of event \"INST_ALL\" is not a whole number"),
            ("<integer>140<", "<integer>65536<", "from 0 to 65535"),
            ("<integer>128<", "<integer>1<", "fits none of the chip's counters"),
            ("<integer>1020<", "<integer>1023<", "overlap"),
            ("<key>number", "<key>code", "neither a number nor a fixed_counter"),
            ("<key>events", "<key>other", "\"cpu\" has no \"events\""),
            ("arm64", "ppc", "its architecture is \"ppc\""),
        ] {
            let problem = Table::parse(synthetic::m1().replace(good, bad).as_bytes()).unwrap_err();
            assert!(problem.contains(complaint), "{problem}");
        }
    }

    #[test]
    fn xml_reads_the_same_however_it_was_saved() {
        let xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", synthetic::m1());
        for (habit, bytes) in as_people_save(&xml) {
            assert_eq!(Table::parse(&bytes), Ok(Table::parse(xml.as_bytes()).unwrap()), "{habit}");
        }
    }

    #[test]
    fn any_cut_or_mutation_gives_a_sound_table_or_one_line() {
        for whole in [binary(&synthetic::skylake()), synthetic::skylake().into_bytes()] {
            let cuts = (0..whole.len()).map(|length| whole[..length].to_vec());
            for bytes in cuts.chain(mutations("kpep", &whole, 1500)) {
                match Table::parse(&bytes) {
                    Ok(table) => assert!(table.events.iter().all(|event| !event.counters.is_empty())),
                    Err(problem) => assert!(!problem.contains('\n') && problem.len() < 300, "{problem}"),
                }
            }
        }
    }

    #[test]
    fn a_list_that_unfolds_without_end_is_refused() {
        // Object n is an array that holds object n + 1 twice; the last is `true`.
        const DEPTH: u8 = 60;
        let mut bytes = b"bplist00".to_vec();
        bytes.extend((1..=DEPTH).flat_map(|next| [0xa2, next, next]).chain([0x09]));
        let offsets_at = bytes.len() as u64;
        bytes.extend((0..=DEPTH).map(|object| 8 + 3 * object).chain([0, 0, 0, 0, 0, 0, 1, 1]));
        bytes.extend([u64::from(DEPTH) + 1, 0, offsets_at].into_iter().flat_map(u64::to_be_bytes));
        assert!(Table::parse(&bytes).unwrap_err().contains("unfolds"));
    }
}
