//! macOS, which has no NUMA.

use std::ffi::CString;
use std::io;

use crate::darwin::DarwinSys;
use crate::sys::darwin::Kernel;
use crate::topology::sysctl::{self, Sysctls};
use crate::topology::{NodeId, Topology};
use crate::{Error, ProcessId};

pub(crate) fn page_nodes(_: Option<ProcessId>, _: &[u64]) -> io::Result<Vec<Option<NodeId>>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn current() -> Result<Topology, Error> {
    sysctl::read(&Kernel)
}

fn bytes(name: &str) -> Option<Vec<u8>> {
    let mut bytes = vec![0; 256];
    let length = Kernel.sysctl(&CString::new(name).ok()?, &mut bytes).ok()?;
    bytes.truncate(length);
    Some(bytes)
}

impl Sysctls for Kernel {
    fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&bytes(name)?).trim_end_matches('\0').to_owned())
    }

    /// A sysctl is an `int`, or one or more 64-bit numbers.
    fn element(&self, name: &str, index: usize) -> Option<u64> {
        match bytes(name)?.as_slice() {
            &[a, b, c, d] => (index == 0).then(|| u32::from_ne_bytes([a, b, c, d]).into()),
            bytes => bytes.get(index * 8..)?.first_chunk().copied().map(u64::from_ne_bytes),
        }
    }
}
