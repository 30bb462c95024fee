//! The rules, and what breaks one.

use std::path::PathBuf;
use std::str::FromStr;

macro_rules! rules {
    ($($rule:ident $name:literal $summary:literal,)*) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $summary] $rule,)*
        }

        impl Rule {
            /// Every rule, those for source first.
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// The name in reports, flags and allow comments.
            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name,)* }
            }

            /// What it looks for, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$rule => $summary,)* }
            }
        }
    };
}

rules! {
    PageSize "page-size" "The page size is taken to be 4 KiB.",
    MmapOffset "mmap-offset" "A mapping's offset or address is a multiple of 4 KiB but not of 16 KiB.",
    GuardPage "guard-page" "A guard page or a change of protection is measured in 4 KiB pages.",
    PageAlignment "page-alignment" "Memory or a size is aligned to 4 KiB.",
    PageMask "page-mask" "A mask or a remainder is that of a 4 KiB page.",
    PageShift "page-shift" "A shift by 12 converts between bytes and pages.",
    ArenaSize "arena-size" "An arena is mapped or released in 4 KiB units.",
    CacheLine "cache-line" "A cache line is taken to be 64 bytes.",
    Sve "sve" "SVE is used outside streaming mode.",
    X86Intrinsics "x86-intrinsics" "x86 intrinsics or assembly have no arm64 path.",
    Mcpu "mcpu" "The build is for a newer chip than the oldest target.",
    NoArm64 "no-arm64" "A Mach-O file has no arm64 code.",
    DsymMissing "dsym-missing" "A Mach-O image has no dSYM.",
    DsymEmpty "dsym-empty" "A dSYM has no debug data.",
    DsymMismatch "dsym-mismatch" "A dSYM is from another build.",
    GetTaskAllow "get-task-allow" "An executable lacks the entitlement that lets profilers attach.",
    ElfAlignment "elf-alignment" "An ELF file has segments aligned below 16 KiB.",
}

impl Rule {
    /// Whether it stands in the way of profiling only, and not of running well.
    pub fn only_hinders_profiling(self) -> bool {
        matches!(self, Self::DsymMissing | Self::DsymEmpty | Self::DsymMismatch | Self::GetTaskAllow)
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|rule| rule.name()).collect();
            format!("the rules are {}", names.join(", "))
        })
    }
}

/// One thing to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The rule that it breaks.
    pub rule: Rule,
    /// The file, under the path that was given.
    pub file: PathBuf,
    /// Where in the file, unless that is a binary.
    pub place: Option<Place>,
    /// What is wrong.
    pub message: String,
    /// What to do, in the file's own language.
    pub fix: String,
}

/// A place in a text file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// From 1.
    pub line: u32,
    /// From 1, in Unicode code points.
    pub column: u32,
    /// The line, or the part of a long one that is around the column.
    pub code: String,
}

impl Place {
    pub(crate) fn at(text: &str, offset: usize, line: u32) -> Self {
        const SHOWN_EITHER_SIDE: usize = 100;
        let before = text[..offset].rsplit('\n').next().unwrap_or_default();
        let start = before.char_indices().rev().nth(SHOWN_EITHER_SIDE).map_or(0, |(start, _)| start);
        let after = text[offset..].chars().take(SHOWN_EITHER_SIDE).take_while(|letter| *letter != '\n');
        let code: String = before[start..].chars().chain(after).collect();
        Self { line, column: before.chars().count() as u32 + 1, code: code.trim().replace('\t', " ") }
    }
}

/// A finding in a text that has yet to be given its file.
pub(crate) struct Hit {
    pub(crate) rule: Rule,
    pub(crate) offset: usize,
    pub(crate) line: u32,
    pub(crate) message: String,
    pub(crate) fix: String,
}
