//! The names of processors and cores on Linux.

use crate::CpuId;
use crate::pin::kinds::arm_design;
use crate::pin::tree::Tree;

/// By implementer and part number, as in Linux's arch/arm64/include/asm/cputype.h.
#[rustfmt::skip]
const ARM_DESIGNS: &[(u64, &str)] = &[
    (0x41_c07, "Cortex-A7"), (0x41_c09, "Cortex-A9"), (0x41_c0f, "Cortex-A15"), (0x41_d03, "Cortex-A53"),
    (0x41_d04, "Cortex-A35"), (0x41_d05, "Cortex-A55"), (0x41_d07, "Cortex-A57"), (0x41_d08, "Cortex-A72"),
    (0x41_d09, "Cortex-A73"), (0x41_d0a, "Cortex-A75"), (0x41_d0b, "Cortex-A76"), (0x41_d0c, "Neoverse N1"),
    (0x41_d0d, "Cortex-A77"), (0x41_d40, "Neoverse V1"), (0x41_d41, "Cortex-A78"), (0x41_d42, "Cortex-A78AE"),
    (0x41_d44, "Cortex-X1"), (0x41_d46, "Cortex-A510"), (0x41_d47, "Cortex-A710"), (0x41_d48, "Cortex-X2"),
    (0x41_d49, "Neoverse N2"), (0x41_d4b, "Cortex-A78C"), (0x41_d4c, "Cortex-X1C"), (0x41_d4d, "Cortex-A715"),
    (0x41_d4e, "Cortex-X3"), (0x41_d4f, "Neoverse V2"), (0x41_d80, "Cortex-A520"), (0x41_d81, "Cortex-A720"),
    (0x41_d82, "Cortex-X4"), (0x41_d84, "Neoverse V3"), (0x41_d85, "Cortex-X925"), (0x41_d87, "Cortex-A725"),
    (0x41_d8e, "Neoverse N3"), (0x43_0af, "ThunderX2"), (0x46_001, "A64FX"), (0x48_d01, "TaiShan v110"),
    (0x4e_004, "Carmel"), (0x51_001, "Oryon"), (0xc0_ac3, "AmpereOne"), (0xc0_ac4, "AmpereOne"),
];

const APPLE: u64 = 0x61;

/// The design of one core, where cores have designs of their own.
pub(super) fn of_core(tree: &Tree, cpu: CpuId) -> Option<String> {
    let Some(design) = arm_design(tree, cpu) else { return tree.cpu_field(cpu, "uarch").map(String::from) };
    let (implementer, part) = (design >> 12, design & 0xfff);
    let known = match (implementer, part) {
        // The plain, Pro and Max chips each have a pair of numbers.
        (APPLE, 0x22..=0x29) => Some(["Icestorm", "Firestorm"][part as usize % 2]),
        (APPLE, 0x32..=0x39) => Some(["Blizzard", "Avalanche"][part as usize % 2]),
        _ => ARM_DESIGNS.iter().find(|(known, _)| *known == design).map(|(_, name)| *name),
    };
    Some(known.map_or_else(|| format!("implementer {implementer:#x} part {part:#x}"), String::from))
}

/// Each architecture has its own key. Arm's says only which version of the architecture this is.
pub(super) fn of_processor(tree: &Tree, cpu: CpuId) -> Option<String> {
    let keys = ["model name", "Model Name", "cpu model", "cpu"];
    let name = keys.iter().find_map(|key| tree.cpu_field(cpu, key).filter(|name| !name.is_empty()))?;
    arm_design(tree, cpu).is_none().then(|| name.split_whitespace().collect::<Vec<_>>().join(" "))
}
