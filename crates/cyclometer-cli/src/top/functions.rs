//! The hottest functions of the last few seconds. Sampling and naming have a thread of their own, since
//! reading a module's symbols can take seconds.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cyclometer::sampling::{self, Failure, Rate, Request, Stacks, Subject};
use cyclometer::{Cause, Reason, Target, ThreadId};
use cyclometer_profile::engine::live::{Output, Recorder};
use cyclometer_profile::engine::module::{AddressRole, Module, RelativeAddress};
use cyclometer_profile::engine::record::{Loss, Record, Sample, Sink, StackEntry};
use cyclometer_profile::engine::sum::AddressSpaces;
use cyclometer_profile::engine::symbols::{Search, Symbolizer};

pub(super) const WINDOW: Duration = Duration::from_secs(5);
const SAMPLES_PER_SECOND: u64 = 99;
const DRAIN_INTERVAL: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 200 } else { 50 });
const MOST_RANKED: usize = 50;
/// Past this many addresses, names and symbols are forgotten, so that a long watch does not grow.
const MOST_NAMED: usize = 100_000;
const IDLE_THREAD: ThreadId = ThreadId(0);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) module: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ranking {
    /// With the samples in each, most first.
    pub(super) functions: Vec<(Arc<Function>, u64)>,
    /// Of the whole window.
    pub(super) samples: u64,
    /// What is sampled, and in which modes.
    pub(super) scope: String,
    pub(super) notes: Vec<Reason>,
}

pub(super) type Hot = Result<Ranking, Reason>;

/// Sampling, until it is dropped.
pub(super) struct Sampler {
    latest: Arc<Mutex<Hot>>,
    worker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Sampler {
    pub(super) fn start(target: Target) -> Self {
        let latest = Arc::new(Mutex::new(Ok(Ranking::default())));
        let (shared, (go_on, stop)) = (Arc::clone(&latest), mpsc::channel());
        let work = move || {
            let mut publish = |hot: Hot| *shared.lock().unwrap_or_else(PoisonError::into_inner) = hot;
            let goes_on = || stop.recv_timeout(DRAIN_INTERVAL) == Err(RecvTimeoutError::Timeout);
            match sample(target, &goes_on, &mut publish) {
                Ok(()) => {}
                Err(Failure::Unavailable(reason)) => publish(Err(reason)),
                Err(Failure::Error(error)) => publish(Err(failed(error))),
            }
        };
        match thread::Builder::new().name("functions".to_owned()).spawn(work) {
            Ok(thread) => Self { latest, worker: Some((go_on, thread)) },
            Err(error) => Self { latest: Arc::new(Mutex::new(Err(failed(error)))), worker: None },
        }
    }

    pub(super) fn latest(&self) -> Hot {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Waits until the last samples are named, and all that was claimed is released.
    pub(super) fn stop(&mut self) {
        if let Some((go_on, thread)) = self.worker.take() {
            drop(go_on);
            let _ = thread.join();
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

fn failed(error: impl ToString) -> Reason {
    Reason::new(Cause::Failed, error.to_string())
}

fn sample(target: Target, goes_on: &dyn Fn() -> bool, publish: &mut dyn FnMut(Hot)) -> Result<(), Failure> {
    // A timer takes no counter away from the charts.
    let mut request = Request::new(cfg!(target_os = "linux").then_some("cpu-clock"))?;
    (request.rate, request.stacks) = (Some(Rate::Frequency(SAMPLES_PER_SECOND)), Some(Stacks::None));
    let subject = match target {
        Target::Process(process) => Subject::Process(process),
        Target::Cpus(cpus) => Subject::Cpus(cpus),
        _ => Subject::AllCpus,
    };
    let sampler = sampling::start(&request, subject)?;
    let obtained = sampler.obtained();
    let scope = obtained.events.iter().map(|event| format!("{}, {}", event.name, event.scope)).collect();
    let mut ranker = Ranker::new(Ranking { scope, notes: obtained.notes.clone(), ..Ranking::default() });
    let (sightings, seen) = mpsc::channel();
    let mut recorder =
        Recorder::new(sampler, Leaves { spaces: AddressSpaces::default(), sightings }).map_err(failed)?;
    while goes_on() && recorder.pump(Duration::ZERO)?.is_none() {
        publish(Ok(ranker.rank(seen.try_iter(), Instant::now())));
    }
    recorder.finish().1?;
    publish(Ok(ranker.rank(seen.try_iter(), Instant::now())));
    Ok(())
}

/// Where a sample fell. `None` where nothing was mapped.
type Place = Option<(Arc<Module>, RelativeAddress)>;

enum Sighting {
    Sample(Place),
    Loss,
}

/// Keeps the innermost frame of each sample.
struct Leaves {
    spaces: AddressSpaces<Arc<Module>>,
    sightings: Sender<Sighting>,
}

impl Leaves {
    fn place(&self, sample: &Sample) -> Place {
        let (module, offset) = match sample.stack.first()? {
            StackEntry::User(address, _) => self.spaces.find(Some(sample.task.process), *address)?,
            StackEntry::Kernel(address, _) => self.spaces.find(None, *address)?,
            StackEntry::Described(frame) => return Some((Arc::new(frame.module.clone()?), frame.address?.0)),
        };
        Some((Arc::clone(module), offset))
    }
}

impl Sink for Leaves {
    fn take(&mut self, record: Record) {
        self.spaces.follow(&record);
        let sighting = match &record {
            Record::Map(mapping) => return self.spaces.map(mapping, Arc::new(mapping.module.clone())),
            Record::Sample(sample) if sample.task.thread != IDLE_THREAD => {
                Sighting::Sample(self.place(sample))
            }
            Record::Loss(Loss::Dropped(_) | Loss::Throttled) => Sighting::Loss,
            _ => return,
        };
        let _ = self.sightings.send(sighting);
    }
}

impl Output for Leaves {
    fn checkpoint(&mut self) -> bool {
        true
    }
}

struct Ranker {
    /// What holds for every ranking.
    blank: Ranking,
    symbolizer: Symbolizer,
    names: HashMap<Place, Arc<Function>>,
    /// The samples of the window, oldest first, and how many each function has.
    recent: VecDeque<(Instant, Arc<Function>)>,
    counts: HashMap<Arc<Function>, u64>,
    last_loss: Option<Instant>,
}

impl Ranker {
    fn new(blank: Ranking) -> Self {
        Self {
            blank,
            symbolizer: Symbolizer::new(Search::default()),
            names: HashMap::new(),
            recent: VecDeque::new(),
            counts: HashMap::new(),
            last_loss: None,
        }
    }

    /// What was inlined counts for the function that holds it.
    fn name(&mut self, place: Place) -> Arc<Function> {
        if self.names.len() >= MOST_NAMED {
            (self.names, self.symbolizer) = (HashMap::new(), Symbolizer::new(Search::default()));
        }
        Arc::clone(self.names.entry(place).or_insert_with_key(|place| {
            let symbol = place.as_ref().and_then(|(module, address)| {
                self.symbolizer.lookup(module, *address, AddressRole::Executing).pop()
            });
            Arc::new(Function {
                name: symbol.map_or("[unknown]".to_owned(), |symbol| symbol.function),
                module: place.as_ref().map_or("", |(module, _)| module.name()).to_owned(),
            })
        }))
    }

    fn rank(&mut self, sightings: impl Iterator<Item = Sighting>, now: Instant) -> Ranking {
        for sighting in sightings {
            match sighting {
                Sighting::Loss => self.last_loss = Some(now),
                Sighting::Sample(place) => {
                    let function = self.name(place);
                    *self.counts.entry(Arc::clone(&function)).or_default() += 1;
                    self.recent.push_back((now, function));
                }
            }
        }
        let is_recent = |time: Instant| now.duration_since(time) < WINDOW;
        for (_, function) in self.recent.drain(..self.recent.partition_point(|(time, _)| !is_recent(*time))) {
            self.counts.entry(function).and_modify(|count| *count -= 1);
        }
        self.counts.retain(|_, count| *count > 0);

        let mut ranking = Ranking { samples: self.recent.len() as u64, ..self.blank.clone() };
        ranking.functions.extend(self.counts.iter().map(|(function, count)| (Arc::clone(function), *count)));
        ranking.functions.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        ranking.functions.truncate(MOST_RANKED);
        if self.last_loss.is_some_and(is_recent) {
            ranking.notes.push(Reason::new(Cause::Busy, "some samples were lost"));
        }
        ranking.notes.extend(self.symbolizer.problems());
        ranking
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_and_losses_leave_the_window() {
        let (mut ranker, start) = (Ranker::new(Ranking::default()), Instant::now());
        let samples = |count| (0..count).map(|_| Sighting::Sample(None));
        ranker.rank(samples(3).chain([Sighting::Loss]), start);
        let both = ranker.rank(samples(2), start + WINDOW / 2);
        assert_eq!((both.samples, both.functions[0].1, both.notes.len()), (5, 5, 1));
        let later = ranker.rank(samples(0), start + WINDOW);
        assert_eq!((later.samples, later.functions[0].1, later.notes.len()), (2, 2, 0));
        assert!(ranker.rank(samples(0), start + WINDOW * 2).functions.is_empty());
    }
}
