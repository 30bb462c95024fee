//! A request after resolution and packing: all that can be known before a target is opened.

use super::resolve::{Origin, Resolver};
use super::sources::Source;
use super::{WindowsSys, packing, processors};
use crate::backend::Selection;
use crate::event::Event;
use crate::{CpuSet, Error, Reason, Request, Split, Target};

pub(crate) struct Plan {
    pub(super) entries: Vec<Entry>,
    pub(super) pass_count: usize,
    pub(super) target: Target,
    pub(super) split: Split,
}

pub(super) struct Entry {
    pub(super) event: Event,
    pub(super) origin: Result<Origin, Reason>,
    pub(super) pass: usize,
}

impl Entry {
    pub(super) fn source(&self) -> Option<&Source> {
        match &self.origin {
            Ok(Origin::Counter(sources)) => sources.first(),
            _ => None,
        }
    }

    pub(super) fn is_in(&self, selection: Selection) -> bool {
        selection == Selection::Everything || selection == Selection::Pass(self.pass)
    }
}

impl Plan {
    pub(super) fn new(sys: &impl WindowsSys, request: &Request) -> Result<Self, Error> {
        match &request.target {
            Target::Cgroup(_) => return Err(Error::target("control groups exist only on Linux")),
            Target::Cpus(cpus) => check_cpus(sys, cpus)?,
            _ => {}
        }
        let resolver = Resolver::new(sys, &request.target, &request.tables);
        let entry =
            |event: &Event| Ok(Entry { event: event.clone(), origin: resolver.resolve(event)?, pass: 0 });
        let mut entries = request.events.iter().map(entry).collect::<Result<Vec<_>, Error>>()?;
        let pass_count = packing::pack(sys, &mut entries);
        Ok(Self { entries, pass_count, target: request.target.clone(), split: request.split })
    }
}

pub(super) fn check_cpus(sys: &impl WindowsSys, cpus: &CpuSet) -> Result<(), Error> {
    let processors = processors::list(sys).map_err(|error| error.during("list the processors"))?;
    let online: CpuSet = processors.iter().map(|processor| processor.id).collect();
    match cpus.iter().find(|cpu| !online.contains(*cpu)) {
        Some(cpu) => Err(Error::target(format!("there is no CPU {cpu}; this machine has {online}"))),
        None => Ok(()),
    }
}
