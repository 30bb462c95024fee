//! Numbers that take a page to be 4 KiB.

mod computed;
mod fallback;
mod named;
mod passed;

use super::Site;
use super::calls::{Flows, Role, Use};
use crate::Rule;
use crate::syntax::Topics;
use computed::computed;
use fallback::is_fallback;
use named::{compared, named};
use passed::passed;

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
    let direct = flows.direct_use(site);
    let used = direct.or_else(|| flows.later_use(site));
    if used.is_none() && is_for_own_pages(site) {
        return None;
    }
    // A constant that is named for pages is reported where it is defined, and again only where it fails.
    if site.own.has(Topics::PAGE | Topics::GUARD) {
        let fails = |found: &Use<'_>| found.role >= Role::Protection && is_small_pages(site.value);
        let passed = direct.filter(fails).and_then(|found| passed(site, found));
        return passed.or_else(|| named(site).filter(|_| site.own.has(Topics::NOT_A_SIZE)));
    }
    // A length that is merely mapped says nothing of pages, unless it was rounded to them.
    let reaches_call =
        used.is_some_and(|found| found.role != Role::MappedLength || !is_small_pages(site.value));
    named(site)
        .or_else(|| compared(site))
        .or_else(|| passed(site, used?))
        .or_else(|| computed(site, reaches_call))
}

/// A program's own pages matter only where it maps them.
fn is_for_own_pages(site: &Site<'_, '_>) -> bool {
    let whole = site.unit.outline.whole;
    let is_in_function = site.unit.outline.function(site.tokens.start).is_some();
    whole.has(Topics::OWN_PAGES)
        && !(if is_in_function { site.in_function } else { whole }).has(Topics::MAPPING)
}

/// Direct I/O aligns to the disk's sectors, which are the same on a Mac.
fn is_for_storage(site: &Site<'_, '_>) -> bool {
    (site.in_statement | site.in_function).has(Topics::STORAGE)
        || (site.unit.outline.whole.has(Topics::STORAGE) && !site.unit.outline.whole.has(Topics::MAPPING))
}

/// A test that aligns to 4096 tries one alignment among many.
fn is_example(site: &Site<'_, '_>) -> bool {
    site.in_statement.has(Topics::ASSERTION) || site.is_in_test()
}

fn because(rule: Rule, what: String) -> Verdict {
    Some((rule, format!("{what}; pages are 16 KiB on Apple Silicon")))
}
