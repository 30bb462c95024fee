//! Folded stacks hold only names and counts, and do not say what they count.

use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::export::{self, Measure};
use cyclometer_profile::engine::input;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{EventId, WeightUnit};
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::view::{Grouping, Inlined, NamedProfile, Tree};

use super::recording::Recording;

/// If even rare stacks have this count, the counts are sums of periods, as stackcollapse-perf.pl writes them.
const LEAST_PERIOD: u64 = 100_000;
/// Nobody compares a recording of fewer samples, so a guess that leaves fewer is too coarse.
const FEWEST_SAMPLES: u64 = 100;

pub(super) fn is_folded(profile: &Profile) -> bool {
    matches!(&profile.events[..], [event] if event.name == "samples" && event.unit == WeightUnit::Samples)
}

/// If either recording is folded stacks, makes the two comparable.
pub(super) fn level(recordings: &mut [Recording<'_>; 2]) -> anyhow::Result<()> {
    let are_folded = recordings.each_ref().map(|recording| is_folded(&recording.named.profile));
    let mut measure = Measure::Samples;
    for (recording, _) in recordings.iter_mut().zip(are_folded).filter(|(_, is_folded)| *is_folded) {
        if take_as_periods(recording) {
            measure = Measure::Weight;
        }
    }
    if let Some(side) = [0, 1].into_iter().find(|side| !are_folded[*side] && are_folded[1 - side]) {
        fold(&mut recordings[side], measure)?;
    }
    Ok(())
}

/// Periods that passed for samples would make every chance difference seem certain.
fn take_as_periods(recording: &mut Recording<'_>) -> bool {
    let tallies = &mut recording.named.profile.tallies;
    let Some(period) = period(tallies.iter().map(|tally| tally.weight).collect()) else { return false };
    tallies.iter_mut().for_each(|tally| tally.samples = (tally.weight / period).max(1));
    let text = "the counts look like sums of periods, so the noise is judged from a guess at the period";
    let reason =
        Reason::new(Cause::Imprecise, text).with_remedy("compare the recordings that they were made from");
    recording.warnings.push(reason);
    true
}

/// A rare stack has one sample, and a fixed period divides every count.
fn period(mut counts: Vec<u64>) -> Option<u64> {
    counts.sort_unstable();
    let rare = *counts.get(counts.len() / 4).filter(|count| **count >= LEAST_PERIOD)?;
    let divisor = counts.iter().copied().fold(0, common_divisor);
    let total = counts.iter().copied().fold(0, u64::saturating_add);
    Some(if divisor >= LEAST_PERIOD { divisor } else { rare }.min(total / FEWEST_SAMPLES))
}

fn common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { common_divisor(other, one % other) }
}

/// Lines and modules on one side alone would charge library code to different callers.
fn fold(recording: &mut Recording<'_>, measure: Measure) -> anyhow::Result<()> {
    let folded = |view| export::folded(&recording.named, &Tree::calls(&view, Grouping::Function), measure);
    let text: String = recording.views().map(folded).collect();
    if text.is_empty() {
        return Ok(());
    }
    let mut summer = Summer::new();
    input::folded::read(&mut text.as_bytes(), &mut summer)?;
    recording.named =
        NamedProfile::new(summer.finish(), Search::default(), Inlined::ChargedToCaller, &mut || ());
    recording.events = vec![EventId(0)];
    if measure == Measure::Weight {
        take_as_periods(recording);
    }
    let text = "it is compared by its functions' names alone, since the other is folded stacks";
    recording.warnings.push(Reason::new(Cause::Imprecise, text));
    Ok(())
}
