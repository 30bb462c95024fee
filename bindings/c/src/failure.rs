//! Statuses, and each thread's latest message.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use cyclometer_output::printable;

/// The header's `CYCLOMETER_OK`.
pub(crate) const OK: c_int = 0;

/// The header's `CYCLOMETER_ERROR_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Argument = 1,
    Events = 2,
    Mismatch = 3,
    Unclosed = 4,
    State = 5,
    Forked = 6,
    System = 7,
    Internal = 8,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // It has no destructor, so it still works in `atexit` handlers and in other destructors.
    static LAST_ERROR: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

impl Status {
    pub(crate) fn because(self, message: impl AsRef<str>) -> Failure {
        Failure { status: self, message: printable(message.as_ref()).into() }
    }
}

impl Failure {
    /// Makes this the thread's latest failure, and gives its status.
    pub(crate) fn announce(&self) -> c_int {
        let mut message = [0; MESSAGE_BYTES];
        let length = (0..MESSAGE_BYTES).rfind(|end| self.message.is_char_boundary(*end)).unwrap_or(0);
        message[..length].copy_from_slice(&self.message.as_bytes()[..length]);
        LAST_ERROR.set(message);
        self.status as c_int
    }
}

impl From<cyclometer::Error> for Failure {
    fn from(error: cyclometer::Error) -> Self {
        let is_system = matches!(error, cyclometer::Error::System { .. });
        if is_system { Status::System } else { Status::Events }.because(error.to_string())
    }
}

pub(crate) fn last_error() -> *const c_char {
    LAST_ERROR.with(|message| message.as_ptr().cast_const().cast())
}
