//! What the readers of Apple's formats share: names, images, and the cost of writing stacks out.

use crate::module::{BuildId, Evidence, Module, ModuleKind};
use crate::record::{Completeness, StackEntry};

/// Deeper than any stack that Apple's tools record.
pub(super) const DEEPEST_STACK: usize = 4096;
const LARGEST_STACK_BYTES: u64 = 64 << 20;

/// Where dyld and libpthread begin a thread.
const FIRST_FUNCTIONS: [&str; 4] = ["start", "_dyld_start", "thread_start", "start_wqthread"];

pub(super) fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

pub(super) fn image(path: &str, uuid: Option<&str>) -> Module {
    let digits = uuid.map(|uuid| uuid.replace('-', "")).filter(|digits| digits.len() == 32);
    let uuid = digits.and_then(|digits| u128::from_str_radix(&digits, 16).ok()).filter(|uuid| *uuid != 0);
    Module {
        path: path.to_owned(),
        kind: ModuleKind::MachO,
        build_id: uuid.map(|uuid| BuildId::MachO(uuid.to_be_bytes())),
        evidence: Evidence::default(),
    }
}

/// `None` for what the tools print in place of a name that they lack.
pub(super) fn function_name(printed: &str) -> Option<String> {
    if matches!(printed, "" | "???") || hexadecimal(printed).is_some() {
        return None;
    }
    Some(rust_name(printed).unwrap_or_else(|| printed.to_owned()))
}

/// Apple's tools take Rust's older symbols for C++, which leaves their escapes and hash in place, and do not
/// know the newer ones.
fn rust_name(printed: &str) -> Option<String> {
    let name = printed.split_once(" (.llvm.").map_or(printed, |(name, _)| name);
    let is_hash = |hash: &str| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    let mangled = if name.rsplit_once("::h").is_some_and(|(_, hash)| is_hash(hash)) {
        let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
        format!("_ZN{parts}E")
    } else if name.starts_with("_R") || name.starts_with("__R") {
        name.to_owned()
    } else {
        return None;
    };
    rustc_demangle::try_demangle(&mangled).ok().map(|name| format!("{name:#}"))
}

pub(super) fn completeness(stack: &[StackEntry]) -> Completeness {
    match stack.last() {
        None => Completeness::NotRecorded,
        Some(_) if stack.len() >= DEEPEST_STACK => Completeness::TooDeep,
        Some(StackEntry::Described(frame))
            if frame.symbol.as_ref().is_some_and(|symbol| FIRST_FUNCTIONS.contains(&&*symbol.function)) =>
        {
            Completeness::Complete
        }
        Some(_) => Completeness::Unknown,
    }
}

/// How many bytes of stacks a file may still unfold to. Both formats write a shared frame once, so a small
/// file could otherwise ask for any amount of work.
pub(super) struct Allowance {
    bytes: u64,
    was_exceeded: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { bytes: 64 << 20, was_exceeded: false }
    }
}

impl Allowance {
    pub(super) fn add_for_input(&mut self, length: u64) {
        self.bytes = self.bytes.saturating_add(length.saturating_mul(2048));
    }

    /// Takes `frames` as far as the limit on depth. Gives no stack at all once the allowance is spent.
    pub(super) fn unfold(&mut self, frames: impl Iterator<Item = StackEntry>) -> Vec<StackEntry> {
        let (mut stack, floor) = (Vec::new(), self.bytes.saturating_sub(LARGEST_STACK_BYTES));
        for frame in frames.take(if self.was_exceeded { 0 } else { DEEPEST_STACK }) {
            let Some(left) =
                self.bytes.checked_sub(size_of_frame(&frame) as u64).filter(|&left| left >= floor)
            else {
                self.was_exceeded = true;
                return Vec::new();
            };
            self.bytes = left;
            stack.push(frame);
        }
        stack
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.was_exceeded.then(|| {
            "the stacks unfold to thousands of times the file's size; the later samples are counted without theirs"
                .to_owned()
        })
    }
}

fn size_of_frame(entry: &StackEntry) -> usize {
    let StackEntry::Described(frame) = entry else { return size_of::<StackEntry>() };
    let symbol = frame.symbol.as_ref();
    size_of_val(&**frame)
        + frame.module.as_ref().map_or(0, |module| module.path.len())
        + symbol.map_or(0, |symbol| symbol.function.len() + symbol.file.as_ref().map_or(0, String::len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_names_are_finished_and_others_are_kept() {
        for (printed, name) in [
            ("app::run::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef", "app::run::{{closure}}"),
            ("_$LT$a..B$u20$as$u20$c..D$GT$::go::h0123456789abcdef (.llvm.42)", "<a::B as c::D>::go"),
            ("_RNvCs1234_3app4work", "app::work"),
            ("ns::hash(int) const", "ns::hash(int) const"),
            ("_Run", "_Run"),
            ("-[View draw:]", "-[View draw:]"),
        ] {
            assert_eq!(function_name(printed).as_deref(), Some(name));
        }
        assert_eq!(function_name("0x1f00"), None);
        assert_eq!(function_name("???"), None);
    }
}
