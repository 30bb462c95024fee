//! From a variable's name to its place in an ELF file.

use std::path::Path;

use cyclometer::sampling::Variable;
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::mapping::Bytes;
use super::shortfall::Worst;
use super::{Search, demangle, elf};
use crate::module::{Evidence, Module, ModuleKind};

/// How many of several matches an error names.
const MOST_NAMED: usize = 4;

/// `name` is a linker's name, or the end of a Rust or C++ path. A stripped file's debug file is searched too.
pub fn find_variable(path: &Path, name: &str) -> Result<Option<Variable>, String> {
    let Ok(bytes) = Bytes::map(path) else { return Ok(None) };
    let Ok(image) = object::File::parse(&*bytes) else { return Ok(None) };
    let first = image.segments().find(|segment| segment.file_range().0 == 0);
    let Some(start) = first.map(|segment| segment.address()) else { return Ok(None) };
    let mut found = lookup(&image, name)?;
    if found.is_none() && image.symbol_table().is_none() {
        let module = Module {
            path: path.to_string_lossy().into_owned(),
            kind: ModuleKind::Elf,
            build_id: super::identity::of_file(&image),
            evidence: Evidence::default(),
        };
        if let Some(debug) = elf::debug_file(&module, path, &image, &Search::default(), &mut Worst(None))
            && let Ok(debug) = object::File::parse(&*debug.bytes)
        {
            found = lookup(&debug, name)?;
        }
    }
    Ok(found.map(|(address, bytes)| Variable { offset: address.wrapping_sub(start), bytes }))
}

/// Its address and size.
fn lookup(file: &object::File<'_>, name: &str) -> Result<Option<(u64, u64)>, String> {
    let last = name.rsplit("::").next().unwrap_or(name);
    let mut matches = Vec::new();
    for symbol in
        file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.section_index().is_some())
    {
        let Some(raw) = symbol.name().ok().filter(|raw| raw.contains(last)) else { continue };
        // A C function's static variable is numbered, as in `count.0`, and a copied one has its version.
        let full = demangle(raw);
        let plain = full.split(['.', '@']).next().unwrap_or_default();
        let is_exact = raw == name || full == name;
        if is_exact || plain.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::")) {
            let is_code = symbol.kind() == SymbolKind::Text;
            matches.push((
                (is_code, !is_exact),
                symbol.address(),
                symbol.size(),
                symbol.kind(),
                full.into_owned(),
            ));
        }
    }
    matches.sort_by_key(|(rank, address, ..)| (*rank, *address));
    let Some(&(best, ..)) = matches.first() else { return Ok(None) };
    matches.retain(|(rank, ..)| *rank == best);
    matches.dedup_by_key(|(_, address, ..)| *address);
    match &matches[..] {
        [(_, _, _, SymbolKind::Text, _), ..] => Err("it is a function, not a variable".to_owned()),
        [(_, _, _, SymbolKind::Tls, _)] => Err("each thread has its own; give the address of one".to_owned()),
        [(_, address, bytes, ..)] => Ok(Some((*address, *bytes))),
        several => {
            let names: Vec<&str> = several.iter().take(MOST_NAMED).map(|(.., full)| full.as_str()).collect();
            Err(format!(
                "{} variables have that name ({}); give its whole path, or an address",
                several.len(),
                names.join(", ")
            ))
        }
    }
}
