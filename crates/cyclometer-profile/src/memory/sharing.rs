//! Cache lines that threads fight over.
//!
//! There are two kinds of evidence: the CPU says that a load came from another core's cache, or threads take turns
//! on a line that one of them writes. Threads that follow one another, as when one prepares what others read, are
//! neither.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use cyclometer::{ProcessId, ThreadId};

use super::collect::Observation;
use super::regions::Data;
use crate::data_source::{AccessKind, MemoryLevel, Transfer};
use crate::view::{CodePlace, NamedProfile};

/// Why threads meet on a line. Samples give an access's first byte, and not its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// Each has offsets of its own, so padding would part them.
    False,
    /// They all use the same offsets.
    True,
    /// Some offsets are shared, and not all by the same threads.
    Mixed,
    /// Another core had the line, and only one thread was sampled on it.
    OneSided,
}

impl Sharing {
    /// `false`, `true`, `mixed` or `one-sided`.
    pub fn name(self) -> &'static str {
        match self {
            Self::False => "false",
            Self::True => "true",
            Self::Mixed => "mixed",
            Self::OneSided => "one-sided",
        }
    }
}

/// A cache line that moves between cores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ContendedLine {
    /// Whose address space it is in. Absent for the kernel's.
    pub process: Option<ProcessId>,
    /// Its first virtual address.
    pub address: u64,
    /// Why it moves.
    pub sharing: Sharing,
    /// All that fell on it.
    pub samples: u64,
    /// Those that the CPU says came from another core's cache.
    pub transfers: u64,
    /// In order of offset.
    pub touches: Vec<Touch>,
}

/// What one source line of one thread did at one offset.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Touch {
    /// In bytes, from the start of the cache line.
    pub offset: u64,
    /// Who.
    pub thread: ThreadId,
    /// From where.
    pub code: CodePlace,
    /// What lies there.
    pub data: Data,
    /// In bytes, from the start of the variable. 0 for other data.
    pub offset_in_data: u64,
    /// Its samples that read.
    pub loads: u64,
    /// Those that wrote.
    pub stores: u64,
    /// Those that came from another core's cache.
    pub transfers: u64,
}

/// `accesses` are in order of time, and `line_bytes` is not 0.
pub(super) fn contended(
    named: &NamedProfile,
    data: &[Data],
    accesses: &[&Observation],
    line_bytes: u64,
) -> Vec<ContendedLine> {
    let task = |access: &Observation| named.task(access.tally(&named.profile).thread);
    let placed = accesses.iter().filter_map(|&access| {
        let address = access.address?.get();
        let process = (address >> 63 == 0).then(|| task(access).process);
        Some(((process, address - address % line_bytes), access))
    });
    let mut placed: Vec<_> = placed.collect();
    placed.sort_by_key(|(line, _)| *line);
    let mut lines = Vec::new();
    for run in placed.chunk_by(|one, next| one.0 == next.0) {
        let (process, address) = run[0].0;
        let visits: Vec<_> = run.iter().map(|&(_, access)| (task(access).thread, access)).collect();
        if is_contended(&visits) {
            let touches = touches(named, data, &visits, address);
            let transfers = touches.iter().map(|touch| touch.transfers).sum();
            let (sharing, samples) = (sharing(&touches), run.len() as u64);
            lines.push(ContendedLine { process, address, sharing, samples, transfers, touches });
        }
    }
    lines.sort_by_key(|line| Reverse((line.transfers, line.samples)));
    lines
}

/// Intel reports an atomic update as a locked load.
fn writes(access: &Observation) -> bool {
    access.provenance.kind == Some(AccessKind::Store) || access.provenance.is_locked
}

/// perf marks all that comes from another Arm socket as a peer's, though it may be from memory.
fn transfer(access: &Observation) -> Option<Transfer> {
    access.provenance.transfer.filter(|_| access.provenance.level != MemoryLevel::Remote)
}

fn is_contended(visits: &[(ThreadId, &Observation)]) -> bool {
    let came = |kind| visits.iter().filter(move |(_, access)| transfer(access) == Some(kind));
    // A line that nobody writes comes from a peer once for each core, so only a repeat tells.
    let mut served = BTreeSet::new();
    if came(Transfer::Modified).next().is_some()
        || came(Transfer::FromPeer).any(|(thread, _)| !served.insert(thread))
    {
        return true;
    }
    // A thread comes back after another has been, and from that other's visit on someone writes.
    let Some(second) = visits.iter().position(|(thread, _)| *thread != visits[0].0) else { return false };
    let turns = visits.chunk_by(|one, next| one.0 == next.0).count();
    let threads = visits.iter().map(|(thread, _)| thread).collect::<BTreeSet<_>>().len();
    turns > threads && visits[second..].iter().any(|(_, access)| writes(access))
}

fn touches(
    named: &NamedProfile,
    data: &[Data],
    visits: &[(ThreadId, &Observation)],
    line: u64,
) -> Vec<Touch> {
    let mut touches = BTreeMap::new();
    for &(thread, access) in visits {
        let offset = access.address.map_or(0, |address| address.get() - line);
        let site = named.payer(access.tally(&named.profile).stack).map(|(_, site)| site);
        let touch = touches.entry((offset, thread, site.map(|site| site.place))).or_insert_with(|| Touch {
            offset,
            thread,
            code: CodePlace::of(named, site),
            data: data[access.location.data.0 as usize].clone(),
            offset_in_data: access.location.offset,
            loads: 0,
            stores: 0,
            transfers: 0,
        });
        *if writes(access) { &mut touch.stores } else { &mut touch.loads } += 1;
        touch.transfers += u64::from(transfer(access).is_some());
    }
    touches.into_values().collect()
}

fn sharing(touches: &[Touch]) -> Sharing {
    let threads = |touches: &[Touch]| touches.iter().map(|touch| touch.thread).collect::<BTreeSet<_>>().len();
    let all = threads(touches);
    let offsets = || touches.chunk_by(|one, next| one.offset == next.offset);
    let is_written = |touches: &[Touch]| touches.iter().any(|touch| touch.stores > 0);
    // An offset that several threads only read is no reason to meet, once another shows who writes.
    let is_shared = |offset: &[Touch]| threads(offset) > 1 && (is_written(offset) || !is_written(touches));
    if all == 1 {
        Sharing::OneSided
    } else if !offsets().any(is_shared) {
        Sharing::False
    } else if offsets().all(|offset| threads(offset) == all) {
        Sharing::True
    } else {
        Sharing::Mixed
    }
}
