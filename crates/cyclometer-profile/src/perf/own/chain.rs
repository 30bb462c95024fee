//! Stacks as call chains.
//!
//! The address after a context marker is executing, and the rest are return addresses. So a marker is
//! repeated before a frame that a signal interrupted. An entry that cannot be written so is defined by a
//! note, and stands in the chain as a number in a range where no machine has code.

use super::mark;
use crate::bytes::Words;
use crate::module::{AddressRole, VirtualAddress};
use crate::perf::abi::context;
use crate::record::StackEntry;

const NUMBERED: u64 = 0xc1c1_c1c1 << 32;

fn number(word: u64) -> Option<u32> {
    word.checked_sub(NUMBERED)?.try_into().ok()
}

fn returns_mark(marker: u64) -> u32 {
    if marker == context::KERNEL { mark::KERNEL_RETURNS } else { mark::USER_RETURNS }
}

/// Fills `words`, and returns the marks that go with them. `define` gives an entry its number.
pub(super) fn encode(
    stack: &[StackEntry],
    words: &mut Vec<u64>,
    mut define: impl FnMut(&StackEntry) -> u32,
) -> u32 {
    let (mut current, mut opened, mut marks) = (None, 0, 0);
    for entry in stack {
        let plain = match *entry {
            StackEntry::User(address, role) => Some((context::USER, address.0, role)),
            StackEntry::Kernel(address, role) => Some((context::KERNEL, address.0, role)),
            StackEntry::Described(_) => None,
        };
        match plain.filter(|&(_, address, _)| address < context::LOWEST && number(address).is_none()) {
            Some((marker, address, AddressRole::Return)) if current == Some(marker) => words.push(address),
            Some((marker, address, role))
                if role == AddressRole::Executing || opened & returns_mark(marker) == 0 =>
            {
                if role == AddressRole::Return {
                    marks |= returns_mark(marker);
                }
                opened |= returns_mark(marker);
                current = Some(marker);
                words.extend([marker, address]);
            }
            _ => words.push(NUMBERED + u64::from(define(entry))),
        }
    }
    marks
}

/// The reverse. `None` if `defined` lacks an entry.
pub(super) fn decode(
    words: Words<'_>,
    mut marks: u32,
    mut defined: impl FnMut(u32) -> Option<StackEntry>,
) -> Option<Vec<StackEntry>> {
    let mut stack = Vec::with_capacity(words.iter().len());
    let (mut marker, mut role) = (context::USER, AddressRole::Return);
    for word in words.iter() {
        if let Some(number) = number(word) {
            stack.push(defined(number)?);
        } else if word >= context::LOWEST {
            marker = word;
            role =
                if marks & returns_mark(marker) == 0 { AddressRole::Executing } else { AddressRole::Return };
            marks &= !returns_mark(marker);
        } else {
            let entry = if marker == context::KERNEL { StackEntry::Kernel } else { StackEntry::User };
            stack.push(entry(VirtualAddress(word), std::mem::replace(&mut role, AddressRole::Return)));
        }
    }
    Some(stack)
}
