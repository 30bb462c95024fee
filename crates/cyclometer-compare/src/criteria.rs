//! What the user wants judged, and how strictly.

use std::str::FromStr;

use crate::Fraction;

/// The name of the default metric.
pub const TIME: &str = "time";
/// The name of the metric that stands beside it.
pub const INSTRUCTIONS: &str = "instructions";

/// The chance that any deciding interval of a whole comparison misses the truth.
pub(crate) const RISK: f64 = 0.01;

/// The argument of `--fail-above`: `2%`, or `instructions=0.5%`.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// Absent for the metric that drives the verdict.
    pub metric: Option<String>,
    /// The most that it may rise.
    pub rise: Fraction,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // An event's own terms may hold `=` too.
        let (metric, rise) = text.rsplit_once('=').unwrap_or(("", text));
        let metric = Some(metric.trim().to_owned()).filter(|metric| !metric.is_empty());
        Ok(Self { metric, rise: rise.parse()? })
    }
}

/// The settings that every kind of comparison shares.
#[derive(Clone, Debug)]
pub struct Criteria {
    /// Drives the verdict.
    pub metric: String,
    /// A smaller change counts as none.
    pub margin: Fraction,
    /// The gate, which is absent if this is empty.
    pub limits: Vec<Limit>,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { metric: TIME.to_owned(), margin: Fraction(0.01), limits: Vec::new() }
    }
}

impl Criteria {
    /// The metrics on which a verdict or the gate depends, the verdict's first.
    pub fn deciding(&self) -> Vec<&str> {
        let mut metrics = vec![self.metric.as_str()];
        for metric in self.limits.iter().filter_map(|limit| limit.metric.as_deref()) {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        metrics
    }

    /// The rule for `metric` in one of `entries` comparisons, which share the risk equally.
    pub fn rule(&self, metric: &str, entries: usize) -> Rule {
        let risk = RISK / (entries.max(1) * self.deciding().len()) as f64;
        Rule { margin: self.margin, limit: self.limit(metric), risk }
    }

    /// The last limit given for `metric`.
    pub(crate) fn limit(&self, metric: &str) -> Option<Fraction> {
        let is_for_it = |limit: &&Limit| limit.metric.as_ref().unwrap_or(&self.metric) == metric;
        self.limits.iter().rfind(is_for_it).map(|limit| limit.rise)
    }
}

/// What one metric of one comparison has to settle.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub(crate) margin: Fraction,
    pub(crate) limit: Option<Fraction>,
    pub(crate) risk: f64,
}

impl Rule {
    /// The same rule with a share of its risk, for one of several trials of one question.
    #[must_use]
    pub fn share(self, share: f64) -> Self {
        Self { risk: self.risk * share, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_names_its_metric_or_takes_the_verdicts() {
        let limits = ["9%", "cpu/event=3/=1%", "time=2%"].map(|text| text.parse().unwrap()).to_vec();
        let criteria = Criteria { limits, ..Criteria::default() };
        assert_eq!(criteria.deciding(), ["time", "cpu/event=3/"]);
        assert_eq!((criteria.limit("time"), criteria.limit("cycles")), (Some(Fraction(0.02)), None));
        assert_eq!(criteria.rule("time", 5).risk, RISK / 10.0);
    }
}
