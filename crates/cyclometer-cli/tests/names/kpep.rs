//! `cyclometer list` and `cyclometer plan` on Apple's event tables.

use cyclometer_testkit::{Scratch, assert_matches_schema, corpus};
use serde_json::json;

use crate::assert_refused;
use crate::program::{Ran, cyclometer, named, run};

/// Synthetic, with the numbers and masks of an M1.
const TABLE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>name</key><string>tiny</string>
<key>system</key><dict><key>cpu</key><dict>
  <key>architecture</key><string>arm64</string>
  <key>marketing_name</key><string>Test chip</string>
  <key>fixed_counters</key><integer>3</integer>
  <key>config_counters</key><integer>1020</integer>
  <key>aliases</key><dict><key>Cycles</key><string>FIXED_CYCLES</string></dict>
  <key>events</key><dict>
    <key>FIXED_CYCLES</key><dict><key>fixed_counter</key><integer>0</integer></dict>
    <key>INST_ALL</key><dict>
      <key>number</key><integer>140</integer><key>counters_mask</key><integer>128</integer>
    </dict>
    <key>INST_LDST</key><dict>
      <key>number</key><integer>155</integer><key>counters_mask</key><integer>128</integer>
      <key>description</key><string>Loads
        and stores</string>
    </dict>
    <key>INST_BRANCH</key><dict>
      <key>number</key><integer>141</integer><key>counters_mask</key><integer>224</integer>
    </dict>
  </dict>
</dict></dict>
</dict></plist>
"#;

fn with_table(contents: impl AsRef<[u8]>, line: &str) -> Ran {
    let scratch = Scratch::new();
    std::fs::write(scratch.file("table.plist"), contents).unwrap();
    run(cyclometer(line).args(["--kpep", &scratch.file("table.plist")]))
}

#[test]
fn list_shows_each_event_with_its_counters() {
    let expected = "\
tiny (Test chip): fixed counters 0-1, configurable counters 2-9

event         config  counters  aliases  description
FIXED_CYCLES  fixed   0         Cycles
INST_ALL      0x8c    7
INST_BRANCH   0x8d    5-7
INST_LDST     0x9b    7                  Loads and stores
";
    assert_eq!(with_table(TABLE, "list").stdout, expected);
}

#[test]
fn a_pattern_is_a_part_of_any_text_or_a_whole_name_with_wildcards() {
    for (pattern, expected) in [
        ("branch", &["INST_BRANCH"][..]),
        ("STORES", &["INST_LDST"]),
        ("inst_???", &["INST_ALL"]),
        ("*l*s*", &["FIXED_CYCLES", "INST_LDST"]),
        ("cyc*", &["FIXED_CYCLES"]),
        ("branch*", &[]),
    ] {
        let document = with_table(TABLE, &format!("list {pattern} --json -")).json();
        assert_matches_schema("list", &document);
        let names: Vec<_> =
            document["events"].as_array().unwrap().iter().map(|event| &event["name"]).collect();
        assert_eq!(json!(names), json!(expected), "{pattern}");
    }
    assert!(with_table(TABLE, "list nothing").stdout.ends_with("No event matches \"nothing\".\n"));
}

#[test]
fn plan_shows_the_passes() {
    let expected = "\
tiny (Test chip): fixed counters 0-1, configurable counters 2-9

pass  event        counter  config  modes        table's name
1     cycles       0        fixed   user+kernel  FIXED_CYCLES
1     branches     5        0x8d    user only    INST_BRANCH
1     INST_ALL     7        0x8c    user only
1     page-faults  none
2     INST_LDST    7        0x9b    user only
";
    assert_eq!(
        with_table(TABLE, "plan -e cycles,branches,INST_LDST -e INST_ALL,page-faults").stdout,
        expected
    );
}

#[test]
fn plan_gives_numbers_as_integers_and_null_where_none_applies() {
    let document = with_table(TABLE, "plan -e cycles,INST_ALL,page-faults --json -").json();
    assert_matches_schema("plan", &document);
    let fields = |name| {
        json!(["config", "config1", "counter", "word"].map(|key| &named(&document["passes"][0], name)[key]))
    };
    assert_eq!(fields("INST_ALL"), json!([140, null, 7, 0x2_008c]));
    assert_eq!(fields("cycles"), json!([null, null, 0, null]));
    assert_eq!(fields("page-faults"), json!([null, null, null, null]));
}

#[test]
fn a_request_that_cannot_be_met_is_one_line() {
    assert_refused(
        &with_table(TABLE, "plan -e {INST_ALL,branches,INST_LDST}"),
        "INST_ALL, INST_LDST can use only counter 7",
    );
    assert_refused(&with_table(TABLE, "plan -e INST_BRANHC"), "nearest: INST_BRANCH");
    assert_refused(&with_table(TABLE, "plan -e cache-misses"), "no event that means the same");
    assert_refused(&with_table(TABLE, "plan"), "--event");
}

#[test]
fn a_damaged_file_is_one_line() {
    for line in ["list", "plan -e cycles --json -"] {
        assert_refused(&with_table("", line), "it is empty");
        assert_refused(&with_table(&TABLE[..500], line), "it is damaged");
        assert_refused(&with_table(b"bplist00\xd1\x01", line), "it is damaged");
        assert_refused(&with_table("<plist><array/></plist>", line), "not a dictionary");
        assert_refused(&with_table(TABLE.replace("140", "70000"), line), "\"INST_ALL\"");
        assert_refused(&run(cyclometer(line).args(["--kpep", "missing.plist"])), "\"missing.plist\"");
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let saved_on_windows = format!("\u{feff}{}", TABLE.replace('\n', "\r\n"));
    assert_eq!(with_table(saved_on_windows, "list").stdout, with_table(TABLE, "list").stdout);
}

#[test]
fn real_tables_match_the_schemas() {
    let Some(tables) = corpus("kpep/plist") else { return };
    for (table, branches) in
        [("a14.plist", 141), ("as4.plist", 33), ("skylake.plist", 0xc4), ("icelake.plist", 0xc4)]
    {
        let document = |line| run(cyclometer(line).arg("--kpep").arg(tables.join(table))).json();
        assert_matches_schema("list", &document("list --json -"));
        let plan = document("plan -e cycles,branches --json -");
        assert_matches_schema("plan", &plan);
        assert_eq!(named(&plan["passes"][0], "branches")["config"], branches);
    }
}
