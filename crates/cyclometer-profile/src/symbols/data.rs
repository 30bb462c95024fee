//! The variables of an ELF image.

use std::ops::Range;

use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::locate::{Image, Search};
use super::shortfall::{Shortfall, Worst};
use super::table::Table;
use super::{contain, demangle, elf};
use crate::module::{Module, RelativeAddress};

struct Segment {
    offsets: Range<u64>,
    addresses: Range<u64>,
}

/// Names places in an image's data.
pub(crate) struct Variables {
    segments: Vec<Segment>,
    /// Each name, and its size.
    symbols: Table<(Box<str>, u64)>,
}

/// A place in an image's memory.
pub(crate) enum Found {
    Variable { name: String, start: u64, size: u64, within: u64 },
    Unnamed,
}

impl Variables {
    /// Opens the module's file, if something ties it to the recording.
    pub(crate) fn of(module: &Module, search: &Search, worst: &mut Worst) -> Option<Self> {
        let read = contain(|| Self::read(module, search, worst)).unwrap_or(Err(Shortfall::Damaged));
        read.map_err(|shortfall| worst.note(shortfall)).ok()
    }

    fn read(module: &Module, search: &Search, worst: &mut Worst) -> Result<Self, Shortfall> {
        let Image { path, bytes } = elf::image(module, search, worst)?;
        let image = object::File::parse(&*bytes).map_err(|_| Shortfall::Damaged)?;
        let is_stripped = image.symbols().next().is_none();
        let separate = is_stripped.then(|| elf::debug_file(module, &path, &image, search, worst)).flatten();
        let separate = separate.as_ref().and_then(|file| object::File::parse(&*file.bytes).ok());
        let symbols = image.dynamic_symbols().chain(separate.as_ref().unwrap_or(&image).symbols());
        let variables = symbols.filter(|symbol| symbol.kind() == SymbolKind::Data && !symbol.is_undefined());
        let variables = variables.filter_map(|symbol| {
            let unversioned = symbol.name().ok()?.split('@').next()?;
            Some((span(symbol.address(), symbol.size()), (unversioned.into(), symbol.size())))
        });
        let segments = image.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment { offsets: span(offset, size), addresses: span(segment.address(), segment.size()) }
        });
        Ok(Self { segments: segments.collect(), symbols: variables.collect() })
    }

    /// An offset past the last segment's content stands for the zeroed memory that follows it. `None` if that is
    /// no part of the image.
    pub(crate) fn at(&self, RelativeAddress(offset): RelativeAddress) -> Option<Found> {
        let begun = self
            .segments
            .iter()
            .filter(|segment| !segment.offsets.is_empty() && segment.offsets.start <= offset);
        let segment =
            begun.max_by_key(|segment| (segment.offsets.contains(&offset), segment.offsets.start))?;
        let address = segment.addresses.start.checked_add(offset - segment.offsets.start)?;
        self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        // Of several names for one variable, the one that a programmer would have used.
        let best = self.symbols.covering(address).min_by_key(|(start, (name, _))| {
            (std::cmp::Reverse(*start), name.bytes().take_while(|&byte| byte == b'_').count(), name)
        });
        Some(best.map_or(Found::Unnamed, |(start, (name, size))| Found::Variable {
            name: demangle(name).into_owned(),
            start,
            size: *size,
            within: address - start,
        }))
    }
}

fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}
