//! The one table behind the flags, their environment variables and `--help`.

use std::fmt::Write;
use std::time::Duration;

use cyclometer::Metrics;

use super::{Options, Query, UsageError};
use crate::instructions::Choice;
use crate::report::Format;

pub(super) struct Flag {
    pub(super) name: &'static str,
    /// What the value is called; empty for a switch.
    pub(super) value: &'static str,
    /// Empty for libtest's flags, which are accepted so that cargo and nextest work.
    help: &'static str,
    action: Action,
}

enum Action {
    Ignore,
    Ask(Query),
    Switch(fn(&mut Options) -> &mut bool),
    Append(fn(&mut Options) -> &mut Vec<String>),
    List(fn(&mut Options) -> &mut Vec<String>),
    Name(fn(&mut Options) -> &mut Option<String>),
    Count(fn(&mut Options) -> &mut Option<u64>),
    Time(fn(&mut Options) -> &mut Option<Duration>),
    Output(Format),
    Samples,
    TopDownLevel,
    Instructions,
    Metric,
    Margin,
    FailAbove,
    Color,
    Pin,
}

use Action::*;

const fn flag(name: &'static str, value: &'static str, action: Action, help: &'static str) -> Flag {
    Flag { name, value, help, action }
}

#[rustfmt::skip]
pub(super) static FLAGS: &[Flag] = &[
    flag("filter", "TEXT", Append(|o| &mut o.filters), "run the cases whose names hold TEXT; the same as a bare argument"),
    flag("skip", "TEXT", Append(|o| &mut o.skips), "leave out the cases whose names hold TEXT"),
    flag("exact", "", Switch(|o| &mut o.exact), "filters are whole names"),
    flag("test", "", Switch(|o| &mut o.wants_test), "run each body once and measure nothing"),
    flag("list", "", Ask(Query::Cases), "list the cases"),
    flag("list-metrics", "", Ask(Query::Metrics), "list the metrics, and why any is unavailable here"),
    flag("list-labels", "", Ask(Query::Labels), "list the label keys"),
    flag("metrics", "LIST", List(|o| &mut o.metrics), "names, globs, groups, NAME=FORMULA, `default` or `all`, with commas between (-M)"),
    flag("topdown", "", Switch(|o| &mut o.wants_top_down), "also say what bounds each case: the first level of top-down analysis"),
    flag("td-level", "N", TopDownLevel, "go down to this level, with the vendor's tables; implies --topdown"),
    flag("event", "EVENTS", Append(|o| &mut o.events), "also count these events, in perf's syntax (-e)"),
    flag("syscalls", "LIST", List(|o| &mut o.syscalls), "also count these system calls, and the total"),
    flag("multiplex", "", Switch(|o| &mut o.multiplexes), "count all events in one run, as estimates if they do not fit"),
    flag("instructions", "SOURCE", Instructions, "auto, pmu, valgrind, step or off [auto]"),
    flag("pin", "CPUS|KIND", Pin, "run on these CPUs, as in 0-3,8, or on `performance` or `efficiency` cores"),
    flag("samples", "N", Samples, "samples of each benchmark [32]"),
    flag("sample-time", "TIME", Time(|o| &mut o.pace.sample_time), "the length of a sample [5ms]"),
    flag("iterations", "N", Count(|o| &mut o.pace.iterations), "pin the iterations in a sample, and workloads' repetitions"),
    flag("warm-up", "TIME", Time(|o| &mut o.pace.warm_up), "how long a body runs before the first sample [20ms]"),
    flag("max-time", "TIME", Time(|o| &mut o.pace.max_time), "stop sampling a slow body after this, with 5 samples or more [3s]"),
    flag("count-iterations", "N", Count(|o| &mut o.count_iterations), "pin the iterations of the counting passes"),
    flag("count-time", "TIME", Time(|o| &mut o.count_time), "the most that callgrind or stepping may spend on a benchmark [30s]"),
    flag("step-limit", "N", Count(|o| &mut o.step_limit), "the most instructions in an iteration to single-step [50000]"),
    flag("profile-time", "TIME", Time(|o| &mut o.profile_time), "only run each body for this long, for a profiler to watch"),
    flag("group-by", "KEYS", List(|o| &mut o.group_by), "one table for each value of these labels"),
    flag("sort", "KEY", Name(|o| &mut o.sort), "order rows by `name`, `time` or a metric"),
    flag("save-baseline", "NAME", Name(|o| &mut o.baselines.save), "keep the results under this name, or in this directory"),
    flag("baseline", "NAME", Name(|o| &mut o.baselines.compare), "compare the results with those that were kept"),
    flag("metric", "NAME", Metric, "what drives a comparison's verdicts [time]"),
    flag("margin", "N%", Margin, "a smaller change counts as the same [1%]"),
    flag("fail-above", "[METRIC=]N%", FailAbove, "exit with 1 above this rise, or with 3 if that cannot be decided"),
    flag("budget", "TIME", Time(|o| &mut o.contest.budget), "the most time for the pairs of one benchmark [2s]"),
    flag("time-limit", "TIME", Time(|o| &mut o.contest.time_limit), "when a side of a comparison counts as hung [60s]"),
    flag("json", "FILE", Output(Format::Json), "write JSON with the raw samples"),
    flag("csv", "FILE", Output(Format::Csv), "write CSV, a line for each value"),
    flag("markdown", "FILE", Output(Format::Markdown), "write the report as Markdown"),
    flag("html", "FILE", Output(Format::Html), "write the report as a page that needs no other file"),
    flag("bencher", "FILE", Output(Format::Bencher), "write Bencher Metric Format"),
    flag("quiet", "", Switch(|o| &mut o.is_quiet), "show no progress (-q)"),
    flag("help", "", Ask(Query::Help), "show this text (-h)"),
    flag("bench", "", Switch(|o| &mut o.wants_bench), ""),
    flag("ignored", "", Switch(|o| &mut o.only_ignored), ""),
    flag("color", "WHEN", Color, ""),
    flag("format", "FORMAT", Ignore, ""),
    flag("test-threads", "N", Ignore, ""),
    flag("unstable", "FLAG", Ignore, ""),
    flag("include-ignored", "", Ignore, ""),
    flag("nocapture", "", Ignore, ""),
    flag("no-capture", "", Ignore, ""),
    flag("show-output", "", Ignore, ""),
];

const SHORT: [(&str, &str); 5] =
    [("-e", "event"), ("-M", "metrics"), ("-q", "quiet"), ("-h", "help"), ("-Z", "unstable")];

impl Flag {
    /// The flag that `arg` names, and the value attached to it.
    pub(super) fn find(arg: &str) -> Result<(&'static Self, Option<&str>), UsageError> {
        let long = arg.strip_prefix("--").map(|rest| match rest.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (rest, None),
        });
        let short = SHORT.iter().find_map(|(letter, name)| {
            arg.strip_prefix(letter).map(|rest| (*name, Some(rest).filter(|rest| !rest.is_empty())))
        });
        let found = long
            .or(short)
            .and_then(|(name, value)| Some((FLAGS.iter().find(|flag| flag.name == name)?, value)));
        found.ok_or_else(|| UsageError(format!("unknown option {arg:?}; --help lists the options")))
    }

    pub(super) fn has_variable(&self) -> bool {
        !self.help.is_empty() && !matches!(self.action, Ask(Query::Help))
    }

    pub(super) fn variable(&self) -> String {
        format!("CYCLOMETER_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }

    /// `origin` is the flag or the variable, as an error should name it.
    #[inline(never)]
    pub(super) fn apply(&self, options: &mut Options, origin: &str, value: &str) -> Result<(), UsageError> {
        let expected = |what: &str| UsageError(format!("{origin}: expected {what}, not {value:?}"));
        let refused = |why: String| UsageError(format!("{origin}: {why}"));
        let count = |most: u64| {
            let count = value.parse().ok().filter(|count| (1..=most).contains(count));
            count.ok_or_else(|| expected(&format!("a whole number from 1 to {most}")))
        };
        match self.action {
            Ignore => {}
            Ask(query) => options.query = Some(query),
            Switch(field) => *field(options) = true,
            Append(field) => field(options).push(value.to_owned()),
            List(field) => field(options).extend(Metrics::items(value).into_iter().map(String::from)),
            Count(field) => *field(options) = Some(count(1_000_000_000_000)?),
            Time(field) => {
                *field(options) =
                    Some(parse_duration(value).ok_or_else(|| expected("a time such as 5ms or 2s"))?);
            }
            Output(format) => options.add_output(format, value),
            Samples => options.pace.samples = Some(count(10_000_000)? as u32),
            TopDownLevel => options.top_down_level = Some(count(6)?),
            Instructions => {
                options.instructions =
                    Choice::named(value).ok_or_else(|| expected("auto, pmu, valgrind, step or off"))?;
            }
            Name(_) | Metric if value.is_empty() => return Err(expected("a name")),
            Name(field) => *field(options) = Some(value.to_owned()),
            Metric => options.contest.criteria.metric = value.to_owned(),
            Margin => options.contest.criteria.margin = value.parse().map_err(refused)?,
            FailAbove => options.contest.criteria.limits.push(value.parse().map_err(refused)?),
            Pin => options.contest.pin = Some(value.parse().map_err(|why| refused(format!("{why}")))?),
            Color => options.is_quiet |= value == "never",
        }
        Ok(())
    }
}

/// A number with `ns`, `us`, `µs`, `ms`, `s` or `m`; seconds if it has none. At most a year.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let units = [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("", 1.0)];
    let (number, scale) = units.iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    let seconds = number.trim().parse::<f64>().ok()? * scale;
    (0.0..=31_536_000.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds.abs()))
}

const EXAMPLES: &str = "
Examples:
  cargo bench --bench parse -- numbers --samples 100
  cargo bench --bench parse -- -e cache-misses --json results.json
  cargo bench --bench parse -- --save-baseline before
  cargo bench --bench parse -- --baseline before --fail-above 2%
";

pub(super) fn help() -> String {
    let mut text = String::from("Usage: cargo bench --bench NAME -- [FILTER]... [OPTION]...\n\n");
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        let _ = writeln!(text, "  --{:23} {}", format!("{} {}", flag.name, flag.value), flag.help);
    }
    text + EXAMPLES
        + "\nFILE may be `-` for standard output, or a directory for a file named after the executable.\n\
            Each option is also an environment variable: --sample-time is CYCLOMETER_SAMPLE_TIME.\n"
}
