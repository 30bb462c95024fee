//! An event, whichever header it came with, and a cursor over its fields.

use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};

use cyclometer::{CpuId, ProcessId, ThreadId};

use crate::bytes::{Bytes, text};
use crate::record::{Task, Timestamp};

/// A reading of the trace's [`Clock`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticks(pub u64);

/// The rate of [`Ticks`], in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock(pub NonZeroU64);

impl Clock {
    /// System time, and on most machines the performance counter too.
    pub const TEN_MEGAHERTZ: Self = Self(NonZeroU64::new(10_000_000).unwrap());

    /// In nanoseconds.
    pub fn timestamp(self, time: Ticks) -> Timestamp {
        let nanoseconds = u128::from(time.0) * 1_000_000_000 / u128::from(self.0.get());
        Timestamp(nanoseconds.try_into().unwrap_or(u64::MAX))
    }
}

/// The width of a payload's pointers. It is the writer's, and so varies within a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerSize {
    /// 32 bits.
    Narrow = 4,
    /// 64 bits.
    Wide = 8,
}

impl PointerSize {
    /// Whether an address lies in the upper half, which is the kernel's.
    pub(super) fn is_kernel(self, address: u64) -> bool {
        address >> (8 * self as u32 - 1) != 0
    }
}

/// One ETW event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    /// The GUID, as it is written.
    pub provider: u128,
    /// The type of a kernel event.
    pub opcode: u8,
    /// The type of a manifest's event, or the number of a WPP message; otherwise 0.
    pub id: u16,
    /// Of the payload's layout.
    pub version: u8,
    /// Of the payload.
    pub pointers: PointerSize,
    /// Who wrote it, where the header says. For kernel events that is often not the subject.
    pub writer: Option<Task>,
    /// Where it was written.
    pub cpu: CpuId,
    /// When.
    pub time: Ticks,
    /// The user data.
    pub payload: &'a [u8],
}

/// [`Bytes`], with the types that are ETW's own.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    rest: Bytes<'a>,
    pub(super) pointers: PointerSize,
}

impl<'a> Deref for Fields<'a> {
    type Target = Bytes<'a>;

    fn deref(&self) -> &Bytes<'a> {
        &self.rest
    }
}

impl DerefMut for Fields<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.rest
    }
}

impl<'a> Fields<'a> {
    pub(super) fn new(rest: &'a [u8], pointers: PointerSize) -> Self {
        Self { rest: Bytes(rest), pointers }
    }

    pub(super) fn skip(&mut self, bytes: usize) -> Option<&mut Self> {
        self.take(bytes as u64)?;
        Some(self)
    }

    pub(super) fn skip_pointers(&mut self, count: usize) -> Option<&mut Self> {
        self.skip(count * self.pointers as usize)
    }

    /// Four zeros for no user; else a `TOKEN_USER` and the SID that it points to.
    pub(super) fn skip_user(&mut self) -> Option<&mut Self> {
        if self.0.starts_with(&[0; 4]) {
            return self.skip(4);
        }
        let [_, subauthorities, ..] = self.skip_pointers(2)?.array::<8>()?;
        self.skip(4 * usize::from(subauthorities))
    }

    pub(super) fn pointer(&mut self) -> Option<u64> {
        match self.pointers {
            PointerSize::Narrow => self.u32().map(u64::from),
            PointerSize::Wide => self.u64(),
        }
    }

    pub(super) fn process(&mut self) -> Option<ProcessId> {
        self.u32().map(ProcessId)
    }

    pub(super) fn thread(&mut self) -> Option<ThreadId> {
        self.u32().map(|id| ThreadId(id.into()))
    }

    pub(super) fn task(&mut self) -> Option<Task> {
        Some(Task { process: self.process()?, thread: self.thread()? })
    }

    pub(super) fn guid(&mut self) -> Option<u128> {
        let head = u128::from(self.u32()?) << 32 | u128::from(self.u16()?) << 16 | u128::from(self.u16()?);
        Some(head << 64 | u128::from(u64::from_be_bytes(self.array()?)))
    }

    /// UTF-16, up to a NUL or the end.
    pub(super) fn wide_text(&mut self) -> String {
        let units = std::iter::from_fn(|| self.u16()).take_while(|&unit| unit != 0);
        char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }

    /// Bytes, up to a NUL or the end.
    pub(super) fn narrow_text(self) -> String {
        text(self.0)
    }

    /// All that is left, as pointers.
    pub(super) fn addresses(mut self) -> impl Iterator<Item = u64> {
        std::iter::from_fn(move || self.pointer())
    }
}
