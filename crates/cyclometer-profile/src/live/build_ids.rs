//! Build ids for the mappings that came without one: those from `/proc`, from a kernel before 5.12, and of a
//! file whose first page was not in memory. The id goes into the raw record, so that the unwinder sees it too.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::module::BuildId;
use crate::symbols;

// `PERF_RECORD_MMAP2` in include/uapi/linux/perf_event.h.
const MMAP2: [u8; 4] = 10_u32.to_le_bytes();
/// `PERF_RECORD_MISC_MMAP_BUILD_ID`, as a byte of the header and a bit in it.
const HAS_BUILD_ID: (usize, u8) = (5, 1 << 6);
const PROCESS: usize = 8;
const START: usize = 16;
/// Either the device, inode and generation, or a length, three bytes of padding and the id.
const IDENTITY: Range<usize> = 40..64;
const INODE: usize = 48;
const PATH: usize = 72;

/// By the identity and path that the record gives.
#[derive(Default)]
pub(super) struct BuildIds(FxHashMap<(Vec<u8>, String), Option<BuildId>>);

impl BuildIds {
    pub(super) fn complete(&mut self, record: &mut [u8]) {
        if !record.starts_with(&MMAP2) || record.len() <= PATH || record[HAS_BUILD_ID.0] & HAS_BUILD_ID.1 != 0
        {
            return;
        }
        let word =
            |offset: usize| record[offset..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let path = record[PATH..].split(|byte| *byte == 0).next().unwrap_or_default();
        let path = String::from_utf8_lossy(path).into_owned();
        // A 32-bit process has another vDSO than ours.
        if path == "[vdso]" && word(START) <= u32::MAX.into() {
            return;
        }
        let known = self.0.entry((record[IDENTITY].to_vec(), path));
        let id = known.or_insert_with_key(|(_, path)| read(word(PROCESS) as u32, path, word(INODE)));
        if let Some(BuildId::Elf(id)) = id {
            let identity = &mut record[IDENTITY];
            identity.fill(0);
            let length = id.len().min(identity.len() - 4);
            identity[0] = length as u8;
            identity[4..][..length].copy_from_slice(&id[..length]);
            record[HAS_BUILD_ID.0] |= HAS_BUILD_ID.1;
        }
    }
}

/// The process may be in a container, or gone. Either way, only the very file that it mapped will do.
fn read(process: u32, path: &str, inode: u64) -> Option<BuildId> {
    if path == "[vdso]" {
        return symbols::vdso_build_id();
    }
    let is_mapped = |path: &PathBuf| inode != 0 && inode_of(path) == Some(inode);
    let places = [PathBuf::from(format!("/proc/{process}/root{path}")), PathBuf::from(path)];
    places.into_iter().filter(is_mapped).find_map(|path| symbols::build_id(&path))
}

#[cfg(unix)]
fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
}

#[cfg(not(unix))]
fn inode_of(_: &Path) -> Option<u64> {
    None
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// A synthetic record of this program's mapping, with this inode.
    fn completed(inode: u64) -> Vec<u8> {
        let words = [10, std::process::id().into(), 0, 0, 0, 0, inode, 0, 0];
        let mut record: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        record.extend(std::env::current_exe().unwrap().to_str().unwrap().bytes().chain([0]));
        BuildIds::default().complete(&mut record);
        record
    }

    #[test]
    fn an_id_is_taken_only_from_the_file_that_was_mapped() {
        let program = std::env::current_exe().unwrap();
        let Some(BuildId::Elf(id)) = symbols::build_id(&program) else {
            return cyclometer_testkit::lacks_hardware("this program has no ELF build id");
        };
        let inode = inode_of(&program).unwrap();
        let record = completed(inode);
        assert_eq!((record[5], &record[44..][..record[40].into()]), (1 << 6, &id[..]));
        assert_eq!(completed(inode + 1)[5], 0);
    }
}
