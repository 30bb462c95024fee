//! Finds each of the baseline's functions and lines in the candidate.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::Edits;
use super::files::{FileIndex, Position, Twins};
use super::ledger::{Bill, Ledger};
use super::levels::{Function, FunctionIndex, heaviest};
use super::outline::is_heading;
use super::pattern::{Alignment, Mark, align};
use super::series::Series;

/// Of two functions with different names, to be taken for one.
const LEAST_FIT: f64 = 0.6;
/// Beyond this many functions that are gone, or new, only the costliest are tried for a fit.
const MOST_STRANGERS: usize = 40;

/// A function of either side, or of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Identity {
    /// By the candidate's index.
    Present(FunctionIndex),
    /// By the baseline's.
    Gone(FunctionIndex),
}

/// A line's cost on both sides.
#[derive(Debug)]
pub(super) struct Account<'a> {
    pub function: Identity,
    /// In the candidate. For a line that is gone, about where it was.
    pub position: Option<Position>,
    pub is_waiting: bool,
    /// Whether the candidate has no such line.
    pub is_gone: bool,
    /// Whether the source shows that it was written or removed.
    pub is_edited: bool,
    /// Whether it only opens a function, and so has the cost of entering that.
    pub is_heading: bool,
    /// The baseline's, and the candidate's.
    pub bills: [Vec<&'a Bill>; 2],
    pub costs: [Series; 2],
    /// For a wait, the line's time on a CPU on the side that has more.
    pub running: f64,
}

impl Account<'_> {
    /// Whether the candidate has a line to show for it.
    pub(super) fn has_line(&self) -> bool {
        self.position.is_some() && !self.is_gone
    }
}

#[derive(Debug)]
pub(super) struct Matching<'a> {
    pub ledgers: [&'a Ledger; 2],
    pub edits: Edits,
    pub accounts: Vec<Account<'a>>,
    /// From the baseline's functions to the candidate's.
    counterparts: FxHashMap<FunctionIndex, FunctionIndex>,
    /// The candidate's functions that have a counterpart.
    kept: FxHashSet<FunctionIndex>,
    /// Each side's bills, by function.
    bills: [FxHashMap<FunctionIndex, Vec<&'a Bill>>; 2],
}

impl<'a> Matching<'a> {
    pub(super) fn new(ledgers: [&'a Ledger; 2], twins: &Twins) -> Self {
        let edits = Edits::between(ledgers.map(|ledger| &ledger.catalogue.files), twins);
        let bills = ledgers.map(|ledger| {
            let mut bills: FxHashMap<_, Vec<_>> = FxHashMap::default();
            ledger.bills.iter().for_each(|bill| bills.entry(bill.spot.function).or_default().push(bill));
            bills
        });
        let (counterparts, kept) = Default::default();
        let mut matching = Self { ledgers, edits, accounts: Vec::new(), counterparts, kept, bills };
        let file = |side, function: &Function| match function.file {
            Some(file) if side == 0 => twins.in_candidate(file),
            file => file,
        };
        matching.pair_by(|side, function| Some((file(side, function), function.base.clone())));
        matching.pair_by(|_, function| Some(function.base.clone()));
        matching.pair_by(|side, function| Some((file(side, function)?, function.last_part.clone())));
        matching.pair_by_source();
        matching.pair_by(|_, function| Some(function.last_part.clone()));
        matching.pair_by_pattern();
        matching.open_accounts();
        matching
    }

    pub(super) fn identity(&self, side: usize, function: FunctionIndex) -> Identity {
        let present = if side == 0 { self.counterparts.get(&function).copied() } else { Some(function) };
        present.map_or(Identity::Gone(function), Identity::Present)
    }

    pub(super) fn is_on_both_sides(&self, identity: Identity) -> bool {
        matches!(identity, Identity::Present(function) if self.kept.contains(&function))
    }

    fn is_single(&self, side: usize, function: FunctionIndex) -> bool {
        !self.is_on_both_sides(self.identity(side, function))
    }

    fn singles(&self, side: usize) -> impl Iterator<Item = FunctionIndex> {
        let all = (0..self.ledgers[side].catalogue.functions.len()).map(FunctionIndex);
        all.filter(move |function| self.is_single(side, *function))
    }

    fn pair(&mut self, old: FunctionIndex, new: FunctionIndex) {
        if self.is_single(0, old) && self.is_single(1, new) {
            self.counterparts.insert(old, new);
            self.kept.insert(new);
        }
    }

    /// Pairs the functions that are alone with their key on both sides.
    fn pair_by<Key: Eq + std::hash::Hash>(&mut self, key: impl Fn(usize, &Function) -> Option<Key>) {
        let mut holders: FxHashMap<Key, [Vec<FunctionIndex>; 2]> = FxHashMap::default();
        for side in 0..2 {
            for function in self.singles(side) {
                if let Some(key) = key(side, &self.ledgers[side].catalogue[function]) {
                    holders.entry(key).or_default()[side].push(function);
                }
            }
        }
        for [old, new] in holders.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.pair(*old, *new);
            }
        }
    }

    /// The function that each of the candidate's lines belongs to.
    fn holders(&self) -> FxHashMap<Position, FunctionIndex> {
        self.ledgers[1]
            .bills
            .iter()
            .filter_map(|bill| Some((bill.spot.position?, bill.spot.function)))
            .collect()
    }

    /// A function that was renamed or moved is where its lines went.
    fn pair_by_source(&mut self) {
        let holders = self.holders();
        for old in self.singles(0).collect::<Vec<_>>() {
            let votes = self.bills[0].get(&old).into_iter().flatten().filter_map(|bill| {
                Some((*holders.get(self.edits.places.get(&bill.spot.position?)?)?, bill.cost.mean()))
            });
            if let Some(new) = heaviest(votes) {
                self.pair(old, new);
            }
        }
    }

    fn pair_by_pattern(&mut self) {
        let [old, new] = [0, 1].map(|side| {
            let cost =
                |function| self.bills[side].get(&function).into_iter().flatten().map(|bill| bill.cost.mean());
            let mut strangers: Vec<(FunctionIndex, f64)> =
                self.singles(side).map(|function| (function, cost(function).sum())).collect();
            strangers.sort_by(|one, other| other.1.total_cmp(&one.1));
            strangers.into_iter().take(MOST_STRANGERS).map(|(function, _)| function).collect::<Vec<_>>()
        });
        let is_explained = |old: FunctionIndex| {
            self.ledgers[0].catalogue[old].file.is_some_and(|file| self.edits.compared.contains(&file))
        };
        let mut offers = Vec::new();
        for old in old.into_iter().filter(|old| !is_explained(*old)) {
            offers.extend(new.iter().map(|new| (self.alignment(old, *new).fit, old, *new)));
        }
        offers.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (_, old, new) in offers.into_iter().take_while(|(fit, ..)| *fit >= LEAST_FIT) {
            self.pair(old, new);
        }
    }

    fn home(&self, side: usize, function: FunctionIndex) -> Option<FileIndex> {
        self.ledgers[side].catalogue[function].file
    }

    /// Of the lines in each function's own file.
    fn alignment(&self, old: FunctionIndex, new: FunctionIndex) -> Alignment {
        let [old, new] = [(0, old), (1, new)].map(|(side, function)| {
            let ledger = self.ledgers[side];
            let mut marks: FxHashMap<u32, Mark<'_>> = FxHashMap::default();
            for bill in self.bills[side].get(&function).into_iter().flatten() {
                let Some((file, line)) = bill.spot.position else { continue };
                if Some(file) == self.home(side, function) {
                    let callees =
                        bill.routes.iter().map(|(route, cost)| (route.first().map(|to| to.function), *cost));
                    let callee =
                        heaviest(callees).flatten().map(|callee| &*ledger.catalogue[callee].last_part);
                    marks.entry(line).or_insert(Mark { line, cost: 0.0, callee }).cost += bill.cost.mean();
                }
            }
            marks.into_values().collect()
        });
        align(old, new)
    }

    fn open_accounts(&mut self) {
        let holders = self.holders();
        let mut alignments: FxHashMap<FunctionIndex, Alignment> = FxHashMap::default();
        let mut indices = FxHashMap::default();
        for (side, bill) in
            [1, 0].into_iter().flat_map(|side| self.ledgers[side].bills.iter().map(move |bill| (side, bill)))
        {
            let own = self.identity(side, bill.spot.function);
            let (function, position, is_gone) = match bill.spot.position {
                Some(old) if side == 0 => self
                    .by_source(own, old, &holders)
                    .unwrap_or_else(|| self.by_pattern(bill.spot.function, old, &mut alignments)),
                position => (own, position, false),
            };
            let is_edited = if is_gone {
                bill.spot.position.is_some_and(|old| self.edits.removed.contains_key(&old))
            } else {
                position.is_some_and(|new| self.edits.written.contains_key(&new))
            };
            let is_waiting = bill.is_waiting;
            let key = (function, if is_gone { bill.spot.position } else { position }, is_gone, is_waiting);
            let index = *indices.entry(key).or_insert_with(|| {
                let (bills, costs, running) = Default::default();
                let text = position.and_then(|position| self.ledgers[1].catalogue.files.text(position));
                self.accounts.push(Account {
                    function,
                    position,
                    is_waiting,
                    is_gone,
                    is_edited,
                    is_heading: !is_edited && text.is_some_and(is_heading),
                    bills,
                    costs,
                    running,
                });
                self.accounts.len() - 1
            });
            self.accounts[index].bills[side].push(bill);
            self.accounts[index].costs[side] += &bill.cost;
        }
        for ((function, position, is_gone, is_waiting), index) in &indices {
            if *is_waiting && let Some(twin) = indices.get(&(*function, *position, *is_gone, false)) {
                let [before, after] = &self.accounts[*twin].costs;
                self.accounts[*index].running = before.mean().max(after.mean());
            }
        }
    }

    /// The function and place of an old line in the candidate, and whether it is gone.
    fn by_source(
        &self,
        own: Identity,
        old: Position,
        holders: &FxHashMap<Position, FunctionIndex>,
    ) -> Option<(Identity, Option<Position>, bool)> {
        if let Some(place) = self.edits.removed.get(&old) {
            return Some((own, *place, true));
        }
        let new = *self.edits.places.get(&old)?;
        let holder = holders.get(&new).map_or(own, |holder| Identity::Present(*holder));
        // A line that many functions have may have been paired with a stranger's.
        let is_credible = holder == own || self.edits.certain.contains(&old);
        is_credible.then_some((holder, Some(new), false))
    }

    fn by_pattern(
        &self,
        function: FunctionIndex,
        (file, line): Position,
        alignments: &mut FxHashMap<FunctionIndex, Alignment>,
    ) -> (Identity, Option<Position>, bool) {
        let own = self.identity(0, function);
        let Identity::Present(new) = own else { return (own, None, true) };
        let Some(home) = self.home(1, new).filter(|_| Some(file) == self.home(0, function)) else {
            return (own, None, false);
        };
        let alignment = alignments.entry(function).or_insert_with(|| self.alignment(function, new));
        match alignment.lines.get(&line) {
            Some(line) => (own, Some((home, *line)), false),
            None => {
                (own, u32::try_from(i64::from(line) + alignment.shift).ok().map(|line| (home, line)), true)
            }
        }
    }
}
