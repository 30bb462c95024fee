//! The events of an Apple event table that was given as a file.

use cyclometer::kpep::{self, TableEvent};
use cyclometer_output::{Align, Json, Table};

use super::Pattern;
use super::subject::ranges;

pub(super) fn events<'a>(table: &'a kpep::Table, pattern: &Pattern) -> Vec<&'a TableEvent> {
    let is_wanted = |event: &&TableEvent| {
        let names: Vec<&str> = [event.name()].into_iter().chain(table.aliases(event)).collect();
        pattern.matches(&names, event.description().unwrap_or_default())
    };
    table.events().iter().filter(is_wanted).collect()
}

pub(super) fn text(table: &kpep::Table, events: &[&TableEvent]) -> String {
    let mut rows = Table::new(
        ["event", "config", "counters", "aliases", "description"].map(|header| (header, Align::Left)),
    );
    for event in events {
        rows.row([
            event.name().to_owned(),
            event.config().map_or("fixed".to_owned(), |config| format!("{config:#x}")),
            ranges(&event.counters().collect::<Vec<_>>()),
            table.aliases(event).collect::<Vec<_>>().join(", "),
            event.description().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "),
        ]);
    }
    rows.to_string()
}

pub(super) fn json(table: &kpep::Table, event: &TableEvent) -> Json {
    Json::object()
        .with("name", event.name())
        .with("kind", "system")
        .with("config", event.config())
        .with("counters", Json::list(event.counters()))
        .with("aliases", Json::list(table.aliases(event)))
        .with("description", event.description())
        .with("opens", None::<bool>)
}
