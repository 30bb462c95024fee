//! Apple's linker leaves DWARF in the object files, and lists in the image which one each function came from.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use object::macho::{N_FUN, N_OSO};
use object::read::archive::ArchiveFile;
use object::read::macho::Nlist;
use object::{Architecture, Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::dwarf::{DebugData, Frames};
use super::identity;
use super::locate::Search;
use super::mapping::{Bytes, Store};
use super::shortfall::{Builder, Shortfall, Worst};
use super::table::Table;

struct Listed<'a> {
    /// `path` or `archive(member)`.
    name: &'a [u8],
    /// In seconds; 0 from a reproducible link, which is how rustc links.
    modified: u64,
}

struct ObjectFile<'a> {
    addresses: FxHashMap<&'a [u8], u64>,
    debug: DebugData<'a>,
}

pub(super) struct DebugMap<'a> {
    /// Each function's name, and its place in `listed`.
    functions: Table<(&'a [u8], usize)>,
    listed: Vec<Listed<'a>>,
    opened: FxHashMap<usize, Option<ObjectFile<'a>>>,
    architecture: Architecture,
    linked_at: SystemTime,
    pub(super) when_gone: Shortfall,
    search: Search,
    store: &'a Store,
}

impl<'a> DebugMap<'a> {
    /// `None` if the image lists no object files.
    pub(super) fn of(
        image: &object::File<'a>,
        path: &Path,
        builder: Builder,
        search: &Search,
        store: &'a Store,
    ) -> Option<Self> {
        let object::File::MachO64(file) = image else { return None };
        let (endian, table) = (file.endian(), file.macho_symbol_table());
        let (mut listed, mut functions, mut begun) = (Vec::new(), Vec::new(), None);
        for entry in table.iter() {
            let (name, value) =
                (entry.name(endian, table.strings()).unwrap_or_default(), entry.n_value(endian));
            // A function has two entries: its name and address, then its size. lld's empty name is a space.
            match entry.stab() {
                Some(N_OSO) => listed.push(Listed { name, modified: value }),
                Some(N_FUN) if !name.trim_ascii().is_empty() => begun = Some((name, value)),
                Some(N_FUN) => {
                    if let (Some((name, start)), Some(object)) = (begun.take(), listed.len().checked_sub(1)) {
                        functions.push((start..start.saturating_add(value), (name, object)));
                    }
                }
                _ => {}
            }
        }
        let linked_at = fs::metadata(path).ok()?.modified().ok()?;
        (!listed.is_empty()).then(|| Self {
            functions: functions.into_iter().collect(),
            listed,
            opened: FxHashMap::default(),
            architecture: image.architecture(),
            linked_at,
            when_gone: Shortfall::NoObjectFile(builder),
            search: search.clone(),
            store,
        })
    }

    pub(super) fn frames(&mut self, address: u64, worst: &mut Worst) -> Frames {
        let Some((start, &(name, index))) = self.functions.covering(address).next() else {
            return Frames::default();
        };
        if !self.opened.contains_key(&index) {
            let object = self.open(&self.listed[index]);
            self.opened.insert(index, object);
        }
        let object = self.opened.get_mut(&index).and_then(Option::as_mut);
        let frames = object.and_then(|object| {
            Some(object.debug.frames(object.addresses.get(name)?.checked_add(address - start)?, worst))
        });
        frames.unwrap_or_else(|| {
            worst.note(self.when_gone.clone());
            Frames::default()
        })
    }

    fn open(&self, listed: &Listed<'_>) -> Option<ObjectFile<'a>> {
        let name = String::from_utf8_lossy(listed.name);
        let in_archive = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
        let (path, member) = in_archive.map_or((&*name, None), |(path, member)| (path, Some(member)));
        self.search.candidates(path).into_iter().find_map(|candidate| {
            let modified = fs::metadata(&candidate.path).ok()?.modified().ok()?;
            let seconds = modified.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
            // Object files have no UUID, so their times are all the evidence there is.
            let is_unchanged = |date| match listed.modified {
                // A copy of the image has a later time than its link, so the recording is a second bound.
                0 => modified <= self.linked_at && !self.search.is_after_recording(Ok(modified)),
                linked => linked == seconds || Some(linked) == date,
            };
            let bytes = self.store.keep(Bytes::map(&candidate.path).ok()?);
            let contents = identity::slices(bytes).into_iter().filter_map(|slice| match member {
                Some(member) => archive_member(slice, member),
                None => Some((slice, None)),
            });
            let mut files = contents
                .filter(|&(_, date)| is_unchanged(date))
                .filter_map(|(bytes, _)| object::File::parse(bytes).ok());
            let file = files.find(|file| file.architecture() == self.architecture)?;
            let defined = file.symbols().filter(|symbol| symbol.is_definition());
            let addresses =
                defined.filter_map(|symbol| Some((symbol.name_bytes().ok()?, symbol.address()))).collect();
            Some(ObjectFile { addresses, debug: DebugData::load(&file, None, None, self.store).ok()? })
        })
    }
}

/// Its content and its date.
fn archive_member<'a>(archive: &'a [u8], name: &str) -> Option<(&'a [u8], Option<u64>)> {
    let mut members = ArchiveFile::parse(archive).ok()?.members().map_while(Result::ok);
    let member = members.find(|member| member.name() == name.as_bytes())?;
    Some((member.data(archive).ok()?, member.date()))
}
