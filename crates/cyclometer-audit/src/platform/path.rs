//! The files that a build leaves out on a Mac, going by their names.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::Platform;
use crate::syntax::words;

const NEUTRAL: &[&str] =
    &["generic", "portable", "fallback", "scalar", "soft", "other", "arm", "64", "1", "2"];

/// What a tree has besides its code for x86 and for SVE.
#[derive(Default)]
pub(crate) struct Layout {
    /// Each directory with the name of an entry, less its words for platforms.
    alternatives: FxHashSet<(PathBuf, String)>,
    /// Each directory with the first word of an entry that is named for a processor other than x86.
    ported: FxHashSet<(PathBuf, String)>,
}

fn subject_words(stem: &str) -> impl Iterator<Item = &str> {
    words(stem).filter(|word| Platform::of_word(word).is_none() && !NEUTRAL.contains(word))
}

/// An entry's platform, and the rest of its name.
fn parse(entry: &Path) -> (Option<Platform>, (PathBuf, String)) {
    let stem = entry.file_stem().unwrap_or_default().to_string_lossy();
    let subject = subject_words(&stem).collect();
    let is_other = words(&stem).any(|word| word == "win") || stem.to_ascii_lowercase().ends_with("arm_32");
    let platform = if is_other { Some(Platform::Other) } else { Platform::of_name(&stem) };
    (platform, (entry.parent().unwrap_or(entry).to_owned(), subject))
}

fn family(entry: &Path) -> (PathBuf, String) {
    let stem = entry.file_stem().unwrap_or_default().to_string_lossy();
    let first = subject_words(&stem).next().unwrap_or_default().to_owned();
    (entry.parent().unwrap_or(entry).to_owned(), first)
}

impl Layout {
    pub(crate) fn add(&mut self, file: &Path, depth: usize) {
        for entry in file.ancestors().take(depth) {
            let stem = entry.file_stem().unwrap_or_default().to_string_lossy();
            if words(&stem).any(|word| {
                ["arm", "arm64", "aarch64", "ppc", "ppc32", "ppc64", "powerpc", "mips", "riscv"]
                    .contains(&&*word.to_ascii_lowercase())
            }) {
                self.ported.insert(family(entry));
            }
            if let (None | Some(Platform::Ours), key) = parse(entry) {
                self.alternatives.insert(key);
            }
        }
    }

    /// Only the last `depth` parts of the path count, since those above were the user's choice.
    pub(crate) fn is_for_another_platform(&self, file: &Path, depth: usize) -> bool {
        if file.extension().is_some_and(|extension| extension == "go") {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let suffix = stem.trim_end_matches("_test").rsplit('_').take(2.min(stem.matches('_').count()));
            let platforms = suffix.map_while(|word| match word {
                "arm" | "js" | "zos" | "ios" => Some(Platform::Other),
                _ if word.starts_with("avx")
                    || word.starts_with("sse")
                    || word.starts_with("sve")
                    || word == "x86" =>
                {
                    None
                }
                _ => Platform::of_word(word),
            });
            return platforms.max() > Some(Platform::Ours);
        }
        file.ancestors().take(depth).any(|entry| match parse(entry) {
            (Some(Platform::Other), _) => true,
            // `crc_sse42.c` is an arm64 build's problem unless there is a `crc.c` or a `crc_neon.c`.
            (Some(Platform::X86 | Platform::Sve), key) => {
                self.alternatives.contains(&key) || self.ported.contains(&family(entry))
            }
            _ => false,
        })
    }
}
