//! Registers and stack memory, as far as a sample holds them.

use crate::record::Completeness;

/// The instruction set of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64.
    X86_64,
    /// AArch64.
    Arm64,
    /// RV64, whose stacks are walked by frame pointer only.
    Riscv64,
}

/// A sample's user registers, in the numbering of `asm/perf_regs.h`.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    /// `sample_regs_user`.
    pub mask: u64,
    /// One for each bit of the mask, from the lowest.
    pub values: &'a [u64],
}

impl Architecture {
    /// This machine's.
    pub fn host() -> Option<Self> {
        Self::from_name(std::env::consts::ARCH)
    }

    /// From what `uname -m` prints.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" | "amd64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Arm64),
            "riscv64" => Some(Self::Riscv64),
            _ => None,
        }
    }

    /// The registers to sample. `None` where CFI is not followed, so that a copy of the stack would add
    /// nothing to the kernel's own walk by frame pointer.
    pub fn register_mask(self) -> Option<u64> {
        match self {
            // The general registers and ip, without flags and segments.
            Self::X86_64 => Some(0xff_01ff),
            Self::Arm64 => Some((1 << 33) - 1),
            Self::Riscv64 => None,
        }
    }

    pub(super) fn stack_pointer(self) -> Column {
        match self {
            Self::X86_64 => 7,
            Self::Arm64 => 31,
            Self::Riscv64 => 2,
        }
    }

    pub(super) fn frame_pointer(self) -> Column {
        match self {
            Self::X86_64 => 6,
            Self::Arm64 => 29,
            Self::Riscv64 => 8,
        }
    }

    pub(super) fn program_counter(self) -> Column {
        if self == Self::X86_64 { 16 } else { 32 }
    }

    /// As a mask of columns.
    fn preserved_by_calls(self) -> u64 {
        match self {
            Self::X86_64 => 1 << 3 | 1 << 6 | 0xf << 12,
            Self::Arm64 => 0x7ff << 19,
            Self::Riscv64 => 0,
        }
    }

    fn column_of(self, perf_number: u16) -> Option<Column> {
        match (self, perf_number) {
            // perf has ax bx cx dx, and DWARF ax dx cx bx.
            (Self::X86_64, 0..=7) => Some([0, 3, 2, 1, 4, 5, 6, 7][usize::from(perf_number)]),
            (Self::X86_64, 8) | (Self::Riscv64, 0) => Some(self.program_counter()),
            (Self::X86_64, 16..=23) => Some(perf_number - 8),
            (Self::Arm64, 0..=32) | (Self::Riscv64, 1..=31) => Some(perf_number),
            _ => None,
        }
    }
}

/// A register, by DWARF's number.
pub(super) type Column = u16;

pub(super) const COLUMNS: Column = 33;
pub(super) const ARM64_LINK_REGISTER: Column = 30;

/// The registers of one frame.
#[derive(Clone)]
pub(super) struct State {
    values: [u64; COLUMNS as usize],
    known: u64,
}

impl State {
    pub(super) fn sampled(architecture: Architecture, registers: Registers<'_>) -> Self {
        let mut state = Self { values: [0; COLUMNS as usize], known: 0 };
        let numbers = (0..64).filter(|number| registers.mask >> number & 1 == 1);
        for (number, &value) in numbers.zip(registers.values) {
            if let Some(column) = architecture.column_of(number) {
                state.set(column, Some(value));
            }
        }
        state
    }

    pub(super) fn get(&self, column: Column) -> Option<u64> {
        (column < COLUMNS && self.known >> column & 1 == 1).then(|| self.values[usize::from(column)])
    }

    pub(super) fn set(&mut self, column: Column, value: Option<u64>) {
        self.values[usize::from(column)] = value.unwrap_or(0);
        self.known = self.known & !(1 << column) | u64::from(value.is_some()) << column;
    }

    /// What the caller has in its registers, where CFI does not say otherwise.
    pub(super) fn preserved(&self, architecture: Architecture) -> Self {
        Self { values: self.values, known: self.known & architecture.preserved_by_calls() }
    }

    pub(super) fn unknown() -> Self {
        Self { values: [0; COLUMNS as usize], known: 0 }
    }
}

/// The copy of the stack.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub(super) start: u64,
    pub(super) bytes: &'a [u8],
}

impl Stack<'_> {
    /// Fails with what a walk that needs this word comes to.
    pub(super) fn read(self, address: u64) -> Result<u64, Completeness> {
        let rest = address.checked_sub(self.start).and_then(|offset| self.bytes.get(offset as usize..));
        rest.and_then(<[u8]>::first_chunk).map(|word| u64::from_le_bytes(*word)).ok_or(Completeness::TooDeep)
    }
}
