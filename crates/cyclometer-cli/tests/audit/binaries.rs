//! Binaries that clang, lld and dsymutil make.

#![cfg(target_os = "linux")]

use std::process::Command;

use cyclometer_testkit::has_tool;

use super::*;

const TOOLS: &str = r#"
    set -e
    mac() { # NAME ARCHITECTURE FLAGS
        clang --target=$2-apple-macos11 $3 -c a.c -o $1.o
        ld.lld -flavor darwin -arch $2 -platform_version macos 11 11 $1.o -o $1
    }
    elf() { # NAME ARCHITECTURE PAGE
        clang --target=$2-linux-gnu -c a.c -o $1.o
        ld.lld -e main -z max-page-size=$3 $1.o -o $1
    }
"#;

fn built(script: &str) -> Option<Scratch> {
    ["clang", "ld.lld", "dsymutil"].into_iter().all(has_tool).then_some(())?;
    let scratch = tree(&[("a.c", b"int data = 1;\nint main(void) { return data; }\n")]);
    let ran = run(Command::new("sh").args(["-c", &format!("{TOOLS}{script}")]).current_dir(scratch.path()));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    Some(scratch)
}

fn statuses(document: &Value) -> Vec<String> {
    let shown = |binary: &Value| {
        format!("{} {}", binary["file"].as_str().unwrap(), binary["status"].as_str().unwrap())
    };
    document["binaries"].as_array().unwrap().iter().map(shown).collect()
}

#[test]
fn slices_and_dsyms_are_told() {
    let script = r#"
        mac good arm64 -g; dsymutil good
        mac intel x86_64 -g; dsymutil intel
        "$(clang -print-prog-name=llvm-lipo)" -create good intel -output fat
        mac hollow arm64 -O1; dsymutil hollow
        mac stale arm64 '-g -O2'; dsymutil stale; mac stale arm64 '-g -O2 -Ddata=other'
    "#;
    let Some(scratch) = built(script) else { return };
    let document = audit(&scratch, "--allow get-task-allow --json -").json();
    assert_matches_schema("audit", &document);
    assert_eq!(
        statuses(&document),
        ["fat universal", "good arm64", "hollow arm64", "intel x86-64-only", "stale arm64"]
    );
    let expected = [
        "fat:null dsym-missing",
        "hollow:null dsym-empty",
        "intel:null no-arm64",
        "stale:null dsym-mismatch",
    ];
    assert_eq!(findings(&document), expected);
}

/// Synthetic: no signer runs here, so the entitlement is put in place of the linker's own signature.
#[test]
fn get_task_allow_must_be_true() {
    let Some(scratch) = built("mac app arm64 -g; dsymutil app") else { return };
    let lacking = ["app:null get-task-allow"];
    assert_eq!(findings(&audit(&scratch, "app --json -").json()), lacking);
    for (value, expected) in [("true", &[][..]), ("false", &lacking)] {
        let mut image = fs::read(scratch.file("app")).unwrap();
        let start = image.windows(4).position(|word| word == 0xfade_0cc0_u32.to_be_bytes()).unwrap();
        let plist = format!("<dict><key>com.apple.security.get-task-allow</key>\n<{value}/></dict>");
        let length = plist.len() as u32 + 8;
        let words = [0xfade_0cc0, 20 + length, 1, 5, 20, 0xfade_7171, length].map(u32::to_be_bytes);
        let signature = [words.as_flattened(), plist.as_bytes()].concat();
        image[start..][..signature.len()].copy_from_slice(&signature);
        fs::write(scratch.file("app"), image).unwrap();
        assert_eq!(findings(&audit(&scratch, "app --json -").json()), expected);
    }
}

#[test]
fn only_small_pages_fail_on_asahi() {
    let Some(scratch) = built("elf 4k aarch64 4096; elf 16k aarch64 16384; elf intel x86_64 4096") else {
        return;
    };
    let document = audit(&scratch, "--json -").json();
    assert_eq!(statuses(&document), ["16k arm64", "4k arm64", "intel x86-64-only"]);
    assert_eq!(findings(&document), ["4k:null elf-alignment", "intel:null elf-alignment"]);
}

#[test]
fn damaged_binaries_cause_no_panic() {
    let Some(scratch) = built("mac app arm64 -g; elf linux aarch64 4096") else { return };
    for name in ["app", "linux"] {
        let image = fs::read(scratch.file(name)).unwrap();
        for place in (0..800).step_by(3) {
            let mut damaged = image.clone();
            damaged[place] ^= 0xff;
            fs::write(scratch.file(&format!("{name}-flipped-{place}")), damaged).unwrap();
            fs::write(scratch.file(&format!("{name}-cut-{place}")), &image[..place]).unwrap();
        }
    }
    let ran = audit(&scratch, "--json -");
    assert!(ran.code == Some(0) && ran.json()["skipped"].as_array().unwrap().len() > 100, "{}", ran.stderr);
}
