//! Raw mode and keys, through the console, which is told to speak a terminal's escape sequences both ways.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use windows_sys::Win32::Foundation::{WAIT_OBJECT_0, WAIT_TIMEOUT};
use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT, ENABLE_PROCESSED_OUTPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, GetStdHandle,
    INPUT_RECORD, KEY_EVENT, ReadConsoleInputW, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
    SetConsoleMode,
};
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use super::{ENTER, LEAVE};

const ESCAPES: CONSOLE_MODE = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
const COOKED: CONSOLE_MODE = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;

/// Of the input, then of the output.
static USUAL_MODES: OnceLock<(CONSOLE_MODE, CONSOLE_MODE)> = OnceLock::new();
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

fn mode(stream: STD_HANDLE) -> Option<CONSOLE_MODE> {
    let mut mode = 0;
    // SAFETY: the pointer is to a local, and a handle that is no console's only fails the call.
    (unsafe { GetConsoleMode(GetStdHandle(stream), &mut mode) } != 0).then_some(mode)
}

fn set_mode(stream: STD_HANDLE, mode: CONSOLE_MODE) -> bool {
    // SAFETY: neither call takes a pointer to memory.
    unsafe { SetConsoleMode(GetStdHandle(stream), mode) != 0 }
}

/// A legacy console refuses escape sequences.
pub(super) fn open() -> bool {
    let Some(modes) = mode(STD_INPUT_HANDLE).zip(mode(STD_OUTPUT_HANDLE)) else { return false };
    let (_, output) = *USUAL_MODES.get_or_init(|| modes);
    set_mode(STD_OUTPUT_HANDLE, output | ESCAPES) && set_mode(STD_OUTPUT_HANDLE, output)
}

pub(super) fn take() -> io::Result<()> {
    let (input, output) = *USUAL_MODES.get().ok_or(io::ErrorKind::NotFound)?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    let raw = (input & !COOKED) | ENABLE_VIRTUAL_TERMINAL_INPUT;
    if !(set_mode(STD_OUTPUT_HANDLE, output | ESCAPES) && set_mode(STD_INPUT_HANDLE, raw)) {
        return Err(io::Error::last_os_error());
    }
    super::send(ENTER)
}

pub(super) fn give_back() {
    if let (true, Some((input, output))) = (IS_TAKEN.swap(false, Ordering::SeqCst), USUAL_MODES.get()) {
        let _ = super::send(LEAVE);
        set_mode(STD_INPUT_HANDLE, *input);
        set_mode(STD_OUTPUT_HANDLE, *output);
    }
}

/// Windows has no job control.
pub(super) fn stop_job() {}

pub(super) fn typed(limit: Duration) -> Option<String> {
    let (mut records, mut count) = ([INPUT_RECORD::default(); 256], 0);
    // SAFETY: the pointers are to locals, and the length is that of the array.
    unsafe {
        let input = GetStdHandle(STD_INPUT_HANDLE);
        match WaitForSingleObject(input, limit.as_micros().div_ceil(1000) as u32) {
            WAIT_TIMEOUT => {}
            WAIT_OBJECT_0
                if ReadConsoleInputW(input, records.as_mut_ptr(), records.len() as u32, &mut count) != 0 => {}
            _ => return None,
        }
    }
    let pressed = |record: &INPUT_RECORD| {
        // SAFETY: every member of both unions holds only integers, and the record began zeroed.
        let (key, unit) = unsafe { (record.Event.KeyEvent, record.Event.KeyEvent.uChar.UnicodeChar) };
        (u32::from(record.EventType) == KEY_EVENT && key.bKeyDown != 0 && unit != 0).then_some(unit)
    };
    Some(String::from_utf16_lossy(&records[..count as usize].iter().filter_map(pressed).collect::<Vec<_>>()))
}
