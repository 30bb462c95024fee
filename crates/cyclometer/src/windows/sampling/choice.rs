//! From a request to sources and their intervals.

use std::ops::RangeInclusive;

use crate::event::{Event, Portable, Selector};
use crate::sampling::{Failure, Rate, Request, SampledEvent};
use crate::vocabulary::meaning_on_windows;
use crate::windows::resolve::{self, Origin, Resolver};
use crate::windows::sources::{self, Source};
use crate::windows::{SourceId, WindowsSys, diagnosis};
use crate::{Cause, Error, Reason, Scope, Target};

pub(super) const TIMER: SourceId = SourceId(0);
const NANOSECONDS_IN_A_STEP: u64 = 100;
const SECOND: u64 = 1_000_000_000;
/// For a system that does not list the timer.
const USUAL_TIMER_INTERVALS: RangeInclusive<u32> = 1_221..=1_000_000;

/// One source that causes samples.
pub(super) struct Choice {
    pub(super) name: String,
    pub(super) source: SourceId,
    pub(super) interval: u32,
}

impl Choice {
    pub(super) fn describe(&self, scope: Scope) -> SampledEvent {
        let is_clock = self.source == TIMER;
        let period = u64::from(self.interval) * if is_clock { NANOSECONDS_IN_A_STEP } else { 1 };
        SampledEvent { name: self.name.clone(), is_clock, rate: Rate::Period(period), precision: 0, scope }
    }
}

/// The default is the timer, which every machine has, and which alone can keep to a frequency.
pub(super) fn choose(
    sys: &impl WindowsSys,
    request: &Request,
    notes: &mut Vec<Reason>,
) -> Result<Vec<Choice>, Failure> {
    if request.events.is_empty() {
        return Ok(vec![timer(sys, "cpu-clock", request.rate.unwrap_or_default(), notes)]);
    }
    let resolver = Resolver::new(sys, &Target::Command, &request.tables);
    let mut choices: Vec<Choice> = Vec::new();
    for event in &request.events {
        let about = |reason: Reason| reason.preceded_by(&format!("{} cannot be sampled", event.label));
        let choice = if is_timer(event) {
            resolve::check_modifiers(event).map_err(about)?;
            timer(sys, &event.label, request.rate.unwrap_or_default(), notes)
        } else {
            match resolver.resolve(event)?.map_err(about)? {
                Origin::Counter(sources) => {
                    counter(event, &sources[0], request.rate.unwrap_or_default(), notes)
                }
                _ => return Err(about(no_source()).into()),
            }
        };
        if let Some(twin) = choices.iter().find(|other| other.source == choice.source) {
            let text = format!("{} and {} are one source, which can be sampled once", twin.name, choice.name);
            return Err(Error::target(text).into());
        }
        choices.push(choice);
    }
    Ok(choices)
}

fn no_source() -> Reason {
    Reason::new(Cause::NotSupported, "Windows samples only on its timer and on hardware counters")
        .with_remedy("use cpu-clock, or a source that wpr -pmcsources lists")
}

fn is_timer(event: &Event) -> bool {
    match &event.selector {
        Selector::Portable(portable) => matches!(portable, Portable::CpuClock | Portable::TaskClock),
        Selector::Native(name) => sources::TIMERS.iter().any(|timer| timer.eq_ignore_ascii_case(name)),
        _ => false,
    }
}

/// The nearest interval, and whether it differs. Limits that make no sense are ignored.
fn within(wanted: u64, limits: &RangeInclusive<u32>) -> (u32, bool) {
    let (shortest, longest) = if limits.is_empty() || *limits.end() == 0 {
        (1, u32::MAX)
    } else {
        (*limits.start(), *limits.end())
    };
    let interval = wanted.clamp(shortest.max(1).into(), longest.into());
    (interval as u32, interval != wanted)
}

fn timer(sys: &impl WindowsSys, name: &str, rate: Rate, notes: &mut Vec<Reason>) -> Choice {
    let nanoseconds = match rate {
        Rate::Frequency(hertz) => SECOND / hertz.max(1),
        Rate::Period(nanoseconds) => nanoseconds,
    };
    let listed = sources::parse(&sys.profile_sources().unwrap_or_default());
    let limits = listed
        .into_iter()
        .find(|source| source.id == TIMER)
        .map_or(USUAL_TIMER_INTERVALS, |timer| timer.intervals);
    let (interval, is_limited) = within(nanoseconds / NANOSECONDS_IN_A_STEP, &limits);
    if is_limited {
        let hertz = SECOND / NANOSECONDS_IN_A_STEP / u64::from(interval);
        notes.push(diagnosis::imprecise(format!(
            "sampling at {hertz} Hz, the nearest that Windows's timer allows"
        )));
    }
    Choice { name: name.to_owned(), source: TIMER, interval }
}

fn counter(event: &Event, source: &Source, rate: Rate, notes: &mut Vec<Reason>) -> Choice {
    let wanted = match rate {
        Rate::Period(period) => period,
        Rate::Frequency(hertz) => typical_rate(source) / hertz.max(1),
    };
    let ((interval, is_limited), name) = (within(wanted, &source.intervals), event.label.clone());
    if matches!(rate, Rate::Frequency(_)) {
        let text = format!(
            "Windows cannot keep a counter to a frequency, so {name} is sampled every {interval} events"
        );
        notes.push(diagnosis::imprecise(text).with_remedy("choose the period with -c"));
    } else if is_limited {
        let text = format!("{name} is sampled every {interval} events, the nearest that Windows allows");
        notes.push(diagnosis::imprecise(text));
    }
    if resolve::upper_bound(event).is_some() {
        notes.push(diagnosis::imprecise(format!(
            "{name} is sampled on {}, which counts more than loads",
            source.name
        )));
    }
    Choice { name, source: source.id, interval }
}

/// Events in a second of a busy core, to an order of magnitude.
fn typical_rate(source: &Source) -> u64 {
    match meaning_on_windows(&source.name) {
        Some(Portable::Cycles | Portable::ReferenceCycles | Portable::Instructions) => 3 * SECOND,
        Some(Portable::BranchMisses | Portable::CacheReferences | Portable::CacheMisses) => SECOND / 50,
        _ => SECOND / 2,
    }
}
