//! Each module's unwinding tables, opened when a stack first passes through it and shared by all processes.

use std::borrow::Cow;
use std::ops::Range;

use addr2line::gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindSection, Vendor,
};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::machine::Architecture;
use super::rule::{Reader, Rule};
use crate::module::{Module, ModuleKind};
use crate::symbols::elf::{self, Segments};
use crate::symbols::mapping::Bytes;
use crate::symbols::shortfall::{Shortfall, Shortfalls, Worst};
use crate::symbols::table::Table;
use crate::symbols::{Search, contain, plt, section};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ModuleIndex(usize);

/// What a module says of one of its addresses.
pub(super) enum Guidance {
    Rule(Rule),
    /// The code at the entry point, which in ld.so has no CFI.
    EntryPoint,
    None,
}

struct Slot {
    module: Module,
    tables: Option<Option<Tables>>,
    /// Why the tables are missing.
    refusal: Option<Shortfall>,
}

pub(super) struct Modules {
    architecture: Architecture,
    search: Search,
    indexes: FxHashMap<Module, ModuleIndex>,
    slots: Vec<Slot>,
    pub(super) shortfalls: Shortfalls,
}

impl Modules {
    pub(super) fn new(architecture: Architecture, search: Search) -> Self {
        Self {
            architecture,
            search,
            indexes: FxHashMap::default(),
            slots: Vec::new(),
            shortfalls: Shortfalls::default(),
        }
    }

    pub(super) fn index_of(&mut self, module: &Module) -> ModuleIndex {
        *self.indexes.entry(module.clone()).or_insert_with(|| {
            self.slots.push(Slot { module: module.clone(), tables: None, refusal: None });
            ModuleIndex(self.slots.len() - 1)
        })
    }

    pub(super) fn tables(&mut self, index: ModuleIndex) -> Option<&mut Tables> {
        let Slot { module, tables, refusal } = &mut self.slots[index.0];
        let open = || {
            let has_file = matches!(module.kind, ModuleKind::Elf | ModuleKind::Vdso);
            if !has_file || self.architecture.register_mask().is_none() {
                return None;
            }
            let opened = contain(|| Tables::open(module, self.architecture, &self.search));
            opened.unwrap_or(Err(Shortfall::Damaged)).map_err(|why| *refusal = Some(why)).ok()
        };
        tables.get_or_insert_with(open).as_mut()
    }

    /// Notes that a stack broke off in this module for want of CFI.
    pub(super) fn blame(&mut self, index: ModuleIndex) {
        let slot = &self.slots[index.0];
        self.shortfalls.add(&slot.module, Worst(slot.refusal.clone().or(Some(Shortfall::NoUnwindingData))));
    }
}

/// A section that is loaded with the code.
#[derive(Clone)]
struct Loaded {
    address: u64,
    offsets: Range<usize>,
}

/// `.debug_frame`, and the offset of each function's entry in it.
struct DebugFrames(Vec<u8>, Table<usize>);

pub(super) struct Tables {
    architecture: Architecture,
    bytes: Bytes,
    segments: Segments,
    eh_frame: Option<Loaded>,
    header: Option<Loaded>,
    /// Stands in for the header's search table.
    index: Option<Table<usize>>,
    /// Read at the first address that `.eh_frame` does not cover, since it may be in another file.
    debug_frames: Option<Option<DebugFrames>>,
    origin: (Module, std::path::PathBuf, Search),
    stubs: Vec<Range<u64>>,
    entry_point: Option<u64>,
    /// By offset in the file.
    known: FxHashMap<u64, Guidance>,
}

impl Tables {
    fn open(module: &Module, architecture: Architecture, search: &Search) -> Result<Self, Shortfall> {
        // Whether the file is unverified is said with its symbols.
        let image = elf::image(module, search, &mut Worst::default())?;
        let file = object::File::parse(&*image.bytes).map_err(|_| Shortfall::Damaged)?;
        let expected = match architecture {
            Architecture::X86_64 => object::Architecture::X86_64,
            Architecture::Arm64 => object::Architecture::Aarch64,
            Architecture::Riscv64 => object::Architecture::Riscv64,
        };
        if file.architecture() != expected {
            return Err(Shortfall::Unreadable("it is for another architecture".into()));
        }
        let loaded = |name| {
            let section = file.section_by_name(name)?;
            let start = section.file_range()?.0 as usize;
            Some(Loaded { address: section.address(), offsets: start..start + section.data().ok()?.len() })
        };
        let stubs =
            plt::SECTIONS.iter().filter_map(|name| Some(section::addresses(&file.section_by_name(name)?)));
        // Older linkers give every library an entry point, at whatever function comes first.
        let is_program = file.kind() == object::ObjectKind::Executable
            || module.name().starts_with("ld-")
            || section::exists(&file, ".interp");
        Ok(Self {
            architecture,
            segments: Segments::of(&file),
            eh_frame: loaded(".eh_frame"),
            header: loaded(".eh_frame_hdr"),
            index: None,
            debug_frames: None,
            origin: (module.clone(), image.path, search.clone()),
            stubs: stubs.collect(),
            entry_point: is_program.then(|| file.entry()),
            known: FxHashMap::default(),
            bytes: image.bytes,
        })
    }

    /// The file from this offset on.
    pub(super) fn code(&self, offset: u64) -> &[u8] {
        self.bytes.get(offset as usize..).unwrap_or_default()
    }

    pub(super) fn guidance(&mut self, offset: u64) -> &Guidance {
        if !self.known.contains_key(&offset) {
            let guidance = contain(|| self.work_out(offset)).flatten().unwrap_or(Guidance::None);
            self.known.insert(offset, guidance);
        }
        &self.known[&offset]
    }

    fn work_out(&mut self, offset: u64) -> Option<Guidance> {
        const LONGEST_ENTRY_CODE: u64 = 128;
        let address = self.segments.address(offset)?;
        // Linkers' own CFI for stubs is missing (lld) or wrong for some of their forms.
        if let Some(rule) = self.stub_rule(address, offset).or_else(|| self.eh_frame_rule(address)) {
            return Some(Guidance::Rule(rule));
        }
        if let Some(rule) = self.debug_frame_rule(address) {
            return Some(Guidance::Rule(rule));
        }
        let entry = self.entry_point.filter(|&entry| address.wrapping_sub(entry) < LONGEST_ENTRY_CODE)?;
        self.eh_frame_rule(entry).is_none().then_some(Guidance::EntryPoint)
    }

    fn eh_frame_rule(&mut self, address: u64) -> Option<Rule> {
        let loaded = self.eh_frame.clone()?;
        let mut section = EhFrame::new(&self.bytes[loaded.offsets], LittleEndian);
        section.set_address_size(8);
        section.set_vendor(self.vendor());
        let bases = BaseAddresses::default().set_eh_frame(loaded.address);
        let bases = bases.set_eh_frame_hdr(self.header.as_ref().map_or(0, |header| header.address));
        let header =
            self.header.clone().map(|header| EhFrameHdr::new(&self.bytes[header.offsets], LittleEndian));
        let header = header.and_then(|header| header.parse(&bases, 8).ok());
        let entry = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
            None => {
                let offset = *self.index.get_or_insert_with(|| index(&section, &bases)).get(address)?;
                section.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset)
            }
        };
        Rule::from_table(&section, &bases, &entry.ok()?, address)
    }

    fn debug_frame_rule(&mut self, address: u64) -> Option<Rule> {
        let (bases, vendor) = (BaseAddresses::default(), self.vendor());
        let frames = self.debug_frames.get_or_insert_with(|| {
            let file = object::File::parse(&*self.bytes).ok()?;
            let content =
                |file: &object::File<'_>| section::content(file, ".debug_frame").map(Cow::into_owned);
            let bytes = content(&file).filter(|bytes| !bytes.is_empty()).or_else(|| {
                let (module, path, search) = &self.origin;
                let separate = elf::debug_file(module, path, &file, search, &mut Worst::default())?;
                content(&object::File::parse(&*separate.bytes).ok()?)
            })?;
            let index = index(&debug_frame(&bytes, vendor), &bases);
            Some(DebugFrames(bytes, index))
        });
        let DebugFrames(bytes, index) = frames.as_ref()?;
        let section = debug_frame(bytes, vendor);
        let entry =
            section.fde_from_offset(&bases, (*index.get(address)?).into(), DebugFrame::cie_from_offset);
        Rule::from_table(&section, &bases, &entry.ok()?, address)
    }

    /// A stub only jumps, except on its way to the lazy resolver.
    fn stub_rule(&self, address: u64, offset: u64) -> Option<Rule> {
        let within = address - self.stubs.iter().find(|stubs| stubs.contains(&address))?.start;
        let (first, here) = (self.code(offset.checked_sub(within)?), self.code(offset));
        let depth = if self.architecture == Architecture::X86_64 {
            match (first, here) {
                // The header follows an entry's push, and starts with one of its own.
                ([0xff, 0x35, ..], _) if within < 16 => 8 + 8 * i64::from(within > 0),
                (_, [0xe9, ..] | [0xf2, 0xe9, ..]) => 8,
                _ => 0,
            }
        } else {
            const STP_X16_X30: [u8; 4] = 0xa9bf_7bf0_u32.to_le_bytes();
            let push = first.as_chunks().0.iter().take(2).position(|word| *word == STP_X16_X30);
            16 * i64::from(push.is_some_and(|push| within > 4 * push as u64 && within < 32))
        };
        Some(Rule::frameless(self.architecture, depth))
    }

    /// arm64 has an instruction of its own for signed return addresses.
    fn vendor(&self) -> Vendor {
        if self.architecture == Architecture::Arm64 { Vendor::AArch64 } else { Vendor::Default }
    }
}

fn debug_frame(bytes: &[u8], vendor: Vendor) -> DebugFrame<Reader<'_>> {
    let mut section = DebugFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    section.set_vendor(vendor);
    section
}

fn index<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> Table<usize> {
    let mut entries = section.entries(bases);
    let functions = std::iter::from_fn(|| entries.next().ok()?).filter_map(|entry| match entry {
        CieOrFde::Cie(_) => None,
        CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
    });
    // Linkers move the entries of the code that they discard to address 0.
    let kept = functions.filter(|entry| entry.initial_address() != 0);
    kept.map(|entry| (entry.initial_address()..entry.end_address(), entry.offset())).collect()
}
