//! The pages of the harness, and of `compare --bench`, for two versions of a real bench executable.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cyclometer_testkit::Scratch;

use crate::browser::Browser;
use crate::{HOSTILE, HOSTILE_SHOWN, cyclometer, page};

const SUITE: &str = r#"
use std::hint::black_box;
use cyclometer_bench::{CountingAllocator, Matrix, Suite};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

fn total(words: &[String]) -> usize {
    let mut letters = 0;
    for word in words {
        letters += word.len(); // </script>
    }
    letters
}

fn main() -> std::process::ExitCode {
    let mut suite = Suite::from_args();
    let words = vec!["word".to_owned(); 10];
    suite.bench("kept/total", || total(black_box(&words)));
    suite.bench("kept/same", || black_box(1) + 1);
    suite.bench(HOSTILE, || 0);
    suite.bench("broken", || panic!("<b>broke"));
    suite.bench("skipped", || 0).skip("not <i>here");
    suite.workload("work", |workload| drop(workload.window("all", |_| black_box(vec![1_u8; 1 << 16]))));
    let sizes = Matrix::new("len", 1..=20).by("kind", (0..5).map(|kind| format!("k{kind}")));
    suite.matrix("many", sizes, |bencher, (len, _)| bencher.iter(|| black_box(*len)));
    suite.run()
}
"#;
const OLD_LINE: &str = "letters += word.len(); // </script>";
const NEW_LINE: &str = "letters += word.clone().len(); // </script>";

const BRIEFLY: &str = "--samples 3 --iterations 2 --warm-up 0 --count-iterations 2 --instructions off";

/// The old executable and the new. They share their dependencies' build with the tests of `bench`.
static VERSIONS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let [package, target] = ["shown", "stock"].map(|name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/../cyclometer-bench");
    let mut manifest = format!(
        "[workspace]\n[package]\nname = 'shown'\nedition = '2024'\n[profile.dev.package.shown]\ndebug = 1\n\
         [dependencies]\ncyclometer-bench.path = '{harness}'\n"
    );
    for (name, line) in [("old", OLD_LINE), ("new", NEW_LINE)] {
        let source = SUITE.replace(OLD_LINE, line).replace("HOSTILE", &format!("{HOSTILE:?}"));
        fs::create_dir_all(package.join(name)).unwrap();
        fs::write(package.join(name).join("suite.rs"), source).unwrap();
        manifest += &format!("[[bin]]\nname = '{name}'\npath = '{name}/suite.rs'\n");
    }
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline"]).current_dir(package).env("CARGO_TARGET_DIR", &target);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    ["old", "new"].map(|name| target.join("debug").join(name))
});

fn open_row(browser: &mut Browser, name: &str) {
    let opened = browser.texts(".details").len();
    browser.activate("summary .name", name);
    browser.wait_for(&format!("document.querySelectorAll('.details').length > {opened}"));
}

#[test]
fn a_run_of_a_hundred_benchmarks_shows_each_and_keeps_names_as_text() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    browser.open(&page(&scratch, Command::new(&VERSIONS[0]).arg("--bench").args(BRIEFLY.split(' ')), 1));
    assert_eq!(browser.texts("h1"), ["broken failed"]);
    assert_eq!(browser.texts(".entry").len(), 50);
    assert_eq!(browser.texts(".list .more"), ["Show 57 more"]);
    browser.activate(".list .more", "more");
    assert_eq!(browser.texts(".entry").len(), 107);

    browser.assert_shows(".details .callout", "<b>broke");
    for name in [HOSTILE_SHOWN, "skipped", "work/all"] {
        open_row(&mut browser, name);
    }
    browser.assert_shows(".details .callout", "not <i>here");
    browser.assert_shows(".details", "run-queue");
    browser.assert_shows(".details tr", "allocations0= exact");
    browser.assert_shows(".details tr", "instructions –– unavailable");
    browser.assert_shows(".details .notes", "--instructions off");
    browser.assert_shows("figure h3", "many time by len");
    browser.assert_shows("td", "counting");

    browser.type_into(".toolbar input", "LEN=20/kind");
    assert_eq!(browser.texts(".entry").len(), 5);
    browser.type_into(".toolbar input", "<script>");
    assert_eq!(browser.texts(".entry > summary > .name"), [HOSTILE_SHOWN]);
    browser.assert_sound();
}

#[test]
fn a_regression_is_shown_with_its_line_on_the_first_screen() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    // The counts are exact, so it ends long before its budget, which only a stalled machine would need.
    let mut compare =
        cyclometer("compare --explain --metric instructions --budget 5m --fail-above 1% --bench");
    compare.args(&*VERSIONS).args(["--time-limit", "20m"]);
    compare.args(["--html", &scratch.file("page.html"), "--", "kept/total"]);
    let output = compare.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
    browser.open(&scratch.file("page.html"));
    browser.assert_shows("h1", "% more instructions");
    assert_eq!(browser.texts(".byline .tag"), ["▲ 1 slower", "✕ gate failed"]);
    browser.assert_shows(".kind", "allocations");
    browser.assert_shows(".details tr", "allocations010▲ from 0");
    browser.assert_shows(".finding:first-child", "suite.rs:11 in new::total");
    browser.assert_shows(".finding:first-child .before", OLD_LINE);
    browser.assert_shows(".finding:first-child .after", NEW_LINE);
    browser.assert_shows(".finding:first-child .via", "clone");
    assert_eq!(
        browser.evaluate("document.querySelector('.finding').getBoundingClientRect().bottom < innerHeight"),
        true
    );

    browser.activate(".finding button", "suite.rs:11");
    browser.assert_shows(".sought.hot", &format!("{NEW_LINE}edited"));
    browser.type_into(".flame input", "clone");
    browser.press(&["Enter"]);
    browser.assert_shows(".flame-status", "▲ ");
    browser.assert_sound();
}
