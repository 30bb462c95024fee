//! A profile with symbols. Each distinct frame is looked up once.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use cyclometer::Reason;
use rustc_hash::FxHashMap;

use super::Cost;
use super::standard::{is_runtime, is_standard};
use crate::module::{AddressRole, Module, RelativeAddress, Symbol};
use crate::profile::{Frame, FrameId, ModuleId, Profile, StackId, ThreadIndex};
use crate::record::Task;
use crate::symbols::{Search, Symbolizer};

/// Reproducible builds date their files to 1970, 1980 or the first day of 2000, which says nothing.
const LATEST_NOMINAL_DATE: Duration = Duration::from_secs(946_771_200);

/// An index into [`NamedProfile::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// An index into [`NamedProfile::files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

/// What becomes of standard-library code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlined {
    /// What was inlined is part of the function that holds it, and all of it is paid by the user's nearest line.
    #[default]
    ChargedToCaller,
    /// It keeps its own functions and lines.
    Shown,
}

/// A function, or all of a module that has no name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Not escaped. In brackets if it is not known.
    pub name: String,
    /// Where it lies.
    pub module: Option<ModuleId>,
    /// Whether it has a symbol.
    pub is_known: bool,
    /// Whether it was only ever met inlined.
    pub is_inlined: bool,
}

/// The finest place that the symbols can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// A line of source, from 1.
    Line(FileId, u32),
    /// Somewhere in a function.
    Function(FunctionId),
    /// An address with no symbol, under its module's nameless function.
    Address(FunctionId, RelativeAddress),
}

/// One level of a stack, counting inlined calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// What was running, or calling.
    pub function: FunctionId,
    /// Where in it.
    pub place: Place,
    /// Whether it is standard-library code that is to be charged to the user's.
    pub is_standard: bool,
    /// The inlined standard-library calls that were charged to it, outermost first.
    pub through: Vec<FunctionId>,
}

impl Site {
    /// Whether it is a line of the user's, which pays for the standard-library code that it calls.
    pub fn can_pay(&self) -> bool {
        !self.is_standard && matches!(self.place, Place::Line(..))
    }
}

/// A profile, and what its frames stand for.
#[derive(Debug)]
pub struct NamedProfile {
    /// The samples.
    pub profile: Profile,
    /// By [`FunctionId`].
    pub functions: Vec<Function>,
    /// By [`FileId`], as the compiler recorded them.
    pub files: Vec<String>,
    /// Why symbols are missing, the busiest module's first.
    pub problems: Vec<Reason>,
    sites: Vec<Site>,
    /// Into `sites`, by [`FrameId`]. Never empty.
    frames: Vec<Range<usize>>,
}

impl NamedProfile {
    /// Looks up every frame, and calls `progress` after each.
    pub fn new(profile: Profile, search: Search, inlined: Inlined, progress: &mut dyn FnMut()) -> Self {
        let mut symbolizer = Symbolizer::new(search);
        let mut current: Option<Module> = None;
        let mut named = Self::with_lookup(profile, inlined, &mut |module, address, role| {
            if current.as_ref() != Some(module)
                && let Some(finished) = current.replace(module.clone())
            {
                symbolizer.release(&finished);
            }
            progress();
            symbolizer.lookup(module, address, role)
        });
        if !named.is_named_by_recording() {
            named.problems = symbolizer.problems();
        }
        named
    }

    /// Takes symbols, innermost first, from `lookup`. It is asked module by module, the busiest first.
    pub fn with_lookup(
        profile: Profile,
        inlined: Inlined,
        lookup: &mut dyn FnMut(&Module, RelativeAddress, AddressRole) -> Vec<Symbol>,
    ) -> Self {
        let mut names = Names::default();
        let mut frames = vec![0..0; profile.frames.len()];
        for index in lookup_order(&profile) {
            let frame = &profile.frames[index];
            let module = frame.module.map(|module| &profile.modules[module.0 as usize]);
            let mut symbols = match (module, frame.address) {
                (Some(module), Some((address, role))) => lookup(module, address, role),
                _ => Vec::new(),
            };
            if symbols.is_empty() {
                symbols.extend(frame.symbol.as_deref().cloned());
            }
            let start = names.sites.len();
            names.add_frame(frame, module, symbols, inlined);
            frames[index] = start..names.sites.len();
        }
        let Names { functions, files, sites, .. } = names;
        Self { profile, functions, files, problems: Vec::new(), sites, frames }
    }

    /// Whether 99% of the stacks came with all of their names, so that nobody misses the modules' files.
    fn is_named_by_recording(&self) -> bool {
        let is_bare = |frame: FrameId| self.profile.frames[frame.0 as usize].symbol.is_none();
        let tallies = || self.profile.tallies.iter();
        let bare: Cost =
            tallies().filter(|tally| self.frames(tally.stack).any(is_bare)).map(Cost::from).sum();
        bare.samples <= tallies().map(Cost::from).sum::<Cost>().samples / 100
    }

    /// Those in which a line of the user's was met.
    pub fn modules_with_lines(&self) -> Vec<&Module> {
        let lined = self.sites.iter().filter(|site| site.can_pay());
        let modules: BTreeSet<_> = lined.filter_map(|site| self.function(site.function).module).collect();
        modules.into_iter().map(|module| self.module(module)).collect()
    }

    /// When the newest of them was built, which is no later than the recording.
    pub fn built_at(&self, recorded_at: Option<SystemTime>) -> Option<SystemTime> {
        let modified = |module: &Module| {
            let saved_at = crate::input::recorded_at(module.path.as_ref());
            saved_at.filter(|time| *time > SystemTime::UNIX_EPOCH + LATEST_NOMINAL_DATE)
        };
        let times: Option<Vec<_>> = self.modules_with_lines().into_iter().map(modified).collect();
        times.and_then(|times| times.into_iter().max()).into_iter().chain(recorded_at).min()
    }

    /// The function with this id.
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// The path with this id.
    pub fn file(&self, id: FileId) -> &str {
        &self.files[id.0 as usize]
    }

    /// The module with this id.
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.profile.modules[id.0 as usize]
    }

    /// The file name of the module that holds a function.
    pub fn module_name(&self, function: FunctionId) -> Option<&str> {
        self.function(function).module.map(|module| self.module(module).name())
    }

    /// A thread's ids.
    pub fn task(&self, index: ThreadIndex) -> Task {
        self.profile.threads[index.0 as usize].task
    }

    /// A thread's name and number.
    pub fn thread_name(&self, index: ThreadIndex) -> String {
        let thread = &self.profile.threads[index.0 as usize];
        match (thread.name.as_deref().unwrap_or("thread"), thread.task.thread) {
            // As macOS's `sample` names them.
            (name, number) if name.starts_with(&format!("Thread_{number}")) => name.to_owned(),
            (name, number) => format!("{name} ({number})"),
        }
    }

    /// A frame's function, then those inlined into it.
    pub fn sites(&self, frame: FrameId) -> &[Site] {
        &self.sites[self.frames[frame.0 as usize].clone()]
    }

    /// A stack's frames, innermost first.
    pub fn frames(&self, stack: Option<StackId>) -> impl Iterator<Item = FrameId> {
        frames(&self.profile, stack)
    }

    /// A stack's sites, innermost first.
    pub fn walk(&self, stack: Option<StackId>) -> impl Iterator<Item = &Site> {
        self.frames(stack).flat_map(|frame| self.sites(frame).iter().rev())
    }
}

pub(super) fn frames(profile: &Profile, stack: Option<StackId>) -> impl Iterator<Item = FrameId> {
    let at = |stack: StackId| profile.stacks[stack.0 as usize];
    std::iter::successors(stack.map(at), move |stack| stack.caller.map(at)).map(|stack| stack.frame)
}

/// Indices of the frames. One module's debug data can then be freed before the next one's is read.
fn lookup_order(profile: &Profile) -> Vec<usize> {
    let mut samples = vec![0_u64; profile.modules.len()];
    for tally in &profile.tallies {
        let frame = tally.stack.map(|stack| profile.stacks[stack.0 as usize].frame);
        if let Some(module) = frame.and_then(|frame| profile.frames[frame.0 as usize].module) {
            samples[module.0 as usize] = samples[module.0 as usize].saturating_add(tally.samples);
        }
    }
    let mut order: Vec<usize> = (0..profile.frames.len()).collect();
    order.sort_by_key(|index| {
        let Frame { module, address, .. } = &profile.frames[*index];
        (
            Reverse(module.map(|module| samples[module.0 as usize])),
            *module,
            address.map(|(address, _)| address),
        )
    });
    order
}

/// A file, and perhaps a line, that tells a function from its namesakes.
type Home = (FileId, Option<u32>);

/// Line tables alone give an inlined Rust function no path, so `next` would be every iterator's, and
/// `{closure#0}` every function's.
fn home(symbol: &Symbol, file: FileId) -> Option<Home> {
    let is_bare = !symbol.function.split('<').next()?.contains("::") && !symbol.function.starts_with('<');
    let is_rust = symbol.file.as_ref()?.ends_with(".rs");
    (is_bare && is_rust).then(|| (file, symbol.line.filter(|_| symbol.function.starts_with('{'))))
}

/// Gives each function and file one id.
#[derive(Default)]
struct Names {
    functions: Vec<Function>,
    function_ids: FxHashMap<(String, Option<ModuleId>, Option<Home>), FunctionId>,
    files: Vec<String>,
    file_ids: FxHashMap<String, FileId>,
    sites: Vec<Site>,
}

impl Names {
    fn add_frame(&mut self, frame: &Frame, module: Option<&Module>, symbols: Vec<Symbol>, inlined: Inlined) {
        let first = self.sites.len();
        let is_charged = inlined == Inlined::ChargedToCaller;
        let is_runtime = module.is_some_and(is_runtime);
        for symbol in symbols.into_iter().rev() {
            let is_inlined = self.sites.len() > first;
            let is_standard = is_charged && (is_runtime || is_standard(&symbol));
            let file = symbol.file.as_deref().map(|path| self.file(path));
            let home = file.filter(|_| is_inlined).and_then(|file| home(&symbol, file));
            let function = match symbol.function {
                name if name.is_empty() => self.nameless(frame.module, module),
                name => {
                    self.function(Function { name, module: frame.module, is_known: true, is_inlined }, home)
                }
            };
            match self.sites.last_mut() {
                Some(caller) if is_inlined && is_standard => caller.through.push(function),
                _ => {
                    let line = file.zip(symbol.line.filter(|line| *line > 0));
                    let place =
                        line.map_or(Place::Function(function), |(file, line)| Place::Line(file, line));
                    self.sites.push(Site { function, place, is_standard, through: Vec::new() });
                }
            }
        }
        if self.sites.len() == first {
            let function = self.nameless(frame.module, module);
            let place = frame
                .address
                .map_or(Place::Function(function), |(address, _)| Place::Address(function, address));
            self.sites.push(Site {
                function,
                place,
                is_standard: is_charged && is_runtime,
                through: Vec::new(),
            });
        }
    }

    fn nameless(&mut self, id: Option<ModuleId>, module: Option<&Module>) -> FunctionId {
        let name = module.map_or("[unknown]".to_owned(), |module| {
            format!("[unknown in {}]", module.name().trim_start_matches('[').trim_end_matches(']'))
        });
        self.function(Function { name, module: id, is_known: false, is_inlined: false }, None)
    }

    fn function(&mut self, function: Function, home: Option<Home>) -> FunctionId {
        let next = FunctionId(self.functions.len() as u32);
        let id = *self.function_ids.entry((function.name.clone(), function.module, home)).or_insert(next);
        match self.functions.get_mut(id.0 as usize) {
            Some(known) => known.is_inlined &= function.is_inlined,
            None => self.functions.push(function),
        }
        id
    }

    fn file(&mut self, path: &str) -> FileId {
        if let Some(id) = self.file_ids.get(path) {
            return *id;
        }
        let id = FileId(self.files.len() as u32);
        self.files.push(path.to_owned());
        self.file_ids.insert(path.to_owned(), id);
        id
    }
}
