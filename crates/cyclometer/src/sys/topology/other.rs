//! Systems that say nothing of their layout.

use std::io;

use crate::topology::{NodeId, Topology};
use crate::{Error, ProcessId};

pub(crate) fn page_nodes(_: Option<ProcessId>, _: &[u64]) -> io::Result<Vec<Option<NodeId>>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn current() -> Result<Topology, Error> {
    Err(Error::target("this system does not describe its topology"))
}
