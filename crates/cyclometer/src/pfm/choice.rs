//! Which of libpfm4's tables is a CPU's own. A CPU that is not listed gets none of them.

use super::Core;
use super::library::TableInfo;
use crate::table::Model;

/// Models of family 6. A table that the installed release lacks is simply not found.
const INTEL: [(&str, &[u32]); 25] = [
    ("core", &[0x0f, 0x17, 0x1d]),
    ("atom", &[0x1c, 0x26, 0x27, 0x35, 0x36]),
    ("nhm", &[0x1a, 0x1e, 0x1f]),
    ("nhm_ex", &[0x2e]),
    ("wsm", &[0x25]),
    ("wsm_dp", &[0x2c, 0x2f]),
    ("snb", &[0x2a]),
    ("snb_ep", &[0x2d]),
    ("ivb", &[0x3a]),
    ("ivb_ep", &[0x3e]),
    ("hsw", &[0x3c, 0x45, 0x46]),
    ("hsw_ep", &[0x3f]),
    ("bdw", &[0x3d, 0x47]),
    ("bdw_ep", &[0x4f, 0x56]),
    ("skl", &[0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6]),
    ("icl", &[0x7d, 0x7e, 0x8c, 0x8d, 0x9d, 0xa7]),
    ("icx", &[0x6a, 0x6c]),
    ("spr", &[0x8f]),
    ("emr", &[0xcf]),
    ("gnr", &[0xad, 0xae]),
    ("slm", &[0x37, 0x4c, 0x4d]),
    ("glm", &[0x5c, 0x5f]),
    ("tmt", &[0x86]),
    ("knl", &[0x57]),
    ("knm", &[0x85]),
];

/// By implementer and part.
const ARM: [(&str, u32, u32); 16] = [
    ("arm_ac53", 0x41, 0xd03),
    ("arm_ac55", 0x41, 0xd05),
    ("arm_ac57", 0x41, 0xd07),
    ("arm_ac72", 0x41, 0xd08),
    ("arm_ac76", 0x41, 0xd0b),
    ("arm_n1", 0x41, 0xd0c),
    ("arm_v1", 0x41, 0xd40),
    ("arm_n2", 0x41, 0xd49),
    ("arm_v2", 0x41, 0xd4f),
    ("arm_v3", 0x41, 0xd84),
    ("arm_n3", 0x41, 0xd8e),
    ("arm_thunderx2", 0x42, 0x516),
    ("arm_thunderx2", 0x43, 0x0af),
    ("arm_a64fx", 0x46, 0x001),
    ("arm_kunpeng", 0x48, 0xd01),
    ("arm_xgene", 0x50, 0x000),
];

/// The library's detection lags behind its tables, so it decides only for a CPU that is not listed.
pub(super) fn choose(
    mut tables: Vec<TableInfo>,
    core: Core<'_>,
    is_here: &dyn Fn() -> bool,
) -> Option<TableInfo> {
    // It looks at one CPU, which says nothing of a machine's other cores, and it takes all of an AMD
    // family for one design. Intel's architectural events are no model's table.
    let is_uniform_intel =
        matches!(core.model, Model::X86 { vendor, .. } if vendor == "GenuineIntel") && core.pmu == "cpu";
    match listed(core) {
        Some(name) => tables.retain(|table| table.name == name),
        None if is_uniform_intel && is_here() => {
            tables.retain(|table| table.is_core && table.is_detected && table.name != "ix86arch");
        }
        None => return None,
    }
    tables.pop().filter(|_| tables.is_empty())
}

fn listed(core: Core<'_>) -> Option<&'static str> {
    let (vendor, family, model, stepping) = match core.model {
        Model::X86 { vendor, family, model, stepping } => (vendor.as_str(), *family, *model, *stepping),
        Model::Arm { midr } => {
            return Some(ARM.iter().find(|row| (row.1, row.2) == (midr >> 24, midr >> 4 & 0xfff))?.0);
        }
        Model::RiscV { .. } => return None,
    };
    Some(match (vendor, family, model) {
        ("GenuineIntel", 6, 0x55) => match stepping? {
            0..=4 => "skx",
            _ => "clx",
        },
        ("GenuineIntel", 6, 0x97 | 0x9a | 0xb7 | 0xba | 0xbf) => match core.pmu {
            "cpu_atom" => "adl_grt",
            _ => "adl_glc",
        },
        ("GenuineIntel", 6, _) => INTEL.iter().find(|(_, models)| models.contains(&model))?.0,
        ("AuthenticAMD", 0x15, _) => "amd64_fam15h_interlagos",
        ("AuthenticAMD", 0x16, _) => "amd64_fam16h",
        ("AuthenticAMD", 0x17, 0..=0x2f) => "amd64_fam17h_zen1",
        ("AuthenticAMD", 0x17, _) => "amd64_fam17h_zen2",
        ("AuthenticAMD", 0x19, 0..=0xf | 0x20..=0x5f) => "amd64_fam19h_zen3",
        ("AuthenticAMD", 0x19, _) => "amd64_fam19h_zen4",
        // The family has a later design too, so only the models known to be Zen 5 are taken.
        ("AuthenticAMD", 0x1a, 0..=0x2f | 0x40..=0x4f | 0x60..=0x7f) => "amd64_fam1ah_zen5",
        _ => return None,
    })
}
