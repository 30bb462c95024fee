//! The Firefox Profiler's processed format.

use cyclometer::ProcessId;
use cyclometer_output::printable;
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;

use crate::module::ModuleKind;
use crate::profile::{StackId, Tally, ThreadIndex};
use crate::record::WeightUnit;
use crate::sum::OFF_CPU;
use crate::view::{Cost, NamedProfile, View};

const MILLISECOND: u64 = 1_000_000;

/// Samples keep their times if the profile has a timeline. Otherwise they are laid end to end.
///
/// A sample's weight there is a whole number of samples, so unequal weights are given in mean samples.
pub fn firefox(view: &View<'_>, title: &str) -> serde_json::Result<String> {
    let profile = &view.named.profile;
    let moments = || {
        let with_tally =
            profile.timeline.iter().map(|moment| (moment, &profile.tallies[moment.tally as usize]));
        with_tally.filter(|(_, tally)| view.holds(tally))
    };
    let timed = moments().fold(0_u64, |sum, (moment, _)| sum.saturating_add(moment.samples));
    let mean = view
        .total
        .weight
        .checked_div(view.total.samples)
        .filter(|_| view.event.unit == WeightUnit::Nanoseconds);
    let interval = mean.filter(|mean| *mean > 0).unwrap_or(MILLISECOND);

    let untimed = if timed == view.total.samples { "" } else { ", in no order of time" };
    let mut builder = Builder::new(view, &format!("{title}: {}{untimed}", view.event.name), interval);
    if untimed.is_empty() {
        let start = moments().map(|(moment, _)| moment.time.0).min().unwrap_or(0);
        for (moment, tally) in moments() {
            builder.add(
                tally,
                moment.time.0 - start,
                Cost { weight: moment.weight, samples: moment.samples },
            );
        }
    } else {
        let mut clocks: FxHashMap<ThreadIndex, u64> = FxHashMap::default();
        for tally in view.tallies() {
            let clock = clocks.entry(tally.thread).or_default();
            builder.add(tally, *clock, tally.into());
            *clock = clock.saturating_add(interval.saturating_mul(tally.samples));
        }
    }
    if builder.is_cpu_time {
        return serde_json::to_string(&builder.profile);
    }
    // Without its unit, the profiler ignores the CPU time of 0 that each sample has to be given.
    let mut document = serde_json::to_value(&builder.profile)?;
    document["meta"].as_object_mut().and_then(|meta| meta.remove("sampleUnits"));
    Ok(document.to_string())
}

struct Builder<'a> {
    named: &'a NamedProfile,
    total: Cost,
    is_cpu_time: bool,
    profile: Profile,
    user: CategoryHandle,
    kernel: CategoryHandle,
    processes: FxHashMap<ProcessId, ProcessHandle>,
    threads: FxHashMap<ThreadIndex, ThreadHandle>,
    /// With each, what rounding its weights has left over so far.
    stacks: FxHashMap<(ThreadIndex, Option<StackId>), (Option<StackHandle>, f64)>,
}

impl<'a> Builder<'a> {
    fn new(view: &View<'a>, title: &str, interval: u64) -> Self {
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new(&printable(title), start, SamplingInterval::from_nanos(interval));
        profile.set_symbolicated(true);
        let user = profile.add_category("User", CategoryColor::Yellow);
        let kernel = profile.add_category("Kernel", CategoryColor::Orange);
        let (processes, threads, stacks) = Default::default();
        let is_cpu_time = view.event.unit == WeightUnit::Nanoseconds
            && ![OFF_CPU, "wall-clock"].contains(&&*view.event.name);
        Self {
            named: view.named,
            total: view.total,
            is_cpu_time,
            profile,
            user,
            kernel,
            processes,
            threads,
            stacks,
        }
    }

    fn add(&mut self, tally: &Tally, nanoseconds: u64, cost: Cost) {
        let thread = self.thread(tally.thread);
        let key = (tally.thread, tally.stack);
        let (stack, owed) =
            self.stacks.get(&key).copied().unwrap_or_else(|| (self.stack(thread, tally.stack), 0.0));
        let exact = owed + cost.share_of(self.total) * self.total.samples as f64;
        self.stacks.insert(key, (stack, exact - exact.round()));
        let time = Timestamp::from_nanos_since_reference(nanoseconds);
        // The format's weights have 32 bits. Larger ones take several samples, within reason.
        let pieces = (exact / f64::from(i32::MAX)).ceil().clamp(1.0, 4096.0);
        let cpu = CpuDelta::from_nanos(if self.is_cpu_time { cost.weight / pieces as u64 } else { 0 });
        for _ in 0..pieces as usize {
            self.profile.add_sample(thread, time, stack, cpu, (exact / pieces).round() as i32);
        }
    }

    fn thread(&mut self, index: ThreadIndex) -> ThreadHandle {
        *self.threads.entry(index).or_insert_with(|| {
            let thread = &self.named.profile.threads[index.0 as usize];
            let name = printable(thread.name.as_deref().unwrap_or("thread"));
            let start = Timestamp::from_nanos_since_reference(0);
            let id = thread.task.process;
            let process =
                *self.processes.entry(id).or_insert_with(|| self.profile.add_process(&name, id.0, start));
            let is_main = thread.task.thread.0 == u64::from(id.0);
            if is_main {
                self.profile.set_process_name(process, &name);
            }
            let handle = self.profile.add_thread(process, thread.task.thread.0 as u32, start, is_main);
            self.profile.set_thread_name(handle, &name);
            handle
        })
    }

    fn stack(&mut self, thread: ThreadHandle, stack: Option<StackId>) -> Option<StackHandle> {
        let named = self.named;
        let frames = named.walk(stack).map(|site| {
            let function = named.function(site.function);
            let is_kernel =
                function.module.is_some_and(|module| named.module(module).kind == ModuleKind::Kernel);
            FrameInfo {
                frame: Frame::Label(self.profile.intern_string(&printable(&function.name))),
                category_pair: if is_kernel { self.kernel } else { self.user }.into(),
                flags: FrameFlags::empty(),
            }
        });
        let frames: Vec<FrameInfo> = frames.collect();
        self.profile.intern_stack_frames(thread, frames.into_iter().rev())
    }
}
