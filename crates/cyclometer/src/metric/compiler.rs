//! Turns one metric into a formula over the events of one type of core, or of all.

use super::cores::{Author, CONSTANTS, Core, Definition};
use super::expression::{Context, Node, NodeId, Program, parse};
use super::families::ANY_ARM;
use super::formula::Formula;
use crate::event::{CacheEvent, Portable};
use crate::{Cause, Error, Reason, Request};

/// The event that must lead any group with Intel's `topdown-*` events.
pub(super) const SLOTS: &str = "slots";

pub(super) struct Compiler<'a> {
    core: &'a Core<'a>,
    users: &'a [Definition<'a>],
    /// Events are those of `core` alone, on a CPU that has other types.
    is_aimed: bool,
    /// A definition was used that other types of core do not share.
    pub(super) is_specific: bool,
    pub(super) formula: Formula,
    /// The definitions that are being parsed, outermost first.
    open: Vec<Definition<'a>>,
    /// Each name is looked up and expanded once, however often it is used.
    done: Vec<(Author, String, NodeId)>,
}

impl<'a> Compiler<'a> {
    pub(super) fn run(
        core: &'a Core<'a>,
        users: &'a [Definition<'a>],
        is_aimed: bool,
        definition: Definition<'a>,
    ) -> Result<Self, Error> {
        let (formula, open, done) = Default::default();
        let mut compiler = Self { core, users, is_aimed, is_specific: false, formula, open, done };
        compiler.formula.root = compiler.expand(definition, 0)?;
        let Formula { program, root, inputs, .. } = &mut compiler.formula;
        program.inputs_of(*root, &mut |index| inputs[index].is_used = true);
        Ok(compiler)
    }

    /// Checks the events that are used. A vendor's metric may need a PMU that this machine lacks.
    pub(super) fn check(&mut self) -> Result<(), Error> {
        for input in self.formula.inputs.iter_mut().filter(|input| input.is_used) {
            let gap = if input.event.starts_with('#') {
                self.core.lack_of(&input.event)
            } else {
                match (self.core.names.sources(&input.event), Request::new([&input.event])) {
                    (Ok(_), Ok(request)) if !input.event.contains('?') => {
                        input.chooses_modes = request.events[0].modifiers.modes().is_some();
                        continue;
                    }
                    (Ok(_), _) => return Err(Error::metric(&input.event, "it is not one event".to_owned())),
                    (Err(error), _) if input.is_users => return Err(error),
                    _ if input.event.ends_with("/R") || input.event.ends_with(":R") => Reason::new(
                        Cause::NotSupported,
                        format!("it needs {}, a retirement latency, which cannot be counted", input.label),
                    ),
                    _ => self.core.obstacle.clone().unwrap_or_else(|| {
                        let text = format!("it needs {}, which this machine does not offer", input.label);
                        Reason::new(Cause::NotSupported, text)
                            .with_remedy("a hypervisor may hide it, or the kernel may lack its driver")
                    }),
                }
            };
            self.formula.gap.get_or_insert(gap);
        }
        Ok(())
    }

    fn expand(&mut self, definition: Definition<'a>, depth: u32) -> Result<NodeId, Error> {
        let (author, metric) = definition;
        let address = metric.expression.as_ptr();
        if let Some(first) = self.open.iter().position(|(_, own)| own.expression.as_ptr() == address) {
            let mut problem = "it depends on itself: ".to_owned();
            for (_, step) in &self.open[first..] {
                problem += step.name;
                problem += " → ";
            }
            return Err(Error::metric(metric.name, problem + metric.name));
        }
        // Each type of Arm core has a table of its own, whereas Intel's share one.
        let is_arm = self.core.pmu.starts_with("arm") && author == Author::Vendor;
        self.is_specific |= author == Author::Family || metric.pmu.starts_with("cpu_") || is_arm;
        if author == Author::Family && self.core.family == ANY_ARM {
            let text = "these are the architecture's formulas, unconfirmed for this core";
            self.formula.doubt = Some(Reason::new(Cause::Imprecise, text));
        }
        match metric.expression.strip_prefix('r') {
            Some(code) if author == Author::Family && u64::from_str_radix(code, 16).is_ok() => {
                let aimed = self.on_core(&format!("config=0x{code}"));
                let event = if self.is_aimed { &aimed } else { metric.expression };
                let label = if self.is_aimed { &self.on_core(metric.name) } else { metric.name };
                Ok(self.formula.input(label, event, false))
            }
            _ => {
                self.open.push(definition);
                let node = parse(metric.name, metric.expression, self, depth);
                self.open.pop();
                node
            }
        }
    }

    fn author(&self) -> Author {
        self.open.last().map_or(Author::User, |definition| definition.0)
    }

    fn definition(&self, name: &str) -> Result<Option<Definition<'a>>, Error> {
        let author = self.author();
        match self.users.iter().find(|(_, own)| author == Author::User && own.name.eq_ignore_ascii_case(name))
        {
            Some(definition) => Ok(Some(*definition)),
            // These need no table, which is slow to load.
            None if is_generic(name) || name.contains(['/', ':']) => Ok(None),
            None => self.core.definition(name, author),
        }
    }

    #[inline(never)]
    fn on_core(&self, terms: &str) -> String {
        format!("{}/{terms}/", self.core.pmu)
    }

    fn event(&mut self, written: &str) -> NodeId {
        let (mut name, is_users) = (written, self.author() == Author::User);
        // Tables spell one event in several ways, and it should take one counter.
        if let Some((pmu, rest)) = name.split_once('/')
            && let Some(plain) = rest.strip_suffix('/')
            && !is_users
            && self.core.is_called(pmu)
            && (self.is_aimed || self.core.pmu == "cpu")
            && !plain.contains([',', '='])
        {
            name = plain;
        }
        if name.eq_ignore_ascii_case("topdown.slots") {
            name = SLOTS;
        }
        let mut event = name.to_owned();
        if self.is_aimed && !name.contains('/') {
            let (plain, modifiers) = name.split_once(':').unwrap_or((name, ""));
            let aimed = self.on_core(plain) + modifiers;
            if self.core.names.sources(&aimed).is_ok() {
                event = aimed;
            }
        }
        // Case matters only in modifiers.
        let mut label = event.clone();
        label[..event.rfind(['/', ':']).unwrap_or(event.len())].make_ascii_lowercase();
        let node = self.formula.input(&label, &event, is_users);
        if name.starts_with("topdown-") && self.core.names.sources(&self.on_core(SLOTS)).is_ok() {
            let (zero, slots) = (self.number(0.0), self.event(SLOTS));
            let nothing = self.program().add(Node::Binary(b'*', zero, slots));
            return self.program().add(Node::Binary(b'+', node, nothing));
        }
        // The tables' spellings of the times, as in `duration_time`, are in seconds.
        let divisor = if label.ends_with("_time") && Portable::from_name(&label).is_some() {
            Some(1e9)
        } else if self.author() == Author::Vendor {
            // perf gives a table's formula the counts, though it shows them scaled.
            self.core.names.scale(&event)
        } else {
            None
        };
        let Some(divisor) = divisor else { return node };
        let divisor = self.number(divisor);
        self.program().add(Node::Binary(b'/', node, divisor))
    }

    fn number(&mut self, number: f64) -> NodeId {
        self.program().add(Node::Number(number))
    }
}

impl Context for Compiler<'_> {
    fn program(&mut self) -> &mut Program {
        &mut self.formula.program
    }

    fn knows(&mut self, name: &str) -> bool {
        if name.starts_with('#') {
            return !name.contains('-');
        }
        is_generic(name)
            || matches!(self.definition(name), Ok(Some(_)))
            || self.core.names.sources(name).is_ok()
    }

    fn value(&mut self, function: &str, name: &str, depth: u32) -> Result<NodeId, Error> {
        let number = match function {
            "has_event" => f64::from(u8::from(self.core.names.sources(name).is_ok())),
            "strcmp_cpuid_str" => {
                f64::from(u8::from(self.core.model.as_ref().is_some_and(|model| model.is_covered_by(name))))
            }
            "source_count" => match self.core.names.sources(name) {
                Ok(count) => count as f64,
                // The check of the event says why.
                Err(_) => return Ok(self.event(name)),
            },
            _ if name.starts_with('#') => {
                let name = &name.to_ascii_lowercase();
                self.is_specific |= name == "#slots";
                match self.core.constant(name) {
                    Some(number) => number,
                    None if self.author() == Author::User && !CONSTANTS.split(' ').any(|own| own == name) => {
                        return Err(Error::unknown("constant", name, CONSTANTS.split(' ')));
                    }
                    None => return Ok(self.formula.input(name, name, false)),
                }
            }
            _ => {
                let author = self.author();
                if let Some(known) = self.done.iter().find(|known| known.0 == author && known.1 == name) {
                    return Ok(known.2);
                }
                let node = match self.definition(name)? {
                    Some(definition) => self.expand(definition, depth)?,
                    None => self.event(name),
                };
                self.done.push((author, name.to_owned(), node));
                return Ok(node);
            }
        };
        Ok(self.number(number))
    }
}

pub(super) fn is_generic(name: &str) -> bool {
    Portable::from_name(name).is_some() || CacheEvent::from_name(name).is_some()
}
