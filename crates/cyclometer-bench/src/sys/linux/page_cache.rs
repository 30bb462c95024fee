//! Evicting one file from the page cache, and seeing how much of it is there.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{check, page_bytes};
use crate::sys::Residency;

/// Pages mapped at a time, which bounds the memory that a huge file takes.
const PAGES_AT_ONCE: u64 = 1 << 18;

pub(crate) fn evict(file: &File) -> io::Result<()> {
    // Dirty pages are not evicted. A filesystem that cannot sync has none, and residency is checked anyway.
    let _ = file.sync_data();
    // SAFETY: the call takes an open descriptor and numbers.
    match unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

pub(crate) fn residency(file: &File, path: &Path) -> io::Result<Residency> {
    let metadata = file.metadata()?;
    // SAFETY: the call takes nothing and cannot fail.
    let (page, user) = (page_bytes(), unsafe { libc::geteuid() });
    let (pages, mut resident) = (metadata.len().div_ceil(page), 0);
    for first in (0..pages).step_by(PAGES_AT_ONCE as usize) {
        resident +=
            resident_pages(file, first * page, PAGES_AT_ONCE.min(pages - first) as usize, page as usize)?;
    }
    let mut filesystem = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: the buffer has the size that the call fills.
    check(unsafe { libc::fstatfs(file.as_raw_fd(), filesystem.as_mut_ptr()) })?;
    // SAFETY: all bytes were zeroed, and every field is a number.
    let filesystem = unsafe { filesystem.assume_init() }.f_type as u32;
    let is_truthful = user == metadata.uid() || File::options().write(true).open(path).is_ok();
    Ok(Residency { pages, resident, filesystem, is_truthful })
}

fn resident_pages(file: &File, offset: u64, pages: usize, page: usize) -> io::Result<u64> {
    let (length, mut states) = (pages * page, vec![0_u8; pages]);
    // SAFETY: a new mapping, at an address that the kernel chooses, aliases nothing.
    let mapping = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            length,
            libc::PROT_READ,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            offset as libc::off_t,
        )
    };
    if mapping == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `states` has a byte for each page of the mapping.
    let outcome = check(unsafe { libc::mincore(mapping, length, states.as_mut_ptr()) });
    // SAFETY: the mapping is ours, and nothing points into it.
    unsafe { libc::munmap(mapping, length) };
    outcome.map(|()| states.iter().filter(|state| **state & 1 != 0).count() as u64)
}
