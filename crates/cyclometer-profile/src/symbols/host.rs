//! What this machine says of itself. Where it is not Linux, the files are missing and so are the answers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use cyclometer::maps::Region;

use super::{identity, kernel};
use crate::module::{BuildId, KernelAnchor, VirtualAddress};

/// This machine's name.
pub fn host_name() -> Option<String> {
    let name = fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("COMPUTERNAME"));
    Some(name.ok()?.trim().to_owned()).filter(|name| !name.is_empty())
}

/// The running kernel's build id.
pub fn kernel_build_id() -> Option<BuildId> {
    build_id_in_notes(Path::new("/sys/kernel/notes"))
}

/// Where this boot put the kernel's code, unless that is hidden from this user.
pub fn kernel_anchor() -> Option<KernelAnchor> {
    // The kernel formats each line as it is read, and these symbols come early.
    BufReader::new(File::open("/proc/kallsyms").ok()?).split(b'\n').map_while(Result::ok).find_map(
        |line| {
            let symbol =
                kernel::Line::parse(&line).filter(|line| matches!(line.name, b"_text" | b"_stext"))?;
            Some((symbol.address != 0).then(|| KernelAnchor {
                symbol: String::from_utf8_lossy(symbol.name).into_owned(),
                address: VirtualAddress(symbol.address),
            }))
        },
    )?
}

/// The build id of the running kernel's vdso.
pub fn vdso_build_id() -> Option<BuildId> {
    identity::of_bytes(&vdso()?)
}

/// The vdso has no file, so it is copied from this process.
pub(super) fn vdso() -> Option<Vec<u8>> {
    let maps = fs::read(Path::new("/proc/self/maps")).ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let region = maps.lines().filter_map(Region::parse).find(|region| region.path == "[vdso]")?;
    let mut memory = File::open("/proc/self/mem").ok()?;
    memory.seek(SeekFrom::Start(region.addresses.start)).ok()?;
    let mut image = Vec::new();
    memory.take(region.bytes()).read_to_end(&mut image).ok()?;
    Some(image)
}

/// Reads one of sysfs's bare lists of ELF notes.
pub(super) fn build_id_in_notes(path: &Path) -> Option<BuildId> {
    const NT_GNU_BUILD_ID: usize = 3;
    let notes = fs::read(path).ok()?;
    let mut rest = &notes[..];
    loop {
        let word = |at| Some(u32::from_ne_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let (name_size, size, kind) = (word(0)?, word(4)?, word(8)?);
        let (name, body) = rest[12..].split_at_checked(name_size.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(BuildId::Elf(body.get(..size)?.into()));
        }
        rest = body.get(size.next_multiple_of(4)..)?;
    }
}
