//! `--parameter-list` and `--parameter-scan`: the values that take the place of `{name}`.

use anyhow::Context;

/// Far more than anyone would wait for, and few enough to hold.
const MOST_SETTINGS: usize = 10_000;
const MOST_DECIMALS: usize = 18;

/// One value for each parameter.
#[derive(Clone, Debug, Default)]
pub(super) struct Setting(pub(super) Vec<(String, String)>);

impl Setting {
    /// In one pass, so that a value is never itself searched for names.
    pub(super) fn fill(&self, template: &str) -> String {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('{') {
            let known = self.0.iter().find_map(|(name, value)| {
                Some((value.as_str(), after.strip_prefix(name.as_str())?.strip_prefix('}')?))
            });
            let (value, after) = known.unwrap_or(("{", after));
            filled.extend([before, value]);
            rest = after;
        }
        filled + rest
    }

    /// The filled template, and after it the values that it does not show.
    pub(super) fn title(&self, template: &str) -> String {
        let hidden = self.0.iter().filter(|(name, _)| !template.contains(&format!("{{{name}}}")));
        let hidden: Vec<String> = hidden.map(|(name, value)| format!("{name} = {value}")).collect();
        self.fill(template)
            + &if hidden.is_empty() { String::new() } else { format!(" ({})", hidden.join(", ")) }
    }
}

/// Every combination, with the first parameter changing fastest. With no parameter there is one.
/// `lists` holds pairs of a name and values, and `scans` triples of a name and two bounds.
pub(super) fn settings(
    lists: &[String],
    scans: &[String],
    step: Option<&str>,
) -> anyhow::Result<Vec<Setting>> {
    let listed = lists.chunks_exact(2).map(|list| anyhow::Ok((&list[0], listed(&list[1]))));
    let scanned = scans.chunks_exact(3).map(|scan| Ok((&scan[0], scanned(&scan[1], &scan[2], step)?)));
    let mut settings = vec![Setting::default()];
    for parameter in listed.chain(scanned) {
        let (name, values) = parameter?;
        let is_new = settings[0].0.iter().all(|(known, _)| known != name);
        anyhow::ensure!(is_new, "the parameter {name:?} is given twice");
        anyhow::ensure!(
            settings.len() * values.len() <= MOST_SETTINGS,
            "the parameters make more than {MOST_SETTINGS} combinations"
        );
        let with = |setting: &Setting, value: &String| {
            Setting(setting.0.iter().cloned().chain([(name.clone(), value.clone())]).collect())
        };
        settings =
            values.iter().flat_map(|value| settings.iter().map(|setting| with(setting, value))).collect();
    }
    Ok(settings)
}

/// A backslash keeps a comma, or another backslash, in a value.
fn listed(text: &str) -> Vec<String> {
    let (mut values, mut value, mut letters) = (Vec::new(), String::new(), text.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            ',' => values.push(std::mem::take(&mut value)),
            '\\' => value.push(letters.next_if(|next| matches!(next, ',' | '\\')).unwrap_or(letter)),
            _ => value.push(letter),
        }
    }
    values.push(value);
    values
}

/// In whole multiples of the last decimal place, so that 0.1 + 0.2 is 0.3 and the last value is reached.
fn scanned(first: &str, last: &str, step: Option<&str>) -> anyhow::Result<Vec<String>> {
    let decimals = |text: &str| text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let places = [first, last, step.unwrap_or("1")].map(decimals).into_iter().max().unwrap_or(0);
    anyhow::ensure!(places == 0 || step.is_some(), "a scan over fractions needs --parameter-step-size");
    let scaled = |text: &str| {
        let digits = text.replacen('.', "", 1).parse::<i64>().ok().filter(|_| places <= MOST_DECIMALS);
        let digits = digits.with_context(|| format!("--parameter-scan needs numbers, not {text:?}"))?;
        anyhow::Ok(i128::from(digits) * 10_i128.pow((places - decimals(text)) as u32))
    };
    let (start, end, stride) = (scaled(first)?, scaled(last)?, scaled(step.unwrap_or("1"))?);
    anyhow::ensure!(stride > 0, "--parameter-step-size must be more than 0");
    anyhow::ensure!(start <= end, "--parameter-scan has nothing from {first} up to {last}");

    let shown = decimals(first).max(step.map_or(0, decimals));
    let show = |value: i128| {
        let digits = format!("{:01$}", value.abs() / 10_i128.pow((places - shown) as u32), shown + 1);
        let (whole, fraction) = digits.split_at(digits.len() - shown);
        format!("{}{whole}{}{fraction}", if value < 0 { "-" } else { "" }, if shown > 0 { "." } else { "" })
    };
    let values = (0..=MOST_SETTINGS as i128).map(|index| start + index * stride);
    Ok(values.take_while(|value| *value <= end).map(show).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(lists: &[&str], scan: &[&str], step: Option<&str>) -> anyhow::Result<Vec<String>> {
        let owned = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
        Ok(settings(&owned(lists), &owned(scan), step)?.iter().map(|setting| setting.title("{a}")).collect())
    }

    #[test]
    fn lists_combine_and_values_stay_as_they_are() {
        let expected = ["{b} (b = 1)", "x,y (b = 1)", "{b} (b = )", "x,y (b = )"];
        assert_eq!(titles(&["a", r"{b},x\,y", "b", "1,"], &[], None).unwrap(), expected);
    }

    #[test]
    fn a_scan_is_exact_and_bounded() {
        assert_eq!(titles(&[], &["a", "-0.1", "0.20"], Some("0.1")).unwrap(), ["-0.1", "0.0", "0.1", "0.2"]);
        assert_eq!(titles(&[], &["a", "1", "6"], Some("2")).unwrap(), ["1", "3", "5"]);
        let bad = [
            ("2", "1", None),
            ("0.5", "1", None),
            ("1", "2", Some("0")),
            ("1", "9999999999", None),
            ("x", "1", None),
        ];
        for (first, last, step) in bad {
            assert!(titles(&[], &["a", first, last], step).is_err(), "{first} {last}");
        }
    }
}
