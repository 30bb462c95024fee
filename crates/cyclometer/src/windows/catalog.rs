//! What `list` and `plan` show of Windows.

use super::encoded::Encoder;
use super::plan::Plan;
use super::{WindowsSys, sources};
use crate::catalog::Placement;
use crate::table::Tables;
use crate::vocabulary::{Generic, meaning_on_windows, on_windows};
use crate::{Error, Request};

/// The profile sources, with those that are registered and await a restart.
pub(super) fn own_events(sys: &impl WindowsSys) -> Vec<(String, String)> {
    let tables = Tables::default();
    let encoder = Encoder::new(sys, &tables);
    let mut events = Vec::new();
    for source in sources::list(sys).unwrap_or_default() {
        if !encoder.registered().iter().any(|registered| registered.name.eq_ignore_ascii_case(&source.name)) {
            let meaning = meaning_on_windows(&source.name).map(|event| format!(" for {}", event.name()));
            events.push((source.name, format!("a profile source{}", meaning.unwrap_or_default())));
        }
    }
    events.extend(encoder.registered().iter().map(|source| {
        let encoding = source.config.map(|config| format!(" for r{config:x}"));
        (source.name.clone(), format!("a registered profile source{}", encoding.unwrap_or_default()))
    }));
    events
}

/// Windows does not say which counter it gives to a source.
pub(super) fn lay_out(sys: &impl WindowsSys, request: &Request) -> Result<Vec<(usize, Placement)>, Error> {
    let placed = Plan::new(sys, request)?.entries.into_iter().map(|entry| {
        let native = entry.source().map(|source| source.name.clone());
        let note = Generic::of(&entry.event.selector).and_then(|event| on_windows(event).note());
        let note = note.filter(|_| native.is_some()).map(String::from);
        (
            entry.pass,
            Placement { native, note, obstacle: entry.origin.err(), ..Placement::new(entry.event.label) },
        )
    });
    Ok(placed.collect())
}
