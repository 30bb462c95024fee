//! ELF images and their separate debug files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind};

use super::demangle::{demangle, rust_main};
use super::dwarf::{self, DebugData, Frames};
use super::locate::{Candidate, Image, Search, Verdict, file_name, find_image, is_this_host, with_suffix};
use super::mapping::{Bytes, Store};
use super::shortfall::{Builder, Shortfall, Worst};
use super::split::SplitFiles;
use super::table::Table;
use super::{Source, host, identity, plt, section, with_table_name};
use crate::kept::KeptBuilds;
use crate::module::{BuildId, Module, ModuleKind, Symbol};

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Turns offsets in the file, which is all that a mapping gives, into the addresses that symbols have.
pub(crate) struct Segments(Vec<(Range<u64>, u64)>);

impl Segments {
    pub(crate) fn of(file: &object::File<'_>) -> Self {
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        Self(segments.collect())
    }

    pub(crate) fn address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = self.0.iter().find(|(offsets, _)| offsets.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }
}

/// The file that was mapped, or a copy of it.
pub(crate) fn image(module: &Module, search: &Search, worst: &mut Worst) -> Result<Image, Shortfall> {
    let judge = |bytes: &[u8]| match object::File::parse(bytes) {
        // A debug file keeps the build id, but not the offsets of the code.
        Ok(file) if file.format() == object::BinaryFormat::Elf && !is_debug_only(&file) => {
            match (&module.build_id, identity::of_file(&file)) {
                (None, _) => Verdict::Open,
                (Some(recorded), Some(found)) if identity::same(recorded, &found) => Verdict::Same,
                _ => Verdict::Different,
            }
        }
        _ => Verdict::NotAnImage,
    };
    let by_id = module.build_id.iter().flat_map(|id| by_build_id(search, id)).flat_map(|entry| {
        // perf's cache has a directory for each id; its older form, and Fedora, a link to the file.
        let link = entry.is_file().then(|| entry.clone());
        [entry.join("elf"), entry.join("vdso")].into_iter().chain(link)
    });
    let kept = module.build_id.iter().filter_map(|id| Some(KeptBuilds::of_user()?.image(id)));
    let by_id = by_id.chain(kept).map(|path| Candidate { path, offered: false });
    if module.kind != ModuleKind::Vdso {
        let path = module.path.strip_suffix(" (deleted)").unwrap_or(&module.path);
        return find_image(module, search, search.candidates(path).into_iter().chain(by_id), worst, judge);
    }
    // 32-bit processes get another vdso, which perf names `[vdso32]` or `[vdsox32]`.
    if let Some(own) = host::vdso().filter(|_| !module.path.ends_with("32]")) {
        let verdict = judge(&own);
        let is_likely = matches!(verdict, Verdict::Open)
            && is_this_host(module) == Some(true)
            && super::kernel::is_in_this_boot(search);
        if is_likely {
            worst.note(Shortfall::Unverified);
        }
        if is_likely || matches!(verdict, Verdict::Same) {
            return Ok(Image { path: module.path.clone().into(), bytes: Bytes::Owned(own) });
        }
    }
    let refusal = if module.build_id.is_some() { Shortfall::OtherKernel } else { Shortfall::OtherBoot };
    find_image(module, search, by_id, worst, judge).map_err(|_| refusal)
}

fn is_debug_only(file: &object::File<'_>) -> bool {
    file.section_by_name(".text").is_some_and(|text| text.file_range().is_none())
}

/// `.build-id/ab/cdef` in each directory that may have such a tree.
fn by_build_id(search: &Search, id: &BuildId) -> Vec<PathBuf> {
    let hex = id.to_string();
    // An id of 16 or 8 bytes may have been padded to 20.
    let lengths = [32, 16]
        .into_iter()
        .filter(|&length| hex.len() == 40 && hex[length..].bytes().all(|digit| digit == b'0'));
    let spellings =
        [hex.len()].into_iter().chain(lengths).filter_map(|length| hex[..length].split_at_checked(2));
    let perf_cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    let perf_cache = perf_cache.or_else(|| Some(std::env::home_dir()?.join(".debug")));
    let roots: Vec<_> =
        search.directories.iter().cloned().chain(search.paths(DEBUG_ROOT)).chain(perf_cache).collect();
    spellings
        .flat_map(|(head, tail)| roots.iter().map(move |root| root.join(".build-id").join(head).join(tail)))
        .collect()
}

/// The separate debug file, by build id or by `.gnu_debuglink`.
pub(crate) fn debug_file(
    module: &Module,
    image_path: &Path,
    image: &object::File<'_>,
    search: &Search,
    worst: &mut Worst,
) -> Option<Image> {
    let id = identity::of_file(image);
    let link = image.gnu_debuglink().ok().flatten();
    let by_id = id.iter().flat_map(|id| by_build_id(search, id));
    let mut paths: Vec<_> =
        by_id.flat_map(|entry| [with_suffix(&entry, ".debug"), entry.join("debug")]).collect();
    if let Some((name, _)) = link {
        let name = String::from_utf8_lossy(name);
        let name = file_name(&name);
        let directory = module.path.rsplit_once('/').map_or("", |(directory, _)| directory);
        paths.extend([image_path.with_file_name(name), image_path.with_file_name(".debug").join(name)]);
        paths.extend(search.by_name(name).chain(search.paths(&format!("{DEBUG_ROOT}/{directory}/{name}"))));
    }
    if id.is_some() {
        paths.extend(search.by_name(&format!("{}.debug", module.name())));
        // A sysroot or a directory may have had the stripped copy, and another place the full one.
        paths.extend(search.candidates(&module.path).into_iter().map(|candidate| candidate.path));
    }
    let mut stale = None;
    let found = paths.into_iter().filter(|path| path != image_path).find_map(|path| {
        let bytes = Bytes::map(&path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let matches = match (&id, identity::of_file(&file)) {
            (Some(id), Some(found)) => *id == found,
            _ => link.is_some_and(|(_, checksum)| crc32(&bytes) == checksum),
        };
        if !matches && is_debug_only(&file) {
            stale = Some(Shortfall::StaleDebugFile(path.display().to_string()));
        }
        let adds = dwarf::is_in(&file) || (file.symbol_table().is_some() && image.symbol_table().is_none());
        (matches && (adds || is_debug_only(&file))).then_some(Image { path, bytes })
    });
    if let (None, Some(stale)) = (&found, stale) {
        worst.note(stale);
    }
    found
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// The file into which dwz moved what several debug files share.
fn supplement<'a>(
    file: &object::File<'a>,
    path: &Path,
    search: &Search,
    store: &'a Store,
) -> Result<Option<object::File<'a>>, Shortfall> {
    let Ok(Some((name, id))) = file.gnu_debugaltlink() else { return Ok(None) };
    let (name, id) = (String::from_utf8_lossy(name), BuildId::Elf(id.into()));
    // A relative name counts from the real file, not from its link in a build-id tree.
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let relative = (!name.starts_with(['/', '\\'])).then(|| real.with_file_name(&*name));
    let by_id = by_build_id(search, &id).into_iter().map(|entry| with_suffix(&entry, ".debug"));
    let paths = relative.into_iter().chain(search.paths(&name)).chain(search.by_name(&name)).chain(by_id);
    let mut files = paths.filter_map(|path| Bytes::map(&path).ok());
    let found = files.find(|bytes| identity::of_bytes(bytes).as_ref() == Some(&id));
    found
        .and_then(|bytes| object::File::parse(store.keep(bytes)).ok())
        .map(Some)
        .ok_or(Shortfall::NoSupplement)
}

struct Function<'a> {
    name: &'a [u8],
    is_global: bool,
}

struct Elf<'a> {
    segments: Segments,
    functions: Table<Function<'a>>,
    image: object::File<'a>,
    stubs: plt::Stubs<'a>,
    debug: Option<DebugData<'a>>,
}

pub(super) fn open<'a>(
    module: &Module,
    search: &Search,
    store: &'a Store,
    worst: &mut Worst,
) -> Result<Box<dyn Source + 'a>, Shortfall> {
    let parse = |bytes| object::File::parse(store.keep(bytes)).map_err(|_| Shortfall::Damaged);
    let Image { path, bytes } = image(module, search, worst)?;
    let image = parse(bytes)?;
    let separate = if dwarf::is_in(&image) { None } else { debug_file(module, &path, &image, search, worst) };
    let separate = separate.and_then(|file| Some((file.path, parse(file.bytes).ok()?)));
    let (debug_path, debug_file) = separate.as_ref().map_or((&path, &image), |(path, file)| (path, file));

    let comment = section::content(&image, ".comment").unwrap_or_default();
    let builder = Builder::of(&module.path, comment.windows(6).any(|word| word == b"rustc "));
    let named = [debug_file, &image].into_iter().find(|file| file.symbols().next().is_some());
    let debug = if dwarf::is_in(debug_file) {
        let split = SplitFiles::new(&path, search, store);
        supplement(debug_file, debug_path, search, store)
            .and_then(|supplement| DebugData::load(debug_file, supplement.as_ref(), Some(split), store))
    } else {
        Err(if named.is_some() { Shortfall::NoLines(builder) } else { Shortfall::Stripped(builder) })
    };
    // Nobody builds their own vdso, and a stale debug file says more than its consequence does.
    let explained = module.kind == ModuleKind::Vdso || matches!(worst.0, Some(Shortfall::StaleDebugFile(_)));
    let mut debug = debug.map_err(|shortfall| (!explained).then(|| worst.note(shortfall))).ok();
    let functions = functions(&image, named);
    if let Some(debug) = debug.as_mut().filter(|_| builder == Builder::Cargo)
        && let Some(main) = rust_main(functions.iter().map(|(start, function)| (start, function.name)))
        && debug.frames(main, worst).symbols.is_empty()
    {
        worst.note(Shortfall::NoLines(builder));
    }
    Ok(Box::new(Elf {
        segments: Segments::of(&image),
        functions,
        stubs: plt::Stubs::of(&image),
        image,
        debug,
    }))
}

fn functions<'a>(image: &object::File<'a>, named: Option<&object::File<'a>>) -> Table<Function<'a>> {
    // Bit 0 of an Arm address selects the Thumb instruction set.
    let mask = if image.architecture() == Architecture::Arm { !1 } else { !0 };
    let code = image.sections().filter(|section| section.kind() == SectionKind::Text);
    let code: Table<()> = code.map(|section| (section::addresses(&section), ())).collect();
    let symbols = image.dynamic_symbols().chain(named.into_iter().flat_map(|file| file.symbols()));
    let functions = symbols.filter(|symbol| symbol.section_index().is_some()).filter_map(|symbol| {
        let start = symbol.address() & mask;
        // Assembly often has no type. Without a size too, it is a mere label.
        let untyped_code =
            || symbol.kind() == SymbolKind::Unknown && symbol.size() > 0 && code.get(start).is_some();
        if symbol.kind() != SymbolKind::Text && !untyped_code() {
            return None;
        }
        let unversioned = symbol.name_bytes().ok()?.split(|&byte| byte == b'@').next()?;
        let function = Function { name: unversioned, is_global: symbol.is_global() };
        Some((start..start.saturating_add(symbol.size().max(1)), function))
    });
    functions.collect()
}

impl<'a> Elf<'a> {
    /// Of several names for one function, the one that a programmer would have called.
    fn function_at(&self, address: u64) -> Option<&'a [u8]> {
        let best = self.functions.covering(address).min_by_key(|(start, Function { name, is_global })| {
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            (std::cmp::Reverse(*start), !is_global, underscores, name.len(), *name)
        });
        best.map(|(_, function)| function.name)
    }

    fn stub_at(&mut self, address: u64) -> Option<String> {
        let name = match self.stubs.target(&self.image, address)? {
            plt::Target::Named(name) => Some(name),
            plt::Target::ChosenBy(resolver) => self.function_at(resolver),
            plt::Target::Unknown => None,
        };
        Some(name.map_or("[plt]".into(), |name| format!("{}@plt", demangle(&String::from_utf8_lossy(name)))))
    }
}

impl Source for Elf<'_> {
    fn lookup(&mut self, offset: u64, worst: &mut Worst) -> Vec<Symbol> {
        let Some(address) = self.segments.address(offset) else { return Vec::new() };
        if let Some(function) = self.stub_at(address) {
            return vec![Symbol { function, file: None, line: None }];
        }
        let name = self.function_at(address);
        let frames = self.debug.as_mut().map_or_else(Frames::default, |debug| debug.frames(address, worst));
        with_table_name(frames, name)
    }
}
