//! Compiled tables on disk, and when they can be trusted.
//!
//! An installation's sources never change, so its compiled tables are good for as long as the
//! compiler is the same. Those of a user's directory are also checked against its files' contents.

use std::fs;
use std::path::{Path, PathBuf};

use cyclometer::table::{Model, NoTable, Store, Table, Tables, checksum};
use cyclometer_output::Destination;

use crate::files::Directory;
use crate::{Error, Tree, compile};

/// The user's installed tables. What is not compiled yet is compiled when asked for.
pub fn installed_tables() -> Tables {
    Tables::from_fn(|model| {
        let store = Store::of_user().ok_or_else(Store::nothing_installed)?;
        Installation::current(&store)?.ok_or_else(Store::nothing_installed)?.table(model)
    })
}

/// One set of installed sources, and the tables compiled from them.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Where it is.
    pub directory: PathBuf,
    /// Where its sources came from.
    pub origin: String,
}

impl Installation {
    pub(crate) const ORIGIN: &str = "origin";

    /// The one that `store` uses now.
    pub fn current(store: &Store) -> Result<Option<Self>, NoTable> {
        let Some(directory) = store.current()? else { return Ok(None) };
        let path = directory.join(Self::ORIGIN);
        let origin = fs::read_to_string(&path).map_err(|cause| {
            Error::cannot("read", &path)(format!("{cause}; run `cyclometer tables fetch`"))
        })?;
        Ok(Some(Self { directory, origin }))
    }

    pub(crate) fn tree(&self) -> Tree {
        Tree { root: Directory(self.directory.join("sources")), origin: self.origin.clone() }
    }

    /// The table of `model`. If it has to be compiled, it is also saved where the library looks.
    pub fn table(&self, model: &Model) -> Result<Table, NoTable> {
        if let Some(table) = saved(&self.directory, model).filter(compile::is_by_this_compiler) {
            return Ok(table);
        }
        let table = self.tree().compile(model).map_err(|lack| match lack {
            NoTable::Damaged(problem) => {
                NoTable::Damaged(format!("{problem}; fetch or import the tables again"))
            }
            absent => absent,
        })?;
        // A cache that cannot be written only costs time.
        let _ = save(&self.directory, &table);
        Ok(table)
    }
}

impl Tree {
    /// The table of `model`, compiled only if `store` has none of these very sources.
    pub fn table(&self, model: &Model, store: Option<&Store>) -> Result<Table, NoTable> {
        let Some(store) = store else { return self.compile(model) };
        let (table, is_new) = self.saved_or_new(model, &self.shelf(store))?;
        if is_new {
            let _ = save(&self.shelf(store), &table);
        }
        Ok(table)
    }

    /// Gives a directory in `store` that has the table of each of `models` that has one.
    pub fn compile_into(&self, store: &Store, models: &[Model]) -> Result<PathBuf, Error> {
        let shelf = self.shelf(store);
        for model in models {
            match self.saved_or_new(model, &shelf) {
                Ok((table, true)) => save(&shelf, &table)?,
                Ok((_, false)) => {}
                // The sources may have had one once.
                Err(NoTable::Absent(_)) => _ = fs::remove_file(shelf.join(Table::file_name(model))),
                Err(damage) => return Err(damage.into()),
            }
        }
        // Benchmarks run in their own directories.
        std::path::absolute(&shelf).map_err(Error::cannot("find", &shelf))
    }

    fn saved_or_new(&self, model: &Model, shelf: &Path) -> Result<(Table, bool), NoTable> {
        let sources = self.sources(model)?;
        let stamp = compile::stamp(&sources, &self.origin);
        match saved(shelf, model).filter(|table| table.stamp() == stamp) {
            Some(table) => Ok((table, false)),
            None => Ok((compile::table(model, &sources, &self.origin)?, true)),
        }
    }

    fn shelf(&self, store: &Store) -> PathBuf {
        let path = self.root.0.canonicalize().unwrap_or_else(|_| self.root.0.clone());
        store.0.join(format!("of-directory/{:016x}", checksum(path.as_os_str().as_encoded_bytes())))
    }
}

/// A damaged file is as good as none, since the sources are at hand.
fn saved(directory: &Path, model: &Model) -> Option<Table> {
    Table::read(directory, model).ok()?
}

pub(crate) fn save(directory: &Path, table: &Table) -> Result<(), Error> {
    fs::create_dir_all(directory).map_err(Error::cannot("create", directory))?;
    let file = Destination::from(directory.join(Table::file_name(table.model())));
    file.write(table.as_str()).map_err(|error| Error(error.to_string()))
}
