//! `report --branches`, and its document, which `schema/branches.schema.json` describes.

use cyclometer::Host;
use cyclometer_output::{Destination, Json, document, reason_fields};
use cyclometer_profile::HotBranches;
use cyclometer_profile::branches::Collector;
use cyclometer_profile::engine::profile::Profile;

use super::{Args, Loaded, inlined};
use crate::exit::Exit;

pub(super) fn run(args: &Args) -> anyhow::Result<Exit> {
    let (loaded, collected) =
        Loaded::read_into(args.path(), &args.symbols, Collector::default(), |collector, _| {
            collector.finish()
        })?;
    let event = args.event.as_deref().map(|name| loaded.event(Some(name))).transpose()?;
    let processes = loaded.processes(&args.pid)?;
    let named = loaded.named(inlined(args.show_std));
    let branches = HotBranches::of(&named, &collected, event, &processes)?;
    if let Some(output) = args.destination() {
        output.write(&branches.text(&args.layout()))?;
    }
    if let Some(path) = &args.json {
        Destination::from(path).write(&format!("{}\n", json(&branches, &named.profile)))?;
    }
    Ok(Exit::SUCCESS)
}

fn json(branches: &HotBranches, profile: &Profile) -> Json {
    let lines = branches.lines().iter().map(|line| {
        let targets =
            line.targets.iter().map(|(code, taken)| code.fields(Json::object()).with("taken", *taken));
        let json = line.code.fields(Json::object()).with("taken", line.taken).with("share", line.share);
        json.with("mispredicted", line.mispredicted).with("targets", Json::list(targets))
    });
    let warnings = branches.mispredictions().err().into_iter().chain(branches.warnings());
    document(&Host::current())
        .with("event", branches.event())
        .with("samples", branches.samples())
        .with("taken", branches.taken())
        .with("mispredicted", branches.mispredictions().ok())
        .with("lost", profile.dropped)
        .with("throttled", profile.throttled)
        .with("warnings", Json::list(warnings.map(|reason| reason_fields(Json::object(), Some(reason)))))
        .with("branches", Json::list(lines))
}
