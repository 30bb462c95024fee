//! The distribution of latencies.

use std::ops::RangeInclusive;

use crate::data_source::AccessKind;

/// Latencies in cycles. Each engine has its own measure, so those of IBS, PEBS and SPE cannot be compared.
///
/// A percentile is the lowest sampled latency that at least that part of the accesses stay within.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Latency {
    /// What was timed. Loads and stores are timed differently, and never mixed.
    pub kind: AccessKind,
    /// Those that have a latency.
    pub samples: u64,
    /// The lowest.
    pub min: u64,
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The highest.
    pub max: u64,
    /// By powers of two, from `min` to `max`.
    pub histogram: Vec<LatencyBucket>,
}

/// One bar of the histogram.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LatencyBucket {
    /// Its latencies.
    pub cycles: RangeInclusive<u64>,
    /// How many have them.
    pub samples: u64,
    /// Their part of the timed accesses, from 0 to 1.
    pub share: f64,
}

impl Latency {
    /// From each sample's latency and weight, neither of which is 0.
    pub(super) fn of(kind: AccessKind, mut timed: Vec<(u64, u64)>) -> Option<Self> {
        timed.sort_unstable();
        let (min, max) = (timed.first()?.0, timed.last()?.0);
        let weight = |part: &[(u64, u64)]| part.iter().map(|&(_, weight)| u128::from(weight)).sum::<u128>();
        let all = weight(&timed);
        let percentile = |percent: u128| {
            let mut so_far = 0;
            let reached = timed.iter().find(|&&(_, weight)| {
                so_far += u128::from(weight);
                so_far * 100 >= all * percent
            });
            reached.map_or(max, |&(latency, _)| latency)
        };
        let bucket = |power: u32| {
            let cycles = 1 << power..=u64::MAX >> (63 - power);
            let start = timed.partition_point(|(latency, _)| latency < cycles.start());
            let part = &timed[start..timed.partition_point(|(latency, _)| latency <= cycles.end())];
            LatencyBucket { cycles, samples: part.len() as u64, share: weight(part) as f64 / all as f64 }
        };
        let [p50, p90, p99] = [50, 90, 99].map(percentile);
        let histogram = (min.ilog2()..=max.ilog2()).map(bucket).collect();
        Some(Self { kind, samples: timed.len() as u64, min, p50, p90, p99, max, histogram })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank_and_follow_the_periods() {
        let even =
            Latency::of(AccessKind::Load, (1..=200).rev().map(|latency| (latency, 7)).collect()).unwrap();
        assert_eq!([even.min, even.p50, even.p90, even.p99, even.max], [1, 100, 180, 198, 200]);
        assert!(even.histogram.iter().map(|bucket| bucket.samples).eq([1, 2, 4, 8, 16, 32, 64, 73]));

        let uneven = Latency::of(AccessKind::Load, vec![(4, 1), (5, 1), (u64::MAX, 8)]).unwrap();
        assert_eq!((uneven.p50, uneven.histogram[0].share), (u64::MAX, 0.2));
        assert_eq!(uneven.histogram.last().unwrap().cycles, 1 << 63..=u64::MAX);
    }
}
