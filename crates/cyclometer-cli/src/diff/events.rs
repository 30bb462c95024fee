//! Which events of two recordings can be set against each other.

use anyhow::Context;
use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::diff::Measure;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{Event, EventId};
use cyclometer_profile::engine::sum::OFF_CPU;
use cyclometer_profile::engine::view::event_totals;

use super::folded::is_folded;
use crate::report::Loaded;

/// The letters of perf's modifiers, as in `cycles:ppu`.
const MODIFIERS: &str = "ukhpPGHSDIWeb";

pub(super) struct Choice {
    /// For each side, those to add up.
    pub(super) events: [Vec<EventId>; 2],
    pub(super) measure: Measure,
    pub(super) warning: Option<Reason>,
}

pub(super) fn choose(loaded: &[Loaded<'_>; 2], wanted: Option<&str>) -> anyhow::Result<Choice> {
    let profiles = loaded.each_ref().map(|loaded| &loaded.profile);
    let event = |side: usize, id: EventId| &profiles[side].events[id.0 as usize];
    let asked = |side: usize| match wanted {
        // Folded stacks do not say which event they are of.
        Some(_) if !is_folded(profiles[side]) || is_folded(profiles[1 - side]) => {
            loaded[side].event(wanted).with_context(|| loaded[side].path.display().to_string())
        }
        _ => loaded[side].event(None),
    };
    let first = [asked(0)?, asked(1)?];
    // A wait cannot be told from a wait for a CPU without the time on it.
    let has_waits = wanted.is_none() || event(0, first[0]).name == OFF_CPU;
    let offers = [0, 1].map(|side| {
        let others = sampled(profiles[side]).filter(|id| match wanted {
            None => true,
            Some(_) => has_waits && Measure::of(event(side, *id)) == Measure::Time,
        });
        let mut offers: Vec<EventId> = [first[side]].into_iter().chain(others).collect();
        offers.sort_by_key(|id| event(side, *id).name == OFF_CPU);
        offers
    });
    let mut pairs = offers[0].iter().flat_map(|old| offers[1].iter().map(move |new| [*old, *new]));
    let has_folded = profiles.into_iter().any(is_folded);
    let Some(pair) = pairs.find(|[old, new]| has_folded || are_alike(event(0, *old), event(1, *new))) else {
        let [old, new] = [0, 1].map(|side| {
            let mut names: Vec<_> = offers[side].iter().map(|id| &*event(side, *id).name).collect();
            names.dedup();
            format!("{} has {}", loaded[side].path.display(), names.join(", "))
        });
        anyhow::bail!("the recordings have no event in common: {old}, and {new}");
    };
    let [old, new] = [0, 1].map(|side| event(side, pair[side]));
    let measure = if has_folded { Measure::Samples } else { Measure::of(new) };
    let waits = |side: usize| sampled(profiles[side]).find(|id| event(side, *id).name == OFF_CPU);
    let has_waits = has_waits && measure == Measure::Time && waits(0).and(waits(1)).is_some();
    let events = [0, 1].map(|side| {
        let is_twin = |id: &EventId| wanted.is_none() && are_twins(event(side, *id), event(side, pair[side]));
        let more = sampled(profiles[side]).filter(is_twin).chain(waits(side).filter(|_| has_waits));
        [pair[side]].into_iter().chain(more.filter(|id| *id != pair[side])).collect()
    });
    let is_doubtful = !has_folded && parts(&old.name) != parts(&new.name);
    let warning = is_doubtful.then(|| {
        Reason::new(
            Cause::Imprecise,
            format!("{} is set against {}, which may see other code", old.name, new.name),
        )
        .with_remedy("record both with the same -e, as the same user")
    });
    Ok(Choice { events, measure, warning })
}

fn sampled(profile: &Profile) -> impl Iterator<Item = EventId> {
    let totals = event_totals(profile).into_iter().enumerate();
    totals.filter(|(_, total)| total.samples > 0).map(|(index, _)| EventId(index as u32))
}

/// The name without its PMU, terms and modifiers; and whether it leaves out the kernel, and the user's code.
fn parts(name: &str) -> (&str, [bool; 2]) {
    let is_modifiers = |text: &str| text.chars().all(|letter| MODIFIERS.contains(letter));
    let name = name.trim_end_matches('/');
    let split = name.rsplit_once([':', '/']).filter(|(_, last)| is_modifiers(last));
    let (name, modifiers) = split.unwrap_or((name, ""));
    let stem = match name.split_once('/') {
        Some((pmu, terms)) if is_core(pmu) => terms,
        Some((event, terms)) if terms.contains("freq=") || terms.contains("period=") => event,
        _ => name,
    };
    let [user, kernel] = ['u', 'k'].map(|letter| modifiers.contains(letter));
    (stem, [user && !kernel, kernel && !user])
}

fn is_core(pmu: &str) -> bool {
    pmu == "cpu" || ["cpu_", "armv", "apple_"].iter().any(|start| pmu.starts_with(start))
}

/// A hybrid CPU has an event once for each kind of core.
fn are_twins(one: &Event, other: &Event) -> bool {
    let pmus =
        [one, other].map(|event| event.name.split_once('/').map(|(pmu, _)| pmu).filter(|pmu| is_core(pmu)));
    matches!(pmus, [Some(own), Some(others)] if own != others) && parts(&one.name) == parts(&other.name)
}

/// Every clock measures time on a CPU, whatever it is called.
fn are_alike(old: &Event, new: &Event) -> bool {
    match (Measure::of(old), Measure::of(new)) {
        (Measure::Time, Measure::Time) => (old.name == OFF_CPU) == (new.name == OFF_CPU),
        _ => old.unit == new.unit && parts(&old.name).0 == parts(&new.name).0,
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_profile::engine::record::WeightUnit;

    use super::*;

    #[test]
    fn only_one_event_on_different_kinds_of_core_is_added_up() {
        for (names, expected) in [
            (["cpu_core/cycles/u", "cpu_atom/cycles/u"], true),
            (["armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"], true),
            (["cpu_core/cycles/", "cpu_atom/instructions/"], false),
            (["cpu_core/cycles/u", "cpu_atom/cycles/k"], false),
            (["cpu/cycles/", "cpu/cycles/"], false),
            (["cycles/period=1000/", "page-faults/period=1000/"], false),
        ] {
            let [one, other] = names.map(|name| Event { name: name.into(), unit: WeightUnit::Occurrences });
            assert_eq!(are_twins(&one, &other), expected, "{names:?}");
        }
    }

    #[test]
    fn an_event_is_known_by_its_name_alone() {
        for (name, stem, is_user_only) in [
            ("cycles:ppu", "cycles", true),
            ("cpu_core/cycles/u", "cycles", true),
            ("cpu_atom/cycles:Pu/", "cycles", true),
            ("cpu_atom/cycles/", "cycles", false),
            ("page-faults/period=1/uk", "page-faults", false),
            ("sched:sched_switch", "sched:sched_switch", false),
        ] {
            assert_eq!(parts(name), (stem, [is_user_only, false]), "{name}");
        }
    }
}
