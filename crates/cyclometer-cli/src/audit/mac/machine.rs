//! The chip, from `sysctl`.

use cyclometer::topology::Topology;
use cyclometer::{Cause, Reason};
use cyclometer_audit::mac::{features, is_set};
use cyclometer_output::{Json, reason_fields};
use cyclometer_profile::engine::apple::instruments::{Invocation, Processes};

use super::{Block, Section, Summary, bytes, failed};

const TITLE: &str = "This machine";
const TRANSLATED: &str = "sysctl.proc_translated";
/// `-i` passes over a name that this Mac lacks.
const NATIVE_SYSCTL: [&str; 6] = ["-arm64", "/usr/sbin/sysctl", "-i", "hw", "machdep.cpu", TRANSLATED];

pub(super) fn elsewhere() -> Section {
    let reason = Reason::new(Cause::NotSupported, "this is not a Mac");
    let line = "This is not a Mac, so there is no chip to describe, and --run and -p are unavailable.";
    let json = vec![("mac", reason_fields(Json::object(), Some(&reason)))];
    Section { title: TITLE.to_owned(), blocks: vec![Block::Paragraph(line.to_owned())], json }
}

pub(super) fn section(tools: &mut dyn Processes) -> Section {
    let Summary { blocks, json } = Summary::or_why_not("The chip", describe(tools));
    Section { title: TITLE.to_owned(), blocks, json: vec![("mac", json)] }
}

fn describe(tools: &mut dyn Processes) -> Result<Summary, Reason> {
    let asked = tools.run(&Invocation::new(NATIVE_SYSCTL[1], &NATIVE_SYSCTL[2..]));
    let mut sysctls = asked.map_err(|error| failed(format!("cannot run sysctl: {error}")))?.output;
    // A translated process starts translated children, which are told of an Intel chip with 4 KiB pages.
    let is_translated = is_set(&sysctls, TRANSLATED);
    if is_translated {
        let native = tools.run(&Invocation::new("/usr/bin/arch", &NATIVE_SYSCTL)).ok();
        sysctls =
            native.filter(|native| native.status == 0).map(|native| native.output).ok_or_else(|| {
                let reason =
                    Reason::new(Cause::NotSupported, "under Rosetta, sysctl describes an emulated chip");
                reason.with_remedy("build cyclometer for aarch64-apple-darwin")
            })?;
    }
    let topology = Topology::from_sysctl(&sysctls).map_err(|error| failed(format!("sysctl: {error}")))?;
    let is_apple_silicon = is_set(&sysctls, "hw.optional.arm64");
    let features = features(&sysctls);
    let named = |wanted: bool| {
        let names = features
            .iter()
            .filter(|(_, has)| *has == wanted)
            .map(|(name, _)| name.trim_start_matches("FEAT_"));
        Some(names.collect::<Vec<_>>().join(" ")).filter(|names| !names.is_empty())
    };
    let size = |size: Option<u64>| size.map_or_else(|| "not reported".to_owned(), bytes);
    let mut details = vec![
        ("cores", cores(&topology)),
        ("memory", size(topology.memory_bytes)),
        ("page", size(topology.page_bytes)),
        ("cache line", size(topology.line_bytes)),
    ];
    if is_apple_silicon {
        details.push(("FEAT_*", named(true).unwrap_or_else(|| "not listed before macOS 12".to_owned())));
    }
    details.extend(named(false).map(|names| ("lacks", names)));
    let has = |name| features.contains(&(name, true));
    let notes = [
        (!is_apple_silicon, "this is an Intel Mac; Apple Silicon has 16 KiB pages and 128-byte lines"),
        (
            has("FEAT_SME") && !has("FEAT_SVE"),
            "SVE instructions run only in SME's streaming mode, and raise SIGILL outside it",
        ),
        (is_translated, "cyclometer runs under Rosetta, and a universal program that it starts may too"),
    ];
    details
        .extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| ("note", note.to_owned())));
    let kinds = topology
        .kinds
        .iter()
        .map(|kind| Json::object().with("name", &*kind.name).with("cpus", kind.cpus.iter().count()));
    let json = Json::object()
        .with("chip", topology.model.as_deref())
        .with("apple_silicon", is_apple_silicon)
        .with("translated", is_translated)
        .with("cpus", topology.cpus.len())
        .with("cores", Some(topology.cores.len()).filter(|cores| *cores > 0))
        .with("kinds", Json::list(kinds))
        .with("memory_bytes", topology.memory_bytes)
        .with("page_bytes", topology.page_bytes)
        .with("line_bytes", topology.line_bytes)
        .with("features", features.iter().fold(Json::object(), |json, (name, has)| json.with(name, *has)));
    let heading = topology.model.unwrap_or_else(|| "A chip with no name".to_owned());
    Ok(Summary { blocks: vec![Block::Item { heading, code: None, details }], json })
}

fn cores(topology: &Topology) -> String {
    let (cores, cpus) = (topology.cores.len(), topology.cpus.len());
    let kinds: Vec<String> =
        topology.kinds.iter().map(|kind| format!("{} {}", kind.cpus.iter().count(), kind.name)).collect();
    match cores {
        0 => format!("not reported; {cpus} CPUs"),
        _ if kinds.len() > 1 => format!("{cores} ({})", kinds.join(", ")),
        _ if cores != cpus => format!("{cores}, with {cpus} threads"),
        _ => cores.to_string(),
    }
}
