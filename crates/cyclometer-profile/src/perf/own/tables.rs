//! The header and the tables that perf needs. Our own reader needs none of them.

use super::Extras;
use super::note::shortened;
use crate::bytes::Put;
use crate::module::{BuildId, Module};
use crate::perf::abi::{FILE_HEADER_BYTES, MAGIC, branch, feature, field, flag, misc, pmu};
use crate::perf::names;
use crate::record::{Event, WeightUnit};

/// That of Linux 4.1, which has every field that we set. perf refuses an attr that is newer than itself.
const ATTR_BYTES: u64 = 112;
/// An attr and the section of its ids.
const ENTRY_BYTES: u64 = ATTR_BYTES + 16;
/// So many events fit between the header and the data. A table of more goes at the end.
pub(super) const RESERVED_EVENTS: usize = 8;
pub(super) const DATA_OFFSET: u64 = FILE_HEADER_BYTES + RESERVED_EVENTS as u64 * (ENTRY_BYTES + 8);
/// `PATH_MAX`, less its NUL.
pub(super) const LONGEST_PATH: usize = 4095;
const FEATURES: [u64; 4] = [feature::BUILD_ID, feature::HOST, feature::ARCH, feature::EVENT_DESC];

/// The id in an event's records. 0 would mean that perf made them up.
pub(super) fn id(event: u32) -> u64 {
    u64::from(event) + 1
}

/// What the header points to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) events_offset: u64,
    pub(super) events: usize,
    pub(super) data_bytes: u64,
    pub(super) has_features: bool,
    pub(super) extras: Extras,
}

pub(super) fn header(layout: Layout) -> Vec<u8> {
    let features = FEATURES.iter().chain(layout.extras.branches.then_some(&feature::BRANCH_STACK));
    let features = features.filter(|_| layout.has_features).fold(0, |bits, feature| bits | 1 << feature);
    let mut out = Vec::new();
    out.bytes(MAGIC).u64(FILE_HEADER_BYTES).u64(ENTRY_BYTES);
    out.u64(layout.events_offset).u64(layout.events.max(1) as u64 * ENTRY_BYTES);
    out.u64(DATA_OFFSET).u64(layout.data_bytes).bytes(&[0; 16]).u64(features).bytes(&[0; 24]);
    out
}

/// The attrs and then their ids, to be written at `offset`. perf needs one, so with none there is a dummy.
pub(super) fn events(events: &[Event], extras: Extras, offset: u64) -> Vec<u8> {
    let count = events.len().max(1);
    let mut out = Vec::new();
    for index in 0..count {
        put_attr(&mut out, events.get(index), extras);
        out.u64(offset + count as u64 * ENTRY_BYTES + 8 * index as u64).u64(8);
    }
    (0..count as u32).for_each(|event| _ = out.u64(id(event)));
    out
}

fn put_attr(out: &mut Vec<u8>, event: Option<&Event>, extras: Extras) {
    let name = event.map_or("dummy", |event| event.name.split(':').next().unwrap_or_default());
    let find = |pmu, names: &[&str]| Some((pmu, names.iter().position(|known| *known == name)? as u64));
    let is_time = event.is_some_and(|event| event.unit == WeightUnit::Nanoseconds);
    let (pmu, config) = find(pmu::HARDWARE, &names::HARDWARE)
        .or_else(|| find(pmu::SOFTWARE, &names::SOFTWARE))
        .unwrap_or(if is_time { (pmu::SOFTWARE, 0) } else { (pmu::RAW, 0) });
    let fields = field::IDENTIFIER
        | field::IP
        | field::TID
        | field::TIME
        | field::CPU
        | field::PERIOD
        | field::CALLCHAIN
        | extras.sample_type();
    let end = out.len() + ATTR_BYTES as usize;
    let (period, read_format) = (1, 0);
    out.u32(pmu).u32(ATTR_BYTES as u32).u64(config).u64(period).u64(fields).u64(read_format);
    out.u64(flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH | if extras.accesses { flag::MMAP_DATA } else { 0 });
    // The wake-up, the breakpoint's type, and two words of config.
    out.bytes(&[0; 24]).u64(if extras.branches { branch::ANY } else { 0 }).resize(end, 0);
}

/// A build id as perf holds it: 20 bytes, and how many of them count.
pub(super) fn build_id(id: &BuildId) -> ([u8; 20], u8) {
    let mut bytes = match id {
        BuildId::Elf(bytes) => bytes.to_vec(),
        BuildId::MachO(uuid) => uuid.to_vec(),
        BuildId::Pe { guid, age } => [&guid[..], &age.to_le_bytes()].concat(),
    };
    bytes.truncate(20);
    (std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)), bytes.len() as u8)
}

/// The table of features and their sections, to be written at `offset`. Each module comes with the mode
/// that it was mapped in.
pub(super) fn features(events: &[Event], extras: Extras, modules: &[(&Module, u16)], offset: u64) -> Vec<u8> {
    let host = modules.iter().find_map(|(module, _)| module.evidence.host.as_deref());
    let mut sections = FEATURES.map(|_| Vec::new());
    let [build_ids, host_name, architecture, descriptions] = &mut sections;
    for (module, mode) in modules {
        let Some((bytes, length)) = module.build_id.as_ref().map(build_id) else { continue };
        let mut body = Vec::new();
        body.u32(u32::MAX).bytes(&bytes).u32(length.into()).padded(shortened(&module.path, LONGEST_PATH - 8));
        build_ids.u32(0).u16(mode | misc::BUILD_ID_SIZE).u16(8 + body.len() as u16).bytes(&body);
    }
    host_name.sized(Vec::new().padded(host.unwrap_or_default()));
    architecture.sized(Vec::new().padded(std::env::consts::ARCH));
    descriptions.u32(events.len() as u32).u32(ATTR_BYTES as u32);
    for (index, event) in (0..).zip(events) {
        put_attr(descriptions, Some(event), extras);
        descriptions.u32(1).sized(Vec::new().padded(&event.name)).u64(id(index));
    }
    // That of branches is empty, and makes `perf report` show them.
    let sections: Vec<Vec<u8>> = sections.into_iter().chain(extras.branches.then(Vec::new)).collect();
    let mut out = Vec::new();
    let mut next = offset + 16 * sections.len() as u64;
    for section in &sections {
        out.u64(next).u64(section.len() as u64);
        next += section.len() as u64;
    }
    out.extend(sections.concat());
    out
}
