//! From a thread's registers and a copy of its stack to the calls that led there.
//!
//! The walk follows each module's call-frame information (CFI), and frame pointers where there is none. It
//! stops rather than guess, so a stack may be short but holds no invented frame.

mod machine;
mod rule;
mod tables;
mod walk;

use cyclometer::{ProcessId, Reason};

pub use self::machine::{Architecture, Registers};
use self::tables::{ModuleIndex, Modules};
use crate::record::{Completeness, Record, StackEntry};
use crate::sum::AddressSpaces;
use crate::symbols::Search;

/// Unwinds the user stacks of Linux processes.
pub struct Unwinder {
    architecture: Architecture,
    spaces: AddressSpaces<ModuleIndex>,
    /// Of any process, which shows how many bits the kernel gives an address.
    highest_mapping: u64,
    modules: Modules,
}

impl Unwinder {
    /// For a recording of this architecture, which need not be this machine's.
    pub fn new(architecture: Architecture, search: Search) -> Self {
        Self {
            architecture,
            spaces: AddressSpaces::default(),
            highest_mapping: 0,
            modules: Modules::new(architecture, search),
        }
    }

    /// Keeps up with the processes' mappings. No file is opened until a stack passes through it.
    pub fn follow(&mut self, record: &Record) {
        match record {
            Record::Map(mapping) if mapping.process.is_some() => {
                self.highest_mapping = self.highest_mapping.max(mapping.start.0);
                self.spaces.map(mapping, self.modules.index_of(&mapping.module));
            }
            _ => drop(self.spaces.follow(record)),
        }
    }

    /// The user frames, innermost first. `stack` is the valid part of the copy, which starts at the stack
    /// pointer.
    pub fn unwind(
        &mut self,
        process: ProcessId,
        registers: Registers<'_>,
        stack: &[u8],
    ) -> (Vec<StackEntry>, Completeness) {
        walk::walk(self, process, registers, stack)
    }

    /// Why stacks broke off, and in which modules.
    pub fn problems(&self) -> Vec<Reason> {
        let problems = self.modules.shortfalls.grouped().into_iter().map(|reason| {
            Reason::new(reason.cause(), format!("unwinding {}", reason.text()))
                .with_remedy(reason.remedy().unwrap_or_default())
        });
        problems.collect()
    }
}
