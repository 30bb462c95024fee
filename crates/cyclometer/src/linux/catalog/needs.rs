//! What an event needs of its PMU: a counter out of some set, and perhaps more.

use std::sync::Arc;

use super::chips::{self, ARM_CYCLE_COUNTER, FIRST_FIXED, Vendor};
use crate::catalog::Bank;
use crate::event::{Portable, raw_digits};
use crate::linux::attr::PmuType;
use crate::linux::definition::Definition;
use crate::linux::pmu::Pmu;
use crate::linux::{Attr, Files, placement};
use crate::table::{self, Model, Placement, Table};

/// RISC-V's `hpmcounter3`.
const FIRST_HPM: u32 = 3;

/// One PMU with all that is known of its counters.
pub(super) struct Rules {
    pub(super) bank: Bank,
    pmu: Arc<Pmu>,
    model: Model,
    table: Option<Arc<Table>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Need {
    /// Empty for an event that takes no counter.
    pub(super) counters: Vec<u32>,
    /// The table gives it a fixed counter, so it has the first claim to that.
    pub(super) is_fixed_by_table: bool,
    pub(super) extra: Option<Extra>,
    pub(super) is_alone: bool,
    pub(super) is_paired: bool,
    pub(super) follows_slots: bool,
}

/// A second register, which events share if they give it the same value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extra {
    /// Tells the kinds of register apart.
    pub(super) kind: u8,
    pub(super) count: u32,
    pub(super) value: u64,
}

impl Extra {
    fn offcore(value: u64) -> Self {
        Self { kind: 0xb7, count: 2, value }
    }
}

impl Need {
    pub(super) fn constraints(&self) -> Vec<&'static str> {
        let extra = match self.extra {
            Some(Extra { count: 2, .. }) => "needs one of the two offcore registers",
            _ => "needs a register of which there is one",
        };
        let all = [
            (self.is_alone, "no other event can use a general counter meanwhile"),
            (self.extra.is_some() && !self.is_alone, extra),
            (self.is_paired, "takes the next counter too"),
            (self.follows_slots, "is read from the metrics register, in a group that slots leads"),
        ];
        all.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect()
    }
}

impl Rules {
    pub(super) fn new(pmu: &Arc<Pmu>, model: Model, table: Option<Arc<Table>>) -> Self {
        let unit = if pmu.is_core() {
            let cores = chips::cores(&model, table.as_deref());
            // A hypervisor shows a hybrid CPU's PMU as `cpu`, with no more than its small cores have.
            cores.iter().find(|unit| unit.name == pmu.name).or(cores.last()).cloned()
        } else {
            chips::device(&model, Pmu::family(&pmu.name))
        };
        let unit = unit.unwrap_or_default();
        let mut listed = 0;
        for event in table.iter().flat_map(|table| table.events()).filter(|event| pmu.counts(event)) {
            if let Placement::General(mask) = event.placement {
                listed |= mask as u16;
            }
        }
        let first = if Vendor::of(&model) == Vendor::RiscV { FIRST_HPM } else { 0 };
        let count = unit.general.max(u16::BITS - listed.leading_zeros());
        let bank = Bank {
            pmu: Pmu::family(&pmu.name).to_owned(),
            general: (first..first + count).collect(),
            fixed: unit.fixed.to_vec(),
            is_assumed: unit.is_assumed && listed == 0,
        };
        Self { bank, pmu: Arc::clone(pmu), model, table }
    }

    /// For an event that goes by the name `native` in the table, or by a raw code there.
    pub(super) fn need(&self, sys: &impl Files, attr: &Attr, native: Option<&str>) -> Need {
        let Some(table) = &self.table else { return self.need_as_listed(sys, attr, None) };
        let named = native.and_then(|name| table.events_named(name).find(|event| self.pmu.counts(event)));
        // Only Intel's tables limit the counters, and by the code and the unit mask.
        let by_code = || {
            let raw = native.and_then(raw_digits).and_then(|digits| u64::from_str_radix(digits, 16).ok());
            let code = raw.or((!attr.is_generic()).then_some(attr.config[0]))?;
            let is_alike = |event: &table::Event<'_>| {
                let own =
                    Definition::listed(*event).ok().and_then(|own| own.encode(sys, &self.pmu, "", &[]).ok());
                own.is_some_and(|own| {
                    own.config[0] as u16 == code as u16 && (own.config[1] == 0) == (attr.config[1] == 0)
                })
            };
            let limited = |event: &table::Event<'_>| matches!(event.placement, Placement::General(_));
            let has_no_fixed = self.fixed_counter(attr).is_none();
            table
                .events()
                .filter(|event| has_no_fixed && self.pmu.counts(event) && limited(event))
                .find(is_alike)
        };
        // A generic event may use a fixed counter, though the name that it maps to is for the others.
        let listed =
            named.or_else(by_code).filter(|_| !attr.is_generic() || self.fixed_counter(attr).is_none());
        self.need_as_listed(sys, attr, listed.as_ref())
    }

    pub(super) fn need_as_listed(
        &self,
        sys: &impl Files,
        attr: &Attr,
        listed: Option<&table::Event<'_>>,
    ) -> Need {
        let (vendor, [config, config1, ..]) = (Vendor::of(&self.model), attr.config);
        let mut need = Need { counters: self.bank.general.clone(), ..Need::default() };
        let placement = listed.map_or(Placement::Any, |event| event.placement);
        let fixed = self.fixed_counter(attr);
        match placement {
            Placement::General(mask) => {
                need.counters.extend(fixed);
                need.counters.retain(|counter| mask >> counter & 1 == 1);
            }
            _ => need.counters.extend(fixed),
        }
        need.is_fixed_by_table = matches!(placement, Placement::Fixed(_));
        let code = if attr.is_generic() { None } else { Some(config as u8) };
        match (vendor, self.pmu.is_core()) {
            (Vendor::Intel, true) if placement::is_metric_of(sys, &self.pmu, attr) => {
                return Need { follows_slots: true, ..Need::default() };
            }
            (Vendor::Intel, true) => {
                // The code 0 stands for a fixed counter, and means nothing to a general one.
                if fixed.is_some() && (code == Some(0) || attr.meaning() == Some(Portable::ReferenceCycles)) {
                    need.counters = fixed.into_iter().collect();
                }
                need.is_alone = listed.is_some_and(|event| event.is_taken_alone);
                need.extra = match code {
                    // The kernel counts the last-level cache and the nodes by offcore responses.
                    None if attr.kind == PmuType::CACHE && matches!(config as u8, 2 | 6) => {
                        Some(Extra::offcore(!u64::from(config as u32)))
                    }
                    _ if config1 == 0 => None,
                    Some(0x2a | 0x2b | 0xb7 | 0xbb) => Some(Extra::offcore(config1)),
                    code => code.map(|kind| Extra { kind, count: 1, value: config1 }),
                };
            }
            // A fixed or free-running counter.
            (Vendor::Intel, false) if code == Some(0xff) => need.counters.clear(),
            // `amd_is_pair_event_code`: Zen's FLOPs can rise by more in a cycle than one counter can take.
            (Vendor::Amd, true) if code == Some(3) && config >> 32 == 0 && self.bank.general.len() == 6 => {
                need.is_paired = true;
                need.counters.retain(|counter| counter % 2 == 0);
            }
            // The firmware counts these itself.
            (Vendor::RiscV, _) if config >> 62 == 2 => need.counters.clear(),
            _ => {}
        }
        need
    }

    fn fixed_counter(&self, attr: &Attr) -> Option<u32> {
        use Portable::{Cycles, Instructions, ReferenceCycles};
        let raw = (!attr.is_generic()).then_some(attr.config[0]);
        let counter = match (Vendor::of(&self.model), attr.meaning(), raw) {
            (Vendor::Intel, Some(Instructions), _) | (Vendor::Intel, _, Some(0xc0)) => FIRST_FIXED,
            (Vendor::Intel, Some(Cycles), _) | (Vendor::Intel, _, Some(0x3c | 0x20_003c)) => FIRST_FIXED + 1,
            (Vendor::Intel, Some(ReferenceCycles), _) => FIRST_FIXED + 2,
            (Vendor::Intel, _, Some(code @ 0x100..=0x700)) if code as u8 == 0 => {
                FIRST_FIXED + (code >> 8) as u32 - 1
            }
            (Vendor::Arm, Some(Cycles), _) | (Vendor::Arm, _, Some(0x11)) => ARM_CYCLE_COUNTER,
            (Vendor::RiscV, Some(Cycles), _) => 0,
            (Vendor::RiscV, Some(Instructions), _) => 2,
            _ => return None,
        };
        self.bank.fixed.contains(&counter).then_some(counter)
    }
}
