//! Raw events, terms and the names of vendors' tables. Windows counts one only through a source that
//! has its very encoding.

use std::cell::OnceCell;

use super::WindowsSys;
use super::registry::{self, Registered};
use super::sources::{self, Source};
use crate::event::{Term, TermValue, parse_terms};
use crate::registration::{Architecture, inexpressible, second_register};
use crate::table::{Model, NoTable, Tables};
use crate::{Error, Reason};

const SECOND_REGISTER_TERMS: [&str; 4] = ["config1", "offcore_rsp", "ldlat", "frontend"];
/// Terms of Linux's core PMUs that not every registration has a value for.
const OTHER_TERMS: [&str; 9] = ["umask", "cmask", "inv", "any", "edge", "pc", "eq", "in_tx", "in_tx_cp"];

/// A raw event, or why Windows cannot be given one.
pub(super) type Config = Result<u64, Reason>;

pub(super) struct Encoder<'a, S> {
    sys: &'a S,
    tables: &'a Tables,
    models: Vec<Model>,
    registered: OnceCell<Vec<Registered>>,
}

impl<'a, S: WindowsSys> Encoder<'a, S> {
    pub(super) fn new(sys: &'a S, tables: &'a Tables) -> Self {
        Self { sys, tables, models: registry::models(sys), registered: OnceCell::new() }
    }

    fn architecture(&self) -> Result<Architecture, Reason> {
        Architecture::of(self.models.first().ok_or_else(|| inexpressible("the CPU's model is not known"))?)
    }

    pub(super) fn registered(&self) -> &[Registered] {
        self.registered.get_or_init(|| match self.architecture() {
            Ok(architecture) => registry::registered(self.sys, &self.models[0], architecture),
            Err(_) => Vec::new(),
        })
    }

    /// Every name in this machine's tables, or why there are none.
    pub(super) fn names(&self) -> Result<Vec<String>, NoTable> {
        let mut names = Vec::new();
        for model in &self.models {
            names.extend(self.tables.of(model)?.events().map(|event| event.name.to_owned()));
        }
        Ok(names)
    }

    /// The event that the tables call `name`, if they have one.
    pub(super) fn named(&self, name: &str) -> Option<Config> {
        let (mut configs, mut is_everywhere) = (Vec::new(), true);
        for model in &self.models {
            let table = self.tables.of(model).ok();
            let entries: Vec<_> = table.iter().flat_map(|table| table.events_named(name)).collect();
            let has = |pmu| entries.iter().any(|entry| entry.pmu == pmu);
            if !entries.is_empty() && !entries.iter().any(|entry| entry.is_core()) {
                return Some(Err(inexpressible("Windows counts only the events of cores")));
            }
            is_everywhere &= has("cpu") || has("cpu_core") && has("cpu_atom");
            for entry in entries.iter().filter(|entry| entry.is_core()) {
                let config = parse_terms(entry.terms).and_then(|terms| self.with_terms(0, name, &terms));
                configs.push(config.unwrap_or_else(|error| Err(inexpressible(problem_of(error)))));
            }
        }
        let first = configs.first()?;
        Some(if is_everywhere && configs.iter().all(|config| config == first) {
            first.clone()
        } else {
            Err(by_core_type())
        })
    }

    /// `cpu/event=0xa3,umask=4/` and `cpu/NAME,cmask=1/`. The terms replace fields of `config`.
    pub(super) fn with_terms(&self, mut config: u64, label: &str, terms: &[Term]) -> Result<Config, Error> {
        let fields = match self.architecture() {
            Ok(architecture) => architecture.fields(),
            Err(reason) => return Ok(Err(reason)),
        };
        let wrong = |problem| Error::encoding(label, problem);
        let is_term = |name: &str| {
            let mut all =
                ["event", "config", "period"].iter().chain(&SECOND_REGISTER_TERMS).chain(&OTHER_TERMS);
            all.any(|term| term.eq_ignore_ascii_case(name))
        };
        for term in terms.iter().filter(|term| !is_term(&term.name)) {
            match self.named(&term.name).filter(|_| term.value == TermValue::Bare) {
                Some(Ok(named)) => config = named,
                Some(Err(reason)) => return Ok(Err(reason)),
                None => {
                    let known = fields.iter().map(|field| field.term.to_owned());
                    return Err(Error::unknown(
                        "term",
                        &term.name,
                        known.chain(self.names().unwrap_or_default()),
                    ));
                }
            }
        }
        for term in terms.iter().filter(|term| is_term(&term.name)) {
            let name = term.name.to_ascii_lowercase();
            let number = match &term.value {
                TermValue::Bare => 1,
                TermValue::Number(number) => *number,
                TermValue::Text(text) => return Err(wrong(format!("{name} takes a number, not {text:?}"))),
            };
            match fields.iter().find(|field| field.term == name) {
                Some(field) if number > field.largest => {
                    return Err(wrong(format!(
                        "{name} is at most {:#x} on Windows, not {number:#x}",
                        field.largest
                    )));
                }
                Some(field) => config = config & !(field.largest << field.shift) | number << field.shift,
                None if name == "config" => config = number,
                None if name == "period" || number == 0 => {}
                None if SECOND_REGISTER_TERMS.contains(&name.as_str()) => return Ok(Err(second_register())),
                None => {
                    return Ok(Err(inexpressible(format!(
                        "a profile source of Windows has no {name} on this CPU"
                    ))));
                }
            }
        }
        Ok(Ok(config))
    }

    /// Those of the `listed` sources that count `config`, best first.
    pub(super) fn sources(&self, listed: &[Source], config: u64) -> Result<Vec<Source>, Reason> {
        let architecture = self.architecture()?;
        let registered = self.registered().iter().filter(|source| source.config == Some(config));
        let registered: Vec<&str> = registered.map(|source| source.name.as_str()).collect();
        if let Ok(found) = sources::find(listed, &[architecture.built_in(config), &registered].concat()) {
            return Ok(found);
        }
        if let Some(name) = registered.first() {
            return Err(awaits_restart(name));
        }
        let values: Vec<_> =
            architecture.values(config)?.iter().map(|(name, number)| format!("{name}={number:#x}")).collect();
        Err(inexpressible("Windows counts it only once it is registered as a profile source").with_remedy(
            format!(
                "register {} and restart; `cyclometer plan -e r{config:x}` prints the registry file",
                values.join(", ")
            ),
        ))
    }
}

pub(super) fn awaits_restart(source: &str) -> Reason {
    inexpressible(format!("the source {source} is registered, and Windows does not list it yet"))
        .with_remedy("restart Windows")
}

pub(super) fn by_core_type() -> Reason {
    inexpressible("it is not one event on every type of core, and Windows programs all cores alike")
}

fn problem_of(error: Error) -> String {
    match error {
        Error::Encoding { problem, .. } => format!("its {problem}"),
        other => other.to_string(),
    }
}
