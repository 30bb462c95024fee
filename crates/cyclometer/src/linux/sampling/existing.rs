//! Records for the threads and mappings that a process had before sampling began, of which the kernel
//! says nothing. They are read once the events are enabled, so that nothing falls between the two.

use super::record::{self, COMM, MMAP2};
use crate::linux::{Errno, LinuxSys, sites};
use crate::{ProcessId, ThreadId};

const PROT_EXEC: u64 = 4;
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
        records.extend(regions.map(|region| region.record(process, id)));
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

/// A line of `/proc/PID/maps`.
pub(super) struct Region {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) offset: u64,
    pub(super) path: String,
    protection: u64,
    sharing: u64,
    device: u64,
    inode: u64,
}

impl Region {
    /// From `55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:01 1234    /usr/bin/a b`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut columns = line.splitn(6, ' ');
        let ((start, end), permissions) = (columns.next()?.split_once('-')?, columns.next()?);
        let (start, offset) = (hex(start)?, hex(columns.next()?)?);
        let (major, minor) = columns.next()?.split_once(':')?;
        let inode = columns.next()?.parse().ok()?;
        let path = columns.next().map(str::trim_start).filter(|path| !path.is_empty()).unwrap_or("//anon");
        let bit = |(place, letter)| u64::from(permissions.contains(letter)) << place;
        Some(Self {
            start,
            end: hex(end).filter(|end| *end >= start)?,
            offset,
            path: path.replace("\\012", "\n"),
            protection: "rwx".chars().enumerate().map(bit).sum(),
            sharing: if permissions.contains('s') { MAP_SHARED } else { MAP_PRIVATE },
            device: hex(major)? | hex(minor)? << 32,
            inode,
        })
    }

    pub(super) fn starts_file(&self) -> bool {
        self.inode != 0 && self.offset == 0
    }

    fn is_code(&self) -> bool {
        self.protection & PROT_EXEC != 0
    }

    fn record(&self, process: ProcessId, id: u64) -> Vec<u8> {
        let Self { start, end, offset, protection, sharing, device, inode, .. } = *self;
        let words = [start, end - start, offset, device, inode, 0, protection | sharing << 32];
        let mut record =
            record::compose(MMAP2, (process, ThreadId(process.0.into())), &words, &self.path, id);
        if !self.is_code() {
            record::mark_as_data(&mut record);
        }
        record
    }
}
