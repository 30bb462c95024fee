//! The changes that are made to the office.

use crate::cases::{Regression, edit};

const OFFICE: &str = "office/src/lib.rs";

pub(crate) const REGRESSIONS: &[Regression] = &[
    Regression {
        name: "late-filter",
        benchmark: "seniors",
        edits: &[
            edit(OFFICE, "        .filter(|person| person.age > 60)\n", ""),
            edit(OFFICE, ".map(|(name, _)|", ".filter(|(_, age)| *age > 60)\n        .map(|(name, _)|"),
        ],
        functions: &["seniors"],
        paying: &["to_uppercase()"],
    },
    Regression {
        name: "generic",
        benchmark: "greatest",
        edits: &[edit(OFFICE, ".max().cloned()", ".cloned().max()")],
        functions: &["greatest"],
        paying: &[],
    },
    Regression {
        name: "trait-object",
        benchmark: "withheld",
        edits: &[edit(OFFICE, "pay * pay * self.0", "pay.powf(1.9) * self.0")],
        functions: &["on"],
        paying: &[],
    },
    Regression {
        name: "recursion",
        benchmark: "depth",
        edits: &[edit(
            OFFICE,
            "deepest = deepest.max(part.depth());",
            "deepest = deepest.max(part.depth());\n            assert!(part.size() < 1 << 20);",
        )],
        functions: &["depth", "size"],
        paying: &["map(Team::size)"],
    },
    Regression {
        name: "bench-file",
        benchmark: "inline",
        edits: &[edit("office/benches/office.rs", "young.count()", "young.collect::<Vec<_>>().len()")],
        functions: &["main"],
        paying: &[],
    },
    Regression {
        name: "member",
        benchmark: "links",
        edits: &[edit("text/src/lib.rs", "slug.push_str(word)", "slug = format!(\"{slug}{word}\")")],
        functions: &["slug"],
        paying: &[],
    },
    Regression {
        name: "atomic",
        benchmark: "overtime",
        edits: &[edit(
            OFFICE,
            "own += u64::from(*hour)",
            "own = total.fetch_add((*hour).into(), Ordering::SeqCst) & 1",
        )],
        functions: &["overtime"],
        paying: &[],
    },
    Regression {
        name: "channel",
        benchmark: "forward",
        edits: &[edit(OFFICE, "sync_channel(4096)", "sync_channel(8)")],
        functions: &["forward"],
        paying: &["sender.send(", "receiver.iter()"],
    },
    Regression {
        name: "renamed-slower",
        benchmark: "badges",
        edits: &[
            edit(OFFICE, "fn initials(", "fn capitals("),
            edit(OFFICE, "| initials(", "| capitals("),
            edit(OFFICE, "letter.is_uppercase()", "letter.to_lowercase().ne([letter])"),
        ],
        functions: &["capitals"],
        paying: &[],
    },
    Regression {
        name: "remove-first",
        benchmark: "serve",
        edits: &[
            edit(OFFICE, "{HashMap, VecDeque}", "HashMap"),
            edit(OFFICE, "VecDeque<u32>", "Vec<u32>"),
            edit(OFFICE, "pop_front().unwrap()", "remove(0)"),
        ],
        functions: &["serve"],
        paying: &[],
    },
    Regression {
        name: "macro",
        benchmark: "payroll",
        edits: &[edit(
            OFFICE,
            "if $is_on { eprintln!($($words)*) }",
            "let words = format!($($words)*);\n        if $is_on { eprintln!(\"{words}\") }",
        )],
        functions: &["payroll"],
        paying: &["note!(is_verbose"],
    },
    Regression {
        name: "system-call",
        benchmark: "filed",
        edits: &[
            edit(OFFICE, "    let is_there = folder.exists();\n", ""),
            edit(OFFICE, "is_there &&", "folder.exists() &&"),
        ],
        functions: &["filed"],
        paying: &[],
    },
    Regression {
        name: "constant",
        benchmark: "passcode",
        edits: &[edit(OFFICE, "STIRS: u32 = 8", "STIRS: u32 = 10")],
        functions: &["passcode"],
        paying: &["seed.iter().fold("],
    },
    Regression {
        name: "slight",
        benchmark: "digest",
        edits: &[edit(OFFICE, "minutes.len()", "minutes.chars().filter(|c| c.is_alphabetic()).count()")],
        functions: &["digest"],
        paying: &[],
    },
    Regression {
        name: "long-body",
        benchmark: "archive",
        edits: &[edit(OFFICE, "|line| line.len()", "|line| line.parse::<u32>().ok()")],
        functions: &["archive"],
        paying: &[],
    },
];
