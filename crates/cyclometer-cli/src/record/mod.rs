//! `cyclometer record`.

pub(crate) mod xctrace;

use crate::exit::Exit;

#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Args) -> anyhow::Result<Exit> {
    anyhow::bail!("record is not built yet")
}
