//! The options that choose vendor tables, shared by the commands that name events.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PathBufValueParser, TypedValueParser};
use cyclometer::table::{COMPILED_VARIABLE, Model, Store, Tables};
use cyclometer_tables::{Tree, installed_tables};

/// Where vendor tables come from. The default is the installed ones.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "table_source")]
pub(crate) struct Source {
    /// Read vendor tables from DIR (Linux's pmu-events, or intel/perfmon), not the installed ones
    #[arg(long = "tables", id = "tables", value_name = "DIR", value_parser = PathBufValueParser::new().try_map(checked))]
    pub(crate) directory: Option<PathBuf>,
}

impl Source {
    /// Reads nothing until a table is asked for.
    pub(crate) fn tables(&self) -> Tables {
        let Some(directory) = self.directory.clone() else { return installed_tables() };
        Tables::from_fn(move |model| Tree::open(&directory)?.table(model, Store::of_user().as_ref()))
    }

    /// Compiles this machine's tables, and gives the environment in which the library finds them.
    pub(crate) fn for_children(&self) -> anyhow::Result<Vec<(&'static str, OsString)>> {
        let models = Model::of_this_machine();
        let Some(directory) = &self.directory else {
            // If one is missing or damaged, a child that needs it says so.
            models.iter().for_each(|model| drop(installed_tables().of(model)));
            return Ok(Vec::new());
        };
        let compiled = Tree::open(directory)?.compile_into(&store()?, &models)?;
        Ok(vec![(COMPILED_VARIABLE, compiled.into())])
    }
}

/// A mistyped directory is named even if no event turns out to need it.
fn checked(directory: PathBuf) -> Result<PathBuf, cyclometer_tables::Error> {
    Tree::open(&directory).map(|_| directory)
}

pub(super) fn store() -> anyhow::Result<Store> {
    Store::of_user().context("there is no home directory to keep tables in; set CYCLOMETER_CACHE_DIR")
}

/// For the commands that can answer for another machine.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "table_options")]
pub(crate) struct Options {
    #[command(flatten)]
    pub(crate) source: Source,

    /// Answer for another CPU, such as GenuineIntel-6-55-4, AuthenticAMD-25-61-2 or 0x410fd0c0
    #[arg(long, value_name = "ID")]
    pub(crate) cpu: Option<Model>,
}
