//! The pages of `compare` for commands.

use cyclometer_testkit::Scratch;

use crate::browser::Browser;
use crate::{cyclometer, page};

#[test]
fn commands_are_listed_with_their_samples_scaling_and_failures() {
    let Some(mut browser) = Browser::start() else { return };
    let scratch = Scratch::new();
    browser.open(&page(
        &scratch,
        cyclometer("compare --runs 3 -L n 1,10,1000").args(["seq {n}", "seq -w {n}"]),
        0,
    ));
    assert_eq!(browser.texts(".entry > summary").len(), 6);
    browser.assert_shows(".entry:first-child > summary", "seq 1");
    browser.assert_shows(".entry:first-child > summary", "baseline");
    browser.assert_shows("figure h3", "time by n");
    let series = browser.texts("figure.card .legend > span");
    assert!(
        series.len() == 2 && series[0].starts_with("seq {n} ≈ ") && series[1].starts_with("seq -w {n} ≈ "),
        "{series:?}"
    );
    browser.activate("summary", "seq -w 1000");
    browser.wait_for("document.querySelector('.details')");
    browser.assert_shows(".details figcaption", "3 pairs");
    browser.assert_shows(".details td", "cpu-time");
    browser.assert_shows("td", "counting");
    browser.assert_sound();

    let failing = "sh -c 'echo \"<b>broke\" >&2; exit 3'";
    browser.open(&page(&scratch, cyclometer("compare --runs 3").args(["true", failing]), 1));
    browser.assert_shows("h1", &format!("{failing} failed"));
    browser.assert_shows(".details pre", "<b>broke");
    browser.assert_sound();

    browser.open(&page(&scratch, &mut cyclometer("compare --runs 3 true"), 0));
    browser.assert_shows("h1", "true takes");
    browser.assert_shows(".details figcaption", "3 samples");
    browser.assert_sound();
}
