//! Zen against the corpus's dumps of libpfm4. The names differ, so events are matched by code and mask.

use std::collections::{BTreeMap, BTreeSet};

use crate::Cpu;
use crate::published::{number, read_json};
use crate::tally::{Exception, Tally};

/// The user, kernel, interrupt and enable bits, which the dumps have and a config has not.
const CONTROL: u64 = 0x53_0000;
const MASK: u64 = 0xff00;

/// The kernel's table, libpfm4's, and the codes that they must share.
pub(crate) const GENERATIONS: [(&str, &str, usize); 3] = [
    ("amdzen3", "amd64_fam19h_zen3", 61),
    ("amdzen4", "amd64_fam19h_zen4", 75),
    ("amdzen5", "amd64_fam1ah_zen5", 81),
];

const AS_ON_ZEN_2: &str = "the kernel keeps a mask of Zen 2, which libpfm4 does not list for Zen 3";
const WIDER_ALL: &str = "events have the mask 0xff, with bits that libpfm4 does not name";
const FLOP_TYPE: &str = "libpfm4 adds its default for the kinds of operation, 0xf, which the kernel leaves 0";

const EXCEPTIONS: &[Exception] = &[
    ("amdzen3", "ls_locks.spec_lock_hi_spec", AS_ON_ZEN_2),
    ("amdzen3", "ls_locks.spec_lock_lo_spec", AS_ON_ZEN_2),
    ("amdzen3", "ls_locks.non_spec_lock", AS_ON_ZEN_2),
    ("amdzen3", "ls_mab_alloc.dc_prefetcher", AS_ON_ZEN_2),
    ("amdzen3", "ls_mab_alloc.stores", AS_ON_ZEN_2),
    ("amdzen3", "ls_mab_alloc.loads", AS_ON_ZEN_2),
    ("amdzen3", "l2_request_g1.group2", AS_ON_ZEN_2),
    ("amdzen3", "l2_request_g1.all_no_prefetch", "it includes group2"),
    ("amdzen3", "de_dis_dispatch_token_stalls1.int_sched_misc_token_stall", AS_ON_ZEN_2),
    ("amdzen3", "de_dis_dispatch_token_stalls2.agsq_token_stall", AS_ON_ZEN_2),
    ("amdzen5", "fp_ret_sse_avx_ops.bfloat16_flops", FLOP_TYPE),
    ("amdzen5", "fp_ret_sse_avx_ops.scalar_single_flops", FLOP_TYPE),
    ("amdzen5", "fp_ret_sse_avx_ops.packed_single_flops", FLOP_TYPE),
    ("amdzen5", "fp_ret_sse_avx_ops.scalar_double_flops", FLOP_TYPE),
    ("amdzen5", "fp_ret_sse_avx_ops.packed_double_flops", FLOP_TYPE),
    ("amdzen5", "bp_redirects.all", "the kernel gives it no mask; libpfm4 has only the masks 1 and 2"),
    (
        "amdzen5",
        "de_src_op_disp.all",
        "the kernel keeps Zen 4's bit for the loop buffer, which Zen 5 does not list",
    ),
    ("amdzen5", "ex_no_retire.load_not_complete", "libpfm4 lists this mask, 0xa2, for Zen 4 only"),
];

/// Each `EVENT:MASK`, or `EVENT` that has no masks, with its config.
pub(crate) fn dump(pmu: &str) -> Option<Vec<(String, u64)>> {
    let dump = read_json(&cyclometer_testkit::corpus(&format!("events/libpfm4-amd/{pmu}.json"))?);
    let mut configs = Vec::new();
    for event in dump["events"].as_array().unwrap() {
        let config = |entry: &serde_json::Value| number(entry["encoding"].as_str().unwrap()) & !CONTROL;
        let (name, masks) = (event["name"].as_str().unwrap(), event["umasks"].as_array().unwrap());
        configs.extend(
            masks.iter().map(|mask| (format!("{name}:{}", mask["name"].as_str().unwrap()), config(mask))),
        );
        configs.extend(masks.is_empty().then(|| (name.to_owned(), config(event))));
    }
    Some(configs)
}

/// How a mask of the kernel's relates to libpfm4's masks for the same code.
fn rule(mask: u64, theirs: &BTreeSet<u64>) -> Option<&'static str> {
    let within = theirs.iter().filter(|part| *part & !mask == 0).fold(0, |all, part| all | part);
    match mask {
        _ if theirs.contains(&mask) => Some("events equal"),
        0 => None,
        _ if within == mask => Some("events are a union of libpfm4's masks"),
        MASK => Some(WIDER_ALL),
        _ => None,
    }
}

#[test]
fn zen_agrees_with_libpfm4_by_code_and_mask() {
    let mut tally = Tally::new(EXCEPTIONS);
    for (table, pmu, fewest_codes) in GENERATIONS {
        let (Some(cpu), Some(dump)) = (Cpu::with_table(table), dump(pmu)) else { return };
        let mut theirs: BTreeMap<u64, BTreeSet<u64>> = BTreeMap::new();
        for (_, config) in dump {
            theirs.entry(config & !MASK).or_default().insert(config & MASK);
        }
        let (mut shared, mut agreeing) = (BTreeSet::new(), BTreeSet::new());
        for entry in cpu.core_events() {
            let (config, config1) = cpu.encode(entry.name());
            assert_eq!(config1, 0);
            let Some(masks) = theirs.get(&(config & !MASK)) else {
                tally.count(table, "events have a code that libpfm4 lacks");
                continue;
            };
            shared.insert(config & !MASK);
            match rule(config & MASK, masks) {
                Some(outcome) => {
                    tally.count(table, outcome);
                    agreeing.extend((outcome != WIDER_ALL).then_some(config & !MASK));
                }
                None => {
                    tally.differs(table, entry.name(), format!("{config:#x}, beside the masks {masks:x?}"))
                }
            }
        }
        println!(
            "Zen: {table}: {} codes shared, {} of them with a mask that agrees",
            shared.len(),
            agreeing.len()
        );
        assert!(agreeing.len() >= fewest_codes, "{table}");
    }
    tally.settle("Zen");
}
