//! Mappings for tools that give bare addresses of this machine's ELF programs.

use std::path::Path;
use std::{fs, io};

use cyclometer::ProcessId;
use cyclometer::maps::Region;
use object::{Object, ObjectSegment};

use crate::module::{Evidence, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::Mapping;
use crate::symbols::{self, mapping::Bytes};

/// The code that a Linux process has mapped now.
pub fn running_mappings(process: ProcessId) -> io::Result<Vec<Mapping>> {
    let maps = fs::read(format!("/proc/{process}/maps"))?;
    Ok(String::from_utf8_lossy(&maps).lines().filter_map(|line| running(process, line)).collect())
}

fn running(process: ProcessId, line: &str) -> Option<Mapping> {
    let region = Region::parse(line).filter(Region::is_code)?;
    let is_vdso = region.path == "[vdso]";
    (is_vdso || region.path.starts_with('/')).then(|| Mapping {
        process: Some(process),
        start: VirtualAddress(region.addresses.start),
        length: region.bytes(),
        offset: RelativeAddress(if is_vdso { 0 } else { region.offset }),
        module: module(&region.path),
    })
}

/// A file's segments, `bias` above the addresses that it was linked for. None if it cannot be read.
pub fn linked_mappings(process: ProcessId, path: &str, bias: u64) -> Vec<Mapping> {
    let Ok(bytes) = Bytes::map(Path::new(path)) else { return Vec::new() };
    let Ok(file) = object::File::parse(&*bytes) else { return Vec::new() };
    let module = module(path);
    let mappings = file.segments().map(|segment| Mapping {
        process: Some(process),
        start: VirtualAddress(segment.address().wrapping_add(bias)),
        length: segment.file_range().1,
        offset: RelativeAddress(segment.file_range().0),
        module: module.clone(),
    });
    mappings.collect()
}

fn module(path: &str) -> Module {
    let (kind, build_id) = match path {
        "[vdso]" => (ModuleKind::Vdso, symbols::vdso_build_id()),
        _ => (ModuleKind::Elf, symbols::build_id(Path::new(path))),
    };
    let evidence = Evidence { host: symbols::host_name(), ..Evidence::default() };
    Module { path: path.to_owned(), kind, build_id, evidence }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_in_files_is_mapped_and_a_path_may_hold_spaces() {
        let read = |line| running(ProcessId(1), line).map(|map| (map.length, map.offset.0, map.module.path));
        let code = "1000-4000 r-xp 00002000 fe:00 77        /no such/a b";
        assert_eq!(read(code), Some((0x3000, 0x2000, "/no such/a b".to_owned())));
        for synthetic in ["1000-4000 r--p 00000000 fe:00 77   /a", "1000-4000 rwxp 00000000 00:00 0 ", ""] {
            assert_eq!(read(synthetic), None, "{synthetic}");
        }
    }
}
