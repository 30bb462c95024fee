//! Cargo's build profiles: which there are, and what one lacks for a profiler to find source lines.
//!
//! Cargo has no stable way to ask, so its files are read here, line by line. A setting in an inline table
//! is missed, which at worst costs a build that was not needed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::cargo::Cargo;

pub(super) const BUILT_IN: [&str; 4] = ["bench", "release", "dev", "test"];

/// In each directory, the first that exists is the one that counts.
pub(super) const CONFIG_FILES: [&str; 2] = [".cargo/config", ".cargo/config.toml"];

/// Values of `debug` with too little. Bare line tables do not say whose method an inlined function is, but
/// whoever chose them has a build that serves.
const WITHOUT_LINES: [&str; 4] = ["false", "0", "none", "line-directives-only"];

/// Dotted keys and their values, without quotes. The last of a key counts.
#[derive(Default)]
struct Settings(Vec<(String, String)>);

pub(super) struct Profiles {
    /// From `--config KEY=VALUE`, which wins over all else.
    given: Settings,
    /// From `--config FILE`, which wins over the environment.
    named_files: Settings,
    files: Settings,
}

impl Profiles {
    pub(super) fn read(cargo: &Cargo, workspace_root: &Path) -> Self {
        let start = cargo.directory.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
        let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let in_directory = |directory: &Path| {
            CONFIG_FILES.map(|name| directory.join(name)).into_iter().find(|file| file.is_file())
        };
        let mut files: Vec<PathBuf> = start.ancestors().filter_map(in_directory).collect();
        files.extend(home.map(|home| home.join("config.toml")));
        files.push(workspace_root.join("Cargo.toml"));

        let (named_files, given): (Vec<&OsStr>, Vec<&OsStr>) =
            cargo.options.values("--config").into_iter().partition(|value| Path::new(value).is_file());
        let read = |file: &Path| std::fs::read_to_string(file).unwrap_or_default();
        Self {
            given: Settings::parse(given.iter().map(|text| text.to_string_lossy().into_owned())),
            named_files: Settings::parse(named_files.iter().map(|file| read(file.as_ref()))),
            files: Settings::parse(files.iter().rev().map(|file| read(file))),
        }
    }

    /// Whether the user has defined it.
    pub(super) fn has(&self, name: &str) -> bool {
        self.own(name, "inherits").is_some()
    }

    /// The arguments of `--config` that give a profile line tables and symbols. None changes its code.
    pub(super) fn for_line_tables(&self, name: &str) -> Vec<String> {
        let lineage = self.lineage(name);
        let is_given = |profile: &String| self.given.get(&format!("profile.{profile}.debug")).is_some();
        // Cargo's own complaint about an unknown profile is the clearer one.
        if lineage.iter().any(is_given) || !(BUILT_IN.contains(&name) || self.has(name)) {
            return Vec::new();
        }
        let setting = |key| lineage.iter().find_map(|profile| self.own(profile, key));
        let is_for_debugging = lineage.last().is_some_and(|root| root == "dev");
        let has_lines = setting("debug").map_or(is_for_debugging, |debug| !WITHOUT_LINES.contains(&&*debug));
        let is_stripped = setting("strip").is_some_and(|strip| strip != "false" && strip != "none");
        let changes = [("debug=1", !has_lines), ("strip=false", is_stripped || !has_lines)];
        let needed = changes.into_iter().filter(|(_, is_needed)| *is_needed);
        needed.map(|(change, _)| format!("profile.{name}.{change}")).collect()
    }

    /// The profile, and then those that it inherits from.
    fn lineage(&self, name: &str) -> Vec<String> {
        let (mut lineage, mut next) = (Vec::new(), Some(name.to_owned()));
        while let Some(name) = next.filter(|name| !lineage.contains(name)) {
            next = self.own(&name, "inherits").or(match &*name {
                "bench" => Some("release".to_owned()),
                "test" => Some("dev".to_owned()),
                _ => None,
            });
            lineage.push(name);
        }
        lineage
    }

    fn own(&self, profile: &str, key: &str) -> Option<String> {
        let key = format!("profile.{profile}.{key}");
        let variable =
            || std::env::var(format!("CARGO_{}", key.to_uppercase().replace(['.', '-'], "_"))).ok();
        self.given.get(&key).or(self.named_files.get(&key)).or_else(variable).or(self.files.get(&key))
    }
}

impl Settings {
    fn parse(texts: impl Iterator<Item = String>) -> Self {
        let mut settings = Self::default();
        for text in texts {
            let mut table = String::new();
            for line in text.lines() {
                let line = line.split('#').next().unwrap_or(line).replace(['"', '\'', ' ', '\t'], "");
                if let Some(header) = line.strip_prefix('[') {
                    table = header.replace(']', ".");
                } else if let Some((key, value)) = line.split_once('=') {
                    settings.0.push((format!("{table}{key}"), value.to_owned()));
                }
            }
        }
        settings
    }

    fn get(&self, key: &str) -> Option<String> {
        self.0.iter().rev().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// They go in as files named on the command line, on which this test's environment has no bearing.
    fn changes(text: &str, given: &str, name: &str) -> String {
        let parse = |text: &str| Settings::parse([text.to_owned()].into_iter());
        let profiles = Profiles { given: parse(given), named_files: parse(text), files: Settings::default() };
        profiles.for_line_tables(name).join(" ").replace(&format!("profile.{name}."), "")
    }

    #[test]
    fn only_what_a_profile_lacks_is_added() {
        let custom = "[profile.'own-1']\ninherits = \"own-2\"\n[profile]\nown-2.inherits = 'own-1'\n";
        for (settings, expected) in [
            ("", "debug=1 strip=false"),
            ("own-2.debug = true # for perf", ""),
            ("own-2.debug = 2\nown-1.debug = 'none'", "debug=1 strip=false"),
            ("own-2.debug = \"line-tables-only\"\nown-2.strip = \"symbols\"", "strip=false"),
            ("[profile.own-1.package.\"*\"]\ndebug = true", "debug=1 strip=false"),
        ] {
            assert_eq!(changes(&format!("{custom}{settings}"), "", "own-1"), expected, "{settings}");
        }
        assert_eq!(changes(custom, "profile.own-2.debug=false", "own-1"), "");
        assert_eq!(changes(custom, "", "unknown"), "");
    }
}
