//! What Linux shows of each vendor's PMUs: the fields of their registers, the events that sysfs
//! names, and how many counters they have.
//!
//! The sources are `arch/x86/events/{intel,amd}/`, `drivers/perf/arm_pmuv3.c` and `riscv_pmu_sbi.c`.

use crate::table::{Model, Table};

/// A PMU as sysfs would describe it. Both lists have `name:text` between spaces, and a later entry wins.
#[derive(Clone, Debug, Default)]
pub(super) struct Unit {
    pub(super) name: String,
    pub(super) formats: String,
    pub(super) events: String,
    /// 0 for a PMU whose counters are not known, or that needs none.
    pub(super) general: u32,
    pub(super) fixed: &'static [u32],
    pub(super) is_assumed: bool,
    /// Arm's `caps/slots`.
    pub(super) slots: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vendor {
    /// With those that copy its architectural counters.
    Intel,
    Amd,
    Arm,
    RiscV,
}

/// The number of Intel's first fixed counter.
pub(super) const FIRST_FIXED: u32 = 32;
pub(super) const ARM_CYCLE_COUNTER: u32 = 31;

const X86: &str = "event:config:0-7 umask:config:8-15 edge:config:18 inv:config:23 cmask:config:24-31";
const INTEL: &str = "pc:config:19 offcore_rsp:config1:0-63 ldlat:config1:0-15";
const INTEL_BIG: &str = "frontend:config1:0-23 in_tx:config:32 in_tx_cp:config:33";
const INTEL_SMALL: &str = "snoop_rsp:config1:0-63";
/// From Lion Cove and Skymont on.
const INTEL_NEWEST: &str = "umask:config:8-15,40-47 eq:config:36";

const INTEL_EVENTS: &str = "cpu-cycles:event=0x3c instructions:event=0xc0 ref-cycles:event=0,umask=3 \
    bus-cycles:event=0x3c,umask=1 branch-instructions:event=0xc4 branch-misses:event=0xc5 \
    cache-references:event=0x2e,umask=0x4f cache-misses:event=0x2e,umask=0x41";
const BIG_MEMORY: &str = "mem-loads:event=0xcd,umask=1,ldlat=3";
const FIRST_LEVEL: &str = "slots:event=0,umask=4 topdown-retiring:event=0,umask=0x80 \
    topdown-bad-spec:event=0,umask=0x81 topdown-fe-bound:event=0,umask=0x82 topdown-be-bound:event=0,umask=0x83";
const SECOND_LEVEL: &str = "topdown-heavy-ops:event=0,umask=0x84 topdown-br-mispredict:event=0,umask=0x85 \
    topdown-fetch-lat:event=0,umask=0x86 topdown-mem-bound:event=0,umask=0x87";
const GRACEMONT_EVENTS: &str = "topdown-retiring:event=0xc2 topdown-bad-spec:event=0x73 \
    topdown-fe-bound:event=0x71 topdown-be-bound:event=0x74";

/// Intel's cores, by what their PMUs have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IntelCore {
    /// Nehalem to Comet Lake, with two threads a core.
    Skylake,
    SunnyCove,
    GoldenCove,
    LionCove,
    Silvermont,
    Goldmont,
    Tremont,
    Gracemont,
    Crestmont,
    Skymont,
    Unknown,
}

impl Vendor {
    pub(super) fn of(model: &Model) -> Self {
        match model {
            Model::X86 { vendor, .. } if vendor == "AuthenticAMD" || vendor == "HygonGenuine" => Self::Amd,
            Model::X86 { .. } => Self::Intel,
            Model::Arm { .. } => Self::Arm,
            Model::RiscV { .. } => Self::RiscV,
        }
    }
}

/// One for each type of core.
pub(super) fn cores(cpu: &Model, table: Option<&Table>) -> Vec<Unit> {
    match (Vendor::of(cpu), cpu) {
        (Vendor::Amd, Model::X86 { family, .. }) => vec![amd_core(*family)],
        (_, Model::X86 { .. }) => intel_cores(intel_model(cpu), table),
        (_, Model::Arm { midr }) => vec![arm_core(*midr)],
        (_, Model::RiscV { vendor, .. }) => vec![risc_v_core(*vendor)],
    }
}

/// The model number within Intel's family 6, or else 0.
pub(super) fn intel_model(cpu: &Model) -> u32 {
    match cpu {
        Model::X86 { vendor, family: 6, model, .. } if vendor == "GenuineIntel" => *model,
        _ => 0,
    }
}

fn intel_cores(model: u32, table: Option<&Table>) -> Vec<Unit> {
    use IntelCore::*;
    let kinds: &[IntelCore] = match model {
        0x1a | 0x1e | 0x1f | 0x25 | 0x2a | 0x2c..=0x2f | 0x3a | 0x3c..=0x3f | 0x45..=0x47 => &[Skylake],
        0x4e | 0x4f | 0x55 | 0x56 | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6 => &[Skylake],
        0x6a | 0x6c | 0x7d | 0x7e | 0x8c | 0x8d | 0x9d | 0xa7 => &[SunnyCove],
        0x8f | 0xad | 0xae | 0xcf => &[GoldenCove],
        0x97 | 0x9a | 0xb7 | 0xba | 0xbf => &[GoldenCove, Gracemont],
        0xaa | 0xac | 0xb5 => &[GoldenCove, Crestmont],
        0xbd | 0xc6 | 0xcc | 0xd5 | 0xe5 => &[LionCove, Skymont],
        0xc5 => &[LionCove, Skymont, Crestmont],
        0x1c | 0x26 | 0x27 | 0x35..=0x37 | 0x4a | 0x4c | 0x4d | 0x57 | 0x5a | 0x85 => &[Silvermont],
        0x5c | 0x5f | 0x7a => &[Goldmont],
        0x86 | 0x96 | 0x9c => &[Tremont],
        0xbe => &[Gracemont],
        0xaf | 0xb6 => &[Crestmont],
        0xdd => &[Skymont],
        _ if table.is_some_and(|table| table.events().any(|event| event.pmu == "cpu_atom")) => &[Unknown; 2],
        _ => &[Unknown],
    };
    let names: &[&str] = if kinds.len() == 1 { &["cpu"] } else { &["cpu_core", "cpu_atom", "cpu_lowpower"] };
    names.iter().zip(kinds).map(|(name, kind)| intel_core(name, *kind)).collect()
}

fn intel_core(name: &str, kind: IntelCore) -> Unit {
    use IntelCore::*;
    const ANY: &str = "any:config:21";
    let (three, four): (&[u32], &[u32]) = (&[32, 33, 34], &[32, 33, 34, 35]);
    let (general, fixed, formats, events): (u32, &[u32], &[&str], &[&str]) = match kind {
        Skylake => (4, three, &[INTEL_BIG, ANY], &[BIG_MEMORY]),
        SunnyCove => (8, four, &[INTEL_BIG], &[BIG_MEMORY, FIRST_LEVEL]),
        GoldenCove => (8, four, &[INTEL_BIG], &[BIG_MEMORY, FIRST_LEVEL, SECOND_LEVEL]),
        LionCove => (10, four, &[INTEL_BIG, INTEL_NEWEST], &[BIG_MEMORY, FIRST_LEVEL, SECOND_LEVEL]),
        Silvermont => (2, three, &[ANY], &[]),
        Goldmont => (4, three, &[ANY], &[]),
        Tremont => (4, three, &[], &[GRACEMONT_EVENTS]),
        Gracemont => (6, three, &[], &[GRACEMONT_EVENTS]),
        Crestmont => (8, three, &[INTEL_SMALL], &[]),
        Skymont => (8, &[32, 33, 34, 36, 37, 38], &[INTEL_SMALL, INTEL_NEWEST], &[]),
        Unknown => (4, three, &[INTEL_BIG, INTEL_SMALL, INTEL_NEWEST, ANY], &[]),
    };
    Unit {
        name: name.to_owned(),
        formats: format!("{X86} {INTEL} {}", formats.join(" ")),
        events: format!("{INTEL_EVENTS} {}", events.join(" ")),
        general,
        fixed,
        is_assumed: kind == Unknown,
        slots: 0,
    }
}

fn amd_core(family: u32) -> Unit {
    Unit {
        name: "cpu".to_owned(),
        formats: format!("{X86} event:config:0-7,32-35"),
        events: "cpu-cycles:event=0x76 instructions:event=0xc0 branch-instructions:event=0xc2 branch-misses:event=0xc3"
            .to_owned(),
        general: if family == 0x15 || family >= 0x17 { 6 } else { 4 },
        ..Unit::default()
    }
}

fn arm_core(midr: u32) -> Unit {
    let (implementer, part) = (midr >> 24, midr >> 4 & 0xfff);
    let slots = match (implementer, part) {
        // Neoverse V1 and V2, N2 and N3, and V3.
        (0x41, 0xd40 | 0xd4f) => 8,
        (0x41, 0xd49 | 0xd8e) => 5,
        (0x41, 0xd84) => 10,
        _ => 0,
    };
    Unit {
        // As on a server, whose firmware uses ACPI. The name without its number finds it too.
        name: "armv8_pmuv3_0".to_owned(),
        formats: "event:config:0-15 long:config1:0 rdpmc:config1:1".to_owned(),
        events: "cpu_cycles:event=0x11 inst_retired:event=0x08".to_owned(),
        // Fujitsu's A64FX has eight. Arm's own cores have six, unless a licensee chooses more.
        general: if (implementer, part) == (0x46, 0x001) { 8 } else { 6 },
        fixed: &[ARM_CYCLE_COUNTER],
        is_assumed: implementer != 0x41 && implementer != 0x46,
        slots,
    }
}

fn risc_v_core(vendor: u64) -> Unit {
    const ANDES: u64 = 0x31e;
    const SIFIVE: u64 = 0x489;
    Unit {
        name: "cpu".to_owned(),
        formats: "event:config:0-47 firmware:config:62-63".to_owned(),
        general: if vendor == ANDES { 4 } else { 2 },
        // `cycle` and `instret`.
        fixed: &[0, 2],
        is_assumed: vendor != ANDES && vendor != SIFIVE,
        ..Unit::default()
    }
}

/// The PMUs beside the cores that need no table.
pub(super) fn usual_devices(cpu: &Model) -> Vec<Unit> {
    let unit = |name: &str, events: &str| Unit {
        name: name.to_owned(),
        formats: "event:config:0-63".to_owned(),
        events: events.to_owned(),
        ..Unit::default()
    };
    match Vendor::of(cpu) {
        Vendor::Intel => vec![
            unit("msr", "tsc:event=0 aperf:event=1 mperf:event=2 smi:event=4"),
            unit("power", "energy-cores:event=1 energy-pkg:event=2 energy-ram:event=3"),
        ],
        Vendor::Amd => {
            vec![unit("msr", "tsc:event=0 aperf:event=1 mperf:event=2"), unit("power", "energy-pkg:event=2")]
        }
        Vendor::Arm | Vendor::RiscV => Vec::new(),
    }
}

/// The PMU outside the cores that a table calls `name`, if its format is known.
pub(super) fn device(cpu: &Model, name: &str) -> Option<Unit> {
    let (formats, general) = match (cpu, name.strip_prefix("uncore_")) {
        (Model::X86 { family, model, .. }, None) if Vendor::of(cpu) == Vendor::Amd => {
            amd_device(*family, *model, name)?
        }
        (_, Some(unit)) if intel_model(cpu) != 0 => (intel_device(intel_model(cpu), unit), 0),
        _ => return None,
    };
    let formats = format!("event:config:0-7 umask:config:8-15 {formats}");
    Some(Unit { name: name.to_owned(), formats, general, ..Unit::default() })
}

fn amd_device(family: u32, model: u32, name: &str) -> Option<(String, u32)> {
    let is_zen4_or_later = family > 0x19 || (family == 0x19 && !matches!(model, 0..=0xf | 0x20..=0x5f));
    let (formats, general) = match name {
        _ if family < 0x17 => return None,
        "amd_l3" if family < 0x19 => ("slicemask:config:48-51 threadmask:config:56-63", 6),
        "amd_l3" => (
            "coreid:config:42-44 enallslices:config:46 enallcores:config:47 sliceid:config:48-50 \
             threadmask:config:56-57",
            6,
        ),
        "amd_df" if is_zen4_or_later => ("event:config:0-7,32-37 umask:config:8-15,24-27", 16),
        "amd_df" => ("event:config:0-7,32-35,59-60", 4),
        "amd_umc" if is_zen4_or_later => ("rdwrmask:config:8-9", 4),
        _ => return None,
    };
    Some((formats.to_owned(), general))
}

/// Of the caching agents' filters, it has those that the tables' metrics use.
fn intel_device(model: u32, unit: &str) -> String {
    let is_before_skylake = matches!(model, 0x2d | 0x3e | 0x3f | 0x4f | 0x56 | 0x57 | 0x85);
    let is_ice_lake = matches!(model, 0x6a | 0x6c | 0x86);
    let is_later = matches!(model, 0x8f | 0xad..=0xaf | 0xb6 | 0xcf | 0xdd);
    let own = match unit {
        "qpi" | "pcu" if is_before_skylake => "event:config:0-7,21 occ_sel:config:14-15",
        "cbox" if model == 0x2d => {
            "filter_tid:config1:0-4 filter_state:config1:18-22 filter_opc:config1:23-31"
        }
        "cbox" if model == 0x3e => {
            "filter_tid:config1:0-4 filter_state:config1:17-22 filter_opc:config1:52-60"
        }
        "cbox" if is_before_skylake => {
            "filter_tid:config1:0-5 filter_state:config1:17-23 filter_opc:config1:52-60 filter_nc:config1:62"
        }
        _ if is_before_skylake => "",
        "iio" if model == 0x55 => "ch_mask:config:36-43 fc_mask:config:44-46",
        "upi" if model == 0x55 => "umask:config:8-15,32-43,45-55",
        "cha" if is_ice_lake => "umask:config:8-15,32-57",
        "m2m" if is_ice_lake => "umask:config:8-15,32-39",
        "cha" if is_later => "umask:config:8-15,32-63",
        _ if is_ice_lake || is_later => "umask:config:8-15,32-55 ch_mask:config:36-47 fc_mask:config:48-50",
        _ if model == 0x55 => "",
        _ => return "edge:config:18 inv:config:23 cmask:config:24-28".to_owned(),
    };
    format!("edge:config:18 inv:config:23 thresh:config:24-31 {own}")
}
