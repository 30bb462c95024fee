//! Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;
use windows_sys::Win32::System::ProcessStatus::{K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION};
use windows_sys::Win32::System::SystemInformation::{
    GetSystemInfo, GlobalMemoryStatusEx, MEMORYSTATUSEX, SYSTEM_INFO,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcess, PROCESS_QUERY_INFORMATION};

use crate::topology::{NodeId, Topology};
use crate::windows::Win32Error;
use crate::{Error, Host, ProcessId};

pub(crate) fn page_nodes(process: Option<ProcessId>, addresses: &[u64]) -> io::Result<Vec<Option<NodeId>>> {
    let other = process.map(open).transpose()?;
    // SAFETY: the call takes no arguments.
    let handle = other.as_ref().map_or(unsafe { GetCurrentProcess() }, AsRawHandle::as_raw_handle);
    // Each is an address and its attributes.
    let mut entries: Vec<[usize; 2]> =
        addresses.iter().map(|&address| [address.try_into().unwrap_or(0), 0]).collect();
    const { assert!(size_of::<[usize; 2]>() == size_of::<PSAPI_WORKING_SET_EX_INFORMATION>()) };
    for batch in entries.chunks_mut(1 << 16) {
        let (start, bytes) = (batch.as_mut_ptr().cast(), size_of_val(batch) as u32);
        // SAFETY: the handle is open, and the pointer and length describe the batch.
        if unsafe { K32QueryWorkingSetEx(handle, start, bytes) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    // Bit 0 says that the page is resident. Without it the node's bits, 16 to 21, would read as node 0.
    let node = |[_, attributes]: [usize; 2]| (attributes & 1 == 1).then_some((attributes >> 16 & 63) as u32);
    Ok(entries.into_iter().map(|entry| node(entry).map(NodeId)).collect())
}

fn open(process: ProcessId) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointers.
    let handle = unsafe { OpenProcess(PROCESS_QUERY_INFORMATION, 0, process.0) };
    if handle.is_null() {
        let error = io::Error::last_os_error();
        let is_gone = error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32);
        return Err(if is_gone { io::ErrorKind::NotFound.into() } else { error });
    }
    // SAFETY: the handle is new, and nothing else closes it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub(crate) fn current() -> Result<Topology, Error> {
    let records = crate::sys::windows::all_relations().map_err(|Win32Error(code)| Error::System {
        operation: "list the processors",
        source: io::Error::from_raw_os_error(code as i32),
    })?;
    let mut system = SYSTEM_INFO::default();
    let mut memory = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: both pointers are to live structures, and `memory` states its own size.
    let knows_memory = unsafe {
        GetSystemInfo(&mut system);
        GlobalMemoryStatusEx(&mut memory) != 0
    };
    Ok(Topology {
        model: Host::current().cpu,
        memory_bytes: knows_memory.then_some(memory.ullTotalPhys),
        page_bytes: Some(system.dwPageSize.into()),
        ..crate::windows::topology::topology(&records)
    })
}
