//! The fields of a sample, in the order of the kernel's `perf_output_sample`, which is not that of their bits.

use cyclometer::{CpuId, ProcessId, ThreadId};

use super::Attr;
use super::abi::{branch, field, flag, read};
use crate::bytes::{Bytes, Words};
use crate::module::VirtualAddress;
use crate::record::{Access, DataSource, TakenBranch, Task, Timestamp};

/// A `PERF_RECORD_SAMPLE`. What its event did not ask for is absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleFields<'a> {
    /// From the record's header.
    pub misc: u16,
    /// Of the event's descriptor.
    pub id: Option<u64>,
    /// The running instruction.
    pub ip: Option<u64>,
    /// The running thread.
    pub task: Option<Task>,
    /// When.
    pub time: Option<Timestamp>,
    /// The virtual address of the data.
    pub address: Option<u64>,
    /// Of the inherited event.
    pub stream_id: Option<u64>,
    /// Where.
    pub cpu: Option<CpuId>,
    /// Occurrences since the last sample.
    pub period: Option<u64>,
    /// Of the event, or of its whole group.
    pub counts: Option<Counts<'a>>,
    /// Innermost first, with context markers.
    pub chain: Option<Words<'a>>,
    /// A tracepoint's fields, or a PMU's registers.
    pub raw: Option<&'a [u8]>,
    /// The last branches taken.
    pub branches: Option<Branches<'a>>,
    /// Absent also for a kernel thread.
    pub user_registers: Option<Registers<'a>>,
    /// The valid part of the copy, from the stack pointer up.
    pub user_stack: Option<&'a [u8]>,
    /// The cost, by the PMU's measure.
    pub weight: Option<Weight>,
    /// A `perf_mem_data_src`.
    pub data_source: Option<u64>,
    /// Why a transaction was aborted.
    pub transaction: Option<u64>,
    /// At the interrupt, or at the event if it is precise.
    pub interrupt_registers: Option<Registers<'a>>,
    /// Of the data.
    pub physical_address: Option<u64>,
    /// The id of the thread's control group.
    pub cgroup: Option<u64>,
    /// In bytes.
    pub data_page_size: Option<u64>,
    /// In bytes.
    pub code_page_size: Option<u64>,
    /// A piece of hardware trace.
    pub aux: Option<&'a [u8]>,
}

/// Counters, as they stood at a sample.
#[derive(Clone, Copy, Debug)]
pub struct Counts<'a> {
    /// In nanoseconds.
    pub enabled: Option<u64>,
    /// In nanoseconds.
    pub running: Option<u64>,
    format: u64,
    members: Words<'a>,
}

/// One of [`Counts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    /// Since the event was opened.
    pub value: u64,
    /// Of the event's descriptor.
    pub id: Option<u64>,
    /// Its samples that found no room.
    pub lost: Option<u64>,
}

/// A branch stack.
#[derive(Clone, Copy, Debug)]
pub struct Branches<'a> {
    /// Where the newest lay in the hardware's ring.
    pub hardware_index: Option<u64>,
    /// A word of packed event counts for each branch.
    pub counters: Option<Words<'a>>,
    entries: Words<'a>,
}

/// One of [`Branches`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// The bit field of `perf_branch_entry`.
    pub flags: u64,
}

/// Registers, by perf's numbers.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    /// Whether the thread ran 64-bit code.
    pub is_64_bit: bool,
    /// Which are here.
    pub mask: u64,
    /// One for each bit of `mask`.
    pub values: Words<'a>,
}

/// A sample's cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// `PERF_SAMPLE_WEIGHT`.
    Whole(u64),
    /// `PERF_SAMPLE_WEIGHT_STRUCT`. The first part is the latency of the access.
    Parts(u32, u16, u16),
}

impl<'a> SampleFields<'a> {
    /// Reads what follows the record's header. `None` if that is too short for `attr`.
    pub fn parse(attr: &Attr, misc: u16, body: &'a [u8]) -> Option<Self> {
        let body = &mut Bytes(body);
        let word = |body: &mut Bytes<'a>, field| body.when(attr.samples(field), Bytes::u64);
        let identifier = word(body, field::IDENTIFIER)?;
        Some(Self {
            misc,
            ip: word(body, field::IP)?,
            task: word(body, field::TID)?.map(task),
            time: word(body, field::TIME)?.map(Timestamp),
            address: word(body, field::ADDR)?,
            id: word(body, field::ID)?.or(identifier),
            stream_id: word(body, field::STREAM_ID)?,
            cpu: word(body, field::CPU)?.and_then(cpu),
            period: word(body, field::PERIOD)?,
            counts: body.when(attr.samples(field::READ), |body| Counts::parse(attr.read_format, body))?,
            chain: body.when(attr.samples(field::CALLCHAIN), |body| {
                let count = body.u64()?;
                body.words(count)
            })?,
            raw: body.when(attr.samples(field::RAW), Bytes::sized)?,
            branches: body.when(attr.samples(field::BRANCH_STACK), |body| Branches::parse(attr, body))?,
            user_registers: body
                .when(attr.samples(field::REGS_USER), |body| Registers::parse(attr.user_registers, body))?
                .flatten(),
            user_stack: body.when(attr.samples(field::STACK_USER), |body| {
                let size = body.u64()?;
                let mut copy = Bytes(body.take(size)?);
                copy.take(body.when(size != 0, Bytes::u64)?.unwrap_or(0))
            })?,
            weight: word(body, field::WEIGHT | field::WEIGHT_STRUCT)?.map(|word| {
                if attr.samples(field::WEIGHT) {
                    Weight::Whole(word)
                } else {
                    Weight::Parts(word as u32, (word >> 32) as u16, (word >> 48) as u16)
                }
            }),
            data_source: word(body, field::DATA_SRC)?,
            transaction: word(body, field::TRANSACTION)?,
            interrupt_registers: body
                .when(attr.samples(field::REGS_INTR), |body| {
                    Registers::parse(attr.interrupt_registers, body)
                })?
                .flatten(),
            physical_address: word(body, field::PHYS_ADDR)?,
            cgroup: word(body, field::CGROUP)?,
            data_page_size: word(body, field::DATA_PAGE_SIZE)?,
            code_page_size: word(body, field::CODE_PAGE_SIZE)?,
            aux: body.when(attr.samples(field::AUX), |body| {
                let size = body.u64()?;
                body.take(size)
            })?,
        })
    }

    /// Absent if the event asks nothing about data. The kernel writes 0 for what it does not know.
    pub(super) fn access(&self) -> Option<Access> {
        let known = |value: Option<u64>| value.filter(|&value| value != 0);
        let latency = self.weight.map(|weight| match weight {
            Weight::Whole(latency) => latency,
            Weight::Parts(latency, ..) => latency.into(),
        });
        self.address.or(self.data_source).or(latency).map(|_| Access {
            address: known(self.address).map(VirtualAddress),
            latency: known(latency),
            source: known(self.data_source).map(DataSource),
            page_size: known(self.data_page_size),
            ..Access::default()
        })
    }

    /// None where the hardware kept a stack of calls instead. Slots that it never filled hold 0.
    pub(super) fn taken_branches(&self, attr: &Attr) -> Vec<TakenBranch> {
        let history = self.branches.filter(|_| attr.branch_sample_type & branch::CALL_STACK == 0);
        let filled = history.into_iter().flat_map(Branches::iter).filter(|entry| entry.from | entry.to != 0);
        filled.map(|entry| TakenBranch::from_perf(entry.from, entry.to, entry.flags)).collect()
    }
}

impl<'a> Counts<'a> {
    fn parse(format: u64, body: &mut Bytes<'a>) -> Option<Self> {
        let start = *body;
        let first = body.u64()?;
        let enabled = body.when(format & read::ENABLED != 0, Bytes::u64)?;
        let running = body.when(format & read::RUNNING != 0, Bytes::u64)?;
        let extras = u64::from((format & (read::ID | read::LOST)).count_ones());
        let members = if format & read::GROUP != 0 {
            body.words(first.checked_mul(1 + extras)?)?
        } else {
            // A lone value comes before the times, and its extras after them.
            body.words(extras)?;
            Words::of(&start.0[..start.0.len() - body.0.len()])
        };
        Some(Self { enabled, running, format, members })
    }

    /// The leader's first.
    pub fn iter(self) -> impl Iterator<Item = Count> + 'a {
        let skipped = if self.format & read::GROUP == 0 { read::ENABLED | read::RUNNING } else { 0 };
        let size = 1 + (self.format & (skipped | read::ID | read::LOST)).count_ones();
        self.members.chunks(size as usize).filter_map(move |member| {
            let mut words = member.iter();
            let lost = if self.format & read::LOST != 0 { words.next_back() } else { None };
            let id = if self.format & read::ID != 0 { words.next_back() } else { None };
            Some(Count { value: words.next()?, id, lost })
        })
    }
}

impl<'a> Branches<'a> {
    fn parse(attr: &Attr, body: &mut Bytes<'a>) -> Option<Self> {
        let count = body.u64()?;
        let hardware_index = body.when(attr.branch_sample_type & branch::HW_INDEX != 0, Bytes::u64)?;
        let entries = body.words(count.checked_mul(3)?)?;
        let counters =
            body.when(attr.branch_sample_type & branch::COUNTERS != 0, |body| body.words(count))?;
        Some(Self { hardware_index, counters, entries })
    }

    /// Newest first.
    pub fn iter(self) -> impl Iterator<Item = Branch> + 'a {
        let branch =
            |entry: Words<'_>| Some(Branch { from: entry.get(0)?, to: entry.get(1)?, flags: entry.get(2)? });
        self.entries.chunks(3).filter_map(branch)
    }
}

impl<'a> Registers<'a> {
    fn parse(mask: u64, body: &mut Bytes<'a>) -> Option<Option<Self>> {
        // A later ABI may add words, which would shift every field after these.
        let abi = body.u64().filter(|&abi| abi <= 2)?;
        body.when(abi != 0, |body| {
            Some(Self { is_64_bit: abi == 2, mask, values: body.words(mask.count_ones().into())? })
        })
    }
}

/// A process id, then a thread id.
pub(super) fn task(word: u64) -> Task {
    Task { process: ProcessId(word as u32), thread: ThreadId(word >> 32) }
}

pub(super) fn cpu(word: u64) -> Option<CpuId> {
    (word as u32 != u32::MAX).then_some(CpuId(word as u32))
}

/// One of the fields up to the CPU, which lie at fixed places from a sample's start.
pub(super) fn leading(attr: &Attr, wanted: u64, body: &[u8]) -> Option<u64> {
    use field::*;
    let order = [IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU];
    Words::of(body).get(position(attr, order, wanted)?)
}

/// One of the fields that end every other record of the kernel's.
pub(super) fn trailing(attr: &Attr, wanted: u64, body: &[u8]) -> Option<u64> {
    use field::*;
    let index = position(attr, [IDENTIFIER, CPU, STREAM_ID, ID, TIME, TID], wanted)?;
    let start = body.len().checked_sub(8 * (index + 1)).filter(|_| attr.has(flag::SAMPLE_ID_ALL))?;
    Bytes(&body[start..]).u64()
}

fn position<const N: usize>(attr: &Attr, order: [u64; N], wanted: u64) -> Option<usize> {
    order.into_iter().filter(|&field| attr.samples(field)).position(|field| field & wanted != 0)
}
