//! Saved results of benchmarks.

use std::hint::black_box;

use cyclometer_bench::engine::{Baselines, Options};
use cyclometer_output::{Json, decode_text};

use crate::accepted;

const INTACT: &[u8] = include_bytes!("../seeds/results/baseline.json");

pub fn results(bytes: &[u8]) {
    if let Some(json) = decode_text(bytes).and_then(|text| accepted(Json::parse(&text))) {
        let written = Json::parse(&json.to_string()).expect("what is written reads back");
        assert_eq!(Json::parse(&written.to_string()).as_ref(), Ok(&written));
    }
    let options = Options::from_args(Vec::new()).unwrap();
    for sides in [[bytes, INTACT], [bytes, bytes]] {
        let Some(comparison) = accepted(Baselines::compare_files(&options, sides)) else { return };
        black_box((comparison.text(), comparison.markdown(), comparison.exit_code()));
        Json::parse(&comparison.json(Json::object()).to_string()).expect("a comparison is valid JSON");
    }
}
