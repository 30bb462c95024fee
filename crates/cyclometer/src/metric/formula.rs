//! A compiled expression with the events that it needs, and its value over their readings.

use super::expression::{Context, Node, NodeId, Program, parse};
use crate::event::Portable;
use crate::{Amount, Cause, Error, Modes, Reading, Reason, Slice, Value};

#[derive(Clone, Default)]
pub(super) struct Formula {
    pub(super) program: Program,
    pub(super) root: NodeId,
    pub(super) inputs: Vec<Input>,
    /// Why it cannot be counted on this machine at all.
    pub(super) gap: Option<Reason>,
    /// Why it is an estimate whatever its inputs are.
    pub(super) doubt: Option<Reason>,
}

#[derive(Clone)]
pub(super) struct Input {
    /// What its reading is called. Inputs with one label are one event.
    pub(super) label: String,
    /// In perf's syntax; or, starting with `#`, a constant that this machine does not tell.
    pub(super) event: String,
    /// A user wrote it, so it is an error if there is no such event.
    pub(super) is_users: bool,
    /// Its modifiers choose the modes, which is then no accident.
    pub(super) chooses_modes: bool,
    pub(super) is_used: bool,
    /// Its place in the request, if it is counted.
    pub(super) position: Option<usize>,
}

impl Formula {
    /// Takes every name for an event, and consults no machine.
    pub(super) fn plain(text: &str) -> Result<Self, Error> {
        let mut formula = Self::default();
        formula.root = parse(text, text, &mut formula, 0)?;
        Ok(formula)
    }

    #[inline(never)]
    pub(super) fn input(&mut self, label: &str, event: &str, is_users: bool) -> NodeId {
        let index = self.inputs.iter().position(|input| input.label == label).unwrap_or(self.inputs.len());
        if index == self.inputs.len() {
            let (label, event) = (label.to_owned(), event.to_owned());
            let input =
                Input { label, event, is_users, chooses_modes: false, is_used: false, position: None };
            self.inputs.push(input);
        }
        self.program.add(Node::Input(index))
    }

    /// `readings` has an entry for each input, empty for one that is not used or not counted.
    /// There is no value for a slice that an input lacks.
    pub(super) fn value(&self, readings: &[Option<&Reading>], slice: Option<&Slice>) -> Option<Value> {
        if let Some(gap) = &self.gap {
            return slice.is_none().then(|| Value::Unavailable(gap.clone()));
        }
        let mut numbers = vec![f64::NAN; readings.len()];
        let (mut absence, mut doubt, mut mismatch) = (None, None, None);
        let (mut pass, mut first) = (None, None);
        for (index, reading) in readings.iter().enumerate() {
            let Some(reading) = *reading else { continue };
            let value = match slice {
                Some(slice) if !is_wall_time(reading) => {
                    &reading.parts.iter().find(|part| part.slice == *slice)?.value
                }
                _ => &reading.value,
            };
            match value.amount() {
                Some(amount) => (numbers[index], doubt) = (amount.as_f64(), doubt.or(value.reason())),
                None => absence = absence.or(Some(value)),
            }
            if *pass.get_or_insert(reading.pass) != reading.pass {
                mismatch = Some("its inputs come from different passes".to_owned());
            }
            if is_wall_time(reading) {
                continue;
            }
            // Modes that were asked for by name are not a narrowing.
            let modes =
                if self.inputs[index].chooses_modes { Some(Modes::All) } else { reading.scope.modes() };
            let (other, other_modes): (&Reading, Option<Modes>) = *first.get_or_insert((reading, modes));
            // An input without modes must not hide a difference between the later ones.
            if other_modes.is_none() {
                first = Some((reading, modes));
            }
            if !other.scope.has_subject_of(&reading.scope) || modes.or(other_modes) != other_modes.or(modes) {
                let ((a, a_scope), (b, b_scope)) =
                    ((&other.name, &other.scope), (&reading.name, &reading.scope));
                mismatch = Some(format!("its inputs differ in scope: {a} ({a_scope}) and {b} ({b_scope})"));
            }
        }
        if slice.is_some() && first.is_none() {
            return None;
        }
        let number = self.program.run(self.root, &numbers);
        let mut value = match absence {
            Some(absence) => return Some(absence.clone()),
            None if number.is_nan() => return Some(unavailable("a divisor is 0")),
            None if number.is_infinite() => return Some(unavailable("it is too large for a number")),
            None => Value::Exact(Amount::Real(number)),
        };
        if let Some(doubt) = doubt.or(self.doubt.as_ref()) {
            value = value.weaken(doubt.clone());
        }
        Some(if let Some(mismatch) = mismatch { flagged(value, mismatch) } else { value })
    }
}

impl Context for Formula {
    fn program(&mut self) -> &mut Program {
        &mut self.program
    }

    fn knows(&mut self, name: &str) -> bool {
        Portable::from_name(name).is_some() || !name.contains('-')
    }

    fn value(&mut self, function: &str, name: &str, _: u32) -> Result<NodeId, Error> {
        Ok(if function.is_empty() {
            self.input(name, name, false)
        } else {
            self.program.add(Node::Number(1.0))
        })
    }
}

/// Wall time has no owner, so it goes with any scope and any slice.
pub(super) fn is_wall_time(reading: &Reading) -> bool {
    reading.meaning == Some(Portable::WallTime)
}

pub(super) fn unavailable(text: &str) -> Value {
    Value::Unavailable(Reason::new(Cause::NotCounted, text))
}

/// Marks a value as an estimate, and says why even if it is one already.
#[inline(never)]
pub(super) fn flagged(value: Value, text: String) -> Value {
    let reason = Reason::new(Cause::Imprecise, text);
    match value {
        Value::Estimated(amount, earlier) => Value::Estimated(amount, earlier.and(&reason)),
        value => value.weaken(reason),
    }
}
