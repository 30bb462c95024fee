//! Events that libpfm4 4.13 encodes as some other event. Each is replaced by Intel's own encoding.

use super::Encoding;

/// The event code and the unit mask.
const SELECTOR: u64 = 0xffff;
const FROM_ICE_LAKE: &[&str] = &["icl", "icx", "spr"];

struct Erratum {
    tables: &'static [&'static str],
    event: &'static str,
    mask: &'static str,
    wrong: u64,
    /// The selector, and the second register.
    right: (u64, u64),
}

const fn erratum(
    tables: &'static [&'static str],
    (event, mask): (&'static str, &'static str),
    wrong: u64,
    right: (u64, u64),
) -> Erratum {
    Erratum { tables, event, mask, wrong, right }
}

const ERRATA: [Erratum; 10] = [
    erratum(FROM_ICE_LAKE, ("MEM_LOAD_MISC_RETIRED", "UC"), 0x4c4, (0x4d4, 0)),
    erratum(FROM_ICE_LAKE, ("TOPDOWN", "BACKEND_BOUND_SLOTS"), 0x200, (0x2a4, 0)),
    erratum(&["spr"], ("TOPDOWN", "BAD_SPEC_SLOTS"), 0x400, (0x4a4, 0)),
    erratum(&["spr"], ("TOPDOWN", "BR_MISPREDICT_SLOTS"), 0x800, (0x8a4, 0)),
    erratum(&["spr"], ("TOPDOWN", "MEMORY_BOUND_SLOTS"), 0x1000, (0x10a4, 0)),
    erratum(&["spr"], ("CPU_CLK_UNHALTED", "THREAD"), 0x200, (0x3c, 0)),
    erratum(&["spr"], ("INST_RETIRED", "ANY"), 0x1c0, (0xc0, 0)),
    erratum(&["spr"], ("MEM_TRANS_RETIRED", "STORE_SAMPLE"), 0x3cd, (0x2cd, 0)),
    erratum(&["spr"], ("INT_MISC", "UNKNOWN_BRANCH_CYCLES"), 0x7ad, (0x40ad, 7)),
    erratum(&["spr"], ("UOPS_RETIRED", "MS"), 0x8c2, (0x4c2, 8)),
];

/// `full_name` is the library's `table::EVENT:MASK:attribute=value…`, which names a default mask too.
/// A release that has the event right is left alone.
pub(super) fn corrected(full_name: &str, encoding: Encoding) -> Encoding {
    let parts: Vec<&str> = full_name.split(':').collect();
    let [table, "", event, rest @ ..] = &parts[..] else { return encoding };
    let applies = |erratum: &&Erratum| {
        erratum.tables.contains(table)
            && erratum.event == *event
            && rest.contains(&erratum.mask)
            && erratum.wrong == encoding.config & SELECTOR
    };
    match ERRATA.iter().find(applies) {
        Some(&Erratum { right: (selector, config1), .. }) => {
            Encoding { config: encoding.config & !SELECTOR | selector, config1, ..encoding }
        }
        None => encoding,
    }
}
