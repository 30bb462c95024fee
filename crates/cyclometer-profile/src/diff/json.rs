//! Causes and hot spots as JSON. `schema/diff.schema.json` describes them.

use cyclometer_output::Json;

use super::{Call, Cause, Difference, Edit, HotSpots, Interval, Measure};

impl Difference {
    /// All but the lines and the calls.
    pub fn json(&self) -> Json {
        self.with_fields(Json::object())
    }

    /// Adds the keys of [`Self::json`] to an object.
    pub fn with_fields(&self, object: Json) -> Json {
        measured(object, &self.measure, self.is_exact)
            .with("baseline", self.baseline)
            .with("candidate", self.candidate)
            .with("change", self.change.value / self.baseline)
            .with("low", (self.change.low / self.baseline).max(-1.0))
            .with("high", self.change.high / self.baseline)
            .with("drift", self.drift)
            .with("accounted", self.accounted)
            .with("causes", self.list(&self.causes))
            .with("savings", self.list(&self.savings))
            .with("notes", Json::list(self.notes.iter().map(String::as_str)))
    }

    /// The causes, the largest first. If the savings outweigh them, those come before.
    pub fn causes_json(&self) -> Json {
        self.list(self.savings.iter().filter(|_| self.is_cheaper()).chain(&self.causes))
    }

    fn list<'a>(&self, causes: impl IntoIterator<Item = &'a Cause>) -> Json {
        Json::list(causes.into_iter().map(|one| cause(one, &self.measure)))
    }
}

impl HotSpots {
    /// The total and the spots.
    pub fn json(&self) -> Json {
        let spots = self
            .spots
            .iter()
            .map(|spot| line(spot).with("share", spot.change).with("cost", interval(spot.absolute)));
        measured(Json::object(), &self.measure, self.is_exact)
            .with("total", self.total)
            .with("lines", Json::list(spots))
    }
}

fn measured(object: Json, measure: &Measure, is_exact: bool) -> Json {
    object.with("measure", measure.name()).with("unit", unit(measure)).with("quality", quality(is_exact))
}

fn unit(measure: &Measure) -> &'static str {
    match measure {
        Measure::Time => "ns",
        Measure::Samples => "samples",
        Measure::Instructions | Measure::Events(_) => "events",
    }
}

fn quality(is_exact: bool) -> &'static str {
    if is_exact { "exact" } else { "estimated" }
}

fn line(cause: &Cause) -> Json {
    let place = |function: &str, file: &Option<String>, line: Option<u32>| {
        Json::object().with("function", function).with("file", file.as_deref()).with("line", line)
    };
    let calls = cause.path.iter().map(|Call { function, file, line }| place(function, file, *line));
    place(&cause.function, &cause.file, cause.line)
        .with("text", cause.text.as_deref())
        .with("quality", quality(cause.is_exact))
        .with("waiting", cause.is_waiting)
        .with("path", Json::list(calls))
}

fn cause(cause: &Cause, measure: &Measure) -> Json {
    let edit = cause.edit.as_ref().map(|Edit { file, line, text, was }| {
        Json::object()
            .with("file", &**file)
            .with("line", *line)
            .with("text", &**text)
            .with("was", was.as_deref())
    });
    line(cause)
        .with("change", cause.change)
        .with("unit", unit(measure))
        .with("baseline", cause.baseline)
        .with("candidate", cause.candidate)
        .with("absolute", interval(cause.absolute))
        .with("edited", cause.is_edited)
        .with("spread", cause.is_spread)
        .with("edit", edit)
}

fn interval(Interval { value, low, high }: Interval) -> Json {
    Json::object().with("value", value).with("low", low).with("high", high)
}
