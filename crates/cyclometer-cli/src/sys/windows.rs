//! Ctrl-C, command lines and exit codes on Windows.

use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io};

use cyclometer::ProcessId;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use crate::exit::Exit;

/// Counted by default here, beside the events that every system has.
pub(crate) const OWN_EVENTS: &[&str] = &["cycle-time"];

/// The same for whole CPUs.
pub(crate) const OWN_CPU_EVENTS: &[&str] = &["context-switches"];

pub(crate) const DEFAULT_SHELL: &str = "cmd";

/// Whether a backslash in a command line escapes the next character. Here it divides paths.
pub(crate) const BACKSLASH_ESCAPES: bool = false;

/// The events whose sum is a command's CPU time.
pub(crate) const CPU_TIME_EVENTS: &[&str] = &["task-clock"];

const DEFAULT_EXTENSIONS: &str = ".COM;.EXE;.BAT;.CMD";

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A request to stop: Ctrl-C or Ctrl-Break.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interruption;

impl Interruption {
    /// From now on, such requests are noted instead of ending this process.
    pub(crate) fn catch() {
        // SAFETY: the handler only stores an atomic.
        unsafe { SetConsoleCtrlHandler(Some(note), 1) };
    }

    /// From now on, they end this process again.
    pub(crate) fn release() {
        // SAFETY: this only removes the handler, as often as it was added.
        while unsafe { SetConsoleCtrlHandler(Some(note), 0) } != 0 {}
    }

    /// The request made since the last call, if any.
    pub(crate) fn take() -> Option<Self> {
        // Opening counters may have installed the library's handler, which stops its loggers. The latest
        // handler runs first, and the counts so far are still wanted.
        static AFTER_OPENING: Once = Once::new();
        AFTER_OPENING.call_once(Self::catch);
        WAS_INTERRUPTED.swap(false, Ordering::SeqCst).then_some(Self)
    }

    /// The console has told every process attached to it.
    pub(crate) fn pass_on(self, _program: ProcessId) {}

    /// Whether the programs that we started have had the request too.
    pub(crate) fn reached_program(self) -> bool {
        true
    }

    pub(crate) fn exit(self) -> Exit {
        Exit(STATUS_CONTROL_C_EXIT)
    }
}

/// A closing console ends the process whatever the answer, so that event goes on to the library.
extern "system" fn note(event: u32) -> i32 {
    let is_interruption = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    WAS_INTERRUPTED.fetch_or(is_interruption, Ordering::SeqCst);
    is_interruption.into()
}

/// Asks a program to end. Gives false where there is no way to ask.
pub(crate) fn ask_to_end(_program: ProcessId) -> bool {
    false
}

/// A console cannot send Ctrl-C to one program alone.
pub(crate) fn press_ctrl_c(_program: ProcessId) {}

/// `words` is the program, then its arguments. The standard library quotes them for the C runtime, and
/// for a batch file; only what follows `cmd /c` needs other rules.
pub(crate) fn command(words: &[OsString]) -> Command {
    let (name, arguments) = (Path::new(&words[0]), &words[1..]);
    let mut command = Command::new(locate(name).as_deref().unwrap_or(name));
    let is_any = |word: &OsStr, names: [&str; 2]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
    let is_shell = name.file_name().is_some_and(|name| is_any(name, ["cmd", "cmd.exe"]));
    match arguments.iter().position(|word| is_shell && is_any(word, ["/c", "/k"])) {
        Some(switch) => command.args(&arguments[..=switch]).raw_arg(shell_line(&arguments[switch + 1..])),
        None => command.args(arguments),
    };
    command
}

/// Finds a program as the shell does. The standard library would try `.exe` alone, and so miss the
/// likes of `npm.cmd`.
fn locate(name: &Path) -> Option<PathBuf> {
    let extensions = env::var("PATHEXT").ok().filter(|list| !list.is_empty());
    let extensions = extensions.as_deref().unwrap_or(DEFAULT_EXTENSIONS).split(';');
    let as_written = name.extension().map(|_| "");
    let endings: Vec<&str> = as_written.into_iter().chain(extensions.filter(|one| !one.is_empty())).collect();

    let is_bare = name.file_name()? == name.as_os_str();
    let mut directories = Vec::new();
    if !is_bare || env::var_os("NoDefaultCurrentDirectoryInExePath").is_none() {
        directories.push(PathBuf::from("."));
    }
    if is_bare {
        let path = env::var_os("PATH").unwrap_or_default();
        directories.extend(env::split_paths(&path).filter(|directory| !directory.as_os_str().is_empty()));
    }
    let mut candidates = directories.iter().flat_map(|directory| {
        endings.iter().map(|ending| {
            let mut file = directory.join(name).into_os_string();
            file.push(ending);
            PathBuf::from(file)
        })
    });
    std::path::absolute(candidates.find(|file| file.is_file())?).ok()
}

/// What follows `/c`. cmd knows no `\"`: it takes off the outermost quotes and reads the rest as typed.
/// One word is a whole command line. Among several, those with spaces get their quotes back.
fn shell_line(words: &[OsString]) -> OsString {
    const QUOTE: u16 = b'"' as u16;
    const SPACE: u16 = b' ' as u16;
    const TAB: u16 = b'\t' as u16;
    const BACKSLASH: u16 = b'\\' as u16;
    let quoted = |word: &OsString| {
        let word: Vec<u16> = word.encode_wide().collect();
        let would_split = word.is_empty() || word.contains(&SPACE) || word.contains(&TAB);
        if words.len() == 1 || word.contains(&QUOTE) || !would_split {
            return word;
        }
        // The program that cmd starts would take a last backslash as escaping the quote.
        let backslashes = word.iter().rev().take_while(|unit| **unit == BACKSLASH).count();
        [&[QUOTE], &word[..], &vec![BACKSLASH; backslashes], &[QUOTE]].concat()
    };
    let line = words.iter().map(quoted).collect::<Vec<_>>().join(&SPACE);
    OsString::from_wide(&[&[QUOTE], &line[..], &[QUOTE]].concat())
}

/// All 32 bits, so that a crash shows as its `NTSTATUS`.
pub(crate) fn exit_of(status: ExitStatus) -> Exit {
    Exit(status.code().unwrap_or(1))
}

/// Points an existing symbolic link elsewhere.
pub(crate) fn redirect_link(link: &Path, destination: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    fs::remove_file(link).or_else(|_| fs::remove_dir(link))?;
    if destination.is_dir() { symlink_dir(destination, link) } else { symlink_file(destination, link) }
}

/// Windows has no low limit on handles.
pub(crate) fn with_many_descriptors<T>(open: impl FnOnce() -> T) -> T {
    open()
}
