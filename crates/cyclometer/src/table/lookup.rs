//! Where compiled tables are kept, and the handle that finds a CPU's when it is first needed.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Model, Table};

/// Names a directory of compiled tables that a parent process chose in place of the installed ones.
pub const COMPILED_VARIABLE: &str = "CYCLOMETER_COMPILED_TABLES";

/// Why a CPU has no table. It displays as one line, which has the remedy if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoTable {
    /// None is installed, or the vendors publish none. The generic events still work.
    Absent(String),
    /// There is one, which cannot be used.
    Damaged(String),
}

impl fmt::Display for NoTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Absent(text) | Self::Damaged(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for NoTable {}

/// The directory of the user's installed tables.
///
/// Each installation is a directory in it whose sources never change, with the tables compiled from
/// them. A file names the current one, so that one rename replaces sources and tables together.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

impl Store {
    /// The file that names the current installation.
    pub const POINTER: &str = "current";

    /// The store in the user's cache, unless the environment names no such place.
    pub fn of_user() -> Option<Self> {
        let under = |variable: &str, rest: &str| {
            std::env::var_os(variable)
                .filter(|path| !path.is_empty())
                .map(|path| PathBuf::from(path).join(rest))
        };
        let usual = || match std::env::consts::OS {
            "windows" => under("LOCALAPPDATA", "cyclometer"),
            "macos" => under("HOME", "Library/Caches/cyclometer"),
            _ => under("XDG_CACHE_HOME", "cyclometer").or_else(|| under("HOME", ".cache/cyclometer")),
        };
        under("CYCLOMETER_CACHE_DIR", "tables").or_else(|| Some(usual()?.join("tables"))).map(Self)
    }

    /// The directory of the current installation, if there is one.
    pub fn current(&self) -> Result<Option<PathBuf>, NoTable> {
        let pointer = self.0.join(Self::POINTER);
        let problem = match std::fs::read_to_string(&pointer) {
            Ok(name) if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                return Ok(Some(self.0.join(name)));
            }
            Ok(_) => "it is damaged".to_owned(),
            // A service or a container may have a home directory that it cannot enter.
            Err(_) if !pointer.exists() => return Ok(None),
            Err(error) => error.to_string(),
        };
        let pointer = pointer.display();
        Err(NoTable::Damaged(format!("cannot use {pointer}: {problem}; run `cyclometer tables fetch`")))
    }

    /// What to say where nothing is installed.
    pub fn nothing_installed() -> NoTable {
        NoTable::Absent("no vendor tables are installed; run `cyclometer tables fetch`".to_owned())
    }
}

type Finder = dyn Fn(&Model) -> Result<Table, NoTable> + Send + Sync;
type Answer = Result<Arc<Table>, NoTable>;

/// A source of tables. It reads nothing until it is asked, and its clones share its answers.
///
/// The default has the compiled tables that a parent process names, or else the installed ones.
#[derive(Clone, Default)]
pub struct Tables {
    finder: Option<Arc<Finder>>,
    answers: Arc<Mutex<Vec<(Model, Answer)>>>,
}

impl Tables {
    /// Tables that `finder` supplies.
    pub fn from_fn(finder: impl Fn(&Model) -> Result<Table, NoTable> + Send + Sync + 'static) -> Self {
        Self { finder: Some(Arc::new(finder)), ..Self::default() }
    }

    /// The table of `model`, and never that of another.
    pub fn of(&self, model: &Model) -> Result<Arc<Table>, NoTable> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = answers.iter().find(|(own, _)| own == model) {
            return answer.clone();
        }
        let answer = self.finder.as_deref().unwrap_or(&already_compiled)(model).map(Arc::new);
        answers.push((model.clone(), answer.clone()));
        answer
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tables")
    }
}

fn already_compiled(model: &Model) -> Result<Table, NoTable> {
    if let Some(chosen) = std::env::var_os(COMPILED_VARIABLE).filter(|path| !path.is_empty()) {
        let absent = || NoTable::Absent(format!("the chosen vendor tables have none for {model}"));
        return Table::read(chosen.as_ref(), model)?.ok_or_else(absent);
    }
    let Some(store) = Store::of_user() else { return Err(Store::nothing_installed()) };
    Table::read(&store.current()?.ok_or_else(Store::nothing_installed)?, model)?.ok_or_else(|| {
        NoTable::Absent(format!(
            "no vendor table is compiled for {model}; `cyclometer tables` compiles it, or says why it cannot"
        ))
    })
}
