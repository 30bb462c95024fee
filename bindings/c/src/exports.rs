//! The header's functions that count and report. Each trusts its pointers as far as the header says:
//! a string is NULL or ends in a zero, and an output is NULL or writable.

use std::ffi::{CStr, c_char, c_int};
use std::io::{self, Write};
use std::path::Path;
use std::ptr;

use cyclometer_output::Destination;

use crate::boundary::guard;
use crate::failure::{self, Failure, Status};
use crate::results::Results;
use crate::{process, report, thread};

/// The header's `cyclometer_format`.
const TEXT: c_int = 0;
const JSON: c_int = 1;

/// # Safety
/// `pointer` is NULL, or a C string that outlives `'a`.
pub(crate) unsafe fn c_str<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: it is not NULL, so by the caller's promise it is a string.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

fn text<'a>(string: Option<&'a CStr>, what: &str) -> Result<&'a str, Failure> {
    let problem = match string.map(|string| (string, string.to_str())) {
        None => "is NULL".to_owned(),
        Some((_, Ok(""))) => "is empty".to_owned(),
        Some((string, Err(_))) => format!("is not valid UTF-8: {string:?}"),
        Some((_, Ok(text))) => return Ok(text),
    };
    Err(Status::Argument.because(format!("{what} {problem}")))
}

/// On Unix a path is any bytes.
fn file_path(string: &CStr) -> Result<&Path, Failure> {
    #[cfg(unix)]
    return Ok(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(string.to_bytes())));
    #[cfg(not(unix))]
    text(Some(string), "the path").map(Path::new)
}

#[inline(always)]
fn marker(call: impl FnOnce() -> Result<(), Failure>) -> c_int {
    guard(|| call().inspect_err(process::note_refusal))
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_last_error() -> *const c_char {
    failure::last_error()
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_set_events(events: *const c_char) -> c_int {
    // SAFETY: the header asks for a string.
    marker(|| process::set_events(text(unsafe { c_str(events) }, "the list of events")?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_begin(name: *const c_char) -> c_int {
    // SAFETY: the header asks for a string.
    marker(|| thread::begin(text(unsafe { c_str(name) }, "the region's name")?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_end(name: *const c_char) -> c_int {
    // SAFETY: the header asks for a string.
    marker(|| thread::end(|| text(unsafe { c_str(name) }, "the region's name")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_report(format: c_int, path: *const c_char) -> c_int {
    // SAFETY: the header asks for a string.
    let path = unsafe { c_str(path) };
    guard(|| {
        let render = match format {
            TEXT => report::text,
            JSON => report::json,
            _ => return Err(Status::Argument.because(format!("{format} is not a format"))),
        };
        let results = process::collect();
        let report = render(&results);
        #[cfg(unix)]
        let _handler = crate::sys::SizeLimitHandler::save();
        let written = match path {
            Some(path) => {
                Destination::from(file_path(path)?).write(&report).map_err(|error| error.to_string())
            }
            None => io::stderr()
                .write_all(report.as_bytes())
                .map_err(|error| format!("cannot write the report: {error}")),
        };
        written.map_err(|message| Status::System.because(message))?;
        results.misuse.map_or(Ok(()), Err)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cyclometer_collect(results: *mut *mut Results) -> c_int {
    if results.is_null() {
        return Status::Argument.because("the place for the results is NULL").announce();
    }
    let mut collected = ptr::null_mut();
    let status = guard(|| {
        let mut all = process::collect();
        let misuse = all.misuse.take();
        collected = Box::into_raw(Box::new(all));
        misuse.map_or(Ok(()), Err)
    });
    // SAFETY: it is not NULL, so it is writable.
    unsafe { results.write(collected) };
    status
}

#[unsafe(no_mangle)]
extern "C" fn cyclometer_results_free(results: Option<Box<Results>>) {
    drop(results);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No input is known to cause a panic, so the C programs cannot test this.
    #[test]
    fn a_panic_becomes_a_status_and_ends_the_counting() {
        // SAFETY: the library gives a string that stays until this thread's next failure.
        let message = || unsafe { CStr::from_ptr(cyclometer_last_error()) }.to_str().unwrap().to_owned();
        let mut results = ptr::dangling_mut();
        // SAFETY: the strings are literals, and `results` is writable.
        unsafe {
            assert_eq!(cyclometer_begin(c"region".as_ptr()), failure::OK);
            assert_eq!(marker(|| thread::end(|| panic!("two\nlines"))), Status::Internal as c_int);
            assert_eq!(message(), "cyclometer stopped at a bug of its own: two\\nlines");
            assert_eq!(cyclometer_end(c"region".as_ptr()), Status::Internal as c_int);
            assert_eq!(cyclometer_collect(&mut results), Status::Internal as c_int);
        }
        assert!(results.is_null());
    }
}
