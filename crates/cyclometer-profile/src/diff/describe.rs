//! Puts names, lines and text on what was found.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::ledger::Bill;
use super::matching::{Account, Identity, Matching};
use super::nearby::edit_near;
use super::netting::Finding;
use super::noise::{Noise, Sum};
use super::path::path;
use super::{CallNode, CallTree, Cause, LineCost, SourceText};

/// A flame graph's narrowest bar is about this share.
const LEAST_DRAWN_SHARE: f64 = 0.0002;

/// `whole` is what the change is a fraction of.
pub(super) fn cause(
    matching: &Matching<'_>,
    noise: &Noise,
    finding: &Finding,
    whole: f64,
    is_uneven: bool,
) -> Cause {
    let accounts = || finding.accounts.iter().map(|index| &matching.accounts[*index]);
    let first = &matching.accounts[finding.accounts[0]];
    let catalogues = matching.ledgers.map(|ledger| &ledger.catalogue);
    let (side, bill) = [1, 0]
        .into_iter()
        .find_map(|side| Some((side, *first.bills[side].first()?)))
        .expect("an account is opened for a bill");
    let function = match first.function {
        Identity::Present(function) => catalogues[1].name(super::levels::Spot { function, ..bill.spot }),
        Identity::Gone(_) => catalogues[0].name(bill.spot),
    };
    let position = first.position.filter(|_| first.has_line());
    let (files, known_at) = match position {
        Some(_) => (&catalogues[1].files, position),
        None => (&catalogues[side].files, bill.spot.position),
    };
    let file = known_at.map(|(file, _)| file).or(catalogues[side][bill.spot.function].file);

    let change = finding.change.value;
    let Sum { costs, is_waiting, .. } = Sum::of(accounts());
    let scales = [1.0, noise.levelled(1.0, is_waiting)];
    // What shifted here, or away, counts on the side that has less.
    let (baseline, candidate) = match (costs[0].mean(), costs[1].mean() * scales[1]) {
        (_, candidate) if change > 0.0 => ((candidate - change).max(0.0), candidate),
        (baseline, _) => (baseline, (baseline + change).max(0.0)),
    };
    let bills: [Vec<&Bill>; 2] =
        [0, 1].map(|side| accounts().flat_map(|account| account.bills[side].clone()).collect());
    let edit = match (first.function, position) {
        (Identity::Present(function), Some(position)) => edit_near(matching, function, position),
        _ => None,
    };
    Cause {
        function,
        file: file.map(|file| files[file].name.clone()),
        line: position.map(|(_, line)| line),
        text: known_at
            .filter(|_| position.is_some() || first.is_edited)
            .and_then(|at| files.text(at))
            .map(String::from),
        change: change / whole,
        absolute: finding.change.interval(),
        baseline,
        candidate,
        is_exact: finding.change.variance == 0.0 && !is_uneven,
        is_waiting,
        is_edited: first.is_edited,
        is_spread: finding.accounts.len() > 1,
        path: path(catalogues, &bills, scales, usize::from(change > 0.0)),
        edit,
    }
}

/// The costs of the user's lines, and the text of their files.
pub(super) fn annotated(matching: &Matching<'_>, noise: &Noise) -> (Vec<LineCost>, Vec<SourceText>) {
    let files = &matching.ledgers[1].catalogue.files;
    let mut lines = BTreeMap::new();
    let mut sources = BTreeMap::new();
    for account @ Account { costs, is_waiting, is_edited, .. } in &matching.accounts {
        let Some((file, line)) =
            account.position.filter(|(file, _)| account.has_line() && files[*file].is_users)
        else {
            continue;
        };
        let name = &files[file].name;
        let empty =
            || LineCost { file: name.clone(), line, baseline: 0.0, candidate: 0.0, is_edited: *is_edited };
        let entry = lines.entry((name, line)).or_insert_with(empty);
        entry.baseline += costs[0].mean();
        entry.candidate += noise.levelled(costs[1].mean(), *is_waiting);
        sources.extend(files[file].lines.as_ref().map(|text| (name, text)));
    }
    let source =
        |(file, lines): (&String, &Vec<String>)| SourceText { file: file.clone(), lines: lines.clone() };
    (lines.into_values().collect(), sources.into_iter().map(source).collect())
}

pub(super) fn call_tree(matching: &Matching<'_>, noise: &Noise) -> CallTree {
    let levelled = |[running, waiting]: [f64; 2]| noise.levelled(running, false) + waiting;
    let [before, after] = matching.ledgers;
    let (baseline, candidate) = (before.total(), levelled([after.running.mean(), after.waiting.mean()]));
    let mut nodes =
        vec![CallNode { name: "all".to_owned(), parent: None, is_user: false, baseline, candidate }];
    let mut indices = FxHashMap::default();
    for side in [1, 0] {
        let ledger = matching.ledgers[side];
        let mut places: Vec<Option<usize>> = Vec::new();
        for branch in &ledger.branches {
            let parent = branch.parent.map_or(Some(0), |parent| places[parent]);
            let is_drawn = branch.cost.iter().sum::<f64>() >= LEAST_DRAWN_SHARE * ledger.total();
            places.push(parent.filter(|_| is_drawn).map(|parent| {
                let key = (parent, matching.identity(side, branch.spot.function), branch.spot.is_closure);
                let index = *indices.entry(key).or_insert(nodes.len());
                if index == nodes.len() {
                    let (name, is_user) = (ledger.catalogue.name(branch.spot), branch.is_user);
                    nodes.push(CallNode {
                        name,
                        parent: Some(parent),
                        is_user,
                        baseline: 0.0,
                        candidate: 0.0,
                    });
                }
                match side {
                    0 => nodes[index].baseline += branch.cost.iter().sum::<f64>(),
                    _ => nodes[index].candidate += levelled(branch.cost),
                }
                index
            }));
        }
    }
    CallTree { nodes }
}
