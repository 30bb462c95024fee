//! criterion's command line, put into the harness's terms. The harness's own options pass through.

use std::ffi::OsString;

use cyclometer_bench::engine::{Options, Session, UsageError, WORKER_FLAG, parse_duration};

use crate::pattern::Pattern;

const RENAMED: [(&str, &str); 6] = [
    ("--sample-size", "--samples"),
    ("--warm-up-time", "--warm-up"),
    ("-c", "--color"),
    ("-s", "--save-baseline"),
    ("-b", "--baseline"),
    (LENIENT, "--baseline"),
];
const LENIENT: &str = "--baseline-lenient";
const IDLE_SWITCHES: [&str; 6] = ["--noplot", "-n", "--verbose", "-v", "--discard-baseline", "--quick"];
const IDLE_SETTINGS: [&str; 5] =
    ["--nresamples", "--noise-threshold", "--confidence-level", "--significance-level", "--plotting-backend"];

pub(crate) const NO_BASELINES: &str =
    "a baseline named in code is neither saved nor compared; pass --save-baseline or --baseline";

pub(crate) fn start(obeys_args: bool) -> Session {
    let is_heeded = |arg: &OsString| {
        obeys_args || [WORKER_FLAG, "--bench", "--test", "--list"].iter().any(|flag| arg == flag)
    };
    let started = translate(std::env::args_os().skip(1).filter(is_heeded).collect()).and_then(Session::new);
    started.unwrap_or_else(|error| error.exit())
}

fn translate(args: Vec<OsString>) -> Result<Options, UsageError> {
    let is_lenient = args.iter().any(|arg| arg.to_string_lossy().split('=').next() == Some(LENIENT));
    let (mut passed, mut total_time, mut libtest_lines) = (Vec::new(), None, false);
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy();
        let (flag, attached) =
            text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value)));
        let mut value = || {
            let next = || {
                args.next().filter(|next| next != "--bench").map(|next| next.to_string_lossy().into_owned())
            };
            attached
                .map(String::from)
                .or_else(next)
                .ok_or_else(|| UsageError(format!("{flag} needs a value")))
        };
        match flag {
            "--" => passed.extend([arg.clone()].into_iter().chain(args.by_ref())),
            "--measurement-time" => {
                let value = value()?;
                let error = || UsageError(format!("{flag}: expected a number of seconds, not {value:?}"));
                total_time = Some(parse_duration(&value).ok_or_else(error)?);
            }
            "--output-format" => match value()?.as_str() {
                format @ ("bencher" | "criterion") => libtest_lines = format == "bencher",
                other => {
                    return Err(UsageError(format!("{flag}: expected criterion or bencher, not {other:?}")));
                }
            },
            _ if IDLE_SWITCHES.contains(&flag) => {}
            "--load-baseline" => {
                return Err(UsageError(format!(
                    "{flag} is not supported; --baseline compares a new run with a saved one"
                )));
            }
            _ if IDLE_SETTINGS.contains(&flag) => drop(value()?),
            _ => match RENAMED.iter().find(|(theirs, _)| *theirs == flag) {
                Some((_, ours)) => passed.push(format!("{ours}={}", value()?).into()),
                None => passed.push(arg.clone()),
            },
        }
    }
    let mut options = Options::from_args(passed)?;
    for filter in options.filters.iter().filter(|_| !options.exact) {
        Pattern::new(filter).map_err(|problem| UsageError(format!("bad filter {filter:?}: {problem}")))?;
    }
    options.matcher = Some(|filter, name| Pattern::new(filter).is_ok_and(|pattern| pattern.is_in(name)));
    (options.pace.total_time, options.libtest_lines) = (total_time, libtest_lines);
    options.baselines.is_lenient = is_lenient;
    Ok(options)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn parse(args: &str) -> Result<Options, UsageError> {
        translate(args.split(' ').map(Into::into).collect())
    }

    #[test]
    fn scripted_flags_keep_their_meaning() {
        let line =
            "--sample-size 12 --warm-up-time=0.5 --measurement-time 2 -n --nresamples 9 -s main a=b --bench";
        let options = parse(line).unwrap();
        assert_eq!(
            (options.pace.samples, options.filters, options.baselines.save.as_deref()),
            (Some(12), vec!["a=b".to_owned()], Some("main"))
        );
        let times = (options.pace.warm_up, options.pace.total_time);
        let lenient = parse("--baseline-lenient=old").unwrap().baselines;
        assert_eq!((lenient.compare.as_deref(), lenient.is_lenient), (Some("old"), true));
        assert_eq!(times, (Some(Duration::from_millis(500)), Some(Duration::from_secs(2))));
    }

    #[test]
    fn bad_flags_are_refused() {
        for args in
            ["--save-baseline --bench", "--measurement-time x", "--output-format xml", "a(", "--nonsense"]
        {
            assert!(parse(args).is_err(), "{args}");
        }
        assert!(parse("a( --exact").is_ok());
    }
}
