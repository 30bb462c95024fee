//! `--pin`, for the commands that start programs.

use cyclometer::pin::{Guard, Pin};

/// Pins this process, so that the programs that it starts are pinned from their first instruction.
pub(crate) fn for_programs(pin: Option<&Pin>) -> anyhow::Result<Option<Guard>> {
    let Some(guard) = pin.map(Pin::apply).transpose()? else { return Ok(None) };
    let placement = guard.placement();
    anyhow::ensure!(
        placement.is_inherited || placement.cpus.is_none(),
        "cannot pin a command to {}, outside this process's processor group; run cyclometer with `start /node`",
        placement.pin
    );
    Ok(Some(guard))
}
