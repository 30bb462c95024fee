//! The metrics and groups that a machine has names for.

use std::collections::BTreeMap;

use super::cores::{Author, Core, NO_TOP_DOWN};
use super::families::SHARES;
use super::ratios::ratios;
use super::selection::{TOP_DOWN, top_down};
use crate::catalog::{ListedMetric, MetricGroup};
use crate::event::Names;
use crate::table::Metric;
use crate::{Metrics, Reason, Request};

impl Metrics {
    /// The metrics that are unavailable whatever is counted, each with the reason.
    #[doc(hidden)]
    pub fn gaps(&self) -> Vec<(String, Reason)> {
        self.metrics.iter().filter_map(|metric| Some((metric.label(), metric.formula.gap.clone()?))).collect()
    }
}

/// The built-in metrics, then the vendor's. One that is alike on every type of core comes once.
pub(crate) fn listed(names: &dyn Names, request: &Request) -> (Vec<ListedMetric>, Vec<MetricGroup>) {
    let cores = Core::all(names, request);
    let mut metrics: Vec<ListedMetric> = Vec::new();
    for (index, core) in cores.iter().enumerate() {
        for metric in of_core(core) {
            let is_alike = |own: &&mut ListedMetric| own.name == metric.name && own.formula == metric.formula;
            match metrics.iter_mut().filter(|_| index > 0).find(is_alike) {
                Some(own) if index + 1 == cores.len() => own.pmu = None,
                _ => {
                    metrics.push(ListedMetric { pmu: (cores.len() > 1).then(|| core.pmu.clone()), ..metric })
                }
            }
        }
    }
    let groups = groups_of(&metrics, &cores);
    (metrics, groups)
}

fn of_core(core: &Core<'_>) -> Vec<ListedMetric> {
    let first_level = top_down(core, 1).unwrap_or_default();
    let shares =
        SHARES.iter().map(|[name, _, summary]| (*name, format!("The share of {}", as_noun(summary))));
    let built_in = ratios().map(|ratio| (ratio.name, ratio.summary.to_owned())).chain(shares);
    let mut metrics: Vec<ListedMetric> = Vec::new();
    for (name, summary) in built_in {
        if let Ok(Some((Author::Family | Author::Ratio, metric))) = core.definition(name, Author::User)
            && metrics.iter().all(|own| own.name != name)
        {
            metrics.push(ListedMetric { summary, ..entry(&metric) });
        }
    }
    metrics.extend(core.vendors("", &|_| true).unwrap_or_default().iter().map(|(_, metric)| entry(metric)));
    for metric in &mut metrics {
        if first_level.iter().any(|(_, member)| member.name == metric.name) {
            metric.groups.push(TOP_DOWN.to_owned());
        }
    }
    metrics
}

/// "slots wait" becomes "slots that wait".
fn as_noun(clause: &str) -> String {
    clause.replacen(' ', " that ", 1)
}

fn entry(metric: &Metric<'_>) -> ListedMetric {
    ListedMetric {
        name: metric.name.to_owned(),
        pmu: None,
        groups: metric.groups.split(';').filter(|group| !group.is_empty()).map(String::from).collect(),
        summary: metric.summary.to_owned(),
        formula: if metric.expression == NO_TOP_DOWN { "" } else { metric.expression }.to_owned(),
    }
}

fn groups_of(metrics: &[ListedMetric], cores: &[Core<'_>]) -> Vec<MetricGroup> {
    let mut groups: BTreeMap<String, MetricGroup> = BTreeMap::new();
    for metric in metrics {
        for name in &metric.groups {
            let new = || MetricGroup { name: name.clone(), ..MetricGroup::default() };
            let group = groups.entry(name.to_ascii_lowercase()).or_insert_with(new);
            if !group.metrics.contains(&metric.name) {
                group.metrics.push(metric.name.clone());
            }
        }
    }
    let vendors = cores.iter().filter_map(|core| core.table().ok()).flat_map(|table| table.groups());
    let own = (TOP_DOWN, "The first level of top-down analysis");
    for (name, description) in vendors.map(|group| (group.name, group.description)).chain([own]) {
        if let Some(group) = groups.get_mut(&name.to_ascii_lowercase()) {
            description.clone_into(&mut group.description);
        }
    }
    groups.into_values().collect()
}
