//! Top-down level 1 for each family of cores, as the vendors' own tables define it.
//!
//! A family is a list of `NAME=FORMULA`. A formula that is one raw event gives it the vendor's name,
//! and names that start with `_` are steps that users do not see.

use crate::table::Model;

/// Every share that a family may have, with what it stands for and what a sentence says of it. All
/// but the stall rates divide the pipeline's slots between them.
#[rustfmt::skip]
pub(super) static SHARES: [[&str; 3]; 7] = [
    ["retiring", "the amount of work", "slots retire useful operations"],
    ["bad-speculation", "bad speculation", "slots are lost to work that is thrown away, as after a mispredicted branch"],
    ["frontend-bound", "the front end", "slots wait for instructions to be fetched and decoded"],
    ["backend-bound", "the back end", "slots wait for data or for an execution unit"],
    ["smt-contention", "the core's other thread", "slots go to that thread"],
    ["frontend-stall-rate", "the front end", "cycles wait for instructions to be fetched and decoded"],
    ["backend-stall-rate", "the back end", "cycles wait for data or for an execution unit"],
];

/// How many of [`SHARES`] every level 1 has, and where the stall rates start.
pub(super) const USUAL_SHARES: usize = 4;
pub(super) const FIRST_STALL_RATE: usize = 5;

/// Its definitions, in pieces. The first of a name wins.
pub(super) type Family = &'static [&'static str];

/// Counting both threads of a core takes privilege. Without it, a thread's own recovery cycles stand in.
const SKYLAKE: Family = &["\
    retiring=uops_retired.retire_slots / _slots;\
    bad-speculation=(uops_issued.any - uops_retired.retire_slots + 4 * _recovery) / _slots;\
    frontend-bound=idq_uops_not_delivered.core / _slots;\
    backend-bound=1 - (idq_uops_not_delivered.core + uops_issued.any + 4 * _recovery) / _slots;\
    _slots=4 * cycles if #smt_on < 1 else 2 * cpu_clk_unhalted.thread_any if #core_wide \
        else 2 * cycles * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk);\
    _recovery=int_misc.recovery_cycles_any / 2 if #smt_on & #any_thread else int_misc.recovery_cycles;\
    uops_retired.retire_slots=r2c2;uops_issued.any=r10e;idq_uops_not_delivered.core=r19c;\
    int_misc.recovery_cycles=r10d;int_misc.recovery_cycles_any=r20010d;cpu_clk_unhalted.thread_any=r20003c;\
    cpu_clk_unhalted.one_thread_active=r23c;cpu_clk_unhalted.ref_xclk=r13c"];

/// These events go by their names in sysfs, which has them only where they work: under a hypervisor
/// that hides the metrics register, their raw codes would open and count nothing.
const SLOT_METRICS: &str = "\
    retiring=topdown\\-retiring / _all;bad-speculation=topdown\\-bad\\-spec / _all;\
    frontend-bound=topdown\\-fe\\-bound / _all;backend-bound=topdown\\-be\\-bound / _all;\
    _all=topdown\\-retiring + topdown\\-bad\\-spec + topdown\\-fe\\-bound + topdown\\-be\\-bound";
const DROPPED_UOPS: &str = "\
    frontend-bound=topdown\\-fe\\-bound / _all - int_misc.uop_dropping / slots;\
    bad-speculation=max(1 - (retiring + frontend-bound + backend-bound), 0);int_misc.uop_dropping=r10ad";
const ICE_LAKE: Family = &[
    "backend-bound=topdown\\-be\\-bound / _all + 5 * int_misc.clears_count / slots;\
     int_misc.clears_count=r104010d;int_misc.uop_dropping=r100d",
    DROPPED_UOPS,
    SLOT_METRICS,
];
const GOLDEN_COVE: Family = &[DROPPED_UOPS, SLOT_METRICS];
const LION_COVE: Family = &[SLOT_METRICS];

const ATOM: &str = "\
    retiring=topdown_retiring.all / _slots;bad-speculation=topdown_bad_speculation.all / _slots;\
    frontend-bound=topdown_fe_bound.all / _slots;backend-bound=topdown_be_bound.all / _slots;\
    topdown_retiring.all=rc2;topdown_bad_speculation.all=r73;topdown_fe_bound.all=r71;topdown_be_bound.all=r74";
const TREMONT: Family = &["_slots=4 * cycles;topdown_bad_speculation.all=r673", ATOM];
const GRACEMONT: Family =
    &["_slots=5 * cycles;bad-speculation=1 - (retiring + frontend-bound + backend-bound)", ATOM];
const CRESTMONT: Family = &["_slots=6 * cycles;topdown_retiring.all=r72", ATOM];
const SKYMONT: Family = &[
    "_slots=8 * cycles;topdown_retiring.all=r2c2;topdown_fe_bound.all=r19c;topdown_be_bound.all=r2a4",
    ATOM,
];

const ZEN: &str = "\
    retiring=ex_ret_ops / _slots;bad-speculation=(de_src_op_disp.all - ex_ret_ops) / _slots;\
    frontend-bound=de_no_dispatch_per_slot.no_ops_from_frontend / _slots;\
    backend-bound=de_no_dispatch_per_slot.backend_stalls / _slots;\
    smt-contention=de_no_dispatch_per_slot.smt_contention / _slots;\
    ex_ret_ops=rc1;de_src_op_disp.all=r7aa;de_no_dispatch_per_slot.no_ops_from_frontend=r1000001a0;\
    de_no_dispatch_per_slot.backend_stalls=r100001ea0;de_no_dispatch_per_slot.smt_contention=r1000060a0";

/// `_front` and `_back` are the cycles of recovery that each end's stalls include.
const ARM: &str = "\
    retiring=op_retired / op_spec * _issued;\
    bad-speculation=(1 - op_retired / op_spec) * _issued + (_front + _back) / cycles;\
    frontend-bound=(stall_slot_frontend - _excess) / _slots - _front / cycles;\
    backend-bound=stall_slot_backend / _slots - _back / cycles;\
    _issued=1 - (stall_slot - _excess) / _slots;_slots=#slots * cycles;_front=0;_back=0;_excess=0;\
    op_retired=r3a;op_spec=r3b;stall_slot_backend=r3d;stall_slot_frontend=r3e;stall_slot=r3f;\
    br_mis_pred=r10;stall_frontend_flush=r8162";
const MISPREDICTED: &str = "_front=br_mis_pred;_back=3 * br_mis_pred";
/// Before r0p3 it counts one stalled slot too many in every cycle.
const NEOVERSE_N2: Family =
    &["_slots=5 * cycles;_excess=0 if strcmp_cpuid_str(0x410fd493) else cycles", MISPREDICTED, ARM];
const NEOVERSE_N1: Family = &["\
    frontend-stall-rate=stall_frontend / cycles;backend-stall-rate=stall_backend / cycles;\
    stall_frontend=r23;stall_backend=r24"];

/// The architecture's formulas, for any core that tells its width.
pub(super) const ANY_ARM: Family = &[ARM];

const APPLE_STALLS: &str = "frontend-stall-rate=MAP_DISPATCH_BUBBLE / CORE_ACTIVE_CYCLE;backend-stall-rate=MAP_STALL / CORE_ACTIVE_CYCLE";
/// On macOS, where the chip's own table has the codes.
pub(super) const APPLE: Family = &[APPLE_STALLS];
const M1_AND_M2: Family = &[APPLE_STALLS, "map_dispatch_bubble=rd6;map_stall=r76;core_active_cycle=cycles"];

/// Intel's models (the family times 256 is added for those past family 6), and the families of
/// their big and small cores. A chip with one type of core has it first.
#[rustfmt::skip]
static INTEL: [(&[u16], Family, Family); 11] = [
    (&[0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6, 0x55], SKYLAKE, &[]),
    (&[0x7d, 0x7e, 0x6a, 0x6c, 0x8c, 0x8d, 0xa7], ICE_LAKE, &[]),
    (&[0x8f, 0xcf, 0xad, 0xae], GOLDEN_COVE, &[]),
    (&[0x97, 0x9a, 0xb7, 0xba, 0xbf], GOLDEN_COVE, GRACEMONT),
    (&[0xaa, 0xac, 0xb5], GOLDEN_COVE, CRESTMONT),
    (&[0xbd, 0xc5, 0xc6, 0xcc, 0xd5, 0xe5], LION_COVE, SKYMONT),
    (&[0x1201, 0x1203], LION_COVE, &[]),
    (&[0x86, 0x96, 0x9c], TREMONT, &[]),
    (&[0xbe], GRACEMONT, &[]),
    (&[0xaf, 0xb6], CRESTMONT, &[]),
    (&[0xdd], SKYMONT, &[]),
];

/// The family of the cores that `pmu` counts. It is empty for a model that is not known by name.
pub(super) fn family_of(model: &Model, pmu: &str) -> Family {
    match *model {
        Model::X86 { ref vendor, family, model, .. } => match (vendor.as_str(), family) {
            ("GenuineIntel", 6 | 18) => {
                let key = if family == 6 { model } else { family << 8 | model } as u16;
                match (INTEL.iter().find(|row| row.0.contains(&key)), pmu) {
                    (Some(_), "cpu_lowpower") if key == 0xc5 => CRESTMONT,
                    (Some(row), "cpu" | "cpu_core") => row.1,
                    (Some(row), "cpu_atom") => row.2,
                    _ => &[],
                }
            }
            ("AuthenticAMD", 25) if !matches!(model >> 4, 0 | 2 | 4 | 5) => &["_slots=6 * cycles", ZEN],
            ("AuthenticAMD", 26) => &["_slots=8 * cycles", ZEN],
            _ => &[],
        },
        // By implementer and part.
        Model::Arm { midr } => match (midr >> 24, midr >> 4 & 0xfff) {
            (0x41, 0xd0c) => NEOVERSE_N1,
            (0x41, 0xd49) => NEOVERSE_N2,
            (0x41, 0xd8e) => &["_slots=5 * cycles;_front=stall_frontend_flush", ARM],
            (0x41, 0xd40) => &["_slots=8 * cycles;_front=4 * br_mis_pred", ARM],
            (0x41, 0xd4f) => &["_slots=8 * cycles", MISPREDICTED, ARM],
            (0x41, 0xd84) => &["_slots=10 * cycles;_front=stall_frontend_flush", ARM],
            (0x61, 0x22..=0x29 | 0x32..=0x39) => M1_AND_M2,
            _ => &[],
        },
        Model::RiscV { .. } => &[],
    }
}

/// The name as the family spells it, and its formula.
#[inline(never)]
pub(super) fn definition(family: Family, name: &str) -> Option<(&'static str, &'static str)> {
    for piece in family {
        for definition in piece.split(';') {
            match definition.split_once('=') {
                Some(found) if found.0.eq_ignore_ascii_case(name) => return Some(found),
                _ => {}
            }
        }
    }
    None
}
