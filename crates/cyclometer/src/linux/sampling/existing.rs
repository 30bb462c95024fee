//! Records for the threads and mappings that a process had before sampling began, of which the kernel
//! says nothing. They are read once the events are enabled, so that nothing falls between the two.

use super::record::{self, COMM, MMAP2};
use crate::linux::{Errno, LinuxSys, sites};
use crate::maps::Region;
use crate::{ProcessId, ThreadId};

const MAP_SHARED: u64 = 1;
const MAP_PRIVATE: u64 = 2;

/// Appends the records. It fails if the mappings are hidden, and not if the process has gone.
pub(super) fn describe(
    sys: &impl LinuxSys,
    process: ProcessId,
    id: u64,
    wants_data: bool,
    records: &mut Vec<Vec<u8>>,
) -> Result<(), Errno> {
    let threads = unless_gone(sites::threads(sys, process))?;
    for &thread in &threads {
        if let Ok(name) = sys.read_file(&format!("/proc/{process}/task/{thread}/comm")) {
            let name = name.strip_suffix('\n').unwrap_or(&name);
            records.push(record::compose(COMM, (process, thread), &[], name, id));
        }
    }
    // A first thread that has exited shows no mappings, so the others are asked too.
    for thread in threads {
        let maps = unless_gone(sys.read_file(&format!("/proc/{process}/task/{thread}/maps")))?;
        let regions = maps.lines().filter_map(Region::parse).filter(|region| wants_data || region.is_code());
        records.extend(regions.map(|region| mapping(&region, process, id)));
        if !maps.is_empty() {
            break;
        }
    }
    Ok(())
}

/// What runs on an idle CPU has no entry in `/proc`.
pub(super) fn idle_task(id: u64) -> Vec<u8> {
    record::compose(COMM, (ProcessId(0), ThreadId(0)), &[], "swapper", id)
}

fn unless_gone<T: Default>(read: Result<T, Errno>) -> Result<T, Errno> {
    match read {
        Err(Errno::ENOENT | Errno::ESRCH) => Ok(T::default()),
        read => read,
    }
}

fn mapping(region: &Region<'_>, process: ProcessId, id: u64) -> Vec<u8> {
    let bit = |(place, letter)| u64::from(region.permissions.contains(letter)) << place;
    let protection: u64 = "rwx".chars().enumerate().map(bit).sum();
    let sharing = if region.permissions.contains('s') { MAP_SHARED } else { MAP_PRIVATE };
    let device = u64::from(region.device.0) | u64::from(region.device.1) << 32;
    let (start, flags) = (region.addresses.start, protection | sharing << 32);
    let words = [start, region.bytes(), region.offset, device, region.inode, 0, flags];
    let path = if region.path.is_empty() { "//anon" } else { &region.path };
    let mut record = record::compose(MMAP2, (process, ThreadId(process.0.into())), &words, path, id);
    if !region.is_code() {
        record::mark_as_data(&mut record);
    }
    record
}
