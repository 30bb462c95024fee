//! The calls whose arguments must suit the page size, and the values that reach them.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Site, Unit};
use crate::language::Language;
use crate::syntax::{Code, Topics};

/// What a call does with an argument. The gravest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Alignment,
    MappedLength,
    /// Whole pages to release, lock, advise on or share.
    Pages,
    Protection,
    MappedOffset,
}

#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) role: Role,
    pub(super) callee: &'a str,
}

fn role(code: &Code<'_>, open: usize, arguments: &[Range<usize>], position: usize) -> Option<Role> {
    let callee = code.callee(open)?;
    let name = callee.to_ascii_lowercase().replace(['_', '@'], "");
    let is_last = position + 1 == arguments.len();
    let label = code.text(arguments[position].start);
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    Some(match name.as_str() {
        _ if ends(&["mmap", "mmap64", "mmapptr", "mmapanonymous"]) => {
            let is_go_wrapper =
                code.language == Language::Go && arguments.len() >= 5 && callee.starts_with('M');
            match (position, arguments.len()) {
                (1, _) if is_go_wrapper => Role::MappedOffset,
                (2, 5) if is_go_wrapper => Role::MappedLength,
                (0 | 5, 6) if !is_go_wrapper => Role::MappedOffset,
                (1, 4 | 6) => Role::MappedLength,
                _ => return None,
            }
        }
        _ if ends(&["mprotect", "vmprotect", "setguardsize"]) || name == "protect" => Role::Protection,
        _ if ends(&["munmap", "madvise", "msync", "mremap", "mincore", "mlock", "munlock", "minherit"]) => {
            Role::Pages
        }
        _ if ends(&["vmdeallocate", "vmremap", "setstacksize", "attrsetstack"]) => Role::Pages,
        "makebuffer" if code.text(open + 1) == "bytesNoCopy" => Role::Pages,
        "vmallocate" | "machvmallocate" | "nsallocatememorypages" | "mapanon" => Role::MappedLength,
        "posixmemalign" | "alignedalloc" if arguments.len() == 3 => {
            (position == 1).then_some(Role::Alignment)?
        }
        "memalign" | "alignedalloc" => (position == 0).then_some(Role::Alignment)?,
        "nextmultipleof" | "checkednextmultipleof" | "mmmalloc" if is_last => Role::Alignment,
        "fromsizealignunchecked" => is_last.then_some(Role::Alignment)?,
        _ if matches!(label, "alignment" | "toMultipleOf")
            && code.text(arguments[position].start + 1) == ":" =>
        {
            Role::Alignment
        }
        _ if is_last && Topics::of(callee).has(Topics::ALIGN) => Role::Alignment,
        _ => return None,
    })
}

/// The innermost call around the site that cares about pages.
pub(super) fn direct_use<'a>(site: &Site<'_, 'a>) -> Option<Use<'a>> {
    let (code, at) = (site.code, site.tokens.start);
    code.ancestors(at).take_while(|open| code.text(*open) != "{").find_map(|open| {
        let callee = code.callee(open)?;
        let arguments = code.arguments(open);
        let position = arguments.iter().position(|argument| argument.contains(&at))?;
        let role = role(code, open, &arguments, position)?;
        // In `align_up(n + 4096)` the number is not the alignment.
        let is_whole = matches!(site.before, "(" | "," | ":") && matches!(site.after, ")" | ",");
        (role != Role::Alignment || is_whole).then_some(Use { role, callee })
    })
}

/// Where each name is passed to such a call.
pub(super) struct Flows<'a> {
    uses: FxHashMap<&'a str, Vec<(usize, Use<'a>)>>,
    /// The calls on the whole of a mapping, whose length the system rounds up as it did for `mmap`.
    on_whole: FxHashSet<usize>,
}

impl<'a> Flows<'a> {
    pub(super) fn of(unit: &Unit<'_, 'a>) -> Self {
        let code = unit.code;
        let mut flows = Self { uses: FxHashMap::default(), on_whole: FxHashSet::default() };
        // A name means one length throughout the file, but a bare number only within its function.
        let spelt = |argument: &Range<usize>| {
            let is_bare = argument.clone().take(32).all(|at| code.word(at).is_none());
            let function =
                unit.outline.function(argument.start).filter(|_| is_bare).map(|function| function.name);
            (function, Vec::from_iter(argument.clone().take(32).map(|at| code.text(at))))
        };
        let mut lengths = FxHashSet::default();
        for open in (1..code.len()).filter(|open| unit.outline.topic(open - 1).has(Topics::MAPPING)) {
            let Some(callee) = code.callee(open) else { continue };
            let arguments = code.arguments(open);
            if let [start, length, ..] = &arguments[..]
                && start.len() == 1
                && role(code, open, &arguments, 1)
                    .is_some_and(|role| matches!(role, Role::Pages | Role::Protection))
                && !code.has(open..code.skip(open), |text| text.ends_with("NONE"))
                && lengths.contains(&spelt(length))
            {
                flows.on_whole.insert(open);
                continue;
            }
            for (position, argument) in arguments.iter().enumerate() {
                let Some(role) = role(code, open, &arguments, position) else { continue };
                lengths.extend((role == Role::MappedLength).then(|| spelt(argument)));
                for (index, name) in
                    argument.clone().take(32).filter_map(|index| Some((index, code.word(index)?)))
                {
                    flows.uses.entry(name).or_default().push((index, Use { role, callee }));
                }
            }
        }
        flows
    }

    pub(super) fn direct_use(&self, site: &Site<'_, 'a>) -> Option<Use<'a>> {
        direct_use(site)
            .filter(|_| !site.code.ancestors(site.tokens.start).any(|open| self.on_whole.contains(&open)))
    }

    /// The gravest use, later in the function, of what the site's statement computes.
    pub(super) fn later_use(&self, site: &Site<'_, 'a>) -> Option<Use<'a>> {
        let is_argument = site.code.ancestors(site.tokens.start).any(|open| {
            open > site.statement.start && site.code.callee(open).is_some_and(|callee| !is_conversion(callee))
        });
        let name = site.assigned.filter(|_| !is_argument)?;
        // A field outlives the function that sets it.
        let is_field = site.before == ":" && site.code.parent_text(name) == "{";
        let end = site
            .unit
            .outline
            .function(name)
            .filter(|_| !is_field)
            .map_or(usize::MAX, |function| function.tokens.end);
        let uses = self.uses.get(site.code.text(name))?;
        let later = uses[uses.partition_point(|(at, _)| *at < name)..].iter().take(64);
        later.take_while(|(at, _)| *at < end).map(|(_, found)| *found).max_by_key(|found| found.role)
    }
}

fn is_conversion(callee: &str) -> bool {
    let callee = callee.to_ascii_lowercase();
    callee.ends_with("_t")
        || ["int", "uint", "add", "@as", "@int", "advanced", "for"]
            .iter()
            .any(|start| callee.starts_with(start))
}
