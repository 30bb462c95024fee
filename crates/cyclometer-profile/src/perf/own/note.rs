//! What we know and perf has no record for.
//!
//! A note is an `EVENT_TYPE` record, which perf has skipped since Linux 3.12, while it stops at a kind that
//! it does not know. Its event id is [`SIGNATURE`], and a tag and the note's fields follow. Readers skip
//! unknown tags, and fields after those they know.

use cyclometer::ProcessId;

use crate::bytes::{Bytes, Put};
use crate::module::{
    AddressRole, BuildId, Evidence, KernelAnchor, Module, ModuleKind, PeStamp, RelativeAddress, Symbol,
    VirtualAddress,
};
use crate::perf::abi::kind;
use crate::perf::framing::Raw;
use crate::record::{DescribedFrame, Event, StackEntry, WeightUnit};

pub(super) const SIGNATURE: &[u8; 8] = b"\0cyclome";
pub(super) const VERSION: u32 = 1;
/// Of a file whose samples have [extras](super::Extras), which a reader of version 1 would misread.
pub(super) const VERSION_WITH_EXTRAS: u32 = 2;
/// In bytes. No note holds more than four texts, so each fits a record.
const LONGEST_TEXT: usize = 16_000;

pub(super) mod tag {
    /// The first record: the version.
    pub(crate) const START: u8 = 0;
    /// The last.
    pub(crate) const END: u8 = 1;
    /// The next event: its unit and name.
    pub(crate) const EVENT: u8 = 2;
    /// The next module.
    pub(crate) const MODULE: u8 = 3;
    /// The next stack entry that is more than an address.
    pub(crate) const ENTRY: u8 = 4;
    /// What does not fit the next record: an [`Excess`](super::Excess).
    pub(crate) const EXCESS: u8 = 5;
    /// An exec that names no program: the process.
    pub(crate) const EXEC: u8 = 6;
    /// Its text.
    pub(crate) const WARNING: u8 = 7;
    /// Before any sample: whether they have accesses, and whether branches.
    pub(crate) const EXTRAS: u8 = 8;
    /// The words that tell of it.
    pub(crate) const GAP: u8 = 9;
}

const UNITS: [WeightUnit; 3] = [WeightUnit::Nanoseconds, WeightUnit::Occurrences, WeightUnit::Samples];

/// The tag and the fields, if the record is a note.
pub(super) fn open(record: Raw<'_>) -> Option<(u8, Bytes<'_>)> {
    let mut fields = Bytes(record.body.strip_prefix(SIGNATURE).filter(|_| record.kind == kind::EVENT_TYPE)?);
    Some((fields.u8()?, fields))
}

/// The version of the notes, if this is the record that starts a file of ours.
pub(in crate::perf) fn version(record: Raw<'_>) -> Option<u32> {
    open(record).filter(|(tag, _)| *tag == tag::START)?.1.u32()
}

/// As much of `text` as fits in `bytes`.
pub(super) fn shortened(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

pub(super) fn put_text(out: &mut Vec<u8>, text: &str) {
    out.sized(shortened(text, LONGEST_TEXT).as_bytes());
}

pub(super) fn text(fields: &mut Bytes<'_>) -> Option<String> {
    Some(String::from_utf8_lossy(fields.sized()?).into_owned())
}

fn put_optional<T>(out: &mut Vec<u8>, value: Option<T>, put: impl FnOnce(&mut Vec<u8>, T)) {
    out.u8(value.is_some().into());
    if let Some(value) = value {
        put(out, value);
    }
}

fn optional<'a, T>(
    fields: &mut Bytes<'a>,
    read: impl FnOnce(&mut Bytes<'a>) -> Option<T>,
) -> Option<Option<T>> {
    let is_present = fields.u8()? != 0;
    fields.when(is_present, read)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Excess {
    /// The upper half of the thread's id.
    pub(super) thread: u32,
    /// That of its parent's.
    pub(super) parent: u32,
    /// A sample's count if it is not 1, or a mapping's offset if perf needs another.
    pub(super) value: Option<u64>,
}

impl Excess {
    pub(super) fn put(self, out: &mut Vec<u8>) {
        put_optional(out.u32(self.thread).u32(self.parent), self.value, |out, value| _ = out.u64(value));
    }

    pub(super) fn parse(fields: &mut Bytes<'_>) -> Option<Self> {
        Some(Self { thread: fields.u32()?, parent: fields.u32()?, value: optional(fields, Bytes::u64)? })
    }
}

pub(super) fn put_event(out: &mut Vec<u8>, event: &Event) {
    put_text(out.u8(UNITS.iter().position(|&unit| unit == event.unit).unwrap_or(0) as u8), &event.name);
}

pub(super) fn event(fields: &mut Bytes<'_>) -> Option<Event> {
    Some(Event { unit: *UNITS.get(usize::from(fields.u8()?))?, name: text(fields)? })
}

pub(super) fn put_module(out: &mut Vec<u8>, module: &Module) {
    let Module { path, kind, build_id, evidence } = module;
    put_text(out, path);
    match kind {
        ModuleKind::Elf => out.u8(0),
        ModuleKind::MachO => out.u8(1),
        ModuleKind::Pe => out.u8(2),
        ModuleKind::Vdso => out.u8(3),
        ModuleKind::Kernel => out.u8(4),
        ModuleKind::Jit(process) => out.u8(5).u32(process.0),
    };
    match build_id {
        None => out.u8(0),
        Some(BuildId::Elf(bytes)) => out.u8(1).sized(&bytes[..bytes.len().min(512)]),
        Some(BuildId::MachO(uuid)) => out.u8(2).bytes(uuid),
        Some(BuildId::Pe { guid, age }) => out.u8(3).bytes(guid).u32(*age),
    };
    let Evidence { host, inode, pe_stamp, pdb_path, kernel_anchor } = evidence;
    put_optional(out, host.as_deref(), put_text);
    put_optional(out, *inode, |out, inode| _ = out.u64(inode));
    put_optional(out, *pe_stamp, |out, stamp| _ = out.u32(stamp.link_time).u32(stamp.image_size));
    put_optional(out, pdb_path.as_deref(), put_text);
    put_optional(out, kernel_anchor.as_ref(), |out, anchor| {
        put_text(out.u64(anchor.address.0), &anchor.symbol)
    });
}

pub(super) fn module(fields: &mut Bytes<'_>) -> Option<Module> {
    Some(Module {
        path: text(fields)?,
        kind: match fields.u8()? {
            0 => ModuleKind::Elf,
            1 => ModuleKind::MachO,
            2 => ModuleKind::Pe,
            3 => ModuleKind::Vdso,
            4 => ModuleKind::Kernel,
            5 => ModuleKind::Jit(ProcessId(fields.u32()?)),
            _ => return None,
        },
        build_id: match fields.u8()? {
            0 => None,
            1 => Some(BuildId::Elf(fields.sized()?.into())),
            2 => Some(BuildId::MachO(fields.array()?)),
            3 => Some(BuildId::Pe { guid: fields.array()?, age: fields.u32()? }),
            _ => return None,
        },
        evidence: Evidence {
            host: optional(fields, text)?,
            inode: optional(fields, Bytes::u64)?,
            pe_stamp: optional(fields, |fields| {
                Some(PeStamp { link_time: fields.u32()?, image_size: fields.u32()? })
            })?,
            pdb_path: optional(fields, text)?,
            kernel_anchor: optional(fields, |fields| {
                Some(KernelAnchor { address: VirtualAddress(fields.u64()?), symbol: text(fields)? })
            })?,
        },
    })
}

fn put_address(out: &mut Vec<u8>, address: u64, role: AddressRole) {
    out.u64(address).u8((role == AddressRole::Return).into());
}

fn address(fields: &mut Bytes<'_>) -> Option<(u64, AddressRole)> {
    Some((fields.u64()?, if fields.u8()? == 0 { AddressRole::Executing } else { AddressRole::Return }))
}

/// `module` is the number of a described frame's.
pub(super) fn put_entry(out: &mut Vec<u8>, entry: &StackEntry, module: Option<u32>) {
    match entry {
        StackEntry::User(address, role) => put_address(out.u8(0), address.0, *role),
        StackEntry::Kernel(address, role) => put_address(out.u8(1), address.0, *role),
        StackEntry::Described(frame) => {
            put_optional(out.u8(2), module, |out, module| _ = out.u32(module));
            put_optional(out, frame.address, |out, (address, role)| put_address(out, address.0, role));
            put_optional(out, frame.symbol.as_ref(), |out, symbol| {
                put_text(out, &symbol.function);
                put_optional(out, symbol.file.as_deref(), put_text);
                put_optional(out, symbol.line, |out, line| _ = out.u32(line));
            });
        }
    }
}

/// An entry, less its module, and the number of that.
pub(super) fn entry(fields: &mut Bytes<'_>) -> Option<(StackEntry, Option<u32>)> {
    match fields.u8()? {
        0 => address(fields).map(|(address, role)| (StackEntry::User(VirtualAddress(address), role), None)),
        1 => address(fields).map(|(address, role)| (StackEntry::Kernel(VirtualAddress(address), role), None)),
        2 => {
            let module = optional(fields, Bytes::u32)?;
            let address = optional(fields, address)?.map(|(address, role)| (RelativeAddress(address), role));
            let symbol = optional(fields, |fields| {
                Some(Symbol {
                    function: text(fields)?,
                    file: optional(fields, text)?,
                    line: optional(fields, Bytes::u32)?,
                })
            })?;
            Some((StackEntry::Described(Box::new(DescribedFrame { module: None, address, symbol })), module))
        }
        _ => None,
    }
}
