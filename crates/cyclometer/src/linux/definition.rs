//! A named event's terms, from sysfs or a vendor's table, and the one encoder of terms.

use super::format::Format;
use super::pmu::{DEVICES, Pmu};
use super::resolve::Miss;
use super::{Attr, Files};
use crate::event::{Term, TermValue, parse_terms};
use crate::table;
use crate::{Cause, Error, Reason};

#[derive(Clone, Debug, Default)]
pub(super) struct Definition {
    /// As its source spells it. It is empty for an event that is given by its terms alone.
    pub(super) name: String,
    terms: Vec<Term>,
    pub(super) scale: Option<f64>,
    pub(super) unit: Option<String>,
    /// The value is a level, such as cache occupancy, not a running total.
    pub(super) is_level: bool,
}

impl Definition {
    pub(super) fn read(sys: &impl Files, pmu: &Pmu, name: String) -> Result<Self, Error> {
        let side_file = |ending: &str| pmu.read(sys, &format!("events/{name}{ending}"));
        let damaged =
            || Error::encoding(&name, format!("its definition in {DEVICES}/{} is damaged", pmu.name));
        Ok(Self {
            terms: side_file("").and_then(|text| parse_terms(&text).ok()).ok_or_else(damaged)?,
            scale: side_file(".scale").map(|scale| scale.parse().map_err(|_| damaged())).transpose()?,
            unit: side_file(".unit"),
            is_level: side_file(".snapshot").is_some_and(|flag| flag == "1"),
            name,
        })
    }

    pub(super) fn listed(event: table::Event<'_>) -> Result<Self, Error> {
        let damaged =
            |_| Error::encoding(event.name, format!("the table's terms {:?} are damaged", event.terms));
        // The longest number at the front, as in `6.1E-5MiB`.
        let scaled = (1..=event.scale_unit.len()).rev().find_map(|length| {
            let (scale, unit) = event.scale_unit.split_at_checked(length)?;
            Some((scale.parse().ok().filter(|scale: &f64| scale.is_finite())?, unit))
        });
        Ok(Self {
            name: event.name.to_owned(),
            terms: parse_terms(event.terms).map_err(damaged)?,
            scale: scaled.map(|(scale, _)| scale).filter(|scale| *scale != 1.0),
            unit: scaled.filter(|(_, unit)| !unit.is_empty()).map(|(_, unit)| unit.to_owned()),
            is_level: false,
        })
    }

    /// Encodes the event for `pmu`. The terms that the user has `given` override its own, and among
    /// them a field overrides its part of a whole word, whatever their order.
    pub(super) fn encode(
        &self,
        sys: &impl Files,
        pmu: &Pmu,
        label: &str,
        given: &[Term],
    ) -> Result<Attr, Miss> {
        let (mut own, mut words, mut fields) = <(Layer, Layer, Layer)>::default();
        let named_like = |term: &Term| given.iter().find(|own| own.name.eq_ignore_ascii_case(&term.name));
        for term in self.terms.iter().filter(|term| named_like(term).is_none()) {
            let Some(format) = pmu.format(sys, &term.name) else {
                let text =
                    format!("it needs the field {}, which the {} PMU does not offer", term.name, pmu.name);
                return Err(Reason::new(Cause::NotSupported, text).into());
            };
            own.join(format, term, label)?;
        }
        for term @ Term { name, value } in given {
            let Some(format) = pmu.format(sys, name) else {
                return Err(Error::unknown("term", name, pmu.term_names(sys)).into());
            };
            if named_like(term).is_some_and(|first| first.value != *value) {
                return Err(Error::encoding(label, format!("{name} is given two values")).into());
            }
            let is_word = Format::whole_word(&name.to_ascii_lowercase()).is_some();
            if is_word { &mut words } else { &mut fields }.join(format, term, label)?;
        }
        let mut attr = Attr::new(pmu.kind, 0);
        for Layer { bits, mask } in [own, words, fields] {
            for (index, word) in attr.config.iter_mut().enumerate() {
                *word = *word & !mask[index] | bits[index];
            }
        }
        Ok(attr)
    }
}

/// Terms of equal standing. Their fields may overlap, as Intel's wide unit masks do; perf joins them too.
#[derive(Default)]
struct Layer {
    bits: [u64; 4],
    mask: [u64; 4],
}

impl Layer {
    fn join(&mut self, format: Format, Term { name, value }: &Term, label: &str) -> Result<(), Error> {
        let number = match value {
            TermValue::Bare => 1,
            TermValue::Number(number) => *number,
            TermValue::Text(_) => {
                return Err(Error::encoding(label, format!("{name} needs a number, as in {name}=1")));
            }
        };
        let mut field = [0; 4];
        if format.place(number, &mut field).is_none() {
            let bits = format.width();
            let plural = if bits == 1 { "" } else { "s" };
            let problem = format!("{number:#x} is too wide for {name}, which has {bits} bit{plural}");
            return Err(Error::encoding(label, problem));
        }
        format.cover(&mut self.mask);
        self.bits.iter_mut().zip(field).for_each(|(word, field)| *word |= field);
        Ok(())
    }
}
