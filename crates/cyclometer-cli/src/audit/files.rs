//! The sections on source and binaries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cyclometer_audit::{Audit, Binary, Dsym, Finding, Format, Rule, UnknownRule};
use cyclometer_output::{Align, Json, Table};
use cyclometer_profile::engine::view::text::{count, counted};

use super::report::{Block, Section};

const MOST_FURTHER_LINES: usize = 12;

pub(super) fn sections(audit: &Audit) -> Vec<Section> {
    let section = |title: &str, blocks, json| Section { title: title.to_owned(), blocks, json };
    let paths = |paths: &[PathBuf]| Json::list(paths.iter().map(|path| shown(path)));
    let source = vec![
        ("findings", Json::list(audit.findings.iter().map(finding_json))),
        ("files", audit.files.into()),
        ("lines", audit.lines.into()),
        ("allowed", audit.allowed.into()),
        ("other_platforms", paths(&audit.other_platforms)),
    ];
    let unread = audit.skipped.iter().map(|skipped| (&skipped.path, skipped.reason.as_str()));
    let unrelated = audit.unrelated.iter().map(|path| (path, "not source, a build file, Mach-O or ELF"));
    let skipped: Vec<_> = unread.chain(unrelated).map(|(path, reason)| (shown(path), reason)).collect();
    let mut table = Table::new([("path", Align::Left), ("why", Align::Left)]);
    skipped.iter().for_each(|(path, reason)| table.row([path.as_str(), reason]));
    let entries = skipped
        .iter()
        .map(|(path, reason)| Json::object().with("file", path.as_str()).with("reason", *reason));
    vec![
        section("Findings", findings(&audit.findings), source),
        section("Allow comments with no effect", unknown_rules(&audit.unknown_rules), Vec::new()),
        section(
            "Binaries",
            binaries(&audit.binaries),
            vec![("binaries", Json::list(audit.binaries.iter().map(binary_json)))],
        ),
        section(
            "Not audited",
            Vec::from_iter((!skipped.is_empty()).then_some(Block::Table(table))),
            vec![("skipped", Json::list(entries))],
        ),
    ]
}

pub(super) fn summary(audit: &Audit) -> String {
    if audit.is_empty() {
        return "Nothing was audited: there is no source, build file or binary here that can be read and is not ignored.".to_owned();
    }
    let mut by_rule = BTreeMap::<_, u64>::new();
    audit.findings.iter().for_each(|finding| *by_rule.entry(finding.rule).or_default() += 1);
    let by_rule: Vec<_> =
        by_rule.iter().map(|(rule, number)| format!("{} {}", count(*number), rule.name())).collect();
    let number = |number: usize, noun| counted(number as u64, noun);
    let mut text = match audit.findings.len() {
        0 => "No findings".to_owned(),
        all => format!("{} ({})", number(all, "finding"), by_rule.join(", ")),
    };
    text += &format!(" in {} of {}", number(audit.lines, "line"), number(audit.files, "file"));
    match audit.binaries.len() {
        0 => {}
        1 => text += " and 1 binary",
        all => text += &format!(" and {} binaries", count(all as u64)),
    }
    let remarks = [
        (audit.allowed, "finding", "allowed"),
        (audit.other_platforms.len(), "file", "for other platforms"),
        (audit.skipped.len(), "path", "not read"),
    ];
    for (all, noun, remark) in remarks.into_iter().filter(|(all, ..)| *all > 0) {
        text += &format!("; {} {remark}", number(all, noun));
    }
    text + "."
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}

/// Those of one file that say the same are shown once, since a file of intrinsics has hundreds.
fn findings(all: &[Finding]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for of_file in all.chunk_by(|a, b| a.file == b.file) {
        let mut alike = BTreeMap::<_, Vec<usize>>::new();
        for (index, finding) in of_file.iter().enumerate() {
            alike.entry((finding.rule, &finding.message)).or_default().push(index);
        }
        let mut groups = Vec::from_iter(alike.into_values());
        groups.sort();
        for group in groups {
            let further = group[1..].iter().filter_map(|index| Some(of_file[*index].place.as_ref()?.line));
            blocks.push(item(&of_file[group[0]], &Vec::from_iter(further)));
        }
    }
    blocks
}

fn item(finding: &Finding, further_lines: &[u32]) -> Block {
    let place =
        finding.place.as_ref().map_or(String::new(), |place| format!(":{}:{}", place.line, place.column));
    let mut lines: Vec<_> = further_lines.iter().take(MOST_FURTHER_LINES).map(u32::to_string).collect();
    if further_lines.len() > lines.len() {
        lines.push(format!("and {} more", further_lines.len() - lines.len()));
    }
    let also = (!lines.is_empty()).then(|| ("also at", lines.join(", ")));
    Block::Item {
        heading: format!("{}{place}: {}: {}", shown(&finding.file), finding.rule.name(), finding.message),
        code: finding.place.as_ref().map(|place| place.code.clone()),
        details: also.into_iter().chain([("fix", finding.fix.clone())]).collect(),
    }
}

fn unknown_rules(all: &[UnknownRule]) -> Vec<Block> {
    let line = |UnknownRule { file, line, name }: &UnknownRule| {
        format!("{}:{line}: there is no rule {name:?}", shown(file))
    };
    let names: Vec<_> = Rule::ALL.iter().map(|rule| rule.name()).collect();
    let remedy = (!all.is_empty()).then(|| format!("The rules are {}.", names.join(", ")));
    all.iter().map(line).chain(remedy).map(Block::Paragraph).collect()
}

fn finding_json(finding: &Finding) -> Json {
    let place = finding.place.as_ref();
    Json::object()
        .with("rule", finding.rule.name())
        .with("file", shown(&finding.file))
        .with("line", place.map(|place| place.line))
        .with("column", place.map(|place| place.column))
        .with("code", place.map(|place| place.code.as_str()))
        .with("message", finding.message.as_str())
        .with("fix", finding.fix.as_str())
}

fn format_name(binary: &Binary) -> &'static str {
    if binary.format == Format::Elf { "ELF" } else { "Mach-O" }
}

fn dsym_state(dsym: &Dsym) -> &'static str {
    match dsym {
        Dsym::Matches(_) => "matches",
        Dsym::Missing => "missing",
        Dsym::Empty(_) => "empty",
        Dsym::Mismatched(_) => "mismatched",
    }
}

fn binaries(all: &[Binary]) -> Vec<Block> {
    let headings = ["file", "format", "status", "dSYM", "get-task-allow", "segments aligned to"];
    let mut table = Table::new(headings.map(|heading| (heading, Align::Left)));
    for binary in all {
        table.row([
            shown(&binary.file).as_str(),
            format_name(binary),
            binary.status(),
            binary.dsym.as_ref().map_or("", dsym_state),
            binary.get_task_allow.map_or("", |has| if has { "yes" } else { "no" }),
            &binary.segment_alignment.map(crate::topo::figures::bytes).unwrap_or_default(),
        ]);
    }
    Vec::from_iter((!all.is_empty()).then_some(Block::Table(table)))
}

fn binary_json(binary: &Binary) -> Json {
    Json::object()
        .with("file", shown(&binary.file))
        .with("format", format_name(binary))
        .with("status", binary.status())
        .with("architectures", Json::list(binary.architectures.iter().map(String::as_str)))
        .with("dsym", binary.dsym.as_ref().map(dsym_state))
        .with("get_task_allow", binary.get_task_allow)
        .with("segment_alignment_bytes", binary.segment_alignment)
}
