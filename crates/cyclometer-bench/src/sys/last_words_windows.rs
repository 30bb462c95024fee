//! Tells the journal on standard error, should Ctrl-C end the process.

use std::io::Write;

use crate::journal::{self, Ending};

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetConsoleCtrlHandler(handler: Option<extern "system" fn(u32) -> i32>, is_added: i32) -> i32;
}

pub(crate) fn tell_journal_at_the_end() {
    // SAFETY: the handler lasts as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(on_interruption), 1) };
}

/// It runs on a thread of its own, and leaves the ending to the earlier handlers.
extern "system" fn on_interruption(_event: u32) -> i32 {
    journal::tell(Ending::Interruption, |text| drop(std::io::stderr().write_all(text.as_bytes())));
    0
}
