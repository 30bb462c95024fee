//! The pages of `report` and `diff`. The stacks are synthetic, so that each bar's place is known.

use std::fmt::Write;
use std::fs;

use cyclometer_testkit::{Scratch, corpus};
use serde_json::json;

use crate::browser::Browser;
use crate::{HOSTILE_SHOWN, cyclometer, page};

/// The height of a row of the flame graph.
const ROW: f64 = 21.0;
/// The graph is first painted in a frame after the page has loaded.
const IS_PAINTED: &str =
    "document.querySelector('canvas').width === document.querySelector('canvas').clientWidth";

fn open_report(browser: &mut Browser, scratch: &Scratch, stacks: &str) {
    fs::write(scratch.file("stacks.folded"), stacks).unwrap();
    browser.open(&page(scratch, &mut cyclometer("report stacks.folded"), 0));
    browser.wait_for(IS_PAINTED);
}

/// Red, green, blue and opacity in a row of the flame graph, just under the row's top so as to miss its text.
fn colour(browser: &mut Browser, across: f64, row: u32) -> [u8; 4] {
    let y = f64::from(row) * ROW + 3.0;
    // Reading a copy leaves the page's own canvas as it is.
    let pixel = format!(
        "{{ const canvas = document.querySelector('canvas'), copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, -Math.round({across} * canvas.width), -{y}); [...copy.getImageData(0, 0, 1, 1).data] }}"
    );
    browser.wait_for(IS_PAINTED);
    serde_json::from_value(browser.evaluate(&pixel)).unwrap()
}

#[test]
fn a_flame_graph_zooms_and_is_searched_by_mouse_and_by_keys() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    // A folded name cannot hold a semicolon.
    let [hostile, shown] = [crate::HOSTILE, HOSTILE_SHOWN].map(|name| name.replace(';', ""));
    let stacks =
        format!("main;alpha;leaf 200\nmain;beta 500\nmain;gamma;leaf;leaf 100\nmain;zeta{hostile} 200\n");
    open_report(&mut browser, &scratch, &stacks);
    browser.assert_shows("h1", "≈50.0% of the samples fell in beta");
    browser.assert_shows("td", &shown);

    assert_eq!(colour(&mut browser, 0.5, 3)[3], 0, "beta calls nothing");
    browser.click("canvas", 0.1, 2.5 * ROW);
    browser.assert_shows(".flame-status", "alpha≈200 samples · ≈20.0% of the whole");
    assert_eq!(colour(&mut browser, 0.5, 3)[3], 255, "alpha's callee now spans the graph");
    browser.click("canvas", 0.9, 3.5 * ROW);
    browser.assert_shows(".flame-status", "leaf≈200 samples");
    browser.activate("button", "Reset zoom");
    assert_eq!(colour(&mut browser, 0.5, 3)[3], 0);

    browser.press(&["ArrowUp", "ArrowRight", "ArrowRight", "Enter"]);
    browser.assert_shows(".flame-status", "gamma");
    assert_eq!(colour(&mut browser, 0.5, 4)[3], 255);
    browser.press(&["Escape", "ArrowRight"]);
    browser.assert_shows(".flame-status", &shown);
    assert_eq!(colour(&mut browser, 0.5, 4)[3], 0);

    browser.press(&["/"]);
    browser.call("Input.insertText", json!({"text": "LEAF"}));
    browser.assert_shows(".flame-found", "3 bars, ≈30.0% of the whole");
    assert!(
        colour(&mut browser, 0.1, 3)[3] == 255 && colour(&mut browser, 0.5, 2)[3] < 128,
        "the rest fades"
    );
    browser.press(&["Enter", "Enter"]);
    browser.assert_shows(".flame-status", "leaf≈100 samples");
    browser.type_into(".flame input", "(.*");
    browser.assert_shows(".flame-found", "No match");
    browser.activate("td button", "beta");
    browser.assert_shows(".flame-found", "1 bar, ≈50.0%");
    browser.assert_sound();
}

#[test]
fn a_difference_is_orange_for_more_and_blue_for_less_and_says_so() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    let stacks = |dearer, cheaper| {
        format!("main;dearer {dearer}\nmain;same 4000\nmain;shrunk {cheaper}\nmain;still 4000\n")
    };
    fs::write(scratch.file("old"), stacks(1000, 3000) + "main;still;vanished 4000\n").unwrap();
    fs::write(scratch.file("new"), stacks(11_000, 1000)).unwrap();
    browser.open(&page(&scratch, &mut cyclometer("diff old new"), 0));
    browser.assert_shows("h1", "dearer takes ≈10,000 more samples");
    browser.assert_shows(".summary", "≈+25.0%");
    browser.assert_shows(".finding.slower:first-child", "dearer ▲ ≈+10,000 samples");
    browser.assert_shows(".finding.faster", "vanished ▼ ≈−4,000 samples");

    let [dearer, cheaper] = [0.2, 0.78].map(|across| colour(&mut browser, across, 2));
    assert!(dearer[0] > dearer[2] + 50 && cheaper[2] > cheaper[0] + 50, "{dearer:?} {cheaper:?}");
    browser.click("canvas", 0.2, 2.5 * ROW);
    browser.assert_shows(".flame-status", "dearer≈1,000 samples → ≈11,000 samples per run · ▲ ≈11×");
    browser.activate("button", "Baseline");
    browser.click("canvas", 0.6, 3.5 * ROW);
    browser.assert_shows(".flame-status", "vanished≈4,000 samples → ≈0 samples per run · ▼ no longer seen");
    browser.assert_sound();
}

#[test]
fn the_theme_follows_the_system_until_it_is_switched() {
    let Some(mut browser) = Browser::start() else { return };
    open_report(&mut browser, &Scratch::new(), "main 1\n");
    let is_dark = |browser: &mut Browser| {
        let page = browser.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128");
        assert_eq!(page, colour(browser, 0.5, 0)[0] < 128, "the flame graph has the page's theme");
        page == true
    };
    for (system, offer) in [("light", "Dark"), ("dark", "Light")] {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": system}]});
        browser.call("Emulation.setEmulatedMedia", features);
        browser.wait_for(&format!("document.querySelector('.theme').textContent.includes('{offer}')"));
        assert_eq!(is_dark(&mut browser), system == "dark");
    }
    browser.activate("button", "Light");
    assert!(!is_dark(&mut browser));
    browser.assert_sound();
}

#[test]
fn a_page_can_fetch_nothing_and_reads_without_scripts() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    let fetch = "fetch('data:,text').then(() => 'fetched', () => 'refused')";
    assert_eq!(browser.evaluate(fetch), "fetched");
    open_report(&mut browser, &scratch, "main;<b>bold 1\n");
    assert_eq!(browser.evaluate(fetch), "refused");
    assert_eq!(browser.evaluate("try { document.body.innerHTML = '<b>' } catch { 'refused' }"), "refused");
    assert!(!browser.complaints().is_empty(), "the tests would notice an attempt");

    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(&scratch.file("page.html"));
    browser.assert_shows("noscript pre", "<b>bold");
    assert!(browser.texts("main").is_empty());
}

#[test]
fn a_very_wide_and_very_deep_graph_can_be_explored() {
    let Some(mut browser) = Browser::start() else { return };
    let mut stacks = format!("{}bottom 10000\n", "recurse;".repeat(20_000));
    for index in 0..30_000 {
        writeln!(stacks, "wide;group{};item{} 1", index / 200, index % 200).unwrap();
    }
    open_report(&mut browser, &Scratch::new(), &stacks);
    browser.type_into(".flame input", "item7");
    browser.assert_shows(".flame-found", "1,650 bars, ≈4.1%");
    browser.press(&["Enter"]);
    browser.assert_shows(".flame-status", "item7");
    browser.type_into(".flame input", "bottom");
    browser.press(&["Enter"]);
    browser.assert_shows(".flame-status", "bottom≈10,000 samples · ≈25.0%");
    let scrolled = browser.evaluate("document.querySelector('.flame-viewport').scrollTop");
    assert!(scrolled.as_f64().unwrap() > 19_900.0 * ROW, "{scrolled}");
    assert_eq!(colour(&mut browser, 0.2, 28)[3], 255, "the match is in the last row in view");
    browser.assert_sound();
}

#[test]
fn recordings_of_other_tools_make_sound_pages() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    for (name, flags) in [
        ("xctrace/inferno/basic.xml", "report"),
        ("perf-data/quipper/perf.data.weight_struct", "report --inverted"),
    ] {
        let Some(path) = corpus(name) else { return };
        browser.open(&page(&scratch, cyclometer(flags).arg(path), 0));
        assert_eq!(colour(&mut browser, 0.5, 0)[3], 255);
        browser.activate("button", "Threads");
        browser.assert_shows("th", "thread");
        browser.assert_sound();
    }
}

#[test]
fn a_page_takes_no_other_outputs_place() {
    let scratch = Scratch::new();
    fs::write(scratch.file("in"), "main 1\n").unwrap();
    let run =
        |flags: &str| cyclometer(&format!("report in {flags}")).current_dir(scratch.path()).output().unwrap();
    for flags in [
        "--html in",
        "--html a --json ./a",
        "--html a -o a",
        "--html - --format svg",
        "--html no/a",
        "-o a.html",
        "-o a.json",
    ] {
        let output = run(flags);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), stderr.lines().count()), (Some(2), 1), "{flags}: {stderr}");
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
    let stdout = run("--html -").stdout;
    assert!(stdout.starts_with(b"<!doctype html>") && stdout.ends_with(b"</html>\n"));
}
