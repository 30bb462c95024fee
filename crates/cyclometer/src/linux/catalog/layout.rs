//! Gives a request's events their counters and passes, from what is known of the CPU.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::Need;
use crate::catalog::Bank;
use crate::slots::{self, Bundle, CounterSet, Demand};

/// Sets of counters are numbered so that a PMU's extra registers come after its counters.
const BANKS_PER_PMU: usize = 1 + 256;

/// One event on one PMU.
pub(super) struct Claim {
    /// The event's position in its request.
    pub(super) position: usize,
    /// Tells the PMUs apart.
    pub(super) pmu: usize,
    /// The PMU's counters, the fixed first so that the events which fit those try them first.
    order: Vec<u32>,
    /// The first is for its counter.
    demands: Vec<Demand>,
}

/// Hands out the words that keep demands apart: Linux gives even two equal events a counter each.
#[derive(Default)]
pub(super) struct Claimer {
    claims: u64,
    pairs: usize,
}

impl Claimer {
    pub(super) fn claim(&mut self, position: usize, pmu: usize, bank: &Bank, need: &Need) -> Claim {
        let order = [&bank.fixed[..], &bank.general[..]].concat();
        let set = |counters: &[u32]| {
            let bits = order.iter().enumerate().filter(|(_, counter)| counters.contains(counter));
            CounterSet(bits.map(|(bit, _)| 1 << bit).sum())
        };
        let mut wants = vec![set(&need.counters)];
        if need.is_paired {
            let even = need.counters[self.pairs % need.counters.len()];
            wants = vec![set(&[even]), set(&[even + 1])];
            self.pairs += 1;
        } else if need.is_alone && need.counters.iter().any(|counter| bank.general.contains(counter)) {
            wants.extend(vec![set(&bank.general); bank.general.len() - 1]);
        }
        let mut demands = Vec::new();
        for counters in wants.into_iter().filter(|counters| !counters.is_empty()) {
            self.claims += 1;
            let word = u64::from(!need.is_fixed_by_table) << 63 | self.claims;
            demands.push(Demand { bank: pmu * BANKS_PER_PMU, counters, word });
        }
        if let Some(extra) = need.extra.filter(|_| !demands.is_empty()) {
            let bank = pmu * BANKS_PER_PMU + 1 + usize::from(extra.kind);
            demands.push(Demand { bank, counters: CounterSet((1 << extra.count) - 1), word: extra.value });
        }
        Claim { position, pmu, order, demands }
    }
}

fn demands_of(claims: &[Claim], positions: &[usize]) -> Bundle {
    let mut demands = Bundle::new();
    for position in positions {
        // Claims are in the order of their positions.
        let later = &claims[claims.partition_point(|claim| claim.position < *position)..];
        demands.extend(
            later.iter().take_while(|claim| claim.position == *position).flat_map(|claim| &claim.demands),
        );
    }
    demands
}

/// Why these events cannot share a pass, in words that follow their names; and which of them clash.
pub(super) fn clash(claims: &[Claim], positions: &[usize]) -> Option<(Vec<usize>, String)> {
    let core = slots::clash(&demands_of(claims, positions))?;
    let is_involved = |claim: &&Claim| {
        positions.contains(&claim.position) && claim.demands.iter().any(|demand| core.contains(demand))
    };
    let involved: Vec<&Claim> = claims.iter().filter(is_involved).collect();
    let first = core.first()?;
    let problem = if first.bank % BANKS_PER_PMU != 0 {
        format!(
            "need {} values in their second register, and the CPU holds {}",
            core.len(),
            first.counters.len()
        )
    } else {
        let bits = core.iter().flat_map(|demand| demand.counters.iter());
        let counters: BTreeSet<u32> = bits.map(|bit| involved[0].order[bit as usize]).collect();
        let counters: Vec<String> = counters.iter().map(u32::to_string).collect();
        format!("need {} counters, and can use only {}", core.len(), counters.join(", "))
    };
    Some((involved.iter().map(|claim| claim.position).collect(), problem))
}

pub(super) struct Layout {
    /// By position.
    pub(super) passes: BTreeMap<usize, usize>,
    /// By position and PMU.
    pub(super) counters: BTreeMap<(usize, usize), u32>,
}

/// Puts each of `bundles`, none of which may clash, in one of as few passes as can be found.
pub(super) fn assign(claims: &[Claim], bundles: &[Vec<usize>]) -> Layout {
    let wanted: Vec<Bundle> = bundles.iter().map(|positions| demands_of(claims, positions)).collect();
    let distinct: BTreeSet<Bundle> = wanted.iter().filter(|bundle| !bundle.is_empty()).cloned().collect();
    let assigned = slots::assign(&distinct);
    let mut layout = Layout { passes: BTreeMap::new(), counters: BTreeMap::new() };
    let mut bundle_at = BTreeMap::new();
    for (positions, bundle) in bundles.iter().zip(&wanted) {
        let slot = bundle.first().and_then(|demand| assigned.get(&(bundle, *demand)));
        layout.passes.extend(positions.iter().map(|position| (*position, slot.map_or(0, |slot| slot.pass))));
        bundle_at.extend(positions.iter().map(|position| (*position, bundle)));
    }
    for claim in claims {
        let wanted = bundle_at.get(&claim.position).zip(claim.demands.first());
        if let Some(slot) = wanted.and_then(|(bundle, demand)| assigned.get(&(*bundle, *demand))) {
            layout.counters.insert((claim.position, claim.pmu), claim.order[slot.counter as usize]);
        }
    }
    layout
}
