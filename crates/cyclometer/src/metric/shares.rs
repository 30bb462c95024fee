//! What is known about top-down shares as a whole: that they add up, and that the largest is the bound.

use super::families::{FIRST_STALL_RATE, SHARES};
use super::formula::flagged;
use super::selection::is_in_group;
use super::{Metric, Role};
use crate::Value;

/// How far honest shares stray: Intel's have 8 bits, and others come from several passes.
const TOLERANCE: f64 = 0.05;

impl Metric {
    /// Its row of `SHARES`, however its vendor spells it.
    fn share(&self) -> Option<usize> {
        let name = self.name.trim_start_matches("tma_").replace('_', "-");
        SHARES.iter().position(|share| share[0] == name).filter(|_| self.role == Role::FirstLevel)
    }
}

/// The first level of one type of core.
struct Level {
    sum: f64,
    /// The index of the metric with the largest share, and that share's row of `SHARES`.
    largest: (usize, usize),
    /// Why the shares cannot all be right.
    fault: Option<String>,
}

fn number(value: &Option<Value>) -> Option<f64> {
    Some(value.as_ref()?.amount()?.as_f64())
}

/// There is none unless every share has a value.
fn first_level(metrics: &[Metric], values: &[Option<Value>], pmu: &str) -> Option<Level> {
    let (mut shares, mut least, mut largest) = ([None; SHARES.len()], 0.0_f64, None);
    for (index, metric) in metrics.iter().enumerate() {
        let Some(row) = metric.share().filter(|_| metric.pmu == pmu) else { continue };
        let share = number(&values[index])?;
        // The vendor's first level may have been asked for beside the built-in one.
        shares[row].get_or_insert(share);
        least = least.min(share);
        if largest.is_none_or(|(own, _)| number(&values[own]) < Some(share)) {
            largest = Some((index, row));
        }
    }
    let (sum, largest): (f64, _) = (shares.iter().flatten().sum(), largest?);
    let fault = match largest.1 {
        FIRST_STALL_RATE.. => None,
        _ if (sum - 1.0).abs() > TOLERANCE => {
            Some(format!("the shares add up to {}%, not 100%", percent(sum)))
        }
        _ if least < -TOLERANCE => Some(format!("one of the shares is {}%", percent(least))),
        _ => None,
    };
    Some(Level { sum, largest, fault })
}

fn percent(share: f64) -> i64 {
    (share * 100.0).round() as i64
}

/// Marks the shares that cannot be right, and changes none.
pub(super) fn check(metrics: &[Metric], values: &mut [Option<Value>]) {
    for (index, metric) in metrics.iter().enumerate().filter(|(_, metric)| metric.role != Role::Other) {
        let level = metric.share().and_then(|_| first_level(metrics, values, &metric.pmu));
        let mut fault = level.and_then(|level| level.fault);
        // Allows for rounding in a remainder.
        if number(&values[index]).is_some_and(|share| share < -1e-9) {
            fault.get_or_insert_with(|| "a share cannot be negative".to_owned());
        }
        if let Some(fault) = fault {
            values[index] = values[index].take().map(|value| flagged(value, fault));
        }
    }
}

/// A sentence for each type of core whose first level has values.
pub(super) fn bottlenecks(metrics: &[Metric], values: &[Option<Value>]) -> Vec<String> {
    let shown = |index: usize| {
        let mark = if matches!(values[index], Some(Value::Exact(_))) { "" } else { "≈" };
        format!("{mark}{}%", percent(number(&values[index]).unwrap_or(0.0)))
    };
    let mut sentences = Vec::new();
    for (index, metric) in metrics.iter().enumerate() {
        let Some(level) = first_level(metrics, values, &metric.pmu) else { continue };
        if level.largest.0 != index {
            continue;
        }
        let [_, bound, meaning] = SHARES[level.largest.1];
        let place = if metric.pmu.is_empty() { String::new() } else { format!(" on {}", metric.pmu) };
        let mut sentence = match level.fault {
            Some(fault) => format!("What bounds the code{place} cannot be told: {fault}"),
            None if level.largest.1 >= FIRST_STALL_RATE && number(&values[index]) < Some(1.0 - level.sum) => {
                format!(
                    "Not bound by stalls{place}: the commonest, in {bound}, take {} of cycles",
                    shown(index)
                )
            }
            None => {
                let mut sentence = format!("Bound by {bound}{place}: {} of {meaning}", shown(index));
                let (mut parent, mut link) = (index, "; the largest part is");
                // The bound on the steps ends a table whose groups form a ring.
                for _ in 0..8 {
                    let Some(child) = largest_child(metrics, values, parent) else { break };
                    sentence += &format!("{link} {} ({})", metrics[child].name, shown(child));
                    (parent, link) = (child, ", and within it");
                }
                sentence
            }
        };
        sentence.push('.');
        sentences.push(sentence);
    }
    sentences
}

/// The tables put the parts of a metric in a group that is named after it.
fn largest_child(metrics: &[Metric], values: &[Option<Value>], parent: usize) -> Option<usize> {
    let group = format!("tma_{}_group", metrics[parent].name.trim_start_matches("tma_").replace('-', "_"));
    let mut largest = None;
    for (index, metric) in metrics.iter().enumerate() {
        let is_child = is_in_group(&metric.groups, &group) || is_in_group(&metric.groups, &group[4..]);
        if is_child && metric.role == Role::Share && metric.pmu == metrics[parent].pmu {
            let share = number(&values[index])?;
            if largest.is_none_or(|own| number(&values[own]) < Some(share)) {
                largest = Some(index);
            }
        }
    }
    largest
}
