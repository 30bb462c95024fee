//! Open counters. They run from the moment they are opened and are never reset: a reading is the
//! difference of two snapshots.

use std::fmt;
use std::hint::black_box;
use std::marker::PhantomData;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::backend::{Backend, Edge, Session};
use crate::sys::Native;
use crate::{Error, Readings, Request, Running};

type NativeSession = <Native as Backend>::Session;
type NativeSnapshot = <NativeSession as Session>::Snapshot;

/// Counters that are open and running. Reading them allocates nothing.
///
/// They stay on the thread that opened them, since another thread that read the registers would get
/// its own core's values:
///
/// ```compile_fail,E0277
/// let counters = cyclometer::Counters::open(["instructions"]).unwrap();
/// std::thread::spawn(move || drop(counters));
/// ```
pub struct Counters {
    pub(crate) session: NativeSession,
    start: NativeSnapshot,
    end: NativeSnapshot,
    identity: Identity,
    awaits_command: bool,
    thread_bound: PhantomData<*const ()>,
}

/// The totals of one set of [`Counters`] at one moment.
#[derive(Clone)]
pub struct Snapshot {
    totals: NativeSnapshot,
    owner: Identity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity(usize);

impl Identity {
    fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Counters {
    /// Opens `events`, in perf's syntax, for the calling thread.
    ///
    /// An event that this machine cannot count is no error: its readings are unavailable, and say
    /// why. Use a [`Request`] for other targets, or for exact counts of more events than fit.
    ///
    /// ```
    /// let mut counters = cyclometer::Counters::open(["instructions", "page-faults"])?;
    /// let (data, readings) = counters.measure(|| vec![1_u8; 1 << 20]);
    /// println!("{} bytes cost:\n{readings}", data.len());
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    pub fn open(events: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        Request::new(events)?.plan()?.open()
    }

    pub(crate) fn new(session: NativeSession, awaits_command: bool) -> Self {
        let mut counters = Self {
            start: session.blank(),
            end: session.blank(),
            session,
            identity: Identity::new(),
            awaits_command,
            thread_bound: PhantomData,
        };
        if !awaits_command {
            // The first read faults in its code and buffers; no window should pay for that.
            counters.session.read(Edge::Closing, &mut counters.end);
            counters.start();
        }
        counters
    }

    /// Runs `work` once, and gives its result and what it cost.
    #[inline(always)]
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> (T, Readings) {
        self.start();
        // Opaque to the optimiser, so that the work cannot move out from between the reads.
        let result = black_box(black_box(work)());
        (result, self.stop())
    }

    /// Begins a window. Until the first call, the window begins where the counters were opened.
    #[inline(always)]
    pub fn start(&mut self) {
        self.session.read(Edge::Opening, &mut self.start);
    }

    /// What was counted since [`start`](Self::start). The counters keep running.
    #[inline(always)]
    pub fn stop(&mut self) -> Readings {
        self.session.read(Edge::Closing, &mut self.end);
        self.window()
    }

    #[inline(never)]
    fn window(&mut self) -> Readings {
        self.session.readings(&self.start, &self.end).into_iter().collect()
    }

    /// The snapshot with which the current window began.
    ///
    /// Snapshots serve windows that overlap or follow each other without a gap:
    ///
    /// ```
    /// let mut counters = cyclometer::Counters::open(["page-faults"])?;
    /// let mut before = counters.origin();
    /// let mut after = before.clone();
    /// for size in [1 << 20, 1 << 22] {
    ///     std::hint::black_box(vec![1_u8; size]);
    ///     counters.read(&mut after);
    ///     println!("{}", counters.between(&before, &after));
    ///     std::mem::swap(&mut before, &mut after);
    /// }
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    pub fn origin(&self) -> Snapshot {
        Snapshot { totals: self.start.clone(), owner: self.identity }
    }

    /// Overwrites `snapshot` with the present totals.
    ///
    /// # Panics
    /// If the snapshot belongs to other counters.
    #[inline(always)]
    pub fn read(&mut self, snapshot: &mut Snapshot) {
        self.check_owner(snapshot);
        self.session.read(Edge::Closing, &mut snapshot.totals);
    }

    /// What was counted from `earlier` to `later`.
    ///
    /// # Panics
    /// If a snapshot belongs to other counters.
    pub fn between(&mut self, earlier: &Snapshot, later: &Snapshot) -> Readings {
        self.check_owner(earlier);
        self.check_owner(later);
        self.session.readings(&earlier.totals, &later.totals).into_iter().collect()
    }

    /// Starts `command` and counts it from its first instruction. The counters must have been
    /// planned for [`Target::Command`](crate::Target::Command).
    ///
    /// To capture its output, give it a file or an [`io::pipe`](std::io::pipe); the other end of a
    /// `Stdio::piped()` is closed. On Windows its creation flags are replaced.
    // Inline, so that only a program that runs commands compiles the code for that.
    #[inline]
    pub fn spawn(mut self, command: Command) -> Result<Running, Error> {
        if !self.awaits_command {
            return Err(Error::target("these counters were not planned for a command"));
        }
        let id = self.session.launch(command, &mut self.start)?;
        // Only now is there something to count, so snapshots have changed their shape.
        self.end = self.session.blank();
        self.identity = Identity::new();
        self.awaits_command = false;
        Ok(Running::new(self, id))
    }

    /// Whether the process of a [`Target::Process`](crate::Target::Process) has exited.
    pub fn target_has_exited(&mut self) -> bool {
        self.session.target_has_exited()
    }

    /// Whether threads have started, ended or changed their names since a split by thread fixed its parts.
    #[cfg(feature = "topology")]
    #[doc(hidden)]
    pub fn threads_have_changed(&self) -> bool {
        self.session.threads_have_changed()
    }

    #[inline(always)]
    fn check_owner(&self, snapshot: &Snapshot) {
        assert!(snapshot.owner == self.identity, "the snapshot belongs to other counters");
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counters").field(&self.identity).finish_non_exhaustive()
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.owner).finish_non_exhaustive()
    }
}
