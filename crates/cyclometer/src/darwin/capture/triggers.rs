//! What causes samples: a timer, or the overflow of a configurable counter. Each event has an action of its own,
//! whose number the samples bear.

use std::time::Duration;

use crate::darwin::claim::Claim;
use crate::darwin::diagnosis::{self, imprecise, unsupported};
use crate::darwin::machine::{self, Machine};
use crate::darwin::plan::{self, Counter, Place};
use crate::darwin::sampler::{set_number, set_pair};
use crate::darwin::{DarwinSys, Errno, Timebase, Words, table};
use crate::event::{self, Event, Portable, Selector};
use crate::sampling::{Failure, Rate, Request, SampledEvent};
use crate::{Cause, Modes, ProcessId, Reason, Scope};

/// `SAMPLER_TH_INFO`, `SAMPLER_KSTACK` and `SAMPLER_USTACK`, osfmk/kperf/action.h.
const SAMPLERS: u64 = 1 | 1 << 2 | 1 << 3;
/// `KPTIMER_MAX`, osfmk/kperf/kptimer.c.
const MOST_TIMERS: usize = 8;
/// `kptimer_minperiods_ns` for arm64, which is above Intel's. The kernel raises a shorter one without a word.
const SHORTEST_TIMER_NS: u64 = 50_000;
/// kpc never throttles, so a shorter period could leave the machine no time for anything else.
const SHORTEST_PERIOD: u64 = 10_000;
/// Within the narrowest counter.
const LONGEST_PERIOD: u64 = (1 << 31) - 1;
/// What a frequency is turned into a period by, as kpc cannot adjust one.
const CYCLES_IN_A_SECOND: u64 = 3_000_000_000;
const OTHER_EVENTS_IN_A_SECOND: u64 = 100_000_000;

enum Source {
    Timer { ticks: u64 },
    Counter { slot: usize, slot_count: usize, word: u64 },
}

struct Trigger {
    name: String,
    source: Source,
    /// In events or nanoseconds.
    period: u64,
    rate: Rate,
    modes: Modes,
}

pub(super) struct Triggers {
    all: Vec<Trigger>,
    pub(super) notes: Vec<Reason>,
}

fn is_clock(event: &Event) -> bool {
    matches!(event.portable(), Some(Portable::CpuClock | Portable::TaskClock))
}

fn is_cycles_or_instructions(event: &Event) -> bool {
    matches!(event.portable(), Some(Portable::Cycles | Portable::Instructions))
}

impl Triggers {
    /// The default is the timer, which needs no PMU and sees the kernel too.
    pub(super) fn choose(
        sys: &impl DarwinSys,
        machine: &Machine,
        request: &Request,
        timebase: Timebase,
    ) -> Result<Self, Failure> {
        let mut events = request.events.clone();
        if events.is_empty() {
            event::parse_into("cpu-clock", &mut events)?;
        }
        if events.iter().filter(|event| is_clock(event)).count() > MOST_TIMERS {
            return Err(unsupported(format!("kperf has only {MOST_TIMERS} timers")).into());
        }
        let mut triggers = Self { all: Vec::new(), notes: Vec::new() };
        let mut counters = triggers.seat(sys, machine, &events)?.into_iter();
        for event in &events {
            let trigger = match (!is_clock(event)).then(|| counters.next()).flatten() {
                None => triggers.timer(event, request.rate.unwrap_or_default(), timebase)?,
                Some(counter) => triggers.overflow(event, request.rate.unwrap_or_default(), counter)?,
            };
            triggers.all.push(trigger);
        }
        Ok(triggers)
    }

    /// A counter for each event that is no clock.
    fn seat(
        &mut self,
        sys: &impl DarwinSys,
        machine: &Machine,
        events: &[Event],
    ) -> Result<Vec<Counter>, Failure> {
        let mut counted: Vec<Event> = events.iter().filter(|event| !is_clock(event)).cloned().collect();
        for event in &mut counted {
            match &event.selector {
                Selector::Portable(portable) if plan::is_hardware(*portable) => {}
                Selector::Cache(_) | Selector::Raw(_) | Selector::Native(_) => {}
                _ => {
                    let text = format!("macOS cannot sample {}", event.label);
                    return Err(unsupported(text).with_remedy("sample cpu-clock or a hardware event").into());
                }
            }
            // Otherwise these get the fixed counters, whose periods are the kernel's own.
            if is_cycles_or_instructions(event) && event.modifiers.modes().is_none() {
                event.modifiers.user = true;
                self.notes.push(unsupported(format!("{} is sampled in user mode only", event.label)));
            }
        }
        if counted.is_empty() {
            return Ok(Vec::new());
        }
        let seats = table::seat(sys, machine, &counted)??;
        let counter = |(event, (pass, counter)): (&Event, plan::Seat)| {
            let label = &event.label;
            let counter = counter.unwrap_or_else(|| Err(unsupported("macOS does not count this")));
            let counter = counter.map_err(|reason| reason.preceded_by(label))?;
            match &counter.doubt {
                _ if pass > 0 => Err(unsupported(format!("{label} does not fit beside the other events"))
                    .with_remedy("record it separately")),
                Some(doubt) if doubt.cause() != Cause::Imprecise => Err(doubt.clone().preceded_by(label)),
                doubt => {
                    self.notes.extend(doubt.iter().map(|doubt| doubt.clone().preceded_by(label)));
                    Ok(counter)
                }
            }
        };
        Ok(counted.iter().zip(seats).map(counter).collect::<Result<_, _>>()?)
    }

    fn timer(&mut self, event: &Event, rate: Rate, timebase: Timebase) -> Result<Trigger, Reason> {
        let modes = event.modifiers.modes().unwrap_or(Modes::All);
        if modes == Modes::Hypervisor {
            return Err(unsupported("macOS cannot sample the hypervisor"));
        }
        let asked = match rate {
            Rate::Frequency(hertz) => 1_000_000_000 / hertz.max(1),
            Rate::Period(nanoseconds) => nanoseconds,
        };
        let ticks = timebase.ticks(Duration::from_nanos(asked.max(SHORTEST_TIMER_NS)));
        let period = timebase.nanoseconds(ticks);
        if asked < SHORTEST_TIMER_NS {
            self.notes.push(unsupported("kperf's timer fires at most 20,000 times a second"));
        }
        let rate = if asked < SHORTEST_TIMER_NS { Rate::Period(period) } else { rate };
        Ok(Trigger { name: event.label.clone(), source: Source::Timer { ticks }, period, rate, modes })
    }

    fn overflow(&mut self, event: &Event, rate: Rate, counter: Counter) -> Result<Trigger, Reason> {
        let name = event.label.clone();
        let Place::Configurable { slot, slot_count, word } = counter.place else {
            return Err(unsupported(format!(
                "{name} is on a fixed counter, whose overflow only the kernel may use"
            ))
            .with_remedy("sample cycles:u, instructions:u or cpu-clock"));
        };
        let asked = match rate {
            Rate::Period(period) => period,
            Rate::Frequency(hertz) if is_cycles_or_instructions(event) => CYCLES_IN_A_SECOND / hertz.max(1),
            Rate::Frequency(hertz) => OTHER_EVENTS_IN_A_SECOND / hertz.max(1),
        };
        let period = asked.clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        match rate {
            Rate::Frequency(_) => self.notes.push(
                imprecise(format!("kpc cannot keep a frequency, so {name} is sampled every {period} events"))
                    .with_remedy("choose the period with -c"),
            ),
            _ if period != asked => {
                self.notes.push(unsupported(format!("the period of {name} is held to {period}")))
            }
            _ => {}
        }
        let source = Source::Counter { slot, slot_count, word };
        Ok(Trigger { name, source, period, rate: Rate::Period(period), modes: counter.modes })
    }

    fn uses_counters(&self) -> bool {
        self.all.iter().any(|trigger| matches!(trigger.source, Source::Counter { .. }))
    }

    pub(super) fn claim<S: DarwinSys>(&self, sys: &S, machine: &Machine) -> Result<Claim<S>, Reason> {
        if self.uses_counters() { Claim::take(sys, machine) } else { Claim::without_counters(sys) }
    }

    pub(super) fn arm<S: DarwinSys>(
        &self,
        sys: &S,
        machine: &Machine,
        claim: &mut Claim<S>,
        process: Option<ProcessId>,
    ) -> Result<(), Reason> {
        self.set_actions(sys, process).map_err(diagnosis::kperf)?;
        if !self.uses_counters() {
            return Ok(());
        }
        let (mut words, mut periods, mut actions) = (Words::default(), Words::default(), [0; 32]);
        for (action, trigger) in (1..).zip(&self.all) {
            if let Source::Counter { slot, slot_count, word } = trigger.source {
                // With fewer counters than the table has, words would land on other counters than planned.
                let offered = claim.configurable_count;
                if slot >= offered || (machine.is_apple_silicon && slot_count != offered) {
                    let text = format!(
                        "the kernel offers {offered} configurable counters, and the chip has {slot_count}"
                    );
                    return Err(Reason::new(Cause::Busy, text));
                }
                (words[slot], periods[slot], actions[slot]) = (word, trigger.period, action);
            }
        }
        let explain = |errno| diagnosis::kpc(machine, errno);
        if let Some(slot) = claim.configure(words).map_err(explain)?.first() {
            return Err(diagnosis::not_allowed(&self.all[actions[*slot] as usize - 1].name));
        }
        claim.sample_overflows(&periods, &actions).and_then(|()| claim.start(false)).map_err(explain)
    }

    fn set_actions(&self, sys: &impl DarwinSys, process: Option<ProcessId>) -> Result<(), Errno> {
        let timers = (1..).zip(&self.all).filter_map(|(action, trigger)| match trigger.source {
            Source::Timer { ticks } => Some((action, ticks)),
            Source::Counter { .. } => None,
        });
        // The number of actions can never be lowered.
        for (name, count) in
            [(c"kperf.action.count", self.all.len()), (c"kperf.timer.count", timers.clone().count())]
        {
            set_number(sys, name, machine::number(sys, name)?.max(count.max(1) as u32))?;
        }
        for action in 1..=self.all.len() as u64 {
            set_pair(sys, c"kperf.action.samplers", [action, SAMPLERS])?;
            if let Some(process) = process {
                set_pair(sys, c"kperf.action.filter_by_pid", [action, process.0.into()])?;
            }
        }
        for (timer, (action, ticks)) in (0..).zip(timers) {
            set_pair(sys, c"kperf.timer.period", [timer, ticks])?;
            set_pair(sys, c"kperf.timer.action", [timer, action])?;
        }
        Ok(())
    }

    /// On one busy CPU, roughly.
    pub(super) fn samples_in_a_second(&self) -> u64 {
        let rate = |trigger: &Trigger| match trigger.source {
            Source::Timer { .. } => 1_000_000_000 / trigger.period.max(1),
            Source::Counter { .. } => CYCLES_IN_A_SECOND / trigger.period,
        };
        self.all.iter().map(rate).sum()
    }

    pub(super) fn weights(&self) -> Vec<u64> {
        self.all.iter().map(|trigger| trigger.period).collect()
    }

    pub(super) fn events(&self, subject: &'static str) -> Vec<SampledEvent> {
        let event = |trigger: &Trigger| SampledEvent {
            name: trigger.name.clone(),
            is_clock: matches!(trigger.source, Source::Timer { .. }),
            rate: trigger.rate,
            precision: 0,
            scope: Scope::of(subject).in_modes(trigger.modes),
        };
        self.all.iter().map(event).collect()
    }
}
