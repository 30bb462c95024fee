//! Masks, shifts and steps, which are about pages only by what surrounds them.

use super::{SHIFT, SMALL_PAGE, Site, Verdict, because, is_for_storage, is_inverted_mask, is_small_pages};
use crate::Rule;
use crate::syntax::{Kind, Topics};

/// What speaks for and against a page.
struct Signs {
    near: Topics,
    is_about_pages: bool,
    /// Whether the function maps memory.
    maps: bool,
    is_address: bool,
    is_for_io: bool,
    rounds: bool,
}

pub(super) fn computed(site: &Site<'_, '_>, reaches_call: bool) -> Verdict {
    if !reaches_call && is_about_something_else(site) {
        return None;
    }
    let near = site.near();
    let signs = Signs {
        near,
        is_about_pages: reaches_call || near.has(Topics::PAGE | Topics::GUARD),
        maps: site.in_function.has(Topics::MAPPING),
        is_address: near.has(Topics::ADDRESS) && !site.in_function.has(Topics::ENCODING),
        is_for_io: near.has(Topics::BUFFER) || is_for_storage(site),
        rounds: (site.is_beside(&["4095", "0xfff", "0xFFF"]) && site.is_beside(&["+"]))
            || near.has(Topics::ALIGN),
    };
    let shown = site.shown();
    let (holds, rule, what) = match site.value {
        SHIFT => {
            (signs.shifts_by_a_page(site), Rule::PageShift, format!("a shift by {shown} counts 4 KiB pages"))
        }
        value if !is_small_pages(value) => {
            (signs.masks_a_page(site), Rule::PageMask, format!("{shown} is the mask of a 4 KiB page"))
        }
        SMALL_PAGE if takes_a_remainder(site) => (
            signs.is_about_pages
                || signs.maps
                || signs.is_address
                || (near.has(Topics::ALIGN) && !signs.is_for_io),
            Rule::PageMask,
            format!("the remainder by {shown} is the offset in a 4 KiB page"),
        ),
        _ if site.in_statement.has(Topics::GUARD) && site.is_operand_of(&["+", "-", "*"]) => {
            (true, Rule::GuardPage, format!("a guard is measured with {shown}"))
        }
        _ if near.has(Topics::ARENA)
            && signs.maps
            && !signs.is_for_io
            && !site.is_operand_of(&["<", ">"]) =>
        {
            (true, Rule::ArenaSize, format!("an arena is measured with {shown}"))
        }
        SMALL_PAGE => {
            (signs.scales_by_a_page(site), Rule::PageSize, format!("{shown} stands for the size of a page"))
        }
        _ => return None,
    };
    because(rule, what).filter(|_| holds)
}

fn is_about_something_else(site: &Site<'_, '_>) -> bool {
    let names_other_pages = |at| site.topic(at).has(Topics::PAGE) && site.topic(at).has(Topics::OTHER_PAGE);
    site.near().has(Topics::ENCODING | Topics::STORAGE)
        || site.statement.clone().any(names_other_pages)
        || site.own.has(Topics::NOT_A_SIZE | Topics::ALIGN)
        || (site.own.has(Topics::MASK) && site.own.has(Topics::PIECE))
        || site.in_statement.has(Topics::ADMITTED)
        || (site.in_function.has(Topics::RELOCATION) && !site.in_function.has(Topics::MAPPING))
}

fn takes_a_remainder(site: &Site<'_, '_>) -> bool {
    site.before.starts_with('%')
        || (site.before == ":" && site.is_beside(&["isMultiple", "quotientAndRemainder"]))
        || site.is_passed_to("is_multiple_of")
}

impl Signs {
    fn shifts_by_a_page(&self, site: &Site<'_, '_>) -> bool {
        let (is_down, is_plain) = (site.before == ">>", !site.is_beside(&["&", "|", "^"]));
        let gives_a_page_number =
            is_down && is_plain && self.is_address && site.left_operand().has(Topics::ADDRESS);
        let goes_both_ways = is_plain && site.is_beside(&["<<"]) && site.is_beside(&[">>"]);
        let rounds_up = is_down && self.rounds && site.is_beside(&["+"]) && !self.is_for_io;
        matches!(site.before, "<<" | ">>" | "<<=" | ">>=")
            && (self.is_about_pages
                || gives_a_page_number
                || (goes_both_ways && (self.maps || self.is_address))
                || rounds_up)
    }

    fn masks_a_page(&self, site: &Site<'_, '_>) -> bool {
        if !site.is_operand_of(&["&", "&^"]) {
            return false;
        }
        if self.is_about_pages || self.maps {
            return true;
        }
        let is_one_token = site.tokens.len() == 1;
        let is_of_an_arena = self.near.has(Topics::ALIGN | Topics::ARENA);
        if !is_inverted_mask(site.value) && !site.before.starts_with("&^") {
            // A name that is not a page's is a field's, and so is what is packed with shifts and `|`.
            let is_named = is_one_token && site.code.is(site.tokens.start, Kind::Word);
            return !is_named
                && (is_of_an_arena || (self.is_address && !site.is_beside(&["|", "|=", "<<", ">>"])));
        }
        let mixes_bits = is_one_token
            && is_inverted_mask(site.value)
            && site.is_beside(&["^", "<<"])
            && !site.before.ends_with('^');
        let checks_a_range = site.is_beside(&["==", "!="]);
        let is_plain_rounding =
            !(self.is_for_io || mixes_bits || checks_a_range || site.in_function.has(Topics::ENCODING));
        is_of_an_arena || self.is_address || is_plain_rounding
    }

    fn scales_by_a_page(&self, site: &Site<'_, '_>) -> bool {
        let is_scaled = site.is_operand_of(&["*", "/", "+", "-"])
            || site.is_passed_to("div_ceil")
            || site.is_passed_to("step_by")
            || site.code.back(site.tokens.start, 2) == "by";
        let is_rounding = site.before == "/" && self.rounds && (self.maps || !self.is_for_io);
        is_scaled
            && !site.in_statement.has(Topics::ASSERTION)
            && (self.is_about_pages || is_rounding || (self.maps && !self.is_for_io))
    }
}
