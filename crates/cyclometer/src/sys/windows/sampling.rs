//! The calls that only sampling makes.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use windows_sys::Win32::Storage::FileSystem::QueryDosDeviceW;
use windows_sys::Win32::System::Diagnostics::Etw::*;
use windows_sys::Win32::System::SystemInformation::GetSystemWindowsDirectoryW;

use super::handle::{bytes_of, last_error, no_error, wide};
use super::tracing::{query_function, set_list, set_profile_privilege, watch_for_interrupt};
use crate::windows::{LoggerHandle, Outcome, SourceId};

const WHOLE_MACHINE: LoggerHandle = LoggerHandle(0);

/// For classes that read and fill a fixed number of `ULONG`s.
fn query<const N: usize>(
    logger: LoggerHandle,
    class: TRACE_QUERY_INFO_CLASS,
    mut words: [u32; N],
) -> Outcome<[u32; N]> {
    let (query, handle, mut length) = (query_function()?, CONTROLTRACE_HANDLE { Value: logger.0 }, 0);
    // SAFETY: the size is that of the array.
    no_error(unsafe {
        query(handle, class, words.as_mut_ptr().cast(), bytes_of::<[u32; N]>(), &mut length)
    })?;
    Ok(words)
}

pub(super) fn group_masks(logger: LoggerHandle) -> Outcome<[u32; 8]> {
    query(logger, TraceSystemTraceEnableFlagsInfo, [0; 8])
}

pub(super) fn set_group_masks(logger: LoggerHandle, masks: [u32; 8]) -> Outcome<()> {
    set_list(logger, TraceSystemTraceEnableFlagsInfo, &masks)
}

pub(super) fn interval(source: SourceId) -> Outcome<u32> {
    query(WHOLE_MACHINE, TraceSampledProfileIntervalInfo, [source.0, 0]).map(|[_, interval]| interval)
}

pub(super) fn set_interval(source: SourceId, interval: u32) -> Outcome<()> {
    let setting = TRACE_PROFILE_INTERVAL { Source: source.0, Interval: interval };
    set_list(WHOLE_MACHINE, TraceSampledProfileIntervalInfo, &[setting])
}

fn intervals_on_interrupt() -> MutexGuard<'static, BTreeMap<u32, u32>> {
    static INTERVALS: Mutex<BTreeMap<u32, u32>> = Mutex::new(BTreeMap::new());
    INTERVALS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn set_interval_on_interrupt(source: SourceId, interval: Option<u32>) {
    watch_for_interrupt();
    match interval {
        Some(interval) => intervals_on_interrupt().insert(source.0, interval),
        None => intervals_on_interrupt().remove(&source.0),
    };
}

/// Runs in the handler of Ctrl-C, where nobody can act on a failure.
pub(super) fn restore_intervals() {
    for (source, interval) in std::mem::take(&mut *intervals_on_interrupt()) {
        let was_enabled = set_profile_privilege(true);
        let _ = set_interval(SourceId(source), interval);
        let _ = was_enabled.and_then(set_profile_privilege);
    }
}

pub(super) fn set_sampled_counters(sources: &[SourceId]) -> Outcome<()> {
    set_list(WHOLE_MACHINE, TraceProfileSourceConfigInfo, sources)
}

/// The first string that `fill` writes. It gives 0 for a failure.
fn text(fill: impl FnOnce(*mut u16, u32) -> u32) -> Outcome<String> {
    const LONGEST_PATH: usize = 32_768;
    let mut units = vec![0; LONGEST_PATH];
    if fill(units.as_mut_ptr(), LONGEST_PATH as u32) == 0 {
        return Err(last_error());
    }
    Ok(String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default()))
}

pub(super) fn device_of(drive: &str) -> Outcome<String> {
    let drive = wide(drive);
    // SAFETY: the name ends in a NUL, and `room` is the buffer's length in units.
    text(|start, room| unsafe { QueryDosDeviceW(drive.as_ptr(), start, room) })
}

pub(super) fn windows_directory() -> Outcome<String> {
    // SAFETY: `room` is the buffer's length in units.
    text(|start, room| unsafe { GetSystemWindowsDirectoryW(start, room) })
}
