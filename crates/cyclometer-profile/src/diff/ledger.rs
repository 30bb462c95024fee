//! One side's cost per iteration, charged to the user's lines.

use rustc_hash::{FxHashMap, FxHashSet};

use super::levels::{Catalogue, FunctionIndex, Level, Owner, Spot};
use super::series::Series;
use super::{Measure, Parts, Side};
use crate::sum::OFF_CPU;
use crate::view::{NamedProfile, View};

/// What one line pays, either on a CPU or waiting.
#[derive(Debug)]
pub(super) struct Bill {
    pub spot: Spot,
    pub is_waiting: bool,
    pub cost: Series,
    /// The part that lies in real calls, which no optimiser or skid moves to another line.
    pub called: f64,
    /// By the libraries' functions under the line, outermost first.
    pub routes: FxHashMap<Vec<Spot>, f64>,
}

/// A function, as reached by one path.
#[derive(Debug)]
pub(super) struct Branch {
    /// An index into [`Ledger::branches`], and lower than this one's.
    pub parent: Option<usize>,
    pub spot: Spot,
    pub is_user: bool,
    /// On a CPU, and waiting.
    pub cost: [f64; 2],
}

#[derive(Debug)]
pub(super) struct Ledger {
    pub catalogue: Catalogue,
    pub bills: Vec<Bill>,
    pub branches: Vec<Branch>,
    /// Between the functions that can pay: caller, callee, and the cost under the call.
    pub calls: FxHashMap<[FunctionIndex; 2], f64>,
    /// A function, and one that was inlined into it.
    pub inlinings: FxHashSet<[FunctionIndex; 2]>,
    /// All cost on a CPU, as it was in each round.
    pub running: Series,
    /// All cost off it.
    pub waiting: Series,
    kernel: f64,
    bill_indices: FxHashMap<(Spot, bool), usize>,
    branch_indices: FxHashMap<(Option<usize>, Spot), usize>,
}

impl Ledger {
    /// Each round's time on a CPU is scaled to the mean of all rounds, so that a line's cost varies only as its
    /// share does, and not with the speed of the machine.
    pub(super) fn of(side: &Side<'_>) -> Self {
        let rounds: Vec<_> = side.rounds.iter().filter(|round| round.iterations > 0.0).collect();
        let mut profiles: Vec<&NamedProfile> = Vec::new();
        let place_of = |profiles: &[&NamedProfile], view: &View<'_>| {
            profiles.iter().position(|known| std::ptr::eq(*known, view.named))
        };
        let mut totals = [Series::new(rounds.len()), Series::new(rounds.len())];
        for (index, round) in rounds.iter().enumerate() {
            for view in &round.views {
                if place_of(&profiles, view).is_none() {
                    profiles.push(view.named);
                }
                let total = &mut totals[usize::from(is_waiting(view))];
                for tally in view.tallies() {
                    total.record(index, tally.weight as f64 / round.iterations, chance(side, tally.samples));
                }
            }
        }
        let (catalogue, levels) = Catalogue::new(&side.project, &profiles);
        let [running, waiting] = totals;
        let is_levelled = side.measure == Measure::Time && running.rounds().iter().all(|cost| *cost > 0.0);
        let speed = |cost: &f64| if is_levelled { running.mean() / cost } else { 1.0 };
        let speeds: Vec<f64> = running.rounds().iter().map(speed).collect();
        let mut ledger = Self {
            catalogue,
            bills: Vec::new(),
            branches: Vec::new(),
            calls: FxHashMap::default(),
            inlinings: FxHashSet::default(),
            running,
            waiting,
            kernel: 0.0,
            bill_indices: FxHashMap::default(),
            branch_indices: FxHashMap::default(),
        };
        let mut stack: Vec<Level> = Vec::new();
        for (index, round) in rounds.iter().enumerate() {
            for view in &round.views {
                let Some(profile) = place_of(&profiles, view) else { continue };
                let is_waiting = is_waiting(view);
                let scale = if is_waiting { 1.0 } else { speeds[index] } / round.iterations;
                for tally in view.tallies() {
                    stack.clear();
                    for frame in view.named.frames(tally.stack) {
                        stack.extend(levels[profile][frame.0 as usize].iter().rev());
                    }
                    stack.reverse();
                    let cost = tally.weight as f64 * scale;
                    if let Some(bill) = ledger.charge(&stack, is_waiting, cost / rounds.len() as f64) {
                        bill.cost.record(index, cost, chance(side, tally.samples));
                    }
                }
            }
        }
        ledger
    }

    pub(super) fn total(&self) -> f64 {
        self.running.mean() + self.waiting.mean()
    }

    pub(super) fn parts(&self) -> Parts {
        let user = (self.running.mean() - self.kernel).max(0.0);
        Parts { user, kernel: self.kernel, waiting: self.waiting.mean() }
    }

    /// The share that is paid by code with no symbols.
    pub(super) fn nameless_share(&self) -> f64 {
        let nameless = self.bills.iter().filter(|bill| !self.catalogue[bill.spot.function].is_known);
        nameless.map(|bill| bill.cost.mean()).sum::<f64>() / self.total()
    }

    /// `stack` is outermost first, and `mean` is what it adds to the mean of all rounds.
    fn charge(&mut self, stack: &[Level], is_waiting: bool, mean: f64) -> Option<&mut Bill> {
        let owner = stack.iter().map(|level| level.owner).min()?;
        // Of a stack that is all library, the outermost call says most. All kernel threads start alike.
        let payer = match owner {
            Owner::Standard => stack.iter().position(|level| level.owner == owner),
            _ => stack.iter().rposition(|level| level.owner == owner),
        }?;
        if !is_waiting && stack.last()?.owner == Owner::Kernel {
            self.kernel += mean;
        }
        self.link(&stack[..=payer], owner, mean);
        self.grow(stack, is_waiting, mean);

        let (spot, below) = (stack[payer].spot, &stack[payer + 1..]);
        let index = *self.bill_indices.entry((spot, is_waiting)).or_insert_with(|| {
            let cost = Series::new(self.running.rounds().len());
            self.bills.push(Bill { spot, is_waiting, cost, called: 0.0, routes: FxHashMap::default() });
            self.bills.len() - 1
        });
        let bill = &mut self.bills[index];
        if below.iter().any(|level| !level.is_inlined) {
            bill.called += mean;
        }
        let is_named = |level: &&Level| self.catalogue[level.spot.function].is_known;
        *bill.routes.entry(below.iter().filter(is_named).map(|level| level.spot).collect()).or_default() +=
            mean;
        Some(bill)
    }

    fn link(&mut self, stack: &[Level], owner: Owner, mean: f64) {
        let (mut caller, mut host) = (None, None);
        for level in stack {
            let function = level.spot.function;
            if !level.is_inlined {
                host = Some(function);
            }
            if level.owner == owner {
                if let Some(caller) = caller.replace(function).filter(|caller| *caller != function) {
                    *self.calls.entry([caller, function]).or_default() += mean;
                }
                self.inlinings.extend(host.filter(|host| *host != function).map(|host| [host, function]));
            }
        }
    }

    fn grow(&mut self, stack: &[Level], is_waiting: bool, mean: f64) {
        let mut parent = None;
        for level in stack.iter().filter(|level| !(level.is_inlined && level.owner == Owner::Standard)) {
            let spot = Spot { position: None, ..level.spot };
            let index = *self.branch_indices.entry((parent, spot)).or_insert_with(|| {
                self.branches.push(Branch {
                    parent,
                    spot,
                    is_user: level.owner == Owner::User,
                    cost: [0.0; 2],
                });
                self.branches.len() - 1
            });
            self.branches[index].cost[usize::from(is_waiting)] += mean;
            parent = Some(index);
        }
    }
}

fn is_waiting(view: &View<'_>) -> bool {
    view.event.name == OFF_CPU
}

/// The variance of a tally's weight over its square: samples arrive by chance.
fn chance(side: &Side<'_>, samples: u64) -> f64 {
    if side.is_exact { 0.0 } else { (samples.max(1) as f64).recip() }
}
