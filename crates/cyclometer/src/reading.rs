//! One named value, with its source and scope.

use std::fmt;

use crate::event::Portable;
use crate::{Amount, CpuId, Scope, ThreadId, Unit, Value};

/// What one event came to over one window.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) unit: Unit,
    pub(crate) source: &'static str,
    pub(crate) scope: Scope,
    pub(crate) note: Option<String>,
    pub(crate) coverage: Option<f64>,
    pub(crate) parts: Vec<Part>,
    /// What the event means, whatever it was called, so that ratios find their inputs.
    pub(crate) meaning: Option<Portable>,
    /// The event's place in the request, which orders readings from several passes.
    pub(crate) position: usize,
    pub(crate) pass: usize,
    /// A height that was reached, such as peak memory, whose windows do not add up.
    pub(crate) is_level: bool,
}

/// The share of a [`Reading`] that belongs to one core type, CPU or thread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// Whose share this is.
    pub slice: Slice,
    /// The share, in the reading's unit.
    pub value: Value,
}

/// The owner of a [`Part`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Slice {
    /// All cores of one type, by the system's name for it.
    CoreKind(String),
    /// One CPU.
    Cpu(CpuId),
    /// One thread with its name, and whatever it started while it was counted.
    Thread(ThreadId, String),
}

impl fmt::Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CoreKind(kind) => f.write_str(kind),
            Self::Cpu(cpu) => write!(f, "CPU{cpu}"),
            Self::Thread(id, name) => write!(f, "{name}-{id}"),
        }
    }
}

impl Reading {
    /// A reading from a source of the caller's own.
    #[doc(hidden)]
    pub fn new(
        name: impl Into<String>,
        value: Value,
        unit: Unit,
        source: &'static str,
        scope: Scope,
    ) -> Self {
        Self {
            name: name.into(),
            value,
            unit,
            source,
            scope,
            note: None,
            coverage: None,
            parts: Vec::new(),
            meaning: None,
            position: 0,
            pass: 0,
            is_level: false,
        }
    }

    /// The event as it was written in the request.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number and its quality.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// What the number counts.
    pub fn unit(&self) -> &Unit {
        &self.unit
    }

    /// The interface that gave the number, such as `perf_event` or `getrusage`.
    pub fn source(&self) -> &str {
        self.source
    }

    /// What the number really covers.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// What the event stands for on this machine, where the name could mislead.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// The share of the window for which a multiplexed counter ran.
    pub fn coverage(&self) -> Option<f64> {
        self.coverage
    }

    /// Whether it is a height that was reached, such as peak memory, so that its windows do not add up.
    #[doc(hidden)]
    pub fn is_level(&self) -> bool {
        self.is_level
    }

    /// The split that was asked for; otherwise the split by core type on a CPU that has several.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Changes the value and each of its parts, as when dividing by an iteration count.
    #[doc(hidden)]
    #[must_use]
    pub fn map(mut self, change: impl Fn(Value) -> Value) -> Self {
        self.value = change(self.value);
        for part in &mut self.parts {
            part.value = change(part.value.clone());
        }
        self
    }

    /// Adds a later window of the same event.
    pub(crate) fn add(&mut self, later: &Self) {
        self.join(later, Value::plus);
    }

    pub(crate) fn join(&mut self, later: &Self, join: fn(&Value, &Value) -> Value) {
        self.value = join(&self.value, &later.value);
        self.coverage = self.coverage.into_iter().chain(later.coverage).reduce(f64::min);
        for part in &later.parts {
            match self.parts.iter_mut().find(|own| own.slice == part.slice) {
                Some(own) => own.value = join(&own.value, &part.value),
                None => self.parts.push(part.clone()),
            }
        }
    }
}

/// The value alone: `1,234`, `≈1,234` or `–`.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.unit.show_value(&self.value))
    }
}

impl Unit {
    /// Like [`show`](Self::show), with `≈` before an estimate and a dash for what is unavailable.
    #[doc(hidden)]
    pub fn show_value(&self, value: &Value) -> String {
        let marked = |mark: &str, amount: &Amount| format!("{mark}{}", self.show(*amount));
        match value {
            Value::Exact(amount) => marked("", amount),
            Value::Estimated(amount, _) => marked("≈", amount),
            Value::Unavailable(_) => "–".to_owned(),
        }
    }
}
