//! perf's generic cache events, such as `L1-dcache-load-misses`.

/// The discriminants are those of `enum perf_hw_cache_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cache {
    L1Data = 0,
    L1Instruction = 1,
    LastLevel = 2,
    DataTlb = 3,
    InstructionTlb = 4,
    BranchPredictor = 5,
    Node = 6,
}

/// The discriminants are those of `enum perf_hw_cache_op_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheOperation {
    Load = 0,
    Store = 1,
    Prefetch = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CacheEvent {
    pub(crate) cache: Cache,
    pub(crate) operation: CacheOperation,
    pub(crate) misses_only: bool,
}

const CACHES: [(Cache, &[&str]); 7] = [
    (Cache::L1Data, &["L1-dcache", "l1-d", "l1d", "L1-data"]),
    (Cache::L1Instruction, &["L1-icache", "l1-i", "l1i", "L1-instruction"]),
    // perf also takes `L2` for this, which is the wrong cache on most processors.
    (Cache::LastLevel, &["LLC"]),
    (Cache::DataTlb, &["dTLB", "d-tlb", "Data-TLB"]),
    (Cache::InstructionTlb, &["iTLB", "i-tlb", "Instruction-TLB"]),
    (Cache::BranchPredictor, &["branch", "bpu", "btb", "bpc"]),
    (Cache::Node, &["node"]),
];

/// The singular, the plural, then aliases.
const OPERATIONS: [(CacheOperation, &[&str]); 3] = [
    (CacheOperation::Load, &["load", "loads", "read"]),
    (CacheOperation::Store, &["store", "stores", "write"]),
    (CacheOperation::Prefetch, &["prefetch", "prefetches", "speculative-read", "speculative-load"]),
];

const RESULTS: [(bool, &[&str]); 2] =
    [(true, &["misses", "miss"]), (false, &["refs", "reference", "ops", "access"])];

/// Takes one of the table's words, and the hyphen after it, off the front of `text`.
fn take<T: Copy>(text: &mut &str, table: &[(T, &[&str])]) -> Option<T> {
    let whole = *text;
    let (meaning, rest) = table.iter().find_map(|(meaning, words)| {
        words.iter().find_map(|word| {
            let (front, rest) = whole.split_at_checked(word.len())?;
            let rest = if rest.is_empty() {
                rest
            } else {
                rest.strip_prefix('-').filter(|rest| !rest.is_empty())?
            };
            front.eq_ignore_ascii_case(word).then_some((*meaning, rest))
        })
    })?;
    *text = rest;
    Some(meaning)
}

impl CacheEvent {
    pub(crate) fn from_name(mut name: &str) -> Option<Self> {
        let cache = take(&mut name, &CACHES)?;
        // A cache's name alone means its loads, but `branch` would be taken for `branches`.
        let is_misleading = name.is_empty() && cache == Cache::BranchPredictor;
        let (operation, misses_only) = (take(&mut name, &OPERATIONS), take(&mut name, &RESULTS));
        (name.is_empty() && !is_misleading).then(|| Self {
            cache,
            operation: operation.unwrap_or(CacheOperation::Load),
            misses_only: misses_only.unwrap_or(false),
        })
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::names().filter_map(|name| Self::from_name(&name))
    }

    pub(crate) fn names() -> impl Iterator<Item = String> {
        let mut names = Vec::new();
        for (_, cache) in CACHES {
            for (_, operation) in OPERATIONS {
                names.push(format!("{}-{}", cache[0], operation[1]));
                names.push(format!("{}-{}-misses", cache[0], operation[0]));
            }
        }
        names.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_in_any_case() {
        let event = CacheEvent::from_name("dtlb-STORE-misses").unwrap();
        assert_eq!(
            (event.cache, event.operation, event.misses_only),
            (Cache::DataTlb, CacheOperation::Store, true)
        );
        assert!(CacheEvent::names().all(|name| CacheEvent::from_name(&name).is_some()));
    }

    #[test]
    fn near_misses_are_not_cache_events() {
        for name in ["branch", "LLC-", "LLC-loadz", "LLC-loads-", "L2-loads", "é"] {
            assert_eq!(CacheEvent::from_name(name), None, "{name}");
        }
    }
}
