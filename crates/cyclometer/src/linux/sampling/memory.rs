//! The events that sample memory accesses: those of the CPU's engine, or else page faults.
//!
//! None of the engines' events can be counted as it is sampled, so each is tried in its final form.

use std::sync::Arc;

use super::attr::sample;
use super::choice::{self, Chooser, Chosen};
use super::{SamplingAttr, SamplingSys};
use crate::event::{Modifiers, Portable};
use crate::linux::definition::Definition;
use crate::linux::diagnosis::{self, Privilege};
use crate::linux::machine::{Machine, ONLINE_NODES};
use crate::linux::pmu::Pmu;
use crate::linux::resolve::Lane;
use crate::linux::{Attr, Errno, Files};
use crate::sampling::{Engine, Memory, Operations, Rate, Stacks};
use crate::{Cause, CpuSet, Reason};

/// perf's, for IBS and PEBS.
const USUAL_RATE: Rate = Rate::Frequency(4000);
const USUAL_PEBS_LATENCY: u16 = 30;
/// The least threshold that Intel's manual allows.
const LEAST_PEBS_LATENCY: u16 = 3;
/// Level 3 needs the first counter, which the load-latency event may not use from Sapphire Rapids on.
const PEBS_PRECISION: u8 = 2;
/// `perf_ibs_op.min_period`
const SHORTEST_IBS_PERIOD: u64 = 0x90;
const IBS_LATENCY_STEP: u16 = 128;
const LARGEST_IBS_LATENCY: u16 = 2048;
/// In operations of any kind, which gives a busy core some ten thousand accesses a second.
const USUAL_SPE_PERIOD: u64 = 1 << 16;
/// `PMSIRR_EL1.INTERVAL` is bits 8 to 31. The driver rounds without a word.
const SPE_PERIODS: u64 = 0xffff_ff00;
const ASSUMED_ACCESSES_A_SECOND: u64 = 1_000_000_000;

fn title(engine: Engine) -> &'static str {
    match engine {
        Engine::Ibs => "AMD IBS",
        Engine::Pebs => "Intel PEBS",
        _ => "Arm SPE",
    }
}

/// The PMUs that offer a hardware engine.
fn pmus_of(machine: &Machine<'_, impl Files>, engine: Engine) -> Vec<Arc<Pmu>> {
    let is_precise = |pmu: &Arc<Pmu>| {
        pmu.read(machine.sys, "events/mem-loads").is_some()
            && pmu.read(machine.sys, "caps/max_precise").is_none_or(|level| level != "0")
    };
    match engine {
        Engine::Ibs => machine.pmus(|name| name == "ibs_op"),
        Engine::Spe => machine.pmus(|name| Pmu::family(name) == "arm_spe"),
        _ => machine.cores().iter().filter(|pmu| is_precise(pmu)).cloned().collect(),
    }
}

fn absence(machine: &Machine<'_, impl Files>, wanted: Option<Engine>) -> Reason {
    let bare_metal = "use a bare-metal machine that has AMD IBS, Intel PEBS or Arm SPE";
    let lack = wanted
        .map_or("none of AMD IBS, Intel PEBS and Arm SPE".to_owned(), |one| format!("no {}", title(one)));
    let (text, remedy) = if machine.cpu_field("isa").is_some() {
        ("RISC-V has no sampling of data addresses".to_owned(), bare_metal)
    } else if machine.is_virtual() == Some(true) {
        (format!("this virtual machine has {lack}"), bare_metal)
    } else if machine.cpu_field("CPU implementer").is_some() && wanted.is_none_or(|one| one == Engine::Spe) {
        (
            format!("the kernel shows {lack}"),
            "if the CPU has SPE, boot with kpti=off, and: sudo modprobe arm_spe_pmu",
        )
    } else {
        (format!("the kernel shows {lack}"), bare_metal)
    };
    Reason::new(Cause::NoHardware, text).with_remedy(remedy)
}

pub(super) fn has_several_nodes(machine: &Machine<'_, impl Files>) -> bool {
    machine
        .text(ONLINE_NODES)
        .and_then(|list| list.parse::<CpuSet>().ok())
        .is_some_and(|nodes| nodes.len() > 1)
}

impl<S: SamplingSys> Chooser<'_, S> {
    /// Gives at least one event.
    pub(super) fn choose_memory(&mut self, memory: &Memory) -> Result<(Engine, Vec<Chosen>), Reason> {
        let (engine, events) = match memory.engine {
            Some(Engine::PageFaults) => (Engine::PageFaults, self.page_faults(memory)?),
            Some(Engine::Watchpoints) => {
                return Err(Reason::new(Cause::NotSupported, "there is nothing to watch"));
            }
            Some(_) => self.hardware(memory)?,
            None => self.hardware(memory).or_else(|reason| {
                let faults = self.page_faults(memory)?;
                let consequence = "page faults are sampled in place of memory accesses, so the samples show \
                                   who first touches each page, and no cache level or latency";
                self.notes.insert(0, reason.preceded_by(consequence));
                Ok::<_, Reason>((Engine::PageFaults, faults))
            })?,
        };
        self.note_user_mode(&events);
        Ok((engine, events))
    }

    pub(super) fn hardware(&mut self, memory: &Memory) -> Result<(Engine, Vec<Chosen>), Reason> {
        // AMD's core PMU claims no precision at all, so IBS is looked for first.
        let engines = [Engine::Ibs, Engine::Spe, Engine::Pebs].into_iter();
        let (engine, pmus) = engines
            .filter(|engine| memory.engine.is_none_or(|wanted| wanted == *engine))
            .map(|engine| (engine, pmus_of(self.machine, engine)))
            .find(|(_, pmus)| !pmus.is_empty())
            .ok_or_else(|| absence(self.machine, memory.engine))?;
        let notes = self.notes.len();
        let events = match engine {
            Engine::Ibs => self.ibs(&pmus[0], memory).map(|event| vec![event]),
            Engine::Spe => self.spe(&pmus, memory).map(|event| vec![event]),
            _ => self.pebs(&pmus, memory),
        };
        let events = events.map_err(|reason| {
            self.notes.truncate(notes);
            reason.preceded_by(&format!("cannot use {}", title(engine)))
        })?;
        events.iter().for_each(|event| self.note_blind_cpus(event));
        Ok((engine, events))
    }

    /// The fields that tell of an access, less those that this kernel lacks or this user may not have.
    pub(super) fn access_fields(&self, is_measured: bool) -> u64 {
        let sys = self.machine.sys;
        let is_taken = |access: &u64| {
            let attr = SamplingAttr { access: *access, ..SamplingAttr::dummy() };
            sys.open_sampling(&attr, Some(sys.own_thread()), self.machine.first_cpu()).is_ok()
        };
        let weight = || Some(sample::WEIGHT_STRUCT).filter(is_taken).unwrap_or(sample::WEIGHT);
        // It gives the node of a page that is gone by the time that its sample is read.
        let physical = has_several_nodes(self.machine).then_some(sample::PHYS_ADDR);
        let optional: u64 = physical.into_iter().chain([sample::DATA_PAGE_SIZE]).filter(is_taken).sum();
        sample::ADDR | optional | if is_measured { sample::DATA_SRC | weight() } else { 0 }
    }

    /// `page-faults` itself fires before the page exists. Its minor and major parts fire after.
    fn page_faults(&mut self, memory: &Memory) -> Result<Vec<Chosen>, Reason> {
        self.access = self.access_fields(false);
        let rate = memory.rate.unwrap_or(Rate::Period(1));
        let mut part = |event| self.settle_portable(event, Modifiers::default(), rate);
        let (mut faults, major) = (part(Portable::MinorFaults)?, part(Portable::MajorFaults)?);
        faults.legs.extend(major.legs);
        faults.name = Portable::PageFaults.name().to_owned();
        if memory.operations != Operations::All || memory.least_latency.is_some() {
            let text = "page faults cannot be chosen by latency, nor as loads or stores, so all are sampled";
            self.note(Reason::new(Cause::NotSupported, text));
        }
        Ok(vec![faults])
    }

    fn ibs(&mut self, pmu: &Arc<Pmu>, memory: &Memory) -> Result<Chosen, Reason> {
        let mut base = Attr::new(pmu.kind, 0);
        // Counting cycles would favour the operations that follow a stall.
        self.set(pmu, &mut base, "cnt_ctl", 1);
        let mut name = "ibs_op".to_owned();
        if let Some(wanted) = memory.least_latency {
            let latency = wanted.clamp(1, LARGEST_IBS_LATENCY).next_multiple_of(IBS_LATENCY_STEP);
            if self.set(pmu, &mut base, "ldlat", latency.into()) {
                name = format!("ibs_op/ldlat={latency}/");
                self.note_threshold(latency);
            } else {
                let text =
                    "loads of any latency are sampled: IBS has a threshold from Zen 5 and Linux 6.15 on";
                self.note(Reason::new(Cause::NotSupported, text));
            }
        }
        let rate = match memory.rate.unwrap_or(USUAL_RATE) {
            Rate::Period(period) => self.rounded(period, (period & !0xf).max(SHORTEST_IBS_PERIOD)),
            frequency => self.limited(frequency),
        };
        let wide = self.attr(base, rate, self.access_fields(true));
        // The hardware cannot tell the modes apart, and the driver only if it is asked to.
        let mut narrow = wide;
        narrow.base.exclude.kernel = true;
        let can_filter = self.set(pmu, &mut narrow.base, "swfilt", 1);
        let lane = Lane::of(pmu);
        let attr = match self.try_open(&lane, &wide, None) {
            Ok(()) => wide,
            Err(errno) if errno.is_denial() && can_filter => self.opened(&lane, narrow)?,
            Err(errno) if errno.is_denial() => {
                let reason = self.refusal(&lane, &wide, errno);
                return Err(reason.preceded_by("before Linux 6.14 it cannot leave out the kernel"));
            }
            Err(Errno::EINVAL) if !self.is_cpu_wide => {
                let text = "this kernel samples it only on whole CPUs, as those before Linux 6.2 do";
                return Err(Reason::new(Cause::NotSupported, text).with_remedy("add -a, as root"));
            }
            Err(errno) => return Err(self.refusal(&lane, &wide, errno)),
        };
        Ok(Chosen::new(name, rate, vec![(lane, attr)]))
    }

    fn pebs(&mut self, pmus: &[Arc<Pmu>], memory: &Memory) -> Result<Vec<Chosen>, Reason> {
        let (rate, access) = (self.limited(memory.rate.unwrap_or(USUAL_RATE)), self.access_fields(true));
        let latency = memory.least_latency.unwrap_or(USUAL_PEBS_LATENCY).max(LEAST_PEBS_LATENCY);
        let mut events = Vec::new();
        if memory.operations != Operations::Stores {
            let mut loads = Chosen::new(format!("mem-loads/ldlat={latency}/"), rate, Vec::new());
            for pmu in pmus {
                let Some(mut base) = self.named(pmu, "mem-loads") else { continue };
                self.set(pmu, &mut base, "ldlat", latency.into());
                let leader = self.named(pmu, "mem-loads-aux");
                self.add_precise_leg(&mut loads, pmu, self.attr(base, rate, access), leader)?;
            }
            self.note_threshold(latency);
            events.push(loads);
        }
        if memory.operations != Operations::Loads {
            let mut stores = Chosen::new("mem-stores".to_owned(), rate, Vec::new());
            for pmu in pmus {
                let Some(base) = self.named(pmu, "mem-stores") else { continue };
                self.add_precise_leg(&mut stores, pmu, self.attr(base, rate, access), None)?;
            }
            if stores.legs.is_empty() {
                self.note(Reason::new(Cause::NotSupported, "stores are not sampled: these cores cannot"));
            }
            events.push(stores);
        }
        events.retain(|event| !event.legs.is_empty());
        if events.is_empty() { Err(self.lacking()) } else { Ok(events) }
    }

    fn add_precise_leg(
        &self,
        event: &mut Chosen,
        pmu: &Arc<Pmu>,
        attr: SamplingAttr,
        leader: Option<Attr>,
    ) -> Result<(), Reason> {
        let lane = Lane::of(pmu);
        if self.first_cpu_of(&lane).is_none() {
            return Ok(());
        }
        let levels = (1..=PEBS_PRECISION).rev();
        let mut refusal = None;
        for (is_narrow, precision) in
            [false, true].into_iter().flat_map(|narrow| levels.clone().map(move |level| (narrow, level)))
        {
            let in_modes = |base: Attr| if is_narrow { base.user_only() } else { base };
            let attr = SamplingAttr { base: in_modes(attr.base), precision, ..attr };
            let leader = leader.map(|leader| SamplingAttr::new(in_modes(leader)));
            match self.try_open(&lane, &attr, leader.as_ref()) {
                Ok(()) => {
                    event.leaders.extend(leader.map(|leader| (lane.clone(), leader)));
                    event.legs.push((lane, attr));
                    return Ok(());
                }
                Err(errno) => refusal = Some((attr, errno)),
            }
        }
        Err(refusal.map_or_else(|| self.lacking(), |(attr, errno)| self.refusal(&lane, &attr, errno)))
    }

    fn spe(&mut self, pmus: &[Arc<Pmu>], memory: &Memory) -> Result<Chosen, Reason> {
        let interval = |pmu: &Arc<Pmu>| pmu.read(self.machine.sys, "caps/min_interval")?.parse().ok();
        let shortest: u64 = pmus.iter().filter_map(interval).max().unwrap_or(0).max(256);
        let nearest = |period: u64| (period.min(SPE_PERIODS) & SPE_PERIODS).max(shortest);
        let rate = match memory.rate {
            None => Rate::Period(nearest(USUAL_SPE_PERIOD)),
            Some(Rate::Period(period)) => self.rounded(period, nearest(period)),
            Some(Rate::Frequency(hertz)) => {
                let period = nearest(ASSUMED_ACCESSES_A_SECOND / hertz.max(1));
                let text = format!("SPE cannot keep to a frequency, so it samples every {period} operations");
                self.note(Reason::new(Cause::Imprecise, text).with_remedy("choose the period with -c"));
                Rate::Period(period)
            }
        };
        let has_physical = self.access_fields(false) & sample::PHYS_ADDR != 0;
        let mut legs = Vec::new();
        for pmu in pmus.iter().filter(|pmu| self.first_cpu_of(&Lane::of(pmu)).is_some()) {
            let mut base = Attr::new(pmu.kind, 0);
            let terms = [
                ("ts_enable", 1),
                // Without it, sampling can fall in step with a loop.
                ("jitter", 1),
                ("load_filter", (memory.operations != Operations::Stores).into()),
                ("store_filter", (memory.operations != Operations::Loads).into()),
                ("min_latency", memory.least_latency.unwrap_or(0).into()),
            ];
            if let Some((term, value)) =
                terms.iter().find(|(term, value)| !self.set(pmu, &mut base, term, *value))
            {
                return Err(Reason::new(
                    Cause::NotSupported,
                    format!("{} does not take {term}={value}", pmu.name),
                ));
            }
            let wide = SamplingAttr { stacks: Stacks::None, writes_aux: true, ..self.attr(base, rate, 0) };
            let mut physical = wide;
            self.set(pmu, &mut physical.base, "pa_enable", has_physical.into());
            let lane = Lane::of(pmu);
            let is_allowed =
                |attr: &SamplingAttr| !self.try_open(&lane, attr, None).is_err_and(Errno::is_denial);
            let narrow = SamplingAttr { base: wide.base.user_only(), ..wide };
            let attr = self.opened(&lane, [physical, wide].into_iter().find(is_allowed).unwrap_or(narrow))?;
            legs.push((lane, attr));
        }
        if legs.is_empty() {
            return Err(self.lacking());
        }
        if std::mem::replace(&mut self.stacks, Stacks::None) != Stacks::None {
            self.note(Reason::new(
                Cause::NotSupported,
                "no stacks are taken: SPE records the instruction alone",
            ));
        }
        memory.least_latency.into_iter().for_each(|latency| self.note_threshold(latency));
        let threshold =
            memory.least_latency.map_or(String::new(), |latency| format!("/min_latency={latency}/"));
        Ok(Chosen::new(format!("arm_spe{threshold}"), rate, legs))
    }

    fn attr(&self, base: Attr, rate: Rate, access: u64) -> SamplingAttr {
        SamplingAttr { rate: Some(rate), stacks: self.stacks, access, ..SamplingAttr::new(base) }
    }

    /// Gives false if the PMU has no such term, or no room for the value.
    fn set(&self, pmu: &Pmu, attr: &mut Attr, term: &str, value: u64) -> bool {
        pmu.format(self.machine.sys, term).and_then(|format| format.place(value, &mut attr.config)).is_some()
    }

    /// The encodings differ from core to core, so they are the kernel's.
    pub(super) fn named(&self, pmu: &Pmu, event: &str) -> Option<Attr> {
        let sys = self.machine.sys;
        Definition::read(sys, pmu, event.to_owned()).ok()?.encode(sys, pmu, event, &[]).ok()
    }

    fn opened(&self, lane: &Lane, attr: SamplingAttr) -> Result<SamplingAttr, Reason> {
        self.try_open(lane, &attr, None).map(|()| attr).map_err(|errno| self.refusal(lane, &attr, errno))
    }

    fn refusal(&self, lane: &Lane, attr: &SamplingAttr, errno: Errno) -> Reason {
        match errno {
            Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ENOENT => {
                Reason::new(Cause::NotSupported, format!("its driver refuses the event ({errno})"))
                    .with_remedy("use a bare-metal machine with a recent kernel")
            }
            Errno::EACCES if self.is_cpu_wide => diagnosis::denial(self.machine, Privilege::CpuWide),
            _ => choice::explain(self.machine, lane, attr, self.is_cpu_wide, errno),
        }
    }

    fn lacking(&self) -> Reason {
        Reason::new(Cause::NotSupported, format!("CPU {} cannot sample these accesses", self.cpus))
    }

    fn limited(&mut self, wanted: Rate) -> Rate {
        let (rate, limit) = self.limit(wanted, None);
        limit.into_iter().for_each(|reason| self.note(reason));
        rate
    }

    fn rounded(&mut self, wanted: u64, period: u64) -> Rate {
        if period != wanted {
            let text =
                format!("the period is {period}, not {wanted}: that is the nearest that the hardware takes");
            self.note(Reason::new(Cause::Imprecise, text));
        }
        Rate::Period(period)
    }

    fn note_threshold(&mut self, latency: u16) {
        let text =
            format!("loads faster than {latency} cycles are not sampled, so shares are of the slower ones");
        self.note(Reason::new(Cause::Blind, text).with_remedy("choose the threshold with --ldlat"));
    }
}
