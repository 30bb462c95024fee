//! macOS, which only takes requests.

use std::ffi::{CString, c_int, c_uint};
use std::io;

use crate::Error;
use crate::darwin::DarwinSys;
use crate::pin::quality::{self, Quality};
use crate::pin::{Placement, Wanted, name_by_rank};
use crate::sys::darwin::Kernel;

// `qos_class_t` in libpthread's sys/qos.h. libc has it as an enum, which a class of a later system would break.
const USER_INTERACTIVE: c_uint = 0x21;
const DEFAULT: c_uint = 0x15;
const BACKGROUND: c_uint = 0x09;

unsafe extern "C" {
    safe fn qos_class_self() -> c_uint;
    safe fn pthread_set_qos_class_self_np(class: c_uint, relative_priority: c_int) -> c_int;
}

pub(crate) struct Undo {
    class: c_uint,
    leaves_background: bool,
}

pub(crate) fn apply(wanted: &Wanted, placement: &mut Placement) -> Result<Undo, Error> {
    let names = level_names();
    let quality = quality::choose(wanted, &names.iter().map(String::as_str).collect::<Vec<_>>(), placement)?;
    let failure = |source| Error::System { operation: "request a quality of service", source };
    let class = Some(qos_class_self()).filter(|&class| class != 0).unwrap_or(DEFAULT);
    let mut undo = Undo { class, leaves_background: false };
    let is_background = quality == Quality::Background;
    match pthread_set_qos_class_self_np(if is_background { BACKGROUND } else { USER_INTERACTIVE }, 0) {
        0 => {}
        number => return Err(failure(io::Error::from_raw_os_error(number))),
    }
    // A thread's class ends at `exec`. The process's background state is inherited, as with `taskpolicy -b`.
    // SAFETY: the call takes only numbers.
    if is_background && unsafe { libc::getpriority(libc::PRIO_DARWIN_PROCESS, 0) } == 0 {
        set_process_state(libc::PRIO_DARWIN_BG).map_err(failure)?;
        undo.leaves_background = true;
    }
    Ok(undo)
}

fn set_process_state(state: c_int) -> io::Result<()> {
    // SAFETY: the call takes only numbers.
    let result = unsafe { libc::setpriority(libc::PRIO_DARWIN_PROCESS, 0, state) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn level_names() -> Vec<String> {
    let mut count = [0; 4];
    let count = Kernel.sysctl(c"hw.nperflevels", &mut count).map_or(1, |_| u32::from_ne_bytes(count).max(1));
    let own_name = |level| {
        let (key, mut name) = (CString::new(format!("hw.perflevel{level}.name")).ok()?, [0; 64]);
        Kernel.sysctl(&key, &mut name).ok().filter(|_| count > 1)?;
        Some(String::from_utf8_lossy(&name).trim_end_matches('\0').to_lowercase())
    };
    let count = count as usize;
    (0..count).map(|level| own_name(level).unwrap_or_else(|| name_by_rank(level, count))).collect()
}

impl Drop for Undo {
    fn drop(&mut self) {
        if self.leaves_background {
            let _ = set_process_state(0);
        }
        pthread_set_qos_class_self_np(self.class, 0);
    }
}
