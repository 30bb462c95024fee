//! Profile sources: Windows's names for hardware events. Their ids vary by CPU and build, so only the
//! names are known in advance.

use std::ops::RangeInclusive;

use super::bytes::{u16_at, u32_at};
use super::etw::abi::source_record as layout;
use super::etw::{Logger, ProfilePrivilege};
use super::{SourceId, WindowsSys, diagnosis};
use crate::{Cause, Reason, vocabulary};

/// Sources that some machines have, and that stand for no portable event.
const OTHER_NAMES: [&str; 4] = ["TotalIssues", "DcacheAccesses", "DcacheMisses", "LbrInserts"];

/// Sources that drive sampling and have no counter behind them.
pub(super) const TIMERS: [&str; 2] = ["Timer", "TimerFixed"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub(super) id: SourceId,
    pub(super) name: String,
    /// The events between samples that it allows.
    pub(super) intervals: RangeInclusive<u32>,
}

/// Names that are no mistake, even on a machine that lacks them.
pub(super) fn well_known() -> impl Iterator<Item = &'static str> {
    vocabulary::named_on_windows().chain(OTHER_NAMES).chain(TIMERS)
}

/// This machine's hardware sources; there is at least one.
pub(super) fn list(sys: &impl WindowsSys) -> Result<Vec<Source>, Reason> {
    let listed = {
        let _privilege = ProfilePrivilege::enable(sys);
        sys.profile_sources()
    };
    let mut sources = match listed {
        Ok(buffer) => parse(&buffer),
        // What stops a logger is the more basic obstacle.
        Err(error) => {
            let unlisted = || diagnosis::failure("TraceQueryInformation", error);
            return Err(Logger::try_out(sys, &[]).err().unwrap_or_else(unlisted));
        }
    };
    sources.retain(|source| !TIMERS.contains(&source.name.as_str()));
    if sources.is_empty() { Err(diagnosis::no_pmu(&sys.describe())) } else { Ok(sources) }
}

/// Those of `names` that the machine has, in the order of `names`; there is at least one.
pub(super) fn find(listed: &[Source], names: &[&str]) -> Result<Vec<Source>, Reason> {
    let named = |name: &&str| listed.iter().find(|source| source.name.eq_ignore_ascii_case(name));
    let found: Vec<Source> = names.iter().filter_map(named).cloned().collect();
    if found.is_empty() {
        return Err(Reason::new(Cause::NotSupported, "Windows has no source for this event on this CPU")
            .with_remedy("name one of the sources that `cyclometer list` shows"));
    }
    Ok(found)
}

/// A chain of `PROFILE_SOURCE_INFO`, in which an offset of 0 marks the last.
pub(super) fn parse(mut buffer: &[u8]) -> Vec<Source> {
    let mut sources = Vec::new();
    while let Some((next, id)) = u32_at(buffer, layout::NEXT).zip(u32_at(buffer, layout::SOURCE)) {
        let (entry, rest) =
            buffer.split_at_checked(next as usize).filter(|_| next != 0).unwrap_or((buffer, &[]));
        let units = (layout::NAME..).step_by(2).map_while(|offset| u16_at(entry, offset));
        let name: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
        if !name.is_empty() {
            let limit = |offset| u32_at(entry, offset).unwrap_or(0);
            let intervals = limit(layout::SHORTEST_INTERVAL)..=limit(layout::LONGEST_INTERVAL);
            sources.push(Source { id: SourceId(id), name: String::from_utf16_lossy(&name), intervals });
        }
        buffer = rest;
    }
    sources
}
