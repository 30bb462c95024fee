//! The flags that say how to judge a comparison.

use std::time::Duration;

use cyclometer_bench::engine::{Contest, parse_duration};
use cyclometer_compare::{Criteria, Fraction, Limit};

#[derive(clap::Args)]
#[command(next_help_heading = "Verdicts", about = None, long_about = None)]
pub(super) struct Judging {
    /// What drives the verdict: time, or any other metric or event [default: time]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,

    /// A smaller change counts as none [default: 1%]
    #[arg(long, value_name = "PERCENT")]
    margin: Option<Fraction>,

    /// Exit with 1 if the metric rose by more than this, and with 3 if that cannot be decided
    #[arg(long, value_name = "[METRIC=]PERCENT")]
    fail_above: Vec<Limit>,

    /// The most time to spend on each comparison, as in 30s
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) budget: Option<Duration>,

    /// Give up on a run that takes longer than this
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) time_limit: Option<Duration>,

    /// Show no progress
    #[arg(short, long)]
    pub(super) quiet: bool,
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).filter(|time| !time.is_zero()).ok_or("expected a time such as 500ms, 30s or 2m")
}

impl Judging {
    /// `usual`, with whatever these flags change.
    pub(super) fn over(&self, usual: Contest) -> Contest {
        Contest {
            criteria: Criteria {
                metric: self.metric.clone().unwrap_or(usual.criteria.metric),
                margin: self.margin.unwrap_or(usual.criteria.margin),
                limits: [usual.criteria.limits, self.fail_above.clone()].concat(),
            },
            budget: self.budget.or(usual.budget),
            time_limit: self.time_limit.or(usual.time_limit),
            is_quiet: self.quiet || usual.is_quiet,
            pin: usual.pin,
        }
    }
}
