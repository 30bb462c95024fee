//! A JSON reader, for the documents that cyclometer wrote and users then kept.

use crate::Json;

/// Far above the depth of any of our documents, and far below what overflows a stack.
const DEEPEST: usize = 64;

impl Json {
    /// Reads one value. The error says what is wrong, and on which line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rest = Rest(text);
        let parsed = rest.value(0).filter(|_| rest.peek().is_none());
        parsed.ok_or_else(|| match rest.peek() {
            None => "it ends too early".to_owned(),
            Some(_) => {
                let line = text[..text.len() - rest.0.len()].matches('\n').count() + 1;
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
struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_ascii_start();
        self.0.bytes().next()
    }

    fn skip(&mut self, token: &str) -> bool {
        self.peek();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        let (mut items, mut fields) = (Vec::new(), Vec::new());
        match self.peek().filter(|_| depth < DEEPEST)? {
            b'"' => self.text().map(Json::Text),
            b'[' => {
                self.sequence(["[", "]"], &mut |rest| rest.value(depth + 1).map(|item| items.push(item)))?;
                Some(Json::List(items))
            }
            b'{' => {
                self.sequence(["{", "}"], &mut |rest| {
                    let key = rest.text().filter(|_| rest.skip(":"))?;
                    rest.value(depth + 1).map(|value| fields.push((key, value)))
                })?;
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
        let end = self.0.bytes().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        let (digits, rest) = self.0.split_at(end);
        let number = match digits.parse::<u64>() {
            Ok(whole) => whole.into(),
            Err(_) => Json::Real(digits.parse().ok().filter(|real: &f64| real.is_finite())?),
        };
        self.0 = rest;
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
                        let (digits, rest) = self.0.split_at_checked(4)?;
                        units.push(u16::from_str_radix(digits, 16).ok()?);
                        self.0 = rest;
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
        let letter = self.0.chars().next()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }
}

/// The text of a file as editors and PowerShell save it: UTF-8, or UTF-16 with a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (rest, low) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, 0),
        [0xfe, 0xff, rest @ ..] => (rest, 1),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return str::from_utf8(rest).ok().map(String::from),
    };
    let unit = |pair: &[u8]| u16::from_le_bytes([pair[low], pair[1 - low]]);
    String::from_utf16(&rest.chunks_exact(2).map(unit).collect::<Vec<_>>()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Json {
        let list =
            Json::List(vec![Json::Null, true.into(), u64::MAX.into(), (-1.5e-9).into(), Json::object()]);
        Json::object().with("a \"b\"\n\u{1b}\\", "é😀").with("list", list)
    }

    #[test]
    fn what_is_written_reads_back_however_it_was_saved() {
        let text = format!("\u{feff}{}\r\n\r\n", sample().to_string().replace('\n', "\r\n"));
        let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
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
        for damaged in ["[".repeat(1 << 20).as_str(), "1e999", "{} {}", "[,]", r#""\é""#, r#""\ud83d""#] {
            assert!(Json::parse(damaged).is_err());
        }
    }
}
