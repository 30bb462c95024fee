//! The records of `GetLogicalProcessorInformationEx`, as a topology.

use super::Affinity;
use super::bytes::{u16_at, u32_at, usize_at};
use super::etw::abi::core_record;
use super::pinning::Processors;
use crate::CpuSet;
use crate::topology::{Cache, CacheContents, CoreKind, Node, NodeId, Topology};

/// `LOGICAL_PROCESSOR_RELATIONSHIP` in winnt.h.
mod relation {
    pub(super) const CORE: u32 = 0;
    pub(super) const NODE: u32 = 1;
    pub(super) const CACHE: u32 = 2;
    pub(super) const PACKAGE: u32 = 3;
    pub(super) const WIDE_NODE: u32 = 6;
}

const NODE_NUMBER: usize = 8;
const CACHE_LEVEL: usize = 8;
const CACHE_WAYS: usize = 9;
const CACHE_LINE: usize = 10;
const CACHE_SIZE: usize = 12;
const CACHE_TYPE: usize = 16;
/// In every record the count of groups comes just before the masks.
const CACHE_AFFINITIES: usize = 40;
const FULLY_ASSOCIATIVE: u8 = 0xff;

/// `buffer` is the answer for `RelationAll`.
pub(crate) fn topology(buffer: &[u8]) -> Topology {
    let of = |relations: &'static [u32]| {
        records(buffer).filter(|record| u32_at(record, 0).is_some_and(|own| relations.contains(&own)))
    };
    let processors = Processors::parse(&of(&[relation::CORE]).collect::<Vec<_>>().concat());
    let cpus_at = |record: &[u8], start: usize| -> CpuSet {
        // Before Windows 10 20H2, nodes and caches have one mask and a count of 0.
        let count = u16_at(record, start - 2).unwrap_or(0).max(1);
        let entries = record.get(start..).unwrap_or_default().chunks(core_record::AFFINITY_SIZE);
        let affinity = |entry: &[u8]| {
            Some(Affinity {
                mask: usize_at(entry, 0)? as u64,
                group: u16_at(entry, core_record::AFFINITY_GROUP)?,
            })
        };
        let sets: Vec<CpuSet> =
            entries.take(count.into()).filter_map(affinity).map(|one| processors.within(one)).collect();
        sets.iter().flat_map(CpuSet::iter).collect()
    };
    let cpus = |record: &[u8]| cpus_at(record, core_record::AFFINITIES);
    let cache = |record: &[u8]| {
        let contents = [CacheContents::Unified, CacheContents::Instructions, CacheContents::Data];
        Some(Cache {
            contents: *contents.get(u32_at(record, CACHE_TYPE)? as usize)?,
            level: record[CACHE_LEVEL],
            bytes: u32_at(record, CACHE_SIZE).map(u64::from).filter(|&bytes| bytes > 0),
            line_bytes: u16_at(record, CACHE_LINE).map(u64::from).filter(|&bytes| bytes > 0),
            ways: Some(record[CACHE_WAYS])
                .filter(|ways| ![0, FULLY_ASSOCIATIVE].contains(ways))
                .map(u64::from),
            cpus: cpus_at(record, CACHE_AFFINITIES),
        })
    };
    let node = |record: &[u8]| Some(Node::new(NodeId(u32_at(record, NODE_NUMBER)?), cpus(record)));
    let groups = (0..=u16::MAX).map(|group| processors.within(Affinity { group, mask: u64::MAX }));
    Topology {
        packages: of(&[relation::PACKAGE]).map(cpus).collect(),
        cores: of(&[relation::CORE]).map(cpus).collect(),
        kinds: processors.kinds().into_iter().map(|kind| CoreKind::new(kind.name, kind.cpus)).collect(),
        caches: of(&[relation::CACHE]).filter_map(cache).collect(),
        nodes: of(&[relation::NODE, relation::WIDE_NODE]).filter_map(node).collect(),
        processor_groups: groups.take_while(|cpus| !cpus.is_empty()).collect(),
        ..Topology::empty()
    }
    .indexed()
}

/// Records vary in size, and each says its own.
fn records(mut buffer: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size =
            u32_at(buffer, core_record::SIZE).filter(|&size| size as usize >= core_record::AFFINITIES)?;
        let record;
        (record, buffer) = buffer.split_at_checked(size as usize)?;
        Some(record)
    })
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;
    use crate::CpuId;

    fn record(relation: u32, fields: &[u8], start: usize, count: u16, masks: &[(u16, u64)]) -> Vec<u8> {
        let mut bytes = [relation, (start + 16 * masks.len()) as u32].map(u32::to_le_bytes).concat();
        bytes.extend(fields);
        bytes.resize(start - 2, 0);
        bytes.extend(count.to_le_bytes());
        bytes.extend(masks.iter().flat_map(|&(group, mask)| [mask, group.into()]).flat_map(u64::to_le_bytes));
        bytes
    }

    /// Synthetic: two groups of 48, whose last eight cores are the faster.
    fn machine() -> Vec<u8> {
        const ALL: u64 = (1 << 48) - 1;
        let mut buffer = record(relation::PACKAGE, &[], 32, 2, &[(0, ALL), (1, ALL)]);
        for core in 0..48_u16 {
            let mask = [(core / 24, 3 << (core % 24 * 2))];
            buffer.extend(record(relation::CORE, &[1, u8::from(core >= 40)], 32, 1, &mask));
            buffer.extend(record(relation::CACHE, &[1, 8, 64, 0, 0, 0x80, 0, 0, 2], 40, 0, &mask));
        }
        buffer.extend(record(relation::CACHE, &[3, 0xff, 64, 0, 0, 0, 0, 2], 40, 2, &[(0, ALL), (1, ALL)]));
        buffer.extend(record(relation::NODE, &[0], 32, 0, &[(0, 0xff)]));
        buffer.extend(record(relation::NODE, &[2], 32, 2, &[(0, ALL & !0xff), (1, ALL)]));
        buffer.extend(record(4, &[2, 0, 2], 128, 0, &[]));
        buffer
    }

    #[test]
    fn cpus_beyond_the_first_group_are_found_and_a_higher_class_is_faster() {
        let found = topology(&machine());
        assert_eq!((found.cpus.len(), found.cores.len(), found.packages.len()), (96, 48, 1));
        assert_eq!(
            found.processor_groups.iter().map(CpuSet::to_string).collect::<Vec<_>>(),
            ["0-47", "48-95"]
        );
        let kinds: Vec<_> = found.kinds.iter().map(|kind| format!("{} {}", kind.name, kind.cpus)).collect();
        assert_eq!(kinds, ["performance 80-95", "efficiency 0-79"]);
        assert_eq!([7, 8, 95].map(|cpu| found.node_of(CpuId(cpu)).unwrap().0), [0, 2, 2]);
        let (first, last) = (&found.caches[0], &found.caches[48]);
        assert_eq!((first.name().as_str(), first.bytes, first.ways), ("L1d", Some(32 << 10), Some(8)));
        assert_eq!(
            (last.name().as_str(), last.bytes, last.ways, last.cpus.len()),
            ("L3", Some(32 << 20), None, 96)
        );
        assert_eq!(found.line_bytes, Some(64));
    }

    #[test]
    fn a_pin_stays_in_its_own_group_if_it_can() {
        let cores: Vec<u8> = records(&machine()).filter(|record| record[0] == 0).flatten().copied().collect();
        let affinity = |cpus: &str| Processors::parse(&cores).affinity(&cpus.parse().unwrap(), 1);
        assert_eq!(affinity("46-49"), Some(Affinity { group: 1, mask: 3 }));
        assert_eq!(affinity("2,200"), Some(Affinity { group: 0, mask: 4 }));
        assert_eq!(affinity("96"), None);
    }

    #[test]
    fn a_cut_buffer_gives_only_its_whole_records() {
        let buffer = machine();
        for length in (0..600).step_by(7) {
            let cores = (length.max(8) - 8) / 104;
            assert_eq!(topology(&buffer[..length]).cpus.len(), 2 * cores, "{length}");
        }
    }
}
