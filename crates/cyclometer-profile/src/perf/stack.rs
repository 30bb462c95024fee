//! A sample's stack, from whichever of a call chain, branch records and a copy of memory it holds.

use super::abi::{branch, context, misc};
use super::{Attr, SampleFields};
use crate::bytes::Words;
use crate::module::{AddressRole, RelativeAddress, Symbol, VirtualAddress};
use crate::record::{Completeness, DescribedFrame, StackEntry};

/// `kernel.perf_event_max_stack`, unless it was changed.
const DEFAULT_DEPTH: usize = 127;
/// The limit before Linux 3.5.
const OLD_DEPTH: usize = 255;
/// The most calls that any CPU's branch records hold.
const BRANCH_DEPTH: usize = 32;

/// User frames that were unwound from a copy of the stack.
pub(super) type Unwound = (Vec<StackEntry>, Completeness);

pub(super) fn of(attr: &Attr, sample: &SampleFields<'_>, unwound: Option<Unwound>) -> Unwound {
    let leaf = sample.ip.map(|ip| entry(mode(sample.misc, ip), ip, AddressRole::Executing));
    let (mut stack, mut completeness) = match sample.chain {
        Some(chain) => walked(attr, sample.misc, chain),
        None => (Vec::new(), Completeness::NotRecorded),
    };
    let user = stack.iter().position(is_user).unwrap_or(stack.len());
    if let Some(calls) = sample.branches.filter(|_| attr.branch_sample_type & branch::CALL_STACK != 0) {
        stack.truncate(user + 1);
        if stack.is_empty() {
            stack.extend(leaf.clone());
        }
        let before = stack.len();
        // These are the calls themselves, not the instructions after them.
        stack.extend(calls.iter().map(|call| entry(context::USER, call.from, AddressRole::Executing)));
        let is_full = stack.len() - before >= BRANCH_DEPTH;
        completeness = if is_full { Completeness::TooDeep } else { Completeness::Unknown };
    } else if let Some((frames, reach)) = unwound {
        // Where unwinding got nowhere, as in generated code, frame pointers may have.
        if frames.len() > 1 || stack.len() - user <= 1 {
            stack.truncate(user);
            stack.extend(frames);
            completeness = reach;
        }
    }
    if let Some(leaf) = leaf {
        let is_precise = attr.precision() > 0 || sample.misc & misc::EXACT_IP != 0;
        start_at(&mut stack, leaf, is_precise);
    }
    (stack, completeness)
}

/// Whether the user's part of a chain was left for a later record.
pub(super) fn is_deferred(chain: Words<'_>) -> bool {
    chain.iter().nth_back(1) == Some(context::USER_DEFERRED)
}

fn walked(attr: &Attr, misc: u16, chain: Words<'_>) -> Unwound {
    let words = chain.iter().len();
    let mut stack = Vec::with_capacity(words);
    let (mut marker, mut role) = (None, AddressRole::Executing);
    let trailing_zeros = chain.iter().rev().take_while(|&word| word == 0).count();
    for word in chain.iter().take(words - trailing_zeros) {
        if word == context::USER_DEFERRED {
            return (stack, Completeness::Broken);
        } else if word >= context::LOWEST {
            (marker, role) = (Some(word), AddressRole::Executing);
        } else {
            stack.push(entry(marker.unwrap_or_else(|| mode(misc, word)), word, role));
            role = AddressRole::Return;
        }
    }
    let depth = stack.len() + trailing_zeros;
    let is_cut = match attr.max_stack {
        // Before Linux 4.7 the markers counted too. simpleperf's own chains have no limit.
        0 => depth == DEFAULT_DEPTH || words == DEFAULT_DEPTH || words == OLD_DEPTH,
        limit => depth >= usize::from(limit),
    };
    (stack, if is_cut { Completeness::TooDeep } else { Completeness::Unknown })
}

/// Makes the sampled instruction the innermost entry. A precise event names the instruction that caused it,
/// while the stack is that of the interrupt, a little later.
fn start_at(stack: &mut Vec<StackEntry>, leaf: StackEntry, is_precise: bool) {
    if is_user(&leaf) {
        stack.drain(..stack.iter().position(is_user).unwrap_or(stack.len()));
    }
    match (stack.first_mut(), &leaf) {
        (Some(first), _) if *first == leaf => {}
        (Some(first @ StackEntry::User(..)), StackEntry::User(..))
        | (Some(first @ StackEntry::Kernel(..)), StackEntry::Kernel(..))
            if is_precise =>
        {
            *first = leaf;
        }
        // Some kernels start the chain at the caller.
        (Some(StackEntry::User(_, role)), StackEntry::User(..))
        | (Some(StackEntry::Kernel(_, role)), StackEntry::Kernel(..)) => {
            *role = AddressRole::Return;
            stack.insert(0, leaf);
        }
        _ => stack.insert(0, leaf),
    }
}

fn is_user(entry: &StackEntry) -> bool {
    matches!(entry, StackEntry::User(..))
}

/// The marker that stands for the mode in a record's header.
fn mode(misc: u16, address: u64) -> u64 {
    match misc & misc::MODE {
        misc::KERNEL => context::KERNEL,
        misc::USER => context::USER,
        misc::HYPERVISOR => context::HYPERVISOR,
        misc::GUEST_KERNEL | misc::GUEST_USER => context::LOWEST,
        _ if address >> 63 == 1 => context::KERNEL,
        _ => context::USER,
    }
}

fn entry(marker: u64, address: u64, role: AddressRole) -> StackEntry {
    let function = match marker {
        context::USER => return StackEntry::User(VirtualAddress(address), role),
        context::KERNEL => return StackEntry::Kernel(VirtualAddress(address), role),
        context::HYPERVISOR => "[hypervisor]",
        _ => "[guest]",
    };
    // The host's mappings would give such an address a wrong name.
    StackEntry::Described(Box::new(DescribedFrame {
        module: None,
        address: Some((RelativeAddress(address), role)),
        symbol: Some(Symbol { function: function.into(), ..Symbol::default() }),
    }))
}
