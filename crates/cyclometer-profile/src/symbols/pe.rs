//! PE images. Their symbols are in a PDB; failing that in DWARF, as MinGW writes it; failing that, exported.

use std::ops::Range;
use std::path::PathBuf;

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::demangle::{is_rust, rust_main};
use super::dwarf::{self, DebugData, Frames};
use super::locate::{Candidate, Search, Verdict, find_image};
use super::mapping::Store;
use super::shortfall::{Builder, Shortfall, Worst};
use super::table::{Table, bounded};
use super::{Source, identity, pdb, section, with_table_name};
use crate::module::{Module, PeStamp, Symbol};

struct Pe<'a> {
    base: u64,
    /// By relative address.
    functions: Table<&'a [u8]>,
    debug: Option<DebugData<'a>>,
}

pub(super) fn open<'a>(
    module: &Module,
    search: &Search,
    store: &'a Store,
    worst: &mut Worst,
) -> Result<Box<dyn Source + 'a>, Shortfall> {
    let image = find_image(module, search, candidates(module, search), worst, |bytes| judge(module, bytes));
    let image = image.and_then(|image| {
        Ok((image.path, object::File::parse(store.keep(image.bytes)).map_err(|_| Shortfall::Damaged)?))
    });
    // A PDB proves itself, so it serves without its image.
    let record = image.as_ref().ok().and_then(|(_, file)| file.pdb_info().ok()?);
    let id = module.build_id.clone().or_else(|| identity::of_file(&image.as_ref().ok()?.1));
    let recorded_path = record.map(|record| String::from_utf8_lossy(record.path()).into_owned());
    let recorded_path =
        recorded_path.or_else(|| module.evidence.pdb_path.clone()).filter(|path| !path.is_empty());
    let mut no_pdb = Worst::default();
    if let Some(id) = id {
        let images: Vec<_> = candidates(module, search).into_iter().map(|candidate| candidate.path).collect();
        let paths = pdb::paths(module, &id, recorded_path.as_deref(), &images, search);
        if let Some(source) = pdb::open(paths, &id, store, &mut no_pdb) {
            return Ok(source);
        }
    }

    let (_, image) = image?;
    let base = image.relative_address_base();
    let named = symbol_table(&image, base);
    let builder = Builder::of("", named.iter().any(|(_, name)| is_rust(name)));
    let is_stripped = named.iter().next().is_none();
    let debug = match no_pdb.0 {
        _ if dwarf::is_in(&image) => DebugData::load(&image, None, None, store),
        Some(shortfall) => Err(shortfall),
        None if !is_stripped => Err(Shortfall::NoLines(builder)),
        None if recorded_path.is_some() => Err(Shortfall::NoPdb),
        None => Err(Shortfall::Stripped(builder)),
    };
    let functions = match &image {
        object::File::Pe64(file) if is_stripped => exports(file).unwrap_or(named),
        _ => named,
    };
    let mut debug = debug.map_err(|shortfall| worst.note(shortfall)).ok();
    if let Some(debug) = &mut debug
        && let Some(main) = rust_main(functions.iter().map(|(start, name)| (start, *name)))
        && debug.frames(base.wrapping_add(main), worst).symbols.is_empty()
    {
        worst.note(Shortfall::NoLines(builder));
    }
    Ok(Box::new(Pe { base, functions, debug }))
}

/// Traces name files by NT path. Any drive may be tried for a volume, since the file is checked.
fn candidates(module: &Module, search: &Search) -> Vec<Candidate> {
    let path = module.path.strip_prefix(r"\??\").unwrap_or(&module.path);
    let on_volume = path.strip_prefix(r"\Device\").and_then(|rest| Some(rest.split_once('\\')?.1.to_owned()));
    let on_volume = on_volume.or_else(|| Some(format!(r"Windows\{}", path.strip_prefix(r"\SystemRoot\")?)));
    let mut candidates = match on_volume {
        Some(rest) => ('C'..='H').flat_map(|drive| search.candidates(&format!(r"{drive}:\{rest}"))).collect(),
        None => search.candidates(path),
    };
    if let Some(PeStamp { link_time, image_size }) = module.evidence.pe_stamp {
        let key = format!("{link_time:08X}{image_size:x}");
        let stored =
            pdb::stores(search).map(|store| store.join(module.name()).join(&key).join(module.name()));
        candidates.extend(stored.map(|path: PathBuf| Candidate { path, offered: true }));
    }
    candidates
}

fn judge(module: &Module, bytes: &[u8]) -> Verdict {
    fn stamp<Headers: ImageNtHeaders>(file: &PeFile<'_, Headers>) -> PeStamp {
        let headers = file.nt_headers();
        let link_time = headers.file_header().time_date_stamp.get(LittleEndian);
        PeStamp { link_time, image_size: headers.optional_header().size_of_image() }
    }
    let Ok(file) = object::File::parse(bytes) else { return Verdict::NotAnImage };
    let found = match &file {
        object::File::Pe32(file) => stamp(file),
        object::File::Pe64(file) => stamp(file),
        _ => return Verdict::NotAnImage,
    };
    match (&module.build_id, module.evidence.pe_stamp) {
        (Some(id), _) if identity::of_file(&file).as_ref() == Some(id) => Verdict::Same,
        (Some(_), _) => Verdict::Different,
        (None, Some(stamp)) if stamp.image_size != found.image_size => Verdict::Different,
        // Load events may leave the time out, and so do reproducible links.
        (None, None | Some(PeStamp { link_time: 0, .. })) => Verdict::Open,
        (None, Some(stamp)) if stamp == found => Verdict::Same,
        (None, Some(_)) => Verdict::Different,
    }
}

/// COFF symbols have no sizes, but they list every function.
fn symbol_table<'a>(image: &object::File<'a>, base: u64) -> Table<&'a [u8]> {
    let code = image.sections().filter(|section| section.kind() == SectionKind::Text);
    let code: Vec<_> = code.map(|section| section::addresses(&section)).collect();
    let symbols = image.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text || symbol.is_global());
    let symbols = symbols.filter(|symbol| code.iter().any(|section| section.contains(&symbol.address())));
    let mut symbols: Vec<_> = symbols.collect();
    // Of two names for one address, the table gives the later.
    symbols.sort_by_key(|symbol| symbol.kind() == SymbolKind::Text);
    let named = symbols
        .iter()
        .filter_map(|symbol| Some((symbol.address().checked_sub(base)?, symbol.name_bytes().ok()?)));
    bounded(named.collect(), code.iter().map(|section| section.end.wrapping_sub(base)).collect())
}

/// An export names the function that starts at it, as far as the unwinding table says that it goes.
fn exports<'a, Headers: ImageNtHeaders>(file: &PeFile<'a, Headers>) -> Option<Table<&'a [u8]>> {
    let extents: Table<u64> =
        extents(file).unwrap_or_default().into_iter().map(|range| (range.clone(), range.end)).collect();
    let table = file.export_table().ok()??;
    let functions = table.name_iter().filter_map(|(name, index)| {
        let start = u64::from(table.address_by_index(index).ok()?);
        let extent = extents.covering(start).find(|&(begin, _)| begin == start);
        Some((start..extent.map_or(start + 1, |(_, &end)| end), table.name_from_pointer(name).ok()?))
    });
    Some(functions.collect())
}

/// The `RUNTIME_FUNCTION` entries. A function that touches no stack needs none.
fn extents<Headers: ImageNtHeaders>(file: &PeFile<'_, Headers>) -> Option<Vec<Range<u64>>> {
    let directory = file.data_directory(object::pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION)?;
    let (words, _) = directory.data(file.data(), &file.section_table()).ok()?.as_chunks();
    let word = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    if file.architecture() != Architecture::Aarch64 {
        return Some(words.chunks_exact(3).map(|entry| word(&entry[0])..word(&entry[1])).collect());
    }
    // On arm64 the length in instructions is packed into the entry, or starts the record that it points to.
    let extents = words.chunks_exact(2).filter_map(|entry| {
        let (start, unwind) = (word(&entry[0]), word(&entry[1]));
        let instructions = match unwind & 3 {
            0 => word(file.section_table().pe_data_at(file.data(), unwind as u32)?.first_chunk()?) & 0x3_ffff,
            _ => unwind >> 2 & 0x7ff,
        };
        Some(start..start + 4 * instructions)
    });
    Some(extents.collect())
}

impl Source for Pe<'_> {
    fn lookup(&mut self, address: u64, worst: &mut Worst) -> Vec<Symbol> {
        let linked = self.base.wrapping_add(address);
        let frames = self.debug.as_mut().map_or_else(Frames::default, |debug| debug.frames(linked, worst));
        with_table_name(frames, self.functions.get(address).copied())
    }
}
