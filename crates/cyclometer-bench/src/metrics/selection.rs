//! From `--metrics`, `--topdown`, `--event` and `--syscalls` to the plans that count them.

use cyclometer::{Error, Metrics, Plan, Reading, Readings, Request};
use cyclometer_compare::TIME;
use cyclometer_output::matches_wildcards;

use super::catalog::{self, CATALOG, Metric, Origin, Presence};
use super::renamed;
use crate::allocator::{self, Allocated};
use crate::counting;
use crate::options::{Options, UsageError};

const SYSCALL_EVENT: &str = "syscalls:sys_enter_";

/// The chosen metrics. Nothing is opened for the others.
pub(crate) struct Selection {
    metrics: Vec<(&'static Metric, Presence)>,
    /// The events behind the catalog's metrics.
    pub(crate) catalog_plan: Option<Plan>,
    /// The library's metrics: top-down shares, the vendor's, and formulas.
    pub(crate) formulas: Metrics,
    /// Their events, then events by name, in a plan of their own so that they cannot displace the others.
    pub(crate) named_plan: Option<Plan>,
    /// Those of them whose names do not tell their source.
    native: Vec<String>,
    pub(crate) has_allocator: bool,
    /// Selectors that match nothing, though they may yet match a declared metric, each with the
    /// library's objection.
    unmatched: Vec<(String, Error)>,
    pub(crate) warnings: Vec<String>,
}

impl Selection {
    /// For workloads, `instructions` can only be an event, since nothing runs twice.
    #[inline(never)]
    pub(crate) fn new(options: &Options, for_workloads: bool) -> Result<Self, UsageError> {
        let mut warnings = Vec::new();
        let mut named = options.events.clone();

        let (known, others): (Vec<&str>, Vec<&str>) =
            options.deciding_counters().partition(|name| catalog::find(name).is_some());
        let mut wanted = Vec::from_iter(options.top_down());
        // Any other name may be that of a declared metric.
        for name in others {
            let name = [name.to_owned()];
            if counting::plan(&name).is_ok() {
                named.extend(name);
            } else if objection(&name[0]).is_none() {
                wanted.extend(name);
            }
        }
        for name in &options.syscalls {
            let event = [format!("{SYSCALL_EVENT}{name}")];
            match counting::plan(&event) {
                Ok(_) => named.extend(event),
                Err(_) => warnings.push(format!("this system has no system call named {name:?}")),
            }
        }
        let mut selectors =
            if options.metrics.is_empty() { vec!["default".into()] } else { options.metrics.clone() };
        selectors.extend(known.into_iter().map(String::from));
        let mut unmatched = Vec::new();
        for selector in &selectors {
            let is_own = |name: &str| name == TIME || catalog::find(name).is_some();
            match selector.split_once('=') {
                Some((name, _)) if is_own(name.trim_ascii()) => {
                    return Err(UsageError(format!(
                        "{selector:?} needs a name that the harness does not use"
                    )));
                }
                Some(_) => wanted.push(selector.clone()),
                None if selector == "default"
                    || CATALOG.iter().any(|metric| selects(selector, metric.name)) => {}
                None => match objection(selector) {
                    Some(error) => unmatched.push((selector.clone(), error)),
                    None => wanted.push(selector.clone()),
                },
            }
        }
        let formulas = Metrics::new(&wanted, &Request::new(&named)?)?;
        let mut named_plan = None;
        if formulas.input_count() + named.len() > 0 {
            let plan = named_plan.insert(counting::plan_request(formulas.request())?);
            for reading in counting::probe(plan)?.iter().skip(formulas.input_count()) {
                selectors.extend(catalog::find(reading.name()).map(|metric| metric.name.to_owned()));
            }
        }
        if !options.syscalls.is_empty() {
            selectors.push(catalog::SYSCALLS.to_owned());
        }

        let has_allocator = allocator::is_installed();
        let metrics = choose(&selectors, has_allocator, for_workloads);
        let mut events: Vec<String> = Vec::new();
        for (metric, _) in &metrics {
            let own = (for_workloads && metric.origin == Origin::Ladder).then_some(metric.name);
            for event in metric.events().into_iter().chain(own) {
                if !events.iter().any(|known| known == event) {
                    events.push(event.to_owned());
                }
            }
        }
        Ok(Self {
            metrics,
            catalog_plan: if events.is_empty() { None } else { Some(counting::plan(&events)?) },
            formulas,
            named_plan,
            native: Request::new(&named).map(|request| request.native_names()).unwrap_or_default(),
            has_allocator,
            unmatched,
            warnings,
        })
    }

    pub(crate) fn includes(&self, name: &str) -> bool {
        self.metrics.iter().any(|(metric, _)| metric.name == name)
    }

    pub(crate) fn is_column(&self, name: &str) -> bool {
        !self.metrics.iter().any(|(metric, presence)| metric.name == name && *presence == Presence::Recorded)
    }

    pub(crate) fn counts_allocations(&self) -> bool {
        self.has_allocator && self.metrics.iter().any(|(metric, _)| metric.needs_allocator())
    }

    /// The chosen metrics in the catalog's order, then the library's, then the events that were named.
    pub(crate) fn readings(
        &self,
        catalog_events: &Readings,
        named_events: &Readings,
        allocated: Option<Allocated>,
        calls: u64,
    ) -> Vec<Reading> {
        let mut readings: Vec<Reading> =
            self.metrics.iter().map(|(metric, _)| metric.read(catalog_events, allocated, calls)).collect();
        let values = self.formulas.evaluate(named_events);
        for event in values.iter().chain(named_events.iter().skip(self.formulas.input_count())) {
            let reading = match event.name().strip_prefix(SYSCALL_EVENT) {
                Some(call) => renamed(event, &format!("syscalls.{call}")),
                None if self.native.iter().any(|name| name == event.name()) => {
                    renamed(event, &format!("{}.{}", event.source(), event.name()))
                }
                None => event.clone(),
            };
            if !readings.iter().any(|known| known.name() == reading.name()) {
                readings.push(reading);
            }
        }
        readings
    }

    /// The selectors that match no metric, given the names of those that cases declared.
    pub(crate) fn strays(&self, declared: &[&str]) -> impl Iterator<Item = &(String, Error)> {
        self.unmatched
            .iter()
            .filter(move |(selector, _)| !declared.iter().any(|name| selects(selector, name)))
    }
}

/// Why the library has no metric or group of this name.
fn objection(name: &str) -> Option<Error> {
    // With the types that `Selection::new` passes, so that neither function is compiled twice.
    let (events, wanted) = (&Vec::<String>::new(), &vec![name.to_owned()]);
    Request::new(events).and_then(|request| Metrics::new(wanted, &request)).err()
}

fn choose(
    selectors: &[String],
    has_allocator: bool,
    for_workloads: bool,
) -> Vec<(&'static Metric, Presence)> {
    let has_defaults = selectors.iter().any(|selector| selector == "default");
    let presence = |metric: &Metric| match metric.presence {
        _ if selectors.iter().any(|selector| selects(selector, metric.name)) => Presence::Column,
        // Counting allocations would slow the very run that a workload times.
        _ if !has_defaults || (metric.needs_allocator() && (for_workloads || !has_allocator)) => {
            Presence::Absent
        }
        Presence::WorkloadColumn if !for_workloads => Presence::Absent,
        usual => usual,
    };
    let all = CATALOG.iter().map(|metric| (metric, presence(metric)));
    all.filter(|(_, presence)| *presence != Presence::Absent).collect()
}

/// Whether `selector` is `all`, or a pattern with `*` and `?` that covers all of `name`.
fn selects(selector: &str, name: &str) -> bool {
    selector == "all" || matches_wildcards(selector, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(selectors: &[&str], has_allocator: bool) -> Vec<&'static str> {
        let selectors: Vec<String> = selectors.iter().map(|text| text.to_string()).collect();
        let chosen = choose(&selectors, has_allocator, false).into_iter();
        chosen.filter(|(_, presence)| *presence == Presence::Column).map(|(metric, _)| metric.name).collect()
    }

    #[test]
    fn the_default_columns_are_fixed_and_start_with_instructions() {
        let usual = ["instructions", "cycles", "ipc", "branch-miss-rate", "cache-miss-rate", "page-faults"];
        assert_eq!(columns(&["default"], false), usual);
        assert_eq!(columns(&["default"], true)[6..], ["allocations", "allocated-bytes"]);
    }

    #[test]
    fn lists_and_globs_select() {
        assert_eq!(columns(&["m????-faults", "ipc"], true), ["ipc", "minor-faults", "major-faults"]);
        assert_eq!(columns(&["disk*bytes", "cycle"], true), ["disk-read-bytes", "disk-write-bytes"]);
        assert_eq!(columns(&["all"], false).len(), CATALOG.len());
    }
}
