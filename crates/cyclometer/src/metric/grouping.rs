//! Gathers the metrics' events into groups, so that each metric's come from one window.
//!
//! A metric joins a group when the two still fit the counters, which is tried and not predicted. So
//! events are shared where there is room, and counted again where a watchdog or SMT has taken it.

use super::Metric;
use super::compiler::SLOTS;
use super::formula::Input;
use crate::event::{self, Names};
use crate::{Error, Request};

/// Each member's label, and its event.
type Group = Vec<(String, String)>;

struct Groups<'a> {
    names: &'a dyn Names,
    request: &'a Request,
    groups: Vec<Group>,
}

/// Gives `request` with the groups before its own events, and tells each input its position.
pub(super) fn gather(metrics: &mut [Metric], names: &dyn Names, request: &Request) -> Result<Request, Error> {
    let mut groups = Groups { names, request, groups: Vec::new() };
    // At first a position is only that of the input's group.
    for metric in metrics.iter_mut().filter(|metric| metric.formula.gap.is_none()) {
        let inputs = &mut metric.formula.inputs;
        if metric.may_group && groups.place(inputs, &|_, _| true, false) {
            continue;
        }
        groups.place(inputs, &|_, label| is_slots(label) || label.contains("topdown-"), true);
        for index in 0..inputs.len() {
            groups.place(inputs, &|own, _| own == index, true);
        }
    }
    let (groups, gathered) = (&groups.groups, with_groups(request, &groups.groups)?);
    let position = |label: &str, first_group: usize| {
        let before: usize = groups[..first_group].iter().map(Vec::len).sum();
        let inputs = &gathered.events[..gathered.events.len() - request.events.len()];
        Some(before + inputs[before..].iter().position(|event| event.label == label)?)
    };
    for metric in metrics {
        for input in &mut metric.formula.inputs {
            input.position = input.position.and_then(|group| position(&input.label, group));
        }
        // A threshold makes do with what is counted anyway.
        for input in metric.threshold.iter_mut().flat_map(|threshold| &mut threshold.0.inputs) {
            input.position = position(&input.label, 0);
        }
    }
    Ok(gathered)
}

impl Groups<'_> {
    /// Puts the inputs that are `wanted` and have no place yet in one group. Unless it `insists`, it
    /// fails if they do not fit the counters even alone.
    fn place(&mut self, inputs: &mut [Input], wanted: &dyn Fn(usize, &str) -> bool, insists: bool) -> bool {
        let is_taken =
            |index, input: &Input| input.is_used && input.position.is_none() && wanted(index, &input.label);
        let count = self.groups.len();
        // Each earlier group if it has them all, then the last one, then a new one.
        for candidate in 0..=count {
            let mut group = self.groups.get(candidate).cloned().unwrap_or_default();
            let before = group.len();
            for (index, input) in inputs.iter().enumerate() {
                if is_taken(index, input) && group.iter().all(|(label, _)| *label != input.label) {
                    let place = if is_slots(&input.label) { 0 } else { group.len() };
                    group.insert(place, (input.label.clone(), input.event.clone()));
                }
            }
            let is_certain = group.len() == before || (candidate == count && insists);
            if is_certain || (candidate + 1 >= count && self.fits(&group)) {
                match self.groups.get_mut(candidate) {
                    Some(own) => *own = group,
                    None if group.is_empty() => {}
                    None => self.groups.push(group),
                }
                for (index, input) in inputs.iter_mut().enumerate() {
                    if is_taken(index, input) {
                        input.position = Some(candidate);
                    }
                }
                return true;
            }
        }
        false
    }

    fn fits(&self, group: &Group) -> bool {
        let alone = Request { events: Vec::new(), ..self.request.clone() };
        with_groups(&alone, std::slice::from_ref(group)).is_ok_and(|request| self.names.fits(&request))
    }
}

fn is_slots(label: &str) -> bool {
    label == SLOTS || label.ends_with("/slots/")
}

/// The groups are weak, so one that does not fit takes more passes rather than fail.
fn with_groups(request: &Request, groups: &[Group]) -> Result<Request, Error> {
    let mut gathered = request.clone();
    for group in groups {
        let (first, mut list) = (gathered.events.len(), String::new());
        for (_, event) in group {
            list.push(if list.is_empty() { '{' } else { ',' });
            list += event;
        }
        event::parse_into(&(list + "}:W"), &mut gathered.events)?;
        for (event, (label, _)) in gathered.events[first..].iter_mut().zip(group) {
            event.label.clone_from(label);
        }
    }
    // The request's own events may be patterns, whose length is not known yet.
    for _ in &request.events {
        let own = gathered.events.remove(0);
        gathered.events.push(own);
    }
    Ok(gathered)
}
