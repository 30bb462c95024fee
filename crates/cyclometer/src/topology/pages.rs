//! Which node holds a page.

use std::io;

use super::NodeId;
use crate::{Cause, ProcessId, Reason, sys};

/// The NUMA node of the page at each address, in `process` or else in this one.
///
/// An answer is `None` where the page has no memory of its own: it is unmapped, swapped out, or has never
/// been written. Asking does not change that. Pages can migrate, so an answer is for this moment.
///
/// ```
/// let data = vec![1_u8; 100];
/// match cyclometer::topology::page_nodes(None, &[data.as_ptr() as u64]) {
///     Ok(nodes) => println!("on node {:?}", nodes[0]),
///     Err(reason) => println!("{reason}"),
/// }
/// ```
///
/// # Errors
/// If the process has ended or is another user's, or the system does not place memory by node.
pub fn page_nodes(process: Option<ProcessId>, addresses: &[u64]) -> Result<Vec<Option<NodeId>>, Reason> {
    let process = process.filter(|&process| process != ProcessId::current());
    sys::topology::page_nodes(process, addresses).map_err(|error| explain(&error, process))
}

fn explain(error: &io::Error, process: Option<ProcessId>) -> Reason {
    match (error.kind(), process) {
        (io::ErrorKind::Unsupported, _) => {
            Reason::new(Cause::NotSupported, "this system does not place memory by NUMA node")
        }
        (io::ErrorKind::NotFound, Some(process)) => {
            Reason::new(Cause::Failed, format!("process {process} has ended, or never was"))
        }
        // A process may always ask about itself, unless a filter takes the call away.
        (io::ErrorKind::PermissionDenied, Some(process)) if sys::topology::page_nodes(None, &[0]).is_ok() => {
            Reason::new(Cause::NotPermitted, format!("the pages of process {process} may not be examined"))
                .with_remedy("run as that process's user, or with privilege")
        }
        (io::ErrorKind::PermissionDenied, _) => {
            Reason::new(Cause::NotPermitted, "a seccomp filter forbids move_pages")
                .with_remedy("start the container with a seccomp profile that allows move_pages")
        }
        _ => Reason::new(Cause::Failed, format!("cannot ask which node holds a page: {error}")),
    }
}
