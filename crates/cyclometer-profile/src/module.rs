//! Executables and libraries, and places in them.

use std::fmt;

/// What tells one build of a module from every other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BuildId {
    /// The GNU build-id note of an ELF file.
    Elf(Box<[u8]>),
    /// The `LC_UUID` of a Mach-O image.
    MachO([u8; 16]),
    /// The CodeView record of a PE image, which its PDB repeats.
    Pe {
        /// As the bytes lie in the file.
        guid: [u8; 16],
        /// How often the PDB was rewritten.
        age: u32,
    },
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, age) = match self {
            Self::Elf(bytes) => (&bytes[..], None),
            Self::MachO(uuid) => (&uuid[..], None),
            Self::Pe { guid, age } => (&guid[..], Some(age)),
        };
        bytes.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))?;
        age.map_or(Ok(()), |age| write!(formatter, "-{age}"))
    }
}

/// Where a module's symbols are to be found, and what a [`RelativeAddress`] in it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    /// Addresses are offsets in the file, since a mapping tells nothing else.
    Elf,
    /// Addresses count from the image's header.
    MachO,
    /// Addresses count from the image's base.
    Pe,
    /// Addresses are offsets in the image that Linux maps into every process.
    Vdso,
    /// Linux and its modules. Addresses are absolute, and hold for one boot.
    Kernel,
    /// Anonymous executable memory. Addresses are absolute.
    Jit(cyclometer::ProcessId),
}

/// What a PE image's header and its load event both hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PeStamp {
    /// `TimeDateStamp`.
    pub link_time: u32,
    /// `SizeOfImage`.
    pub image_size: u32,
}

/// Where one boot of Linux put one of its symbols.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelAnchor {
    /// Such as `_text`.
    pub symbol: String,
    /// Its address.
    pub address: VirtualAddress,
}

/// What ties a module to a file or a boot of this machine, where a build id is missing or not enough.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Evidence {
    /// The name of the recorded machine.
    pub host: Option<String>,
    /// Of the mapped file.
    pub inode: Option<u64>,
    /// Of a PE image.
    pub pe_stamp: Option<PeStamp>,
    /// The path in a PE image's CodeView record.
    pub pdb_path: Option<String>,
    /// For the kernel and each of its modules.
    pub kernel_anchor: Option<KernelAnchor>,
}

/// An executable or a library, as the recording knew it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// The path on the recorded machine, which may be of another system than this one.
    pub path: String,
    /// The format, as far as the recording tells it.
    pub kind: ModuleKind,
    /// Absent where the recording has none.
    pub build_id: Option<BuildId>,
    /// What else the recording says of it.
    pub evidence: Evidence,
}

impl Module {
    /// The last part of the path.
    pub fn name(&self) -> &str {
        let separators: &[char] = if self.kind == ModuleKind::Pe { &['/', '\\'] } else { &['/'] };
        self.path.rsplit(separators).next().unwrap_or(&self.path)
    }
}

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtualAddress(pub u64);

/// An address in a module, wherever that was loaded. [`ModuleKind`] gives the origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelativeAddress(pub u64);

/// How an address got onto a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressRole {
    /// The instruction that was running.
    Executing,
    /// The instruction after a call. It may belong to the next line or function, so the byte before it is
    /// looked up.
    Return,
}

/// What source code an address stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Demangled.
    pub function: String,
    /// As the compiler recorded it.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
}
