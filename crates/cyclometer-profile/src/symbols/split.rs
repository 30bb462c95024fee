//! Split DWARF: a unit's functions lie in a `.dwo` file or in a `.dwp` package, under the unit's id.

use std::path::{Path, PathBuf};

use addr2line::SplitDwarfLoad;
use addr2line::gimli::{Dwarf, DwarfPackage};

use super::dwarf::{Reader, load_section};
use super::locate::{Search, file_name, with_suffix};
use super::mapping::{Bytes, Store};

pub(super) struct SplitFiles<'a> {
    image: PathBuf,
    search: Search,
    store: &'a Store,
    packages: Option<Vec<DwarfPackage<Reader<'a>>>>,
}

impl<'a> SplitFiles<'a> {
    pub(super) fn new(image: &Path, search: &Search, store: &'a Store) -> Self {
        Self { image: image.into(), search: search.clone(), store, packages: None }
    }

    pub(super) fn unit(&mut self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Dwarf<Reader<'a>>> {
        let packages = self.packages.get_or_insert_with(|| {
            let beside = with_suffix(&self.image, ".dwp");
            let name = beside.to_string_lossy().into_owned();
            self.search.by_name(&name).chain([beside]).filter_map(|path| package(&path, self.store)).collect()
        });
        let packed =
            packages.iter().find_map(|package| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        packed.or_else(|| {
            let name = wanted.path?.to_string_lossy();
            let directory = wanted.comp_dir.map(|directory| directory.to_string_lossy()).unwrap_or_default();
            let recorded = Path::new(&*directory).join(&*name);
            let beside = self.image.with_file_name(file_name(&name));
            let paths = self.search.paths(&recorded.to_string_lossy()).chain([beside]);
            paths.chain(self.search.by_name(&name)).find_map(|path| loose(&path, wanted, self.store))
        })
    }
}

fn package<'a>(path: &Path, store: &'a Store) -> Option<DwarfPackage<Reader<'a>>> {
    let file = object::File::parse(store.keep(Bytes::map(path).ok()?)).ok()?;
    let empty = Reader::new(&[], Default::default());
    DwarfPackage::load(|id| load_section(&file, id, id.dwo_name(), store), empty).ok()
}

fn loose<'a>(
    path: &Path,
    wanted: &SplitDwarfLoad<Reader<'a>>,
    store: &'a Store,
) -> Option<Dwarf<Reader<'a>>> {
    let file = object::File::parse(store.keep(Bytes::map(path).ok()?)).ok()?;
    let mut dwarf = Dwarf::load(|id| load_section(&file, id, id.dwo_name(), store)).ok()?;
    dwarf.make_dwo(&wanted.parent);
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
}
