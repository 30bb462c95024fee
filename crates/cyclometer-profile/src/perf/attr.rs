//! How an event was opened, which decides the layout of its records.

use super::abi::{field, flag, pmu};
use crate::bytes::Bytes;
use crate::record::WeightUnit;

/// The parts of a `perf_event_attr` that reading needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    /// `type`.
    pub pmu: u32,
    /// The event, in the PMU's encoding.
    pub config: u64,
    /// Or the frequency, if `flags` say so.
    pub period: u64,
    /// The fields of a sample.
    pub sample_type: u64,
    /// The fields of a counter's value.
    pub read_format: u64,
    /// The bit field.
    pub flags: u64,
    /// Which branches a sample holds, and how.
    pub branch_sample_type: u64,
    /// Which user registers it holds.
    pub user_registers: u64,
    /// Which registers it holds from the interrupt.
    pub interrupt_registers: u64,
    /// The limit on a call chain, or 0 for the system's.
    pub max_stack: u16,
}

impl Attr {
    /// The size of the first version, which later ones extend.
    pub(super) const SMALLEST: u64 = 64;

    /// Reads one of any version. Fields that it is too old for are 0.
    pub fn parse(bytes: &[u8]) -> Self {
        let bytes = &bytes[..bytes.len().min(Self::size(bytes) as usize)];
        let at = |offset: usize| Bytes(bytes.get(offset..).unwrap_or_default());
        let word = |offset| at(offset).u64().unwrap_or(0);
        Self {
            pmu: word(0) as u32,
            config: word(8),
            period: word(16),
            sample_type: word(24),
            read_format: word(32),
            flags: word(40),
            branch_sample_type: word(72),
            user_registers: word(80),
            interrupt_registers: word(96),
            max_stack: at(108).u16().unwrap_or(0),
        }
    }

    /// The size that the attr at the start of `bytes` claims.
    pub(super) fn size(bytes: &[u8]) -> u64 {
        (Bytes(bytes).u64().unwrap_or(0) >> 32).max(Self::SMALLEST)
    }

    pub(super) fn samples(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    pub(super) fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    pub(super) fn precision(&self) -> usize {
        (self.flags >> flag::PRECISE_SHIFT & 3) as usize
    }

    /// Such an event only carries the records that are not samples.
    pub(super) fn is_dummy(&self) -> bool {
        (self.pmu, self.config) == (pmu::SOFTWARE, 9)
    }

    /// The weight of a sample that has no period of its own.
    pub(super) fn fixed_period(&self) -> Option<u64> {
        (!self.has(flag::FREQUENCY) && self.period != 0).then_some(self.period)
    }

    pub(super) fn unit(&self, name: &str) -> WeightUnit {
        if !self.samples(field::PERIOD | field::READ) && self.fixed_period().is_none() {
            WeightUnit::Samples
        } else if self.pmu == pmu::SOFTWARE && (self.config <= 1 || name == "offcpu-time") {
            WeightUnit::Nanoseconds
        } else {
            WeightUnit::Occurrences
        }
    }
}
