//! The functions and threads in which a profile's time goes, each with the advice that the evidence supports.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cyclometer::Cause;
use cyclometer_audit::advice::{Advice, Service, Spot, ThreadLoad, is_waiting};
use cyclometer_output::Json;
use cyclometer_profile::engine::profile::ThreadIndex;
use cyclometer_profile::engine::record::WeightUnit;
use cyclometer_profile::engine::view::text::{Layout, caveats, counted, fitted};
use cyclometer_profile::engine::view::{Cost, FunctionId, NamedProfile, Place, Sources, StackCounts, View};

use super::samples::{Samples, measures_work};
use super::{Block, Section, remark};
use crate::report::SymbolArgs;

const LEAST_LISTED_SHARE: f64 = 0.02;
const MOST_FUNCTIONS: usize = 10;
/// A caller with this much of a function's cost tells what the function is used for.
const MAIN_CALLER_SHARE: f64 = 0.8;
const HOT_LINE_SHARE: f64 = 0.2;
/// Fewer samples than this leave a share uncertain by ten points.
const FEW_SAMPLES: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Function(FunctionId),
    Service(Service),
}

/// Where one subject's own cost lies.
#[derive(Default)]
struct Costs {
    all: Cost,
    functions: BTreeMap<FunctionId, Cost>,
    callers: BTreeMap<FunctionId, Cost>,
    lines: BTreeMap<Place, Cost>,
}

#[derive(Default)]
struct Sums {
    subjects: BTreeMap<Subject, Costs>,
    threads: BTreeMap<ThreadIndex, Cost>,
    running: Cost,
    waiting: Cost,
}

struct HotSpot {
    heading: String,
    details: Vec<(&'static str, String)>,
    json: Json,
    cost: Cost,
    advice: Vec<Advice>,
}

pub(super) fn section(samples: &Samples, symbols: &SymbolArgs) -> Section {
    let title = "Hot spots".to_owned();
    let Some(view) = View::new(&samples.named, samples.event) else {
        return Section { title, blocks: Vec::new(), json: Vec::new() };
    };
    let sums = Sums::of(&view);
    let mut subjects: Vec<&Costs> = sums.subjects.values().collect();
    subjects.sort_by_key(|costs| Reverse(costs.all));
    subjects.retain(|costs| costs.all.share_of(sums.running) >= LEAST_LISTED_SHARE);
    let mut sources = Sources::new(samples.named.built_at(samples.recorded_at));
    let functions = subjects.iter().filter_map(|costs| function(&view, costs, sums.running, &mut sources));
    // Whatever has advice is listed, however many are hotter.
    let functions =
        functions.enumerate().filter(|(rank, spot)| *rank < MOST_FUNCTIONS || !spot.advice.is_empty());
    let spots: Vec<HotSpot> = functions.map(|(_, spot)| spot).chain(threads(samples, &view, &sums)).collect();

    let mut blocks = vec![Block::Paragraph(introduction(samples, &view, &sums, spots.is_empty()))];
    let mut entries = Vec::new();
    for HotSpot { heading, mut details, json, cost, advice } in spots {
        let share = cost.share_of(sums.running);
        for advice in &advice {
            details.extend([("change", advice.change.to_owned()), ("evidence", advice.evidence.clone())]);
        }
        blocks.push(Block::Item {
            heading: format!("≈{:.1}% {heading}", share * 100.0),
            code: None,
            details,
        });
        let advice = advice.into_iter().map(|advice| {
            Json::object()
                .with("kind", advice.kind)
                .with("change", advice.change)
                .with("evidence", advice.evidence)
        });
        entries.push(
            json.with("share", share)
                .with("quality", "estimated")
                .with("samples", cost.samples)
                .with("advice", Json::list(advice)),
        );
    }
    let mut warnings = caveats(&view, &StackCounts::of(&view));
    if sums.waiting.samples > 0 && sums.running.samples < FEW_SAMPLES {
        let text = format!(
            "only {} of running threads, too few to trust the shares",
            counted(sums.running.samples, "sample")
        );
        warnings.push(
            cyclometer::Reason::new(Cause::Imprecise, text)
                .with_remedy("sample while the program works, or for longer"),
        );
    }
    warnings.extend(samples.named.problems.iter().take(symbols.most_problems()).cloned());
    blocks.extend(warnings.iter().map(|warning| remark("Warning".to_owned(), warning)));
    let profile = Json::object()
        .with("source", &*samples.source)
        .with("event", &*view.event.name)
        .with("samples", sums.running.samples)
        .with("waiting_samples", sums.waiting.samples)
        .with("names_core_kinds", samples.cores.are_named())
        .with("warnings", Json::list(warnings.iter().map(ToString::to_string)));
    Section { title, blocks, json: vec![("profile", profile), ("hot_spots", Json::List(entries))] }
}

fn introduction(samples: &Samples, view: &View<'_>, sums: &Sums, is_flat: bool) -> String {
    let event = if view.event.name == "samples" { String::new() } else { format!(" of {}", view.event.name) };
    let mut text = format!("{}{event}, from {}.", counted(sums.running.samples, "sample"), samples.source);
    if sums.waiting.samples > 0 {
        text += &format!(" Left out: {} of waiting threads.", counted(sums.waiting.samples, "sample"));
    }
    if is_flat {
        text += " No function has 2% of the running time.";
    } else if measures_work(view.event) {
        text += " Where no change is given, nothing in the profile supports one.";
    } else {
        text += " This event does not show where CPU time goes, so it supports no advice.";
    }
    if !samples.cores.are_named() {
        text += " The recording does not name kinds of core, so threads on efficiency cores cannot be told.";
    }
    text
}

fn module_path(named: &NamedProfile, function: FunctionId) -> Option<&str> {
    named.function(function).module.map(|module| named.module(module).path.as_str())
}

impl Sums {
    fn of(view: &View<'_>) -> Self {
        let (named, mut sums) = (view.named, Self::default());
        // A profile with weights is of running threads, in which a wait's own code is work like any other.
        let has_waits = view.event.unit == WeightUnit::Samples;
        let mut services = BTreeMap::new();
        let mut service = |id| {
            *services
                .entry(id)
                .or_insert_with(|| Service::of(&named.function(id).name, module_path(named, id)))
        };
        for tally in view.tallies() {
            let (cost, mut sites) = (Cost::from(tally), named.walk(tally.stack));
            let leaf = sites.next();
            if has_waits
                && leaf.is_some_and(|leaf| {
                    is_waiting(&named.function(leaf.function).name, module_path(named, leaf.function))
                })
            {
                sums.waiting += cost;
                continue;
            }
            sums.running += cost;
            *sums.threads.entry(tally.thread).or_default() += cost;
            let Some(leaf) = leaf else { continue };
            let subject = service(leaf.function).map_or(Subject::Function(leaf.function), Subject::Service);
            let caller = sites.find(|site| {
                !site.is_standard && site.function != leaf.function && service(site.function).is_none()
            });
            let costs = sums.subjects.entry(subject).or_default();
            costs.all += cost;
            *costs.functions.entry(leaf.function).or_default() += cost;
            if let Some(caller) = caller {
                *costs.callers.entry(caller.function).or_default() += cost;
            }
            // The line that matters is the user's, not one in the library that it called.
            let payer =
                if leaf.is_standard || matches!(subject, Subject::Service(_)) { caller } else { Some(leaf) };
            if let Some(payer) = payer.filter(|payer| payer.can_pay()) {
                *costs.lines.entry(payer.place).or_default() += cost;
            }
        }
        sums
    }
}

/// The costliest first, each with its share of `whole`.
fn ranked<K: Copy>(costs: &BTreeMap<K, Cost>, whole: Cost) -> Vec<(K, f64)> {
    let mut all: Vec<_> = costs.iter().collect();
    all.sort_by_key(|(_, cost)| Reverse(**cost));
    all.into_iter().map(|(key, cost)| (*key, cost.share_of(whole))).collect()
}

fn function(view: &View<'_>, costs: &Costs, running: Cost, sources: &mut Sources) -> Option<HotSpot> {
    let (named, layout) = (view.named, Layout::default());
    let name = |id: FunctionId| named.function(id).name.as_str();
    let (hottest, _) = *ranked(&costs.functions, costs.all).first()?;
    let caller = ranked(&costs.callers, costs.all).first().copied();
    let lines = ranked(&costs.lines, costs.all).into_iter().filter_map(|(place, share)| match place {
        Place::Line(file, line) => Some((named.file(file), line, share)),
        _ => None,
    });
    let lines: Vec<_> = lines.collect();
    let place = |file: &str, line: u32| format!("{}:{line}", layout.path(file));
    let hot_lines =
        lines.iter().filter(|(.., share)| *share >= HOT_LINE_SHARE).filter_map(|&(file, line, _)| {
            // In a file that has changed since, the line may be another.
            let source = sources.get(file).ok().filter(|source| !source.is_newer)?;
            Some((place(file, line), source.line(line)?.chars().take(200).collect()))
        });
    let spot = Spot {
        function: name(hottest),
        module: module_path(named, hottest),
        share: costs.all.share_of(running),
        samples: costs.all.samples,
        seconds: (view.event.unit == WeightUnit::Nanoseconds).then(|| costs.all.weight as f64 / 1e9),
        caller: caller.filter(|(_, share)| *share >= MAIN_CALLER_SHARE).map(|(id, _)| name(id)),
        lines: hot_lines.collect(),
    };
    let advice = if measures_work(view.event) { spot.advice() } else { Vec::new() };
    let line = lines.first();
    let mut heading = fitted(spot.function).into_owned();
    if costs.functions.len() > 1 {
        heading += &format!(" and {} of its kind", costs.functions.len() - 1);
    }
    let module = named.module_name(hottest);
    heading.extend(module.filter(|_| named.function(hottest).is_known).map(|module| format!(" in {module}")));
    heading.extend(line.map(|(file, line, _)| format!(", most at {}", place(file, *line))));
    let caller_line = caller.filter(|_| !advice.is_empty());
    let details =
        caller_line.map(|(id, share)| ("caller", format!("{} (≈{:.0}%)", fitted(name(id)), share * 100.0)));
    let json = Json::object()
        .with("function", spot.function)
        .with("module", module)
        .with("file", line.map(|line| line.0))
        .with("line", line.map(|line| line.1))
        .with("caller", caller.map(|(id, _)| name(id)))
        .with(
            "functions",
            Json::list(ranked(&costs.functions, costs.all).into_iter().map(|(id, _)| name(id))),
        );
    Some(HotSpot { heading, details: details.into_iter().collect(), json, cost: costs.all, advice })
}

/// The heavy ones that ran mostly on efficiency cores.
fn threads(samples: &Samples, view: &View<'_>, sums: &Sums) -> Vec<HotSpot> {
    let (slow, _) = samples.cores.on(samples.event, true);
    let (fast, fast_cores) = samples.cores.on(samples.event, false);
    let all_fast_samples = fast.values().sum();
    let slowed = ranked(&sums.threads, sums.running).into_iter().filter_map(|(thread, share)| {
        let task = view.named.task(thread);
        let slow_samples = *slow.get(&task)?;
        let all = slow_samples + fast.get(&task).unwrap_or(&0);
        let load =
            ThreadLoad { share, samples: all, slow_samples, all_fast_samples, fast_cores: fast_cores as u64 };
        let (name, advice) = (view.named.thread_name(thread), load.advice());
        let no_room = advice
            .is_none()
            .then(|| ("note", "the faster cores were full, so a QoS class would not help".to_owned()));
        (load.is_slowed() && measures_work(view.event)).then(|| HotSpot {
            heading: format!("thread {name}, mostly on efficiency cores"),
            details: no_room.into_iter().collect(),
            json: Json::object().with("thread", name).with("efficiency_core_samples", slow_samples),
            cost: sums.threads[&thread],
            advice: advice.into_iter().collect(),
        })
    });
    slowed.collect()
}
