//! A JSON reader, for the documents that cyclometer wrote and users then kept.

use crate::Json;

/// Far above the depth of any of our documents, and far below what overflows a stack.
const DEEPEST: usize = 64;
/// A value of two bytes takes up to a hundred in memory. A thousand benchmarks have about 200,000.
const MOST_VALUES: usize = 4_000_000;

impl Json {
    /// Reads one value. The error says what is wrong, and on which line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rest = Rest { text, values: 0, is_too_deep: false };
        let parsed = rest.value(0).filter(|_| rest.peek().is_none());
        parsed.ok_or_else(|| match rest.peek() {
            _ if rest.is_too_deep => format!("it is nested more than {DEEPEST} deep"),
            _ if rest.values > MOST_VALUES => format!("it has more than {MOST_VALUES} values"),
            None => "it ends too early".to_owned(),
            Some(_) => {
                let line = text[..text.len() - rest.text.len()].matches('\n').count() + 1;
                format!("line {line} is not valid JSON")
            }
        })
    }

    /// The value of a key, or null.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Object(fields) = self else { return &Self::Null };
        fields.iter().find(|(known, _)| known == key).map_or(&Self::Null, |(_, value)| value)
    }

    /// The text, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The items, if it is a list.
    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }
}

/// What is still to be read. After a failure it starts near the fault.
struct Rest<'a> {
    text: &'a str,
    /// How many have been begun.
    values: usize,
    is_too_deep: bool,
}

impl Rest<'_> {
    fn peek(&mut self) -> Option<u8> {
        self.text = self.text.trim_ascii_start();
        self.text.bytes().next()
    }

    fn skip(&mut self, token: &str) -> bool {
        self.peek();
        self.text.strip_prefix(token).map(|rest| self.text = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        let (mut items, mut fields) = (Vec::new(), Vec::new());
        (self.values, self.is_too_deep) = (self.values + 1, depth >= DEEPEST);
        match self.peek().filter(|_| !self.is_too_deep && self.values <= MOST_VALUES)? {
            b'"' => self.text().map(Json::Text),
            b'[' => {
                self.sequence(["[", "]"], &mut |rest| rest.value(depth + 1).map(|item| items.push(item)))?;
                items.shrink_to_fit();
                Some(Json::List(items))
            }
            b'{' => {
                self.sequence(["{", "}"], &mut |rest| {
                    let key = rest.text().filter(|_| rest.skip(":"))?;
                    rest.value(depth + 1).map(|value| fields.push((key, value)))
                })?;
                fields.shrink_to_fit();
                Some(Json::Object(fields))
            }
            _ if self.skip("null") => Some(Json::Null),
            _ if self.skip("true") => Some(Json::Bool(true)),
            _ if self.skip("false") => Some(Json::Bool(false)),
            _ => self.number(),
        }
    }

    fn sequence(
        &mut self,
        [open, close]: [&str; 2],
        item: &mut dyn FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.skip(open);
        while !self.skip(close) {
            item(self)?;
            if !self.skip(",") {
                return self.skip(close).then_some(());
            }
        }
        Some(())
    }

    fn number(&mut self) -> Option<Json> {
        let end = self.text.bytes().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        let (digits, rest) = self.text.split_at(end);
        let number = match digits.parse::<u64>() {
            Ok(whole) => whole.into(),
            Err(_) => Json::Real(digits.parse().ok().filter(|real: &f64| real.is_finite())?),
        };
        self.text = rest;
        Some(number)
    }

    fn text(&mut self) -> Option<String> {
        self.skip("\"").then_some(())?;
        let mut units = Vec::new();
        loop {
            let letter = match self.letter()? {
                '"' => return String::from_utf16(&units).ok(),
                '\\' => match self.letter()? {
                    'u' => {
                        let (digits, rest) = self.text.split_at_checked(4)?;
                        units.push(u16::from_str_radix(digits, 16).ok()?);
                        self.text = rest;
                        continue;
                    }
                    other => char::from(b"\"\\/\x08\x0c\n\r\t"["\"\\/bfnrt".find(other)?]),
                },
                plain => plain,
            };
            units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
        }
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.text.chars().next()?;
        self.text = &self.text[letter.len_utf8()..];
        Some(letter)
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::{as_people_save, mutations};

    use super::*;
    use crate::decode_text;

    fn sample() -> Json {
        let list =
            Json::List(vec![Json::Null, true.into(), u64::MAX.into(), (-1.5e-9).into(), Json::object()]);
        Json::object().with("a \"b\"\n\u{1b}\\", "é😀").with("list", list)
    }

    #[test]
    fn what_is_written_reads_back_however_it_was_saved() {
        for (_, bytes) in as_people_save(&sample().to_string()) {
            assert_eq!(Json::parse(&decode_text(&bytes).unwrap()), Ok(sample()));
        }
        assert_eq!(Json::parse(r#""\ud83d\ude00\/\t""#), Ok("😀/\t".into()));
    }

    #[test]
    fn damage_is_named() {
        let text = sample().to_string();
        assert!((0..text.len()).filter_map(|end| text.get(..end)).all(|start| Json::parse(start).is_err()));
        assert_eq!(Json::parse("[1,\n2").unwrap_err(), "it ends too early");
        assert_eq!(Json::parse("[1,\n2 3]").unwrap_err(), "line 2 is not valid JSON");
        for damaged in ["1e999", "{} {}", "[,]", r#""\é""#, r#""\ud83d""#] {
            assert!(Json::parse(damaged).is_err());
        }
    }

    #[test]
    fn limits_are_named() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(DEEPEST)).is_ok());
        assert_eq!(Json::parse(&nested(1 << 20)).unwrap_err(), "it is nested more than 64 deep");
        let long = format!("[{}0]", "0,".repeat(MOST_VALUES));
        assert_eq!(Json::parse(&long).unwrap_err(), "it has more than 4000000 values");
    }

    #[test]
    fn a_mutation_that_is_valid_is_read_and_survives_writing() {
        let mut agreed = 0;
        for bytes in mutations("json", sample().to_string().as_bytes(), 3000) {
            if serde_json::from_slice::<serde_json::Value>(&bytes).is_ok() {
                let written = Json::parse(&decode_text(&bytes).unwrap()).unwrap().to_string();
                assert_eq!(Json::parse(&written).unwrap().to_string(), written);
                agreed += 1;
            } else if let Some(Err(problem)) = decode_text(&bytes).map(|text| Json::parse(&text)) {
                assert!(!problem.contains('\n'), "{problem}");
            }
        }
        assert!(agreed > 0);
    }
}
