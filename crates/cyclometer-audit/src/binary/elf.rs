//! ELF files, for Linux on Apple Silicon.

use std::path::Path;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, Result};

use super::{ARM64, Binary, Data, Format, X86_64};

pub(super) fn read(path: &Path, data: Data<'_>, class: u8, is_named: bool) -> Result<Option<Binary>> {
    let (architecture, segment_alignment) = match class {
        1 => layout::<FileHeader32<Endianness>>(data)?,
        _ => layout::<FileHeader64<Endianness>>(data)?,
    };
    Ok((is_named || segment_alignment.is_some()).then(|| Binary {
        file: path.to_owned(),
        format: Format::Elf,
        architectures: vec![architecture.to_owned()],
        dsym: None,
        get_task_allow: None,
        segment_alignment,
    }))
}

fn layout<Header: FileHeader<Endian = Endianness>>(data: Data<'_>) -> Result<(&'static str, Option<u64>)> {
    let header = Header::parse(data)?;
    let endian = header.endian()?;
    let architecture = match header.e_machine(endian) {
        elf::EM_AARCH64 => ARM64,
        elf::EM_X86_64 => X86_64,
        elf::EM_386 => "i386",
        elf::EM_ARM => "arm",
        elf::EM_RISCV => "riscv",
        _ => "another processor",
    };
    let loaded =
        header.program_headers(endian, data)?.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
    // A file of debug data keeps the image's segments, without their code.
    if loaded
        .clone()
        .any(|segment| segment.p_flags(endian).contains(elf::PF_X) && segment.p_filesz(endian).into() == 0)
    {
        return Ok((architecture, None));
    }
    // Whatever a segment declares, its address and its offset must agree within a page.
    let alignments = loaded.map(|segment| {
        let skew = segment.p_vaddr(endian).into().wrapping_sub(segment.p_offset(endian).into());
        segment.p_align(endian).into().min(1_u64.checked_shl(skew.trailing_zeros()).unwrap_or(u64::MAX))
    });
    Ok((architecture, alignments.min()))
}
