//! Records for the threads and mappings that a process had before sampling began, of which the kernel
//! says nothing. They are read once the events are enabled, so that nothing falls between the two.

use super::record::{self, COMM, MMAP2};
use crate::linux::{Errno, LinuxSys, sites};
use crate::{ProcessId, ThreadId};

const READ_AND_EXECUTE: u64 = 0b101;
const MAP_PRIVATE: u64 = 2;

/// Appends the records. It fails if the mappings are hidden, and not if the process has gone.
pub(super) fn describe(
    sys: &impl LinuxSys,
    process: ProcessId,
    id: u64,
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
        records.extend(maps.lines().filter_map(|line| mapping(process, line, id)));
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

/// From `55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:01 1234    /usr/bin/a b`, if it is executable.
fn mapping(process: ProcessId, line: &str, id: u64) -> Option<Vec<u8>> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut columns = line.splitn(6, ' ');
    let (start, end) = columns.next()?.split_once('-')?;
    columns.next().filter(|permissions| permissions.contains('x'))?;
    let (start, offset) = (hex(start)?, hex(columns.next()?)?);
    let (major, minor) = columns.next()?.split_once(':')?;
    let inode = columns.next()?.parse().ok()?;
    let path = columns.next().map(str::trim_start).filter(|path| !path.is_empty()).unwrap_or("//anon");
    let words = [
        start,
        hex(end)?.checked_sub(start)?,
        offset,
        hex(major)? | hex(minor)? << 32,
        inode,
        0,
        READ_AND_EXECUTE | MAP_PRIVATE << 32,
    ];
    Some(record::compose(
        MMAP2,
        (process, ThreadId(process.0.into())),
        &words,
        &path.replace("\\012", "\n"),
        id,
    ))
}
