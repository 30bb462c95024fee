//! From a place in a module to functions, files and lines, on any system for the modules of any.
//!
//! A module's files are opened at its first lookup, and only if something ties them to the recording. An
//! address that no symbol covers stays unnamed: the nearest symbol is never taken for it.

mod contain;
pub(crate) mod data;
mod debug_map;
mod demangle;
mod dwarf;
mod dyld;
pub(crate) mod elf;
mod file_table;
mod host;
mod identity;
mod jit;
mod kernel;
mod locate;
mod macho;
pub(crate) mod mapping;
mod pdb;
mod pe;
pub(crate) mod plt;
pub(crate) mod section;
pub(crate) mod shortfall;
mod split;
pub(crate) mod table;
mod watched;

use cyclometer::Reason;
use rustc_hash::FxHashMap;

pub(crate) use self::contain::contain;
pub use self::contain::hush_contained_panics;
pub use self::demangle::demangle;
pub(crate) use self::file_table::source_files;
pub use self::host::{host_name, kernel_anchor, kernel_build_id, vdso_build_id};
pub use self::identity::build_id;
pub use self::locate::Search;
use self::mapping::Store;
pub use self::mapping::open_regular;
use self::shortfall::{Shortfall, Shortfalls, Worst};
pub use self::watched::find_variable;
use crate::module::{AddressRole, Module, ModuleKind, RelativeAddress, Symbol};

/// The symbols of one module.
trait Source {
    /// Innermost first. `address` is relative.
    fn lookup(&mut self, address: u64, worst: &mut Worst) -> Vec<Symbol>;
}

type Opened<'a> = Option<Box<dyn Source + 'a>>;

self_cell::self_cell! {
    /// A source, with the files that it borrows from.
    struct Loaded {
        owner: Store,
        #[not_covariant]
        dependent: Opened,
    }
}

/// Names addresses.
pub struct Symbolizer {
    search: Search,
    loaded: FxHashMap<Module, Loaded>,
    kernel: kernel::Kernel,
    shortfalls: Shortfalls,
}

impl Symbolizer {
    /// Opens nothing yet.
    pub fn new(search: Search) -> Self {
        Self {
            search,
            loaded: FxHashMap::default(),
            kernel: kernel::Kernel::running(),
            shortfalls: Shortfalls::default(),
        }
    }

    /// The functions at an address, the innermost inlined one first. Empty if they are unknown.
    pub fn lookup(&mut self, module: &Module, address: RelativeAddress, role: AddressRole) -> Vec<Symbol> {
        let Some(address) = address.0.checked_sub(u64::from(role == AddressRole::Return)) else {
            return Vec::new();
        };
        let mut worst = Worst::default();
        let symbols = contain(|| self.consult(module, address, &mut worst)).unwrap_or_else(|| {
            self.loaded.insert(module.clone(), Loaded::new(Store::default(), |_| None));
            worst.note(Shortfall::Damaged);
            Vec::new()
        });
        self.shortfalls.add(module, worst);
        symbols
    }

    /// Frees a module's debug data. A later lookup loads it again.
    pub fn release(&mut self, module: &Module) {
        self.loaded.remove(module);
    }

    /// How the lookups in a module fell short, in words that do not name the module.
    pub fn problem(&self, module: &Module) -> Option<Reason> {
        self.shortfalls.of(module)
    }

    /// Every problem so far, after the names of the modules that share it.
    pub fn problems(&self) -> Vec<Reason> {
        self.shortfalls.grouped()
    }

    fn consult(&mut self, module: &Module, address: u64, worst: &mut Worst) -> Vec<Symbol> {
        if module.kind == ModuleKind::Kernel {
            return self.kernel.lookup(module, &self.search, address, worst).into_iter().collect();
        }
        let loaded = match self.loaded.get_mut(module) {
            Some(loaded) => loaded,
            None => {
                let loaded = Loaded::new(Store::default(), |store| {
                    open(module, &self.search, store, worst).map_err(|refusal| worst.note(refusal)).ok()
                });
                self.loaded.entry(module.clone()).or_insert(loaded)
            }
        };
        loaded.with_dependent_mut(|_, source| {
            source.as_mut().map(|source| source.lookup(address, worst)).unwrap_or_default()
        })
    }
}

fn open<'a>(
    module: &Module,
    search: &Search,
    store: &'a Store,
    worst: &mut Worst,
) -> Result<Box<dyn Source + 'a>, Shortfall> {
    match module.kind {
        ModuleKind::MachO => macho::open(module, search, store, worst),
        ModuleKind::Pe => pe::open(module, search, store, worst),
        ModuleKind::Jit(process) => jit::open(module, process, search, store, worst),
        ModuleKind::Elf | ModuleKind::Vdso | ModuleKind::Kernel => elf::open(module, search, store, worst),
    }
}

/// Gives the outermost frame its name from the symbol table, unless the debug data had a full one. Debug
/// data often holds a bare identifier, or an internal alias such as `__GI___libc_malloc`.
fn with_table_name(frames: dwarf::Frames, table_name: Option<&[u8]>) -> Vec<Symbol> {
    let dwarf::Frames { mut symbols, outermost_is_mangled } = frames;
    if let Some(name) = table_name.filter(|_| !outermost_is_mangled) {
        let function = demangle(&String::from_utf8_lossy(name)).into_owned();
        match symbols.last_mut() {
            Some(outermost) => outermost.function = function,
            None => symbols.push(Symbol { function, file: None, line: None }),
        }
    }
    symbols.retain(|symbol| !symbol.function.is_empty());
    symbols
}
