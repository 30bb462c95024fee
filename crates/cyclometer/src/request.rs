//! What to count, and for whom.

use std::path::PathBuf;

use crate::event::{self, Event};
use crate::table::Tables;
use crate::{CpuSet, Error, Plan, ProcessId};

/// Whose work is counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The thread that opens the counters, and no other.
    #[default]
    Thread,
    /// A running process with its threads, present and future; on Linux also its children.
    Process(ProcessId),
    /// The command given to [`Counters::spawn`](crate::Counters::spawn), with all that it starts.
    Command,
    /// Everything that runs on any CPU.
    AllCpus,
    /// Everything that runs on these CPUs.
    Cpus(CpuSet),
    /// A Linux control group: its directory, or its name below the cgroup mount.
    Cgroup(PathBuf),
}

/// How each reading is divided into [parts](crate::Reading::parts).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// By core type, on a CPU that has several.
    #[default]
    CoreKind,
    /// By CPU. The target must be CPUs or a cgroup.
    Cpu,
    /// By thread. The target must be a process.
    Thread,
}

/// Events to count, and a target to count them for.
///
/// ```
/// use cyclometer::{ProcessId, Request, Target};
/// let mut counters = Request::new(["{cycles,instructions}:u", "page-faults"])?
///     .target(Target::Process(ProcessId::current()))
///     .plan()?
///     .open()?;
/// let (_, readings) = counters.measure(|| std::thread::spawn(|| vec![1_u8; 1 << 20]).join());
/// assert_eq!(readings.len(), 3);
/// # Ok::<(), cyclometer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) events: Vec<Event>,
    pub(crate) target: Target,
    pub(crate) split: Split,
    pub(crate) tables: Tables,
}

impl Request {
    /// Parses events in perf's syntax. Each item may be a list with commas.
    pub fn new(events: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut parsed = Vec::new();
        for list in events {
            event::parse_into(list.as_ref(), &mut parsed)?;
        }
        Ok(Self {
            events: parsed,
            target: Target::default(),
            split: Split::default(),
            tables: Tables::default(),
        })
    }

    /// Chooses whose work is counted. The default is the calling thread.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Chooses how readings are divided.
    ///
    /// ```
    /// use cyclometer::{ProcessId, Request, Split, Target};
    /// let request = Request::new(["task-clock"])?.target(Target::Process(ProcessId::current()));
    /// let readings = request.split(Split::Thread).plan()?.measure(|| vec![1_u8; 1 << 20])?;
    /// for part in readings[0].parts() {
    ///     println!("{}: {:?}", part.slice, part.value.amount());
    /// }
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    #[must_use]
    pub fn split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// Chooses where vendors' event names are looked up. The default is the installed tables.
    #[doc(hidden)]
    #[must_use]
    pub fn tables(self, tables: Tables) -> Self {
        Self { tables, ..self }
    }

    /// Resolves the events for this machine, tries them, and divides them into passes that fit.
    pub fn plan(&self) -> Result<Plan, Error> {
        match (self.split, &self.target) {
            (_, Target::Cpus(cpus)) if cpus.is_empty() => Err(Error::target("the list of CPUs is empty")),
            (Split::CoreKind, _)
            | (Split::Cpu, Target::AllCpus | Target::Cpus(_) | Target::Cgroup(_))
            | (Split::Thread, Target::Process(_)) => Plan::new(self),
            (Split::Cpu, _) => Err(Error::target("a split by CPU needs CPUs or a cgroup as its target")),
            (Split::Thread, _) => {
                Err(Error::target("a split by thread needs a running process as its target"))
            }
        }
    }

    /// The raw codes and the back end's own names among the events, as they were written.
    #[doc(hidden)]
    pub fn native_names(&self) -> Vec<String> {
        use crate::event::Selector::{Native, Raw};
        let native = self.events.iter().filter(|event| matches!(event.selector, Raw(_) | Native(_)));
        native.map(|event| event.label.clone()).collect()
    }
}
