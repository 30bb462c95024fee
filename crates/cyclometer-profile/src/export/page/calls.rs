//! A call tree as columns, in which each distinct frame is written once.

use cyclometer_output::Json;
use rustc_hash::FxHashMap;

use crate::view::text::brief;

/// A larger tree loses its narrowest calls, so that the page stays a few megabytes.
const MOST_CALLS: usize = 100_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Frame<'a> {
    pub(super) name: String,
    /// Otherwise the name may be a path.
    pub(super) is_function: bool,
    pub(super) kind: &'static str,
    pub(super) module: Option<&'a str>,
}

/// The first is the root, and its own parent. A parent comes before its children.
pub(super) struct Call<'a> {
    pub(super) frame: Frame<'a>,
    pub(super) parent: usize,
    pub(super) baseline: f64,
    pub(super) cost: f64,
}

impl Frame<'_> {
    fn json(&self) -> Json {
        let name = self.name.as_str();
        let brief = if self.is_function {
            brief(name)
        } else {
            name.rsplit(['/', '\\']).next().unwrap_or(name).to_owned()
        };
        let json = Json::object().with("name", name).with("brief", brief);
        json.with("kind", self.kind).with("module", self.module)
    }
}

pub(super) fn json(calls: &[Call<'_>], has_baseline: bool) -> Json {
    let kept = widest(calls, MOST_CALLS);
    let mut frames = Vec::new();
    let mut numbers: FxHashMap<&Frame<'_>, usize> = FxHashMap::default();
    let frame_numbers = Json::list(kept.iter().map(|(call, _)| {
        *numbers.entry(&call.frame).or_insert_with(|| {
            frames.push(call.frame.json());
            frames.len() - 1
        })
    }));
    Json::object()
        .with("frames", Json::List(frames))
        .with("frame", frame_numbers)
        .with("parent", Json::list(kept.iter().map(|(_, parent)| *parent)))
        .with("cost", Json::list(kept.iter().map(|(call, _)| call.cost)))
        .with("baseline", has_baseline.then(|| Json::list(kept.iter().map(|(call, _)| call.baseline))))
        .with("left_out", calls.len() - kept.len())
}

/// At most `most` calls, each with its parent's place among them.
fn widest<'a, 'b>(calls: &'a [Call<'b>], most: usize) -> Vec<(&'a Call<'b>, usize)> {
    let width = |index: usize| calls[index].baseline.max(calls[index].cost);
    // The sort is stable, so a parent outranks a child that is as wide.
    let mut ranked: Vec<usize> = (0..calls.len()).collect();
    ranked.sort_by(|one, other| width(*other).total_cmp(&width(*one)));
    ranked.truncate(most);
    ranked.sort_unstable();
    let mut places = vec![None; calls.len()];
    let mut kept = Vec::new();
    for index in ranked {
        if let Some(parent) = if index == 0 { Some(0) } else { places[calls[index].parent] } {
            places[index] = Some(kept.len());
            kept.push((&calls[index], parent));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_calls_are_left_out_and_the_rest_keep_their_parents() {
        let calls = [("all", 0, 0.0, 9.0), ("narrow", 0, 0.0, 1.0), ("wide", 0, 0.0, 8.0)]
            .into_iter()
            .chain([("under narrow", 1, 0.0, 1.0), ("under wide", 2, 0.0, 8.0), ("gone", 2, 5.0, 0.0)]);
        let call = |(name, parent, baseline, cost): (&str, _, _, _)| {
            let frame = Frame { name: name.into(), is_function: true, kind: "library", module: None };
            Call { frame, parent, baseline, cost }
        };
        let calls: Vec<Call<'_>> = calls.map(call).collect();
        let kept: Vec<_> =
            widest(&calls, 4).into_iter().map(|(call, parent)| (call.frame.name.as_str(), parent)).collect();
        assert_eq!(kept, [("all", 0), ("wide", 0), ("under wide", 1), ("gone", 1)]);
    }
}
