//! `cyclometer audit`, as users run it.

mod binaries;
#[path = "../program/mod.rs"]
mod program;

use std::fs;

use cyclometer_testkit::{Scratch, assert_matches_schema, corpus};
use program::{Ran, cyclometer, run};
use serde_json::Value;

const FAULT: &str = "#define PAGE_SIZE 4096\n";

fn tree(files: &[(&str, &[u8])]) -> Scratch {
    let scratch = Scratch::new();
    for (name, bytes) in files {
        let path = scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    scratch
}

fn audit(scratch: &Scratch, flags: &str) -> Ran {
    run(cyclometer(&format!("audit {flags}")).current_dir(scratch.path()))
}

/// Each as `file:line rule`.
fn findings(document: &Value) -> Vec<String> {
    let shown = |finding: &Value| {
        let text = |key: &str| finding[key].as_str().unwrap().replace('\\', "/");
        assert!(!text("fix").is_empty());
        format!("{}:{} {}", text("file"), finding["line"], text("rule"))
    };
    document["findings"].as_array().unwrap().iter().map(shown).collect()
}

#[test]
fn a_misspelt_rule_in_a_comment_is_named_whether_or_not_there_is_a_finding() {
    let scratch = tree(&[
        ("a.c", b"\n#define PAGE_SIZE 4096 // cyclometer: allow(cache-line, pagesize)\n"),
        ("b.rs", b"// cyclometer: allow-file(sev)\n"),
    ]);
    let ran = audit(&scratch, "--deny a.c b.rs");
    let remarks: Vec<_> = ran.stdout.lines().filter(|line| line.contains("no rule")).collect();
    assert_eq!(remarks, ["a.c:2: there is no rule \"pagesize\"", "b.rs:1: there is no rule \"sev\""]);
    assert!(ran.code == Some(1) && ran.stdout.contains("The rules are page-size, "), "{}", ran.stdout);
}

#[test]
fn a_constant_in_braces_is_followed_to_its_uses() {
    let scratch = tree(&[
        ("step.hpp", b"constexpr std::size_t kStep{4096};\n"),
        ("a.cpp", b"void f(char* p) { ::mprotect(p, kStep, PROT_NONE); }\n"),
        ("b.cpp", b"void f(char* p) {\n  size_t k{4096};\n  ::mprotect(p, k, PROT_NONE);\n}\n"),
        ("c.cpp", b"void f(char* p) {\n  size_t k{4096};\n  k = ask();\n  ::mprotect(p, k, PROT_NONE);\n}\n"),
    ]);
    let found = findings(&audit(&scratch, "--json - a.cpp b.cpp c.cpp step.hpp").json());
    assert_eq!(
        found,
        ["a.cpp:1", "b.cpp:2", "b.cpp:3", "c.cpp:2"].map(|place| format!("{place} guard-page"))
    );
}

#[test]
fn ignored_files_and_allowed_lines_are_left_out() {
    let allowed = "// cyclometer: allow(page-size)\n#define PAGE_SIZE 4096\n#define PG_SIZE 4096 // cyclometer: allow(sve)\n";
    let scratch = tree(&[
        (".gitignore", b"vendor/\n"),
        ("vendor/a.c", FAULT.as_bytes()),
        ("src/b.c", allowed.as_bytes()),
    ]);
    let document = audit(&scratch, "--json -").json();
    assert_matches_schema("audit", &document);
    assert_eq!(
        (findings(&document), &document["allowed"]),
        (vec!["src/b.c:3 page-size".to_owned()], &1.into())
    );
    assert_eq!(findings(&audit(&scratch, "--no-ignore --json -").json()).len(), 2);
    assert_eq!(findings(&audit(&scratch, "vendor/a.c --json -").json()), ["vendor/a.c:1 page-size"]);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 3, "it wrote a file");
}

#[test]
fn only_deny_fails_and_bad_input_is_one_line() {
    let scratch =
        tree(&[("a.c", FAULT.as_bytes()), ("notes/a.txt", b"4096"), ("cut/app", b"\x7fELF\x02\x01\x01\0")]);
    for (flags, code) in [
        ("a.c", 0),
        ("--deny a.c", 1),
        ("--deny=sve,page-size a.c", 1),
        ("--deny=sve a.c notes/a.txt", 0),
        ("--deny --allow page-size a.c", 0),
        ("--deny=sve a.c cut", 3),
        ("--deny notes", 3),
    ] {
        assert_eq!(audit(&scratch, flags).code, Some(code), "{flags}");
    }
    for (flags, cause) in [
        ("absent", "cannot read"),
        ("--deny page-size", "--deny=page-size"),
        ("--deny=pages", "the rules are"),
        ("--oldest i9", "m1, m2"),
        ("notes/a.txt", "is not source"),
        ("cut/app", "damaged ELF"),
        ("a.c --json a.c", "would be overwritten"),
        ("--markdown a.c", "would be overwritten"),
        ("--json - --sarif -", "the same place"),
        ("--profile absent", "absent"),
    ] {
        let ran = audit(&scratch, flags);
        assert!(
            ran.code == Some(2) && ran.stderr.lines().count() == 1 && ran.stderr.contains(cause),
            "{flags}: {}",
            ran.stderr
        );
    }
}

#[test]
fn files_as_people_save_them_give_the_same_finding() {
    let text = format!("// café\n{FAULT}");
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let scratch = tree(&[
        ("bom.c", format!("\u{feff}{text}").as_bytes()),
        ("crlf.c", text.replace('\n', "\r\n").as_bytes()),
        ("latin.c", &[b"// caf\xe9\n", FAULT.as_bytes()].concat()),
        ("noise.c", &Vec::from_iter((0..=255).cycle().take(5000))),
        ("wide.c", &wide),
    ]);
    let expected = ["bom", "crlf", "latin", "wide"].map(|name| format!("{name}.c:2 page-size"));
    assert_eq!(findings(&audit(&scratch, "--json -").json()), expected);
}

#[test]
#[cfg(unix)]
fn loops_pipes_and_unreadable_files_do_not_stop_it() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use cyclometer_testkit::{as_nobody, is_root};

    let scratch = tree(&[("t/a/secret.c", b""), ("t/closed/a.c", b""), ("t/z.c", FAULT.as_bytes())]);
    symlink("..", scratch.file("t/a/up")).unwrap();
    symlink("self.c", scratch.file("t/self.c")).unwrap();
    assert_eq!(run(std::process::Command::new("mkfifo").arg(scratch.file("t/pipe.c"))).code, Some(0));
    let set_mode = |mode| {
        for name in ["t/a/secret.c", "t/closed"] {
            fs::set_permissions(scratch.file(name), fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_mode(0);
    let mut command = if is_root() { as_nobody(&program::path(), &scratch) } else { cyclometer("") };
    let ran = run(command.args(["audit", "t", "--json", "-"]).current_dir(scratch.path()));
    set_mode(0o700);
    assert_eq!((ran.code, findings(&ran.json())), (Some(0), vec!["t/z.c:1 page-size".to_owned()]));
    assert_eq!(ran.json()["skipped"].as_array().unwrap().len(), 2, "{}", ran.stderr);
}

#[test]
fn out_has_every_form_and_text_stays_text() {
    let scratch = tree(&[("a [b]#é.c", b"#define PAGE_SIZE 4096 // <b>\x1b[2J```\n")]);
    let ran = audit(&scratch, "--deny --out kept/here");
    assert!(ran.code == Some(1) && ran.stdout.contains("<b>\\u{1b}[2J"), "{}", ran.stdout);
    let read = |name: &str| fs::read_to_string(scratch.file(&format!("kept/here/audit.{name}"))).unwrap();
    assert!(
        read("md").contains("### a \\[b\\]\\#é.c:1:19") && read("md").contains("\n\n    #define"),
        "{}",
        read("md")
    );
    assert_eq!(findings(&serde_json::from_str(&read("json")).unwrap()), ["a [b]#é.c:1 page-size"]);
    let result = &serde_json::from_str::<Value>(&read("sarif")).unwrap()["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!([&result["level"], &place["artifactLocation"]["uri"]], ["error", "a%20%5Bb%5D%23%C3%A9.c"]);
    assert_eq!(place["region"]["startLine"], 1);
}

#[test]
fn a_profile_gets_advice_only_where_there_is_evidence() {
    let scratch =
        tree(&[("a.folded", b"main;matrix_multiply 3000\nmain;parse 900\nmain;init_fft 700\nmain;fft 20\n")]);
    let document = audit(&scratch, "--profile a.folded --json -").json();
    assert_matches_schema("audit", &document);
    let advised = |spot: &Value| {
        let kinds: Vec<_> = spot["advice"]
            .as_array()
            .unwrap()
            .iter()
            .map(|advice| advice["kind"].as_str().unwrap())
            .collect();
        format!("{}: {}", spot["function"].as_str().unwrap(), kinds.join(" "))
    };
    let spots: Vec<_> = document["hot_spots"].as_array().unwrap().iter().map(advised).collect();
    assert_eq!(spots, ["matrix_multiply: accelerate metal", "parse: ", "init_fft: "]);
}

#[test]
fn real_exports_of_instruments_are_read() {
    for (name, names_kinds) in [
        ("jmh/time-profile.xml", false),
        ("jmh/time-profile.xcode12.5.xml", true),
        ("jmh/counters-profile.xcode26.4.1.xml", true),
    ] {
        let Some(path) = corpus(&format!("xctrace/{name}")) else { return };
        let document = run(cyclometer("audit --json - --profile").arg(path)).json();
        assert!(document["hot_spots"][0]["share"].as_f64() > Some(0.02), "{document:#}");
        assert_eq!(document["profile"]["names_core_kinds"], names_kinds);
    }
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_program_is_not_run_off_a_mac() {
    let scratch = Scratch::new();
    let ran = audit(&scratch, "--run --out out -- touch ran");
    assert!(ran.code == Some(2) && ran.stderr.contains("--profile"), "{}", ran.stderr);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn what_surrounds_a_call_does_not_hide_it() {
    let two =
        b"void *f(int fd) { return mmap(0, 4096, 1, 1, fd, 0); }\nvoid g(char *p) { madvise(p, 4096, 4); }\n";
    let literal =
        b"fn f() void {\n    _ = std.posix.mmap(null, n, prot, .{ .TYPE = .SHARED }, fd, 4096);\n}\n";
    let scratch = tree(&[("a.c", two), ("b.zig", literal)]);
    assert_eq!(findings(&audit(&scratch, "--json -").json()), ["a.c:2 page-size", "b.zig:2 mmap-offset"]);
}

#[test]
fn a_table_with_semicolons_is_no_profile() {
    let rows: String = (100..120).map(|time| format!("{time};main;1 {time}\n")).collect();
    assert_eq!(audit(&tree(&[("a.csv", rows.as_bytes())]), "--profile a.csv").code, Some(2));
}

#[test]
fn a_header_is_built_only_where_it_is_included() {
    let intrinsic = b"static int low(__m128i v) { return 0; }\n";
    let main = b"#include \"always.h\"\n#ifdef __AVX2__\n#include \"lanes/outer.h\"\n#endif\n";
    let scratch = tree(&[
        ("main.c", main),
        ("always.h", intrinsic),
        ("lanes/outer.h", b"#include \"inner.h\"\n"),
        ("lanes/inner.h", intrinsic),
        ("public.h", intrinsic),
    ]);
    assert_eq!(
        findings(&audit(&scratch, "--json -").json()),
        ["always.h:1 x86-intrinsics", "public.h:1 x86-intrinsics"]
    );
}
