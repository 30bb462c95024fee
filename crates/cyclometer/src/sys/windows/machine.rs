//! The clock, the processors, and the calling thread's place among them.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW};
use windows_sys::Win32::System::SystemInformation::{
    GROUP_AFFINITY, GetLogicalProcessorInformationEx, GetSystemTimeAdjustment,
    LOGICAL_PROCESSOR_RELATIONSHIP, OSVERSIONINFOW, RelationProcessorCore,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetThreadPriority, SetThreadGroupAffinity, SetThreadPriority,
};
use windows_sys::Win32::System::WindowsProgramming::THREAD_PRIORITY_ERROR_RETURN;
use windows_sys::w;

use super::handle::{bytes_of, export, from_io, last_error, no_error, sized_buffer, succeeded};
use crate::windows::{Affinity, Description, Outcome, Priority, Timestamp};

pub(super) fn describe() -> Description {
    Description { version: version(), cpu: cpu_name(), is_virtual: is_virtual(), wine: wine_version() }
}

/// `GetVersionExW` gives the version that the program's manifest asks for; this gives the real one.
fn version() -> Option<String> {
    type RtlGetVersion = unsafe extern "system" fn(*mut OSVERSIONINFOW) -> i32;
    let mut info = OSVERSIONINFOW { dwOSVersionInfoSize: bytes_of::<OSVERSIONINFOW>(), ..Default::default() };
    // SAFETY: the type is that of `wdm.h`, and `info` states its own size.
    let status = unsafe { export::<RtlGetVersion>("ntdll.dll", c"RtlGetVersion").ok()?(&mut info) };
    (status == 0).then(|| format!("{}.{}.{}", info.dwMajorVersion, info.dwMinorVersion, info.dwBuildNumber))
}

fn wine_version() -> Option<String> {
    type WineGetVersion = unsafe extern "C" fn() -> *const c_char;
    // SAFETY: Wine's function takes nothing and returns a static C string.
    let version =
        unsafe { CStr::from_ptr(export::<WineGetVersion>("ntdll.dll", c"wine_get_version").ok()?()) };
    Some(version.to_string_lossy().into_owned())
}

fn cpu_name() -> Option<String> {
    let (key, value) = (w!(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"), w!("ProcessorNameString"));
    let mut name = [0_u16; 256];
    let (start, mut bytes) = (name.as_mut_ptr().cast(), size_of_val(&name) as u32);
    // SAFETY: the names end in a NUL, and `bytes` is the size of the buffer.
    no_error(unsafe {
        RegGetValueW(HKEY_LOCAL_MACHINE, key, value, RRF_RT_REG_SZ, null_mut(), start, &mut bytes)
    })
    .ok()?;
    let name = String::from_utf16_lossy(name.split(|&unit| unit == 0).next()?);
    Some(name.trim().to_owned()).filter(|name| !name.is_empty())
}

/// With Hyper-V on, the host too runs under the hypervisor. It alone may create partitions (Hypervisor
/// Top-Level Functional Specification, leaf 0x40000003).
#[cfg(target_arch = "x86_64")]
fn is_virtual() -> Option<bool> {
    #[allow(unused_unsafe)]
    // SAFETY: every x86-64 processor has the instruction, and any leaf may be asked for.
    let leaf = |number| unsafe { std::arch::x86_64::__cpuid(number) };
    let is_hyper_v_host =
        || leaf(0x4000_0001).eax == u32::from_le_bytes(*b"Hv#1") && leaf(0x4000_0003).ebx & 1 != 0;
    Some(leaf(1).ecx >> 31 != 0 && !is_hyper_v_host())
}

#[cfg(not(target_arch = "x86_64"))]
fn is_virtual() -> Option<bool> {
    None
}

pub(super) fn now() -> Timestamp {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer. The call cannot fail.
    unsafe { QueryPerformanceCounter(&mut count) };
    Timestamp(count as u64)
}

pub(super) fn timestamps_per_second() -> u64 {
    let mut frequency = 0;
    // SAFETY: the pointer is to a live integer. The call cannot fail.
    unsafe { QueryPerformanceFrequency(&mut frequency) };
    frequency as u64
}

pub(super) fn clock_tick() -> Outcome<Duration> {
    let (mut adjustment, mut increment, mut is_disabled) = (0, 0, 0);
    // SAFETY: the pointers are to live integers.
    succeeded(unsafe { GetSystemTimeAdjustment(&mut adjustment, &mut increment, &mut is_disabled) })?;
    Ok(super::process::from_hundreds_of_ns(increment.into()))
}

pub(super) fn cores() -> Outcome<Vec<u8>> {
    relations(RelationProcessorCore)
}

#[cfg(feature = "topology")]
pub(crate) fn all_relations() -> Outcome<Vec<u8>> {
    relations(windows_sys::Win32::System::SystemInformation::RelationAll)
}

fn relations(relation: LOGICAL_PROCESSOR_RELATIONSHIP) -> Outcome<Vec<u8>> {
    sized_buffer(|start, length| {
        // SAFETY: `length` is the size of the buffer.
        succeeded(unsafe { GetLogicalProcessorInformationEx(relation, start.cast(), length) })
    })
}

pub(super) fn set_affinity(affinity: Affinity) -> Outcome<Affinity> {
    let wanted = GROUP_AFFINITY { Mask: affinity.mask as usize, Group: affinity.group, Reserved: [0; 3] };
    let mut previous = GROUP_AFFINITY::default();
    // SAFETY: both pointers are to live structures.
    succeeded(unsafe { SetThreadGroupAffinity(GetCurrentThread(), &wanted, &mut previous) })?;
    Ok(Affinity { group: previous.Group, mask: previous.Mask as u64 })
}

pub(super) fn priority() -> Outcome<Priority> {
    // SAFETY: takes no pointers.
    let priority = unsafe { GetThreadPriority(GetCurrentThread()) };
    if priority as u32 == THREAD_PRIORITY_ERROR_RETURN { Err(last_error()) } else { Ok(Priority(priority)) }
}

pub(super) fn set_priority(priority: Priority) -> Outcome<()> {
    // SAFETY: takes no pointers.
    succeeded(unsafe { SetThreadPriority(GetCurrentThread(), priority.0) })
}

pub(super) fn on_new_thread(work: &mut (dyn FnMut() + Send)) -> Outcome<()> {
    std::thread::scope(|scope| std::thread::Builder::new().spawn_scoped(scope, work).map(drop))
        .map_err(from_io)
}
