//! The flame graph and the annotated source of an HTML page, as the JSON that its script draws.
//!
//! `cyclometer-output`'s `page/script/types.d.ts` describes it as `Profile`.

mod calls;
mod excerpts;

use cyclometer_output::Json;

use self::calls::{Call, Frame};
use self::excerpts::{File, Line};
use super::flame::Kind;
use crate::diff::{CallTree, Cause, Difference, HotSpots, LineCost, Measure, SourceText};
use crate::record::WeightUnit;
use crate::view::text::{self, Layout};
use crate::view::{Charges, Cost, Grouping, Place, Sources, StackCounts, Subject, Tree, View};

/// For one event of a recording, with `tree` as the flame graph.
pub fn profile(view: &View<'_>, tree: &Tree, sources: &mut Sources) -> Json {
    let unit = match view.event.unit {
        _ if view.total.weight == 0 => "samples",
        WeightUnit::Nanoseconds => "ns",
        WeightUnit::Occurrences => "events",
        WeightUnit::Samples => "samples",
    };
    let stacks = StackCounts::of(view);
    let files = recorded_files(view, stacks.not_recorded < view.total.samples, sources);
    heading("", None, unit, view.is_exhaustive())
        .with("about", Json::list(text::heading(view, &stacks).lines()))
        .with("calls", calls::json(&recorded_calls(view, tree), false))
        .with("files", Json::List(files))
}

/// For the comparison of a benchmark or command of this `name`. Its costs are `per` iteration or run.
pub fn difference(name: &str, per: &str, difference: &Difference) -> Json {
    let Difference { measure, is_exact, baseline, candidate, causes, savings, lines, sources, .. } =
        difference;
    let causes: Vec<&Cause> = causes.iter().chain(savings).collect();
    heading(name, Some(per), unit(measure), *is_exact)
        .with("calls", calls::json(&matched_calls(&difference.calls), true))
        .with("files", matched_files(lines, sources, &causes, baseline.max(*candidate)))
}

/// For one version of a benchmark.
pub fn hot_spots(name: &str, per: &str, spots: &HotSpots) -> Json {
    heading(name, Some(per), unit(&spots.measure), spots.is_exact)
        .with("calls", calls::json(&matched_calls(&spots.calls), false))
        .with("files", matched_files(&spots.lines, &spots.sources, &[], spots.total))
}

fn heading(name: &str, per: Option<&str>, unit: &str, is_exact: bool) -> Json {
    Json::object().with("name", name).with("per", per).with("unit", unit).with("exact", is_exact)
}

fn unit(measure: &Measure) -> &str {
    match measure {
        Measure::Instructions => "instructions",
        Measure::Time => "ns",
        Measure::Events(name) => name,
        Measure::Samples => "samples",
    }
}

/// In the unit of the page.
fn amount(view: &View<'_>, cost: Cost) -> f64 {
    (if view.total.weight == 0 { cost.samples } else { cost.weight }) as f64
}

fn recorded_calls<'a>(view: &View<'a>, tree: &Tree) -> Vec<Call<'a>> {
    let named = view.named;
    let mut callers = Vec::new();
    let calls = tree.depth_first().enumerate().map(|(index, (id, depth))| {
        callers.truncate(depth);
        let parent = callers.last().copied().unwrap_or(0);
        callers.push(index);
        let subject = tree[id].subject;
        let frame = Frame {
            name: subject.name(named),
            is_function: subject.function().is_some(),
            kind: Kind::of(named, subject).meaning(),
            module: subject.function().and_then(|id| named.module_name(id)),
        };
        Call { frame, parent, baseline: 0.0, cost: amount(view, tree[id].total) }
    });
    calls.collect()
}

fn matched_calls(tree: &CallTree) -> Vec<Call<'static>> {
    let calls = tree.nodes.iter().map(|node| {
        let kind = if node.is_user { "your code" } else { "library" };
        let frame = Frame { name: node.name.clone(), is_function: true, kind, module: None };
        Call { frame, parent: node.parent.unwrap_or(0), baseline: node.baseline, cost: node.candidate }
    });
    calls.collect()
}

fn recorded_files(view: &View<'_>, has_totals: bool, sources: &mut Sources) -> Vec<Json> {
    let mut files = excerpts::Files::default();
    for row in view.rows(Grouping::Line) {
        if let Subject::Place(Place::Line(file, number)) = row.subject {
            let path = view.named.file(file);
            // A line that only calls, such as the C library's start of `main`, says nothing without its text.
            if view.share(row.own) < excerpts::NOTABLE_SHARE && sources.get(path).is_err() {
                continue;
            }
            let line = files.line(path, number);
            (line.cost, line.total) = (amount(view, row.own), has_totals.then(|| amount(view, row.total)));
        }
    }
    for charge in Charges::of(view).by_line() {
        if let Place::Line(file, number) = charge.place {
            files.line(view.named.file(file), number).via = text::main_route(view, &charge, None);
        }
    }
    let layout = Layout::default();
    let file_json = |file: File<'_>| {
        let source = sources.get(file.path);
        let text = |number| source.ok()?.line(number);
        file.json(layout.path(file.path), text::source_remark(source), text)
    };
    files.notable(amount(view, view.total)).into_iter().map(file_json).collect()
}

fn matched_files(lines: &[LineCost], sources: &[SourceText], causes: &[&Cause], whole: f64) -> Json {
    let mut files = excerpts::Files::default();
    for LineCost { file, line, baseline, candidate, is_edited } in lines {
        *files.line(file, *line) =
            Line { cost: *candidate, baseline: *baseline, is_edited: *is_edited, ..Line::default() };
    }
    for edit in causes.iter().filter_map(|cause| cause.edit.as_ref()) {
        files.line(&edit.file, edit.line).is_edited = true;
    }
    Json::list(files.notable(whole).iter().map(|file| {
        let source = sources.iter().find(|source| source.file == file.path);
        let remark = source.is_none().then(|| "the text that was built cannot be read".to_owned());
        let text = |number: u32| Some(source?.lines.get((number as usize).checked_sub(1)?)?.as_str());
        file.json(file.path, remark, text)
    }))
}
