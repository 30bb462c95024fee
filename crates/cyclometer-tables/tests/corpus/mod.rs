//! The corpus's tables, unpacked once for all tests.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use cyclometer::table::Model;

/// Linux 6.12's `pmu-events`.
pub(crate) fn linux() -> Option<PathBuf> {
    unpacked("events/linux/linux-6.12-pmu-events.tar.xz")
}

/// intel/perfmon.
pub(crate) fn perfmon() -> Option<PathBuf> {
    unpacked("events/intel-perfmon/intel-perfmon.tar.xz")
}

fn unpacked(archive: &str) -> Option<PathBuf> {
    let archive = cyclometer_testkit::corpus(archive)?;
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let directory = temporary.join(format!("tables-{}", archive.metadata().unwrap().len()));
    fs::create_dir_all(temporary).unwrap();
    let lock = File::create(directory.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    // A cache of the build directory may have kept the marker and dropped the files, or the reverse.
    let marker = directory.join("unpacked");
    if !marker.exists() || cyclometer_tables::Tree::open(&directory).is_err() {
        cyclometer_tables::unpack(&archive, &directory).unwrap();
        fs::write(marker, "").unwrap();
    }
    Some(directory)
}

/// Each row of each mapfile under `root`: the path that it names, and CPUs that its pattern covers.
pub(crate) fn rows(root: &Path) -> Vec<(String, Vec<Model>)> {
    let mapfiles =
        ["", "arch/x86", "arch/arm64", "arch/riscv"].map(|place| root.join(place).join("mapfile.csv"));
    let text: String = mapfiles.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    let rows = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', 'F']));
    rows.map(|line| {
        let columns: Vec<&str> = line.split(',').collect();
        // The digit is one that no earlier row claims.
        let pattern =
            columns[0].replace("[[:xdigit:]]+", "F0").replace("[[:xdigit:]]", "F").replace("0-9A-F", "0F");
        let with_stepping = |id: String| match id.parse().unwrap() {
            Model::X86 { stepping: None, .. } => format!("{id}-1").parse().unwrap(),
            model => model,
        };
        (columns[2].to_owned(), spell_out(&pattern).into_iter().map(with_stepping).collect())
    })
    .collect()
}

/// Every text that a pattern of `(a|b)` and `[ab]` matches.
fn spell_out(pattern: &str) -> Vec<String> {
    let Some(start) = pattern.find(['(', '[']) else { return vec![pattern.to_owned()] };
    let is_class = pattern[start..].starts_with('[');
    let (inner, rest) = pattern[start + 1..].split_once(if is_class { ']' } else { ')' }).unwrap();
    let choices: Vec<&str> =
        if is_class { inner.matches(|_| true).collect() } else { inner.split('|').collect() };
    choices.iter().flat_map(|choice| spell_out(&format!("{}{choice}{rest}", &pattern[..start]))).collect()
}
