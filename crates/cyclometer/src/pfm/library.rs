//! What is asked of libpfm4, and what its answers mean.

use super::{Core, Encoding, Failure, choice, errata};
use crate::sys::with_libpfm;
use crate::table::Model;
use crate::{Cause, Reason};

/// The table of `PERF_COUNT_HW_CPU_CYCLES` and the kernel's other generic events.
const GENERIC_TABLE: &str = "perf";
const TRACEPOINT: u32 = 2;
const RAW: u32 = 4;
/// Well within `PFMLIB_MAX_ATTRS`, which also holds the defaults and what an alias stands for.
const MOST_PARTS: usize = 24;
/// `exclude_user`, `exclude_kernel` and `exclude_host` among the flags of a `perf_event_attr`.
const EXCLUSIONS: u64 = 1 << 4 | 1 << 5 | 1 << 19;

/// The library's calls. Each decides nothing.
pub(crate) trait Libpfm {
    fn tables(&self) -> Vec<TableInfo>;
    /// Each event with its unit masks.
    fn events(&self, table: &TableInfo) -> Vec<(Entry, Vec<Entry>)>;
    fn encode(&self, name: &str) -> Result<Encoded, Code>;
}

/// What libpfm4 calls a PMU.
#[derive(Clone, Debug)]
pub(crate) struct TableInfo {
    pub(crate) name: String,
    pub(crate) is_core: bool,
    pub(crate) is_detected: bool,
    #[cfg_attr(
        not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")),
        allow(dead_code)
    )]
    pub(crate) first_event: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) description: String,
}

pub(crate) struct Encoded {
    pub(crate) full_name: String,
    pub(crate) kind: u32,
    pub(crate) config: u64,
    pub(crate) config1: u64,
    pub(crate) flags: u64,
}

/// A `PFM_ERR_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code(pub(crate) i32);

impl Code {
    const NOT_SUPPORTED: Self = Self(-1);
    const INVALID: Self = Self(-2);
    pub(crate) const NOT_FOUND: Self = Self(-4);
    const COMBINATION: Self = Self(-5);
    const MASK: Self = Self(-6);
    const ATTRIBUTE: Self = Self(-8);
    const VALUE: Self = Self(-9);
    const ALREADY_SET: Self = Self(-10);
}

/// Encodes `[table::]EVENT[:MASK…][:attribute=value…]`.
pub(crate) fn encode(name: &str, core: Core<'_>) -> Result<Encoding, Failure> {
    with_libpfm(|library| encode_with(library, name, core)).unwrap_or_else(|| Err(Failure::Missing(absent())))
}

/// Every `EVENT:MASK` of the core's table, and every `EVENT` that has no masks.
#[cfg_attr(not(feature = "catalog"), allow(dead_code))]
pub(crate) fn events(core: Core<'_>) -> Result<Vec<Entry>, Reason> {
    let listed = with_libpfm(|library| Ok(library.events(&own_table(library, core)?)));
    let mut entries = Vec::new();
    for (event, masks) in listed.unwrap_or_else(|| Err(absent()))? {
        let has_masks = !masks.is_empty();
        entries.extend(
            masks.into_iter().map(|mask| Entry { name: format!("{}:{}", event.name, mask.name), ..mask }),
        );
        entries.extend((!has_masks).then_some(event));
    }
    Ok(entries)
}

fn absent() -> Reason {
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        Reason::new(Cause::NotSupported, "libpfm4 is not installed")
            .with_remedy("sudo apt install libpfm4, or sudo dnf install libpfm")
    } else {
        Reason::new(Cause::NotSupported, "libpfm4 is loaded only on Linux with glibc")
    }
}

fn own_table(library: &dyn Libpfm, core: Core<'_>) -> Result<TableInfo, Reason> {
    choice::choose(library.tables(), core, &|| Model::of_this_machine().contains(core.model)).ok_or_else(
        || {
            Reason::new(Cause::NotSupported, format!("the installed libpfm4 has no table for {}", core.model))
                .with_remedy("use the vendor's names, which `cyclometer tables fetch` supplies")
        },
    )
}

pub(super) fn encode_with(library: &dyn Libpfm, name: &str, core: Core<'_>) -> Result<Encoding, Failure> {
    let (prefix, event) = name.split_once("::").map_or((None, name), |(table, event)| (Some(table), event));
    // The library copies attributes into an array without counting unit masks.
    if event.split([':', '.']).count() > MOST_PARTS {
        return Err(Failure::Refused("it has too many unit masks and attributes".to_owned()));
    }
    let generic = || match library.encode(&format!("{GENERIC_TABLE}::{event}")) {
        Ok(encoded) if encoded.kind != TRACEPOINT => selection(&encoded, event),
        _ => Err(Failure::Unknown),
    };
    if prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case(GENERIC_TABLE)) {
        return generic();
    }
    let table = match (own_table(library, core), prefix) {
        (Ok(own), Some(prefix)) if !own.name.eq_ignore_ascii_case(prefix) => {
            return Err(foreign(library, prefix, &own));
        }
        (Ok(own), _) => own,
        (Err(reason), Some(_)) => return Err(Failure::Missing(reason)),
        (Err(reason), None) => return generic().map_err(|_| Failure::Missing(reason)),
    };
    match library.encode(&format!("{}::{event}", table.name)) {
        // The library may give the number that this machine's kernel has for the core PMU.
        Ok(encoded) => selection(&Encoded { kind: RAW, ..encoded }, event),
        Err(Code::NOT_FOUND) if prefix.is_none() => generic(),
        Err(Code::NOT_FOUND | Code::INVALID) => Err(Failure::Unknown),
        Err(Code::NOT_SUPPORTED) => Err(Failure::Missing(Reason::new(
            Cause::NotSupported,
            "libpfm4 finds no perf_event in this kernel",
        ))),
        Err(code) => Err(Failure::Refused(explain(library, &table, event, code))),
    }
}

/// The modes of an event are cyclometer's to set and to report, so libpfm4's must not be lost silently.
fn selection(encoded: &Encoded, event: &str) -> Result<Encoding, Failure> {
    let is_about_guests = |part: &str| {
        let name = part.split('=').next().unwrap_or(part);
        ["g", "mh"].iter().any(|known| known.eq_ignore_ascii_case(name)) && !part.ends_with("=0")
    };
    if encoded.flags & EXCLUSIONS != 0 || event.split([':', '.']).skip(1).any(is_about_guests) {
        return Err(Failure::Refused("give its modes last, as perf's modifiers: u, k, G or H".to_owned()));
    }
    let encoding = Encoding { kind: encoded.kind, config: encoded.config, config1: encoded.config1 };
    Ok(errata::corrected(&encoded.full_name, encoding))
}

fn foreign(library: &dyn Libpfm, prefix: &str, own: &TableInfo) -> Failure {
    let named = library.tables().into_iter().find(|table| table.name.eq_ignore_ascii_case(prefix));
    let (text, remedy) = match named {
        Some(table) if table.is_core => (
            format!("{} is libpfm4's table for another CPU; this one's is {}", table.name, own.name),
            "leave the prefix out",
        ),
        Some(_) => (
            "only the events of cores are taken from libpfm4".to_owned(),
            "use the vendor's name for it, which `cyclometer tables fetch` supplies",
        ),
        None => {
            return Failure::Refused(format!("libpfm4 has no table {prefix:?}; this CPU's is {}", own.name));
        }
    };
    Failure::Missing(Reason::new(Cause::NotSupported, text).with_remedy(remedy))
}

fn explain(library: &dyn Libpfm, table: &TableInfo, event: &str, code: Code) -> String {
    let problem = match code {
        Code::MASK => "it needs a unit mask",
        Code::ATTRIBUTE => "libpfm4 knows no such unit mask or attribute for it",
        Code::COMBINATION => {
            return "libpfm4 does not let these unit masks or attributes be combined".to_owned();
        }
        Code::VALUE => return "the value of an attribute is missing or out of range".to_owned(),
        Code::ALREADY_SET => return "an attribute is given twice, or is fixed by the unit mask".to_owned(),
        Code(other) => return format!("libpfm4 refuses it with error {other}"),
    };
    let name = event.split([':', '.']).next().unwrap_or(event);
    let listed = library.events(table).into_iter().find(|(known, _)| known.name.eq_ignore_ascii_case(name));
    let masks: Vec<String> = listed.into_iter().flat_map(|(_, masks)| masks).map(|mask| mask.name).collect();
    match masks.len() {
        0 => problem.to_owned(),
        1..=8 => format!("{problem}; the masks are {}", masks.join(", ")),
        count => format!("{problem}; `cyclometer list {name}` shows its {count} masks"),
    }
}
