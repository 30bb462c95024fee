//! What macOS's own tools print about the chip and about a process. Nothing here runs them.

mod heap;
mod leaks;
mod report;
#[cfg(test)]
mod tests;
mod vmmap;

pub use heap::Heap;
pub use leaks::Leaks;
pub use report::{Blocks, Refusal};
pub use vmmap::{Region, Regions};

/// `P_TRANSLATED` of xnu's bsd/sys/proc.h, which `proc_pidinfo` reports as 0x2000000.
const TRANSLATED: u32 = 0x2_0000;

/// Each `FEAT_*` that `sysctl` lists, in order of name, and whether the chip has it.
pub fn features(sysctls: &str) -> Vec<(&str, bool)> {
    let pairs = sysctls.lines().filter_map(|line| line.strip_prefix("hw.optional.arm.")?.split_once(':'));
    let mut features: Vec<_> = pairs
        .filter(|(name, _)| name.starts_with("FEAT_"))
        .filter_map(|(name, value)| Some((name, value.trim().parse::<u64>().ok()? != 0)))
        .collect();
    features.sort_by_key(|(name, _)| name.to_ascii_lowercase());
    features
}

/// Whether `sysctl` printed `name` with a value of 1.
pub fn is_set(sysctls: &str, name: &str) -> bool {
    sysctls
        .lines()
        .filter_map(|line| line.split_once(':'))
        .any(|(key, value)| (key, value.trim()) == (name, "1"))
}

/// The path of a process and whether Rosetta translates it, from `ps -o flags= -o comm=`.
pub fn process_status(listing: &str) -> Option<(&str, bool)> {
    let (flags, path) = listing.trim().split_once(' ')?;
    Some((path.trim(), u32::from_str_radix(flags, 16).ok()? & TRANSLATED != 0))
}
