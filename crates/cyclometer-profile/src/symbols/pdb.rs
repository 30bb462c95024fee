//! Program databases, in which Microsoft's tools keep an image's symbols.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

use pdb_addr2line::pdb::{self, PDB, SourceSlice, SourceView};
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};

use super::locate::{Search, file_name};
use super::mapping::{Bytes, Store};
use super::shortfall::{Shortfall, Worst};
use super::{Source, contain, demangle};
use crate::module::{BuildId, Module, Symbol};

pub(super) type Streams = ContextPdbData<'static, 'static, Pages>;

/// The file, for a reader that would otherwise allocate whatever a stream claims to hold.
#[derive(Debug)]
pub(super) struct Pages(Bytes);

#[derive(Debug)]
struct Stream(Vec<u8>);

impl SourceView<'_> for Stream {
    fn as_slice(&self) -> &[u8] {
        &self.0
    }
}

impl<'s> pdb::Source<'s> for Pages {
    fn view(&mut self, slices: &[SourceSlice]) -> io::Result<Box<dyn SourceView<'s> + Send + Sync>> {
        let mut stream = Vec::new();
        for slice in slices {
            let page = self.0.get(slice.offset as usize..).and_then(|rest| rest.get(..slice.size));
            let fitting = page.filter(|page| stream.len() + page.len() <= self.0.len());
            stream.extend_from_slice(fitting.ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        Ok(Box::new(Stream(stream)))
    }
}

/// The user's directories, and the local ones in `_NT_SYMBOL_PATH`.
pub(super) fn stores(search: &Search) -> impl Iterator<Item = PathBuf> {
    let variable = std::env::var("_NT_SYMBOL_PATH").unwrap_or_default();
    search.directories.iter().cloned().chain(local_directories(&variable))
}

fn local_directories(symbol_path: &str) -> Vec<PathBuf> {
    let is_keyword =
        |part: &str| ["", "srv", "cache", "symsrv", "symsrv.dll"].contains(&&*part.to_lowercase());
    let parts = symbol_path.split([';', '*']).filter(|part| !is_keyword(part) && !part.contains("://"));
    parts.map(PathBuf::from).collect()
}

/// Where the PDB may be, for an image that may be at any of `images`.
pub(super) fn paths(
    module: &Module,
    id: &BuildId,
    recorded: Option<&str>,
    images: &[PathBuf],
    search: &Search,
) -> Vec<PathBuf> {
    let BuildId::Pe { guid, age } = id else { return Vec::new() };
    let stem = module.name().rsplit_once('.').map_or(module.name(), |(stem, _)| stem);
    // Cargo names the PDB after the crate, with underscores.
    let mut names = match recorded {
        Some(path) => vec![file_name(path).to_owned()],
        None => vec![format!("{stem}.pdb"), format!("{}.pdb", stem.replace('-', "_"))],
    };
    names.dedup();
    let key: String = in_field_order(guid).iter().map(|byte| format!("{byte:02X}")).collect();
    let key = format!("{key}{age:X}");
    let mut paths: Vec<_> = recorded.into_iter().flat_map(|path| search.paths(path)).collect();
    for name in &names {
        paths.extend(images.iter().map(|image| image.with_file_name(name)));
        for store in stores(search) {
            let two_tier = store.join(name.get(..2).unwrap_or_default());
            paths.extend([&store, &two_tier].map(|root| root.join(name).join(&key).join(name)));
            paths.push(store.join(name));
        }
    }
    paths
}

/// A GUID's first three fields are stored little-endian, and written big-endian.
fn in_field_order(guid: &[u8; 16]) -> [u8; 16] {
    [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15].map(|index| guid[index])
}

/// The first of `paths` that is of this build.
pub(super) fn open<'a>(
    paths: Vec<PathBuf>,
    id: &BuildId,
    store: &'a Store,
    worst: &mut Worst,
) -> Option<Box<dyn Source + 'a>> {
    let streams = paths.into_iter().find_map(|path| {
        let bytes = Bytes::map(&path).ok()?;
        match contain(|| read(bytes, id).ok()).flatten() {
            Some(Some(streams)) => return Some(streams),
            Some(None) => worst.note(Shortfall::StaleDebugFile(path.display().to_string())),
            None => worst.note(Shortfall::Damaged),
        }
        None
    })?;
    let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
    match store.pdb.get_or_init(|| streams).make_context_with_formatter_flags(flags) {
        Ok(context) => Some(Box::new(Database(context))),
        Err(_) => {
            worst.note(Shortfall::Damaged);
            None
        }
    }
}

/// `None` if it is of another build.
fn read(bytes: Bytes, wanted: &BuildId) -> Result<Option<Streams>, pdb_addr2line::Error> {
    let size = bytes.len();
    let mut file = PDB::open(Pages(bytes))?;
    let information = file.pdb_information()?;
    // Tools that edit a PDB raise the age in its information stream, but not that in its DBI stream.
    let age = file.debug_information()?.age().unwrap_or(information.age);
    if *wanted != (BuildId::Pe { guid: in_field_order(information.guid.as_bytes()), age }) {
        return Ok(None);
    }
    // The indexes of types are allocated by these counts.
    if file.type_information()?.len().max(file.id_information()?.len()) > size {
        return Err(pdb::Error::UnexpectedEof.into());
    }
    Streams::try_from_pdb(file).map(Some)
}

struct Database<'a>(Context<'a, 'static>);

impl Source for Database<'_> {
    fn lookup(&mut self, address: u64, worst: &mut Worst) -> Vec<Symbol> {
        let Ok(address) = u32::try_from(address) else { return Vec::new() };
        let found = self.0.find_frames(address).map_err(|_| worst.note(Shortfall::Damaged));
        let frames = found.ok().flatten().map(|found| found.frames).unwrap_or_default();
        let public =
            frames.last().filter(|frame| frame.file.is_none()).and_then(|frame| frame.function.as_ref());
        // rustc generates these, and gives them no debug data in any build.
        if public.is_some_and(|name| name != "main" && !name.contains("__rust")) {
            worst.note(Shortfall::PublicSymbolsOnly);
        }
        let symbols = frames.into_iter().filter_map(|frame| {
            // These two numbers tell a debugger to step over code or into it.
            let line = frame.line.filter(|line| !matches!(line, 0 | 0xfe_efee | 0xf0_0f00));
            let function = demangle(&frame.function?).into_owned();
            Some(Symbol { function, file: frame.file.map(Cow::into_owned), line })
        });
        symbols.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_path_gives_its_directories_and_no_server() {
        let directories = local_directories(r"SRV*C:\store*https://symbols.example;cache*;D:\mine");
        assert_eq!(directories, [r"C:\store", r"D:\mine"].map(PathBuf::from));
    }
}
