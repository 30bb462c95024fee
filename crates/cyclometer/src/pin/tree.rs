//! Linux's `/sys` and `/proc`, live or saved. Saved trees lack files at random, so any read can give nothing.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::ids::HIGHEST_CPU;
use crate::{CpuId, CpuSet, order};

pub(crate) const CPUS: &str = "sys/devices/system/cpu";
/// PMUs are linked from the first, and saved trees often keep only the second.
pub(crate) const PMU_DIRECTORIES: [&str; 2] = ["sys/bus/event_source/devices", "sys/devices"];
/// Above the `cpuinfo` of the largest machine.
const LARGEST_FILE_BYTES: u64 = 32 << 20;

pub(crate) struct Tree {
    root: PathBuf,
    /// Each CPU's lines of `cpuinfo`, by its number.
    cpuinfo: Vec<String>,
}

impl Tree {
    pub(crate) fn at(root: &Path) -> Self {
        let mut tree = Self { root: root.to_owned(), cpuinfo: Vec::new() };
        let (text, mut current) = (tree.text("proc/cpuinfo").unwrap_or_default(), None);
        for line in text.lines() {
            current = field(line, "processor").and_then(id).or(current);
            if let Some(cpu) = current.map(|cpu| cpu as usize) {
                tree.cpuinfo.resize(tree.cpuinfo.len().max(cpu + 1), String::new());
                tree.cpuinfo[cpu].extend([line, "\n"]);
            }
        }
        tree
    }

    /// Some kernels end a list with a NUL.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let (path, mut bytes) = (self.root.join(path), Vec::new());
        // Opening a pipe would wait for ever.
        path.is_file().then_some(())?;
        fs::File::open(path).ok()?.take(LARGEST_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        let text = crate::decode_text(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned());
        Some(text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0').to_owned())
    }

    pub(crate) fn number(&self, path: &str) -> Option<u64> {
        number(&self.text(path)?)
    }

    pub(crate) fn list(&self, path: &str) -> Option<CpuSet> {
        self.text(path)?.parse().ok()
    }

    pub(crate) fn entries(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(directory)).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().display().to_string()).collect();
        order::sort_by(&mut names, String::cmp);
        names
    }

    /// The numbers of the entries such as `cpu12`, in no order.
    pub(crate) fn numbered(&self, directory: &str, prefix: &str) -> Vec<u32> {
        self.entries(directory).iter().filter_map(|name| id(name.strip_prefix(prefix)?)).collect()
    }

    pub(crate) fn cpu_number(&self, cpu: CpuId, file: &str) -> Option<u64> {
        self.number(&format!("{CPUS}/cpu{cpu}/{file}"))
    }

    pub(crate) fn cpu_field(&self, cpu: CpuId, name: &str) -> Option<&str> {
        field(self.cpuinfo.get(cpu.0 as usize)?, name)
    }

    /// Old kernels have no list, and a CPU that cannot go offline has no file to say so.
    pub(crate) fn online(&self) -> CpuSet {
        let listed = self.list(&format!("{CPUS}/online")).unwrap_or_default();
        let mut cpus: Vec<CpuId> = listed.iter().collect();
        if cpus.is_empty() {
            cpus.extend(self.numbered(CPUS, "cpu").into_iter().map(CpuId));
        }
        if cpus.is_empty() {
            cpus.extend(
                (0..).zip(&self.cpuinfo).filter(|(_, lines)| !lines.is_empty()).map(|(id, _)| CpuId(id)),
            );
        }
        cpus.into_iter().filter(|&cpu| self.cpu_number(cpu, "online") != Some(0)).collect()
    }

    /// The PMUs that are each for one type of core.
    pub(crate) fn core_pmus(&self) -> Vec<(String, CpuSet)> {
        let mut pmus: Vec<(String, CpuSet)> = Vec::new();
        for directory in PMU_DIRECTORIES {
            for name in self.entries(directory) {
                if !name.starts_with("uncore_") && pmus.iter().all(|(known, _)| *known != name) {
                    pmus.extend(self.list(&format!("{directory}/{name}/cpus")).map(|cpus| (name, cpus)));
                }
            }
        }
        pmus
    }
}

/// The text after `name:` on its line.
pub(crate) fn field<'a>(lines: &'a str, name: &str) -> Option<&'a str> {
    lines.lines().find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix(':')?.trim()))
}

/// Decimal, or hexadecimal after `0x`. The kernel's -1 for "unknown" is none.
pub(crate) fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

fn id(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&id| id <= HIGHEST_CPU)
}
