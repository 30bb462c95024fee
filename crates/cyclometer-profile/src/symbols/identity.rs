//! Build ids, as files hold them.

use std::path::Path;

use object::read::macho::{FatArch, MachOFatFile32, MachOFatFile64};
use object::{Architecture, FileKind, Object};

use super::mapping::Bytes;
use crate::module::BuildId;

/// The build id of an ELF, Mach-O or PE file, for which only its headers are read. Of a fat file, that of
/// the slice for this machine.
pub fn build_id(path: &Path) -> Option<BuildId> {
    of_bytes(&Bytes::map(path).ok()?)
}

pub(super) fn of_bytes(bytes: &[u8]) -> Option<BuildId> {
    of_file(&native_slice(bytes)?)
}

pub(super) fn of_file(file: &object::File<'_>) -> Option<BuildId> {
    if let Ok(Some(id)) = file.build_id() {
        return Some(BuildId::Elf(id.into()));
    }
    if let Ok(Some(uuid)) = file.mach_uuid() {
        return Some(BuildId::MachO(uuid));
    }
    file.pdb_info().ok()?.map(|record| BuildId::Pe { guid: record.guid(), age: record.age() })
}

/// The images in a file: one, unless it is fat.
pub(super) fn slices(bytes: &[u8]) -> Vec<&[u8]> {
    fn data<'a>(slices: &[impl FatArch], bytes: &'a [u8]) -> Vec<&'a [u8]> {
        const MOST_SLICES: usize = 32;
        slices.iter().take(MOST_SLICES).filter_map(|slice| slice.data(bytes).ok()).collect()
    }
    match FileKind::parse(bytes) {
        Ok(FileKind::MachOFat32) => MachOFatFile32::parse(bytes).map(|fat| data(fat.arches(), bytes)),
        Ok(FileKind::MachOFat64) => MachOFatFile64::parse(bytes).map(|fat| data(fat.arches(), bytes)),
        _ => Ok(vec![bytes]),
    }
    .unwrap_or_default()
}

pub(super) fn images(bytes: &[u8]) -> impl Iterator<Item = object::File<'_>> {
    slices(bytes).into_iter().filter_map(|slice| object::File::parse(slice).ok())
}

fn native_slice(bytes: &[u8]) -> Option<object::File<'_>> {
    let native = if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };
    images(bytes).min_by_key(|image| image.architecture() != native)
}

/// perf's older formats keep 20 bytes of every id, padded with zeros or cut short.
pub(super) fn same(recorded: &BuildId, found: &BuildId) -> bool {
    match (recorded, found) {
        (BuildId::Elf(recorded), BuildId::Elf(found)) if recorded.len() == 20 => {
            found.iter().chain(&[0; 20]).take(20).eq(recorded.iter())
        }
        _ => recorded == found,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_zeros_pad_a_short_id() {
        let id = |bytes: &[u8]| BuildId::Elf(bytes.into());
        let padded = [&[7; 8][..], &[0; 12]].concat();
        assert!(same(&id(&padded), &id(&[7; 8])));
        assert!(!same(&id(&[7; 20]), &id(&[7; 8])));
        assert!(!same(&id(&[7; 8]), &id(&[7; 20])));
    }
}
