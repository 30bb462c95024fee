//! What only some recordings' samples hold: a memory access, and branches. Both go in perf's own fields.

use cyclometer::sampling::Obtained;

use super::mark;
use crate::bytes::{Bytes, Put};
use crate::module::VirtualAddress;
use crate::perf::abi::field;
use crate::record::{Access, DataSource, NodeId, Sample, TakenBranch};

/// A `perf_mem_data_src` whose every field says "not available".
const NO_SOURCE: u64 = 1 | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | 15 << 33;
/// Twice what any CPU keeps. They fit a record beside the deepest stack.
const MOST_BRANCHES: usize = 128;

/// Which of these each sample of a file has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// [`Sample::access`], and the mappings of data.
    pub accesses: bool,
    /// [`Sample::branches`].
    pub branches: bool,
}

impl Extras {
    /// Those that a sampler gives.
    pub fn of(obtained: &Obtained) -> Self {
        Self { accesses: obtained.memory.is_some(), branches: obtained.branches }
    }

    pub(super) fn sample_type(self) -> u64 {
        let access = field::ADDR | field::WEIGHT | field::DATA_SRC | field::DATA_PAGE_SIZE;
        (if self.accesses { access } else { 0 }) | if self.branches { field::BRANCH_STACK } else { 0 }
    }

    /// The words that follow the call chain.
    pub(super) fn words(self, sample: &Sample) -> usize {
        let branches = if self.branches { 1 + 3 * sample.branches.len().min(MOST_BRANCHES) } else { 0 };
        branches + if self.accesses { 3 } else { 0 }
    }

    pub(super) fn marks(self, sample: &Sample) -> u32 {
        let Some(access) = sample.access.as_deref().filter(|_| self.accesses) else { return 0 };
        let number =
            |node: Option<NodeId>| node.filter(|node| node.0 < mark::NODE_MASK).map_or(0, |node| node.0 + 1);
        let source = if access.source.is_some() { mark::HAS_SOURCE } else { 0 };
        mark::HAS_ACCESS
            | source
            | number(access.node) << mark::NODE
            | number(access.cpu_node) << mark::CPU_NODE
    }

    /// The field after the time.
    pub(super) fn put_address(self, out: &mut Vec<u8>, sample: &Sample) {
        if self.accesses {
            out.u64(sample.access.as_ref().and_then(|access| access.address).map_or(0, |address| address.0));
        }
    }

    /// The fields after the call chain.
    pub(super) fn put_rest(self, out: &mut Vec<u8>, sample: &Sample) {
        if self.branches {
            let branches = &sample.branches[..sample.branches.len().min(MOST_BRANCHES)];
            out.u64(branches.len() as u64);
            for branch in branches {
                let prediction = branch.is_mispredicted.map_or(0, |is_wrong| if is_wrong { 1 } else { 2 });
                let cycles = branch.cycles.map_or(0, |cycles| u64::from(cycles.get()));
                out.u64(branch.from.0).u64(branch.to.0).u64(prediction | cycles << 4);
            }
        }
        if self.accesses {
            let Access { latency, source, page_size, .. } =
                sample.access.as_deref().copied().unwrap_or_default();
            out.u64(latency.unwrap_or(0))
                .u64(source.map_or(NO_SOURCE, |source| source.0))
                .u64(page_size.unwrap_or(0));
        }
    }

    /// Reads what [`put_rest`](Self::put_rest) wrote.
    pub(super) fn rest(
        self,
        body: &mut Bytes<'_>,
        address: Option<u64>,
        marks: u32,
    ) -> Option<(Vec<TakenBranch>, Option<Box<Access>>)> {
        let count = if self.branches { body.u64()? } else { 0 };
        let branches =
            (0..count).map(|_| Some(TakenBranch::from_perf(body.u64()?, body.u64()?, body.u64()?)));
        let branches = branches.collect::<Option<_>>()?;
        if !self.accesses || marks & mark::HAS_ACCESS == 0 {
            return Some((branches, None));
        }
        let known = |value: u64| Some(value).filter(|value| *value != 0);
        let node = |shift: u32| (marks >> shift & mark::NODE_MASK).checked_sub(1).map(NodeId);
        let access = Access {
            address: address.and_then(known).map(VirtualAddress),
            latency: known(body.u64()?),
            source: Some(DataSource(body.u64()?)).filter(|_| marks & mark::HAS_SOURCE != 0),
            page_size: known(body.u64()?),
            node: node(mark::NODE),
            cpu_node: node(mark::CPU_NODE),
        };
        Some((branches, Some(Box::new(access))))
    }
}
