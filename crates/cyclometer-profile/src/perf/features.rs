//! What a recording says about itself: in sections after a file's data, or in records at a pipe's start.

use super::abi::{UPDATE_NAME, feature, kind};
use super::framing::Raw;
use super::{Attr, Decoder};
use crate::bytes::{Bytes, Words, text};
use crate::spe::Midr;

/// Longer than any that a kernel allows. Every module gets a copy.
const LONGEST_HOST: usize = 256;

pub(super) fn is_wanted(feature: u64) -> bool {
    use feature::*;
    matches!(feature, TRACING_DATA | BUILD_ID | HOST | ARCH | EVENT_DESC | SIMPLEPERF_META)
        || matches!(feature, CPUID | NUMA_TOPOLOGY | MEM_TOPOLOGY)
}

/// Takes a section. `None` if it is damaged.
pub(super) fn section(decoder: &mut Decoder, feature: u64, section: &[u8]) -> Option<()> {
    let mut bytes = Bytes(section);
    let name = |bytes: &mut Bytes<'_>| {
        let name = bytes.sized()?;
        Some(Some(text(&name[..name.len().min(LONGEST_HOST)])).filter(|name| !name.is_empty()))
    };
    match feature {
        _ if section.is_empty() => {}
        feature::TRACING_DATA => decoder.events.name_tracepoints(section),
        feature::HOST => decoder.modules.host = name(&mut bytes)?,
        feature::ARCH => decoder.machine = name(&mut bytes)?,
        feature::CPUID => decoder.spe.core = name(&mut bytes)?.and_then(|id| Midr::parse(&id)),
        feature::NUMA_TOPOLOGY => decoder.nodes.read_cpus(&mut bytes)?,
        feature::MEM_TOPOLOGY => decoder.nodes.read_memory(&mut bytes)?,
        feature::BUILD_ID => {
            while !bytes.0.is_empty() {
                let (entry, rest) = Raw::first(bytes.0)?;
                decoder.modules.add_build_id(entry)?;
                bytes.0 = rest;
            }
        }
        feature::EVENT_DESC => {
            let (count, attr_size) = (bytes.u32()?, bytes.u32()?);
            for position in 0..count as usize {
                let (_attr, id_count) = (bytes.take(attr_size.into())?, bytes.u32()?);
                let (name, ids) = (text(bytes.sized()?), bytes.words(id_count.into())?);
                let index = ids.get(0).and_then(|id| decoder.events.with_id(id));
                decoder.events.name(index.unwrap_or(position), name);
            }
        }
        feature::SIMPLEPERF_META => {
            decoder.keeps_data_maps = true;
            while let (Some(key), Some(value)) = (bytes.terminated(), bytes.terminated()) {
                for line in value.lines().filter(|_| key == "event_type_info") {
                    let mut parts = line.rsplitn(3, ',');
                    let (config, pmu) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
                    decoder.events.name_config(pmu, config, parts.next()?.into());
                }
            }
        }
        _ => {}
    }
    Some(())
}

/// Takes a record of the tool's. `None` if it is damaged.
pub(super) fn record(decoder: &mut Decoder, record: Raw<'_>) -> Option<()> {
    let mut body = Bytes(record.body);
    match record.kind {
        kind::ATTR if !decoder.events.is_overfull() => {
            let attr = Attr::parse(body.take(Attr::size(record.body))?);
            decoder.events.add(attr, Words::of(body.0).iter());
        }
        // Old pipes name events by their config alone, which is of use only for tracepoints.
        kind::EVENT_TYPE => {
            decoder.events.name_config(super::abi::pmu::TRACEPOINT, body.u64()?, text(body.0))
        }
        kind::BUILD_ID => decoder.modules.add_build_id(record)?,
        kind::AUXTRACE_INFO => decoder.spe.describe(&mut body)?,
        kind::TIME_CONV => decoder.spe.set_clock(&mut body)?,
        kind::FEATURE => section(decoder, body.u64()?, body.0)?,
        kind::EVENT_UPDATE => {
            if let (UPDATE_NAME, Some(index)) = (body.u64()?, decoder.events.with_id(body.u64()?)) {
                decoder.events.name(index, text(body.0));
            }
        }
        kind::TRACING_DATA | kind::SIMPLEPERF_TRACING_DATA => decoder.events.name_tracepoints(body.sized()?),
        kind::SIMPLEPERF_EVENT_ID => {
            for _ in 0..body.u64()? {
                decoder.events.add_id(body.u64()?.try_into().ok()?, body.u64()?);
            }
        }
        _ => {}
    }
    Some(())
}
