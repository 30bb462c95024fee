//! Numbers that take a page to be 4 KiB.

use super::Site;
use super::calls::{Flows, Role, Use};
use crate::Rule;
use crate::syntax::{Kind, Topics, words};

const SMALL_PAGE: i64 = 4096;
const APPLE_PAGE: i64 = 16384;
const SHIFT: i64 = 12;

type Verdict = Option<(Rule, String)>;

/// A whole number of small pages that is no whole number of Apple's.
fn is_small_pages(value: i64) -> bool {
    value > 0 && value % SMALL_PAGE == 0 && value % APPLE_PAGE != 0 && value < 1 << 30
}

fn is_inverted_mask(value: i64) -> bool {
    matches!(value, -4096 | 0xffff_f000 | 0xffff_ffff_f000 | 0x7fff_ffff_f000)
}

pub(super) fn is_suspect(value: i64) -> bool {
    is_small_pages(value) || is_inverted_mask(value) || value == SMALL_PAGE - 1 || value == SHIFT
}

pub(super) fn check(site: &Site<'_, '_>, flows: &Flows<'_>) -> Verdict {
    if !is_suspect(site.value) || site.is_beside(&["16384", "0x4000", "16_384"]) || is_fallback(site) {
        return None;
    }
    let (direct, later) = (flows.direct_use(site), flows.later_use(site));
    if direct.or(later).is_none() && is_for_own_pages(site) {
        return None;
    }
    // A constant that is named for pages is reported where it is defined, and again only where it fails.
    if site.own.has(Topics::PAGE | Topics::GUARD) {
        let fails = |found: &Use<'_>| found.role >= Role::Protection && is_small_pages(site.value);
        return direct.filter(fails).and_then(|found| passed(site, found)).or_else(|| {
            let is_alias = site.tokens.len() == 1 && !site.own.has(Topics::NOT_A_SIZE);
            named(site).filter(|_| !is_alias && site.own.has(Topics::NOT_A_SIZE))
        });
    }
    named(site).or_else(|| compared(site)).or_else(|| passed(site, direct.or(later)?)).or_else(|| {
        computed(
            site,
            direct
                .or(later)
                .is_some_and(|found| found.role != Role::MappedLength || !is_small_pages(site.value)),
        )
    })
}

/// A program's own pages matter only where it maps them.
fn is_for_own_pages(site: &Site<'_, '_>) -> bool {
    let whole = site.unit.outline.whole;
    let is_in_function = site.unit.outline.function(site.tokens.start).is_some();
    whole.has(Topics::OWN_PAGES)
        && !(if is_in_function { site.in_function } else { whole }).has(Topics::MAPPING)
}

/// A default for when the system will not say.
fn is_fallback(site: &Site<'_, '_>) -> bool {
    let is_whole =
        site.given_to.is_some() || matches!(site.before, "?" | ":" | "{" | "=>" | "else" | "orelse");
    let is_replaced = |name: usize| {
        let code = site.code;
        let assigns = |at: &usize| code.text(*at) == code.text(name) && code.text(at + 1) == "=";
        let asks = |at: usize| {
            let outline = site.unit.outline;
            let is_global = outline.function(name).is_none();
            let around = outline.function(at).filter(|_| is_global).map(|function| function.topics);
            around.unwrap_or_else(|| outline.topics(code.statement(at))).has(Topics::QUERY)
        };
        site.topic(name).has(Topics::PAGE | Topics::ALIGN)
            && (name + 1..code.len()).take(50_000).filter(assigns).any(asks)
    };
    let asks_nearby = site.in_function.has(Topics::QUERY) && !site.near().has(Topics::GUARD);
    let was_asked = |name: usize| {
        let code = site.code;
        let assigns = |at: &usize| code.text(*at) == code.text(name) && code.text(at + 1) == "=";
        (0..name).rev().take(200).filter(assigns).any(|at| site.topic(at + 2).has(Topics::QUERY))
    };
    let is_about_size =
        site.given_to.is_none_or(|name| site.topic(name).has(Topics::PAGE) || was_asked(name));
    let is_called_one = site.given_to.is_some_and(|name| site.topic(name).has(Topics::DEFAULT));
    is_whole
        && site.unit.outline.whole.has(Topics::QUERY)
        && ((asks_nearby && is_about_size) || is_called_one || site.given_to.is_some_and(is_replaced))
}

fn because(rule: Rule, what: String) -> Verdict {
    Some((rule, format!("{what}; pages are 16 KiB on Apple Silicon")))
}

/// `PAGE_SIZE = 4096`, and other names that say what the number is.
fn named(site: &Site<'_, '_>) -> Verdict {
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

/// Direct I/O aligns to the disk's sectors, which are the same on a Mac.
fn is_for_storage(site: &Site<'_, '_>) -> bool {
    (site.in_statement | site.in_function).has(Topics::STORAGE)
        || (site.unit.outline.whole.has(Topics::STORAGE) && !site.unit.outline.whole.has(Topics::MAPPING))
}

/// `assert(page_size == 4096)`. A branch on the size is no assumption.
fn compared(site: &Site<'_, '_>) -> Verdict {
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

/// A number that reaches `mmap`, `mprotect`, an aligned allocation or their like.
fn passed(site: &Site<'_, '_>, Use { role, callee }: Use<'_>) -> Verdict {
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
        Role::Alignment
            if !is_single
                || is_for_storage(site)
                || site.near().has(Topics::ENCODING)
                || (site.near().has(Topics::OTHER_PAGE) && !site.unit.outline.whole.has(Topics::MAPPING))
                || is_example(site) =>
        {
            return None;
        }
        // A project's own macro rounds sizes of every kind.
        Role::Alignment
            if !callee.contains(char::is_lowercase)
                && Topics::of(callee).has(Topics::SIZE)
                && !site.in_function.has(Topics::MAPPING) =>
        {
            return None;
        }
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

/// A test that aligns to 4096 tries one alignment among many.
fn is_example(site: &Site<'_, '_>) -> bool {
    site.in_statement.has(Topics::ASSERTION) || site.is_in_test()
}

/// Masks, shifts and steps.
fn computed(site: &Site<'_, '_>, reaches_call: bool) -> Verdict {
    let near = site.near();
    let is_elsewhere = near.has(Topics::ENCODING | Topics::STORAGE)
        || site
            .statement
            .clone()
            .any(|at| site.topic(at).has(Topics::PAGE) && site.topic(at).has(Topics::OTHER_PAGE));
    let has_own_meaning = site.own.has(Topics::NOT_A_SIZE | Topics::ALIGN)
        || (site.own.has(Topics::MASK) && site.own.has(Topics::PIECE))
        || site.in_statement.has(Topics::ADMITTED);
    let is_in_encoder = site.in_function.has(Topics::RELOCATION) && !site.in_function.has(Topics::MAPPING);
    if (is_elsewhere || is_in_encoder || has_own_meaning) && !reaches_call {
        return None;
    }
    let is_about_pages = reaches_call || near.has(Topics::PAGE | Topics::GUARD);
    let maps = site.in_function.has(Topics::MAPPING);
    let is_address = near.has(Topics::ADDRESS) && !site.in_function.has(Topics::ENCODING);
    let is_for_io = near.has(Topics::BUFFER) || is_for_storage(site);
    let rounds =
        (site.is_beside(&["4095", "0xfff", "0xFFF"]) && site.is_beside(&["+"])) || near.has(Topics::ALIGN);
    let shown = site.shown();
    match site.value {
        SHIFT if matches!(site.before, "<<" | ">>" | "<<=" | ">>=") => {
            let is_page_number = site.left_operand().has(Topics::ADDRESS)
                && is_address
                && site.before == ">>"
                && !site.is_beside(&["&", "|", "^"]);
            let goes_both_ways =
                site.is_beside(&["<<"]) && site.is_beside(&[">>"]) && !site.is_beside(&["&", "|", "^"]);
            (is_about_pages
                || is_page_number
                || (goes_both_ways && (maps || is_address))
                || (rounds && site.before == ">>" && site.is_beside(&["+"]) && !is_for_io))
                .then_some(())?;
            because(Rule::PageShift, format!("a shift by {shown} counts 4 KiB pages"))
        }
        SHIFT => None,
        value if !is_small_pages(value) => {
            let is_inverted = is_inverted_mask(value) || site.before.starts_with("&^");
            let is_masked = site.is_operand_of(&["&", "&^"]);
            // Packing fields into a word takes shifts and `|`, which an offset in a page does not.
            let packs_fields = site.is_beside(&["|", "|=", "<<", ">>"]) && !is_inverted;
            let is_evident = is_about_pages
                || maps
                || (is_address && !packs_fields)
                || near.has(Topics::ALIGN | Topics::ARENA);
            let mixes_bits = site.is_beside(&["^", "<<"])
                && value != SMALL_PAGE - 1
                && !site.before.ends_with('^')
                && site.tokens.len() == 1;
            let is_range_check = site.is_beside(&["==", "!="]);
            let is_plain_rounding = is_inverted
                && !is_for_io
                && !mixes_bits
                && !is_range_check
                && !site.in_function.has(Topics::ENCODING);
            let is_of_a_field = site.tokens.len() == 1
                && site.code.is(site.tokens.start, Kind::Word)
                && !is_inverted
                && !is_about_pages
                && !maps;
            (is_masked && !is_of_a_field && (is_evident || is_plain_rounding)).then_some(())?;
            because(Rule::PageMask, format!("{shown} is the mask of a 4 KiB page"))
        }
        SMALL_PAGE
            if site.before.starts_with('%')
                || site.before == ":" && site.is_beside(&["isMultiple", "quotientAndRemainder"])
                || site.is_passed_to("is_multiple_of") =>
        {
            (is_about_pages || maps || is_address || (near.has(Topics::ALIGN) && !is_for_io)).then_some(())?;
            because(Rule::PageMask, format!("the remainder by {shown} is the offset in a 4 KiB page"))
        }
        _ if site.in_statement.has(Topics::GUARD) && site.is_operand_of(&["+", "-", "*"]) => {
            because(Rule::GuardPage, format!("a guard is measured with {shown}"))
        }
        _ if near.has(Topics::ARENA) && maps && !is_for_io && !site.is_operand_of(&["<", ">"]) => {
            because(Rule::ArenaSize, format!("an arena is measured with {shown}"))
        }
        SMALL_PAGE => {
            let is_scaled = site.is_operand_of(&["*", "/", "+", "-"])
                || site.is_passed_to("div_ceil")
                || site.is_passed_to("step_by")
                || site.code.back(site.tokens.start, 2) == "by";
            let is_rounding = site.before == "/" && rounds && (maps || !is_for_io);
            let is_in_mapping = maps && !is_for_io;
            (is_scaled
                && !site.in_statement.has(Topics::ASSERTION)
                && (is_about_pages || is_rounding || is_in_mapping))
                .then_some(())?;
            because(Rule::PageSize, format!("{shown} stands for the size of a page"))
        }
        _ => None,
    }
}
