//! `cyclometer tables`.

#[allow(dead_code)]
mod options;

#[allow(unused_imports)]
pub(crate) use options::{Options, Source};

use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Args) -> anyhow::Result<Exit> {
    anyhow::bail!("tables is not built yet")
}
