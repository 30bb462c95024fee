//! `cyclometer report`: where the cost is in a saved recording.

mod args;
mod branches;
mod json;
mod load;

use std::io::{IsTerminal, Write};

pub(crate) use args::Args;
use args::Format;
use cyclometer_output::{Destination, Page};
use cyclometer_profile::engine::export::{self, Measure};
use cyclometer_profile::engine::input;
use cyclometer_profile::engine::view::text::{self, Direction};
use cyclometer_profile::engine::view::{self, Sources, StackCounts, Subject, Tree, View};
pub(crate) use load::{Loaded, SymbolArgs, inlined, recordings_meant};

use crate::exit::Exit;

/// A flame graph's narrowest bar is about this share.
const LEAST_DRAWN_SHARE: f64 = 0.0002;
/// Of a tree of callers on a page, which can zoom.
const LEAST_ZOOMED_SHARE: f64 = 0.00005;
/// Folded sample counts that misplace more than this share of the event get a note.
const NOTABLE_SKEW: f64 = 0.05;

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.check()?;
    if args.branches {
        return branches::run(args);
    }
    let output = args.destination();
    let format = args.format();
    let is_on_terminal =
        output.as_ref().is_some_and(|output| output.is_stdout()) && std::io::stdout().is_terminal();
    anyhow::ensure!(
        !(format == Format::Pprof && is_on_terminal),
        "pprof's format is binary; name a file with -o"
    );

    let (named, event, processes) = load::load(args)?;
    let view =
        View::new(&named, event).ok_or_else(|| anyhow::anyhow!("the recording lacks its own event"))?;
    let view = view.narrowed_to(&processes);
    let stacks = StackCounts::of(&view);
    let mut remark = String::new();
    if let Some(output) = &output {
        output.write_bytes(&render(args, &view, &stacks, &mut remark)?)?;
    }
    if let Some(path) = &args.json {
        Destination::from(path).write(&format!("{}\n", json::report(&view, &stacks)))?;
    }
    if let Some(path) = &args.html {
        Destination::from(path).write(&html(args, &view, &stacks)?)?;
    }
    if format != Format::Text {
        let _ = std::io::stderr().write_all(text::page(&view, &stacks, &remark, &args.layout()).as_bytes());
    }
    Ok(Exit::SUCCESS)
}

/// `remark` gets what the document itself has no place for.
fn render(
    args: &Args,
    view: &View<'_>,
    stacks: &StackCounts,
    remark: &mut String,
) -> anyhow::Result<Vec<u8>> {
    let title = title(args);
    Ok(match args.format() {
        Format::Text => text::page(view, stacks, &body(args, view)?, &args.layout()).into(),
        Format::Folded => {
            let measure = if args.weights { Measure::Weight } else { Measure::Samples };
            let tree = tree(args, view, 0.0)?;
            if measure == Measure::Samples
                && args.callers.is_none()
                && export::skew_by_samples(&tree) > NOTABLE_SKEW
            {
                *remark =
                    "the counts are of samples, whose weights differ; --weights gives truer shares\n".into();
            }
            export::folded(view.named, &tree, measure).into()
        }
        Format::Svg => export::svg(view, &tree(args, view, LEAST_DRAWN_SHARE)?, &title).into(),
        Format::Pprof => export::pprof(view)?,
        Format::Firefox => export::firefox(view, &title)?.into(),
    })
}

fn sources(args: &Args, view: &View<'_>) -> Sources {
    Sources::new(view.named.built_at(input::recorded_at(args.path())))
}

fn title(args: &Args) -> String {
    let name = args.path().file_name().unwrap_or_default().to_string_lossy();
    if name == "-" { "standard input".into() } else { name.into() }
}

fn html(args: &Args, view: &View<'_>, stacks: &StackCounts) -> anyhow::Result<String> {
    let text = text::page(view, stacks, &body(args, view)?, &args.layout());
    let mut sources = sources(args, view);
    let profile = export::page::profile(view, &tree(args, view, LEAST_ZOOMED_SHARE)?, &mut sources);
    Ok(Page::new(&title(args), json::report(view, stacks), &text).profiles(vec![profile]).to_string())
}

fn body(args: &Args, view: &View<'_>) -> anyhow::Result<String> {
    let layout = args.layout();
    let mut sources = sources(args, view);
    Ok(if args.annotate {
        text::annotate(view, &layout, &mut sources)
    } else if args.tree || args.inverted || args.callers.is_some() {
        let direction = if args.tree { Direction::Callees } else { Direction::Callers };
        text::outline(view, &tree(args, view, layout.least_share)?, direction, &layout)
    } else {
        text::flat(view, args.grouping(), &layout, &mut sources)
    })
}

fn tree(args: &Args, view: &View<'_>, least_share: f64) -> anyhow::Result<Tree> {
    let calls = Tree::calls(view, args.grouping());
    let Some(wanted) = &args.callers else {
        return Ok(if args.inverted { view::inverted(&calls, least_share) } else { calls });
    };
    // The closest kind of match that finds anything, so that `parse` does not bring `parse_header` too.
    let last_part = format!("::{wanted}");
    let rules: [&dyn Fn(&str) -> bool; 3] =
        [&|name| name == wanted, &|name| name.ends_with(&last_part), &|name| name.contains(wanted)];
    for rule in rules {
        let is_callee =
            |subject| matches!(subject, Subject::Function(id) if rule(&view.named.function(id).name));
        let callers = view::callers(&calls, is_callee, least_share);
        if !callers[Tree::ROOT].children.is_empty() {
            return Ok(callers);
        }
    }
    let hint = if args.show_std { "" } else { "; inlined standard-library functions need --show-std" };
    anyhow::bail!("no sampled function has {wanted:?} in its name{hint}")
}
