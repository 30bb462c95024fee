//! The steps from a request to a running capture. A command is forked only once all else has worked.

use std::process::Command;

use super::attach::{self, Attachment, Design};
use super::capture::{Capture, Watched};
use super::choice::{Chooser, Chosen};
use super::rings::{self, Purpose, Rings};
use super::watch::{self, Paused, Search};
use super::{SamplingSys, branches, existing, memory, tracepoints};
use crate::linux::diagnosis::foreign_process;
use crate::linux::machine::Machine;
use crate::linux::report;
use crate::linux::sites::{self, Place, Sites};
use crate::sampling::{
    Failure, Format, Item, Obtained, PerfLayout, Rate, Request, SampledEvent, Stacks, Subject,
};
use crate::{Cause, CpuSet, Error, ProcessId, Reason, Scope, Target};

/// A ring holds this part of a second, since a loaded machine can keep its reader waiting.
const SWEEPS_A_SECOND: u64 = 5;
/// Below this part of a second, a ring that had to shrink is likely to overflow.
const HURRIED_SWEEPS_A_SECOND: u64 = 25;
/// What the kernel lets any user lock for each CPU.
const SMALLEST_DEFAULT_RING: u64 = 512 << 10;
const LARGEST_DEFAULT_RING: u64 = 16 << 20;
const LARGEST_DEFAULT_TOTAL: u64 = 256 << 20;
const LARGEST_RING: u64 = 1 << 30;
/// A guess, where a period of some event other than a clock sets the rate.
const ASSUMED_FREQUENCY: u64 = 4000;
/// The same for page faults, tracepoints and watchpoints, where each is sampled.
const ASSUMED_BURST: u64 = 200_000;
/// How often to attach anew to a process that starts threads meanwhile.
const ATTEMPTS: usize = 4;

pub(in crate::linux) fn start<S: SamplingSys>(
    sys: &S,
    request: &Request,
    subject: Subject,
) -> Result<Capture<S>, Failure> {
    let machine = Machine::with_tables(sys, &request.tables);
    let (subject, paused, places) = find_watched(sys, request, subject)?;
    let target = match &subject {
        Subject::Command(_) => Target::Command,
        Subject::Process(process) => Target::Process(*process),
        Subject::OwnProcess => Target::Process(sys.own_process()),
        Subject::AllCpus => Target::AllCpus,
        Subject::Cpus(cpus) if cpus.is_empty() => {
            return Err(Error::target("the list of CPUs is empty").into());
        }
        Subject::Cpus(cpus) => Target::Cpus(cpus.clone()),
    };
    let cpu_target = if let Target::Cpus(_) = target { &target } else { &Target::AllCpus };
    let cpu_places = Sites::of(&machine, cpu_target)?.places;
    let cpus: CpuSet = cpu_places
        .iter()
        .filter_map(|place| if let Place::Cpu(cpu) = place { Some(*cpu) } else { None })
        .collect();

    let mut chooser = Chooser::new(&machine, &target, &cpus);
    let mut sampled_memory = None;
    let (events, _trials) = if request.traces {
        tracepoints::choose(&machine, &target, &request.events, &mut chooser.notes)?
    } else if let Some(memory) = &request.memory {
        let (sampled, events) = chooser.choose_accesses(request, memory, &places)?;
        sampled_memory = Some(sampled);
        (events, Vec::new())
    } else {
        (chooser.choose(request)?, Vec::new())
    };
    let Chooser { stacks, is_cpu_wide, mut notes, .. } = chooser;
    let is_urgent = sampled_memory.is_some() && memory::has_several_nodes(&machine);
    let purpose = Purpose { events: &events, is_cpu_wide, is_urgent, wants_switches: request.switches };
    let mut rings = map_rings(&machine, request, purpose, stacks, &cpus, &mut notes)?;
    let tracks_switches = request.switches || events.iter().any(|event| event.attr().writes_aux);
    let tracker = attach::tracker(&machine, tracks_switches, sampled_memory.is_some());
    let design = Design { events, tracker, starts_at_exec: target == Target::Command, is_urgent };

    let mut scope = report::subject(if paused.is_some() { &Target::Command } else { &target });
    let (attachment, watched, processes) = match subject {
        Subject::Command(command) => {
            let (attachment, watched) = launch(&machine, &design, &rings, *command)?;
            (attachment, watched, Vec::new())
        }
        Subject::Process(process) => {
            let (attachment, processes) = join(&machine, &design, &rings, &target, |_| true, &mut notes)?;
            (attachment, Watched::Process(process), processes)
        }
        Subject::OwnProcess => {
            scope = Scope::of("this process with its threads");
            let (own, reader) = (sys.own_process(), sys.own_thread());
            let is_wanted = |place: &Place| matches!(*place, Place::Task { process, thread } if process == own && thread != reader);
            let (attachment, processes) = join(&machine, &design, &rings, &target, is_wanted, &mut notes)?;
            (attachment, Watched::Nothing, processes)
        }
        Subject::AllCpus | Subject::Cpus(_) => {
            if sites::is_proc_foreign(sys) {
                return Err(
                    Error::target(format!("{}; {}", sites::FOREIGN_PROC, sites::MOUNT_OWN_PROC)).into()
                );
            }
            let attachment = Attachment::open(&machine, &design, &rings, &cpu_places)?;
            attachment.enable(sys)?;
            let everyone = sys
                .list_directory("/proc")
                .map_err(|errno| Error::target(format!("cannot list the processes in /proc ({errno})")))?;
            let processes = everyone.iter().filter_map(|name| name.parse().ok()).map(ProcessId).collect();
            (attachment, Watched::Nothing, processes)
        }
    };

    let id = attachment.ids(None).next().unwrap_or(0);
    let mut backlog = describe_all(sys, &processes, id, design.tracker.tracks_data, &mut rings, &mut notes);
    if matches!(target, Target::AllCpus | Target::Cpus(_)) {
        backlog.insert(0, Item::Perf(existing::idle_task(id)));
    }
    let obtained = Obtained {
        events: design.events.iter().map(|event| sampled_event(event, &scope)).collect(),
        stacks,
        switches: request.switches,
        memory: sampled_memory,
        branches: request.branches,
        format: Format::Perf(layouts(&machine, &design, &attachment)),
        notes,
    };
    let watched = paused.map_or(Ok(watched), |paused| paused.resume(sys))?;
    Ok(Capture::new(sys.clone(), obtained, design, attachment, rings, watched, backlog))
}

type Places = Vec<(u64, u64)>;

/// Gives the address and size of each watch's symbol. A command that had to be loaded for that has become a
/// paused process.
fn find_watched<S: SamplingSys>(
    sys: &S,
    request: &Request,
    subject: Subject,
) -> Result<(Subject, Option<Paused<S>>, Places), Failure> {
    let Some(memory) = &request.memory else { return Ok((subject, None, Vec::new())) };
    let mut search = Search::new(memory);
    let process = match subject {
        _ if !watch::names_symbols(memory) => None,
        Subject::Command(command) => {
            let paused = Paused::launch(sys, *command, &mut search)?;
            return Ok((Subject::Process(paused.id), Some(paused), search.places()?));
        }
        Subject::Process(process) => Some(process),
        Subject::OwnProcess => Some(sys.own_process()),
        Subject::AllCpus | Subject::Cpus(_) => None,
    };
    process.map(|process| search.look(sys, process)).transpose()?;
    Ok((subject, None, search.places()?))
}

/// Roughly, with room for a chain of usual depth.
pub(super) fn sample_bytes(stacks: Stacks, has_branches: bool) -> usize {
    let branches = if has_branches { branches::MOST_BYTES } else { 0 };
    branches
        + match stacks {
            Stacks::None => 64,
            Stacks::Walked => 256,
            Stacks::Copied { bytes } => (bytes as usize + 512).min(u16::MAX.into()),
        }
}

fn map_rings<S: SamplingSys>(
    machine: &Machine<'_, S>,
    request: &Request,
    purpose: Purpose<'_>,
    stacks: Stacks,
    cpus: &CpuSet,
    notes: &mut Vec<Reason>,
) -> Result<Rings<S>, Reason> {
    let frequency = |event: &Chosen| match event.rate {
        Rate::Frequency(hertz) => hertz.min(u32::MAX.into()),
        Rate::Period(nanoseconds) if event.is_clock() => 1_000_000_000 / nanoseconds,
        Rate::Period(period) => (ASSUMED_BURST / period).max(ASSUMED_FREQUENCY),
    };
    let sample_bytes = sample_bytes(stacks, request.branches);
    let bytes_a_second = purpose.events.iter().map(frequency).sum::<u64>() * sample_bytes as u64;
    let largest = LARGEST_DEFAULT_RING.min(LARGEST_DEFAULT_TOTAL / cpus.len().max(1) as u64);
    let default = (bytes_a_second / SWEEPS_A_SECOND).min(largest).max(SMALLEST_DEFAULT_RING);
    // Tracepoints can fire millions of times a second.
    let default = if request.traces { largest.max(default) } else { default };
    let wanted = request.buffer_bytes.unwrap_or(default).min(LARGEST_RING);
    // With less, a sample would be lost whenever another awaited its reader.
    let rings = Rings::map(machine, cpus, purpose, wanted as usize, 2 * sample_bytes)?;
    let bytes = rings.bytes as u64;
    if bytes < wanted && (request.buffer_bytes.is_some() || bytes < bytes_a_second / HURRIED_SWEEPS_A_SECOND)
    {
        let text = format!("each CPU's sample buffer shrank to {} KiB", bytes >> 10);
        notes.push(rings::lockable_memory(machine, &text));
    }
    Ok(rings)
}

fn launch<S: SamplingSys>(
    machine: &Machine<'_, S>,
    design: &Design,
    rings: &Rings<S>,
    command: Command,
) -> Result<(Attachment<S>, Watched<S::Child>), Failure> {
    let sys = machine.sys;
    let program = command.get_program().to_owned();
    let (mut child, id) =
        sys.fork_held(command).map_err(|source| Error::System { operation: "start a process", source })?;
    let attachment = Attachment::open(machine, design, rings, &Sites::<S::File>::of_child(id).places)?;
    sys.release(&mut child).map_err(|source| Error::Launch { program, source })?;
    Ok((attachment, Watched::Command { id, child: Some(child), began: sys.now() }))
}

/// A thread that starts meanwhile may or may not have inherited the events, so all are opened again.
fn join<S: SamplingSys>(
    machine: &Machine<'_, S>,
    design: &Design,
    rings: &Rings<S>,
    target: &Target,
    is_wanted: impl Fn(&Place) -> bool,
    notes: &mut Vec<Reason>,
) -> Result<(Attachment<S>, Vec<ProcessId>), Failure> {
    let list =
        || Sites::of(machine, target).map(|sites| sites.places.into_iter().filter(&is_wanted).collect());
    let mut places: Vec<Place> = list()?;
    let mut attempt = 1;
    let attachment = loop {
        let attachment = Attachment::open(machine, design, rings, &places)?;
        let earlier = std::mem::replace(&mut places, list()?);
        if places.iter().all(|place| earlier.binary_search(place).is_ok()) {
            break attachment;
        }
        if attempt == ATTEMPTS {
            let text = "threads kept starting while the events were being opened, so some may not be sampled";
            notes.push(Reason::new(Cause::NotCounted, text).with_remedy("record the command from its start"));
            break attachment;
        }
        attempt += 1;
    };
    let process = |place: &Place| match place {
        Place::Task { process, thread } if !attachment.denied.contains(thread) => Some(*process),
        _ => None,
    };
    let mut processes: Vec<ProcessId> = places.iter().filter_map(process).collect();
    processes.dedup();
    if !attachment.denied.is_empty() {
        // Its descendants alone are not what was asked for.
        if !processes.iter().any(|process| *target == Target::Process(*process)) {
            return Err(foreign_process().into());
        }
        let consequence = format!("{} of the threads are not sampled", attachment.denied.len());
        let denial = foreign_process().preceded_by(&consequence);
        notes.push(Reason::new(Cause::NotCounted, denial.text()).with_remedy("run as root"));
    }
    attachment.enable(machine.sys)?;
    Ok((attachment, processes))
}

/// What the processes already have, followed by what the rings received in the time that this took.
fn describe_all<S: SamplingSys>(
    sys: &S,
    processes: &[ProcessId],
    id: u64,
    wants_data: bool,
    rings: &mut Rings<S>,
    notes: &mut Vec<Reason>,
) -> Vec<Item> {
    let (mut records, mut meanwhile, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for &process in processes {
        failures.extend(existing::describe(sys, process, id, wants_data, &mut records).err());
        rings.sweep(false, &mut meanwhile);
    }
    if let Some(errno) = failures.first() {
        let text = format!(
            "cannot read the mappings of {} of the processes ({errno}), so their code has no names or stacks",
            failures.len()
        );
        notes.push(Reason::new(Cause::NotPermitted, text).with_remedy("run as root"));
    }
    records.into_iter().map(Item::Perf).chain(meanwhile).collect()
}

fn sampled_event(event: &Chosen, scope: &Scope) -> SampledEvent {
    SampledEvent {
        name: event.name.clone(),
        is_clock: event.is_clock(),
        rate: event.rate,
        precision: event.legs.iter().map(|(_, attr)| attr.precision).min().unwrap_or(0),
        scope: scope.clone().in_modes(event.attr().base.modes()),
    }
}

/// The trackers' records are laid out like any event's, so they pass as the first one's.
fn layouts<S: SamplingSys>(
    machine: &Machine<'_, S>,
    design: &Design,
    attachment: &Attachment<S>,
) -> Vec<PerfLayout> {
    let layout = |(index, event): (usize, &Chosen)| PerfLayout {
        attr: event.attr().encode().into(),
        ids: attachment.ids(Some(index)).chain(attachment.ids(None).filter(|_| index == 0)).collect(),
        tracepoint_format: tracepoints::format(machine, event),
    };
    design.events.iter().enumerate().map(layout).collect()
}
