//! Results as text and as JSON. `schema/regions.schema.json` describes the latter.

use cyclometer::Host;
use cyclometer_output::{Align, Json, Notes, Table, document, printable, value_json};

use crate::results::{Entry, Region, Results};

pub(crate) fn json(results: &Results) -> String {
    let values = |entries: &[Entry]| Json::list(entries.iter().map(|entry| value_json(&entry.reading)));
    let region = |region: &Region| {
        Json::object()
            .with("name", &*region.name.to_string_lossy())
            .with("calls", region.calls)
            .with("threads", region.threads)
            .with("readings", values(&region.readings))
            .with("derived", values(&region.derived))
    };
    let document = document(&Host::current())
        .with("regions", Json::list(results.regions.iter().map(region)))
        .with("warnings", Json::list(results.warning.as_deref()));
    format!("{document}\n")
}

pub(crate) fn text(results: &Results) -> String {
    let mut notes = Notes::default();
    let mut blocks: Vec<String> = results.regions.iter().map(|region| block(region, &mut notes)).collect();
    if blocks.is_empty() {
        blocks.push("no region was counted\n".to_owned());
    }
    blocks.extend((!notes.is_empty()).then(|| notes.to_string()));
    blocks.extend(results.warning.iter().map(|warning| format!("warning: {warning}\n")));
    blocks.join("\n")
}

fn block(region: &Region, notes: &mut Notes) -> String {
    let columns =
        [("value", Align::Decimal), ("event", Align::Left), ("scope", Align::Left), ("", Align::Left)];
    let mut table = Table::new(columns);
    // A ratio that lacks an input would only repeat that input's note.
    let ratios = region.derived.iter().filter(|ratio| ratio.reading.value().amount().is_some());
    for Entry { reading, .. } in region.readings.iter().chain(ratios) {
        let is_counted = reading.value().amount().is_some();
        let mut marks = Vec::from_iter(reading.value().reason().map(|reason| notes.reason(reason)));
        marks.extend(reading.note().filter(|_| is_counted).map(|note| notes.remark(note)));
        let scope = if is_counted { reading.scope().to_string() } else { String::new() };
        table.row([reading.to_string(), reading.name().to_owned(), scope, marks.join(" ")]);
    }
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let name = region.name.to_string_lossy();
    format!(
        "{}: {} on {}\n{table}",
        printable(&name),
        counted(region.calls, "call"),
        counted(region.threads, "thread")
    )
}
