//! Checks documents against the repository's JSON Schemas, with a validator that we did not write.

use std::fmt::Display;
use std::fs;
use std::process::Command;

use crate::{Scratch, has_tool, lacks_hardware};

/// Checks `document`, which displays as JSON, against `schema/NAME.schema.json`. It needs the
/// `jsonschema` command of the Python package of that name.
///
/// # Panics
/// If it does not match.
pub fn assert_matches_schema(name: &str, document: &impl Display) {
    if let Some(complaint) = complaint(name, &document.to_string()) {
        assert!(complaint.is_empty(), "{complaint}\n{document:#}");
    }
}

/// Empty for a valid document, and `None` if it could not be checked.
fn complaint(name: &str, document: &str) -> Option<String> {
    // Guests and Wine have no Python, and documents have one shape everywhere.
    if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        lacks_hardware(&format!("the {name} schema is checked on x86-64 Linux only"));
        return None;
    }
    has_tool("jsonschema").then_some(())?;
    let scratch = Scratch::new();
    // Copies, since the checkout's path may not be fit for a URI.
    let schemas = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../schema"));
    for schema in schemas.expect("the checkout has schemas").flatten() {
        fs::copy(schema.path(), scratch.path().join(schema.file_name())).expect("a schema can be copied");
    }
    fs::write(scratch.file("document.json"), document).expect("the scratch directory is writable");
    let mut validator = Command::new("jsonschema");
    validator.args(["--base-uri", &format!("file://{}", scratch.file("")), "--instance", "document.json"]);
    let output = validator
        .arg(format!("{name}.schema.json"))
        .current_dir(scratch.path())
        .output()
        .expect("it has just run");
    Some(if output.status.success() {
        String::new()
    } else {
        format!("invalid: {}", String::from_utf8_lossy(&output.stderr))
    })
}

#[cfg(test)]
mod tests {
    use super::complaint;

    fn document(value: &str) -> String {
        let reading = format!(
            r#"{{"name": "n", "value": {value}, "quality": "unavailable", "cause": "c", "reason": "r",
                "source": "s", "scope": "s", "unit": "u"}}"#
        );
        format!(
            r#"{{"schema": 1, "exit_code": 0, "runs": 1, "passes": 1, "derived": [], "readings": [], "elapsed": {reading},
                "host": {{"os": "o", "arch": "a", "kernel": null, "cpu": null, "cpus": null, "virtual": null}}}}"#
        )
    }

    #[test]
    fn an_unavailable_value_must_not_be_a_number() {
        if let Some(of_null) = complaint("stat", &document("null")) {
            assert_eq!(of_null, "");
            assert_ne!(complaint("stat", &document("0")).unwrap(), "");
        }
    }
}
