//! How much the candidate differs from the baseline, and what that amounts to.

use std::fmt;
use std::str::FromStr;

/// A share of the baseline: 0.05 is 5% more. It is infinite for a rise from 0.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Fraction(pub f64);

/// Stands for the logarithm of a ratio with 0 in it, so that ranks and averages stay finite.
const LOG_OF_INFINITY: f64 = 1000.0;

impl Fraction {
    /// From `baseline` to `candidate`.
    pub fn between(baseline: f64, candidate: f64) -> Self {
        Self(if baseline == candidate { 0.0 } else { (candidate - baseline) / baseline.abs() })
    }

    /// On this scale a change and its reverse are equally large.
    pub(crate) fn log(self) -> f64 {
        self.0.max(-1.0).ln_1p().clamp(-LOG_OF_INFINITY, LOG_OF_INFINITY)
    }

    pub(crate) fn from_log(log: f64) -> Self {
        Self(if log > LOG_OF_INFINITY / 8.0 { f64::INFINITY } else { log.exp_m1() })
    }

    /// As half the width of an interval.
    pub(crate) fn either_way(self) -> String {
        format!("±{}", self.signed().trim_start_matches('+'))
    }

    /// With its sign. A change that is not 0 never shows as 0.
    pub(crate) fn signed(self) -> String {
        let percent = self.0 * 100.0;
        match percent.abs() {
            0.0 => "0%".to_owned(),
            f64::INFINITY => "from 0".to_owned(),
            ..0.005 => format!("{}<0.01%", if percent < 0.0 { '-' } else { '+' }),
            ..0.095 => format!("{percent:+.2}%"),
            ..100.0 => format!("{percent:+.1}%"),
            _ => format!("{percent:+.0}%"),
        }
    }
}

/// As a setting is written.
impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e8).round() / 1e6)
    }
}

impl FromStr for Fraction {
    type Err = String;

    /// The sign is required, since a bare 0.5 could mean a half or half a percent.
    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        match percent.filter(|percent| (0.0..=1e6).contains(percent)) {
            Some(percent) => Ok(Self(percent.abs() / 100.0)),
            None => Err(format!("expected a percentage such as 2% or 0.5%, not {text:?}")),
        }
    }
}

/// What a comparison concludes. For a counter, `Slower` means more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Surely more, and by more than the margin at the best estimate.
    Slower,
    /// The reverse.
    Faster,
    /// Surely within the margin.
    Same,
    /// None of those can be said.
    Inconclusive,
}

impl Verdict {
    /// As in tables and JSON.
    pub fn name(self) -> &'static str {
        ["slower", "faster", "same", "inconclusive"][self as usize]
    }

    /// Whether it says that something changed.
    pub fn has_moved(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

/// The best estimate of a change, and its bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// The best estimate.
    pub best: Fraction,
    /// Absent where the measurements are too few to tell.
    pub bounds: Option<(Fraction, Fraction)>,
}

impl Change {
    pub(crate) fn verdict(&self, margin: Fraction) -> Verdict {
        let Some((low, high)) = self.bounds else { return Verdict::Inconclusive };
        let (best, low, high, margin) = (self.best.0, low.0, high.0, margin.0);
        if low > 0.0 && best > margin {
            Verdict::Slower
        } else if high < 0.0 && best < -margin {
            Verdict::Faster
        } else if low >= -margin && high <= margin {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        }
    }

    /// Whether it lies above `limit`, if its bounds tell.
    pub(crate) fn exceeds(&self, limit: Fraction) -> Option<bool> {
        let (low, high) = self.bounds?;
        (low > limit || high <= limit).then_some(low > limit)
    }

    /// Half the width of the bounds.
    pub(crate) fn resolution(&self) -> Option<Fraction> {
        self.bounds.map(|(low, high)| Fraction::from_log((high.log() - low.log()) / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_verdict_needs_its_evidence() {
        let verdict = |low: f64, best: f64, high: f64| {
            let bounds = Some((Fraction(low / 100.0), Fraction(high / 100.0)));
            Change { best: Fraction(best / 100.0), bounds }.verdict(Fraction(0.01)).name()
        };
        assert_eq!([verdict(0.2, 2.0, 4.0), verdict(-4.0, -2.0, -0.2)], ["slower", "faster"]);
        assert_eq!([verdict(0.2, 0.5, 0.8), verdict(0.0, 0.0, 0.0)], ["same"; 2]);
        assert_eq!([verdict(-1.0, 9.0, 20.0), verdict(0.5, 0.9, 1.3)], ["inconclusive"; 2]);
    }

    #[test]
    fn percentages_are_read_strictly_and_shown_without_hiding_a_change() {
        assert_eq!("0.7 %".parse::<Fraction>().unwrap().to_string(), "0.7%");
        assert!(
            ["2", "-1%", "nan%", "inf%", "%", "2,5%"].iter().all(|text| text.parse::<Fraction>().is_err())
        );
        let shown = [(5.0, 5.0), (1e6, 1e6 + 1.0), (8.0, 4.0), (0.0, 1.0), (1.0, 0.0)]
            .map(|(from, to)| Fraction::from_log(Fraction::between(from, to).log()).signed());
        assert_eq!(shown, ["0%", "+<0.01%", "-50.0%", "from 0", "-100%"]);
    }
}
