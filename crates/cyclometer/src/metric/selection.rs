//! From the names and formulas that a user gives to compiled metrics.

use super::compiler::{Compiler, is_generic};
use super::cores::{Author, Core, Definition};
use super::families::{self, SHARES, USUAL_SHARES};
use super::formula::Formula;
use super::ratios::ratios;
use super::{Metric, Role, scale_and_unit};
use crate::table;
use crate::{Cause, Error, Reason};

pub(super) const TOP_DOWN: &str = "topdown";
const IS_AN_EVENT: &str = "it is the name of an event, which -e counts";

/// The metrics that `lists` name or define, each once, for each type of core that has its own.
pub(super) fn select(cores: &[Core<'_>], lists: &[String]) -> Result<Vec<Metric>, Error> {
    let (mut names, mut users) = (Vec::new(), Vec::<Definition<'_>>::new());
    for list in lists {
        for item in items(list) {
            let (name, expression) = item.split_once('=').unwrap_or((item, ""));
            let name = name.trim_ascii();
            let is_defined = name.len() < item.len();
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
            let problem = match users.iter().find(|(_, own)| own.name.eq_ignore_ascii_case(name)) {
                _ if name.is_empty() || (is_defined && !name.bytes().all(is_plain)) => {
                    "a name has letters, digits, `_`, `-` and `.`"
                }
                _ if is_defined && is_generic(name) => IS_AN_EVENT,
                Some((_, own)) if is_defined && own.expression != expression => "it is defined twice",
                _ => "",
            };
            if !problem.is_empty() {
                return Err(Error::metric(name, problem.to_owned()));
            }
            if is_defined {
                users.push((Author::User, table::Metric { name, expression, ..table::Metric::default() }));
            }
            names.push(name);
        }
    }
    let mut selection = Selection { cores, users: &users, metrics: Vec::new() };
    for name in names {
        selection.add_named(name)?;
    }
    Ok(selection.metrics)
}

/// Splits at the commas that are not part of a formula.
pub(super) fn items(list: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    let (mut depth, mut is_in_terms, mut previous) = (0_isize, false, 0);
    for (index, byte) in list.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'@' => is_in_terms = !is_in_terms,
            b',' if depth <= 0 && !is_in_terms && previous != b'\\' => {
                items.push(list[start..index].trim_ascii());
                start = index + 1;
            }
            _ => {}
        }
        previous = byte;
    }
    items.push(list[start..].trim_ascii());
    items
}

pub(super) fn is_in_group(groups: &str, group: &str) -> bool {
    groups.split(';').any(|own| own.eq_ignore_ascii_case(group))
}

/// The level of top-down analysis that a vendor's metric is on.
fn level(metric: &table::Metric<'_>) -> Option<u8> {
    metric.groups.split(';').find_map(|group| match group.to_ascii_lowercase().as_bytes() {
        [name @ .., b'l', digit @ b'1'..=b'9'] if name == TOP_DOWN.as_bytes() || name == b"pipeline" => {
            Some(digit - b'0')
        }
        _ => None,
    })
}

struct Selection<'a> {
    cores: &'a [Core<'a>],
    users: &'a [Definition<'a>],
    metrics: Vec<Metric>,
}

impl<'a> Selection<'a> {
    fn add_named(&mut self, name: &str) -> Result<(), Error> {
        let users = self.users.iter().find(|(_, own)| own.name.eq_ignore_ascii_case(name));
        let levels = match name.to_ascii_lowercase().strip_prefix(TOP_DOWN).map(str::as_bytes) {
            Some([]) => 1,
            Some([digit @ b'1'..=b'9']) => digit - b'0',
            _ => 0,
        };
        let (mut is_found, mut failure) = (false, None);
        for (index, core) in self.cores.iter().enumerate() {
            let members = match users {
                Some(definition) => vec![*definition],
                None if levels > 0 => top_down(core, levels)?,
                None => match core.definition(name, Author::User)? {
                    Some(definition) => vec![definition],
                    None => core.vendors(name, &|metric| is_in_group(metric.groups, name))?,
                },
            };
            for &member in &members {
                let role = match level(&member.1) {
                    None if levels > 0 && users.is_none() => Role::FirstLevel,
                    Some(1) if members.len() > 1 => Role::FirstLevel,
                    Some(_) => Role::Share,
                    None if member.0 == Author::Family && !member.1.scale_unit.is_empty() => Role::Share,
                    None => Role::Other,
                };
                match self.add(index, member, role) {
                    Ok(()) => is_found = true,
                    // A user's formula may name what only another type of core has.
                    Err(error) if member.0 == Author::User => failure = Some(error),
                    Err(error) => return Err(error),
                }
            }
            if users.is_none() && levels > 1 && members.iter().all(|member| level(&member.1) < Some(2)) {
                self.add_missing_levels(index);
            }
        }
        if is_found { Ok(()) } else { Err(failure.unwrap_or_else(|| self.unknown(name))) }
    }

    fn add(&mut self, index: usize, definition: Definition<'a>, role: Role) -> Result<(), Error> {
        let (core, (author, metric)) = (&self.cores[index], definition);
        let mut is_aimed = self.cores.len() > 1;
        let mut compiled = Compiler::run(core, self.users, is_aimed, definition)?;
        if is_aimed && !compiled.is_specific {
            is_aimed = false;
            compiled = Compiler::run(core, self.users, is_aimed, definition)?;
        }
        compiled.check()?;
        let threshold = (author, table::Metric { expression: metric.threshold, ..metric });
        let threshold = Compiler::run(core, self.users, is_aimed, threshold).ok();
        let (scale, unit) = scale_and_unit(metric.scale_unit);
        self.push(Metric {
            name: metric.name.to_owned(),
            pmu: if is_aimed { core.pmu.clone() } else { String::new() },
            groups: metric.groups.to_owned(),
            note: matches!(author, Author::User | Author::Ratio)
                .then(|| metric.expression.trim_ascii().to_owned()),
            // The constraints that depend on the watchdog or on SMT are left to the trial of each group.
            may_group: metric.constraint != "NO_GROUP_EVENTS",
            threshold: threshold.map(|compiled| (compiled.formula, metric.threshold.to_owned())),
            formula: compiled.formula,
            role,
            scale,
            unit,
        });
        Ok(())
    }

    fn push(&mut self, metric: Metric) {
        match self.metrics.iter_mut().find(|own| own.name == metric.name && own.pmu == metric.pmu) {
            Some(own) if metric.role == Role::FirstLevel => own.role = metric.role,
            Some(_) => {}
            None => self.metrics.push(metric),
        }
    }

    /// A row that says why there is only the first level.
    fn add_missing_levels(&mut self, index: usize) {
        let core = &self.cores[index];
        let gap = core.obstacle.clone().unwrap_or_else(|| {
            let why = core.table().err().map_or("this CPU's has none".to_owned(), ToString::to_string);
            Reason::new(Cause::NotSupported, format!("deeper levels come from the vendor's table: {why}"))
        });
        self.push(Metric {
            name: "topdown-level-2".to_owned(),
            pmu: if self.cores.len() > 1 { core.pmu.clone() } else { String::new() },
            groups: String::new(),
            note: None,
            may_group: true,
            threshold: None,
            formula: Formula { gap: Some(gap), ..Formula::default() },
            role: Role::Other,
            scale: 1.0,
            unit: crate::Unit::Fraction,
        });
    }

    #[cold]
    fn unknown(&self, name: &str) -> Error {
        // Only now is either clear: Intel has a metric called `Instructions`, and names with spaces.
        if is_generic(name) {
            return Error::metric(name, IS_AN_EVENT.to_owned());
        }
        if name.contains([' ', '/', '*', '(']) {
            return Error::metric(name, "a formula needs a name, as in NAME=FORMULA".to_owned());
        }
        let mut known = vec![TOP_DOWN];
        known.extend(SHARES[..USUAL_SHARES].iter().map(|share| share[0]));
        known.extend(ratios().map(|ratio| ratio.name));
        for core in self.cores {
            for (_, metric) in core.vendors(name, &|_| true).unwrap_or_default() {
                known.push(metric.name);
                known.extend(metric.groups.split(';').filter(|group| !group.is_empty()));
            }
        }
        Error::unknown("metric", name, known).advising(self.cores[0].table().err().map(ToString::to_string))
    }
}

/// The built-in first level, or else the vendor's, and the vendor's other levels up to `levels`.
pub(super) fn top_down<'a>(core: &'a Core<'a>, levels: u8) -> Result<Vec<Definition<'a>>, Error> {
    let has_own = |members: &[Definition<'_>]| members.iter().any(|member| level(&member.1) == Some(1));
    // The vendor's formulas come before the architecture's.
    let is_known = !core.family.is_empty() && core.family != families::ANY_ARM;
    let (mut members, mut vendors) = (Vec::new(), Vec::new());
    for wanted in if is_known || core.obstacle.is_some() { 2 } else { 1 }..=levels {
        vendors.append(&mut core.vendors(TOP_DOWN, &|metric| level(metric) == Some(wanted))?);
    }
    if !has_own(&vendors) {
        for (index, [name, ..]) in SHARES.iter().enumerate() {
            if families::definition(core.family, name).is_some()
                || (core.family.is_empty() && index < USUAL_SHARES)
            {
                members.extend(core.definition(name, Author::Family)?);
            }
        }
    }
    members.append(&mut vendors);
    Ok(members)
}
