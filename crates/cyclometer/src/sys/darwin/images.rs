//! The images of other processes, and those of the shared cache.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::offset_of;
use std::path::Path;

use super::errno_of;
use super::process::pid_info;
use crate::ProcessId;
use crate::darwin::{CachedImage, Errno, FileId, Region, SharedCache};
use crate::sys::symbol::symbol;

/// From xnu's bsd/sys/proc_info_private.h. It skips regions that have no file.
const PROC_PIDREGIONPATHINFO2: c_int = 22;

pub(super) fn region(process: ProcessId, address: u64) -> Result<Region, Errno> {
    // SAFETY: it holds only integers.
    let mut info: libc::proc_regionwithpathinfo = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { pid_info(process, PROC_PIDREGIONPATHINFO2, address, &mut info) }?;
    let (region, file) = (info.prp_prinfo, info.prp_vip.vip_vi.vi_stat);
    Ok(Region {
        start: region.pri_address,
        length: region.pri_size,
        is_executable: region.pri_protection & libc::VM_PROT_EXECUTE as u32 != 0,
        file: FileId { volume: file.vst_dev.into(), object: file.vst_ino },
        file_offset: region.pri_offset,
    })
}

pub(super) fn process_name(process: ProcessId) -> Result<String, Errno> {
    let mut name = [0_u8; 64];
    // SAFETY: the pointer comes with its length.
    match unsafe { libc::proc_name(process.0 as c_int, name.as_mut_ptr().cast(), name.len() as u32) } {
        1.. => text(&name),
        _ => Err(errno_of(io::Error::last_os_error())),
    }
}

unsafe extern "C" {
    /// bsd/sys/fsgetpath.h. An `fsid_t` is two 32-bit words, and the kernel reads the first.
    fn fsgetpath(path: *mut c_char, length: usize, volume: *mut u64, object: u64) -> isize;
    static _NSConcreteGlobalBlock: c_void;
}

pub(super) fn path_of(FileId { mut volume, object }: FileId) -> Result<String, Errno> {
    let mut path = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the first pointer comes with its length, and the second is to eight bytes.
    match unsafe { fsgetpath(path.as_mut_ptr().cast(), path.len(), &mut volume, object) } {
        1.. => text(&path),
        _ => Err(errno_of(io::Error::last_os_error())),
    }
}

fn text(bytes: &[u8]) -> Result<String, Errno> {
    CStr::from_bytes_until_nul(bytes)
        .map(|text| text.to_string_lossy().into_owned())
        .map_err(|_| Errno::EINVAL)
}

pub(super) fn read_part(path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(length as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// `dyld_shared_cache_dylib_text_info`, version 2, in dyld's include/mach-o/dyld_priv.h.
#[repr(C)]
struct TextInfo {
    version: u64,
    unslid_address: u64,
    length: u64,
    uuid: [u8; 16],
    path: *const c_char,
    offset: u64,
}

const _: () = assert!(offset_of!(TextInfo, uuid) == 24 && offset_of!(TextInfo, offset) == 48);

/// A block, by clang's "Block Implementation Specification". A global one is never copied or freed.
#[repr(C)]
struct Block {
    class: *const c_void,
    flags: c_int,
    reserved: c_int,
    invoke: unsafe extern "C" fn(*const Block, *const TextInfo),
    /// A reserved word, then the block's size.
    descriptor: &'static [usize; 2],
    images: *mut Vec<CachedImage>,
}

const BLOCK_IS_GLOBAL: c_int = 1 << 28;

unsafe extern "C" fn note_image(block: *const Block, info: *const TextInfo) {
    // SAFETY: dyld passes our block and a record with a path, both valid for this call. The version says how
    // much of the record there is, and nothing else touches the list meanwhile.
    unsafe {
        if (*info).version >= 2 && !(*info).path.is_null() {
            let TextInfo { length, uuid, path, offset, .. } = info.read();
            let path = CStr::from_ptr(path).to_string_lossy().into_owned();
            (*(*block).images).push(CachedImage { offset, length, uuid, path });
        }
    }
}

/// These functions are private, so they are looked up at run time.
pub(super) fn shared_cache() -> Option<SharedCache> {
    type GetUuid = unsafe extern "C" fn(*mut [u8; 16]) -> bool;
    type GetRange = unsafe extern "C" fn(*mut usize) -> *const c_void;
    type IterateText = unsafe extern "C" fn(*const [u8; 16], *const Block) -> c_int;
    let (mut uuid, mut length, mut images) = ([0; 16], 0, Vec::new());
    let block = Block {
        class: &raw const _NSConcreteGlobalBlock,
        flags: BLOCK_IS_GLOBAL,
        reserved: 0,
        invoke: note_image,
        descriptor: &[0, size_of::<Block>()],
        images: &raw mut images,
    };
    // SAFETY: these are their types in dyld_priv.h, libSystem is always loaded, and each pointer is to a local of
    // the right type. The iteration ends before its function returns.
    let start = unsafe {
        let get_uuid: GetUuid = symbol(libc::RTLD_DEFAULT, c"_dyld_get_shared_cache_uuid")?;
        let get_range: GetRange = symbol(libc::RTLD_DEFAULT, c"_dyld_get_shared_cache_range")?;
        let iterate: IterateText = symbol(libc::RTLD_DEFAULT, c"dyld_shared_cache_iterate_text")?;
        (get_uuid(&mut uuid) && iterate(&uuid, &block) == 0).then(|| get_range(&mut length))?
    };
    Some(SharedCache { start: start as u64, uuid, images })
}
