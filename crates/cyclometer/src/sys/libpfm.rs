//! The system's libpfm4, loaded at run time. The layouts are those of `perfmon/pfmlib.h`.
//!
//! The library encodes for a CPU that it did not detect only if `LIBPFM_ENCODE_INACTIVE` is set, and
//! it is not thread-safe. So it is loaded into a namespace of its own, with a second copy of glibc:
//! that copy's `environ` can be replaced without touching the process's, and no other user of the
//! library shares this one's state.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use crate::pfm::library::{Code, Encoded, Entry, Libpfm, TableInfo};

const PFM_OS_PERF_EVENT: c_int = 1;
/// `PFM_PLM0 | PFM_PLM3 | PFM_PLMH`
const EVERY_MODE: c_int = 0x19;
const PFM_PMU_TYPE_CORE: c_int = 1;
const PFM_ATTR_UMASK: c_int = 1;
/// `PFMLIB_PMU_MASK` bounds the ids of every release.
const PMU_IDS: c_int = 0x400;
const LC_GLOBAL_LOCALE: isize = -1;

#[repr(C)]
struct PmuInfo {
    name: *const c_char,
    description: *const c_char,
    size: usize,
    id: c_int,
    kind: c_int,
    event_count: c_int,
    first_event: c_int,
    counts: [c_int; 3],
    flags: u32,
}

/// `pfm_event_info_t` and `pfm_event_attr_info_t` start alike, and have one size in their first form.
#[repr(C)]
struct Info {
    name: *const c_char,
    description: *const c_char,
    equivalent: *const c_char,
    size: usize,
    code: u64,
    /// An attribute's type is the first; an event's number of attributes is the fourth.
    numbers: [c_int; 6],
}

#[repr(C)]
struct EncodeArgument {
    attr: *mut u64,
    full_name: *mut *mut c_char,
    size: usize,
    numbers: [c_int; 4],
}

struct Library {
    use_locale: unsafe extern "C" fn(isize) -> isize,
    free: unsafe extern "C" fn(*mut c_char),
    initialize: unsafe extern "C" fn() -> c_int,
    pmu_info: unsafe extern "C" fn(c_int, *mut PmuInfo) -> c_int,
    event_info: unsafe extern "C" fn(c_int, c_int, *mut Info) -> c_int,
    attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut Info) -> c_int,
    next_event: unsafe extern "C" fn(c_int) -> c_int,
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArgument) -> c_int,
}

static LIBRARY: Mutex<Option<Option<Library>>> = Mutex::new(None);

/// Runs `work` with the library to itself. `None` if there is no library.
pub(crate) fn with_libpfm<T>(work: impl FnOnce(&dyn Libpfm) -> T) -> Option<T> {
    let mut library = LIBRARY.lock().unwrap_or_else(PoisonError::into_inner);
    let library = library.get_or_insert_with(load).as_ref()?;
    // A thread's character tables are set up only in the glibc that started it; this sets them up
    // in the other, whose `tolower` would follow a null pointer.
    // SAFETY: the argument is a valid locale.
    unsafe { (library.use_locale)(LC_GLOBAL_LOCALE) };
    Some(work(library))
}

fn load() -> Option<Library> {
    // SAFETY: the name ends in a NUL. The library has no constructors, and is never closed.
    let handle = unsafe { libc::dlmopen(libc::LM_ID_NEWLM, c"libpfm.so.4".as_ptr(), libc::RTLD_NOW) };
    if handle.is_null() {
        return None;
    }
    macro_rules! find {
        ($name:literal) => {
            // SAFETY: the library is open, and the type is that of the header's declaration.
            unsafe { super::symbol::symbol(handle, $name) }?
        };
    }
    let environment: *mut *const *const c_char = find!(c"environ");
    let library = Library {
        use_locale: find!(c"uselocale"),
        free: find!(c"free"),
        initialize: find!(c"pfm_initialize"),
        pmu_info: find!(c"pfm_get_pmu_info"),
        event_info: find!(c"pfm_get_event_info"),
        attribute_info: find!(c"pfm_get_event_attr_info"),
        next_event: find!(c"pfm_get_event_next"),
        encode: find!(c"pfm_get_os_event_encoding"),
    };
    let variables = Box::leak(Box::new([c"LIBPFM_ENCODE_INACTIVE=1".as_ptr(), null()]));
    // SAFETY: the variable is the new namespace's, where no code runs but under the caller's lock.
    // The list ends in a null and is never freed.
    let status = unsafe {
        environment.write(variables.as_ptr());
        (library.use_locale)(LC_GLOBAL_LOCALE);
        (library.initialize)()
    };
    (status == 0).then_some(library)
}

/// # Safety
/// `start` must be null or a C string.
unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

/// The entry that `fill` describes, and the numbers that follow it.
fn described(fill: impl FnOnce(*mut Info) -> c_int) -> Option<(Entry, [c_int; 6])> {
    // SAFETY: null pointers and zeros are valid. A size of 0 asks for the structure's first form.
    let mut info: Info = unsafe { std::mem::zeroed() };
    if fill(&mut info) != 0 {
        return None;
    }
    // SAFETY: the library has put its own static strings there.
    let entry = unsafe { Entry { name: text(info.name), description: text(info.description) } };
    Some((entry, info.numbers))
}

impl Libpfm for Library {
    fn tables(&self) -> Vec<TableInfo> {
        let table = |id| {
            // SAFETY: as in `described`; an id that the library lacks is an error.
            unsafe {
                let mut info: PmuInfo = std::mem::zeroed();
                ((self.pmu_info)(id, &mut info) == 0).then(|| TableInfo {
                    name: text(info.name),
                    is_core: info.kind == PFM_PMU_TYPE_CORE,
                    is_detected: info.flags & 1 != 0,
                    first_event: info.first_event,
                })
            }
        };
        (0..PMU_IDS).filter_map(table).collect()
    }

    fn events(&self, table: &TableInfo) -> Vec<(Entry, Vec<Entry>)> {
        let mut events = Vec::new();
        let mut index = table.first_event;
        // SAFETY: the structure is live, and the library checks each index.
        while let Some((event, numbers)) = described(|info| unsafe { (self.event_info)(index, 0, info) }) {
            let mask = |attribute| {
                // SAFETY: as above.
                let found = described(|info| unsafe { (self.attribute_info)(index, attribute, 0, info) });
                found.filter(|(_, numbers)| numbers[0] == PFM_ATTR_UMASK).map(|(mask, _)| mask)
            };
            events.push((event, (0..numbers[3]).filter_map(mask).collect()));
            // SAFETY: as above.
            index = unsafe { (self.next_event)(index) };
        }
        events
    }

    fn encode(&self, name: &str) -> Result<Encoded, Code> {
        let name = CString::new(name).map_err(|_| Code::NOT_FOUND)?;
        // Room for any release's `perf_event_attr`.
        let mut attr = [0_u64; 32];
        let mut full_name = null_mut();
        let mut argument =
            EncodeArgument { attr: attr.as_mut_ptr(), full_name: &mut full_name, size: 0, numbers: [0; 4] };
        // SAFETY: the name ends in a NUL, and both structures are live and of at least the first form's size.
        let code = unsafe { (self.encode)(name.as_ptr(), EVERY_MODE, PFM_OS_PERF_EVENT, &mut argument) };
        if code != 0 {
            return Err(Code(code));
        }
        // SAFETY: it is a string from the library's own `malloc`, and is not used again.
        let full_name = unsafe {
            let copy = text(full_name);
            (self.free)(full_name);
            copy
        };
        Ok(Encoded { full_name, kind: attr[0] as u32, config: attr[1], flags: attr[5], config1: attr[7] })
    }
}
