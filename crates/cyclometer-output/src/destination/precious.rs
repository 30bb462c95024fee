//! Files that a document must not replace. A flag whose FILE is forgotten takes the next word, often one of these.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// ELF, a script, and Mach-O for one architecture or several.
const PROGRAM_MAGICS: [&[u8]; 4] = [b"\x7fELF", b"#!", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precious {
    Program,
    Recording,
}

impl Precious {
    /// `path` must not be a pipe or a device, from which reading would take something.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        File::open(path).ok()?.take(8).read_to_end(&mut start).ok()?;
        if is_program(&start) {
            Some(Self::Program)
        } else {
            (start == b"PERFILE2").then_some(Self::Recording)
        }
    }
}

/// Whether a file that starts so is a program, for any system.
pub fn is_program(start: &[u8]) -> bool {
    // Text may begin with these two letters too.
    let is_for_windows = start.starts_with(b"MZ") && start.iter().take(8).any(|&byte| byte == 0);
    is_for_windows || PROGRAM_MAGICS.iter().any(|magic| start.starts_with(magic))
}
