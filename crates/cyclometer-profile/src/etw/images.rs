//! From image events to modules, and what the decoder must itself know of each address space.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use cyclometer::ProcessId;

use super::event::Fields;
use super::happening::Image;
use super::{PointerSize, Ticks};
use crate::module::{BuildId, Evidence, Module, ModuleKind, PeStamp, RelativeAddress, VirtualAddress};
use crate::record::Mapping;
use crate::symbols;

impl Image {
    pub(super) fn owner(&self) -> Option<ProcessId> {
        (!self.is_kernel).then_some(self.process)
    }

    fn range(&self) -> Range<u64> {
        self.base..self.base.saturating_add(self.size)
    }
}

#[derive(Clone, Default)]
struct Identity {
    link_time: u32,
    build_id: Option<BuildId>,
    pdb_path: Option<String>,
}

/// Gives images their drive letters and build ids.
#[derive(Default)]
pub(super) struct Catalogue {
    /// By the device's name in lower case, with its last backslash.
    volumes: HashMap<String, String>,
    /// What merging added, by the time and base of the image event.
    merged: HashMap<(Ticks, u64), Identity>,
    /// Present where the files are this machine's, and so can be asked. By path, size, link time and checksum.
    local: Option<HashMap<(String, u64, u32, u32), Identity>>,
}

impl Catalogue {
    pub(super) fn of_this_machine() -> Self {
        Self { local: Some(HashMap::new()), ..Self::default() }
    }

    pub(super) fn note_volume(&mut self, device: String, letter: String) {
        self.volumes.insert(device.to_ascii_lowercase(), letter);
    }

    pub(super) fn note_link_time(&mut self, time: Ticks, base: u64, link_time: u32) {
        self.merged.entry((time, base)).or_default().link_time = link_time;
    }

    pub(super) fn note_pdb(&mut self, time: Ticks, base: u64, id: BuildId, path: String) {
        let identity = self.merged.entry((time, base)).or_default();
        (identity.build_id, identity.pdb_path) = (Some(id), Some(path));
    }

    fn dos_path(&self, path: &str) -> String {
        const DEEPEST_DEVICE: usize = 4;
        let ends = path.match_indices('\\').take(DEEPEST_DEVICE).map(|(place, _)| place + 1);
        let mapped = ends.filter_map(|end| Some((self.volumes.get(&path[..end].to_ascii_lowercase())?, end)));
        match mapped.last() {
            Some((letter, end)) => format!("{letter}{}", &path[end..]),
            None => path.strip_prefix(r"\??\").unwrap_or(path).to_owned(),
        }
    }

    /// `time` is that of the image's event.
    pub(super) fn mapping(&mut self, time: Ticks, image: &Image) -> Mapping {
        let path = self.dos_path(&image.path);
        let mut identity = match &mut self.local {
            Some(known) => known
                .entry((path.clone(), image.size, image.link_time, image.checksum))
                .or_insert_with(|| identify(Path::new(&path), image).unwrap_or_default())
                .clone(),
            None => self.merged.get(&(time, image.base)).cloned().unwrap_or_default(),
        };
        // Merging reads whichever file has the name by then.
        if disagree(identity.link_time, image.link_time) {
            identity = Identity::default();
        }
        let link_time = [image.link_time, identity.link_time].into_iter().find(|&time| time != 0);
        let pe_stamp = link_time
            .zip(image.size.try_into().ok())
            .map(|(link_time, image_size)| PeStamp { link_time, image_size });
        let evidence = Evidence { pe_stamp, pdb_path: identity.pdb_path, ..Evidence::default() };
        Mapping {
            process: image.owner(),
            start: VirtualAddress(image.base),
            length: image.range().end - image.base,
            offset: RelativeAddress(0),
            module: Module { path, kind: ModuleKind::Pe, build_id: identity.build_id, evidence },
        }
    }
}

/// 0 is no claim.
fn disagree(one: u32, other: u32) -> bool {
    one != 0 && other != 0 && one != other
}

/// Reads the file, unless another has taken the place of the one that was loaded.
fn identify(path: &Path, image: &Image) -> Option<Identity> {
    let mut file = symbols::open_regular(path).ok()?;
    let (mut dos_header, mut headers) = ([0; 64], [0; 92]);
    file.read_exact(&mut dos_header).ok()?;
    file.seek(SeekFrom::Start(u32::from_le_bytes(*dos_header.last_chunk()?).into())).ok()?;
    file.read_exact(&mut headers).ok()?;
    // `IMAGE_NT_HEADERS` has these three at the same offsets for both widths.
    let mut fields = Fields::new(headers.strip_prefix(b"PE\0\0")?, PointerSize::Wide);
    let (link_time, size, checksum) =
        (fields.skip(4)?.u32()?, fields.skip(68)?.u32()?, fields.skip(4)?.u32()?);
    let is_loaded_one = u64::from(size).next_multiple_of(4096)
        == image.size.checked_next_multiple_of(4096)?
        && !disagree(link_time, image.link_time)
        && !disagree(checksum, image.checksum);
    is_loaded_one.then(|| Identity { link_time, build_id: symbols::build_id(path), pdb_path: None })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occupant {
    /// The image in which threads start: `ntdll.dll`, or the kernel's own.
    Root,
    Other,
    /// Unloaded, though its mapping lives on in the stream. A JIT may get the addresses next.
    Vacated,
}

/// The images of the kernel or of a process: disjoint ranges, by their starts.
#[derive(Default)]
pub(super) struct Space {
    ranges: BTreeMap<u64, (u64, Occupant)>,
    pub(super) has_root: bool,
}

impl Space {
    pub(super) fn load(&mut self, image: &Image) {
        let name = image.path.rsplit('\\').next().unwrap_or_default().to_ascii_lowercase();
        let is_root = if image.is_kernel {
            name == "ntoskrnl.exe" || name.starts_with("ntkr")
        } else {
            name == "ntdll.dll"
        };
        self.has_root |= is_root;
        self.assign(image.range(), if is_root { Occupant::Root } else { Occupant::Other });
    }

    pub(super) fn unload(&mut self, image: &Image) {
        self.assign(image.range(), Occupant::Vacated);
    }

    pub(super) fn holds(&self, image: &Image) -> bool {
        self.ranges
            .get(&image.base)
            .is_some_and(|&(end, occupant)| end == image.range().end && occupant != Occupant::Vacated)
    }

    pub(super) fn occupant(&self, address: u64) -> Option<Occupant> {
        let (_, &(end, occupant)) = self.ranges.range(..=address).next_back()?;
        (address < end).then_some(occupant)
    }

    fn assign(&mut self, range: Range<u64>, occupant: Occupant) {
        if range.is_empty() {
            return;
        }
        while let Some((&start, &(end, old))) =
            self.ranges.range(..range.end).next_back().filter(|(_, (end, _))| *end > range.start)
        {
            self.ranges.remove(&start);
            if end > range.end {
                self.ranges.insert(range.end, (end, old));
            }
            if start < range.start {
                self.ranges.insert(start, (range.start, old));
            }
        }
        self.ranges.insert(range.start, (range.end, occupant));
    }
}
