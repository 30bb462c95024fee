//! One row of call-frame information: how to get the caller's registers from those at an address.

use addr2line::gimli::{
    self, CfaRule, Encoding, EvaluationResult, FrameDescriptionEntry, Location, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, Value,
};

use super::machine::{ARM64_LINK_REGISTER, Architecture, COLUMNS, Column, Stack, State};
use crate::record::Completeness::{self, Broken};

pub(super) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// The canonical frame address, which is the caller's stack pointer.
enum Cfa {
    Offset(Column, i64),
    Computed(Box<[u8]>),
}

enum Saved {
    Nowhere,
    /// From the CFA.
    At(i64),
    Is(i64),
    In(Column),
    AtComputed(Box<[u8]>),
    IsComputed(Box<[u8]>),
}

pub(super) struct Rule {
    cfa: Cfa,
    saved: Box<[(Column, Saved)]>,
    return_address: Column,
    /// The caller was interrupted by a signal, and made no call.
    pub(super) is_signal_frame: bool,
}

impl Rule {
    /// For code that has pushed `depth` bytes and saved nothing.
    pub(super) fn frameless(architecture: Architecture, depth: i64) -> Self {
        let (depth, return_address, saved) = match architecture {
            Architecture::X86_64 => (depth + 8, 16, vec![(16, Saved::At(-8))]),
            _ => (depth, ARM64_LINK_REGISTER, Vec::new()),
        };
        let cfa = Cfa::Offset(architecture.stack_pointer(), depth);
        Self { cfa, saved: saved.into(), return_address, is_signal_frame: false }
    }

    /// For arm64's `rt_sigreturn` trampoline, which has no CFI. The registers follow a `siginfo` of 128 bytes,
    /// 176 of the `ucontext`, and the fault address (`arch/arm64/kernel/signal.c`).
    pub(super) fn arm64_signal_frame() -> Self {
        let saved = (0..COLUMNS).map(|column| (column, Saved::At(8 * i64::from(column)))).collect();
        Self { cfa: Cfa::Offset(31, 128 + 176 + 8), saved, return_address: 32, is_signal_frame: true }
    }

    pub(super) fn from_table<'a, S: UnwindSection<Reader<'a>>>(
        section: &S,
        bases: &gimli::BaseAddresses,
        entry: &FrameDescriptionEntry<Reader<'a>>,
        address: u64,
    ) -> Option<Self> {
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address).ok()?;
        let code =
            |expression: &UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Cfa::Offset(register.0, *offset),
            CfaRule::Expression(expression) => Cfa::Computed(code(expression)?),
        };
        let saved = row.registers().filter(|(register, _)| register.0 < COLUMNS).map(|(register, rule)| {
            let saved = match rule {
                RegisterRule::Undefined => Saved::Nowhere,
                RegisterRule::SameValue => Saved::In(register.0),
                RegisterRule::Offset(offset) => Saved::At(*offset),
                RegisterRule::ValOffset(offset) => Saved::Is(*offset),
                RegisterRule::Register(other) => Saved::In(other.0),
                RegisterRule::Expression(expression) => Saved::AtComputed(code(expression)?),
                RegisterRule::ValExpression(expression) => Saved::IsComputed(code(expression)?),
                _ => return None,
            };
            Some((register.0, saved))
        });
        let (return_address, is_signal_frame) =
            (entry.cie().return_address_register().0, entry.is_signal_trampoline());
        Some(Self { cfa, saved: saved.collect::<Option<_>>()?, return_address, is_signal_frame })
    }

    fn saved(&self, wanted: Column) -> Option<&Saved> {
        self.saved.iter().find(|(column, _)| *column == wanted).map(|(_, saved)| saved)
    }

    /// An undefined return address is how `_start` and `clone` say that nothing called them.
    pub(super) fn is_first_frame(&self) -> bool {
        matches!(self.saved(self.return_address), Some(Saved::Nowhere))
    }

    /// The caller's registers.
    pub(super) fn apply(
        &self,
        architecture: Architecture,
        state: &State,
        stack: Stack<'_>,
    ) -> Result<State, Completeness> {
        let cfa = match &self.cfa {
            Cfa::Offset(column, offset) => match state.get(*column) {
                Some(base) => base.wrapping_add_signed(*offset),
                None => self.cfa_by_frame_record(architecture, state).ok_or(Broken)?,
            },
            Cfa::Computed(code) => evaluate(code, None, state, stack)?,
        };
        let mut caller = state.preserved(architecture);
        caller.set(architecture.stack_pointer(), Some(cfa));
        let mut return_address = match architecture {
            Architecture::X86_64 => Err(Broken),
            _ => state.get(self.return_address).ok_or(Broken),
        };
        for (column, saved) in &self.saved {
            let value = match saved {
                Saved::Nowhere => Err(Broken),
                Saved::At(offset) => match cfa.wrapping_add_signed(*offset) {
                    // Compilers do not describe an epilogue's pops: a slot below the stack was restored.
                    slot if slot < stack.start && *column != architecture.program_counter() => {
                        state.get(*column).ok_or(Broken)
                    }
                    slot => stack.read(slot),
                },
                Saved::Is(offset) => Ok(cfa.wrapping_add_signed(*offset)),
                Saved::In(other) => state.get(*other).ok_or(Broken),
                Saved::AtComputed(code) => {
                    evaluate(code, Some(cfa), state, stack).and_then(|slot| stack.read(slot))
                }
                Saved::IsComputed(code) => evaluate(code, Some(cfa), state, stack),
            };
            caller.set(*column, value.ok());
            if *column == self.return_address {
                return_address = value;
            }
        }
        if !self.is_signal_frame && architecture == Architecture::Arm64 {
            // The call overwrote the caller's own link register.
            caller.set(ARM64_LINK_REGISTER, None);
        }
        caller.set(architecture.program_counter(), Some(return_address?));
        Ok(caller)
    }

    /// After a step by frame pointer, arm64's stack pointer is unknown. The frame pointer still points at where
    /// its old value is saved, next to the return address.
    fn cfa_by_frame_record(&self, architecture: Architecture, state: &State) -> Option<u64> {
        let column = architecture.frame_pointer();
        match (self.saved(column)?, self.saved(self.return_address)?) {
            (Saved::At(record), Saved::At(next))
                if architecture == Architecture::Arm64 && record.wrapping_add(8) == *next =>
            {
                Some(state.get(column)?.wrapping_sub(*record as u64))
            }
            _ => None,
        }
    }
}

fn evaluate(code: &[u8], cfa: Option<u64>, state: &State, stack: Stack<'_>) -> Result<u64, Completeness> {
    const MOST_OPERATIONS: u32 = 256;
    let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = gimli::Expression(Reader::new(code, gimli::LittleEndian)).evaluation(encoding);
    evaluation.set_max_iterations(MOST_OPERATIONS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut step = evaluation.evaluate();
    loop {
        step = match step.map_err(|_| Broken)? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(state.get(register.0).ok_or(Broken)?))
            }
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => evaluation
                .resume_with_memory(Value::Generic(stack.read(address)? & u64::MAX >> (64 - 8 * size))),
            _ => return Err(Broken),
        };
    }
    match evaluation.as_result() {
        [gimli::Piece { location: Location::Address { address }, .. }] => Ok(*address),
        _ => Err(Broken),
    }
}
