//! Adding the hardware's record of the last branches to each sample: Intel's LBR, AMD's LbrExtV2 and BRS, and
//! Arm's BRBE. All take the same request.

use super::choice::{Chooser, Chosen};
use super::{SamplingAttr, SamplingSys};
use crate::linux::diagnosis;
use crate::linux::resolve::Lane;
use crate::sampling::{Rate, Request};
use crate::{Cause, Reason};

/// BRBE's, the deepest, in entries of 24 bytes.
pub(super) const MOST_BYTES: usize = 64 * 24;
const ASSUMED_BRANCHES_A_SECOND: u64 = 500_000_000;
/// `amd_brs_hw_config` wants a period longer than the record is deep.
const SHORTEST_BRS_PERIOD: u64 = 17;

impl<S: SamplingSys> Chooser<'_, S> {
    /// Fails unless some event records branches.
    pub(super) fn add_branches(&mut self, request: &Request, events: &mut Vec<Chosen>) -> Result<(), Reason> {
        if !request.names_events()
            && let Some(event) = self.branch_sampling(&events[0])
        {
            *events = vec![event];
            return Ok(());
        }
        let mut without = Vec::new();
        for event in events.iter_mut() {
            match event.legs.iter().map(|(lane, attr)| self.with_branches(lane, *attr)).collect() {
                Some(legs) => event.legs = legs,
                None => without.push(event.name.clone()),
            }
        }
        if without.len() == events.len() {
            return Err(self.absence(request, events).preceded_by("cannot record branches"));
        }
        for name in without {
            self.note(Reason::new(
                Cause::NotSupported,
                format!("the samples of {name} have no branch records"),
            ));
        }
        Ok(())
    }

    /// On AMD a precise event goes to IBS, which has no branch records.
    fn with_branches(&self, lane: &Lane, attr: SamplingAttr) -> Option<(Lane, SamplingAttr)> {
        let levels = (0..=attr.precision).rev().filter(|_| lane.is_core());
        let mut attrs = levels.map(|precision| SamplingAttr { precision, has_branches: true, ..attr });
        attrs.find(|attr| self.try_open(lane, attr, None).is_ok()).map(|attr| (lane.clone(), attr))
    }

    /// Zen 3 records branches only after an overflow of one event, at a fixed period.
    fn branch_sampling(&mut self, cycles: &Chosen) -> Option<Chosen> {
        const NAME: &str = "branch-brs";
        let (lane, usual) = &cycles.legs[0];
        let named = self.named(lane.pmu()?, NAME)?;
        let period = match cycles.rate {
            Rate::Period(period) => period,
            Rate::Frequency(hertz) => ASSUMED_BRANCHES_A_SECOND / hertz,
        };
        let period = period.max(SHORTEST_BRS_PERIOD);
        let mut attr = SamplingAttr { rate: Some(Rate::Period(period)), precision: 0, ..*usual };
        (attr.base.kind, attr.base.config) = (named.kind, named.config);
        let leg = self.with_branches(lane, attr)?;
        let text = format!(
            "this CPU records branches only with {NAME}, so it is sampled, every {period} taken branches"
        );
        self.note(Reason::new(Cause::Imprecise, text).with_remedy("choose the period with -c"));
        Some(Chosen::new(NAME.to_owned(), Rate::Period(period), vec![leg]))
    }

    fn absence(&self, request: &Request, events: &[Chosen]) -> Reason {
        let machine = self.machine;
        let bare_metal = "use a bare-metal machine with Intel's LBR, AMD Zen 3 or later, or Arm's BRBE";
        let is_software = events.iter().all(|event| !event.legs[0].0.is_core());
        let (text, remedy) = if machine.cpu_field("isa").is_some() {
            ("Linux has no driver for RISC-V's branch records", bare_metal)
        } else if machine.has_no_pmu() {
            return diagnosis::no_pmu(machine).with_remedy(bare_metal);
        } else if is_software && request.names_events() {
            return Reason::new(Cause::NotSupported, "only the events of the CPU's own PMU have them")
                .with_remedy("sample cycles or branches");
        } else if machine.is_virtual() == Some(true) {
            ("this virtual machine's PMU keeps no branch records", bare_metal)
        } else if machine.cpu_field("CPU implementer").is_some() {
            (
                "this CPU has no BRBE, or the kernel no driver for it",
                "use a CPU with BRBE, and Linux 6.17 or later",
            )
        } else {
            ("this CPU's PMU keeps no branch records for these events", bare_metal)
        };
        Reason::new(Cause::NoHardware, text).with_remedy(remedy)
    }
}
