//! Installing tables in a store, all at once or not at all.

mod archive;
mod staging;
mod web;

use std::ops::ControlFlow;
use std::path::Path;

use cyclometer::table::{Model, NoTable, Store};

pub use archive::unpack;
use staging::Staging;
pub use web::Upstream;

use crate::mapfile::{ISAS, Mapfile};
use crate::sources::{Missing, Sources};
use crate::{Error, Installation, Tree, compile};

/// What an installation is doing.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Another process is installing tables.
    Waiting,
    /// A file is being downloaded or unpacked.
    Reading {
        /// Its path.
        name: &'a str,
        /// What has been read of all files so far.
        bytes: u64,
    },
    /// The files are being put in place.
    Installing,
}

/// Is told of each step many times a second, and may stop the work.
pub type Watcher<'a> = &'a dyn Fn(Step<'_>) -> ControlFlow<()>;

fn report(watcher: Watcher<'_>, step: Step<'_>) -> Result<(), Error> {
    watcher(step).continue_value().ok_or_else(|| Error("interrupted".to_owned()))
}

/// Downloads and installs the tables of `models`. Those of other CPUs stay if they have the same origin.
///
/// It fails unless at least one of `models` has a table.
pub fn fetch(
    store: &Store,
    upstream: &Upstream,
    models: &[Model],
    watcher: Watcher<'_>,
) -> Result<Installation, Error> {
    let staging = Staging::begin(store, &upstream.origin, watcher)?;
    let downloaded = upstream.download(staging.scratch(), watcher, |site| {
        let (mut found, mut lack) = (Vec::new(), Error("no CPU was named".to_owned()));
        for model in models {
            match Sources::of(site, &upstream.origin, model) {
                Ok(Ok(sources)) => {
                    // Here a complaint can still name the URL, and another site can be tried.
                    compile::table(model, &sources, &upstream.origin)?;
                    found.push(sources);
                }
                Ok(Err(Missing::File(path))) => return Err(Error(format!("{} lacks {path}", site.show("")))),
                Ok(Err(Missing::Directory(path))) => {
                    return Err(Error(format!("{} lacks {path}, or serves no index of it", site.show(""))));
                }
                Err(NoTable::Absent(text)) => lack = Error(text),
                Err(damage) => return Err(damage.into()),
            }
        }
        if found.is_empty() { Err(lack) } else { Ok(found) }
    })?;
    if let Ok(Some(old)) = Installation::current(store)
        && old.origin == upstream.origin
    {
        // A mirror may have changed, and two revisions' files must not be mixed.
        let earlier = every_file(&old.tree()).unwrap_or_default();
        for sources in earlier.iter().filter(|old| downloaded.iter().all(|new| new.is_consistent_with(old))) {
            staging.add(sources)?;
        }
    }
    downloaded.iter().try_for_each(|sources| staging.add(sources))?;
    staging.commit(models, watcher)
}

/// Installs the tables of every CPU from a directory or a tar archive, and compiles those of `models`.
pub fn import(
    store: &Store,
    path: &Path,
    models: &[Model],
    watcher: Watcher<'_>,
) -> Result<Installation, Error> {
    let origin = std::path::absolute(path).map_err(Error::cannot("read", path))?.display().to_string();
    let is_directory = path.metadata().map_err(Error::cannot("read", path))?.is_dir();
    let staging = Staging::begin(store, &origin, watcher)?;
    // A complaint should name the user's archive, not the place where it was unpacked.
    let scratch = staging.scratch().display().to_string();
    let copy = || {
        let tree = if is_directory {
            Tree::open(path)?
        } else {
            archive::unpack_watched(path, staging.scratch(), watcher)?;
            Tree::find(staging.scratch())?.ok_or_else(|| Tree::none_in(path))?
        };
        let everything = every_file(&tree)?;
        if everything.iter().all(|sources| sources.files.is_empty()) {
            return Err(Error(format!("{origin} has a mapfile, but none of the tables that it names")));
        }
        for model in models {
            if let Err(NoTable::Damaged(problem)) = tree.compile(model) {
                return Err(Error(problem));
            }
        }
        everything.iter().try_for_each(|sources| staging.add(sources))
    };
    copy().map_err(|Error(problem)| Error(problem.replace(&scratch, &origin)))?;
    staging.commit(models, watcher)
}

fn every_file(tree: &Tree) -> Result<Vec<Sources>, Error> {
    let mut mapfiles = Vec::new();
    for isa in ISAS {
        mapfiles.extend(Mapfile::find(&tree.root, isa)?);
    }
    // A mapfile at the top is found for every instruction set.
    mapfiles.dedup_by(|one, other| one.directory == other.directory);
    mapfiles.iter().map(|mapfile| Sources::all(&tree.root, mapfile)).collect()
}
