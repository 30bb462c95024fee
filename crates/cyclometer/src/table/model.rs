//! CPU models, named as the mapfiles name them (`tools/perf/arch/*/util/header.c` in Linux).

use std::fmt;
use std::io::Read;
use std::str::FromStr;

use crate::{CpuId, CpuSet};

/// The variant and revision fields of an Arm MIDR.
const MIDR_VERSION: u32 = 0x00f0_000f;

const X86_VENDORS: [&str; 3] = ["GenuineIntel", "AuthenticAMD", "HygonGenuine"];

/// A model of CPU. Intel's hybrid chips are one model; on Arm each type of core is its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Model {
    /// As CPUID has it. Only an id that a user wrote can lack the stepping.
    X86 { vendor: String, family: u32, model: u32, stepping: Option<u32> },
    /// The main id register.
    Arm { midr: u32 },
    /// The registers `mvendorid`, `marchid` and `mimpid`.
    RiscV { vendor: u64, architecture: u64, implementation: u64 },
}

impl Model {
    /// The model of a Linux machine's `cpu`, from the first CPU's fields in `/proc/cpuinfo`, or sysfs.
    pub fn of_cpu(
        cpu: CpuId,
        cpuinfo_field: &dyn Fn(&str) -> Option<String>,
        read_file: &dyn Fn(&str) -> Option<String>,
    ) -> Option<Self> {
        let decimal = |name| cpuinfo_field(name)?.parse().ok();
        let register = |name| hex(&cpuinfo_field(name)?);
        if let Some(vendor) = cpuinfo_field("vendor_id") {
            // Zhaoxin pads its name with spaces, and the id must stay one word.
            let vendor = vendor.chars().filter(char::is_ascii_alphanumeric).collect();
            let (family, model) = (decimal("cpu family")?, decimal("model")?);
            return Some(Self::X86 { vendor, family, model, stepping: decimal("stepping") });
        }
        if let Some(vendor) = register("mvendorid") {
            let (architecture, implementation) = (register("marchid")?, register("mimpid")?);
            return Some(Self::RiscV { vendor, architecture, implementation });
        }
        let midr = read_file(&format!("/sys/devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu.0))?;
        Some(Self::Arm { midr: hex(midr.trim())?.try_into().ok()? })
    }

    /// This machine's models: several only on Arm, and none on a Mac.
    #[inline]
    pub fn of_this_machine() -> Vec<Self> {
        if cfg!(windows) {
            let identifier = std::env::var("PROCESSOR_IDENTIFIER").unwrap_or_default();
            return Self::from_windows(&identifier).into_iter().collect();
        }
        // The whole file is slow to make on a large machine.
        let mut cpuinfo = String::new();
        let _ = std::fs::File::open("/proc/cpuinfo").map(|file| file.take(1024).read_to_string(&mut cpuinfo));
        let field = |name: &str| {
            let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            pairs.find(|(own, _)| own.trim() == name).map(|(_, value)| value.trim().to_owned())
        };
        let read = |path: &str| std::fs::read_to_string(path).ok();
        let online = read("/sys/devices/system/cpu/online").and_then(|list| list.parse::<CpuSet>().ok());
        let mut models = Vec::new();
        for cpu in online.map_or(vec![CpuId(0)], |cpus| cpus.iter().collect()) {
            models.extend(Self::of_cpu(cpu, &field, &read).filter(|model| !models.contains(model)));
        }
        models
    }

    /// Reads `Intel64 Family 6 Model 85 Stepping 4, GenuineIntel`.
    #[inline]
    fn from_windows(identifier: &str) -> Option<Self> {
        let (numbers, vendor) = identifier.split_once(", ")?;
        let ["Intel64" | "AMD64", "Family", family, "Model", model, "Stepping", stepping] =
            numbers.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (model, stepping) = (model.parse::<u32>().ok()?, stepping.parse::<u32>().ok()?);
        format!("{}-{family}-{model:X}-{stepping:X}", vendor.trim()).parse().ok()
    }

    /// Whether `id` names this model. An x86 id may leave the stepping out, and an Arm id stands
    /// for the later variants and revisions too.
    pub fn is_covered_by(&self, id: &str) -> bool {
        match (self, id.parse()) {
            (Self::Arm { midr }, Ok(Self::Arm { midr: first })) => {
                midr & !MIDR_VERSION == first & !MIDR_VERSION && midr & MIDR_VERSION >= first & MIDR_VERSION
            }
            (Self::X86 { stepping: own, .. }, Ok(Self::X86 { vendor, family, model, stepping: None })) => {
                *self == Self::X86 { vendor, family, model, stepping: *own }
            }
            (_, other) => other.as_ref() == Ok(self),
        }
    }

    fn parse(id: &str) -> Option<Self> {
        let small = |digits| u32::from_str_radix(digits, 16).ok();
        let parts: Vec<&str> = id.split('-').collect();
        match parts[..] {
            [midr] => Some(Self::Arm { midr: hex(midr)?.try_into().ok()? }),
            [vendor, architecture, implementation] if hex(vendor).is_some() => Some(Self::RiscV {
                vendor: hex(vendor)?,
                architecture: hex(architecture)?,
                implementation: hex(implementation)?,
            }),
            [vendor, family, model, ref rest @ ..] if rest.len() < 2 => {
                let is_word = !vendor.is_empty() && vendor.bytes().all(|byte| byte.is_ascii_alphanumeric());
                let known = X86_VENDORS.into_iter().find(|known| known.eq_ignore_ascii_case(vendor));
                Some(Self::X86 {
                    vendor: is_word.then(|| known.unwrap_or(vendor).to_owned())?,
                    family: family.parse().ok()?,
                    model: small(model)?,
                    stepping: if let [stepping] = rest { Some(small(stepping)?) } else { None },
                })
            }
            _ => None,
        }
    }
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").or(text.strip_prefix("0X"))?, 16).ok()
}

impl FromStr for Model {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        Self::parse(id.trim()).ok_or_else(|| {
            "a CPU id looks like GenuineIntel-6-55-4 (family in decimal, model and stepping in hex), \
             0x410fd0c0 (Arm's MIDR) or 0x489-0x8000000000000007-0x0 (RISC-V)"
                .to_owned()
        })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86 { vendor, family, model, stepping } => {
                write!(f, "{vendor}-{family}-{model:X}")?;
                stepping.map_or(Ok(()), |stepping| write!(f, "-{stepping:X}"))
            }
            Self::Arm { midr } => write!(f, "{midr:#018x}"),
            Self::RiscV { vendor, architecture, implementation } => {
                write!(f, "{vendor:#x}-{architecture:#x}-{implementation:#x}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_of(facts: &[(&str, &str)], cpu: u32) -> Option<String> {
        let find = |name: &str| facts.iter().find(|fact| fact.0 == name).map(|fact| fact.1.to_owned());
        Model::of_cpu(CpuId(cpu), &find, &find).map(|model| model.to_string())
    }

    #[test]
    fn ids_are_written_as_the_mapfiles_expect() {
        let zen4 = [("vendor_id", "AuthenticAMD"), ("cpu family", "25"), ("model", "97"), ("stepping", "10")];
        assert_eq!(id_of(&zen4, 0).unwrap(), "AuthenticAMD-25-61-A");
        let u74 = [("mvendorid", "0x489"), ("marchid", "0x8000000000000007"), ("mimpid", "0x0")];
        assert_eq!(id_of(&u74, 0).unwrap(), "0x489-0x8000000000000007-0x0");
        let big = [("/sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x00000000414fd0b0\n")];
        assert_eq!(id_of(&big, 4).unwrap(), "0x00000000414fd0b0");
        assert_eq!(id_of(&big, 0), None);
        let windows = Model::from_windows("Intel64 Family 6 Model 85 Stepping 11, GenuineIntel");
        assert_eq!(windows.unwrap().to_string(), "GenuineIntel-6-55-B");
        assert_eq!(Model::from_windows("ARMv8 (64-bit) Family 8 Model 1 Revision 201, Qualcomm"), None);
    }

    #[test]
    fn an_id_may_have_any_case_and_padding_but_no_path() {
        let tidy = |id: &str| id.parse::<Model>().ok().map(|model| model.to_string());
        assert_eq!(tidy("genuineintel-06-8f").unwrap(), "GenuineIntel-6-8F");
        assert_eq!(tidy("0X410FD0C0").unwrap(), "0x00000000410fd0c0");
        for bad in ["", "skylake", "../x-6-55", "GenuineIntel-6", "GenuineIntel-6-55-4-1", "0x1410fd0c0"] {
            assert_eq!(tidy(bad), None, "{bad}");
        }
    }

    #[test]
    fn an_id_covers_later_revisions_and_no_neighbour() {
        let covers = |id: &str, cpu: &str| cpu.parse::<Model>().unwrap().is_covered_by(id);
        assert!(covers("0x410fd493", "0x410fd493") && covers("0x410fd493", "0x411fd490"));
        assert!(!covers("0x410fd493", "0x410fd492") && !covers("0x410fd490", "0x410fd4f0"));
        assert!(covers("GenuineIntel-6-55", "GenuineIntel-6-55-4"));
        assert!(!covers("GenuineIntel-6-55-7", "GenuineIntel-6-55-4"));
        assert!(!covers("GenuineIntel-6-5", "GenuineIntel-6-55-4"));
    }
}
