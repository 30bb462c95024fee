//! Asking for samples of memory accesses, in one way over every engine.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::Rate;
use crate::event::{self, Access};

/// What samples the accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// AMD's Instruction-Based Sampling.
    Ibs,
    /// Intel's Processor Event-Based Sampling.
    Pebs,
    /// Arm's Statistical Profiling Extension.
    Spe,
    /// The kernel's page faults, which show first touches alone.
    PageFaults,
    /// The CPU's debug registers, which show every access to a few bytes.
    Watchpoints,
}

impl Engine {
    /// As `mem record` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ibs => "ibs",
            Self::Pebs => "pebs",
            Self::Spe => "spe",
            Self::PageFaults => "page-faults",
            Self::Watchpoints => "watchpoints",
        }
    }
}

/// Which accesses are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operations {
    /// Loads and stores.
    #[default]
    All,
    /// Only loads.
    Loads,
    /// Only stores.
    Stores,
}

/// Which accesses to sample. The default is all, by the best engine that works.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// If present, no other engine stands in.
    pub engine: Option<Engine>,
    /// Absent to suit the engine.
    pub rate: Option<Rate>,
    /// Of the hardware's engines.
    pub operations: Operations,
    /// In cycles. Faster loads are not sampled.
    pub least_latency: Option<u16>,
    /// With any of these, the engine is [`Engine::Watchpoints`].
    pub watches: Vec<Watch>,
    /// Needed to watch a symbol.
    pub find_symbol: Option<FindSymbol>,
}

/// How accesses are really being sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledMemory {
    /// By what.
    pub engine: Engine,
    /// IBS samples every kind of operation, and leaves it to the reader to keep these.
    pub operations: Operations,
}

/// Looks for a variable in a mapped file. The error says why one of that name cannot be watched.
pub type FindSymbol = fn(file: &Path, name: &str) -> Result<Option<Variable>, String>;

/// Where a variable lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// From where the start of its file is mapped.
    pub offset: u64,
    /// 0 if the file does not say.
    pub bytes: u64,
}

/// A few bytes to watch, parsed from `ADDRESS|SYMBOL[+OFFSET][/LENGTH][:r|w|rw]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    pub(crate) symbol: Option<String>,
    /// From the symbol, or else from 0.
    pub(crate) offset: u64,
    pub(crate) length: Option<u64>,
    pub(crate) access: Access,
}

impl Watch {
    /// Reads and writes of as many of these bytes, from the first, as one watchpoint covers.
    pub fn of(address: u64, bytes: u64) -> Self {
        let length = Some(Self::widest(address, bytes));
        Self { symbol: None, offset: address, length, access: Access::ReadWrite }
    }

    /// A watchpoint covers 1, 2, 4 or 8 bytes, aligned to their number.
    pub(crate) fn widest(address: u64, bytes: u64) -> u64 {
        [8, 4, 2].into_iter().find(|width| *width <= bytes && address.is_multiple_of(*width)).unwrap_or(1)
    }
}

impl FromStr for Watch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| event::number(text).ok_or_else(|| format!("{text:?} is not a number"));
        let text = text.trim();
        let (rest, access) = match text.rsplit_once(':').filter(|(rest, _)| !rest.ends_with(':')) {
            None => (text, Access::ReadWrite),
            Some((rest, "rw" | "wr")) => (rest, Access::ReadWrite),
            Some((rest, "r")) => (rest, Access::Read),
            Some((rest, "w")) => (rest, Access::Write),
            Some(_) => return Err("the access is r, w or rw".to_owned()),
        };
        let (rest, length) = match rest.rsplit_once('/') {
            Some((rest, length @ ("1" | "2" | "4" | "8"))) => (rest, Some(number(length)?)),
            Some(_) => return Err("the length is 1, 2, 4 or 8 bytes".to_owned()),
            None => (rest, None),
        };
        let (place, offset) = rest.rsplit_once('+').unwrap_or((rest, "0"));
        let offset = number(offset)?;
        let (symbol, offset) = match place.chars().next() {
            None => return Err("it needs an address or a symbol".to_owned()),
            Some('0'..='9') => (None, number(place)?.checked_add(offset).ok_or("the address is too large")?),
            Some(_) => (Some(place.to_owned()), offset),
        };
        Ok(Self { symbol, offset, length, access })
    }
}

/// The place alone.
impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.symbol, self.offset) {
            (None, address) => write!(f, "{address:#x}"),
            (Some(symbol), 0) => f.write_str(symbol),
            (Some(symbol), offset) => write!(f, "{symbol}+{offset}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_s_colons_are_not_taken_for_an_access() {
        let parts = |text: &str| text.parse().map(|one: Watch| (one.to_string(), one.length, one.access));
        assert_eq!(parts("app::w"), Ok(("app::w".to_owned(), None, Access::ReadWrite)));
        assert_eq!(parts("app::N+0x10/4:w"), Ok(("app::N+16".to_owned(), Some(4), Access::Write)));
        assert_eq!(parts("0x1000+8:r"), Ok(("0x1008".to_owned(), None, Access::Read)));
        for text in ["", ":w", "a:x", "a/3", "a+b", "7fz", "0xffffffffffffffff+1"] {
            assert!(parts(text).is_err(), "{text}");
        }
    }
}
