//! Symbols, and where in them the harness ends and the benchmark begins.

use std::collections::HashMap;
use std::rc::Rc;

use cyclometer::Reason;
use cyclometer_profile::engine::module::{AddressRole, Module, RelativeAddress, Symbol};
use cyclometer_profile::engine::symbols::{Search, Symbolizer};

/// Stands for code that was inlined into the loop, where no line table tells the two apart.
pub(super) const INLINED_BODY: &str = "[benchmark body]";

const CRATES: [(&str, &str); 2] =
    [("cyclometer-bench", "cyclometer_bench::"), ("cyclometer-criterion", "cyclometer_criterion::")];
/// The harness's files, and for want of those its functions, that call a body within a span.
const LOOP_FILES: [&str; 4] = ["loops.rs", "bencher.rs", "async_bencher.rs", "async_executor.rs"];
const LOOP_FUNCTIONS: [&str; 7] =
    ["::loops::", "::repeat", "::consume", "::lend", "::contend", "Bencher", "Executor"];
/// What the loops themselves use of the standard library.
const LOOP_CALLS: [&str; 5] = ["black_box", "next", "extend", "drain", "for_each"];

/// Of `core/src/ops/function.rs`.
const CLOSURE_SHIMS: [&str; 3] = ["call", "call_mut", "call_once"];
/// These have the line of the user's `#[global_allocator]`, which would then pay for every allocation.
const ALLOCATOR_SHIMS: [&str; 4] =
    ["__rust_alloc", "__rust_alloc_zeroed", "__rust_realloc", "__rust_dealloc"];

/// What a piece of the harness means for the code under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// That code is the benchmark.
    Loop,
    /// That code reads the clock, makes inputs or serves requests.
    Apparatus,
    /// Nothing: it only passes a call on, to a closure or to the allocator.
    Shim,
}

/// One address.
pub(super) struct Named {
    /// The innermost loop or apparatus in it.
    pub(super) part: Option<Part>,
    /// Innermost first, without the harness and whatever called that.
    pub(super) symbols: Vec<Symbol>,
    /// Whether it has symbols, and none is left.
    pub(super) is_hidden: bool,
}

pub(super) struct Names {
    symbolizer: Symbolizer,
    known: HashMap<Module, HashMap<(RelativeAddress, AddressRole), Rc<Named>>>,
}

impl Names {
    pub(super) fn new() -> Self {
        Self { symbolizer: Symbolizer::new(Search::default()), known: HashMap::new() }
    }

    pub(super) fn at(&mut self, module: &Module, address: RelativeAddress, role: AddressRole) -> Rc<Named> {
        if let Some(named) = self.known.get(module).and_then(|known| known.get(&(address, role))) {
            return Rc::clone(named);
        }
        let named = Rc::new(Named::from(self.symbolizer.lookup(module, address, role), role));
        self.known.entry(module.clone()).or_default().insert((address, role), Rc::clone(&named));
        named
    }

    pub(super) fn problem(&self, module: &Module) -> Option<Reason> {
        self.symbolizer.problem(module)
    }
}

impl Named {
    fn from(mut symbols: Vec<Symbol>, role: AddressRole) -> Self {
        let is_known = !symbols.is_empty();
        symbols.retain(|symbol| part_of(symbol) != Some(Part::Shim));
        let edge = symbols.iter().enumerate().find_map(|(index, symbol)| Some((index, part_of(symbol)?)));
        if let Some((index, _)) = edge {
            let has_lines = symbols[index].file.is_some();
            symbols.truncate(index);
            let is_loop_call = |symbol: &Symbol| LOOP_CALLS.contains(&bare_name(&symbol.function));
            if !has_lines {
                symbols.push(Symbol { function: INLINED_BODY.to_owned(), ..Symbol::default() });
            } else if role == AddressRole::Executing && symbols.last().is_some_and(is_loop_call) {
                symbols.clear();
            }
        }
        Self { part: edge.map(|(_, part)| part), is_hidden: is_known && symbols.is_empty(), symbols }
    }
}

fn part_of(symbol: &Symbol) -> Option<Part> {
    let function = symbol.function.trim_start_matches('<');
    let name = bare_name(function);
    let is_of_closures =
        || symbol.file.as_ref().is_some_and(|file| file.replace('\\', "/").ends_with("/ops/function.rs"));
    if ALLOCATOR_SHIMS.contains(&name) || (CLOSURE_SHIMS.contains(&name) && is_of_closures()) {
        return Some(Part::Shim);
    }
    let (is_allocator, is_loop) = match symbol.file.as_deref().and_then(harness_file) {
        Some(file) => (file == "allocator.rs", LOOP_FILES.contains(&file)),
        None if CRATES.iter().any(|(_, path)| function.starts_with(path)) => {
            (function.contains("::allocator::"), LOOP_FUNCTIONS.iter().any(|name| function.contains(name)))
        }
        None => return None,
    };
    Some(match (is_allocator, is_loop && name != "prepare") {
        (true, _) => Part::Shim,
        (_, true) => Part::Loop,
        _ => Part::Apparatus,
    })
}

/// The name of a file in the `src` of a harness crate, whose directory has a version if it is a registry's.
fn harness_file(path: &str) -> Option<&str> {
    let parts: Vec<&str> = path.split(['/', '\\']).collect();
    let source = parts.iter().rposition(|part| *part == "src")?;
    let is_version =
        |rest: &str| rest.starts_with('-') && rest[1..].starts_with(|c: char| c.is_ascii_digit());
    let directory = parts[..source].last()?;
    let mut rests = CRATES.iter().filter_map(|(name, _)| directory.strip_prefix(name));
    rests.any(|rest| rest.is_empty() || is_version(rest)).then(|| parts[parts.len() - 1])
}

/// Without its path and its generic arguments.
fn bare_name(function: &str) -> &str {
    let mut depth = 0;
    let is_outside = |&(_, letter): &(usize, char)| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0 && !matches!(letter, '<' | ':')
    };
    let end = function.char_indices().rev().find(is_outside).map_or(0, |(at, letter)| at + letter.len_utf8());
    function[..end].rsplit("::").next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_harness_is_known_by_its_files_or_else_by_its_names() {
        let part = |function: &str, file: Option<&str>| {
            part_of(&Symbol { function: function.into(), file: file.map(Into::into), line: None })
        };
        for (function, file, expected) in [
            ("repeat<u8>", Some("/r/src/x/cyclometer-bench-0.1.0/src/loops.rs"), Some(Part::Loop)),
            ("{closure#0}", Some(r"C:\cyclometer-criterion\src\async_bencher.rs"), Some(Part::Loop)),
            ("prepare<a::B<u8>, ()>", Some("crates/cyclometer-bench/src/loops.rs"), Some(Part::Apparatus)),
            ("mark", Some("cyclometer-bench/src/sys/linux/mod.rs"), Some(Part::Apparatus)),
            ("alloc", Some("cyclometer-bench/src/allocator.rs"), Some(Part::Shim)),
            ("<cyclometer_bench::sample::Sample>::lend::<u8>", None, Some(Part::Loop)),
            ("cyclometer_bench::sample::Sample::close", None, Some(Part::Apparatus)),
            ("__rustc::__rust_alloc", Some("benches/a.rs"), Some(Part::Shim)),
            ("main", Some("cyclometer-bench/benches/loops.rs"), None),
            ("repeat", Some("cyclometer-bench-demo/src/loops.rs"), None),
            ("core::ptr::drop_in_place<cyclometer_bench::Case>", None, None),
        ] {
            assert_eq!(part(function, file), expected, "{function}");
        }
    }
}
