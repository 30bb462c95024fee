//! Gives events to counters. A counter holds one event at a time, and an event fits only some.
//!
//! Taking the first free counter strands events that would have fitted, so this is a bipartite
//! matching between events and (pass, counter) slots. Events are put in one fixed order first, so
//! the order of a request never changes the outcome.

use std::collections::{BTreeMap, BTreeSet};

/// Bounds the search for the fewest passes, which only groups make branch. Each matching is charged
/// the square of the number of demands: 1,000 events get 10 tries, and 30 get over 10,000.
const SEARCH_BUDGET: usize = 10_000_000;

/// With more demands than this the search is skipped, which also bounds the depth of the matching.
const MOST_SEARCHED: usize = 1_000;

/// Bit n stands for counter n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CounterSet(pub(crate) u32);

impl CounterSet {
    pub(crate) fn only(counter: u32) -> Self {
        Self(1_u32.checked_shl(counter).unwrap_or(0))
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = u32> + Clone {
        (0..u32::BITS).filter(move |counter| self.0 >> counter & 1 == 1)
    }
}

/// A configuration word that needs a counter. Equal demands can share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Demand {
    /// Which set of counters or registers it is for.
    pub(crate) bank: usize,
    pub(crate) counters: CounterSet,
    pub(crate) word: u64,
}

/// Demands that must be met in one pass.
pub(crate) type Bundle = BTreeSet<Demand>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub(crate) pass: usize,
    bank: usize,
    pub(crate) counter: u32,
}

/// If the bundle cannot fit one pass: members that cannot, though without any one of them they would.
pub(crate) fn clash(bundle: &Bundle) -> Option<Bundle> {
    let fits = |demands: &Bundle| fits_one_pass(demands.iter());
    if fits(bundle) {
        return None;
    }
    let mut core = bundle.clone();
    for demand in bundle.iter().rev() {
        core.remove(demand);
        if fits(&core) {
            core.insert(*demand);
        }
    }
    Some(core)
}

/// The slot of each demand of each bundle, in the fewest passes. No bundle may [`clash`].
pub(crate) fn assign(bundles: &BTreeSet<Bundle>) -> BTreeMap<(&Bundle, Demand), Slot> {
    let mut by_size: Vec<&Bundle> = bundles.iter().collect();
    by_size.sort_by_key(|bundle| {
        (std::cmp::Reverse(bundle.len()), bundle.iter().map(|demand| demand.counters.len()).min())
    });
    // A bundle that lies within another is counted along with it.
    let mut hosts: Vec<&Bundle> = Vec::new();
    let mut host_of = Vec::new();
    for bundle in &by_size {
        host_of.push(hosts.iter().position(|host| bundle.is_subset(host)).unwrap_or_else(|| {
            hosts.push(bundle);
            hosts.len() - 1
        }));
    }
    let slots = Search { bundles: &hosts, budget: SEARCH_BUDGET }.fewest_passes();
    let mut assigned = BTreeMap::new();
    for (bundle, host) in by_size.into_iter().zip(host_of) {
        assigned.extend(
            bundle.iter().filter_map(|demand| Some(((bundle, *demand), *slots.get(&(host, *demand))?))),
        );
    }
    assigned
}

fn fits_one_pass<'a>(demands: impl Iterator<Item = &'a Demand>) -> bool {
    let distinct: BTreeSet<&Demand> = demands.collect();
    let wants: Vec<Want> = distinct.into_iter().map(|&demand| Want { demand, pass: Some(0) }).collect();
    matching(&wants, 1).is_some()
}

/// Tries the bundles of several demands in each pass. The matching then places the lone ones.
struct Search<'a> {
    /// Largest first.
    bundles: &'a [&'a Bundle],
    budget: usize,
}

/// By the index of the bundle, and the demand.
type Slots = BTreeMap<(usize, Demand), Slot>;

impl Search<'_> {
    fn fewest_passes(mut self) -> Slots {
        let demands: Bundle = self.bundles.iter().copied().flatten().copied().collect();
        let most = if demands.len() > MOST_SEARCHED { 0 } else { self.bundles.len() };
        let found = (lower_bound(&demands)..=most).find_map(|passes| self.extend(&mut Vec::new(), passes));
        found.unwrap_or_else(|| self.first_fit())
    }

    /// `chosen` holds the passes of the first bundles. The others are free to scatter for now, so a
    /// failed matching rules out every way of going on.
    fn extend(&mut self, chosen: &mut Vec<usize>, passes: usize) -> Option<Slots> {
        let demands: usize = self.bundles.iter().map(|bundle| bundle.len()).sum();
        self.budget = self.budget.checked_sub(demands.pow(2))?;
        let slots = self.place(chosen, passes)?;
        if self.bundles.get(chosen.len()).is_none_or(|next| next.len() < 2) {
            return Some(slots);
        }
        // Passes that are still empty are all alike.
        let first_empty = chosen.iter().max().map_or(0, |last| last + 1);
        for pass in 0..passes.min(first_empty + 1) {
            if self.has_room(chosen, pass) {
                chosen.push(pass);
                let found = self.extend(chosen, passes);
                chosen.pop();
                if found.is_some() {
                    return found;
                }
            }
        }
        None
    }

    /// Whether the next bundle fits beside those already in `pass`.
    fn has_room(&self, chosen: &[usize], pass: usize) -> bool {
        let members = self.bundles.iter().zip(chosen.iter().chain([&pass])).filter(|(_, own)| **own == pass);
        fits_one_pass(members.flat_map(|(bundle, _)| bundle.iter()))
    }

    fn first_fit(&self) -> Slots {
        let (mut chosen, mut passes) = (Vec::new(), Vec::<Vec<Demand>>::new());
        for bundle in self.bundles {
            let admits = |members: &Vec<Demand>| {
                bundle.iter().all(|demand| {
                    members.contains(demand) || confined(members.iter(), demand) < demand.counters.len()
                }) && fits_one_pass(members.iter().chain(*bundle))
            };
            let pass = passes.iter().position(admits).unwrap_or(passes.len());
            passes.resize(passes.len().max(pass + 1), Vec::new());
            let fresh: Vec<&Demand> = bundle.iter().filter(|demand| !passes[pass].contains(demand)).collect();
            passes[pass].extend(fresh);
            chosen.push(pass);
        }
        self.place(&chosen, passes.len()).unwrap_or_default()
    }

    /// Equal demands in one pass share a slot, and one whose pass is open may still come to share.
    fn place(&self, chosen: &[usize], passes: usize) -> Option<Slots> {
        let (mut wants, mut keys) = (Vec::new(), Vec::new());
        let mut known: BTreeMap<(Demand, Option<usize>), usize> = BTreeMap::new();
        for (index, bundle) in self.bundles.iter().enumerate() {
            for &demand in *bundle {
                let pass = chosen.get(index).copied();
                let want = *known.entry((demand, pass)).or_insert(wants.len());
                if want == wants.len() {
                    wants.push(Want { demand, pass });
                }
                known.entry((demand, None)).or_insert(want);
                keys.push(((index, demand), want));
            }
        }
        let slots: BTreeMap<usize, Slot> =
            matching(&wants, passes)?.into_iter().map(|(slot, want)| (want, slot)).collect();
        Some(keys.into_iter().map(|(key, want)| (key, slots[&want])).collect())
    }
}

/// How many of `demands` have no counter but those that `demand` can use.
fn confined<'a>(demands: impl Iterator<Item = &'a Demand>, demand: &Demand) -> usize {
    demands.filter(|own| own.bank == demand.bank && own.counters.and(demand.counters) == own.counters).count()
}

/// The demands confined to a set of counters need that many turns on it.
fn lower_bound(demands: &Bundle) -> usize {
    let sets: Bundle = demands.iter().map(|demand| Demand { word: 0, ..*demand }).collect();
    sets.iter().map(|set| confined(demands.iter(), set).div_ceil(set.counters.len())).max().unwrap_or(1)
}

#[derive(Clone, Copy)]
struct Want {
    demand: Demand,
    pass: Option<usize>,
}

impl Want {
    fn slots(self, passes: usize) -> impl Iterator<Item = Slot> {
        let Demand { bank, counters, .. } = self.demand;
        let passes = self.pass.map_or(0..passes, |pass| pass..pass + 1);
        passes.flat_map(move |pass| counters.iter().map(move |counter| Slot { pass, bank, counter }))
    }
}

/// Which want holds each slot, if all can have one.
fn matching(wants: &[Want], passes: usize) -> Option<BTreeMap<Slot, usize>> {
    let mut holders = BTreeMap::new();
    let mut narrowest_first: Vec<usize> = (0..wants.len()).collect();
    narrowest_first.sort_by_key(|want| (wants[*want].pass.is_none(), wants[*want].demand.counters.len()));
    let all_seated =
        narrowest_first.into_iter().all(|want| seat(want, wants, passes, &mut holders, &mut BTreeSet::new()));
    all_seated.then_some(holders)
}

/// Kuhn's augmenting path: take a free slot, or one whose holder can move.
fn seat(
    want: usize,
    wants: &[Want],
    passes: usize,
    holders: &mut BTreeMap<Slot, usize>,
    tried: &mut BTreeSet<Slot>,
) -> bool {
    let slots = || wants[want].slots(passes);
    let free = slots().find(|slot| !holders.contains_key(slot));
    let found = free.or_else(|| {
        slots().find(|slot| tried.insert(*slot) && seat(holders[slot], wants, passes, holders, tried))
    });
    found.map(|slot| holders.insert(slot, want)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bundles of distinct events with these masks.
    fn bundles(masks: &[&[u32]]) -> BTreeSet<Bundle> {
        let mut word = 0;
        let mut demand = |mask: &u32| {
            word += 1;
            Demand { bank: 0, counters: CounterSet(*mask), word }
        };
        masks.iter().map(|masks| masks.iter().map(&mut demand).collect()).collect()
    }

    fn checked_pass_count(bundles: &BTreeSet<Bundle>) -> usize {
        let assigned = assign(bundles);
        let mut taken = BTreeSet::new();
        for bundle in bundles {
            let slots: Vec<Slot> = bundle.iter().map(|demand| assigned[&(bundle, *demand)]).collect();
            for (demand, slot) in bundle.iter().zip(&slots) {
                assert!(demand.counters.iter().any(|counter| counter == slot.counter));
                assert!(slot.pass == slots[0].pass && taken.insert(*slot));
            }
        }
        taken.last().unwrap().pass + 1
    }

    #[test]
    fn an_event_moves_aside_for_one_that_has_no_choice() {
        assert_eq!(checked_pass_count(&bundles(&[&[0b011], &[0b101], &[0b011]])), 1);
    }

    #[test]
    fn groups_are_packed_better_than_by_first_fit() {
        // On 8 counters, first fit takes 4+3, 3+2+2, 2. The best is 4+2+2, 3+3+2.
        let groups = [4, 3, 3, 2, 2, 2].map(|size| vec![0xff; size]);
        assert_eq!(checked_pass_count(&bundles(&groups.each_ref().map(Vec::as_slice))), 2);
    }

    #[test]
    fn a_search_that_runs_out_still_places_every_group() {
        let groups = [[0xff; 3].as_slice(); 100];
        assert_eq!(checked_pass_count(&bundles(&groups)), 50);
    }

    #[test]
    fn a_clash_leaves_out_the_innocent() {
        let bundle = bundles(&[&[0x3fc, 0xe0, 0xe0, 0x3fc, 0xe0, 0x80]]).pop_first().unwrap();
        let masks: Vec<u32> = clash(&bundle).unwrap().iter().map(|demand| demand.counters.0).collect();
        assert_eq!(masks, [0x80, 0xe0, 0xe0, 0xe0]);
    }
}
