//! Sampling a region of one's own program.

use std::hint::black_box;
use std::io::{self, Cursor};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::Duration;
use std::{fmt, fs, panic, thread};

use cyclometer::sampling::{self, Failure, Memory, Rate, Request, Subject, Watch};
use cyclometer::{Cause, ProcessId, Reason};

use super::{Recorder, Saver};
use crate::perf::Extras;
use crate::profile::Profile;
use crate::view::Hotspots;
use crate::{HotBranches, MemoryAccesses, Unreadable};

/// How long other threads may still be sampled after the region has ended.
const LONGEST_WAIT: Duration = Duration::from_millis(5);

/// Samples the calling process, with all its threads, while a closure runs.
///
/// ```no_run
/// # fn parse_everything() {}
/// let ((), recording) = cyclometer_profile::Profiler::new().frequency(4000).profile(parse_everything)?;
/// for function in recording.hotspots().functions().iter().take(5) {
///     println!("{:5.1}% {}", 100.0 * function.self_share, function.name);
/// }
/// recording.save("perf.data")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Profiler {
    event: Option<String>,
    rate: Option<Rate>,
    memory: Option<Memory>,
    branches: bool,
}

/// What a [`Profiler`] sampled. It displays as a table of the hottest functions.
pub struct Recording {
    file: Vec<u8>,
    profile: Profile,
    hotspots: OnceLock<Hotspots>,
}

/// Why a region was not sampled, or a command not traced. It displays as one line.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct SamplingError(pub(super) Failure);

impl Profiler {
    /// Samples CPU time 999 times a second: by cycles, or by a timer where those cannot be sampled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Samples this event, in perf's syntax.
    #[must_use]
    pub fn event(self, event: impl Into<String>) -> Self {
        Self { event: Some(event.into()), ..self }
    }

    /// Takes this many samples in each second that a thread runs, and at least one.
    #[must_use]
    pub fn frequency(self, hertz: u32) -> Self {
        Self { rate: Some(Rate::Frequency(hertz.max(1).into())), ..self }
    }

    /// Samples loads and stores in place of any event, on Linux: with AMD IBS, Intel PEBS or Arm SPE, or else by
    /// each page fault, which the recording then says.
    ///
    /// ```no_run
    /// # fn build_index() {}
    /// let ((), recording) = cyclometer_profile::Profiler::new().memory().profile(build_index)?;
    /// println!("{}", recording.accesses()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn memory(mut self) -> Self {
        self.memory.get_or_insert_default();
        self
    }

    /// Samples each read and write of a value, and no other access, with a hardware watchpoint on Linux.
    ///
    /// It covers the value's first eight bytes, or as many as their alignment allows. Most CPUs have four.
    ///
    /// ```no_run
    /// # use std::sync::atomic::AtomicU64;
    /// # fn serve() {}
    /// static HITS: AtomicU64 = AtomicU64::new(0);
    /// let ((), recording) = cyclometer_profile::Profiler::new().watch(&HITS).profile(serve)?;
    /// for row in recording.accesses()?.lines() {
    ///     println!("{} times from {}", row.figures.samples, row.code);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn watch<T: ?Sized>(mut self, value: &T) -> Self {
        let address = std::ptr::from_ref(value).addr() as u64;
        self.memory.get_or_insert_default().watches.push(Watch::of(address, size_of_val(value) as u64));
        self
    }

    /// Adds the CPU's record of its last branches to each sample. Without one, sampling does not start.
    ///
    /// ```no_run
    /// # fn interpret() {}
    /// let ((), recording) = cyclometer_profile::Profiler::new().branches().profile(interpret)?;
    /// println!("{}", recording.branches()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn branches(self) -> Self {
        Self { branches: true, ..self }
    }

    /// Runs `work` once, and gives its result and the samples. If sampling cannot start, `work` does not run.
    pub fn profile<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Recording), SamplingError> {
        self.sample_during(Subject::OwnProcess, work)
    }

    /// Samples another process while `work` runs.
    #[doc(hidden)]
    pub fn profile_process<T>(
        &self,
        process: ProcessId,
        work: impl FnOnce() -> T,
    ) -> Result<(T, Recording), SamplingError> {
        self.sample_during(Subject::Process(process), work)
    }

    fn sample_during<T>(
        &self,
        subject: Subject,
        work: impl FnOnce() -> T,
    ) -> Result<(T, Recording), SamplingError> {
        let mut request = Request::new(&self.event).map_err(|error| SamplingError(error.into()))?;
        request.rate = self.rate;
        request.memory = self.memory.clone().map(|memory| Memory { rate: self.rate, ..memory });
        request.branches = self.branches;
        let (tell_started, started) = mpsc::channel();
        // Dropped at the end of the region, also by a panic.
        let (in_region, region) = mpsc::channel::<()>();
        let reader = thread::Builder::new()
            .name("sampler".to_owned())
            .spawn(move || record(&request, subject, &tell_started, &region))
            .map_err(|error| SamplingError(failed(&error)))?;
        // Opaque to the optimiser, so that the work cannot move out of the region.
        let result = started.recv().map(|()| black_box(black_box(work)()));
        drop(in_region);
        let recording = reader.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        let recording = recording.map_err(SamplingError)?;
        Ok((result.expect("a recording was made, so it had started"), recording))
    }
}

/// Runs on a thread of its own, which is not sampled.
fn record(
    request: &Request,
    subject: Subject,
    tell_started: &Sender<()>,
    region: &Receiver<()>,
) -> Result<Recording, Failure> {
    let sampler = sampling::start(request, subject)?;
    let saver = Saver::new(Cursor::new(Vec::new()), Extras::of(sampler.obtained()))
        .map_err(|error| failed(&error))?;
    let mut recorder = Recorder::new(sampler, saver).map_err(|error| failed(&error))?;
    let _ = tell_started.send(());
    while region.try_recv() == Err(TryRecvError::Empty) {
        recorder.pump(LONGEST_WAIT)?;
    }
    let (saver, drained) = recorder.finish();
    drained?;
    let (profile, file) = saver.finish();
    let file = file.map_err(|error| failed(&error))?.into_inner();
    Ok(Recording { file, profile, hotspots: OnceLock::new() })
}

fn failed(error: &io::Error) -> Failure {
    Reason::new(Cause::Failed, format!("cannot record: {error}")).into()
}

impl Recording {
    /// The hottest functions and lines, and whatever weakens them. The first call reads the symbols.
    pub fn hotspots(&self) -> &Hotspots {
        self.hotspots.get_or_init(|| Hotspots::of(self.profile.clone()))
    }

    /// The accesses by level, line, data and node. It fails unless [memory](Profiler::memory) was sampled.
    pub fn accesses(&self) -> Result<MemoryAccesses, Unreadable> {
        MemoryAccesses::of_saved(&self.file)
    }

    /// The hot and the mispredicted branches. It fails unless [branches](Profiler::branches) were recorded.
    pub fn branches(&self) -> Result<HotBranches, Unreadable> {
        HotBranches::of_saved(&self.file)
    }

    /// Writes a perf.data, which `cyclometer report` reads.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, &self.file)
    }
}

impl fmt::Display for Recording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hotspots().fmt(formatter)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Recording").field("events", &self.profile.events).finish_non_exhaustive()
    }
}

impl SamplingError {
    /// The obstacle and its remedy, unless the request itself was wrong or a system call failed.
    pub fn reason(&self) -> Option<&Reason> {
        match &self.0 {
            Failure::Unavailable(reason) => Some(reason),
            Failure::Error(_) => None,
        }
    }
}
