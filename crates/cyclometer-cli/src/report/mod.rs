//! `cyclometer report`.

use crate::exit::Exit;

#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Args) -> anyhow::Result<Exit> {
    anyhow::bail!("report is not built yet")
}
