//! The source files that an image's line tables name.

use std::path::{Path, PathBuf};

use addr2line::gimli::{self, Dwarf, UnitHeader};

use super::contain;
use super::dwarf::{Reader, load_section};
use super::mapping::{Bytes, Store};

/// As the compiler recorded them, some more than once. Empty if the image has no DWARF that can be read.
pub(crate) fn source_files(image: &Path) -> Vec<String> {
    let listed = || {
        let store = Store::default();
        let file = object::File::parse(store.keep(Bytes::map(image).ok()?)).ok()?;
        let dwarf = Dwarf::load(|id| load_section(&file, id, Some(id.name()), &store)).ok()?;
        let (mut headers, mut files) = (dwarf.units(), Vec::new());
        while let Some(header) = headers.next().ok()? {
            files.extend(of_unit(&dwarf, header).ok()?);
        }
        Some(files)
    };
    contain(listed).flatten().unwrap_or_default()
}

fn of_unit<'a>(dwarf: &Dwarf<Reader<'a>>, header: UnitHeader<Reader<'a>>) -> gimli::Result<Vec<String>> {
    let unit = dwarf.unit(header)?;
    let Some(table) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Ok(Vec::new());
    };
    let mut files = Vec::new();
    for file in table.file_names() {
        let mut path: PathBuf =
            unit.comp_dir.iter().map(|base| base.to_string_lossy().into_owned()).collect();
        // The first directory is the compiler's own.
        let directory = file.directory(table).filter(|_| file.directory_index() != 0);
        for part in directory.into_iter().chain([file.path_name()]) {
            path.push(&*dwarf.attr_string(&unit, part)?.to_string_lossy());
        }
        files.push(path.to_string_lossy().into_owned());
    }
    Ok(files)
}
