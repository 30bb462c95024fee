//! Linux.

use std::io;
use std::ptr::null;

use crate::topology::{NodeId, Topology};
use crate::{Error, ProcessId};

/// Without a list of nodes, `move_pages` only reports. `get_mempolicy` would fault the page in.
pub(crate) fn page_nodes(process: Option<ProcessId>, addresses: &[u64]) -> io::Result<Vec<Option<NodeId>>> {
    let pid = match process {
        None => 0,
        Some(ProcessId(id)) => i32::try_from(id).ok().filter(|&id| id > 0).ok_or(io::ErrorKind::NotFound)?,
    };
    let pages: Vec<usize> =
        addresses.iter().map(|&address| address.try_into().unwrap_or(usize::MAX)).collect();
    let mut statuses: Vec<libc::c_int> = vec![-1; pages.len()];
    let (no_nodes, answers) = (null::<libc::c_int>(), statuses.as_mut_ptr());
    // SAFETY: both arrays have the stated length, and the kernel only looks the addresses up.
    if unsafe { libc::syscall(libc::SYS_move_pages, pid, pages.len(), pages.as_ptr(), no_nodes, answers, 0) }
        < 0
    {
        let error = io::Error::last_os_error();
        // EINVAL is for a zombie, which has no memory (find_mm_struct in mm/migrate.c).
        let is_gone = matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL));
        return Err(if is_gone { io::ErrorKind::NotFound.into() } else { error });
    }
    Ok(statuses.into_iter().map(|status| status.try_into().ok().map(NodeId)).collect())
}

pub(crate) fn current() -> Result<Topology, Error> {
    let mut topology = Topology::from_sysfs("/")?;
    // SAFETY: the call takes no pointers.
    topology.page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().ok();
    if let Ok(allowed) = crate::sys::linux::affinity_of(0)
        && topology.cpus.iter().any(|cpu| !allowed.contains(cpu.id))
    {
        topology.notes.push(format!("this process may run only on CPU {allowed}"));
    }
    Ok(topology)
}
