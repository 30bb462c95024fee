//! The findings as SARIF 2.1.0, which code scanning reads.

use std::path::Path;

use cyclometer_audit::{Audit, Finding, Rule, Skipped};
use cyclometer_output::Json;

pub(super) fn log(audit: &Audit, denies: &dyn Fn(Rule) -> bool) -> Json {
    let rule = |rule: &Rule| {
        Json::object().with("id", rule.name()).with("shortDescription", message(rule.summary()))
    };
    let driver = Json::object()
        .with("name", "cyclometer")
        .with("version", env!("CARGO_PKG_VERSION"))
        .with("rules", Json::list(Rule::ALL.iter().map(rule)));
    let notification = |skipped: &Skipped| {
        Json::object()
            .with("message", message(&skipped.reason))
            .with("locations", locations(artifact(&skipped.path)))
    };
    let invocation = Json::object()
        .with("executionSuccessful", true)
        .with("toolExecutionNotifications", Json::list(audit.skipped.iter().map(notification)));
    let run = Json::object()
        .with("tool", Json::object().with("driver", driver))
        .with("invocations", Json::list([invocation]))
        .with("columnKind", "unicodeCodePoints")
        .with(
            "results",
            Json::list(audit.findings.iter().map(|finding| result(finding, denies(finding.rule)))),
        );
    Json::object()
        .with("$schema", "https://json.schemastore.org/sarif-2.1.0.json")
        .with("version", "2.1.0")
        .with("runs", Json::list([run]))
}

fn result(finding: &Finding, is_denied: bool) -> Json {
    let level = match finding.rule {
        _ if is_denied => "error",
        rule if rule.only_hinders_profiling() => "note",
        _ => "warning",
    };
    let location = finding.place.iter().fold(artifact(&finding.file), |location, place| {
        location
            .with("region", Json::object().with("startLine", place.line).with("startColumn", place.column))
    });
    Json::object()
        .with("ruleId", finding.rule.name())
        .with("level", level)
        .with("message", message(&format!("{}. Fix: {}.", finding.message, finding.fix)))
        .with("locations", locations(location))
}

/// Even plain text may hold a link, as `[text](target)`.
fn message(text: &str) -> Json {
    Json::object().with("text", text.replace("](", "] ("))
}

fn artifact(path: &Path) -> Json {
    Json::object().with("artifactLocation", Json::object().with("uri", uri(path)))
}

fn locations(physical: Json) -> Json {
    Json::list([Json::object().with("physicalLocation", physical)])
}

/// Relative to the current directory where it can be, since that is how a service finds a file in its repository.
fn uri(path: &Path) -> String {
    let inside = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    let path = inside.unwrap_or(path);
    let mut uri = match path {
        _ if !path.is_absolute() => String::new(),
        _ if cfg!(windows) => "file:///".to_owned(),
        _ => "file://".to_owned(),
    };
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'\\' if cfg!(windows) => uri.push('/'),
            b':' if path.is_absolute() => uri.push(':'),
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'/' | b'.' | b'-' | b'_' | b'~' => {
                uri.push(byte.into())
            }
            _ => uri += &format!("%{byte:02X}"),
        }
    }
    uri
}
