//! Functions and lines from DWARF.
//!
//! addr2line reads the abbreviations and the file table of every unit before its first answer, and libc alone
//! has thousands of units. So it is shown one unit at a time, wherever a unit stands alone.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use addr2line::gimli::{self, DebugInfoOffset, Dwarf, RunTimeEndian, Section, SectionId, UnitHeader};
use addr2line::{Context, LookupContinuation, LookupResult};
use object::{Object, ObjectKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::demangle::{demangle, is_mangled};
use super::mapping::{Bytes, Store};
use super::section;
use super::shortfall::{Shortfall, Worst};
use super::split::SplitFiles;
use super::table::Table;
use crate::module::Symbol;

/// Optimised Rust and C++ reach a hundred or so.
const DEEPEST_INLINING: usize = 500;

pub(super) type Reader<'a> = gimli::EndianSlice<'a, RunTimeEndian>;

/// What the debug data says of an address. A function that it does not name has an empty name.
#[derive(Default)]
pub(super) struct Frames {
    /// Innermost first.
    pub(super) symbols: Vec<Symbol>,
    pub(super) outermost_is_mangled: bool,
}

pub(super) struct DebugData<'a> {
    dwarf: Arc<Dwarf<Reader<'a>>>,
    /// Linkers move the ranges of the code that they discard to address 0, or to 1.
    lowest_address: u64,
    /// The units that `.debug_aranges` lists.
    listed: Table<DebugInfoOffset>,
    /// The rest, read at the first address that it does not list.
    unlisted: Option<Table<DebugInfoOffset>>,
    units: FxHashMap<DebugInfoOffset, Option<Rc<Context<Reader<'a>>>>>,
    whole: Option<Option<Rc<Context<Reader<'a>>>>>,
    split: Option<SplitFiles<'a>>,
}

pub(super) fn is_in(file: &object::File<'_>) -> bool {
    section::exists(file, ".debug_info")
}

/// Loads a section, unless it serves only for variables, types or macros.
pub(super) fn load_section<'a>(
    file: &object::File<'a>,
    id: SectionId,
    name: Option<&str>,
    store: &'a Store,
) -> Result<Reader<'a>, gimli::Error> {
    use SectionId::*;
    let unused = matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes | DebugNames);
    // A package slices every section by its index, so none may be left out.
    let bytes = match name
        .filter(|name| !unused || name.ends_with(".dwo"))
        .map(|name| section::content(file, name))
    {
        None => &[],
        Some(Some(Cow::Borrowed(bytes))) => bytes,
        Some(Some(Cow::Owned(bytes))) => store.keep(Bytes::Owned(bytes)),
        Some(None) => return Err(gimli::Error::Io),
    };
    Ok(Reader::new(bytes, if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }))
}

impl<'a> DebugData<'a> {
    pub(super) fn load(
        file: &object::File<'a>,
        supplement: Option<&object::File<'a>>,
        split: Option<SplitFiles<'a>>,
        store: &'a Store,
    ) -> Result<Self, Shortfall> {
        let load = |file| Dwarf::load(|id| load_section(file, id, Some(id.name()), store));
        let mut dwarf = load(file).map_err(|_| Shortfall::Damaged)?;
        if let Some(supplement) = supplement {
            dwarf.set_sup(load(supplement).map_err(|_| Shortfall::Damaged)?);
        }
        let lowest_address = if file.kind() == ObjectKind::Relocatable { 0 } else { 2 };
        let listed = listed_ranges(&dwarf).into_iter().filter(|(range, _)| range.start >= lowest_address);
        Ok(Self {
            listed: listed.collect(),
            dwarf: Arc::new(dwarf),
            lowest_address,
            unlisted: None,
            units: FxHashMap::default(),
            whole: None,
            split,
        })
    }

    pub(super) fn frames(&mut self, address: u64, worst: &mut Worst) -> Frames {
        let Some(unit) = self.unit_at(address, worst) else { return Frames::default() };
        let frames = self.context(unit).and_then(|context| self.frames_in(&context, address, worst).ok());
        frames.unwrap_or_else(|| {
            worst.note(Shortfall::Damaged);
            Frames::default()
        })
    }

    fn unit_at(&mut self, address: u64, worst: &mut Worst) -> Option<DebugInfoOffset> {
        if let Some(&unit) = self.listed.get(address) {
            return Some(unit);
        }
        let unlisted = self.unlisted.get_or_insert_with(|| {
            let mut ranges = Vec::new();
            if add_unlisted_ranges(&self.dwarf, &mut ranges).is_err() {
                worst.note(Shortfall::Damaged);
            }
            ranges.into_iter().filter(|(range, _)| range.start >= self.lowest_address).collect()
        });
        unlisted.get(address).copied()
    }

    fn context(&mut self, unit: DebugInfoOffset) -> Option<Rc<Context<Reader<'a>>>> {
        let is_safe = || {
            self.dwarf.debug_info.header_from_offset(unit).is_ok_and(|header| is_shallow(&self.dwarf, header))
        };
        let context = self.units.entry(unit).or_insert_with(|| {
            match alone(&self.dwarf, unit).ok().filter(|_| is_safe())? {
                Some(dwarf) => Context::from_dwarf(dwarf).ok().map(Rc::new),
                None => {
                    let whole = || Context::from_arc_dwarf(self.dwarf.clone()).ok().map(Rc::new);
                    self.whole.get_or_insert_with(whole).clone()
                }
            }
        });
        context.clone()
    }

    fn frames_in(
        &mut self,
        context: &Context<Reader<'a>>,
        address: u64,
        worst: &mut Worst,
    ) -> gimli::Result<Frames> {
        let mut step = context.find_frames(address);
        let mut found = loop {
            match step {
                LookupResult::Output(found) => break found?,
                LookupResult::Load { load, continuation } => {
                    let unit = self.split.as_mut().and_then(|split| split.unit(&load));
                    if unit.is_none() {
                        worst.note(Shortfall::NoSplitDwarf);
                    }
                    let unit = unit.filter(|split| {
                        let is_safe = split
                            .units()
                            .next()
                            .ok()
                            .flatten()
                            .is_some_and(|header| is_shallow(split, header));
                        if !is_safe {
                            worst.note(Shortfall::Damaged);
                        }
                        is_safe
                    });
                    step = continuation.resume(unit.map(Arc::new));
                }
            }
        };
        let mut frames = Frames::default();
        while let Some(frame) = found.next()? {
            let name = frame.function.map_or(&[][..], |function| function.name.slice());
            frames.outermost_is_mangled = is_mangled(name);
            frames.symbols.push(Symbol {
                function: demangle(&String::from_utf8_lossy(name)).into_owned(),
                file: frame.location.as_ref().and_then(|location| location.file).map(String::from),
                line: frame.location.and_then(|location| location.line).filter(|&line| line != 0),
            });
        }
        Ok(frames)
    }
}

/// addr2line recurses for each level of inlining, and a stack that overflows ends the process.
fn is_shallow<'a>(dwarf: &Dwarf<Reader<'a>>, unit: UnitHeader<Reader<'a>>) -> bool {
    let finds_deep_entry = || {
        let abbreviations = dwarf.abbreviations(&unit)?;
        let mut entries = unit.entries_raw(&abbreviations, None)?;
        let mut open = Vec::new();
        while !entries.is_empty() && open.len() <= DEEPEST_INLINING {
            let depth = entries.next_depth();
            open.pop_if(|innermost| *innermost >= depth);
            let Some(entry) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(entry.attributes())?;
            open.extend((entry.tag() == gimli::DW_TAG_inlined_subroutine).then_some(depth));
        }
        Ok::<_, gimli::Error>(open.len() > DEEPEST_INLINING)
    };
    // addr2line stops at the same damage.
    finds_deep_entry() != Ok(true)
}

/// Damage ends the list, and the units that it misses are then read themselves.
fn listed_ranges(dwarf: &Dwarf<Reader<'_>>) -> Vec<(Range<u64>, DebugInfoOffset)> {
    let mut ranges = Vec::new();
    let mut headers = dwarf.debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let mut entries = header.entries();
        while let Some(entry) = entries.next().transpose() {
            let range = entry.map(|entry| entry.range());
            ranges.extend(range.map(|range| (range.begin..range.end, header.debug_info_offset())));
        }
    }
    ranges
}

fn add_unlisted_ranges(
    dwarf: &Dwarf<Reader<'_>>,
    ranges: &mut Vec<(Range<u64>, DebugInfoOffset)>,
) -> gimli::Result<()> {
    let listed: FxHashSet<_> = listed_ranges(dwarf).into_iter().map(|(_, unit)| unit).collect();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let Some(offset) = header.debug_info_offset().filter(|offset| !listed.contains(offset)) else {
            continue;
        };
        let mut of_unit = dwarf.unit_ranges(&dwarf.unit(header)?)?;
        while let Some(range) = of_unit.next()? {
            ranges.push((range.begin..range.end, offset));
        }
    }
    Ok(())
}

/// The sections as if they held this unit only, unless it refers to others, as after LTO or dwz.
fn alone<'a>(dwarf: &Dwarf<Reader<'a>>, unit: DebugInfoOffset) -> gimli::Result<Option<Dwarf<Reader<'a>>>> {
    let header = dwarf.debug_info.header_from_offset(unit)?;
    let abbreviations = dwarf.abbreviations(&header)?;
    // Compilers number them from 1, but gimli cannot list them.
    let numbered: Vec<_> = (1..).map_while(|code| abbreviations.get(code)).collect();
    let mut attributes = numbered.iter().flat_map(|abbreviation| abbreviation.attributes());
    let refers_to_others = attributes.any(|attribute| {
        matches!(attribute.name(), gimli::DW_AT_abstract_origin | gimli::DW_AT_specification)
            && matches!(attribute.form(), gimli::DW_FORM_ref_addr | gimli::DW_FORM_indirect)
    });
    if refers_to_others || numbered.is_empty() || dwarf.sup().is_some() {
        return Ok(None);
    }
    let info = *dwarf.debug_info.reader();
    let mut copy = Dwarf::load(|_| Ok::<_, gimli::Error>(info.range(0..0)))?;
    copy.debug_info = info.range(unit.0..unit.0 + header.length_including_self()).into();
    copy.debug_abbrev = dwarf.debug_abbrev;
    copy.debug_addr = dwarf.debug_addr;
    copy.debug_line = dwarf.debug_line;
    copy.debug_line_str = dwarf.debug_line_str;
    copy.debug_str = dwarf.debug_str;
    copy.debug_str_offsets = dwarf.debug_str_offsets;
    copy.ranges = dwarf.ranges;
    Ok(Some(copy))
}
