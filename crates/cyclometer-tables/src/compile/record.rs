//! One object of a JSON file, whose numbers are mostly written as text.

use serde_json::{Map, Value};

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    own: &'a Map<String, Value>,
    /// Supplies the fields that it lacks.
    base: Option<&'a Map<String, Value>>,
}

impl<'a> Record<'a> {
    pub(super) fn new(value: &'a Value) -> Option<Self> {
        Some(Self { own: value.as_object()?, base: None })
    }

    /// The objects of a list.
    pub(super) fn list(list: &'a Value) -> Result<Vec<Self>, String> {
        let records = list.as_array().and_then(|items| items.iter().map(Self::new).collect());
        records.ok_or_else(|| "it has no list of entries".to_owned())
    }

    pub(super) fn based_on(self, base: Self) -> Self {
        Self { base: Some(base.own), ..self }
    }

    /// How much text it takes from its base, at most.
    pub(super) fn inherited_bytes(&self) -> usize {
        self.base.into_iter().flat_map(Map::values).filter_map(Value::as_str).map(str::len).sum()
    }

    pub(super) fn value(&self, key: &str) -> &'a Value {
        self.own.get(key).or_else(|| self.base?.get(key)).unwrap_or(&Value::Null)
    }

    /// Empty for a missing field, and for Intel's ways of saying "none".
    pub(super) fn text(&self, key: &str) -> &'a str {
        let text = self.value(key).as_str().unwrap_or_default().trim();
        if ["0", "na", "null", "tbd"].iter().any(|none| none.eq_ignore_ascii_case(text)) { "" } else { text }
    }

    /// The first of a list such as `0xB7, 0xBB`, and 0 for a missing field.
    pub(super) fn number(&self, key: &str) -> Result<u64, String> {
        let value = self.value(key);
        let number = match value {
            Value::Null => Some(0),
            Value::String(_) => match self.text(key).split(',').next().unwrap_or_default() {
                "" => Some(0),
                first => parse_number(first),
            },
            _ => value.as_u64(),
        };
        number.ok_or_else(|| format!("{key} is {value}, which is not a number"))
    }

    /// The short description, and the long one if it says more.
    pub(super) fn descriptions(&self) -> (&'a str, &'a str) {
        match (self.text("BriefDescription"), self.text("PublicDescription")) {
            ("", only) => (only, ""),
            (short, long) => (short, if short.contains(long) { "" } else { long }),
        }
    }
}

/// Hex after `0x`, and otherwise decimal.
pub(super) fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
