//! One of the two recordings.

use std::path::Path;

use cyclometer::Reason;
use cyclometer_output::{Json, printable};
use cyclometer_profile::engine::diff::{Measure, Project, Round, Side};
use cyclometer_profile::engine::input;
use cyclometer_profile::engine::kept::KeptBuilds;
use cyclometer_profile::engine::record::EventId;
use cyclometer_profile::engine::view::text::{caveats, counted};
use cyclometer_profile::engine::view::{Inlined, NamedProfile, StackCounts, View};

use crate::report::Loaded;

pub(super) struct Recording<'a> {
    path: &'a Path,
    pub(super) named: NamedProfile,
    /// They are added up.
    pub(super) events: Vec<EventId>,
    /// Each event's name and samples, as the file has them.
    sampled: Vec<(String, u64)>,
    pub(super) has_stacks: bool,
    pub(super) warnings: Vec<Reason>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(loaded: Loaded<'a>, events: Vec<EventId>, most_problems: usize) -> Self {
        let (path, named) = (loaded.path, loaded.named(Inlined::ChargedToCaller));
        let views = || events.iter().filter_map(|event| View::new(&named, *event));
        let sampled = views().map(|view| (view.event.name.clone(), view.total.samples)).collect();
        let has_stacks = views().any(|view| StackCounts::of(&view).not_recorded < view.total.samples);
        let caveats = views().take(1).flat_map(|view| caveats(&view, &StackCounts::of(&view)));
        // That remedy is a flag of `report`.
        let caveats = caveats.map(|caveat| match caveat.remedy() {
            Some(remedy) if remedy.contains("--pid") => {
                Reason::new(caveat.cause(), caveat.text().to_owned()).with_remedy("record the program alone")
            }
            _ => caveat,
        });
        let warnings = caveats.chain(named.problems.iter().take(most_problems).cloned()).collect();
        Self { path, named, events, sampled, has_stacks, warnings }
    }

    pub(super) fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.events.iter().filter_map(|event| View::new(&self.named, *event))
    }

    pub(super) fn side(&self, measure: &Measure) -> Side<'_> {
        let rounds = vec![Round { views: self.views().collect(), iterations: 1.0 }];
        let modules = self.named.modules_with_lines();
        let kept = KeptBuilds::of_user();
        let copies = modules.iter().filter_map(|module| kept.as_ref()?.source(module)).collect();
        let project =
            Project { root: None, copies, built_at: self.named.built_at(input::recorded_at(self.path)) };
        Side { rounds, measure: measure.clone(), is_exact: false, is_uneven: false, project }
    }

    pub(super) fn name(&self) -> String {
        if self.path.as_os_str() == "-" { "standard input".into() } else { self.path.display().to_string() }
    }

    pub(super) fn heading(&self, role: &str) -> String {
        let events = self.sampled.iter().map(|(event, samples)| match counted(*samples, "sample") {
            samples if event == "samples" => samples,
            samples => format!("{samples} of {event}"),
        });
        let line = format!("{role:<9}  {}: {}", self.name(), events.collect::<Vec<_>>().join(", "));
        format!("{}\n", printable(&line))
    }

    pub(super) fn json(&self) -> Json {
        let event =
            |(name, samples): &(String, u64)| Json::object().with("name", &**name).with("samples", *samples);
        Json::object()
            .with("path", &*self.path.to_string_lossy())
            .with("events", Json::list(self.sampled.iter().map(event)))
    }
}
