//! Mach-O images, and the dSYM bundles that hold their debug data.

use std::fs;
use std::path::{Path, PathBuf};

use object::read::macho::MachOFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind};

use super::debug_map::DebugMap;
use super::demangle::{is_rust, rust_main};
use super::dwarf::{self, DebugData, Frames};
use super::locate::{Search, Verdict, find_image, with_suffix};
use super::mapping::{Bytes, Store};
use super::shortfall::{Builder, Shortfall, Worst};
use super::table::{Table, bounded};
use super::{Source, dyld, identity, section, with_table_name};
use crate::module::{BuildId, Module, Symbol};

/// The bits above these may hold a pointer's authentication code.
const ADDRESS_BITS: u64 = (1 << 47) - 1;

enum Lines<'a> {
    Dsym(DebugData<'a>),
    Objects(DebugMap<'a>),
    Absent,
}

impl Lines<'_> {
    fn frames(&mut self, address: u64, worst: &mut Worst) -> Frames {
        match self {
            Self::Dsym(debug) => debug.frames(address, worst),
            Self::Objects(map) => map.frames(address, worst),
            Self::Absent => Frames::default(),
        }
    }
}

struct MachO<'a> {
    /// The address that the linker gave the header. Counting from the header cancels any slide.
    base: u64,
    functions: Table<&'a [u8]>,
    lines: Lines<'a>,
}

pub(super) fn open<'a>(
    module: &Module,
    search: &Search,
    store: &'a Store,
    worst: &mut Worst,
) -> Result<Box<dyn Source + 'a>, Shortfall> {
    let recorded = match &module.build_id {
        Some(BuildId::MachO(uuid)) => Some(*uuid),
        _ => None,
    };
    let judge = |bytes: &[u8]| match (recorded, identity::images(bytes).count()) {
        (_, 0) => Verdict::NotAnImage,
        (None, 1) => Verdict::Open,
        _ if slice(bytes, recorded).is_some() => Verdict::Same,
        _ => Verdict::Different,
    };
    let on_disk =
        find_image(module, search, search.candidates(&module.path), worst, judge).and_then(|image| {
            Ok((image.path, slice(store.keep(image.bytes), recorded).ok_or(Shortfall::Damaged)?))
        });
    if let (Err(_), Some(uuid)) = (&on_disk, recorded)
        && let Some((image, linkedit)) = dyld::image(&module.path, uuid, search, store)
    {
        let functions = functions(&image, function_starts(&image, Some(linkedit)));
        return Ok(Box::new(MachO { base: base(&image), functions, lines: Lines::Absent }));
    }

    let uuid = recorded.or_else(|| on_disk.as_ref().ok()?.1.mach_uuid().ok()?);
    let mut stale = None;
    let dsym = uuid.and_then(|uuid| dsym(module, uuid, search, store, &mut stale));
    // A dSYM repeats the symbols and the layout, so it serves without its image.
    let (image, dsym) = match (&on_disk, &dsym) {
        (Ok((_, image)), dsym) => (image, dsym.as_ref()),
        (Err(_), Some(dsym)) => (dsym, Some(dsym)),
        (Err(refusal), None) => return Err(refusal.clone()),
    };
    let named = dsym.filter(|dsym| dsym.symbols().count() > image.symbols().count()).unwrap_or(image);
    let functions = functions(named, function_starts(image, None));
    let builder =
        if functions.iter().any(|(_, name)| is_rust(name)) { Builder::Cargo } else { Builder::Other };
    let mut without_dsym = || {
        let map =
            on_disk.as_ref().ok().and_then(|(path, image)| DebugMap::of(image, path, builder, search, store));
        map.map(Lines::Objects).ok_or_else(|| match (dsym, stale.take()) {
            (Some(_), _) => Shortfall::EmptyDsym(builder),
            (None, Some(stale)) => stale,
            (None, None) if image.symbols().all(|symbol| symbol.is_global()) => Shortfall::Stripped(builder),
            (None, None) => Shortfall::NoLines(builder),
        })
    };
    let mut lines = match dsym.filter(|dsym| dwarf::is_in(dsym)) {
        Some(dsym) => DebugData::load(dsym, None, None, store).map(Lines::Dsym),
        None => without_dsym(),
    };
    if let (Ok(Lines::Objects(map)), Some(_)) = (&mut lines, dsym) {
        map.when_gone = Shortfall::EmptyDsym(builder);
    }
    let mut lines = lines.map_err(|shortfall| worst.note(shortfall)).unwrap_or(Lines::Absent);
    if let Some(main) = rust_main(functions.iter().map(|(start, name)| (start, *name)))
        && lines.frames(main, worst).symbols.is_empty()
    {
        worst.note(Shortfall::NoLines(builder));
    }
    Ok(Box::new(MachO { base: base(image), functions, lines }))
}

/// The image with this UUID; without one, the only image.
fn slice(bytes: &[u8], uuid: Option<[u8; 16]>) -> Option<object::File<'_>> {
    let mut images = identity::images(bytes);
    match uuid {
        Some(_) => images.find(|image| image.mach_uuid() == Ok(uuid)),
        None => images.next().filter(|_| images.next().is_none()),
    }
}

fn base(image: &object::File<'_>) -> u64 {
    image.segments().find(|segment| segment.name() == Ok(Some("__TEXT"))).map_or(0, |text| text.address())
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let directory = if directory.as_os_str().is_empty() { Path::new(".") } else { directory };
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn dsym<'a>(
    module: &Module,
    uuid: [u8; 16],
    search: &Search,
    store: &'a Store,
    stale: &mut Option<Shortfall>,
) -> Option<object::File<'a>> {
    let images: Vec<_> =
        search.candidates(&module.path).into_iter().map(|candidate| candidate.path).collect();
    let own: Vec<_> = images.iter().map(|image| with_suffix(image, ".dSYM")).collect();
    // `X.app/Contents/MacOS/X` has `X.app.dSYM`, and Cargo's bundles have a hash in their names.
    let enclosing = images.iter().flat_map(|image| image.ancestors().skip(1).take(4));
    let enclosing =
        enclosing.filter(|bundle| bundle.extension().is_some()).map(|bundle| with_suffix(bundle, ".dSYM"));
    let directories = images.iter().filter_map(|image| image.parent());
    let nearby = directories.flat_map(|directory| entries(directory).chain(entries(&directory.join("deps"))));
    let nearby = nearby.filter(|path| path.extension().is_some_and(|extension| extension == "dSYM"));
    let given = search.directories.iter().cloned();
    let mut found = own.iter().cloned().chain(enclosing).chain(given).chain(nearby).filter_map(|bundle| {
        let mut files = entries(&bundle.join("Contents/Resources/DWARF"))
            .filter_map(|path| Bytes::map(&path).ok())
            .peekable();
        if files.peek().is_some() && own.contains(&bundle) {
            *stale = Some(Shortfall::StaleDebugFile(bundle.display().to_string()));
        }
        let bytes = files.find(|bytes| slice(bytes, Some(uuid)).is_some())?;
        slice(store.keep(bytes), Some(uuid))
    });
    // An empty bundle has the right UUID too.
    let first = found.next()?;
    if dwarf::is_in(&first) { Some(first) } else { found.find(dwarf::is_in).or(Some(first)) }
}

/// `LC_FUNCTION_STARTS`, which also lists the functions whose names were stripped.
fn function_starts(image: &object::File<'_>, linkedit: Option<&[u8]>) -> Vec<u64> {
    let object::File::MachO64(file) = image else { return Vec::new() };
    let read = |file: &MachOFile64<'_, Endianness>| {
        let mut commands = file.macho_load_commands().ok()?;
        while let Some(command) = commands.next().ok()? {
            if command.cmd() == object::macho::LC_FUNCTION_STARTS {
                let command: &object::macho::LinkeditDataCommand<Endianness> = command.data().ok()?;
                let starts =
                    command.function_starts(file.endian(), linkedit.unwrap_or(file.data()), base(image));
                return Some(starts.ok()?.map_while(Result::ok).collect());
            }
        }
        None
    };
    read(file).unwrap_or_default()
}

fn functions<'a>(file: &object::File<'a>, mut boundaries: Vec<u64>) -> Table<&'a [u8]> {
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let code: Vec<_> = code.map(|section| section::addresses(&section)).collect();
    boundaries.extend(code.iter().map(|section| section.end));
    let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let symbols = symbols.filter(|symbol| code.iter().any(|section| section.contains(&symbol.address())));
    let mut symbols: Vec<_> = symbols
        .filter_map(|symbol| Some((symbol.is_global(), symbol.address(), symbol.name_bytes().ok()?)))
        .collect();
    // Of two names for one address, the table gives the later.
    symbols.sort_by_key(|&(is_global, ..)| is_global);
    let symbols =
        symbols.into_iter().filter(|(.., name)| !name.starts_with(b"ltmp") && *name != b"<redacted>");
    bounded(
        symbols.map(|(_, address, name)| (address, name.strip_prefix(b"_").unwrap_or(name))).collect(),
        boundaries,
    )
}

impl Source for MachO<'_> {
    fn lookup(&mut self, offset: u64, worst: &mut Worst) -> Vec<Symbol> {
        let address = self.base.wrapping_add(offset & ADDRESS_BITS);
        let frames = self.lines.frames(address, worst);
        with_table_name(frames, self.functions.get(address).copied())
    }
}
