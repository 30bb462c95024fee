//! `cyclometer list`: the events and metrics that have names, and whether each opens.

mod kpep;
pub(crate) mod subject;
mod text;

use cyclometer::catalog::{Listed, ListedMetric, MetricGroup, Opens};
use cyclometer_output::{Json, matches_wildcards, reason_fields};

use crate::exit::Exit;
use subject::{Events, encoding_json};

const EXAMPLES: &str = "\
Examples:
  cyclometer list branch
  cyclometer list 'mem_load_*.l?_miss'
  cyclometer list metric
  cyclometer list --cpu AuthenticAMD-25-61-2 --tables linux/tools/perf/pmu-events l2
  cyclometer list --kpep as4.plist --json -";

/// List events and metrics, and whether each event opens here
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show only what has this in its name or description, in any case; with * or ?, it must match a
    /// whole name. A kind shows all of that kind: hardware, cache, software, system, core, uncore,
    /// libpfm4, tracepoint, metric or metricgroup
    pattern: Option<String>,

    #[command(flatten)]
    options: subject::Options,
}

/// In lower case. The empty one matches everything.
struct Pattern(String);

impl Pattern {
    fn matches(&self, names: &[&str], description: &str) -> bool {
        if self.0.contains(['*', '?']) {
            names.iter().any(|name| matches_wildcards(&self.0, &name.to_lowercase()))
        } else {
            self.0.is_empty()
                || names.iter().chain([&description]).any(|text| text.to_lowercase().contains(&self.0))
        }
    }

    /// The kind that it names, which it then stands for. `cache` is a word to search for as well.
    fn kind(&self) -> Option<&'static str> {
        let kinds = text::KINDS.iter().map(|(_, word, _)| *word).chain(["metric", "metricgroup"]);
        kinds.into_iter().find(|word| *word == self.0)
    }

    fn admits(&self, kind: &str, names: &[&str], description: &str) -> bool {
        match self.kind() {
            Some(wanted) if wanted == kind => true,
            Some("cache") | None => self.matches(names, description),
            Some(_) => false,
        }
    }

    fn admits_event(&self, entry: &Listed) -> bool {
        let name = entry.event.name.as_str();
        // `msr/tsc/` also goes by `tsc`.
        let others = entry.aliases.iter().map(String::as_str).chain(name.split('/').nth(1));
        self.admits(
            text::word(entry.kind),
            &[name].into_iter().chain(others).collect::<Vec<_>>(),
            &entry.summary,
        )
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let subject = args.options.subject()?;
    let given = args.pattern.as_deref().unwrap_or_default();
    let pattern = Pattern(given.to_lowercase());
    let report = |body: String| {
        subject.report(&if body.is_empty() { format!("No event matches {given:?}.\n") } else { body })
    };
    let catalog = match &subject.events {
        Events::Catalog(catalog) => catalog,
        Events::Kpep(table) => {
            let events = kpep::events(table, &pattern);
            let fill = |json: Json| {
                json.with("events", Json::list(events.iter().map(|event| kpep::json(table, event))))
            };
            return args.options.write(&subject, &report(kpep::text(table, &events)), fill);
        }
    };
    let events = catalog.list(&|entry| pattern.admits_event(entry), !given.is_empty());
    let (mut metrics, mut groups) = catalog.metrics();
    metrics.retain(|metric| {
        pattern.admits("metric", &[&metric.name], &metric.summary)
            || metric.groups.iter().any(|group| group.eq_ignore_ascii_case(given))
    });
    groups.retain(|group| pattern.admits("metricgroup", &[&group.name], &group.description));
    let style = text::Style::for_output(given.is_empty());
    let body = text::render(&events, &metrics, &groups, style);
    args.options.write(&subject, &report(body), |json| {
        json.with("events", Json::list(events.iter().map(event_json)))
            .with("metrics", Json::list(metrics.iter().map(metric_json)))
            .with("metric_groups", Json::list(groups.iter().map(group_json)))
    })
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn event_json(entry: &Listed) -> Json {
    let (opens, reason) = match &entry.opens {
        Opens::Yes => (Some(true), None),
        Opens::No(reason) => (Some(false), Some(reason)),
        Opens::Untried => (None, None),
    };
    let json = encoding_json(&entry.event)
        .with("kind", text::word(entry.kind))
        .with("aliases", Json::list(entry.aliases.clone()))
        .with("description", unless_empty(&entry.summary))
        .with("details", unless_empty(&entry.details))
        .with("deprecated", entry.is_deprecated)
        .with("opens", opens);
    reason_fields(json, reason)
}

fn metric_json(metric: &ListedMetric) -> Json {
    Json::object()
        .with("name", metric.name.as_str())
        .with("pmu", metric.pmu.as_deref())
        .with("groups", Json::list(metric.groups.clone()))
        .with("description", unless_empty(&metric.summary))
        .with("formula", unless_empty(&metric.formula))
}

fn group_json(group: &MetricGroup) -> Json {
    Json::object()
        .with("name", group.name.as_str())
        .with("description", unless_empty(&group.description))
        .with("metrics", Json::list(group.metrics.clone()))
}
