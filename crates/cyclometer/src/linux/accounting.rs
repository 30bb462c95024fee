//! What the kernel records for every task, with no privilege and no PMU: CPU times, faults,
//! switches, peak memory and I/O. Each figure is read, and can fail, on its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::group::OwnReads;
use super::procfs::{self, StatColumn};
use super::{Errno, LinuxSys, Usage, Whose, sites};
use crate::event::{Event, Portable};
use crate::{Cause, Modes, ProcessId, Reading, Reason, Scope, Value};

/// The kernel sums resident pages lazily, and on its way to `exec` the child maps code in blocks of 64 KiB.
const PEAK_SLACK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Figure {
    CpuTime,
    UserTime,
    SystemTime,
    MinorFaults,
    MajorFaults,
    VoluntarySwitches,
    InvoluntarySwitches,
    PeakMemory,
    ReadCalls,
    WriteCalls,
    ReadBytes,
    WriteBytes,
    DiskReadBytes,
    DiskWriteBytes,
}

use Figure::*;

const IO_FIELDS: [(Figure, &str); 6] = [
    (ReadCalls, "syscr"),
    (WriteCalls, "syscw"),
    (ReadBytes, "rchar"),
    (WriteBytes, "wchar"),
    (DiskReadBytes, "read_bytes"),
    (DiskWriteBytes, "write_bytes"),
];

impl Figure {
    /// The figures whose sum is this event. Accounting cannot tell user mode from kernel mode.
    pub(super) fn for_event(event: &Event) -> Option<&'static [Self]> {
        let figures: &[Self] = match event.portable()? {
            Portable::TaskClock | Portable::CpuClock => &[CpuTime],
            Portable::UserTime => return Some(&[UserTime]),
            Portable::SystemTime => return Some(&[SystemTime]),
            Portable::PageFaults => &[MinorFaults, MajorFaults],
            Portable::MinorFaults => &[MinorFaults],
            Portable::MajorFaults => &[MajorFaults],
            Portable::ContextSwitches => &[VoluntarySwitches, InvoluntarySwitches],
            Portable::VoluntarySwitches => return Some(&[VoluntarySwitches]),
            Portable::InvoluntarySwitches => return Some(&[InvoluntarySwitches]),
            Portable::PeakMemory => return Some(&[PeakMemory]),
            Portable::ReadCalls => return Some(&[ReadCalls]),
            Portable::WriteCalls => return Some(&[WriteCalls]),
            Portable::ReadBytes => return Some(&[ReadBytes]),
            Portable::WriteBytes => return Some(&[WriteBytes]),
            Portable::DiskReadBytes => return Some(&[DiskReadBytes]),
            Portable::DiskWriteBytes => return Some(&[DiskWriteBytes]),
            _ => return None,
        };
        // These stand in for a perf event, and must not stand in for a narrower one.
        event.modifiers.modes().is_none_or(|modes| modes == Modes::All).then_some(figures)
    }

    fn is_io(self) -> bool {
        IO_FIELDS.iter().any(|(figure, _)| *figure == self)
    }

    fn is_switches(self) -> bool {
        matches!(self, VoluntarySwitches | InvoluntarySwitches)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gap {
    Unread,
    /// A command's figures exist only once it has exited.
    Pending,
    NotKept,
    ForeignProc,
    Failed(Errno),
}

/// The figures at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Figures([Result<u64, Gap>; DiskWriteBytes as usize + 1]);

impl Figures {
    pub(super) const UNREAD: Self = Self([Err(Gap::Unread); _]);
    pub(super) const PENDING: Self = Self([Err(Gap::Pending); _]);

    /// A child's figures just before its `exec`, by when it has done no I/O.
    pub(super) fn at_departure(usage: Usage) -> Self {
        let mut figures = Self([Ok(0); _]);
        figures.set_final_usage(usage);
        figures
    }

    fn set(&mut self, figure: Figure, value: Result<u64, Gap>) {
        self.0[figure as usize] = value;
    }

    /// For a task that is not running, the two times add up to its exact CPU time.
    pub(super) fn set_final_usage(&mut self, usage: Usage) {
        self.set(CpuTime, Ok(nanoseconds(usage.cpu_time())));
        self.set_usage(Ok(usage));
    }

    fn set_usage(&mut self, usage: Result<Usage, Errno>) {
        let usage = usage.map_err(Gap::Failed);
        self.set(UserTime, usage.map(|usage| nanoseconds(usage.user_time)));
        self.set(SystemTime, usage.map(|usage| nanoseconds(usage.system_time)));
        self.set(MinorFaults, usage.map(|usage| usage.minor_faults));
        self.set(MajorFaults, usage.map(|usage| usage.major_faults));
        self.set(VoluntarySwitches, usage.map(|usage| usage.voluntary_switches));
        self.set(InvoluntarySwitches, usage.map(|usage| usage.involuntary_switches));
        self.set(PeakMemory, usage.map(|usage| usage.peak_bytes));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    Live(Whose),
    Command(ProcessId),
}

/// Reads one holder's figures.
pub(super) struct Account<S: LinuxSys> {
    holder: Holder,
    wants_usage: bool,
    /// Kept open, because only root may open the file once its process is a zombie.
    io: Option<Result<S::File, Gap>>,
    /// For another process: its `stat` and `status`, and the `status` of each of its threads.
    files: Option<(PathBuf, PathBuf, Result<Vec<PathBuf>, Errno>)>,
    buffer: Box<[u8]>,
}

impl<S: LinuxSys> Account<S> {
    pub(super) fn open(sys: &S, holder: Holder, wanted: &[Figure]) -> Self {
        let directory = PathBuf::from(match holder {
            Holder::Live(Whose::Thread) => "/proc/thread-self".to_owned(),
            Holder::Live(Whose::OwnProcess) => "/proc/self".to_owned(),
            Holder::Live(Whose::Process(process)) | Holder::Command(process) => format!("/proc/{process}"),
        });
        let mut files = None;
        if let Holder::Live(Whose::Process(process)) = holder {
            let threads = if wanted.iter().any(|figure| figure.is_switches()) {
                sites::threads(sys, process)
            } else {
                Ok(Vec::new())
            };
            let statuses = threads.map(|threads| {
                threads.iter().map(|thread| directory.join(format!("task/{thread}/status"))).collect()
            });
            files = Some((directory.join("stat"), directory.join("status"), statuses));
        }
        Self {
            holder,
            wants_usage: wanted.iter().any(|figure| !figure.is_io()),
            io: wanted.iter().any(|figure| figure.is_io()).then(|| match holder {
                Holder::Command(_) if sites::is_proc_foreign(sys) => Err(Gap::ForeignProc),
                _ => sys.open_file(&directory.join("io")).map_err(Gap::Failed),
            }),
            buffer: vec![0; if files.is_some() { 1 << 16 } else { 512 }].into(),
            files,
        }
    }

    pub(super) fn read_io(&mut self, sys: &S, own_reads: &mut OwnReads, into: &mut Figures) {
        let Some(file) = &self.io else { return };
        let length = file
            .as_ref()
            .map_err(|gap| *gap)
            .and_then(|file| sys.read_front(file, &mut self.buffer).map_err(Gap::Failed));
        let is_own = matches!(self.holder, Holder::Live(Whose::Thread | Whose::OwnProcess));
        for (figure, name) in IO_FIELDS {
            let ours = match figure {
                ReadCalls if is_own => own_reads.calls,
                ReadBytes if is_own => own_reads.bytes,
                _ => 0,
            };
            let total =
                length.and_then(|length| procfs::number(&self.buffer[..length], name).ok_or(Gap::NotKept));
            into.set(figure, total.map(|total| total.saturating_sub(ours)));
        }
        own_reads.add(length.unwrap_or(0));
    }

    pub(super) fn read_usage(&mut self, sys: &S, into: &mut Figures) {
        let (Holder::Live(whose), true) = (self.holder, self.wants_usage) else { return };
        // Reading the clock also brings the run time behind getrusage up to date.
        into.set(CpuTime, sys.cpu_time(whose).map(nanoseconds).map_err(Gap::Failed));
        let Some((stat, status, thread_statuses)) = &self.files else {
            return into.set_usage(sys.usage(whose));
        };

        let tick_ns = 1_000_000_000 / sys.ticks_per_second();
        let stat = read(sys, stat, &mut self.buffer);
        let column = |column| procfs::stat_number(stat?, column).ok_or(Gap::NotKept);
        into.set(MinorFaults, column(StatColumn::MinorFaults));
        into.set(MajorFaults, column(StatColumn::MajorFaults));
        into.set(UserTime, column(StatColumn::UserTicks).map(|ticks| ticks * tick_ns));
        into.set(SystemTime, column(StatColumn::SystemTicks).map(|ticks| ticks * tick_ns));

        let field = |status: Result<&[u8], Gap>, name| procfs::number(status?, name).ok_or(Gap::NotKept);
        into.set(
            PeakMemory,
            field(read(sys, status, &mut self.buffer), "VmHWM").map(|kibibytes| kibibytes * 1024),
        );

        let mut sum = |paths: &[PathBuf]| {
            paths.iter().try_fold((0, 0), |(voluntary, involuntary), path| {
                let status = read(sys, path, &mut self.buffer);
                Ok((
                    voluntary + field(status, "voluntary_ctxt_switches")?,
                    involuntary + field(status, "nonvoluntary_ctxt_switches")?,
                ))
            })
        };
        let switches = thread_statuses.as_deref().map_err(|errno| Gap::Failed(*errno)).and_then(&mut sum);
        into.set(VoluntarySwitches, switches.map(|both| both.0));
        into.set(InvoluntarySwitches, switches.map(|both| both.1));
    }

    pub(super) fn reading(
        &self,
        position: usize,
        event: &Event,
        figures: &[Figure],
        start: &Figures,
        end: &Figures,
    ) -> Reading {
        let each = figures.iter().map(|figure| self.value(*figure, start, end));
        let value = each.fold(Value::count(0), |sum, value| sum.plus(&value));
        event.reading(position, value, self.source(figures[0]), self.scope(figures[0]))
    }

    fn value(&self, figure: Figure, start: &Figures, end: &Figures) -> Value {
        let imprecise = |text| Reason::new(Cause::Imprecise, text);
        let (start, end) = match (start.0[figure as usize], end.0[figure as usize]) {
            (Ok(start), Ok(end)) => (start, end),
            (Err(gap), _) | (_, Err(gap)) => return Value::Unavailable(self.explain(figure, gap)),
        };
        let change = end.checked_sub(start).map_or_else(
            || Value::Unavailable(Reason::new(Cause::NotCounted, "the window ends before it starts")),
            Value::count,
        );
        match (figure, self.holder) {
            (PeakMemory, Holder::Command(_)) if end <= start + PEAK_SLACK_BYTES => Value::count(end)
                .weaken(imprecise("an upper bound: the process was this large before the command began")),
            (PeakMemory, _) if end <= start => {
                Value::count(end).weaken(imprecise("an upper bound: the peak was reached before this window"))
            }
            (PeakMemory, _) => Value::count(end),
            (UserTime | SystemTime, _) => {
                change.weaken(imprecise("the kernel splits CPU time by sampling at its timer tick"))
            }
            (CpuTime, Holder::Live(Whose::OwnProcess | Whose::Process(_))) => {
                change.weaken(imprecise("the CPU time of a running thread lags by up to a timer tick"))
            }
            _ => change,
        }
    }

    fn explain(&self, figure: Figure, gap: Gap) -> Reason {
        let is_other = matches!(self.holder, Holder::Live(Whose::Process(_)));
        match gap {
            Gap::Unread => Reason::new(Cause::NotCounted, "one end of the window was never read"),
            Gap::Pending => {
                Reason::new(Cause::NotSupported, "the kernel reports this only for the command's whole run")
            }
            Gap::ForeignProc => {
                Reason::new(Cause::NotSupported, sites::FOREIGN_PROC).with_remedy(sites::MOUNT_OWN_PROC)
            }
            Gap::Failed(errno) if errno.is_descriptor_limit() => super::diagnosis::too_many_files(),
            Gap::Failed(errno) if errno.is_denial() => super::diagnosis::foreign_process(),
            Gap::Failed(Errno::ENOENT) if figure.is_io() => {
                Reason::new(Cause::NotSupported, "this kernel keeps no I/O totals, or /proc is not mounted")
                    .with_remedy("boot a kernel with CONFIG_TASK_IO_ACCOUNTING=y")
            }
            Gap::NotKept | Gap::Failed(Errno::ENOENT | Errno::ESRCH | Errno::EINVAL) if is_other => {
                Reason::new(
                    Cause::NotCounted,
                    "the process or one of its threads exited, and took its totals with it",
                )
            }
            Gap::NotKept => Reason::new(Cause::NotSupported, "this kernel does not keep this figure"),
            Gap::Failed(errno) => {
                Reason::new(Cause::Failed, format!("reading the kernel's accounting failed with {errno}"))
            }
        }
    }

    fn source(&self, figure: Figure) -> &'static str {
        match (figure, self.holder) {
            _ if figure.is_io() => "procfs",
            (CpuTime, Holder::Live(_)) => "clock",
            (_, Holder::Live(Whose::Process(_))) => "procfs",
            _ => "getrusage",
        }
    }

    fn scope(&self, figure: Figure) -> Scope {
        let subject = match (self.holder, figure) {
            (Holder::Command(_), PeakMemory) => {
                "largest process among the command and the children it waited for"
            }
            (Holder::Command(_), _) => "command with the children it waited for",
            (Holder::Live(_), PeakMemory) => "process",
            (Holder::Live(Whose::Thread), _) => "calling thread only",
            (Holder::Live(Whose::Process(_)), _) if figure.is_switches() => {
                "threads that the process had at the start"
            }
            (Holder::Live(_), _) if figure.is_io() => "process with the children it waited for",
            (Holder::Live(_), _) => "process without its children",
        };
        match figure {
            UserTime => Scope::of(subject).in_modes(Modes::User),
            SystemTime => Scope::of(subject).in_modes(Modes::Kernel),
            _ if figure == PeakMemory || figure.is_io() => Scope::of(subject),
            _ => Scope::of(subject).in_modes(Modes::All),
        }
    }
}

fn read<'a, S: LinuxSys>(sys: &S, path: &Path, buffer: &'a mut [u8]) -> Result<&'a [u8], Gap> {
    let length = sys.open_file(path).and_then(|file| sys.read_front(&file, buffer)).map_err(Gap::Failed)?;
    Ok(&buffer[..length])
}

pub(super) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
