//! The kernel's trace buffer: `kdebug_sysctl` in xnu's bsd/kern/kdebug.c. An operation's number and
//! argument are part of the sysctl's name, and data goes both ways through its *old* value.

use std::ptr;

use libc::c_int;

use super::checked;
use crate::darwin::{Errno, TraceControl, TraceRecord};

/// `KDEBUG_ENABLE_TRACE`
const ENABLE_TRACE: c_int = 1;

pub(super) fn control(control: TraceControl) -> Result<(), Errno> {
    let no_data: &mut [u8] = &mut [];
    match control {
        TraceControl::Remove => call(libc::KERN_KDREMOVE, 0, no_data),
        TraceControl::SetCapacity { records } => call(libc::KERN_KDSETBUF, records, no_data),
        TraceControl::Allocate => call(libc::KERN_KDSETUP, 0, no_data),
        TraceControl::Filter(filter) => call(libc::KERN_KDSETREG, 0, &mut [filter]),
        #[cfg(feature = "sampling")]
        TraceControl::Allow(subclasses) => {
            // `kdbg_copyin_typefilter` takes a bit for each.
            let mut bitmap = [0_u8; 1 << 13];
            subclasses
                .into_iter()
                .for_each(|subclass| bitmap[usize::from(subclass / 8)] |= 1 << (subclass % 8));
            call(libc::KERN_KDSET_TYPEFILTER, 0, &mut bitmap)
        }
        TraceControl::Enable => call(libc::KERN_KDENABLE, ENABLE_TRACE, no_data),
    }
    .map(drop)
}

/// The length goes in as bytes, and comes out as records.
pub(super) fn read(into: &mut [TraceRecord]) -> Result<usize, Errno> {
    call(libc::KERN_KDREADTR, 0, into)
}

fn call<T: Copy>(operation: c_int, argument: c_int, data: &mut [T]) -> Result<usize, Errno> {
    let mut name = [libc::CTL_KERN, libc::KERN_KDEBUG, operation, argument];
    let mut length = size_of_val(data);
    let old = if data.is_empty() { ptr::null_mut() } else { data.as_mut_ptr().cast() };
    // SAFETY: each pointer comes with its length, and the callers' types hold only integers.
    checked(unsafe {
        libc::sysctl(name.as_mut_ptr(), name.len() as u32, old, &mut length, ptr::null_mut(), 0)
    })?;
    Ok(length)
}
