//! `mapfile.csv`, which says which files describe which CPU.
//!
//! In Linux's, a row names a directory and the first match wins. In Intel's, a row names a file
//! and every match counts.

use cyclometer::table::{Model, NoTable};
use regex_lite::RegexBuilder;

use crate::Error;
use crate::files::{Files, is_plain_name};

pub(crate) const NAME: &str = "mapfile.csv";

/// Intel's has some 250 lines, and each pattern may be compiled many times.
const MOST_LINES: usize = 10_000;
const LONGEST_LINE_BYTES: usize = 4096;

/// Linux's names for the instruction sets.
pub(crate) const ISAS: [&str; 3] = ["x86", "arm64", "riscv"];

/// The way to the directory that has those, from each level of a kernel's source.
const LEVELS: [&str; 5] =
    ["tools/perf/pmu-events/arch/", "perf/pmu-events/arch/", "pmu-events/arch/", "arch/", ""];

pub(crate) fn isa_of(model: &Model) -> &'static str {
    match model {
        Model::X86 { .. } => ISAS[0],
        Model::Arm { .. } => ISAS[1],
        Model::RiscV { .. } => ISAS[2],
    }
}

/// The directories that may hold the mapfile of `isa`, the likeliest first.
pub(crate) fn places(isa: &str) -> impl Iterator<Item = String> {
    LEVELS.iter().map(move |level| format!("{level}{isa}/")).chain([String::new()])
}

/// What a file or a directory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Linux's events and metrics of one CPU.
    Linux,
    /// Linux's entries for a whole instruction set, which `ArchStdEvent` refers to.
    Standard,
    /// Intel's events. Those that name no unit belong to this PMU.
    IntelEvents(&'static str),
    /// Intel's metrics for this PMU.
    IntelMetrics(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    line: usize,
    pattern: String,
    pub(crate) version: String,
    /// Relative to the mapfile, and never leading out of its directory.
    pub(crate) path: String,
    pub(crate) role: Role,
    /// Copies of Intel's repository often leave the experimental events out.
    pub(crate) is_optional: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Mapfile {
    /// Empty, or ending in `/`.
    pub(crate) directory: String,
    pub(crate) text: String,
    pub(crate) rows: Vec<Row>,
    shown: String,
}

impl Mapfile {
    pub(crate) fn find(files: &dyn Files, isa: &str) -> Result<Option<Self>, Error> {
        for directory in places(isa) {
            let path = format!("{directory}{NAME}");
            if let Some(text) = files.text(&path)? {
                let shown = files.show(&path);
                let rows = parse(&text).map_err(|problem| Error::damaged(&shown, problem))?;
                return Ok(Some(Self { directory, text, rows, shown }));
            }
        }
        Ok(None)
    }

    /// The rows for `model`; none if the mapfile does not know it.
    pub(crate) fn select(&self, model: &Model) -> Result<Vec<&Row>, NoTable> {
        let rows = self.matching(model)?;
        if let Model::X86 { stepping: None, .. } = model {
            let lines = |rows: &[&Row]| rows.iter().map(|row| row.line).collect::<Vec<_>>();
            for stepping in 0..16 {
                let example: Model = format!("{model}-{stepping:X}").parse().map_err(Error)?;
                if lines(&self.matching(&example)?) != lines(&rows) {
                    let problem = format!("the table of {model} depends on its stepping, as in {example}");
                    return Err(NoTable::Absent(problem));
                }
            }
        }
        Ok(rows)
    }

    fn matching(&self, model: &Model) -> Result<Vec<&Row>, Error> {
        let id = model.to_string();
        let without_stepping = match model {
            Model::X86 { stepping: Some(_), .. } => id.rsplit_once('-').map(|(front, _)| front),
            _ => None,
        };
        let mut rows = Vec::new();
        for row in &self.rows {
            // Most of Intel's rows are plain ids, which need no regex compiled.
            let is_plain = row.pattern.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            let is_match = if is_plain || matches!(model, Model::Arm { .. }) {
                model.is_covered_by(&row.pattern)
            } else {
                let regex =
                    RegexBuilder::new(&format!("^(?:{})$", row.pattern)).case_insensitive(true).build();
                let regex = regex
                    .map_err(|error| Error::damaged(&self.shown, format!("line {}: {error}", row.line)))?;
                regex.is_match(&id) || without_stepping.is_some_and(|id| regex.is_match(id))
            };
            if is_match {
                rows.push(row);
                if row.role == Role::Linux {
                    break;
                }
            }
        }
        Ok(rows)
    }
}

fn parse(text: &str) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    for (line, content) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        if line > MOST_LINES || content.len() > LONGEST_LINE_BYTES {
            return Err(format!("it has over {MOST_LINES} lines, or one of over {LONGEST_LINE_BYTES} bytes"));
        }
        let columns = split_columns(content);
        let column = |index: usize| columns.get(index).map_or("", |column| column.trim());
        let is_blank = (0..columns.len()).all(|index| column(index).is_empty());
        if is_blank || column(0).starts_with('#') || column(0).eq_ignore_ascii_case("Family-model") {
            continue;
        }
        if (0..4).any(|index| index != 1 && column(index).is_empty()) {
            return Err(format!(
                "line {line} is not a CPU, a version, a path and a type, with commas between"
            ));
        }
        let path = column(2).trim_matches('/');
        if !path.split('/').all(is_plain_name) {
            return Err(format!("line {line}: {path:?} is not a path within the tables"));
        }
        let kind = column(3).to_ascii_lowercase();
        let pmu = match (column(6).to_ascii_lowercase().as_str(), kind.as_str()) {
            ("", "hybridcore") => return Err(format!("line {line} does not say which core it is for")),
            ("", _) => "cpu",
            ("core", _) => "cpu_core",
            ("atom", _) => "cpu_atom",
            ("lowpower_atom", _) => "cpu_lowpower",
            // A kind of core that is newer than this program has a PMU of unknown name.
            _ => continue,
        };
        let role = match kind.as_str() {
            _ if !path.ends_with(".json") => Role::Linux,
            "core" | "hybridcore" | "uncore" | "uncore experimental" => Role::IntelEvents(pmu),
            "metrics" => Role::IntelMetrics(pmu),
            // The others explain the bits of masks, or give typical latencies.
            _ => continue,
        };
        let (pattern, version) = (column(0).to_owned(), column(1).to_owned());
        let is_optional = kind == "uncore experimental";
        rows.push(Row { line, pattern, version, path: path.to_owned(), role, is_optional });
    }
    if text.trim().is_empty() { Err("it is empty".to_owned()) } else { Ok(rows) }
}

fn split_columns(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_separator = |letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    };
    line.split(is_separator).map(|column| column.replace('"', "")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made-up vendors, in the forms that the real files use.
    const SYNTHETIC: &str = "\
# comment
Family-model,Version,Filename,EventType
Acme-6-55-[01234],v1,early,core
Acme-6-55-[5-9A-F],v1,late,core
Acme-6-(5|3D),v1,either,core
\"Acme-25-([24][[:xdigit:]]|[[:xdigit:]]{1,1})\",v1,older,core
Acme-25-[[:xdigit:]]+,v1,newer,core

0x00000000ff0f0013,v1,arm/revised,core
0x00000000ff0f0010,v1,arm/first,core
0x1-0x2-0x[[:xdigit:]]+,v1,risc/any,core
";

    fn paths(text: &str, id: &str) -> Result<String, NoTable> {
        let rows = parse(text).map_err(Error)?;
        let mapfile = Mapfile { directory: String::new(), text: String::new(), rows, shown: NAME.into() };
        let rows = mapfile.select(&id.parse().unwrap())?;
        Ok(rows.iter().map(|row| row.path.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_pattern_covers_the_whole_id_and_the_first_wins() {
        for (id, expected) in [
            ("Acme-6-55-4", "early"),
            ("Acme-6-55-B", "late"),
            ("Acme-6-5-1", "either"),
            ("Acme-6-3D", "either"),
            ("Acme-6-56-4", ""),
            ("Acme-6-13D-4", ""),
            ("Acme-16-5-1", ""),
            ("Acme-25-1-1", "older"),
            ("Acme-25-21-0", "older"),
            ("Acme-25-11-1", "newer"),
            ("Acme-25-61-2", "newer"),
            ("0xff0f0012", "arm/first"),
            ("0xff0f0013", "arm/revised"),
            ("0xff1f0010", "arm/revised"),
            ("0xff0f0020", ""),
            ("0x1-0x2-0xbeef", "risc/any"),
            ("0x1-0x22-0x0", ""),
        ] {
            assert_eq!(paths(SYNTHETIC, id).unwrap(), expected, "{id}");
        }
    }

    #[test]
    fn a_stepping_is_asked_for_only_where_it_matters() {
        let problem = paths(SYNTHETIC, "Acme-6-55").unwrap_err().to_string();
        assert_eq!(problem, "the table of Acme-6-55 depends on its stepping, as in Acme-6-55-0");
    }

    #[test]
    fn every_matching_row_of_intels_counts() {
        let text = "Acme-6-1,V1,/A/e.json,hybridcore,0x20,0x1,Atom\r\nAcme-6-1,V1,/A/bits.json,offcore,,,\r\n\
                    Acme-6-10,V1,/B/c.json,core,,,\r\nAcme-6-1,V1,/A/u.json,uncore,,,\r\n";
        assert_eq!(paths(text, "Acme-6-1-0").unwrap(), "A/e.json A/u.json");
    }

    #[test]
    fn a_bad_row_is_named() {
        for bad in ["Acme-6-1,v1", "Acme-6-1,v1,../up,core", "Acme-6-1,v1,c:\\x,core", "Acme-6-(1,v1,a,core"]
        {
            let problem = paths(&format!("# comment\n{bad}"), "Acme-6-1-0").unwrap_err().to_string();
            assert!(problem.contains("line 2"), "{problem}");
        }
    }
}
