//! Which lines cost may shift between, with no change in the work that is done.

use rustc_hash::{FxHashMap, FxHashSet};

use super::levels::heaviest;
use super::matching::{Identity, Matching};

/// A function that both sides have, with the callees that only one has. `None` is for those with no such caller.
type Head = Option<Identity>;

/// The accounts of a [`Matching`], by function. Waits have groups of their own.
#[derive(Debug)]
pub(super) struct Groups {
    /// Indices of accounts.
    pub members: Vec<Vec<usize>>,
    /// Pairs of groups that an optimiser, or the skid of a sample, moves cost between. The closest come first.
    pub neighbours: Vec<[usize; 2]>,
}

impl Groups {
    pub(super) fn of(matching: &Matching<'_>) -> Self {
        let heads = Heads::of(matching);
        let mut indices: FxHashMap<(Head, bool), usize> = FxHashMap::default();
        let mut members: Vec<Vec<usize>> = Vec::new();
        let mut edited = FxHashSet::default();
        for (index, account) in matching.accounts.iter().enumerate() {
            let group =
                *indices.entry((heads.get(account.function), account.is_waiting)).or_insert(members.len());
            members.resize(members.len().max(group + 1), Vec::new());
            members[group].push(index);
            edited.extend(account.is_edited.then_some(group));
        }

        let mut ranked: Vec<(u8, [usize; 2])> = Vec::new();
        for is_waiting in [false, true] {
            let group = |head: Head| indices.get(&(head, is_waiting)).copied();
            for (side, ledger) in matching.ledgers.iter().enumerate() {
                let group_of = |function| group(heads.get(matching.identity(side, function)));
                let calls =
                    ledger.calls.keys().filter_map(|[from, to]| Some([group_of(*from)?, group_of(*to)?]));
                ranked.extend(calls.map(|pair| (0, pair)));
                // Functions that were inlined into one are interleaved there. An edit is likelier than that.
                let mut guests: FxHashMap<_, Vec<usize>> = FxHashMap::default();
                for [host, guest] in &ledger.inlinings {
                    let guests = guests.entry(*host).or_insert_with(|| group_of(*host).into_iter().collect());
                    guests.extend(group_of(*guest));
                }
                for mut guests in guests.into_values() {
                    guests.retain(|group| !edited.contains(group));
                    ranked
                        .extend(guests.iter().flat_map(|one| guests.iter().map(|other| (1, [*one, *other]))));
                }
            }
            // Without stacks, a function that came or went may have been inlined into any other.
            if let Some(strays) =
                group(None).filter(|_| matching.ledgers.iter().any(|side| side.calls.is_empty()))
            {
                let others = indices.iter().filter(|((_, waits), _)| *waits == is_waiting);
                ranked.extend(others.map(|(_, other)| (2, [strays, *other])));
            }
        }
        ranked.sort_unstable();
        ranked.dedup();
        Self { members, neighbours: ranked.into_iter().map(|(_, pair)| pair).collect() }
    }
}

/// For the functions that only one side has.
struct Heads(FxHashMap<Identity, Head>);

impl Heads {
    fn of(matching: &Matching<'_>) -> Self {
        let mut callers: FxHashMap<Identity, Vec<(Identity, f64)>> = FxHashMap::default();
        for (side, ledger) in matching.ledgers.iter().enumerate() {
            for (call, cost) in &ledger.calls {
                let [caller, callee] = call.map(|function| matching.identity(side, function));
                callers.entry(callee).or_default().push((caller, *cost));
            }
        }
        let main: FxHashMap<_, _> =
            callers.into_iter().filter_map(|(callee, callers)| Some((callee, heaviest(callers)?))).collect();
        let head = |function: Identity| {
            // Calls may form a cycle.
            let mut chain =
                std::iter::successors(Some(function), |callee| main.get(callee).copied()).take(100);
            chain.find(|function| matching.is_on_both_sides(*function))
        };
        let functions = matching.accounts.iter().map(|account| account.function).chain(main.keys().copied());
        let singles = functions.filter(|function| !matching.is_on_both_sides(*function));
        Self(singles.map(|function| (function, head(function))).collect())
    }

    fn get(&self, function: Identity) -> Head {
        self.0.get(&function).copied().unwrap_or(Some(function))
    }
}
