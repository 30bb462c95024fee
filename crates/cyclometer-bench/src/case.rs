//! What a benchmark or workload is, apart from its code.

use std::fmt::{Display, Write};

use crate::timing::Pace;

/// A case's name, labels and declared work. Each setter returns the case, so that they chain.
///
/// ```
/// # let mut suite = cyclometer_bench::Suite::from_args();
/// let page = [1_u8; 4096];
/// suite.bench("count", || page.iter().filter(|byte| **byte == 1).count()).bytes(4096).label("simd", "no");
/// # suite.run();
/// ```
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) name: String,
    /// Sorted by key.
    pub(crate) labels: Vec<(String, String)>,
    pub(crate) declared: Vec<Declared>,
    pub(crate) pace: Pace,
    pub(crate) threads: usize,
    pub(crate) skip: Option<String>,
    /// The name of the benchmark to compare it with, as it was given.
    pub(crate) rival: Option<String>,
}

/// A metric whose amount the benchmark's author gives.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) unit: String,
    pub(crate) amount: f64,
    /// The amount is work done in each iteration, and is shown per second.
    pub(crate) is_rate: bool,
}

impl Case {
    #[doc(hidden)]
    pub fn new(name: String, pace: Pace) -> Self {
        Self { name, labels: Vec::new(), declared: Vec::new(), pace, threads: 1, skip: None, rival: None }
    }

    /// The full name, with its groups and parameters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a label, for `--group-by` and the documents. It replaces one with the same key.
    pub fn label(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.set_label(key, value.to_string())
    }

    /// Declares the bytes that one iteration processes, which gives the metric `throughput`.
    pub fn bytes(&mut self, count: u64) -> &mut Self {
        self.rate("throughput", count as f64, "bytes")
    }

    /// Declares the items that one iteration processes, which gives the metric `item-rate`.
    pub fn items(&mut self, count: u64) -> &mut Self {
        self.rate("item-rate", count as f64, "items")
    }

    /// Declares a metric that is `amount` of `unit` in each iteration, to be shown per second.
    pub fn rate(&mut self, name: &str, amount: f64, unit: &str) -> &mut Self {
        self.declare(Declared { name: name.into(), unit: unit.into(), amount, is_rate: true })
    }

    /// Declares a metric that is shown as given, such as a compression ratio.
    pub fn level(&mut self, name: &str, amount: f64, unit: &str) -> &mut Self {
        self.declare(Declared { name: name.into(), unit: unit.into(), amount, is_rate: false })
    }

    /// Pins the iterations in each sample, or a workload's repetitions. 0 is taken as 1.
    pub fn iterations(&mut self, count: u64) -> &mut Self {
        self.pace.iterations = Some(count.max(1));
        self
    }

    /// Sets the number of samples. 0 is taken as 1.
    pub fn samples(&mut self, count: u32) -> &mut Self {
        self.pace.samples = Some(count.max(1));
        self
    }

    /// Compares this benchmark with another of the suite, in pairs of fresh processes. Within a group,
    /// the other's name may leave out the group's.
    ///
    /// ```
    /// # let mut suite = cyclometer_bench::Suite::from_args();
    /// let sorted: Vec<u32> = (0..100).collect();
    /// suite.bench("scan", || sorted.contains(std::hint::black_box(&77)));
    /// suite.bench("bisect", || sorted.binary_search(std::hint::black_box(&77)).is_ok()).against("scan");
    /// # suite.run();
    /// ```
    pub fn against(&mut self, other: &str) -> &mut Self {
        self.rival = Some(other.to_owned());
        self
    }

    /// Makes this a row that gives `reason` and passes, without running the body.
    pub fn skip(&mut self, reason: &str) -> &mut Self {
        self.skip = Some(reason.to_owned());
        self
    }

    fn set_label(&mut self, key: &str, value: String) -> &mut Self {
        match self.labels.binary_search_by(|(known, _)| known.as_str().cmp(key)) {
            Ok(index) => self.labels[index].1 = value,
            Err(index) => self.labels.insert(index, (key.to_owned(), value)),
        }
        self
    }

    fn declare(&mut self, metric: Declared) -> &mut Self {
        self.declared.retain(|known| known.name != metric.name);
        self.declared.push(metric);
        self
    }

    pub(crate) fn label_value(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Text that differs between two builds exactly when an iteration was declared to mean something
    /// else. Levels are results, and the pace changes only the precision, so neither is in it.
    pub(crate) fn definition(&self) -> String {
        let mut text = format!("threads={}", self.threads);
        for (key, value) in &self.labels {
            let _ = write!(text, " {key:?}={value:?}");
        }
        let mut work: Vec<&Declared> = Vec::new();
        for rate in self.declared.iter().filter(|metric| metric.is_rate) {
            work.insert(work.partition_point(|known| known.name < rate.name), rate);
        }
        for rate in work {
            let _ = write!(text, " {:?}:{}{:?}", rate.name, rate.amount, rate.unit);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definition(declare: impl Fn(&mut Case) -> &mut Case) -> String {
        declare(&mut Case::new("a".into(), Pace::default())).definition()
    }

    #[test]
    fn a_definition_follows_the_declared_work_and_nothing_else() {
        let plain = definition(|case| case.items(8).bytes(2).label("a", 1).label("b", 2));
        let reordered = definition(|case| case.label("b", 2).label("a", 1).bytes(2).items(8));
        let tuned = definition(|case| {
            case.items(8).bytes(2).label("a", 1).label("b", 2).level("x", 1.0, "").samples(3)
        });
        assert_eq!((&plain, &plain), (&reordered, &tuned));
        assert_ne!(plain, definition(|case| case.items(16).bytes(2).label("a", 1).label("b", 2)));
    }
}
