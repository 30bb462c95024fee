//! Which Mach-O image holds an address. Images are given as samples first touch them.
//!
//! dyld tells the trace of each image that it loads, which serves also once the process has gone. What was
//! loaded before is found among the process's regions. System libraries have no files: they lie in the shared
//! cache, which this process has too.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::macho::{self, Slice};
use crate::ProcessId;
use crate::darwin::DarwinSys;
use crate::sampling::{Image, Item};

/// The smaller of the two sizes of page.
const PAGE: u64 = 4096;

/// A file, whatever has become of its name: an `fsid_t` and an inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(crate) volume: u64,
    pub(crate) object: u64,
}

/// Memory that is mapped from a file.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub(crate) start: u64,
    pub(crate) length: u64,
    pub(crate) is_executable: bool,
    pub(crate) file: FileId,
    pub(crate) file_offset: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct SharedCache {
    pub(crate) start: u64,
    pub(crate) uuid: [u8; 16],
    pub(crate) images: Vec<CachedImage>,
}

#[derive(Clone, Debug)]
pub(crate) struct CachedImage {
    /// From the start of the cache.
    pub(crate) offset: u64,
    pub(crate) length: u64,
    pub(crate) uuid: [u8; 16],
    pub(crate) path: String,
}

/// One build of an image, wherever it is loaded.
struct Code {
    path: String,
    uuid: Option<[u8; 16]>,
    length: u64,
    /// From the header, in order. Empty where they are not known.
    function_starts: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct Placed {
    start: u64,
    code: Rc<Code>,
}

impl Placed {
    /// False where it cannot be told.
    pub(super) fn is_other_function(&self, own: u64, other: &Self, address: u64) -> bool {
        let function =
            |address: u64| self.code.function_starts.partition_point(|start| *start <= address - self.start);
        self.start != other.start || function(own) != function(address)
    }

    fn holds(&self, address: u64) -> bool {
        address.checked_sub(self.start).is_some_and(|offset| offset < self.code.length)
    }
}

/// What is known of one process's memory.
#[derive(Default)]
pub(super) struct Space {
    /// Its start and UUID, where dyld has told them.
    pub(super) shared_cache: Option<(u64, [u8; 16])>,
    loaded: BTreeMap<u64, ([u8; 16], FileId)>,
    given: BTreeMap<u64, Placed>,
    has_given: bool,
    /// Pages that are in no image, such as a JIT's.
    barren: HashSet<u64>,
}

impl Space {
    pub(super) fn load(&mut self, start: u64, uuid: [u8; 16], file: FileId) {
        self.given.remove(&start);
        self.barren.clear();
        self.loaded.insert(start, (uuid, file));
    }

    pub(super) fn unload(&mut self, start: u64) {
        self.loaded.remove(&start);
        self.given.remove(&start);
    }

    pub(super) fn inherited(&self) -> Self {
        Self { shared_cache: self.shared_cache, loaded: self.loaded.clone(), ..Self::default() }
    }

    pub(super) fn has_given_images(&self) -> bool {
        self.has_given
    }
}

/// The slices of a file, each with its code.
type Slices = Vec<(Slice, Rc<Code>)>;

pub(super) struct Images {
    /// The start and UUID of this process's own.
    shared_cache: Option<(u64, [u8; 16])>,
    /// By offset.
    cached: BTreeMap<u64, Rc<Code>>,
    files: HashMap<(FileId, Option<[u8; 16]>), Slices>,
}

impl Images {
    pub(super) fn new(sys: &impl DarwinSys) -> Self {
        let cache = sys.shared_cache();
        let shared_cache = cache.as_ref().map(|cache| (cache.start, cache.uuid));
        let code = |CachedImage { offset, length, uuid, path }| {
            (offset, Rc::new(Code { path, uuid: Some(uuid), length, function_starts: Vec::new() }))
        };
        let cached = cache.into_iter().flat_map(|cache| cache.images).map(code).collect();
        Self { shared_cache, cached, files: HashMap::new() }
    }

    /// `is_current` says whether the process still runs the program that `space` describes.
    pub(super) fn find(
        &mut self,
        sys: &impl DarwinSys,
        process: ProcessId,
        space: &mut Space,
        is_current: bool,
        address: u64,
        items: &mut Vec<Item>,
    ) -> Option<Placed> {
        let given = space.given.range(..=address).next_back().map(|(_, placed)| placed);
        if let Some(placed) = given.filter(|placed| placed.holds(address)) {
            return Some(placed.clone());
        }
        if space.barren.contains(&(address / PAGE)) {
            return None;
        }
        let holds = |placed: &Placed| placed.holds(address);
        let found = (self.in_shared_cache(space, address).filter(holds))
            .or_else(|| self.among_loaded(sys, space, address).filter(holds))
            .or_else(|| is_current.then(|| self.among_regions(sys, process, address))?.filter(holds));
        let Some(placed) = found else {
            space.barren.insert(address / PAGE);
            return None;
        };
        let Code { path, uuid, length, .. } = &*placed.code;
        let image = Image {
            process: Some(process),
            start: placed.start,
            length: *length,
            path: path.clone(),
            uuid: *uuid,
        };
        items.push(Item::Image(image));
        space.given.insert(placed.start, placed.clone());
        space.has_given = true;
        Some(placed)
    }

    /// Processes share the cache and its slide, unless dyld says that one has its own.
    fn in_shared_cache(&self, space: &Space, address: u64) -> Option<Placed> {
        let own = self.shared_cache?;
        let (start, _) = Some(space.shared_cache.unwrap_or(own)).filter(|(_, uuid)| *uuid == own.1)?;
        let (offset, code) = self.cached.range(..=address.checked_sub(start)?).next_back()?;
        Some(Placed { start: start + offset, code: code.clone() })
    }

    fn among_loaded(&mut self, sys: &impl DarwinSys, space: &Space, address: u64) -> Option<Placed> {
        let (start, (uuid, file)) = space.loaded.range(..=address).next_back()?;
        let (_, code) =
            self.slices(sys, *file, Some(*uuid)).iter().find(|(_, code)| code.uuid == Some(*uuid))?;
        Some(Placed { start: *start, code: code.clone() })
    }

    fn among_regions(&mut self, sys: &impl DarwinSys, process: ProcessId, address: u64) -> Option<Placed> {
        let region = sys.region(process, address).ok()?;
        address.checked_sub(region.start).filter(|offset| *offset < region.length && region.is_executable)?;
        self.slices(sys, region.file, None).iter().find_map(|(slice, code)| {
            let within =
                region.file_offset.checked_sub(slice.file_offset).filter(|offset| *offset < code.length)?;
            Some(Placed { start: region.start.checked_sub(within)?, code: code.clone() })
        })
    }

    /// A file is reached by its inode, so that a new build under the same name is not taken for it. One that was
    /// rewritten in place is read again when dyld gives another UUID.
    fn slices(&mut self, sys: &impl DarwinSys, file: FileId, uuid: Option<[u8; 16]>) -> &Slices {
        self.files.entry((file, uuid)).or_insert_with(|| {
            let Ok(path) = sys.path_of(file) else { return Vec::new() };
            let with_code = |mut slice: Slice| {
                let function_starts = std::mem::take(&mut slice.function_starts);
                let code =
                    Code { path: path.clone(), uuid: slice.uuid, length: slice.text_length, function_starts };
                (slice, Rc::new(code))
            };
            macho::slices(sys, path.as_ref()).into_iter().map(with_code).collect()
        })
    }
}
