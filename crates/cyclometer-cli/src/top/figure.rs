//! Numbers in three digits and one word, to fit a narrow column and to be one field of a line.

use std::time::Duration;

use cyclometer::{Amount, Unit, Value};

use super::interval::{Form, Series};

/// A value of [`Interval::shown`](super::interval::Interval::shown). A rate's `/s` is left to the caller.
pub(super) fn shown(series: &Series, value: &Value) -> String {
    figure(if series.form == Form::Share { &Unit::Fraction } else { series.about.unit() }, value)
}

/// What follows a rate, or its name.
pub(super) fn per_second(series: &Series) -> &'static str {
    if series.form == Form::Rate { "/s" } else { "" }
}

pub(super) fn figure(unit: &Unit, value: &Value) -> String {
    let Some(amount) = value.amount() else { return "–".to_owned() };
    let size = amount.as_f64();
    let text = match unit {
        Unit::Fraction if size > 0.0 && size < 0.0005 => "<0.1%".to_owned(),
        Unit::Fraction if size == 0.0 || size >= 0.9995 => format!("{:.0}%", size * 100.0),
        Unit::Fraction => format!("{:.1}%", size * 100.0),
        Unit::Events if size < 999.5 => unit.show(amount),
        Unit::Events => {
            let power = (1..=6).find(|power| size < 999.5 * 1000_f64.powi(*power)).unwrap_or(6);
            Unit::Ratio.show(Amount::Real(size / 1000_f64.powi(power)))
                + ["k", "M", "G", "T", "P", "E"][power as usize - 1]
        }
        _ => unit.show(amount).replace(' ', ""),
    };
    if value.reason().is_some() { format!("≈{text}") } else { text }
}

/// As in `0:07` and `1:02:03`.
pub(super) fn clock(time: Duration) -> String {
    match (time.as_secs() / 3600, time.as_secs() / 60 % 60, time.as_secs() % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short_and_a_small_one_is_not_zero() {
        for (unit, amount, expected) in [
            (Unit::Events, Amount::Count(999), "999"),
            (Unit::Events, Amount::Real(999.6), "1.00k"),
            (Unit::Events, Amount::Real(999_600.0), "1.00M"),
            (Unit::Events, Amount::Count(u64::MAX), "18.4E"),
            (Unit::Fraction, Amount::Real(0.0001), "<0.1%"),
            (Unit::Fraction, Amount::Real(0.9996), "100%"),
            (Unit::Hertz, Amount::Real(2.5e9), "2.50GHz"),
        ] {
            assert_eq!(figure(&unit, &Value::Exact(amount)), expected);
        }
    }
}
