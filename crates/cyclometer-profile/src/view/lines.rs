//! Which line pays for each sample, and through which library calls.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Cost, FunctionId, Place, View};

/// Standard-library calls, outermost first, and what was spent at their end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// Empty for the line's own code.
    pub calls: Vec<FunctionId>,
    /// Its part of the line's cost.
    pub cost: Cost,
}

/// What one line pays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    /// The line.
    pub place: Place,
    /// The function that holds it. Of several, such as a closure and its parent, the costliest.
    pub function: FunctionId,
    /// In all.
    pub cost: Cost,
    /// The costliest first.
    pub routes: Vec<Route>,
}

/// Every sample of a view, charged to a line.
#[derive(Debug)]
pub struct Charges(FxHashMap<Bill, Cost>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Bill {
    running: FunctionId,
    payer: FunctionId,
    place: Place,
    calls: Vec<FunctionId>,
}

impl Charge {
    /// The library calls that most of the cost of the line's costliest call goes through, and their cost.
    pub fn main_route(&self) -> Option<Route> {
        let mut routes: Vec<&Route> = self.routes.iter().collect();
        let (mut main, mut first) = (Route { calls: Vec::new(), cost: Cost::default() }, None);
        loop {
            let depth = main.calls.len();
            let next = ranked(routes.iter().filter_map(|route| Some((*route.calls.get(depth)?, route.cost))));
            match next.first() {
                Some(&(call, cost)) if cost.share_of(*first.get_or_insert(cost)) > 0.5 => {
                    routes.retain(|route| route.calls.get(depth) == Some(&call));
                    main.calls.push(call);
                    main.cost = cost;
                }
                _ => return (depth > 0).then_some(main),
            }
        }
    }
}

impl Charges {
    /// A sample in the standard library goes to the user's nearest line on its stack, if there is one.
    pub fn of(view: &View<'_>) -> Self {
        let named = view.named;
        let mut bills: FxHashMap<Bill, Cost> = FxHashMap::default();
        for tally in view.tallies() {
            let sites = named.walk(tally.stack).next().zip(named.payer(tally.stack));
            let Some((running, (depth, payer))) = sites else { continue };
            let mut calls = Vec::new();
            for site in named.walk(tally.stack).take(depth) {
                calls.extend(site.through.iter().rev());
                calls.push(site.function);
            }
            calls.extend(payer.through.iter().rev());
            calls.reverse();
            calls.dedup();
            let bill = Bill { running: running.function, payer: payer.function, place: payer.place, calls };
            *bills.entry(bill).or_default() += tally.into();
        }
        Self(bills)
    }

    /// Every line, the costliest first.
    pub fn by_line(&self) -> Vec<Charge> {
        merge(self.0.iter())
    }

    /// For each function that was running, the lines that pay for it, the costliest first.
    pub fn by_function(&self) -> FxHashMap<FunctionId, Vec<Charge>> {
        let mut groups: FxHashMap<FunctionId, Vec<_>> = FxHashMap::default();
        self.0.iter().for_each(|entry| groups.entry(entry.0.running).or_default().push(entry));
        groups.into_iter().map(|(function, bills)| (function, merge(bills.into_iter()))).collect()
    }
}

fn merge<'a>(bills: impl Iterator<Item = (&'a Bill, &'a Cost)>) -> Vec<Charge> {
    let mut places: FxHashMap<Place, Vec<(&Bill, Cost)>> = FxHashMap::default();
    bills.for_each(|(bill, cost)| places.entry(bill.place).or_default().push((bill, *cost)));
    let charge = |(place, bills): (Place, Vec<(&Bill, Cost)>)| {
        let routes = ranked(bills.iter().map(|(bill, cost)| (&bill.calls, *cost)));
        Charge {
            place,
            function: ranked(bills.iter().map(|(bill, cost)| (bill.payer, *cost)))[0].0,
            cost: bills.iter().map(|(_, cost)| *cost).sum(),
            routes: routes.into_iter().map(|(calls, cost)| Route { calls: calls.clone(), cost }).collect(),
        }
    };
    let mut charges: Vec<Charge> = places.into_iter().map(charge).collect();
    charges.sort_by_key(|charge| (Reverse(charge.cost), charge.place));
    charges
}

/// Sums by key, the costliest first.
fn ranked<Key: Copy + Ord + Hash>(costs: impl Iterator<Item = (Key, Cost)>) -> Vec<(Key, Cost)> {
    let mut sums: FxHashMap<Key, Cost> = FxHashMap::default();
    costs.for_each(|(key, cost)| *sums.entry(key).or_default() += cost);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(key, cost)| (Reverse(*cost), *key));
    sums
}
