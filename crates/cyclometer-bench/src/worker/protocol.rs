//! The lines that a worker and its parent exchange.

use std::fmt;

pub(super) const REPLY_MARK: &str = "\x1ecyclometer ";

/// What to run, and how many iterations of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Body(u64),
    /// The loop with nothing in it, for calibration.
    Empty(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observer {
    Clock,
    /// The clock, after a shorter run that wins the caches back from the other side of a comparison.
    WarmClock,
    Callgrind,
    Tracer,
}

/// In the order of [`Observer`].
const OBSERVERS: [(Observer, &str); 4] = [
    (Observer::Clock, "clock"),
    (Observer::WarmClock, "warm-clock"),
    (Observer::Callgrind, "callgrind"),
    (Observer::Tracer, "tracer"),
];

/// Names are unique only within a session, and one `main` may have several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub session: u32,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Leaves the present case, and sets up another.
    Select(Address),
    Run(Observer, Work),
    /// Keeps the body's thread on this CPU until the case ends.
    Pin(usize),
    /// Asks for the CPU time of other threads and of child processes so far.
    Company,
    /// Names a metric that a counting errand must include.
    Metric(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Ready(Ready),
    Ran(Times),
    /// 1 or 0 for whether a pin took hold, or the nanoseconds of company.
    Number(u64),
    /// The case is over.
    Failed(String),
    Skipped(String),
    /// From a listing errand.
    Benchmark(Address),
    Workload(Address),
    /// From a counting errand: a session, and a benchmark as in the JSON document.
    Counted(u32, String),
}

/// A case that is set up and waiting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ready {
    pub thread: u64,
    /// Where a tracer finds its marks. While the clock observes, the word there is 0 only outside spans.
    pub marks: u64,
    pub threads: u64,
    pub pinned_iterations: Option<u64>,
    pub definition: String,
}

/// The times are 0 unless a clock observed the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// Within spans.
    pub nanoseconds: u64,
    /// With the making of inputs.
    pub wall_nanoseconds: u64,
    /// With all that the routine does around its loop, which in a criterion benchmark is the setup.
    pub call_nanoseconds: u64,
    pub spans: u64,
    pub is_self_timed: bool,
}

/// Puts any text on one line, free of the mark.
fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0a").replace('\r', "%0d").replace('\x1e', "%1e")
}

fn unescaped(text: &str) -> String {
    text.replace("%1e", "\x1e").replace("%0d", "\r").replace("%0a", "\n").replace("%25", "%")
}

/// A verb, then numbers, then any text.
fn line(f: &mut fmt::Formatter<'_>, verb: &str, numbers: &[u64], text: &str) -> fmt::Result {
    f.write_str(verb)?;
    numbers.iter().try_for_each(|number| write!(f, " {number}"))?;
    writeln!(f, " {}", escaped(text))
}

struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn of(line: &'a str) -> Self {
        Self(line.trim_end_matches(['\r', '\n']))
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        self.0 = rest;
        word
    }

    fn number(&mut self) -> Option<u64> {
        self.word().parse().ok()
    }

    fn text(&self) -> String {
        unescaped(self.0)
    }

    fn address(&mut self) -> Option<Address> {
        Some(Address { session: self.number()? as u32, name: self.text() })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Select(Address { session, name }) => line(f, "select", &[(*session).into()], name),
            Self::Run(observer, Work::Body(count)) => {
                line(f, OBSERVERS[*observer as usize].1, &[*count], "body")
            }
            Self::Run(observer, Work::Empty(count)) => {
                line(f, OBSERVERS[*observer as usize].1, &[*count], "empty")
            }
            Self::Pin(cpu) => line(f, "pin", &[*cpu as u64], ""),
            Self::Company => line(f, "company", &[], ""),
            Self::Metric(name) => line(f, "metric", &[], name),
        }
    }
}

impl Request {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = Words::of(line);
        Some(match words.word() {
            "select" => Self::Select(words.address()?),
            "pin" => Self::Pin(words.number()? as usize),
            "company" => Self::Company,
            "metric" => Self::Metric(words.text()),
            verb => {
                let (observer, _) = OBSERVERS.into_iter().find(|(_, name)| *name == verb)?;
                match (words.number()?, words.word()) {
                    (count @ 1.., "body") => Self::Run(observer, Work::Body(count)),
                    (count, "empty") => Self::Run(observer, Work::Empty(count)),
                    _ => return None,
                }
            }
        })
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REPLY_MARK)?;
        match self {
            Self::Ready(Ready { thread, marks, threads, pinned_iterations, definition }) => {
                line(f, "ready", &[*thread, *marks, *threads, pinned_iterations.unwrap_or(0)], definition)
            }
            Self::Ran(Times { nanoseconds, wall_nanoseconds, call_nanoseconds, spans, is_self_timed }) => {
                line(
                    f,
                    "ran",
                    &[*nanoseconds, *wall_nanoseconds, *call_nanoseconds, *spans, (*is_self_timed).into()],
                    "",
                )
            }
            Self::Number(number) => line(f, "number", &[*number], ""),
            Self::Failed(message) => line(f, "failed", &[], message),
            Self::Skipped(reason) => line(f, "skipped", &[], reason),
            Self::Benchmark(Address { session, name }) => line(f, "benchmark", &[(*session).into()], name),
            Self::Workload(Address { session, name }) => line(f, "workload", &[(*session).into()], name),
            Self::Counted(session, json) => line(f, "counted", &[(*session).into()], json),
        }
    }
}

impl Reply {
    /// The mark need not start the line, since a body may have left one unfinished.
    #[inline(never)]
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = Words::of(line.split_once(REPLY_MARK)?.1);
        Some(match words.word() {
            "ready" => Self::Ready(Ready {
                thread: words.number()?,
                marks: words.number()?,
                threads: words.number()?,
                pinned_iterations: Some(words.number()?).filter(|count| *count > 0),
                definition: words.text(),
            }),
            "ran" => Self::Ran(Times {
                nanoseconds: words.number()?,
                wall_nanoseconds: words.number()?,
                call_nanoseconds: words.number()?,
                spans: words.number()?,
                is_self_timed: words.number()? != 0,
            }),
            "number" => Self::Number(words.number()?),
            "failed" => Self::Failed(words.text()),
            "skipped" => Self::Skipped(words.text()),
            "benchmark" => Self::Benchmark(words.address()?),
            "workload" => Self::Workload(words.address()?),
            "counted" => Self::Counted(words.number()? as u32, words.text()),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_reads_back() {
        let text = " two\r\nlines, 100%0a \x1ecyclometer ".to_owned();
        let address = Address { session: 2, name: text.clone() };
        let runs = OBSERVERS.map(|(observer, _)| Request::Run(observer, Work::Body(3)));
        let others = [
            Request::Select(address.clone()),
            Request::Run(Observer::Clock, Work::Empty(0)),
            Request::Pin(3),
            Request::Company,
            Request::Metric(text.clone()),
        ];
        for request in runs.into_iter().chain(others) {
            assert_eq!(request.to_string().lines().count(), 1);
            assert_eq!(Request::parse(&request.to_string()), Some(request));
        }
        let definition = text.clone();
        for reply in [
            Reply::Ready(Ready { thread: 1, marks: 2, threads: 3, pinned_iterations: None, definition }),
            Reply::Ran(Times {
                nanoseconds: 5,
                wall_nanoseconds: 6,
                call_nanoseconds: 7,
                spans: 1,
                is_self_timed: true,
            }),
            Reply::Number(7),
            Reply::Failed(text.clone()),
            Reply::Skipped(String::new()),
            Reply::Benchmark(address.clone()),
            Reply::Workload(address),
            Reply::Counted(1, text),
        ] {
            assert_eq!(Reply::parse(&format!("a body's unfinished line{reply}")), Some(reply));
        }
    }
}
