//! kpc, after bsd/kern/kern_kpc.c, osfmk/kern/kpc_common.c and osfmk/arm64/kpc.c.

use super::{Hypervisor, OWN_PROCESS, State};
use crate::ProcessId;
use crate::darwin::{Classes, Errno, Words};

const CPU_COUNT: usize = 4;

pub(in crate::darwin) struct Kpc {
    is_apple: bool,
    fixed_count: usize,
    pub(in crate::darwin) configurable_count: usize,
    /// The slots that power management keeps until the counters are forced.
    power_slots: u32,
    /// Selectors that are not on the allowlist.
    pub(in crate::darwin) forbidden: Vec<u64>,
    /// A perfmon client, such as Instruments, has the PMU.
    pub(in crate::darwin) is_in_use: bool,
    pub(in crate::darwin) forced_by: Option<ProcessId>,
    pub(in crate::darwin) counting: Classes,
    pub(in crate::darwin) thread_counting: Classes,
    pub(super) thread_counter_count: usize,
    /// By slot.
    pub(in crate::darwin) config: Words,
    pub(super) periods: Words,
    pub(super) actions: [u32; 32],
    pub(in crate::darwin) cpus: [Words; CPU_COUNT],
}

/// What the event with this selector counts over so many instructions.
pub(in crate::darwin) fn count_of(selector: u64, instructions: u64) -> u64 {
    instructions / 200 * (selector & 0xffff)
}

impl Kpc {
    pub(super) fn apple() -> Self {
        Self {
            is_apple: true,
            fixed_count: 2,
            configurable_count: 8,
            power_slots: 0x38,
            forbidden: Vec::new(),
            is_in_use: false,
            forced_by: None,
            counting: Classes(0),
            thread_counting: Classes(0),
            thread_counter_count: 0,
            config: Words::default(),
            periods: Words::default(),
            actions: [0; 32],
            cpus: Default::default(),
        }
    }

    pub(super) fn intel() -> Self {
        Self { is_apple: false, fixed_count: 3, configurable_count: 4, power_slots: 0, ..Self::apple() }
    }

    /// Words and counts pack over these.
    fn slots(&self) -> impl Iterator<Item = usize> + use<> {
        let withheld = if self.forced_by.is_some() { 0 } else { self.power_slots };
        (0..self.configurable_count).filter(move |slot| withheld >> slot & 1 == 0)
    }

    pub(super) fn count(&self, classes: Classes) -> usize {
        let has = |class: Classes| usize::from(classes.0 & class.0 != 0);
        has(Classes::FIXED) * self.fixed_count + has(Classes::CONFIGURABLE) * self.slots().count()
    }

    pub(super) fn force(&mut self, force: bool) -> Result<(), Errno> {
        if self.forced_by.is_some_and(|owner| owner != OWN_PROCESS) {
            return Err(Errno::EACCES);
        }
        self.forced_by = force.then_some(OWN_PROCESS);
        Ok(())
    }

    pub(super) fn packed_config(&self) -> Words {
        let mut words = Words::default();
        words.iter_mut().zip(self.slots()).for_each(|(word, slot)| *word = self.config[slot]);
        words
    }

    pub(super) fn configure(&mut self, words: &Words) -> Result<(), Errno> {
        if self.slots().zip(words).any(|(_, word)| self.forbidden.contains(&(word & 0xffff))) {
            return Err(Errno::EPERM);
        }
        self.slots().zip(words).for_each(|(slot, word)| self.config[slot] = *word);
        Ok(())
    }

    /// Periods have 64 bits, and actions 32.
    pub(super) fn set_overflows(&mut self, are_periods: bool, values: &[u8]) {
        for (index, slot) in self.slots().enumerate() {
            if are_periods {
                self.periods[slot] = u64::from_ne_bytes(values[8 * index..][..8].try_into().unwrap());
            } else {
                self.actions[slot] = u32::from_ne_bytes(values[4 * index..][..4].try_into().unwrap());
            }
        }
    }

    /// An M1 event on a counter that cannot count it gives no error, and a wrong count.
    fn counts_on(&self, selector: u64, slot: usize) -> bool {
        let mask = match selector {
            0x8c | 0x9b if self.is_apple => 0x80,
            0x8d | 0xcb if self.is_apple => 0xe0,
            _ => u32::MAX,
        };
        mask >> (slot + self.fixed_count) & 1 == 1
    }

    pub(super) fn advance(&mut self, cpu: usize, thread: Option<&mut Words>, instructions: u64) {
        let mut counts = Words::default();
        if self.is_apple {
            counts[..2].copy_from_slice(&[instructions / 2, instructions]);
        } else {
            counts[..3].copy_from_slice(&[instructions, instructions / 2, instructions / 4]);
        }
        for (index, slot) in
            self.slots().enumerate().filter(|_| self.counting.0 & Classes::CONFIGURABLE.0 != 0)
        {
            let selector = self.config[slot] & 0xffff;
            counts[self.fixed_count + index] =
                if self.counts_on(selector, slot) { count_of(selector, instructions) } else { 0 };
        }
        for totals in thread.into_iter().chain([&mut self.cpus[cpu]]) {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total = total.wrapping_add(count));
        }
    }

    pub(super) fn read_cpus(&self, classes: Classes, into: &mut [u64]) -> Result<usize, Errno> {
        let stride = self.count(classes);
        let length = 1 + CPU_COUNT * stride;
        let rows = into.get_mut(1..length).ok_or(Errno::ENOMEM)?.chunks_mut(stride);
        rows.zip(&self.cpus).for_each(|(row, cpu)| row.copy_from_slice(&cpu[..stride]));
        Ok(length)
    }
}

impl State {
    /// The checks of `kpc_sysctl`, in its order. Only the classes and the counts are public.
    pub(super) fn kpc_access(&mut self, is_public: bool) -> Result<&mut Kpc, Errno> {
        match self.hypervisor {
            Some(Hypervisor::Refuses) => Err(Errno::ENOTSUP),
            _ if !is_public && !self.is_root => Err(Errno::EPERM),
            _ if self.kpc.is_in_use => Err(Errno::EBUSY),
            _ => Ok(&mut self.kpc),
        }
    }
}
