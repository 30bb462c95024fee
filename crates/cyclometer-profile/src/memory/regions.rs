//! What lies at a data address.
//!
//! The kernel reports mappings, and names few. A variable is found through its image's file: `.data` is mapped
//! from it, and `.bss` is the anonymous mapping that follows.

use cyclometer::{ProcessId, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::{Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::{Mapping, Record};
use crate::sum::AddressSpaces;
use crate::symbols::Search;
use crate::symbols::data::{Found, Variables};
use crate::symbols::shortfall::{Shortfalls, Worst};

/// Linux leaves at least this much unmapped below the main stack.
const STACK_ROOM: u64 = 128 << 20;
/// It starts the heap within 1 GiB after the program, at random.
const HEAP_REACH: u64 = (1 << 30) + (1 << 20);

/// What kind of memory an access touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DataKind {
    /// A static variable.
    Symbol,
    /// The heap that `brk` grows.
    Heap,
    /// The main thread's stack.
    Stack,
    /// Anonymous memory: large allocations, allocators' arenas and other threads' stacks.
    Anonymous,
    /// A mapped file, or a part of a program that has no symbol.
    Mapping,
    /// The kernel's.
    Kernel,
    /// No recorded mapping holds it, or the sample has no address.
    Unknown,
}

impl DataKind {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Symbol => "symbol",
            Self::Heap => "heap",
            Self::Stack => "stack",
            Self::Anonymous => "anonymous",
            Self::Mapping => "mapping",
            Self::Kernel => "kernel",
            Self::Unknown => "unknown",
        }
    }
}

/// A variable, or a region of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Data {
    /// What it is.
    pub kind: DataKind,
    /// A demangled symbol, a path, or a description in brackets.
    pub name: String,
    /// The file name of a variable's executable or library.
    pub module: Option<String>,
    /// In bytes, of a variable or an anonymous mapping.
    pub size: Option<u64>,
}

impl Data {
    fn plain(kind: DataKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), module: None, size: None }
    }
}

/// An index into the regions, or after [`Regions::resolve`] into its [`Data`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct DataId(pub(super) u32);

/// A place in a region, or in a variable.
#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub(super) data: DataId,
    pub(super) offset: u64,
}

const NO_ADDRESS: DataId = DataId(0);
const UNMAPPED: DataId = DataId(1);
const KERNEL: DataId = DataId(2);
const HEAP: DataId = DataId(3);
const STACK: DataId = DataId(4);

/// A file's path, and for anonymous memory its process and start.
type RegionKey = (Option<String>, Option<(ProcessId, VirtualAddress)>);

#[derive(Debug)]
struct Region {
    data: Data,
    /// The path of the file that it maps or follows. Its offsets are then those in that file.
    file: Option<String>,
}

#[derive(Debug)]
pub(super) struct Regions {
    spaces: AddressSpaces<DataId>,
    regions: Vec<Region>,
    ids: FxHashMap<RegionKey, DataId>,
    /// The files that were mapped as code, by path. `None` where one path had two builds.
    images: FxHashMap<String, Option<Module>>,
    /// The first file that each process mapped after its exec. `None` until then.
    programs: FxHashMap<ProcessId, Option<String>>,
}

impl Default for Regions {
    fn default() -> Self {
        use DataKind::*;
        let fixed = [
            (Unknown, "[no address]"),
            (Unknown, "[unknown]"),
            (Kernel, "[kernel]"),
            (Heap, "[heap]"),
            (Stack, "[stack]"),
        ];
        Self {
            spaces: AddressSpaces::default(),
            regions: fixed.map(|(kind, name)| Region { data: Data::plain(kind, name), file: None }).into(),
            ids: FxHashMap::default(),
            images: FxHashMap::default(),
            programs: FxHashMap::default(),
        }
    }
}

impl Regions {
    pub(super) fn follow(&mut self, record: &Record) {
        self.spaces.follow(record);
        match record {
            Record::Map(mapping) => {
                let module = &mapping.module;
                if module.kind == ModuleKind::Elf {
                    let known =
                        self.images.entry(module.path.clone()).or_insert_with(|| Some(module.clone()));
                    known.take_if(|known| known.build_id != module.build_id);
                }
                self.map(mapping);
            }
            Record::DataMap(mapping) => self.map(mapping),
            Record::Exec(process) => _ = self.programs.insert(*process, None),
            _ => {}
        }
    }

    fn map(&mut self, mapping: &Mapping) {
        let Some(process) = mapping.process else { return };
        let (id, offset) = match mapping.module.path.as_str() {
            "[heap]" => return self.map_heap(process, mapping),
            path if path.starts_with("[stack") => (STACK, mapping.offset),
            "" | "//anon" => match self.continued(process, mapping.start) {
                None if self.is_first_heap(process, mapping.start) => (HEAP, mapping.offset),
                file => self.anonymous(process, mapping, file),
            },
            path => {
                if let Some(program @ None) =
                    self.programs.get_mut(&process).filter(|_| path.starts_with('/'))
                {
                    *program = Some(path.into());
                }
                let kind = if path.starts_with("[anon") { DataKind::Anonymous } else { DataKind::Mapping };
                (self.region((Some(path.into()), None), Data::plain(kind, path)), mapping.offset)
            }
        };
        self.spaces.map(&Mapping { offset, ..mapping.clone() }, id);
    }

    /// Where addresses are not randomised, the heap and `.bss` are one mapping.
    fn map_heap(&mut self, process: ProcessId, mapping: &Mapping) {
        let (id, offset) =
            self.continued(process, mapping.start).map_or((HEAP, mapping.offset), |(file, offset)| {
                (
                    self.region(
                        (Some(file), Some((process, VirtualAddress(0)))),
                        Data::plain(DataKind::Heap, "[heap]"),
                    ),
                    offset,
                )
            });
        self.spaces.map(&Mapping { offset, ..mapping.clone() }, id);
    }

    fn anonymous(
        &mut self,
        process: ProcessId,
        mapping: &Mapping,
        continued: Option<(String, RelativeAddress)>,
    ) -> (DataId, RelativeAddress) {
        let (file, offset) = continued.unzip();
        let data = Data::plain(DataKind::Anonymous, format!("[anon {:#x}]", mapping.start.0));
        let id = self.region((file, Some((process, mapping.start))), data);
        let size = &mut self.regions[id.0 as usize].data.size;
        *size = (*size).max(Some(mapping.length));
        (id, offset.unwrap_or(mapping.offset))
    }

    fn region(&mut self, key: RegionKey, data: Data) -> DataId {
        *self.ids.entry(key).or_insert_with_key(|(file, _)| {
            self.regions.push(Region { data, file: file.clone() });
            DataId(self.regions.len() as u32 - 1)
        })
    }

    /// The file whose mapping ends just before `start`, and the offset that `start` would have in it.
    fn continued(&self, process: ProcessId, start: VirtualAddress) -> Option<(String, RelativeAddress)> {
        let (id, offset) = self.spaces.find(Some(process), VirtualAddress(start.0.checked_sub(1)?))?;
        Some((self.regions[id.0 as usize].file.clone()?, RelativeAddress(offset.0.checked_add(1)?)))
    }

    /// The kernel reports the heap's first pages before it counts them as heap, so they have no name.
    fn is_first_heap(&self, process: ProcessId, start: VirtualAddress) -> bool {
        let program = self.programs.get(&process).and_then(Option::as_ref);
        self.spaces.below(process, start).is_some_and(|(id, distance)| {
            distance <= HEAP_REACH
                && program.is_some()
                && self.regions[id.0 as usize].file.as_ref() == program
        })
    }

    pub(super) fn locate(&self, process: ProcessId, address: Option<VirtualAddress>) -> Location {
        let nowhere = |data| Location { data, offset: 0 };
        let Some(address) = address else { return nowhere(NO_ADDRESS) };
        match self.spaces.find(Some(process), address) {
            Some((&data, offset)) => Location { data, offset: offset.0 },
            None if address.0 >> 63 == 1 => nowhere(KERNEL),
            // The fault that grows the stack comes before the news of it.
            None => match self.spaces.above(process, address) {
                Some((&STACK, distance)) if distance <= STACK_ROOM => nowhere(STACK),
                _ => nowhere(UNMAPPED),
            },
        }
    }

    /// Moves each location from its region to the variable that holds it, if one does. Gives what the ids then
    /// mean, and the problems of images other than `reported`.
    pub(super) fn resolve<'a>(
        self,
        locations: impl Iterator<Item = &'a mut Location>,
        search: &Search,
        reported: &[Module],
    ) -> (Vec<Data>, Vec<Reason>) {
        let reported: FxHashSet<&str> = reported.iter().map(|module| module.path.as_str()).collect();
        let (mut shortfalls, mut opened) = (Shortfalls::default(), FxHashMap::default());
        // Variables of one name differ by their address, and anonymous mappings by their region.
        let mut ids: FxHashMap<(Data, u64), DataId> = FxHashMap::default();
        let mut known: FxHashMap<(DataId, u64), Location> = FxHashMap::default();
        for location in locations {
            let region = &self.regions[location.data.0 as usize];
            let image = region.file.as_ref().and_then(|path| self.images.get(path)?.as_ref());
            let (id, offset) = (location.data, image.map_or(0, |_| location.offset));
            *location = *known.entry((id, offset)).or_insert_with(|| {
                let found = image.and_then(|module| {
                    let variables = opened.entry(&module.path).or_insert_with(|| {
                        let mut worst = Worst::default();
                        let variables = Variables::of(module, search, &mut worst);
                        if !reported.contains(module.path.as_str()) {
                            shortfalls.add(module, worst);
                        }
                        variables
                    });
                    Some((module, variables.as_ref()?.at(RelativeAddress(offset))?))
                });
                let (key, offset) = match found {
                    Some((module, Found::Variable { name, start, size, within })) => {
                        let module = Some(module.name().into());
                        ((Data { kind: DataKind::Symbol, name, module, size: Some(size) }, start), within)
                    }
                    Some((module, Found::Unnamed)) => ((Data::plain(DataKind::Mapping, &module.path), 0), 0),
                    None if region.data.kind == DataKind::Anonymous => {
                        ((region.data.clone(), id.0.into()), 0)
                    }
                    None => ((region.data.clone(), 0), 0),
                };
                let next = DataId(ids.len() as u32);
                Location { data: *ids.entry(key).or_insert(next), offset }
            });
        }
        let mut data: Vec<_> = ids.into_iter().collect();
        data.sort_unstable_by_key(|(_, id)| *id);
        (data.into_iter().map(|((data, _), _)| data).collect(), shortfalls.grouped())
    }
}
