//! Mach-O images, fat files and static libraries.

use std::path::Path;

use object::macho::{self, MachHeader32, MachHeader64};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, LoadCommandVariant, MachHeader, MachOFatFile, Section, Segment};
use object::{Endianness, FileKind, ReadRef, Result};

use super::{ARM64, Binary, Data, Format, X86_64, dsym};

pub(super) const GET_TASK_ALLOW: &str = "com.apple.security.get-task-allow";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Executable,
    Library,
    Archive,
    /// An object file, or the inside of a dSYM.
    Part,
}

pub(super) struct Slice {
    architecture: &'static str,
    kind: Kind,
    pub(super) uuid: Option<[u8; 16]>,
    pub(super) has_debug_data: bool,
    get_task_allow: bool,
}

pub(super) fn read(path: &Path, data: Data<'_>, is_named: bool) -> Result<Option<Binary>> {
    let slices = slices(data)?;
    let Some(kind) = slices.first().map(|slice| slice.kind).filter(|kind| is_named || *kind != Kind::Part)
    else {
        return Ok(None);
    };
    // Go keeps its debug data in the image.
    let needs_dsym =
        matches!(kind, Kind::Executable | Kind::Library) && !slices.iter().all(|slice| slice.has_debug_data);
    Ok(Some(Binary {
        file: path.to_owned(),
        format: Format::MachO,
        architectures: slices.iter().map(|slice| slice.architecture.to_owned()).collect(),
        dsym: needs_dsym.then(|| dsym::find(path, &slices)),
        get_task_allow: (kind == Kind::Executable).then(|| slices.iter().all(|slice| slice.get_task_allow)),
        segment_alignment: None,
    }))
}

pub(super) fn slices(data: Data<'_>) -> Result<Vec<Slice>> {
    let ranges = match FileKind::parse(data) {
        Ok(FileKind::MachOFat32) => fat_ranges::<macho::FatArch32>(data)?,
        Ok(FileKind::MachOFat64) => fat_ranges::<macho::FatArch64>(data)?,
        // An archive with no members is too short for its kind to be told.
        Err(_) if ArchiveFile::parse(data).is_ok() => Vec::new(),
        _ => vec![(0, data.len().unwrap_or(0))],
    };
    ranges.into_iter().filter_map(|(offset, size)| slice(data, offset, size).transpose()).collect()
}

fn fat_ranges<Arch: FatArch>(data: Data<'_>) -> Result<Vec<(u64, u64)>> {
    Ok(MachOFatFile::<Arch>::parse(data)?.arches().iter().map(FatArch::file_range).collect())
}

fn slice(data: Data<'_>, offset: u64, size: u64) -> Result<Option<Slice>> {
    let Ok(archive) = ArchiveFile::parse(data.range(offset, size)) else {
        return image(data, offset, size).map(Some);
    };
    // Members that are not Mach-O, such as ELF or bitcode, say nothing.
    let mut members = archive.members().map_while(Result::ok).take(8).map(|member| member.file_range());
    let first = members.find_map(|(start, size)| image(data, offset.checked_add(start)?, size).ok());
    Ok(first.map(|member| Slice { kind: Kind::Archive, ..member }))
}

fn image(data: Data<'_>, offset: u64, size: u64) -> Result<Slice> {
    let data = data.range(offset, size);
    match FileKind::parse(data)? {
        FileKind::MachO32 => commands::<MachHeader32<Endianness>>(data),
        _ => commands::<MachHeader64<Endianness>>(data),
    }
}

fn commands<'a, Header: MachHeader<Endian = Endianness>>(data: impl ReadRef<'a>) -> Result<Slice> {
    let header = Header::parse(data, 0)?;
    let endian = header.endian()?;
    let architecture = match header.cputype(endian) {
        macho::CPU_TYPE_ARM64 => ARM64,
        macho::CPU_TYPE_X86_64 => X86_64,
        macho::CPU_TYPE_X86 => "i386",
        macho::CPU_TYPE_ARM => "arm",
        macho::CPU_TYPE_POWERPC | macho::CPU_TYPE_POWERPC64 => "ppc",
        _ => "another processor",
    };
    let kind = match header.filetype(endian) {
        macho::MH_EXECUTE => Kind::Executable,
        macho::MH_DYLIB | macho::MH_BUNDLE => Kind::Library,
        _ => Kind::Part,
    };
    let mut slice = Slice { architecture, kind, uuid: None, has_debug_data: false, get_task_allow: false };
    let mut commands = header.load_commands(endian, data, 0)?;
    while let Some(command) = commands.next()? {
        if let Some((segment, sections)) = Header::Segment::from_command(command)? {
            let is_debug_data = |section: &Header::Section| {
                matches!(section.name(), b"__debug_info" | b"__zdebug_info")
                    && section.size(endian).into() > 0
            };
            slice.has_debug_data |= segment.sections(endian, sections)?.iter().any(is_debug_data);
        }
        match command.variant() {
            Ok(LoadCommandVariant::Uuid(command)) => slice.uuid = Some(command.uuid),
            Ok(LoadCommandVariant::LinkeditData(place)) if command.cmd() == macho::LC_CODE_SIGNATURE => {
                let signature =
                    data.read_bytes_at(place.dataoff.get(endian).into(), place.datasize.get(endian).into());
                slice.get_task_allow = signature.ok().and_then(entitlements).is_some_and(allows_get_task);
            }
            _ => {}
        }
    }
    Ok(slice)
}

/// The XML property list in a signature. The layout is xnu's, in osfmk/kern/cs_blobs.h.
fn entitlements(signature: &[u8]) -> Option<&str> {
    const EMBEDDED_SIGNATURE: usize = 0xfade_0cc0;
    const ENTITLEMENTS_SLOT: usize = 5;
    let word = |at: usize| Some(u32::from_be_bytes(*signature.get(at..)?.first_chunk()?) as usize);
    (word(0)? == EMBEDDED_SIGNATURE).then_some(())?;
    let entry = (0..word(8)?.min(64))
        .map(|index| 12 + 8 * index)
        .find(|entry| word(*entry) == Some(ENTITLEMENTS_SLOT))?;
    let blob = word(entry + 4)?;
    str::from_utf8(signature.get(blob + 8..blob + word(blob + 4)?)?).ok()
}

fn allows_get_task(plist: &str) -> bool {
    // iOS spells the key without its prefix.
    [GET_TASK_ALLOW, "get-task-allow"].iter().any(|key| {
        plist
            .split_once(&format!("<key>{key}</key>"))
            .is_some_and(|(_, value)| value.trim_start().starts_with("<true"))
    })
}
