//! A default for when the system will not give the page size, which is no assumption.

use super::Site;
use crate::syntax::Topics;

pub(super) fn is_fallback(site: &Site<'_, '_>) -> bool {
    let is_whole =
        site.given_to.is_some() || matches!(site.before, "?" | ":" | "{" | "=>" | "else" | "orelse");
    if !is_whole || !site.unit.outline.whole.has(Topics::QUERY) {
        return false;
    }
    let asks_nearby = site.in_function.has(Topics::QUERY) && !site.near().has(Topics::GUARD);
    let Some(name) = site.given_to else { return asks_nearby };
    (asks_nearby && (site.topic(name).has(Topics::PAGE) || was_asked_for(site, name)))
        || site.topic(name).has(Topics::DEFAULT)
        || is_replaced_later(site, name)
}

fn is_assigned_at(site: &Site<'_, '_>, name: usize, at: usize) -> bool {
    site.code.text(at) == site.code.text(name) && site.code.text(at + 1) == "="
}

fn was_asked_for(site: &Site<'_, '_>, name: usize) -> bool {
    (0..name)
        .rev()
        .take(200)
        .any(|at| is_assigned_at(site, name, at) && site.topic(at + 2).has(Topics::QUERY))
}

/// A local is replaced by a statement that asks, and a global by any function that does.
fn is_replaced_later(site: &Site<'_, '_>, name: usize) -> bool {
    let (code, outline) = (site.code, site.unit.outline);
    let asks = |at: usize| {
        let function = outline.function(at).filter(|_| outline.function(name).is_none());
        function
            .map_or_else(|| outline.topics(code.statement(at)), |function| function.topics)
            .has(Topics::QUERY)
    };
    site.topic(name).has(Topics::PAGE | Topics::ALIGN)
        && (name + 1..code.len()).take(50_000).any(|at| is_assigned_at(site, name, at) && asks(at))
}
