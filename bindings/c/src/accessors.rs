//! The header's functions that read results. They touch no shared state and have no way to panic.
//!
//! A handle arrives as an `Option` of a reference, which has the layout of a pointer that may be NULL.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr;

use cyclometer::{Amount, Value};

use crate::exports::c_str;
use crate::failure::Status;
use crate::results::{Entry, Region, Results};

/// The header's `cyclometer_quality`.
const EXACT: c_int = 0;
const ESTIMATED: c_int = 1;
const UNAVAILABLE: c_int = 2;

fn pointer(string: Option<&CStr>) -> *const c_char {
    string.map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_results_length(results: Option<&Results>) -> usize {
    results.map_or(0, |results| results.regions.len())
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_results_at(results: Option<&Results>, index: usize) -> Option<&Region> {
    results?.regions.get(index)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_results_find(
    results: Option<&Results>,
    name: *const c_char,
) -> Option<&Region> {
    // SAFETY: the header asks for a string.
    let name = unsafe { c_str(name) }?;
    results?.regions.iter().find(|region| *region.name == *name)
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_region_name(region: Option<&Region>) -> *const c_char {
    pointer(region.map(|region| &*region.name))
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_region_calls(region: Option<&Region>) -> u64 {
    region.map_or(0, |region| region.calls)
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_region_threads(region: Option<&Region>) -> u64 {
    region.map_or(0, |region| region.threads)
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_region_length(region: Option<&Region>) -> usize {
    region.map_or(0, |region| region.values().count())
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_region_at(region: Option<&Region>, index: usize) -> Option<&Entry> {
    region?.values().nth(index)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_region_find(region: Option<&Region>, name: *const c_char) -> Option<&Entry> {
    // SAFETY: the header asks for a string.
    let name = unsafe { c_str(name) }?;
    region?.values().find(|value| *value.name == *name)
}

fn quality_and_amount(value: Option<&Entry>) -> Option<(c_int, Amount)> {
    match value?.reading.value() {
        Value::Exact(amount) => Some((EXACT, *amount)),
        Value::Estimated(amount, _) => Some((ESTIMATED, *amount)),
        Value::Unavailable(_) => None,
    }
}

fn store<T>(place: Option<&mut MaybeUninit<T>>, (quality, number): (c_int, T)) -> c_int {
    if let Some(place) = place {
        place.write(number);
    }
    quality
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_value_number(value: Option<&Entry>, number: Option<&mut MaybeUninit<f64>>) -> c_int {
    let known = quality_and_amount(value).map(|(quality, amount)| (quality, amount.as_f64()));
    store(number, known.unwrap_or((UNAVAILABLE, f64::NAN)))
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_value_count(value: Option<&Entry>, count: Option<&mut MaybeUninit<u64>>) -> c_int {
    let known = quality_and_amount(value).and_then(|(quality, amount)| match amount {
        Amount::Count(count) => Some((quality, count)),
        Amount::Real(_) => {
            Status::Argument
                .because("the value is not a count; read it with cyclometer_value_number")
                .announce();
            None
        }
    });
    store(count, known.unwrap_or((UNAVAILABLE, u64::MAX)))
}

macro_rules! strings {
    ($($function:ident => |$value:ident| $string:expr, else $for_null:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function(value: Option<&Entry>) -> *const c_char {
            pointer(value.map_or($for_null, |$value| $string))
        }
    )+};
}

// NULL reads as an unavailable value, so it has a cause and a reason like any other.
strings! {
    cyclometer_value_name => |value| Some(&*value.name), else None;
    cyclometer_value_unit => |value| Some(&*value.unit), else None;
    cyclometer_value_source => |value| Some(&*value.source), else None;
    cyclometer_value_scope => |value| Some(&*value.scope), else None;
    cyclometer_value_note => |value| value.note.as_deref(), else None;
    cyclometer_value_cause => |value| value.cause.as_deref(), else Some(c"not-counted");
    cyclometer_value_reason => |value| value.reason.as_deref(), else Some(c"there is no such region or event");
    cyclometer_value_remedy => |value| value.remedy.as_deref(), else None;
}
