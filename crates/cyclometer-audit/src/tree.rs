//! Audits whole trees, in two passes: the first learns what each file tells the others.

use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::language::{Language, is_build_file};
use crate::platform::{Includer, Layout, Platform, Reach, reach_of_headers};
use crate::rules::Assembly;
use crate::source::{Context, Lexed, Outcome, Source, conclude};
use crate::syntax::{Definitions, Exported};
use crate::walk::{self, Entry};
use crate::{Binary, Chip, Finding, Rule, Skipped, UnknownRule, binary, build_file};

/// How to audit.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The oldest chip that must run the program.
    pub oldest: Chip,
    /// Whether to audit what `.gitignore` leaves out too.
    pub includes_ignored: bool,
    /// The rules that are not to be reported.
    pub allowed: Vec<Rule>,
}

/// What an audit found.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// In the order of the files, and then of their lines.
    pub findings: Vec<Finding>,
    /// Every binary, with findings or not.
    pub binaries: Vec<Binary>,
    /// What could not be read.
    pub skipped: Vec<Skipped>,
    /// The files that were named, and are neither source, a build file nor a binary.
    pub unrelated: Vec<PathBuf>,
    /// How many source and build files were audited.
    pub files: usize,
    /// The lines of those files.
    pub lines: usize,
    /// The source files that are not built for an arm64 Mac.
    pub other_platforms: Vec<PathBuf>,
    /// How many findings a comment or [`Options::allowed`] accepted.
    pub allowed: usize,
    /// What allow comments name in vain.
    pub unknown_rules: Vec<UnknownRule>,
}

impl Audit {
    /// Whether it met no source, build file or binary that it could read.
    pub fn is_empty(&self) -> bool {
        self.files == 0 && self.binaries.is_empty() && self.other_platforms.is_empty()
    }
}

/// Audits files and directories. What cannot be read is listed, and stops nothing.
pub fn audit(paths: &[PathBuf], options: &Options) -> Audit {
    let mut audit = Audit::default();
    let mut entries = Vec::new();
    for path in paths {
        walk::list(path, !options.includes_ignored, &mut entries, &mut audit.skipped);
    }
    let mut seen = FxHashSet::default();
    entries
        .retain(|entry| seen.insert(std::path::absolute(&entry.path).unwrap_or_else(|_| entry.path.clone())));
    let tree = Tree::learn(&entries);
    for (entry, result) in entries.iter().zip(in_parallel(&entries, |entry| tree.audit(entry, options))) {
        match result {
            Ok(Audited::Text { outcome, lines }) => {
                audit.findings.extend(outcome.findings);
                audit.allowed += outcome.allowed;
                audit.unknown_rules.extend(outcome.unknown_rules);
                audit.files += 1;
                audit.lines += lines;
            }
            Ok(Audited::Binary(binary)) => {
                audit.findings.extend(binary.findings());
                audit.binaries.push(binary);
            }
            Ok(Audited::OtherPlatform) => audit.other_platforms.push(entry.path.clone()),
            Ok(Audited::Unrelated) => audit.unrelated.extend((entry.depth == 0).then(|| entry.path.clone())),
            Err(error) => audit.skipped.push(Skipped { path: entry.path.clone(), reason: error.to_string() }),
        }
    }
    let count = audit.findings.len();
    audit.findings.retain(|finding| !options.allowed.contains(&finding.rule));
    audit.allowed += count - audit.findings.len();
    audit
}

/// Audits one text alone, in the language that `path` names.
pub fn audit_text(path: &Path, text: &str, options: &Options) -> Vec<Finding> {
    if Layout::default().is_for_another_platform(path, 0) {
        return Vec::new();
    }
    let mut findings = Tree::default().audit_text(path, text, options).unwrap_or_default().findings;
    findings.retain(|finding| !options.allowed.contains(&finding.rule));
    findings
}

enum Audited {
    Text { outcome: Outcome, lines: usize },
    Binary(Binary),
    OtherPlatform,
    Unrelated,
}

/// The constants and the modules that a file declares.
struct Exports {
    language: Language,
    constants: Vec<(String, Option<i64>)>,
    modules: Vec<(PathBuf, Reach)>,
}

impl Exports {
    fn of(path: &Path, source: &Source<'_>) -> Self {
        let language = source.pruned.code.language;
        let constants = Definitions::of(&source.pruned.code, &Exported::default()).exports(language);
        let is_root = ["lib.rs", "main.rs", "mod.rs"].iter().any(|name| path.ends_with(name));
        let directory = if is_root { path.with_file_name("") } else { path.with_extension("") };
        let modules = source.pruned.modules.iter().map(|(name, reach)| (directory.join(name), *reach));
        Self { language, constants, modules: modules.collect() }
    }
}

#[derive(Default)]
struct Tree {
    layout: Layout,
    exported: Exported,
    /// Whether each Rust module is built, by its path without `.rs`.
    modules: FxHashMap<PathBuf, Reach>,
    /// The same for each file that is included, by its name.
    headers: FxHashMap<String, Reach>,
    assembly: FxHashMap<PathBuf, Assembly>,
}

impl Tree {
    fn learn(entries: &[Entry]) -> Self {
        let mut tree = Self::default();
        for Entry { path, depth } in entries {
            tree.layout.add(path, *depth);
            if path.extension().is_some_and(|extension| extension == "s") {
                let assembly = tree.assembly.entry(path.with_file_name("")).or_default();
                match Platform::of_name(&path.file_stem().unwrap_or_default().to_string_lossy()) {
                    Some(Platform::X86) => assembly.amd64 = true,
                    None | Some(Platform::Ours) => assembly.arm64 = true,
                    _ => {}
                }
            }
        }
        let (includers, facts): (Vec<_>, Vec<_>) =
            in_parallel(entries, |entry| tree.read(entry).unwrap_or_default()).into_iter().unzip();
        tree.headers = reach_of_headers(&Vec::from_iter(includers.into_iter().flatten()));
        let facts: Vec<_> =
            entries.iter().zip(facts).filter_map(|(entry, facts)| Some((entry, facts?))).collect();
        for (module, reach) in facts.iter().flat_map(|(_, exports)| &exports.modules) {
            let known = tree.modules.entry(module.clone()).or_insert(*reach);
            *known = (*known).max(*reach);
        }
        for (entry, Exports { language, constants, .. }) in facts {
            if tree.reach(&entry.path) != Reach::Never {
                constants.into_iter().for_each(|(name, value)| tree.exported.add(language, name, value));
            }
        }
        tree
    }

    /// What one file tells the others, from one pass of the lexer.
    fn read(&self, Entry { path, depth }: &Entry) -> Option<(Option<Includer>, Option<Exports>)> {
        let is_ours = !self.layout.is_for_another_platform(path, *depth);
        let language = Language::of(path).filter(|language| is_ours || language.is_like_c())?;
        let text = walk::read_text(path).ok()?;
        let lexed = Lexed::read(&text, language);
        let name = path.file_name()?.to_str().filter(|_| language.is_like_c());
        let reach = if is_ours { Reach::Always } else { Reach::Never };
        let includer = name.map(|name| Includer::new(name.to_owned(), reach, &lexed.all, &lexed.built));
        // Nothing sees the constants of a C file but itself.
        let is_seen = !language.is_like_c() || path.extension()?.to_string_lossy().starts_with(['h', 'i']);
        Some((includer, (is_ours && is_seen).then(|| Exports::of(path, &Source::of(lexed)))))
    }

    /// What other files say of whether it is built.
    fn reach(&self, path: &Path) -> Reach {
        if let Some(reach) = path.file_name().and_then(|name| self.headers.get(name.to_str()?)) {
            return *reach;
        }
        let module = path.with_extension("");
        let declared = module.ancestors().filter_map(|module| self.modules.get(module).copied());
        declared.min().filter(|_| Language::of(path) == Some(Language::Rust)).unwrap_or(Reach::Always)
    }

    fn audit(&self, Entry { path, depth }: &Entry, options: &Options) -> io::Result<Audited> {
        let is_source = Language::of(path).is_some();
        if !is_source {
            if let Some(binary) = binary::read(path, *depth == 0)? {
                return Ok(Audited::Binary(binary));
            }
            if !is_build_file(path) {
                return Ok(Audited::Unrelated);
            }
        }
        let is_named_for_another = self.layout.is_for_another_platform(path, *depth);
        let is_declared = self.modules.get(&path.with_extension("")) >= Some(&Reach::Usually);
        if self.reach(path) == Reach::Never || (is_named_for_another && !is_declared) {
            return Ok(if is_source { Audited::OtherPlatform } else { Audited::Unrelated });
        }
        let text = walk::read_text(path)?;
        let Some(mut outcome) = self.audit_text(path, &text, options) else {
            return Ok(Audited::OtherPlatform);
        };
        // A `mod` has it built whatever its name, but its sizes are still another platform's.
        outcome.findings.retain(|finding| {
            !is_named_for_another || matches!(finding.rule, Rule::X86Intrinsics | Rule::Sve)
        });
        Ok(Audited::Text { outcome, lines: text.lines().count() })
    }

    /// `None` if the file says that it is for another platform.
    fn audit_text(&self, path: &Path, text: &str, options: &Options) -> Option<Outcome> {
        let Some(language) = Language::of(path) else {
            let (hits, comments) = build_file::check(text, options.oldest);
            return Some(conclude(path, text, hits, &comments));
        };
        let mut source = Source::read(text, language);
        let reach = self.reach(path);
        source.pruned.code.tokens.iter_mut().for_each(|token| token.reach = token.reach.min(reach));
        let assembly = self.assembly.get(&path.with_file_name("")).filter(|_| language == Language::Go);
        let context = Context {
            exported: &self.exported,
            assembly: assembly.copied().unwrap_or_default(),
            oldest: options.oldest,
        };
        source.is_built.then(|| source.audit(path, text, &context))
    }
}

/// The results are in the entries' order.
fn in_parallel<T: Send>(entries: &[Entry], work: impl Fn(&Entry) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(entries.get(index)?)))).collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(entries.len());
    let mut results = std::thread::scope(|scope| {
        // Where no thread can be started, this one does it all.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, take).ok()).collect();
        let mut results = take();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
