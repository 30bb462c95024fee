//! Perf maps, in which runtimes list the code that they generate: `START SIZE name`, in hexadecimal.

use std::fs::Metadata;

use cyclometer::ProcessId;

use super::locate::{Search, is_this_host};
use super::mapping::{Bytes, Store, open_regular};
use super::shortfall::{Shortfall, Worst};
use super::table::Table;
use super::{Source, demangle};
use crate::input::{TextLimit, read_text};
use crate::module::{Module, Symbol};

/// A server that has compiled code for weeks lists a million functions.
const LARGEST_MAP: TextLimit = TextLimit { bytes: 256 << 20, lines: 4_000_000 };

struct PerfMap<'a>(Table<&'a str>);

pub(super) fn open<'a>(
    module: &Module,
    process: ProcessId,
    search: &Search,
    store: &'a Store,
    worst: &mut Worst,
) -> Result<Box<dyn Source + 'a>, Shortfall> {
    let mut refusal = Shortfall::NoJitMap;
    for candidate in search.candidates(&format!("/tmp/perf-{process}.map")) {
        let Ok(file) = open_regular(&candidate.path) else { continue };
        let Ok(metadata) = file.metadata() else { continue };
        // Process ids are reused, and anyone may write to /tmp.
        let is_recorded_one = is_this_host(module) == Some(true)
            && !search.is_after_recording(metadata.created())
            && has_trusted_owner(&metadata);
        if candidate.offered || is_recorded_one {
            // A later process with the same id empties the file, which keeps its time of creation.
            if !candidate.offered && search.is_after_recording(metadata.modified()) {
                worst.note(Shortfall::LaterJitMap);
            }
            let text =
                read_text(file, LARGEST_MAP).map_err(|error| Shortfall::Unreadable(error.to_string()))?;
            let text = store.keep(Bytes::Owned(text));
            let lines = text.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
            return Ok(Box::new(PerfMap(lines.filter_map(entry).collect())));
        }
        refusal = Shortfall::ForeignJitMap;
    }
    Err(refusal)
}

#[cfg(unix)]
fn has_trusted_owner(map: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let user = std::fs::metadata("/proc/self").map(|process| process.uid());
    user.is_ok_and(|user| user == 0 || map.uid() == 0 || map.uid() == user)
}

#[cfg(not(unix))]
fn has_trusted_owner(_: &Metadata) -> bool {
    false
}

fn entry(line: &str) -> Option<(std::ops::Range<u64>, &str)> {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(' ')?;
    let (size, name) = rest.trim_start().split_once(' ')?;
    let start = number(start)?;
    Some((start..start.checked_add(number(size)?)?, name.trim_start()))
}

impl Source for PerfMap<'_> {
    fn lookup(&mut self, address: u64, worst: &mut Worst) -> Vec<Symbol> {
        let mut names = self.0.covering(address).map(|(_, name)| *name);
        let Some(name) = names.next() else { return Vec::new() };
        // The map has no times, so it cannot tell which one was there when the sample was taken.
        if names.any(|other| other != name) {
            worst.note(Shortfall::ReusedJitAddresses);
            return Vec::new();
        }
        vec![Symbol { function: demangle(name).into_owned(), file: None, line: None }]
    }
}
