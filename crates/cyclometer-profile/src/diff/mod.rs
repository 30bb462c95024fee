//! Which lines a change in cost is due to.
//!
//! Costs are absolute, per iteration. A share would fall on every other line when one line gets dearer.
//!
//! ```text
//! rounds ─levels─► user's lines ─ledger─► bills ─matching─► accounts ─groups, noise, netting─► findings ─describe─► causes
//!                                    source text ─edits─┘└─pattern
//! ```

mod describe;
mod edits;
mod files;
mod groups;
mod json;
mod ledger;
mod levels;
mod matching;
mod names;
mod nearby;
mod netting;
mod noise;
mod outcome;
mod outline;
mod path;
mod pattern;
mod series;
mod side;
mod text;

use files::Twins;
pub(crate) use files::users_file;
use groups::Groups;
use ledger::Ledger;
use matching::Matching;
use netting::{Finding, Netting};
use noise::{Noise, Sum};
pub use outcome::{
    Call, CallNode, CallTree, Cause, Difference, Edit, HotSpots, Interval, LineCost, Parts, SourceText,
};
pub use side::{Measure, Project, Round, Side};

/// A cause is at least this share of the baseline, if it was counted, and if it was sampled.
const LEAST_COUNTED: f64 = 0.005;
const LEAST_SAMPLED: f64 = 0.01;
/// It is also this share of the whole change.
const LEAST_OF_CHANGE: f64 = 0.02;
/// If the shares that have no symbols differ by more, one side's functions are hidden in the other.
const MOST_NAMELESS_GAP: f64 = 0.5;
/// Unless they could hide only this share of it, as the start-up of a brief program does.
const MOST_HIDDEN: f64 = 0.1;
/// A smaller drift gets no note.
const NOTABLE_DRIFT: f64 = 0.02;
/// A hot spot is at least this share of the total.
const LEAST_HOT: f64 = 0.01;

/// `timed` is the change in time per iteration, as fractions, if a timing of its own has found it. It tells how
/// much of the samples' change is the machine's.
pub fn compare(baseline: &Side<'_>, candidate: &Side<'_>, timed: Option<Interval>) -> Difference {
    let (mut before, mut after) = (Ledger::of(baseline), Ledger::of(candidate));
    let twins = Twins::of([&mut before.catalogue.files, &mut after.catalogue.files]);
    let matching = Matching::new([&before, &after], &twins);
    let groups = Groups::of(&matching);
    let (measure, is_counted) = (candidate.measure.clone(), baseline.is_exact && candidate.is_exact);
    let noise = if is_counted { Noise::STEADY } else { Noise::of(&matching, &groups, &measure, timed) };
    let obstacle = obstacle([baseline, candidate], [&before, &after]);
    let search = |noise: Noise| {
        let levelled = noise.levelled(after.running.mean(), false) + after.waiting.mean() - before.total();
        let least = if is_counted { LEAST_COUNTED } else { LEAST_SAMPLED } * before.total();
        let least = least.max(LEAST_OF_CHANGE * levelled.abs());
        let netting = Netting { accounts: &matching.accounts, noise, least };
        let findings = if obstacle.is_none() { netting.findings(&groups) } else { Vec::new() };
        (findings, noise, levelled, least)
    };
    let mut outcome = search(noise);
    if outcome.0.is_empty() && !is_counted && timed.is_none() {
        let second = Noise::without_edited_bulk(&matching, &groups, &measure).map(search);
        outcome = second.filter(|(findings, ..)| !findings.is_empty()).unwrap_or(outcome);
    }
    let (findings, noise, levelled, least) = outcome;
    let found: f64 = findings.iter().map(|finding| finding.change.value).sum();
    let is_uneven = baseline.is_uneven || candidate.is_uneven;
    let causes =
        findings.iter().map(|finding| describe::cause(&matching, &noise, finding, before.total(), is_uneven));
    let (causes, savings): (Vec<Cause>, Vec<Cause>) = causes.partition(|cause| cause.absolute.value > 0.0);

    let mut notes: Vec<String> = obstacle.into_iter().collect();
    if notes.is_empty() && (noise.drift - 1.0).abs() >= NOTABLE_DRIFT {
        let drift = text::percent(noise.drift - 1.0);
        notes.push(if findings.is_empty() {
            format!("all lines changed alike, by {drift}, which cannot be told from a change in the machine's speed")
        } else {
            format!("all other lines changed alike, by {drift}; that is taken for the machine's speed, and left out")
        });
    }
    if noise.is_assumed {
        notes.push(
            "this edited function is nearly all of the program, so nothing else shows the machine's speed; \
             any change in that is part of these figures, and not of their margins"
                .into(),
        );
    }
    if !causes.is_empty()
        && matching.edits.compared.is_empty()
        && causes.iter().any(|cause| cause.line.is_some())
    {
        notes.push(
            "the two versions' source is not at hand, so lines were matched by their place and cost".into(),
        );
    }
    let change = noise.whole_change([&before, &after]);
    let is_repeatable = is_counted && change.variance == 0.0;
    let (lines, sources) = describe::annotated(&matching, &noise);
    Difference {
        measure,
        is_repeatable,
        is_exact: is_repeatable && !is_uneven,
        baseline: before.total(),
        candidate: after.total(),
        parts: [before.parts(), after.parts()],
        change: change.interval(),
        drift: noise.drift,
        accounted: (found / levelled > 0.0 && levelled.abs() >= least).then(|| found / levelled),
        causes,
        savings,
        notes,
        lines,
        sources,
        calls: describe::call_tree(&matching, &noise),
    }
}

/// Why no cause can be named.
fn obstacle(sides: [&Side<'_>; 2], ledgers: [&Ledger; 2]) -> Option<String> {
    let names = ["baseline", "candidate"];
    if sides[0].measure != sides[1].measure {
        let [old, new] = sides.map(|side| side.measure.name());
        return Some(format!("the baseline measures {old}, and the candidate {new}"));
    }
    if let Some(side) = ledgers.iter().position(|ledger| ledger.total() == 0.0) {
        return Some(format!("the {} has no samples", names[side]));
    }
    let shares = ledgers.map(Ledger::nameless_share);
    let side = usize::from(shares[1] > shares[0]);
    let could_hide = shares[side] * ledgers[side].total() / ledgers[1 - side].total();
    let is_hidden = shares[side] - shares[1 - side] > MOST_NAMELESS_GAP && could_hide > MOST_HIDDEN;
    is_hidden.then(|| {
        format!(
            "{:.0}% of the {} has no symbols, so its lines cannot be matched",
            shares[side] * 100.0,
            names[side]
        )
    })
}

/// Where one version's cost is.
pub fn hot_spots(side: &Side<'_>) -> HotSpots {
    let (nothing, ledger) = (Ledger::of(&Side { rounds: Vec::new(), ..side.clone() }), Ledger::of(side));
    let matching = Matching::new([&nothing, &ledger], &Twins::default());
    let noise = Noise::STEADY;
    let finding =
        |(index, account)| Finding { accounts: vec![index], change: noise.change(&Sum::of([account])) };
    let mut findings: Vec<Finding> = matching.accounts.iter().enumerate().map(finding).collect();
    findings.retain(|finding| finding.change.value > LEAST_HOT * ledger.total());
    findings.sort_by(|one, other| other.change.value.total_cmp(&one.change.value));
    let (lines, sources) = describe::annotated(&matching, &noise);
    HotSpots {
        measure: side.measure.clone(),
        is_exact: side.is_exact && !side.is_uneven && ledger.running.is_exact(),
        total: ledger.total(),
        spots: findings
            .iter()
            .map(|finding| describe::cause(&matching, &noise, finding, ledger.total(), side.is_uneven))
            .collect(),
        lines,
        sources,
        calls: describe::call_tree(&matching, &noise),
    }
}
