//! Numbers that reach `mmap`, `mprotect`, an aligned allocation or their like.

use super::{Role, SMALL_PAGE, Site, Use, Verdict, because, is_example, is_for_storage, is_small_pages};
use crate::Rule;
use crate::syntax::Topics;

pub(super) fn passed(site: &Site<'_, '_>, Use { role, callee }: Use<'_>) -> Verdict {
    if !is_small_pages(site.value)
        || site.is_operand_of(&["%", "<", ">", "=", "!", "|"]) && site.before != "="
    {
        return None;
    }
    let shown = site.shown();
    let is_single = site.value == SMALL_PAGE;
    let (rule, what) = match role {
        Role::MappedOffset => {
            (Rule::MmapOffset, format!("{callee} fails with EINVAL at an offset or address made of {shown}"))
        }
        Role::Protection => (
            Rule::GuardPage,
            format!("{callee} fails, or covers more than is meant, with a range made of {shown}"),
        ),
        Role::Alignment if !is_single || aligns_for_another_reason(site, callee) => return None,
        Role::Alignment => (Rule::PageAlignment, format!("{callee} aligns to {shown}")),
        _ if site.near().has(Topics::GUARD) => {
            (Rule::GuardPage, format!("{callee} is given a guard of {shown}"))
        }
        Role::MappedLength if !is_single && !site.in_function.has(Topics::ARENA) => return None,
        // The system rounds a length up, which harms only what counts on its end.
        Role::MappedLength if !site.near().has(Topics::ARENA | Topics::PIECE | Topics::PAGE) => return None,
        _ if site.near().has(Topics::ARENA | Topics::PIECE) => {
            (Rule::ArenaSize, format!("{callee} is given units of {shown}"))
        }
        _ => (Rule::PageSize, format!("{callee} is given pages of {shown}")),
    };
    because(rule, what)
}

fn aligns_for_another_reason(site: &Site<'_, '_>, callee: &str) -> bool {
    // A project's own macro rounds sizes of every kind.
    let is_own_macro = !callee.contains(char::is_lowercase) && Topics::of(callee).has(Topics::SIZE);
    is_for_storage(site)
        || is_example(site)
        || site.near().has(Topics::ENCODING)
        || (site.near().has(Topics::OTHER_PAGE) && !site.unit.outline.whole.has(Topics::MAPPING))
        || (is_own_macro && !site.in_function.has(Topics::MAPPING))
}
