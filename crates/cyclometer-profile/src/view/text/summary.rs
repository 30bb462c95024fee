//! What stands above and below every view: what was sampled, and how far to trust it.

use cyclometer::{Amount, Cause, Reason, Unit};
use cyclometer_output::{Notes, printable};
use rustc_hash::FxHashSet;

use super::{Layout, count, counted, estimate};
use crate::profile::{Profile, Tally};
use crate::record::WeightUnit;
use crate::view::{Cost, StackCounts, View, event_totals};

/// With fewer, a share can be off by more than ten points.
pub(crate) const FEW_SAMPLES: f64 = 100.0;
/// Fewer truncated stacks than this share move no total by much.
const NOTABLE_SHARE: f64 = 0.01;
const NOTABLE_IDLE_SHARE: f64 = 0.1;

/// The heading, `body`, and the notes.
pub fn page(view: &View<'_>, stacks: &StackCounts, body: &str, layout: &Layout) -> String {
    let mut notes = Notes::default();
    caveats(view, stacks).iter().for_each(|reason| _ = notes.reason(reason));
    list_problems(&mut notes, &view.named.problems, layout);
    let parts = [heading(view, stacks), body.to_owned(), notes.to_string()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Adds as many of the problems with symbols as the layout allows.
pub(crate) fn list_problems(notes: &mut Notes, problems: &[Reason], layout: &Layout) {
    problems.iter().take(layout.most_problems).for_each(|reason| _ = notes.reason(reason));
    if problems.len() > layout.most_problems {
        let more = counted((problems.len() - layout.most_problems) as u64, "more problem");
        notes.remark(&format!("{more} with the symbols of less busy modules; `report --verbose` lists all"));
    }
}

/// The event, its samples, the state of its stacks, and the other events.
pub fn heading(view: &View<'_>, stacks: &StackCounts) -> String {
    let mut text = counted(view.total.samples, "sample");
    if view.event.name != "samples" {
        text += &format!(" of {}", printable(&view.event.name));
    }
    let weight = Amount::Count(view.total.weight);
    match view.event.unit {
        _ if view.total.weight == 0 => {}
        WeightUnit::Nanoseconds => text += &format!(" (≈{})", Unit::Nanoseconds.show(weight)),
        WeightUnit::Occurrences => text += &format!(" (≈{} events)", Unit::Events.show(weight)),
        WeightUnit::Samples => {}
    }
    let threads = view.tallies().map(|tally| tally.thread).collect::<FxHashSet<_>>().len();
    if threads > 1 {
        text += &format!(" in {}", counted(threads as u64, "thread"));
    }
    if !view.processes.is_empty() {
        let processes: Vec<String> = view.processes.iter().map(ToString::to_string).collect();
        text += &format!(", of process {} only", processes.join(" and "));
    }
    if view.total.samples > 0 {
        if !view.is_exhaustive() {
            // The 95% interval of a share is widest at one half.
            let margin = (98.0 / view.effective_samples().sqrt()).clamp(0.1, 100.0);
            text += &format!("; shares are estimates, ±{margin:.1} points");
        }
        text += &format!("\nstacks: {}", stack_shares(view, stacks));
    }
    let profile = &view.named.profile;
    let others = profile.events.iter().zip(event_totals(profile)).enumerate();
    let others: Vec<String> = others
        .filter(|(index, (_, total))| *index != view.id().0 as usize && total.samples > 0)
        .map(|(_, (event, total))| format!("{} ({})", printable(&event.name), count(total.samples)))
        .collect();
    if !others.is_empty() {
        text += &format!("\nother events, for -e: {}", others.join(", "));
    }
    text + "\n"
}

fn stack_shares(view: &View<'_>, stacks: &StackCounts) -> String {
    if stacks.not_recorded == view.total.samples {
        return "none recorded, so 0% complete; `cyclometer record` takes them by default".to_owned();
    }
    let others = [
        (stacks.truncated(), "truncated"),
        (stacks.unknown, "cannot be told"),
        (stacks.not_recorded, "not recorded"),
    ];
    let parts =
        [(stacks.complete, "complete")].into_iter().chain(others.into_iter().filter(|(count, _)| *count > 0));
    let parts = parts.map(|(samples, state)| format!("{} {state}", percent(samples, view.total.samples)));
    parts.collect::<Vec<_>>().join(", ")
}

/// Only all is 100%, and only none is 0%.
fn percent(part: u64, whole: u64) -> String {
    match part {
        0 => "0%".to_owned(),
        _ if part >= whole => "100%".to_owned(),
        _ => format!("{:.1}%", (part as f64 / whole as f64 * 100.0).clamp(0.1, 99.9)),
    }
}

/// A recording's warning as a reason. A record holds one as it displays, and not its cause.
pub fn warning(cause: Cause, text: &str) -> Reason {
    match text.strip_suffix(')').and_then(|text| text.split_once(" (remedy: ")) {
        Some((text, remedy)) => Reason::new(cause, text).with_remedy(remedy),
        None => Reason::new(cause, text),
    }
}

/// What was lost or throttled. `slower` tells how to record less often.
fn gaps(profile: &Profile, slower: &str) -> impl Iterator<Item = Reason> {
    let lost = (profile.dropped > 0).then(|| {
        let text = format!(
            "{} lost while recording, so totals are too low and shares may be skewed",
            counted(profile.dropped, "record")
        );
        (text, format!("{slower}, or with a larger buffer with `record -m`"))
    });
    let throttled = (profile.throttled > 0).then(|| {
        let times = counted(profile.throttled, "time");
        (format!("the kernel throttled sampling {times}, so samples are missing"), slower.to_owned())
    });
    lost.into_iter()
        .chain(throttled)
        .map(|(text, remedy)| Reason::new(Cause::Imprecise, text).with_remedy(remedy))
}

/// The recording's own warnings, and its gaps.
pub(crate) fn losses(profile: &Profile, slower: &str) -> Vec<Reason> {
    profile.warnings.iter().map(|text| warning(Cause::Failed, text)).chain(gaps(profile, slower)).collect()
}

/// Whatever weakens the view, bar missing symbols.
pub fn caveats(view: &View<'_>, stacks: &StackCounts) -> Vec<Reason> {
    let profile = &view.named.profile;
    let mut caveats: Vec<Reason> = profile.warnings.iter().map(|text| warning(Cause::Failed, text)).collect();
    let samples = view.total.samples;
    if view.effective_samples().round() < FEW_SAMPLES && !view.is_exhaustive() {
        let text = match samples {
            0 => "there are no samples to show".to_owned(),
            _ if samples as f64 >= FEW_SAMPLES => {
                "too few samples carry most of the weight to trust the shares".into()
            }
            _ => format!("too few samples to trust the shares: {samples}"),
        };
        caveats.push(
            Reason::new(Cause::Imprecise, text)
                .with_remedy("record for longer, or more often with `record -F`"),
        );
    }
    caveats.extend(gaps(profile, "record less often with `record -F`"));
    let mut add =
        |text: String, remedy: &str| caveats.push(Reason::new(Cause::Imprecise, text).with_remedy(remedy));
    // Process 0 is what a CPU runs when it has nothing to do, on Linux and Windows. Formats with no ids use it too.
    let is_idle = |tally: &&Tally| {
        let thread = &profile.threads[tally.thread.0 as usize];
        let name = thread.name.as_deref().unwrap_or_default();
        thread.task.process.0 == 0 && (name.starts_with("swapper") || name.starts_with("Idle"))
    };
    let idle: Cost = view.tallies().filter(is_idle).map(Cost::from).sum();
    if view.processes.is_empty() && view.share(idle) >= NOTABLE_IDLE_SHARE {
        add(
            format!("{} is of idle CPUs", estimate(view, idle)),
            "choose a process with --pid; --sort thread lists them",
        );
    }
    let is_notable = |count: u64| count > 0 && count as f64 >= NOTABLE_SHARE * samples as f64;
    let of_stacks = |count: u64, what: &str| format!("{} of the stacks {what}", percent(count, samples));
    if is_notable(stacks.too_deep) {
        let text = of_stacks(
            stacks.too_deep,
            "were deeper than what was recorded, so outer callers' totals are too low",
        );
        add(
            text,
            "`record --call-graph dwarf,65528` copies the most; beyond that, build with frame pointers and use `record --call-graph fp`",
        );
    }
    if is_notable(stacks.broken) {
        let text = of_stacks(
            stacks.broken,
            "break off before their thread's start, so outer callers' totals are too low",
        );
        add(
            text,
            "if `record --call-graph dwarf` was not used, try it (Linux); or build with frame pointers (`-C force-frame-pointers=yes`, `-fno-omit-frame-pointer`)",
        );
    }
    caveats
}
