//! Giving a process its own copies of its executable's pages.
//!
//! Speed depends on where code lies in physical memory. Every process of a file shares one such draw, the
//! page cache's, so no number of processes would average it out.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use cyclometer::maps::Region;

use super::page_bytes;

/// Bounds what a large executable adds to the start of a process.
const MOST_BYTES: u64 = 8 << 20;
/// Bits of an entry in `pagemap`: the page is mapped, and it is a file's.
const SHARES_A_FILES_PAGE: u64 = 1 << 63 | 1 << 61;
const ENTRY_BYTES: usize = size_of::<u64>();

/// Copies the code, and then the constants, that `process` has mapped so far, and says whether it got them
/// all. A write through `mem` makes the kernel copy a read-only page, as for a debugger's breakpoint.
pub(crate) fn unshare_executable(process: u32) -> io::Result<bool> {
    let path = |name: &str| format!("/proc/{process}/{name}");
    let (executable, maps) = (std::fs::read_link(path("exe"))?, std::fs::read(path("maps"))?);
    let (executable, maps) = (executable.to_string_lossy(), String::from_utf8_lossy(&maps));
    let pagemap = File::open(path("pagemap"))?;
    let memory = File::options().read(true).write(true).open(path("mem"))?;
    let (mut bytes_left, mut bytes, mut is_found) = (MOST_BYTES, Vec::new(), false);
    // The process could change a writable page between the read and the write.
    for rights in ["r-xp", "r--p"] {
        for mapping in maps.lines().filter_map(|line| addresses(line, &executable, rights)) {
            is_found = true;
            for run in shared_runs(&pagemap, mapping)? {
                bytes.resize((run.end - run.start).min(bytes_left) as usize, 0);
                bytes_left -= bytes.len() as u64;
                memory.read_exact_at(&mut bytes, run.start)?;
                memory.write_all_at(&bytes, run.start)?;
            }
        }
    }
    Ok(is_found && bytes_left > 0)
}

/// Of a line of `maps`, if it maps `file` with these rights.
fn addresses(line: &str, file: &str, rights: &str) -> Option<Range<u64>> {
    let region = Region::parse(line)?;
    (region.permissions == rights && region.path == file).then_some(region.addresses)
}

fn shared_runs(pagemap: &File, mapping: Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let page = page_bytes();
    let mut entries = vec![0; ((mapping.end - mapping.start) / page) as usize * ENTRY_BYTES];
    pagemap.read_exact_at(&mut entries, mapping.start / page * ENTRY_BYTES as u64)?;
    let mut runs: Vec<Range<u64>> = Vec::new();
    for (address, entry) in mapping.step_by(page as usize).zip(entries.as_chunks::<ENTRY_BYTES>().0) {
        match runs.last_mut() {
            _ if u64::from_ne_bytes(*entry) & SHARES_A_FILES_PAGE != SHARES_A_FILES_PAGE => {}
            Some(run) if run.end == address => run.end += page,
            _ => runs.push(address..address + page),
        }
    }
    Ok(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_own_mappings_with_those_rights_are_taken() {
        let line = "55d0a000-55d0c000 r-xp 00002000 fe:00 1234                       /a b/bench";
        assert_eq!(addresses(line, "/a b/bench", "r-xp"), Some(0x55d0_a000..0x55d0_c000));
        assert_eq!(addresses(line, "/a b/bench", "r--p"), None);
        assert_eq!(addresses(line, "b/bench", "r-xp"), None);
        assert_eq!(addresses("7f00-7f10 r-xp 00000000 00:00 0", "/a b/bench", "r-xp"), None);
    }
}
