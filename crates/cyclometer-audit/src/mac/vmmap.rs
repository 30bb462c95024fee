//! The summary that `vmmap` prints. It rounds its sizes to as few as two digits.

use std::cmp::Reverse;

use super::report::{field, size};

/// All regions of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Such as `MALLOC_SMALL` or `Stack`.
    pub name: String,
    /// Address space.
    pub virtual_bytes: u64,
    /// In memory.
    pub resident_bytes: u64,
    /// In memory, and written.
    pub dirty_bytes: u64,
    /// Compressed, or on disk.
    pub swapped_bytes: u64,
}

/// A process's address space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regions {
    /// What the system charges to the process.
    pub footprint_bytes: Option<u64>,
    /// The most that was.
    pub peak_footprint_bytes: Option<u64>,
    /// The most dirty and swapped memory first.
    pub types: Vec<Region>,
    /// The tool's own sum.
    pub total: Region,
}

impl Region {
    /// Memory that no file backs, which is what counts towards the footprint.
    pub fn written_bytes(&self) -> u64 {
        self.dirty_bytes.saturating_add(self.swapped_bytes)
    }
}

impl Regions {
    /// `None` unless the table of region types is there, and is whole.
    pub fn parse(report: &str) -> Option<Self> {
        let is_heading = |line: &str| line.trim_start().starts_with("VIRTUAL");
        let mut lines = report.lines().skip_while(|line| !is_heading(line));
        let columns: Vec<&str> = lines.next()?.split_whitespace().collect();
        lines.next().filter(|line| line.starts_with("REGION TYPE"))?;
        let mut types = Vec::new();
        for line in lines.filter(|line| !line.starts_with("===")) {
            let region = row(line, &columns)?;
            if region.name == "TOTAL" {
                types.sort_by_key(|region: &Region| Reverse(region.written_bytes()));
                return Some(Self {
                    footprint_bytes: field(report, "Physical footprint").and_then(size),
                    peak_footprint_bytes: field(report, "Physical footprint (peak)").and_then(size),
                    types,
                    total: region,
                });
            }
            types.push(region);
        }
        None
    }

    /// The written memory of the GPU's buffers and surfaces.
    pub fn gpu_bytes(&self) -> u64 {
        let is_gpu =
            |name: &str| ["IOAccelerator", "IOSurface", "(graphics)"].iter().any(|sign| name.contains(sign));
        self.types
            .iter()
            .filter(|region| is_gpu(&region.name))
            .map(Region::written_bytes)
            .fold(0, u64::saturating_add)
    }
}

/// A name can end in a number, as `Memory Tag 253` does, and a remark can follow, so the figures are found from the right.
fn row(line: &str, columns: &[&str]) -> Option<Region> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let start = words.windows(columns.len()).rposition(|run| run.iter().all(|word| size(word).is_some()))?;
    let column = |name| size(words[start + columns.iter().position(|column| *column == name)?]);
    Some(Region {
        name: words[..start].join(" "),
        virtual_bytes: column("VIRTUAL")?,
        resident_bytes: column("RESIDENT")?,
        dirty_bytes: column("DIRTY")?,
        swapped_bytes: column("SWAPPED")?,
    })
}
