//! What has been measured and not yet reported, ready to be told if the run is cut short.
//!
//! A signal handler reads it, perhaps while it is being added to. So it is a list that only grows, whose
//! text is made beforehand, and reading it takes neither a lock nor an allocation.

use std::sync::{Mutex, Once, OnceLock, PoisonError};

use cyclometer::Reading;
use cyclometer_output::printable;

use crate::sys;

static FIRST: Link = OnceLock::new();
static LAST: Mutex<&Link> = Mutex::new(&FIRST);

type Link = OnceLock<&'static Node>;

struct Node {
    entry: Entry,
    next: Link,
}

enum Entry {
    /// The case that runs from now on, if any.
    Measuring(Option<String>),
    Finished(String),
    Reported,
}

/// How a run is cut short.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) enum Ending {
    Crash,
    Interruption,
    Exit,
}

/// While it lives, an early end names this case.
pub(crate) struct Blame;

impl Blame {
    pub(crate) fn on(name: &str) -> Self {
        add(Entry::Measuring(Some(printable(name).into_owned())));
        Self
    }
}

impl Drop for Blame {
    fn drop(&mut self) {
        add(Entry::Measuring(None));
    }
}

/// Keeps one line of results.
pub(crate) fn finished(name: &str, results: &str) {
    add(Entry::Finished(format!("  {}: {}\n", printable(name), printable(results))));
}

/// Keeps those of the readings that have a value.
pub(crate) fn measured(name: &str, lists: &[&[Reading]]) {
    let mut results = String::new();
    for reading in lists.iter().copied().flatten().filter(|reading| reading.value().amount().is_some()) {
        results += &format!("{}{} {reading}", if results.is_empty() { "" } else { "; " }, reading.name());
    }
    if !results.is_empty() {
        finished(name, &results);
    }
}

/// All that was kept so far has been shown.
pub(crate) fn reported() {
    if FIRST.get().is_some() {
        add(Entry::Reported);
    }
}

#[inline(never)]
fn add(entry: Entry) {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(sys::tell_journal_at_the_end);
    let node = Box::leak(Box::new(Node { entry, next: Link::new() }));
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let _ = last.set(node);
    *last = &node.next;
}

fn from(link: &'static Link) -> impl Iterator<Item = &'static Node> {
    std::iter::successors(link.get().copied(), |node| node.next.get().copied())
}

/// Says nothing if nothing is lost.
pub(crate) fn tell(ending: Ending, say: fn(&str)) {
    let (mut unreported, mut case) = (&FIRST, None);
    for node in from(&FIRST) {
        match &node.entry {
            Entry::Measuring(name) => case = name.as_deref(),
            Entry::Reported => unreported = &node.next,
            Entry::Finished(_) => {}
        }
    }
    let mut heading = "\nThe run was cut short. These results are in no document or baseline:\n";
    for node in from(unreported) {
        if let Entry::Finished(line) = &node.entry {
            say(std::mem::take(&mut heading));
            say(line);
        }
    }
    if let Some(case) = case {
        let remedy = "; --skip it to get the other results\n";
        let (before, after) = match ending {
            Ending::Crash => ("error: crashed", remedy),
            Ending::Exit => ("error: exited", remedy),
            Ending::Interruption => ("interrupted", "\n"),
        };
        [before, " while measuring ", case, after].into_iter().for_each(say);
    }
}
