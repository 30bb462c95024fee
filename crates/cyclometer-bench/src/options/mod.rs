//! What the command line and the environment ask for.

mod flags;

use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use cyclometer_compare::TIME;
use cyclometer_output::{Destination, printable};

pub use self::flags::parse_duration;
use self::flags::{FLAGS, Flag};
use crate::compare::{Baselines, Contest};
use crate::instructions::Choice;
use crate::metrics::catalog;
use crate::report::Format;
use crate::timing::Pace;
use crate::worker::{ERRAND_VARIABLE, Errand, WORKER_FLAG};

/// A request that cannot be followed. It displays as one line.
#[derive(Debug)]
pub struct UsageError(pub String);

impl UsageError {
    /// Says the line and ends the process with status 2.
    pub fn exit(&self) -> ! {
        self.show();
        std::process::exit(2)
    }

    /// Unlike `eprintln!`, this does not panic on a closed pipe.
    pub(crate) fn show(&self) {
        let _ = writeln!(std::io::stderr(), "error: {self}");
    }
}

impl fmt::Display for UsageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.0))
    }
}

impl From<cyclometer::Error> for UsageError {
    fn from(error: cyclometer::Error) -> Self {
        Self(error.to_string())
    }
}

/// A question that is answered in place of running anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Query {
    Help,
    Cases,
    Metrics,
    Labels,
}

/// The settings of one run.
#[derive(Debug, Default)]
pub struct Options {
    /// A case runs if any of these matches its name, or if there are none.
    pub filters: Vec<String>,
    /// Filters are whole names.
    pub exact: bool,
    /// Decides whether a filter matches a name, in place of a search for it.
    pub matcher: Option<fn(filter: &str, name: &str) -> bool>,
    /// Overrides each case's own pace.
    pub pace: Pace,
    /// Runs each body for this long and measures nothing.
    pub profile_time: Option<Duration>,
    /// Prints libtest's `bench:` lines in place of the table.
    pub libtest_lines: bool,
    /// How to compare.
    pub contest: Contest,
    /// What to save, and to compare with.
    pub baselines: Baselines,
    pub(crate) skips: Vec<String>,
    pub(crate) query: Option<Query>,
    pub(crate) wants_bench: bool,
    pub(crate) wants_test: bool,
    pub(crate) only_ignored: bool,
    pub(crate) is_quiet: bool,
    /// Present in a worker.
    pub(crate) errand: Option<Errand>,
    pub(crate) metrics: Vec<String>,
    wants_top_down: bool,
    top_down_level: Option<u64>,
    pub(crate) events: Vec<String>,
    pub(crate) syscalls: Vec<String>,
    /// What a counting errand's parent judges by.
    deciding: Vec<String>,
    pub(crate) multiplexes: bool,
    pub(crate) instructions: Choice,
    pub(crate) count_iterations: Option<u64>,
    count_time: Option<Duration>,
    step_limit: Option<u64>,
    pub(crate) group_by: Vec<String>,
    pub(crate) sort: Option<String>,
    pub(crate) outputs: Vec<(Format, Destination)>,
}

impl Options {
    /// Reads `args`, which leave out the program's name, and then the environment for what they leave open.
    pub fn from_args(args: Vec<OsString>) -> Result<Self, UsageError> {
        Self::parse(args, &|name| std::env::var_os(name))
    }

    /// The same, passing over unknown options, which may be criterion's. Their values count as filters.
    pub fn from_known_args(args: &[OsString]) -> Result<Self, UsageError> {
        let mut is_value = false;
        let is_known = |arg: &&OsString| {
            let option = arg.to_str().filter(|arg| !is_value && arg.starts_with('-'));
            let found = option.map(Flag::find);
            is_value = matches!(found, Some(Ok((flag, None))) if !flag.value.is_empty());
            !matches!(found, Some(Err(_)))
        };
        Self::from_args(args.iter().filter(is_known).cloned().collect())
    }

    #[inline(never)]
    fn parse(args: Vec<OsString>, variable: &dyn Fn(&str) -> Option<OsString>) -> Result<Self, UsageError> {
        let mut options = Self::default();
        let mut given = Vec::new();
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let arg = unicode(arg)?;
            if arg == WORKER_FLAG {
                options.errand =
                    Some(Errand::named(&variable(ERRAND_VARIABLE).unwrap_or_default().to_string_lossy()));
            } else if arg == "--" {
                options.filters.extend(args.by_ref().map(|filter| filter.to_string_lossy().into_owned()));
            } else if !arg.starts_with('-') {
                options.filters.push(arg);
            } else {
                let (flag, attached) = Flag::find(&arg)?;
                let value = match (flag.value.is_empty(), attached) {
                    (true, Some(_)) => return Err(UsageError(format!("--{} takes no value", flag.name))),
                    (true, None) => String::new(),
                    (false, Some(value)) => value.to_owned(),
                    // Cargo puts `--bench` last, where it would pass for a forgotten value.
                    (false, None) => match args.next().filter(|next| next != "--bench") {
                        Some(value) => unicode(value)?,
                        None => {
                            return Err(UsageError(format!("--{} needs a value: {}", flag.name, flag.value)));
                        }
                    },
                };
                flag.apply(&mut options, &format!("--{}", flag.name), &value)?;
                given.push(flag.name);
            }
        }
        // Whoever runs the executable by hand for a document or a baseline wants measurements in it.
        options.wants_bench |= !options.outputs.is_empty() || options.baselines.is_in_use();
        if !options.filters.is_empty() {
            given.push("filter");
        }
        for flag in FLAGS.iter().filter(|flag| flag.has_variable() && !given.contains(&flag.name)) {
            let name = flag.variable();
            let value = unicode(variable(&name).unwrap_or_default())?;
            let is_off =
                value.is_empty() || (flag.value.is_empty() && ["0", "false"].contains(&value.as_str()));
            if !is_off {
                flag.apply(&mut options, &name, &value)?;
            }
        }
        let mut outputs = Vec::new();
        for (format, destination) in &options.outputs {
            outputs.push((format.flag(), Some(destination)));
        }
        Destination::check_apart(&outputs, &[]).map_err(|clash| UsageError(clash.to_string()))?;
        options.contest.is_quiet = options.is_quiet;
        Ok(options)
    }

    /// For a counting errand, which times only to find iteration counts and leaves all output to its parent.
    pub(crate) fn only_count(&mut self, deciding: Vec<String>) {
        if self.metrics.is_empty() {
            let is_there = |name: &&str| *name != "allocations" || crate::allocator::is_installed();
            self.metrics.extend(catalog::COMPARED.into_iter().filter(is_there).map(String::from));
        }
        // A case's own pace may ask for seconds of timing.
        let sample_time = self.pace.sample_time.or(Some(Pace::default().sample_time()));
        self.pace = Pace { samples: Some(1), sample_time, warm_up: Some(Duration::ZERO), ..self.pace };
        (self.query, self.profile_time, self.wants_test, self.wants_bench) = (None, None, false, true);
        (self.outputs, self.baselines, self.contest) = Default::default();
        self.deciding = deciding;
    }

    /// The metrics on which a verdict or a gate depends, other than time.
    pub(crate) fn deciding_counters(&self) -> impl Iterator<Item = &str> {
        let own = self.contest.criteria.deciding().into_iter().filter(|name| *name != TIME);
        own.chain(self.deciding.iter().map(String::as_str))
    }

    /// Whether they stand beside a comparison's verdict, and the user has not said how to count them.
    pub(crate) fn are_instructions_only_shown(&self) -> bool {
        self.errand == Some(Errand::Count)
            && self.count_iterations.is_none()
            && self.deciding_counters().all(|name| name != catalog::INSTRUCTIONS)
    }

    /// The group of metrics that `--topdown` and `--td-level` stand for.
    pub(crate) fn top_down(&self) -> Option<String> {
        self.top_down_level.or(self.wants_top_down.then_some(1)).map(|level| format!("topdown{level}"))
    }

    pub(crate) fn selects(&self, name: &str) -> bool {
        let matches = |filter: &String| match self.matcher {
            _ if self.exact => name == filter,
            Some(matcher) => matcher(filter, name),
            None => name.contains(filter.as_str()),
        };
        !self.only_ignored
            && (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skips.iter().any(matches)
    }

    /// How long a worker may take to count one benchmark.
    pub(crate) fn count_time(&self) -> Duration {
        self.count_time.unwrap_or(Duration::from_secs(30))
    }

    /// The most instructions in an iteration that are single-stepped.
    pub(crate) fn step_limit(&self) -> u64 {
        self.step_limit.unwrap_or(50_000)
    }

    /// Within a directory each bench executable gets a file of its own, so that none overwrites another's.
    fn add_output(&mut self, format: Format, path: &str) {
        let mut path = PathBuf::from(path);
        if path.is_dir() && path.as_os_str() != "-" {
            let program = std::env::current_exe().unwrap_or_default();
            path.push(format!(
                "{}.{}",
                program.file_stem().unwrap_or_default().display(),
                format.extension()
            ));
        }
        self.outputs.retain(|(known, _)| *known != format);
        self.outputs.push((format, path.into()));
    }

    /// The text of `--help`.
    pub fn help() -> String {
        flags::help()
    }
}

fn unicode(text: OsString) -> Result<String, UsageError> {
    text.into_string().map_err(|text| UsageError(format!("{text:?} is not valid Unicode")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(args: &str, variables: &[(&str, &str)]) -> Result<Options, UsageError> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into());
        Options::parse(args.split_whitespace().map(Into::into).collect(), &variable)
    }

    #[test]
    fn a_flag_beats_its_variable() {
        let variables =
            [("CYCLOMETER_SAMPLES", "7"), ("CYCLOMETER_WARM_UP", "1.5ms"), ("CYCLOMETER_EXACT", "0")];
        let options = parse("--samples=3 -ecycles", &variables).unwrap();
        assert_eq!(
            (options.pace.samples, options.pace.warm_up),
            (Some(3), Some(Duration::from_micros(1500)))
        );
        assert_eq!((options.exact, options.events), (false, vec!["cycles".to_owned()]));
    }

    #[test]
    fn a_document_in_the_environment_does_not_turn_a_test_into_a_benchmark() {
        assert!(!parse("", &[("CYCLOMETER_JSON", "out.json")]).unwrap().wants_bench);
        assert!(parse("--json out.json", &[]).unwrap().wants_bench);
    }

    #[test]
    fn filters_work_as_in_libtest() {
        let selected = |args| ["a", "ab", "c"].map(|name| parse(args, &[]).unwrap().selects(name));
        assert_eq!(selected("a"), [true, true, false]);
        assert_eq!(selected("a c --exact"), [true, false, true]);
        assert_eq!(selected("--skip b"), [true, false, true]);
        assert_eq!(selected("--ignored"), [false; 3]);
    }

    #[test]
    fn unknown_options_can_be_passed_over() {
        let args = ["--noplot", "--skip", "-x", "--sample-size", "10", "--budget", "3s"].map(Into::into);
        let options = Options::from_known_args(&args).unwrap();
        assert_eq!(
            (options.skips, options.contest.budget),
            (vec!["-x".into()], Some(Duration::from_secs(3)))
        );
    }

    #[test]
    fn a_bad_value_names_where_it_came_from() {
        let error = |args, variables| parse(args, variables).unwrap_err().to_string();
        assert!(error("", &[("CYCLOMETER_SAMPLES", "0")]).starts_with("CYCLOMETER_SAMPLES: "));
        assert_eq!(error("--json --bench", &[]), "--json needs a value: FILE");
        for args in
            ["--warm-up -1s", "--warm-up 1e99", "--max-time nan", "--exact=1", "--json - --csv -", "-é", "-"]
        {
            assert!(!error(args, &[]).contains('\n'), "{args}");
        }
    }
}
