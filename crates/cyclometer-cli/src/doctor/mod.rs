//! `cyclometer doctor`: what this machine can measure, why not the rest, and the fix.

mod self_test;

use std::fmt::Write;

use cyclometer::{Host, Survey};
use cyclometer_output::{Align, Destination, Json, Table, capabilities_json, document, printable};

use crate::exit::Exit;
use self_test::{Check, Verdict};

const EXAMPLES: &str = "\
Examples:
  cyclometer doctor
  cyclometer doctor --json -
  cyclometer doctor --self-test --dump";

/// Show what this machine can measure, why not the rest, and the fix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Write JSON to FILE, or with - to standard output in place of the report
    #[arg(long, value_name = "FILE")]
    json: Option<Destination>,

    /// Save what a bug report needs; it holds no user or host name
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "cyclometer-dump.txt")]
    dump: Option<Destination>,

    /// Count work of known cost with each source, and exit with 1 if one is wrong
    #[arg(long)]
    self_test: bool,

    /// Be the command that the self-test counts
    #[arg(long, hide = true)]
    known_work: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    if args.known_work {
        self_test::do_known_work();
        return Ok(Exit::SUCCESS);
    }
    Destination::check_all(&[("--json", args.json.as_ref()), ("--dump", args.dump.as_ref())], &[])?;

    let (host, survey) = (Host::current(), Survey::take());
    let checks = if args.self_test { self_test::run(&host)? } else { Vec::new() };
    let mut report = report(&host, &survey, &checks);
    if let Some(destination) = &args.json {
        destination.write(&format!("{}\n", json(&host, &survey, &checks)))?;
    }
    if let Some(destination) = &args.dump {
        destination.write(&Survey::dump())?;
        let _ = writeln!(report, "\nSaved {destination}; attach it to a bug report.");
    }
    if !args.json.iter().chain(&args.dump).any(Destination::is_stdout) {
        Destination::from("-").write(&report)?;
    }
    Ok(if checks.iter().any(|check| check.verdict == Verdict::Fail) {
        Exit::CHECK_FAILED
    } else {
        Exit::SUCCESS
    })
}

fn report(host: &Host, survey: &Survey, checks: &[Check]) -> String {
    let mut capabilities =
        Table::new([("capability", Align::Left), ("status", Align::Left), ("", Align::Left)]);
    for capability in &survey.capabilities {
        let reason = capability.status.reason();
        capabilities.row([
            capability.feature.name(),
            capability.status.name(),
            reason.map_or("", |reason| reason.text()),
        ]);
        if let Some(remedy) = reason.and_then(|reason| reason.remedy()) {
            capabilities.row(["", "", &format!("  remedy: {remedy}")]);
        }
    }
    let mut findings = Table::new([("found", Align::Left), ("", Align::Left)]);
    survey.findings.iter().for_each(|(name, value)| findings.row([name, value]));
    let mut facilities = Table::new([("source", Align::Left), ("cyclometer's code for it was", Align::Left)]);
    survey
        .facilities
        .iter()
        .for_each(|facility| facilities.row([facility.name, facility.verification.name()]));
    let mut results = Table::new(["self-test", "result", "source", ""].map(|header| (header, Align::Left)));
    checks
        .iter()
        .for_each(|check| results.row([check.name, check.verdict.name(), &check.source, &check.detail]));

    let tables = [capabilities, findings, facilities, results].map(|table| table.to_string());
    let sections: String =
        tables.iter().filter(|table| !table.is_empty()).map(|table| format!("\n{table}")).collect();
    format!("{}\n{sections}", printable(&describe(host)))
}

fn describe(host: &Host) -> String {
    let system = [Some(host.os), host.kernel.as_deref(), Some(host.arch)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    let cpus =
        host.cpu_count.map(|count| if count == 1 { "1 CPU".to_owned() } else { format!("{count} CPUs") });
    let is_virtual = (host.is_virtual == Some(true)).then(|| "virtual machine".to_owned());
    [Some(system), host.cpu.clone(), cpus, is_virtual].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn json(host: &Host, survey: &Survey, checks: &[Check]) -> Json {
    let named = |name: &str| Json::object().with("name", name);
    let findings = survey.findings.iter().map(|(name, value)| named(name).with("value", value.as_str()));
    let sources = survey
        .facilities
        .iter()
        .map(|facility| named(facility.name).with("verification", facility.verification.name()));
    let results = checks.iter().map(|check| {
        named(check.name)
            .with("result", check.verdict.name())
            .with("source", check.source.as_str())
            .with("detail", check.detail.as_str())
    });
    document(host)
        .with("capabilities", capabilities_json(survey))
        .with("findings", Json::list(findings))
        .with("sources", Json::list(sources))
        .with("self_test", Json::list(results))
}
