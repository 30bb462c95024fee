//! Windows counts an event of the user's choice only once it is registered as a profile source, for
//! the whole machine. This is what a registration can express, and how the registry holds it.
//!
//! The values are those that Microsoft's `Generate-PmuRegFile.ps1` and Arm's generator write.

#[cfg(any(feature = "catalog", test))]
mod script;

#[cfg(any(feature = "catalog", test))]
pub(crate) use script::script;

use crate::table::Model;
use crate::{Cause, Reason};

/// Below `HKEY_LOCAL_MACHINE`. It has a key for each group of sources, which names the CPUs that
/// the group is for, and in that a key for each source.
pub(crate) const ROOT: &str = r"SYSTEM\CurrentControlSet\Control\WMI\ProfileSource";

/// A part of an event selector.
pub(crate) struct Field {
    /// perf's name for it.
    pub(crate) term: &'static str,
    /// The registry's.
    pub(crate) value: &'static str,
    pub(crate) shift: u32,
    pub(crate) largest: u64,
}

const fn field(term: &'static str, value: &'static str, shift: u32, largest: u64) -> Field {
    Field { term, value, shift, largest }
}

const INTEL: [Field; 6] = [
    field("event", "Event", 0, 0xff),
    field("umask", "Unit", 8, 0xff),
    field("cmask", "CMask", 24, 0xff),
    field("inv", "CMaskInvert", 23, 1),
    field("any", "AnyThread", 21, 1),
    field("edge", "EdgeDetect", 18, 1),
];

const ARM: [Field; 1] = [field("event", "Event", 0, 0xffff)];

/// The discriminants are those of a group's `Architecture`. AMD's is inferred from the other two and
/// the kernel's `CPU_VENDORS`; if it is wrong, Windows lists no source and nothing is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    Arm = 0,
    Amd = 1,
    Intel = 2,
}

impl Architecture {
    pub(crate) fn of(model: &Model) -> Result<Self, Reason> {
        match model {
            Model::X86 { vendor, .. } if vendor == "GenuineIntel" => Ok(Self::Intel),
            Model::X86 { vendor, .. } if vendor == "AuthenticAMD" => Ok(Self::Amd),
            Model::Arm { .. } => Ok(Self::Arm),
            _ => Err(inexpressible("Windows registers events only on Intel, AMD and Arm CPUs")),
        }
    }

    /// Nothing documents that Windows passes on AMD's other fields, or the high bits of its event
    /// codes. If it dropped them, the counter would count another event without a sign.
    pub(crate) fn fields(self) -> &'static [Field] {
        match self {
            Self::Intel => &INTEL,
            Self::Amd => &INTEL[..2],
            Self::Arm => &ARM,
        }
    }

    /// The values that register the raw event `config`.
    pub(crate) fn values(self, config: u64) -> Result<Vec<(&'static str, u64)>, Reason> {
        let (mut values, mut rest) = (Vec::new(), config);
        for (index, field) in self.fields().iter().enumerate() {
            let number = config >> field.shift & field.largest;
            rest ^= number << field.shift;
            if number != 0 || index < 2 {
                values.push((field.value, number));
            }
        }
        if rest != 0 {
            Err(inexpressible(format!("a profile source of Windows has no room for the bits {rest:#x}")))
        } else if self == Self::Intel && config & 0xff == 0 {
            Err(inexpressible("it needs a fixed counter, which a registered source cannot use"))
        } else {
            Ok(values)
        }
    }

    /// The sources that need no registration, since they are Intel's architectural events.
    pub(crate) fn built_in(self, config: u64) -> &'static [&'static str] {
        match (self, config) {
            (Self::Intel, 0x3c) => &["UnhaltedCoreCyclesFixed", "UnhaltedCoreCycles", "TotalCycles"],
            (Self::Intel, 0xc0) => &["InstructionsRetiredFixed", "InstructionRetired"],
            (Self::Intel, 0xc4) => &["BranchInstructionRetired", "BranchInstructions"],
            (Self::Intel, 0xc5) => &["BranchMispredictsRetired", "BranchMispredictions"],
            (Self::Intel, 0x300) => &["UnhaltedReferenceCyclesFixed"],
            (Self::Intel, 0x412e) => &["LLCMisses"],
            (Self::Intel, 0x4f2e) => &["LLCReference"],
            _ => &[],
        }
    }
}

/// The values of a group's key that restrict it to `model`.
pub(crate) fn restrictions(model: &Model) -> Vec<(&'static str, u64)> {
    match model {
        Model::X86 { family, model, .. } => vec![("Family", (*family).into()), ("Model", (*model).into())],
        _ => Vec::new(),
    }
}

pub(crate) fn inexpressible(text: impl Into<String>) -> Reason {
    Reason::new(Cause::NotSupported, text)
}

pub(crate) fn second_register() -> Reason {
    inexpressible("it needs a second register, which a profile source of Windows cannot set")
}
