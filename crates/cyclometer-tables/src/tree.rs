//! A directory of vendors' tables, at whichever level a user points to.

use std::path::Path;

use cyclometer::table::{Model, NoTable, Store, Table, Tables};

use crate::files::{Directory, Files};
use crate::mapfile::{self, ISAS};
use crate::sources::{Missing, Sources};
use crate::{Error, Installation, compile};

/// Tables in either layout.
#[derive(Clone, Debug)]
pub struct Tree {
    pub(crate) root: Directory,
    /// What messages and compiled tables call it.
    pub(crate) origin: String,
}

impl Tree {
    /// Opens a kernel's source at any level down to one instruction set's tables, a copy of
    /// intel/perfmon, cyclometer's cache, or a directory that holds just one of these.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.metadata().map_err(Error::cannot("read", path))?.is_dir() {
            let problem = "it is not a directory; `cyclometer tables import` installs an archive";
            return Err(Error::cannot("read tables from", path)(problem));
        }
        Self::find(path)?.ok_or_else(|| Self::none_in(path))
    }

    pub(crate) fn none_in(path: &Path) -> Error {
        Error(format!(
            "{} has no {}; event tables are in Linux's tools/perf/pmu-events, and in intel/perfmon",
            path.display(),
            mapfile::NAME
        ))
    }

    pub(crate) fn find(path: &Path) -> Result<Option<Self>, Error> {
        if let Some(tree) = Self::at(path)? {
            return Ok(Some(tree));
        }
        let mut names = Directory(path.to_owned()).list("")?;
        names.sort();
        let found: Vec<Self> = names.iter().filter_map(|name| Self::at(&path.join(name)).ok()?).collect();
        match &found[..] {
            [first, second, ..] => Err(Error(format!(
                "there are several sets of tables; choose one, such as {} or {}",
                first.origin, second.origin
            ))),
            _ => Ok(found.into_iter().next()),
        }
    }

    fn at(path: &Path) -> Result<Option<Self>, Error> {
        let has_mapfile = |place: String| path.join(place).join(mapfile::NAME).is_file();
        if ISAS.into_iter().flat_map(mapfile::places).any(has_mapfile) {
            return Ok(Some(Self { root: Directory(path.to_owned()), origin: path.display().to_string() }));
        }
        if !path.join(Store::POINTER).is_file() {
            return Ok(None);
        }
        Ok(Installation::current(&Store(path.to_owned()))?.map(|installation| installation.tree()))
    }

    /// Compiles the table of `model`, and keeps nothing.
    pub fn compile(&self, model: &Model) -> Result<Table, NoTable> {
        Ok(compile::table(model, &self.sources(model)?, &self.origin)?)
    }

    /// Tables that are compiled when asked for, and not kept.
    pub fn into_tables(self) -> Tables {
        Tables::from_fn(move |model| self.compile(model))
    }

    pub(crate) fn sources(&self, model: &Model) -> Result<Sources, NoTable> {
        Sources::of(&self.root, &self.origin, model)?.map_err(
            |(Missing::File(path) | Missing::Directory(path))| {
                let origin = &self.origin;
                NoTable::Absent(format!(
                    "this copy of {origin} lacks {path}; run `cyclometer tables fetch --cpu {model}`"
                ))
            },
        )
    }
}
