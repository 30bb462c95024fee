//! Systems that say nothing of their layout.

use std::io;

use crate::ProcessId;
use crate::topology::NodeId;

pub(crate) fn page_nodes(_: Option<ProcessId>, _: &[u64]) -> io::Result<Vec<Option<NodeId>>> {
    Err(io::ErrorKind::Unsupported.into())
}
