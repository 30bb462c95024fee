//! From an event as written to the counter, or the configuration word, that counts it.

use super::slots::Demand;
use super::{Architecture, CounterSet, Table, TableEvent};
use crate::event::{Event, Selector, portable_names};
use crate::vocabulary::{APPLE_GAP, Generic, Meaning, on_apple};
use crate::{Cause, Error, Modes, Reason};

/// `CFGWORD_EL0A64EN_MASK` in xnu's osfmk/arm64/kpc.c.
const ARM_USER: u64 = 0x2_0000;
/// USR and OS of IA32_PERFEVTSELx, in osfmk/x86_64/kpc_x86.c. The kernel sets the enable bit.
const INTEL_USER: u64 = 0x1_0000;
const INTEL_KERNEL: u64 = 0x2_0000;
/// Event, unit mask, edge, invert and counter mask: what that file lets through, less the above.
const INTEL_SELECTOR_BITS: u64 = 0xff84_ffff;

/// How the PMU counts an event.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wiring {
    /// The table's name for the event.
    pub(crate) native: Option<String>,
    /// The selector, and the whole word for `kpc_set_config`. A fixed counter takes neither.
    pub(crate) config: Option<u64>,
    pub(crate) word: Option<u64>,
    pub(crate) modes: Modes,
    /// Why the count may not be of what the name says. With any cause but `Imprecise`, it is useless.
    pub(crate) doubt: Option<Reason>,
    pub(super) counters: CounterSet,
}

impl Wiring {
    pub(super) fn demand(&self) -> Option<Demand> {
        self.word.map(|word| Demand { bank: 0, counters: self.counters, word })
    }
}

fn unsupported(text: impl Into<String>) -> Reason {
    Reason::new(Cause::NotSupported, text)
}

impl Table {
    /// `Ok(None)` for an event that is not the PMU's.
    pub(super) fn wire(&self, event: &Event) -> Result<Option<Result<Wiring, Reason>>, Error> {
        let listed = match &event.selector {
            Selector::Native(name) => Some(self.event(name).ok_or_else(|| self.unknown(name))?),
            Selector::Raw(config) => {
                let counters = self.counters_for_raw(*config, event)?;
                return Ok(Some(self.configure(*config, counters, event)));
            }
            Selector::Portable(_) | Selector::Cache(_) => match Generic::of(&event.selector).map(on_apple) {
                None | Some(Meaning::Unknown) => return Ok(None),
                Some(meaning) => meaning.natives().find_map(|name| self.event(name)),
            },
            Selector::Pmu { .. } | Selector::Breakpoint(_) | Selector::Tracepoint { .. } => {
                return Ok(Some(Err(unsupported(
                    "PMU terms, breakpoints and tracepoints exist only on Linux",
                ))));
            }
        };
        let missing = || unsupported(APPLE_GAP).with_remedy("choose one by name from `cyclometer list`");
        Ok(Some(listed.ok_or_else(missing).and_then(|listed| self.wire_listed(listed, event))))
    }

    fn unknown(&self, name: &str) -> Error {
        let own = self.events.iter().map(|event| &event.name).chain(self.aliases.keys()).cloned();
        Error::unknown("event", name, own.chain(portable_names()))
    }

    fn wire_listed<'a>(&'a self, mut listed: &'a TableEvent, event: &Event) -> Result<Wiring, Reason> {
        let is_narrowed = requested_modes(event)?.is_some_and(|modes| modes != Modes::All);
        if listed.config.is_none() && is_narrowed {
            let twin = self.configurable_twin(listed);
            listed =
                twin.ok_or_else(|| unsupported("its fixed counter counts user and kernel mode together"))?;
        }
        let native = Some(listed.name.clone());
        Ok(match listed.config {
            Some(config) => Wiring {
                native,
                doubt: self.doubt(listed),
                ..self.configure(config, listed.counters, event)?
            },
            None => Wiring {
                native,
                config: None,
                word: None,
                modes: Modes::All,
                doubt: None,
                counters: listed.counters,
            },
        })
    }

    fn configurable_twin(&self, fixed: &TableEvent) -> Option<&TableEvent> {
        let name =
            fixed.fallback.as_deref().or((fixed.name == "FIXED_CYCLES").then_some("CORE_ACTIVE_CYCLE"))?;
        self.event(name).filter(|twin| twin.config.is_some())
    }

    fn configure(&self, config: u64, counters: CounterSet, event: &Event) -> Result<Wiring, Reason> {
        let (modes, bits) = match (self.architecture, requested_modes(event)?) {
            (Architecture::Arm64, None | Some(Modes::User)) => (Modes::User, ARM_USER),
            // `set_modes` in osfmk/arm64/kpc.c would count user mode instead, and report success.
            (Architecture::Arm64, Some(_)) => {
                return Err(unsupported(
                    "on Apple Silicon, macOS lets configurable counters see user mode only",
                ));
            }
            (Architecture::X86, Some(Modes::User)) => (Modes::User, INTEL_USER),
            (Architecture::X86, Some(Modes::Kernel)) => (Modes::Kernel, INTEL_KERNEL),
            (Architecture::X86, _) => (Modes::All, INTEL_USER | INTEL_KERNEL),
        };
        Ok(Wiring {
            native: None,
            config: Some(config),
            word: Some(config | bits),
            modes,
            doubt: None,
            counters,
        })
    }

    /// The kernel drops bits that the chip lacks and accepts any counter, without an error.
    fn counters_for_raw(&self, config: u64, event: &Event) -> Result<CounterSet, Error> {
        let configurable = || self.events.iter().filter(|listed| listed.config.is_some());
        let (valid, identifying) = match self.architecture {
            Architecture::X86 => (INTEL_SELECTOR_BITS, 0xffff),
            Architecture::Arm64 if configurable().any(|listed| listed.config > Some(0xff)) => {
                (0xffff, 0xffff)
            }
            Architecture::Arm64 => (0xff, 0xff),
        };
        if config & !valid != 0 {
            let problem = format!("this chip's event selectors have only the bits {valid:#x}");
            return Err(Error::Encoding { event: event.label.clone(), problem });
        }
        let known = configurable().filter(|listed| listed.config == Some(config & identifying));
        let safest = || match self.architecture {
            Architecture::Arm64 => configurable().map(|listed| listed.counters).reduce(CounterSet::and),
            // Counters beyond the first four, where there are any, take only some events.
            Architecture::X86 => {
                Some(CounterSet(self.configurable.iter().take(4).map(|counter| 1 << counter).sum()))
            }
        };
        let counters = known.map(|listed| listed.counters).reduce(CounterSet::and).or_else(safest);
        counters.filter(|counters| !counters.is_empty()).ok_or_else(|| Error::Encoding {
            event: event.label.clone(),
            problem: "the table does not show which counters can count it".to_owned(),
        })
    }

    /// Many Intel events also need a counter mask, an edge or invert bit, or a second register.
    /// Apple's tables hold none of those.
    fn doubt(&self, listed: &TableEvent) -> Option<Reason> {
        let is_plain = self.aliases(listed).next().is_some()
            || listed.name.starts_with("LONGEST_LAT_CACHE.")
            || self.events.iter().any(|fixed| fixed.fallback.as_ref() == Some(&listed.name));
        if self.architecture == Architecture::Arm64 || is_plain {
            return None;
        }
        let reason =
            match self.events.iter().find(|other| other.config == listed.config && other.name != listed.name)
            {
                Some(other) => unsupported(format!("the table gives it the same encoding as {}", other.name)),
                None => Reason::new(
                    Cause::Imprecise,
                    "the table omits any counter mask, edge or invert bit that it needs",
                ),
            };
        Some(reason.with_remedy("give Intel's full encoding as a raw event, such as r40004a3"))
    }
}

fn requested_modes(event: &Event) -> Result<Option<Modes>, Reason> {
    let asked = event.modifiers;
    if asked.hypervisor || asked.guest || asked.host || asked.non_idle {
        return Err(unsupported("macOS has nothing like the modifiers h, G, H and I"));
    }
    Ok(asked.modes())
}
