//! How many stacks reach the start of their thread.

use rustc_hash::FxHashMap;

use super::View;
use super::named::frames;
use crate::profile::{FrameId, Profile, Tally};
use crate::record::{Completeness, EventId};
use crate::symbols::{Search, Symbolizer};

/// Where threads start. A walk by frame pointers ends a few calls short of `_start` in a C library that keeps
/// none, so the functions on the way to `main` count too.
const FIRST_FUNCTIONS: [&str; 32] = [
    // Linux and Android.
    "_start",
    "_start_main",
    "_dl_start",
    "_dl_start_user",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "__libc_init",
    "main",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "__GI___clone",
    "__GI___clone3",
    "start_thread",
    "__start_thread",
    // Linux's own threads.
    "ret_from_fork",
    "ret_from_fork_asm",
    "cpu_startup_entry",
    "secondary_startup_64",
    "secondary_startup_64_no_verify",
    "common_startup_64",
    // macOS.
    "start",
    "_dyld_start",
    "thread_start",
    "start_wqthread",
    // Windows.
    "RtlUserThreadStart",
    "BaseThreadInitThunk",
    "KiStartSystemThread",
    "KiIdleLoop",
    // Go.
    "runtime.goexit",
];

/// Samples, by the state of their stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackCounts {
    /// They reach their thread's start.
    pub complete: u64,
    /// They outgrew what was recorded.
    pub too_deep: u64,
    /// They stop in the middle.
    pub broken: u64,
    /// They end in code with no name, which may or may not be the start.
    pub unknown: u64,
    /// They hold only the running instruction.
    pub not_recorded: u64,
}

impl StackCounts {
    /// Where the recording does not tell, the outermost function's name does.
    pub fn of(view: &View<'_>) -> Self {
        let named = view.named;
        Self::count(&named.profile, view.tallies(), |frame| {
            let function = named.function(named.sites(frame)[0].function);
            function.is_known.then(|| is_first(&function.name))
        })
    }

    /// As [`Self::of`], but far cheaper than naming a profile: only the outermost frames are looked up.
    pub fn unnamed(profile: &Profile, event: EventId) -> Self {
        let mut symbolizer = Symbolizer::new(Search::default());
        let mut known = FxHashMap::default();
        let starts_thread = |id: FrameId| {
            *known.entry(id).or_insert_with(|| {
                let frame = &profile.frames[id.0 as usize];
                let found = frame.module.zip(frame.address).and_then(|(module, (address, role))| {
                    symbolizer.lookup(&profile.modules[module.0 as usize], address, role).pop()
                });
                found.as_ref().or(frame.symbol.as_deref()).map(|symbol| is_first(&symbol.function))
            })
        };
        Self::count(profile, profile.tallies.iter().filter(|tally| tally.event == event), starts_thread)
    }

    fn count<'a>(
        profile: &Profile,
        tallies: impl Iterator<Item = &'a Tally>,
        mut starts_thread: impl FnMut(FrameId) -> Option<bool>,
    ) -> Self {
        let mut counts = Self::default();
        for tally in tallies {
            let count = match judge(profile, tally, &mut starts_thread) {
                Completeness::Complete => &mut counts.complete,
                Completeness::TooDeep => &mut counts.too_deep,
                Completeness::Broken => &mut counts.broken,
                Completeness::Unknown => &mut counts.unknown,
                Completeness::NotRecorded => &mut counts.not_recorded,
            };
            *count = count.saturating_add(tally.samples);
        }
        counts
    }

    /// Those known to lack their outer frames.
    pub fn truncated(&self) -> u64 {
        self.too_deep.saturating_add(self.broken)
    }
}

/// `starts_thread` gives `None` for a frame with no name.
fn judge(
    profile: &Profile,
    tally: &Tally,
    starts_thread: &mut impl FnMut(FrameId) -> Option<bool>,
) -> Completeness {
    if tally.completeness != Completeness::Unknown {
        return tally.completeness;
    }
    let mut frames: Vec<_> = frames(profile, tally.stack).collect();
    let mut verdict = Completeness::Broken;
    while let Some(id) = frames.pop() {
        match (starts_thread(id), profile.frames[id.0 as usize].module) {
            (Some(true), _) => return Completeness::Complete,
            (Some(false), Some(_)) => return verdict,
            // A walk by frame pointers ends with a word that is no address of code.
            (None, None) => {}
            // A stripped C library, or a label that a tool put above the stack, such as the thread's name.
            (None, Some(_)) | (Some(false), None) => verdict = Completeness::Unknown,
        }
    }
    Completeness::Unknown
}

/// Allows for ``module`name``, `module!name` and `name@VERSION`.
fn is_first(name: &str) -> bool {
    let name = name.rsplit(['`', '!']).next().unwrap_or(name);
    FIRST_FUNCTIONS.contains(&name.split('@').next().unwrap_or(name))
}
