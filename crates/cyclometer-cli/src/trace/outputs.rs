//! Sends each form of a trace to its destination, piece by piece.

use std::io::{self, Write};

use cyclometer_output::{Destination, WriteError, printable};
use cyclometer_profile::trace::{Call, KernelEvent, Listener, Timeline, TraceSummary};

use super::listing::Listing;
use super::{Args, json};
use crate::record::watch::Watched;

/// A document below this size is written in one piece, and so never seen half written.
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

struct Outlet {
    /// `None` for standard error.
    destination: Option<Destination>,
    has_started: bool,
    /// False once nobody is reading.
    state: Result<bool, WriteError>,
}

impl Outlet {
    fn new(destination: Option<Destination>) -> Self {
        Self { destination, has_started: false, state: Ok(true) }
    }

    fn is_open(&self) -> bool {
        matches!(self.state, Ok(true))
    }

    /// Takes `text` away, if it has at least so many bytes.
    fn send(&mut self, text: &mut String, least: usize) {
        if text.len() < least {
            return;
        }
        if self.is_open() {
            self.state = match &self.destination {
                None => Ok(io::stderr().write_all(text.as_bytes()).is_ok()),
                Some(destination) if self.has_started => destination.append(text),
                Some(destination) => destination.write(text).map(|()| true),
            };
        }
        self.has_started = true;
        text.clear();
    }

    fn finish(mut self, text: &mut String) -> Result<(), WriteError> {
        self.send(text, 0);
        self.state.map(drop)
    }
}

impl Outputs {
    pub(super) fn new(args: &Args) -> Self {
        let outlet = |destination: &Destination| Outlet::new(Some(destination.clone()));
        let opening = if args.summary { "" } else { json::OPENING };
        Self {
            listing: args.lists().then(Listing::default),
            lists_calls: args.events.is_empty() && args.input.is_none(),
            text: (String::new(), Outlet::new(args.text_destination())),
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
            let gap = if outlet.destination.is_none() { "\n" } else { "" };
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
