//! Sends each form of a trace to its destination, piece by piece.

use std::io::{self, Write};

use cyclometer_output::{Destination, Stream, WriteError, printable};
use cyclometer_profile::engine::trace::{Call, KernelEvent, Listener, Timeline, TraceSummary};

use super::listing::Listing;
use super::{Args, json};
use crate::record::watch::Watched;

/// How much is gathered for each write.
const PIECE_BYTES: usize = 1 << 20;

pub(super) struct Outputs {
    listing: Option<Listing>,
    /// Whether each system call is one line, in place of its two events.
    lists_calls: bool,
    text: (String, Outlet),
    json: Option<(String, Outlet)>,
    /// How many events the JSON holds, if it is to hold any.
    json_events: Option<u64>,
    timeline: Option<(Timeline, Outlet)>,
}

enum Outlet {
    Stream(Stream),
    StandardError { is_read: bool },
}

impl Outlet {
    fn is_open(&self) -> bool {
        match self {
            Self::Stream(stream) => stream.is_open(),
            Self::StandardError { is_read } => *is_read,
        }
    }

    /// Takes `text` away, if it has at least so many bytes.
    fn send(&mut self, text: &mut String, least: usize) {
        if text.len() < least {
            return;
        }
        match self {
            Self::Stream(stream) => stream.send(text),
            Self::StandardError { is_read } => {
                *is_read = *is_read && io::stderr().write_all(text.as_bytes()).is_ok()
            }
        }
        text.clear();
    }

    fn finish(mut self, text: &mut String) -> Result<(), WriteError> {
        self.send(text, 0);
        if let Self::Stream(stream) = self { stream.finish() } else { Ok(()) }
    }
}

impl Outputs {
    pub(super) fn new(args: &Args) -> Self {
        let outlet = |destination: &Destination| Outlet::Stream(Stream::document(destination.clone()));
        let text = args.text_destination().map(Stream::live);
        let opening = if args.summary { "" } else { json::OPENING };
        Self {
            listing: args.lists().then(Listing::default),
            lists_calls: args.events.is_empty() && args.input.is_none(),
            text: (String::new(), text.map_or(Outlet::StandardError { is_read: true }, Outlet::Stream)),
            json: args.json.as_ref().map(|destination| (opening.to_owned(), outlet(destination))),
            json_events: (!args.summary).then_some(0),
            timeline: args.timeline.as_ref().map(|destination| (Timeline::default(), outlet(destination))),
        }
    }

    fn list(&mut self, write: impl FnOnce(&mut Listing, &mut String)) {
        let (text, outlet) = &mut self.text;
        if let Some(listing) = self.listing.as_mut().filter(|_| outlet.is_open()) {
            write(listing, text);
            outlet.send(text, PIECE_BYTES);
        }
    }

    fn draw(&mut self, write: impl FnOnce(&mut Timeline)) {
        if let Some((timeline, outlet)) = &mut self.timeline {
            write(timeline);
            outlet.send(timeline.text(), PIECE_BYTES);
        }
    }

    /// Writes all that it can, and gives the first failure.
    pub(super) fn finish(
        self,
        args: &Args,
        summary: &TraceSummary,
        watched: &Watched,
    ) -> Result<(), WriteError> {
        let (mut text, outlet) = self.text;
        let shows_notes = args.summary && args.output.is_none();
        if args.summary {
            let gap = if matches!(outlet, Outlet::StandardError { .. }) { "\n" } else { "" };
            text = format!("{gap}{summary}");
        }
        let mut outcome = outlet.finish(&mut text);
        if let Some((mut text, outlet)) = self.json {
            text += &json::closing(args, summary, watched);
            outcome = outcome.and(outlet.finish(&mut text));
        }
        if let Some((mut timeline, outlet)) = self.timeline {
            timeline.finish();
            outcome = outcome.and(outlet.finish(timeline.text()));
        }
        let is_empty = summary.events.iter().all(|(_, count)| count.exact_count() == Some(0));
        let remarks = summary.notes.iter().map(ToString::to_string).filter(|_| !shows_notes);
        for remark in
            remarks.chain((is_empty && !args.summary).then(|| "none of the events happened".to_owned()))
        {
            let _ = writeln!(io::stderr(), "cyclometer: {}", printable(&remark));
        }
        outcome
    }
}

impl Listener for Outputs {
    fn event(&mut self, event: &KernelEvent<'_>) {
        if !self.lists_calls {
            self.list(|listing, text| listing.event(text, event));
        }
        if let (Some((text, outlet)), Some(count)) = (&mut self.json, &mut self.json_events) {
            json::event(text, event, *count == 0);
            *count += 1;
            outlet.send(text, PIECE_BYTES);
        }
        self.draw(|timeline| timeline.event(event));
    }

    fn call<'a>(&mut self, call: &Call, thread_name: &dyn Fn() -> Option<&'a str>) {
        if self.lists_calls {
            self.list(|listing, text| listing.call(text, call, thread_name()));
        }
        self.draw(|timeline| timeline.call(call, thread_name));
    }

    fn gap(&mut self, lost: u64) {
        self.list(|_, text| Listing::gap(text, lost));
        self.draw(|timeline| timeline.gap(lost));
    }

    /// Someone may be watching the list, so it does not wait for a whole piece.
    fn flush(&mut self) -> bool {
        let (text, outlet) = &mut self.text;
        outlet.send(text, 1);
        outlet.is_open() || self.json.is_some() || self.timeline.is_some()
    }
}
