//! The options that choose vendor tables, shared by the commands that name events.

use std::ffi::OsString;
use std::path::PathBuf;

use cyclometer::table::{Model, Tables};

/// Where vendor tables come from. The default is the installed ones.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "table_source")]
pub(crate) struct Source {
    /// Read vendor tables from DIR (Linux's pmu-events, or intel/perfmon), not the installed ones
    #[arg(long = "tables", id = "tables", value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
}

impl Source {
    /// Reads nothing until a table is asked for.
    pub(crate) fn tables(&self) -> Tables {
        Tables::default()
    }

    /// Compiles this machine's tables, and gives the environment in which the library finds them.
    pub(crate) fn for_children(&self) -> anyhow::Result<Vec<(&'static str, OsString)>> {
        Ok(Vec::new())
    }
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
