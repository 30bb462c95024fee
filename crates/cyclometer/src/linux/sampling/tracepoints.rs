//! From a request to trace to the tracepoints whose fields this kernel will give.

use super::choice::{self, Chosen};
use super::{SamplingAttr, SamplingSys};
use crate::event::{Event, Selector};
use crate::linux::attr::PmuType;
use crate::linux::machine::Machine;
use crate::linux::negotiation::Negotiator;
use crate::linux::resolve::{Counter, Leg, resolve};
use crate::linux::{Errno, tracefs};
use crate::sampling::{Failure, Rate};
use crate::{Cause, Error, Reason, Target};

/// Gives at least one tracepoint, each once. Those that cannot be traced beside it leave a note.
///
/// It also gives the events that were opened as trials. Closing a tracepoint's last event takes the kernel
/// tens of milliseconds, so they should outlast the opening of the real ones.
pub(super) fn choose<S: SamplingSys>(
    machine: &Machine<'_, S>,
    target: &Target,
    events: &[Event],
    notes: &mut Vec<Reason>,
) -> Result<(Vec<Chosen>, Vec<S::Event>), Failure> {
    let mut found = Vec::new();
    for event in events {
        let resolved = match event.selector {
            Selector::Tracepoint { .. } => resolve(machine, event)?,
            _ => return Err(no_tracepoint(event).into()),
        };
        for (event, counter) in resolved {
            if counter.as_ref().is_ok_and(|counter| counter.legs[0].attr.kind != PmuType::TRACEPOINT) {
                return Err(no_tracepoint(&event).into());
            }
            found.push((event, counter));
        }
    }

    let negotiator = Negotiator::new(machine, target);
    let (mut chosen, mut trials) = (Vec::<Chosen>::new(), Vec::new());
    let mut refusals: Vec<(Reason, String, usize)> = Vec::new();
    for (event, counter) in found {
        let id = counter.as_ref().ok().map(|counter| counter.legs[0].attr.config[0]);
        if chosen.iter().any(|known| Some(known.attr().base.config[0]) == id) {
            continue;
        }
        match counter.and_then(|counter| try_out(machine, &negotiator, target, &event, counter)) {
            Ok((tracepoint, trial)) => {
                chosen.push(tracepoint);
                trials.push(trial);
            }
            Err(reason) => match refusals.iter_mut().find(|(known, ..)| *known == reason) {
                Some((_, _, others)) => *others += 1,
                None => refusals.push((reason, event.label, 0)),
            },
        }
    }

    let mut refusals = refusals.into_iter().map(|(reason, first, others)| match others {
        0 => reason.preceded_by(&format!("cannot trace {first}")),
        _ => reason.preceded_by(&format!("cannot trace {first} and {others} more")),
    });
    if chosen.is_empty() {
        let nothing = || Reason::new(Cause::NotSupported, "no tracepoint was named");
        return Err(refusals.next().unwrap_or_else(nothing).into());
    }
    notes.extend(refusals);
    Ok((chosen, trials))
}

fn no_tracepoint(event: &Event) -> Error {
    Error::target(format!(
        "{:?} is not a tracepoint; write SYSTEM:EVENT, as in sched:sched_switch or syscalls:sys_enter_read",
        event.label
    ))
}

fn try_out<S: SamplingSys>(
    machine: &Machine<'_, S>,
    negotiator: &Negotiator<'_, S>,
    target: &Target,
    event: &Event,
    counter: Counter,
) -> Result<(Chosen, S::Event), Reason> {
    let is_cpu_wide = matches!(target, Target::AllCpus | Target::Cpus(_));
    let is_exempt =
        !is_cpu_wide && matches!(event.label.split(':').next(), Some("syscalls" | "raw_syscalls"));
    // The level that lets a user count would not be enough.
    let stricter = |reason: Reason| {
        let is_denial = matches!(reason.cause(), Cause::NotPermitted | Cause::Blind);
        let applies = is_denial && !is_exempt && event.modifiers.modes().is_none();
        let is_blocked = machine.is_under_seccomp() && negotiator.software_access().is_err();
        tracefs::closed_fields(machine).filter(|_| applies && !is_blocked).unwrap_or(reason)
    };
    let Leg { lane, attr, .. } =
        negotiator.settle(event, counter, None).map_err(stricter)?.legs.swap_remove(0);
    let rate = Rate::Period(1);
    let attr = SamplingAttr { rate: Some(rate), has_fields: true, ..SamplingAttr::new(attr) };
    let thread = (!is_cpu_wide).then(|| machine.sys.own_thread());
    let explain = |errno: Errno| stricter(choice::explain(machine, &lane, &attr, is_cpu_wide, errno));
    let trial = machine.sys.open_sampling(&attr, thread, machine.first_cpu()).map_err(explain)?;
    Ok((Chosen::new(event.label.clone(), rate, vec![(lane, attr)]), trial))
}

/// The description of the fields that its samples hold, if they hold any.
pub(super) fn format(machine: &Machine<'_, impl SamplingSys>, event: &Chosen) -> Option<String> {
    let mut parts = event.name.split(':').filter(|_| event.attr().has_fields);
    tracefs::format(machine, parts.next()?, parts.next()?)
}
