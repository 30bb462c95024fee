//! The mappings of the running Linux kernel and its modules, for which it writes no records.

use crate::module::{BuildId, Evidence, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::Mapping;
use crate::symbols;

/// Where its addresses are hidden, the kernel is the whole upper half.
const UPPER_HALF: u64 = 1 << 63;

/// The kernel comes first, so that the modules replace their parts of it.
pub(super) fn mappings() -> Vec<Mapping> {
    let evidence = Evidence {
        host: symbols::host_name(),
        kernel_anchor: symbols::kernel_anchor(),
        ..Evidence::default()
    };
    let mapping = |path: String, start: u64, length: u64, build_id: Option<BuildId>| Mapping {
        process: None,
        start: VirtualAddress(start),
        length,
        offset: RelativeAddress(start),
        module: Module { path, kind: ModuleKind::Kernel, build_id, evidence: evidence.clone() },
    };
    let start = evidence.kernel_anchor.as_ref().map_or(UPPER_HALF, |anchor| anchor.address.0);
    let kernel = mapping("[kernel.kallsyms]".to_owned(), start, u64::MAX - start, symbols::kernel_build_id());
    let modules = std::fs::read_to_string("/proc/modules").unwrap_or_default();
    let modules = modules.lines().filter_map(module);
    let modules = modules.map(|(name, start, length)| mapping(format!("[{name}]"), start, length, None));
    [kernel].into_iter().chain(modules).collect()
}

/// From `ext4 1134592 1 - Live 0xffffffffc0a00000 (E)`. A hidden address reads 0.
fn module(line: &str) -> Option<(&str, u64, u64)> {
    let mut columns = line.split(' ');
    let (name, length) = (columns.next()?, columns.next()?.parse().ok()?);
    let start = u64::from_str_radix(columns.nth(3)?.strip_prefix("0x")?, 16).ok()?;
    (start != 0).then_some((name, start, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_at_a_hidden_address_is_left_out() {
        assert_eq!(
            module("a 4096 1 b, Live 0xffffffffc0a00000 (E)"),
            Some(("a", 0xffff_ffff_c0a0_0000, 4096))
        );
        assert_eq!(module("a 4096 1 - Live 0x0000000000000000"), None);
    }
}
