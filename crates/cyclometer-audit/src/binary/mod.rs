//! What an executable or a library is built for, and whether it can be profiled.

mod dsym;
mod elf;
mod macho;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use object::ReadCache;

use crate::{Finding, Rule};

const ARM64: &str = "arm64";
const X86_64: &str = "x86_64";
const APPLE_PAGE: u64 = 16384;

/// A binary's file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Apple's: an image, an object file or an archive of them.
    MachO,
    /// Linux's.
    Elf,
}

/// The state of an image's debug bundle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dsym {
    /// It has every slice's UUID, and debug data.
    Matches(PathBuf),
    /// There is none beside the image.
    Missing,
    /// It has no debug data.
    Empty(PathBuf),
    /// It has the image's name and another UUID.
    Mismatched(PathBuf),
}

/// An executable or a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// The file, under the path that was given.
    pub file: PathBuf,
    /// Its format.
    pub format: Format,
    /// One for each slice.
    pub architectures: Vec<String>,
    /// For a linked Mach-O image.
    pub dsym: Option<Dsym>,
    /// For a Mach-O executable: whether it has the entitlement.
    pub get_task_allow: Option<bool>,
    /// For ELF: the largest page size, in bytes, that its segments allow.
    pub segment_alignment: Option<u64>,
}

type Data<'a> = &'a ReadCache<File>;

fn damaged(format: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("a damaged {format} file: {cause}"))
}

/// `None` for any other kind of file, and for an object file unless it `is_named` by the user.
pub(crate) fn read(path: &Path, is_named: bool) -> io::Result<Option<Binary>> {
    let file = File::open(path)?;
    let mut start = Vec::new();
    (&file).take(8).read_to_end(&mut start)?;
    let data = &ReadCache::new(file);
    match start[..] {
        [0x7f, b'E', b'L', b'F', class, ..] => {
            elf::read(path, data, class, is_named).map_err(|cause| damaged("ELF", cause))
        }
        // A Java class starts alike, and then has a version of 45 or more.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 1..32]
        | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
        | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
        | [b'!', b'<', b'a', b'r', b'c', b'h', b'>', b'\n'] => {
            macho::read(path, data, is_named).map_err(|cause| damaged("Mach-O", cause))
        }
        _ => Ok(None),
    }
}

impl Binary {
    fn has(&self, architecture: &str) -> bool {
        self.architectures.iter().any(|own| own.starts_with(architecture))
    }

    /// `arm64`, `universal`, `x86-64-only` or `other`.
    pub fn status(&self) -> &'static str {
        match (self.has(ARM64), self.has(X86_64)) {
            (true, true) => "universal",
            (true, false) => "arm64",
            (false, true) => "x86-64-only",
            (false, false) => "other",
        }
    }

    pub(crate) fn findings(&self) -> Vec<Finding> {
        let finding =
            |(rule, message, fix)| Finding { rule, file: self.file.clone(), place: None, message, fix };
        let faults =
            [self.architecture_fault(), self.alignment_fault(), self.dsym_fault(), self.entitlement_fault()];
        faults.into_iter().flatten().map(finding).collect()
    }

    /// The path as a shell needs it.
    fn quoted(&self) -> String {
        let path = self.file.to_string_lossy();
        let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
        if is_plain { path.into_owned() } else { format!("'{}'", path.replace('\'', "'\\''")) }
    }

    fn architecture_fault(&self) -> Option<Fault> {
        (self.format == Format::MachO && !self.has(ARM64)).then_some(())?;
        let consequence = match self.has(X86_64) {
            true => "so it needs Rosetta, and no arm64 process can load it",
            false => "which Apple Silicon cannot run",
        };
        let fix = "build with `-arch arm64 -arch x86_64`; or for `aarch64-apple-darwin` too, and join the two with \
                   `lipo -create`";
        let message = format!("it has code for {} only, {consequence}", self.architectures.join(" and "));
        Some((Rule::NoArm64, message, fix.to_owned()))
    }

    /// ELF for any other processor is firmware, BPF or the like, which no Linux loads as a program.
    fn alignment_fault(&self) -> Option<Fault> {
        let alignment = self.segment_alignment.filter(|alignment| *alignment < APPLE_PAGE)?;
        let (consequence, first) = match self.status() {
            "arm64" => ("it fails to load with Asahi Linux's 16 KiB pages", ""),
            "x86-64-only" => {
                ("on Asahi Linux even an emulator needs a guest with 4 KiB pages", "build for arm64, and ")
            }
            _ => return None,
        };
        Some((
            Rule::ElfAlignment,
            format!("its segments are aligned to {alignment} bytes, so {consequence}"),
            format!(
                "{first}link with `-Wl,-z,max-page-size=65536`; for Rust, `-C link-arg=-Wl,-z,max-page-size=65536`"
            ),
        ))
    }

    fn dsym_fault(&self) -> Option<Fault> {
        let (rule, message) = match self.dsym.as_ref()? {
            Dsym::Matches(_) => return None,
            Dsym::Missing => (
                Rule::DsymMissing,
                "it has no dSYM, so profiles lose their lines once the object files are gone".to_owned(),
            ),
            Dsym::Empty(bundle) => (
                Rule::DsymEmpty,
                format!(
                    "{} has no debug data: there was no -g, or dsymutil ran after the object files were deleted",
                    bundle.display()
                ),
            ),
            Dsym::Mismatched(bundle) => {
                (Rule::DsymMismatch, format!("{} has the UUID of another build", bundle.display()))
            }
        };
        let fix = format!(
            "build with `-g` and run `dsymutil {}` once, while the object files exist; for Cargo, set `debug = true` and `split-debuginfo = \"packed\"`",
            self.quoted()
        );
        Some((rule, message, fix))
    }

    fn entitlement_fault(&self) -> Option<Fault> {
        (self.get_task_allow == Some(false)).then(|| {
            let fix = format!(
                "for profiling only, set `{}` to true in debug.plist, and run `codesign -f -s - --entitlements debug.plist {}`",
                macho::GET_TASK_ALLOW,
                self.quoted()
            );
            (Rule::GetTaskAllow, "it lacks get-task-allow, so Instruments may record nothing".to_owned(), fix)
        })
    }
}

/// A rule, a message and a fix.
type Fault = (Rule, String, String);
