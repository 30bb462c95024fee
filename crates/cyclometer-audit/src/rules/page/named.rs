//! Numbers that a name says are the page's.

use super::{
    APPLE_PAGE, SHIFT, SMALL_PAGE, Site, Verdict, because, is_example, is_for_storage, is_inverted_mask,
};
use crate::Rule;
use crate::syntax::{Topics, words};

/// `PAGE_SIZE = 4096`, and other names that say what the number is.
pub(super) fn named(site: &Site<'_, '_>) -> Verdict {
    let index = site.given_to?;
    let (name, topics, whole) = (site.code.text(index), site.topic(index), site.unit.outline.whole);
    let is_no_size = topics.has(Topics::NOT_A_SIZE | Topics::OTHER_PAGE | Topics::STORAGE | Topics::ENCODING);
    if is_no_size && !name.to_ascii_lowercase().replace('_', "").ends_with("bytesperpage") {
        return None;
    }
    let is_of_a_file = whole.has(Topics::FILE_PAGES) && !whole.has(Topics::MAPPING);
    if is_of_a_file || (site.is_in_test() && !site.in_function.has(Topics::MAPPING)) {
        return None;
    }
    // What is set in another's structure is an option, and `ALIGNED_32` or `0x001000` is a flag.
    let is_option = matches!(site.code.back(index, 1), "." | "->") && !site.in_function.has(Topics::MAPPING);
    let is_flag = name.ends_with(|letter: char| letter.is_ascii_digit())
        || site.code.text(site.tokens.start).starts_with("0x0");
    let is_page = topics.has(Topics::PAGE) && !name.to_ascii_lowercase().contains("pages_");
    let is_mask = site.value == SMALL_PAGE - 1 || is_inverted_mask(site.value);
    // `GUARD` and `arena_chunk_size` are sizes; `GUARD_EXC_INVALID_RIGHT` and `CTL_ARENAS_ALL` are not.
    let is_size = topics.has(Topics::SIZE | Topics::PAGE | Topics::PIECE | Topics::ALIGN)
        || words(name).filter(|word| word.len() > 1).count() <= 2;
    let rule = match site.value {
        SHIFT if is_page && topics.has(Topics::SHIFT) => Rule::PageShift,
        SHIFT if topics.has(Topics::GUARD) && topics.has(Topics::SHIFT) => Rule::GuardPage,
        SHIFT => return None,
        _ if is_mask => is_page.then_some(Rule::PageMask)?,
        _ if !is_size => return None,
        _ if topics.has(Topics::GUARD) => {
            (site.value < APPLE_PAGE || whole.has(Topics::MAPPING)).then_some(Rule::GuardPage)?
        }
        _ if topics.has(Topics::BUFFER) && !topics.has(Topics::ALIGN) => return None,
        SMALL_PAGE if is_page && topics.has(Topics::ALIGN) => Rule::PageAlignment,
        SMALL_PAGE if is_page => Rule::PageSize,
        _ if is_option || is_flag => return None,
        _ if topics.has(Topics::ARENA) && (whole.has(Topics::MAPPING) || topics.has(Topics::ALIGN)) => {
            Rule::ArenaSize
        }
        SMALL_PAGE if topics.has(Topics::ALIGN) && !is_for_storage(site) && !is_example(site) => {
            Rule::PageAlignment
        }
        SMALL_PAGE if topics.has(Topics::MAPPING) => Rule::PageSize,
        _ => return None,
    };
    because(rule, format!("{name} is fixed at {}", site.shown()))
}

/// `assert(page_size == 4096)`. A branch on the size is no assumption.
pub(super) fn compared(site: &Site<'_, '_>) -> Verdict {
    let insists = site.is_operand_of(&["!", "!="])
        || (site.in_statement.has(Topics::ASSERTION) && matches!(site.before, "==" | "," | "("));
    let asks = site.in_statement.has(Topics::QUERY);
    // `round_to_page_size(n)` is no size.
    let is_page_size = |index: usize| {
        let takes_arguments = site.code.text(index + 1) == "(" && site.code.text(index + 2) != ")";
        site.topic(index).has(Topics::PAGE) && site.topic(index).has(Topics::SIZE) && !takes_arguments
    };
    let is_about_pages = asks || (site.statement.clone().any(is_page_size) && site.before != ",");
    (site.value == SMALL_PAGE && insists && is_about_pages && !site.in_statement.has(Topics::OTHER_PAGE))
        .then_some(())?;
    because(Rule::PageSize, format!("the page size is expected to be {}", site.shown()))
}
