//! One line for each event, or for each system call.

use std::fmt::Write;
use std::time::Duration;

use cyclometer::{Amount, Unit};
use cyclometer_output::printable;
use cyclometer_profile::engine::trace::{Call, KernelEvent, error_name};

#[derive(Default)]
pub(super) struct Listing {
    /// The time of the first event, from which the others count.
    origin: Option<Duration>,
}

impl Listing {
    pub(super) fn event(&mut self, out: &mut String, event: &KernelEvent<'_>) {
        let id = event.thread().map(|thread| thread.0).or(event.process().map(|process| process.0.into()));
        self.start_line(out, event.time(), event.thread_name(), id);
        if let Some(cpu) = event.cpu() {
            let _ = write!(out, "[{:03}]  ", cpu.0);
        }
        let _ = writeln!(out, "{event}");
    }

    /// Calls are listed as they return, so that is the time shown.
    pub(super) fn call(&mut self, out: &mut String, call: &Call, thread_name: Option<&str>) {
        let time = call.end.or(call.start).map(|time| Duration::from_nanos(time.0));
        self.start_line(out, time, thread_name, Some(call.task.thread.0));
        let length =
            call.nanoseconds().map_or("–".to_owned(), |time| Unit::Nanoseconds.show(Amount::Count(time)));
        let _ = write!(out, "{length:>8}  {}", call.name);
        let _ = match (call.result, call.result.and_then(error_name)) {
            (None, _) => writeln!(out, " never returned"),
            (_, Some(error)) => writeln!(out, " = {error}"),
            (Some(address), _) if address > u32::MAX.into() => writeln!(out, " = {address:#x}"),
            (Some(number), _) => writeln!(out, " = {number}"),
        };
    }

    pub(super) fn gap(out: &mut String, lost: u64) {
        let _ = writeln!(out, "{:10}  {} records were lost", "", Unit::Events.show(Amount::Count(lost)));
    }

    fn start_line(&mut self, out: &mut String, time: Option<Duration>, name: Option<&str>, id: Option<u64>) {
        let since = time.map(|time| time.saturating_sub(*self.origin.get_or_insert(time)));
        let since =
            since.map_or("–".to_owned(), |time| format!("{}.{:06}", time.as_secs(), time.subsec_micros()));
        let task = match (name, id) {
            (Some(name), Some(id)) => format!("{}/{id}", printable(name)),
            (None, Some(id)) => id.to_string(),
            (_, None) => "–".to_owned(),
        };
        let _ = write!(out, "{since:>10}  {task:<20}  ");
    }
}
