//! A tracepoint's `format` file, and the fields that it places in a record.
//!
//! ```text
//! field:char prev_comm[16];          offset:8;   size:16;  signed:0;
//! field:__data_loc char[] filename;  offset:24;  size:4;   signed:0;
//! ```
//!
//! The lines come from `f_show` in Linux's kernel/trace/trace_events.c. `print fmt` is C, and is not read.

use super::event_header;
use super::value::{FieldValue, Fields};

/// The fields of one tracepoint, without those that all share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    name: String,
    fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Field {
    name: String,
    offset: usize,
    size: usize,
    place: Place,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Fixed,
    /// `__data_loc`: the field holds 16 bits of offset and 16 of length.
    Pointed,
    /// `__rel_loc`: the same, with the offset counted from the field's end.
    Relative,
    /// A size of 0 stands for the rest of the record.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Scalar(Integer),
    List(Integer),
    Text,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Integer {
    /// 1, 2, 4 or 8.
    bytes: usize,
    style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Signed,
    Unsigned,
    Pointer,
    /// `unsigned long`, the kernel's type for addresses and for sizes alike.
    Word,
}

impl Format {
    /// `word_bytes` is the size of the kernel's `long`. `None` if a line is damaged, since the fields after
    /// it could not be trusted.
    pub fn parse(text: &str, word_bytes: usize) -> Option<Self> {
        let mut lines = text.lines().map(str::trim);
        let name = lines.find_map(|line| line.strip_prefix("name:"))?.trim().to_owned();
        let lines = lines.take_while(|line| !line.starts_with("print fmt:"));
        let mut fields = Vec::new();
        for line in lines.filter(|line| line.starts_with("field")) {
            fields.push(Field::parse(line.split_once(':')?.1, word_bytes)?);
        }
        if fields.is_empty() {
            return None;
        }
        fields.retain(|field| !field.name.starts_with("common_"));
        Some(Self { name, fields })
    }

    /// Decodes a record, which starts with the shared fields.
    pub fn decode(&self, record: &[u8]) -> Fields {
        let mut fields: Fields =
            self.fields.iter().map(|field| (field.name.clone(), field.value(record))).collect();
        if let Some(header) = self.fields.first().filter(|field| field.name == event_header::FIRST_FIELD) {
            fields.push(event_header::decode(&self.name, record.get(header.offset..).unwrap_or_default()));
        }
        fields
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Field {
    fn parse(line: &str, word_bytes: usize) -> Option<Self> {
        let (declaration, properties) = line.split_once(';')?;
        let property = |key: &str| -> Option<u16> {
            properties.split(';').find_map(|part| part.trim().strip_prefix(key))?.trim().parse().ok()
        };
        let (offset, size) = (property("offset:")?.into(), property("size:")?.into());

        // The brackets follow the name, or in a dynamic array the type. They may hold any expression.
        let (declaration, count) = match (declaration.split_once('['), declaration.rsplit_once(']')) {
            (Some((before, rest)), Some((_, after))) => {
                (format!("{before} {after}"), Some(rest.split(']').next()?.trim().parse::<usize>().ok()))
            }
            _ => (declaration.to_owned(), None),
        };
        let is_pointer = declaration.contains('*');
        let mut words: Vec<&str> = declaration.split([' ', '\t', '*']).collect();
        words.retain(|word| !matches!(*word, "" | "const" | "volatile"));
        let name = words.pop()?.to_owned();
        let (place, words) = match &words[..] {
            ["__data_loc", rest @ ..] => (Place::Pointed, rest),
            ["__rel_loc", rest @ ..] => (Place::Relative, rest),
            all if size == 0 => (Place::Rest, all),
            all => (Place::Fixed, all),
        };

        let kind = words.join(" ");
        let known =
            if is_pointer { Some((word_bytes, Style::Pointer)) } else { integer_type(&kind, word_bytes) };
        let flagged = if property("signed:") == Some(1) { Style::Signed } else { Style::Unsigned };
        let style = known.map_or(flagged, |(_, style)| style);
        let integer = |bytes: usize| [1, 2, 4, 8].contains(&bytes).then_some(Integer { bytes, style });
        let shape = if place == Place::Fixed && count.is_none() {
            // Each argument of a system call takes a whole word, whose upper half an `int` leaves undefined.
            let is_narrower = known.is_some_and(|(bytes, _)| bytes == 4) && size == 8 && !is_pointer;
            integer(if is_narrower { 4 } else { size }).map_or(Shape::Bytes, Shape::Scalar)
        } else if kind == "char" && !is_pointer {
            Shape::Text
        } else {
            let counted =
                count.flatten().filter(|count| *count > 0 && size % count == 0 && place == Place::Fixed);
            let bytes = known.map(|(bytes, _)| bytes).or(counted.map(|count| size / count));
            let element = bytes.and_then(integer).filter(|each| each.bytes > 1 || style == Style::Signed);
            element.map_or(Shape::Bytes, Shape::List)
        };
        Some(Self { name, offset, size, place, shape })
    }

    fn bytes<'a>(&self, record: &'a [u8]) -> Option<&'a [u8]> {
        let from_field = record.get(self.offset..)?;
        let base = match self.place {
            Place::Fixed => return from_field.get(..self.size),
            Place::Rest => return Some(from_field),
            Place::Pointed => 0,
            Place::Relative => self.offset + self.size,
        };
        let location = u32::from_le_bytes(*from_field.first_chunk()?) as usize;
        record.get(base + (location & 0xffff)..)?.get(..location >> 16)
    }

    /// A signed integer, without the cost of a [`FieldValue`].
    pub(super) fn number(&self, record: &[u8]) -> Option<i64> {
        let Shape::Scalar(integer) = self.shape else { return None };
        Some(integer.signed(self.bytes(record)?))
    }

    fn value(&self, record: &[u8]) -> FieldValue {
        let Some(bytes) = self.bytes(record) else { return FieldValue::Missing };
        match self.shape {
            Shape::Scalar(integer) => integer.value(bytes),
            Shape::List(each) if bytes.len() % each.bytes == 0 => {
                FieldValue::List(bytes.chunks(each.bytes).map(|bytes| each.value(bytes)).collect())
            }
            Shape::Text => FieldValue::text(bytes),
            Shape::List(_) | Shape::Bytes => FieldValue::Bytes(bytes.to_vec()),
        }
    }
}

impl Integer {
    fn unsigned(self, bytes: &[u8]) -> u64 {
        match (self.bytes, bytes.first_chunk()) {
            (8, Some(word)) => u64::from_le_bytes(*word),
            _ => bytes.iter().take(self.bytes).rev().fold(0, |number, byte| number << 8 | u64::from(*byte)),
        }
    }

    fn signed(self, bytes: &[u8]) -> i64 {
        let unused = 64 - 8 * self.bytes;
        (self.unsigned(bytes) << unused) as i64 >> unused
    }

    fn value(self, bytes: &[u8]) -> FieldValue {
        let number = self.unsigned(bytes);
        match self.style {
            Style::Signed => FieldValue::Signed(self.signed(bytes)),
            Style::Pointer => FieldValue::Hexadecimal(number),
            Style::Word if number > u32::MAX.into() => FieldValue::Hexadecimal(number),
            Style::Word | Style::Unsigned => FieldValue::Unsigned(number),
        }
    }
}

/// `signed:` is 0 for every argument of a system call, and says nothing of an array's elements' size.
fn integer_type(kind: &str, word_bytes: usize) -> Option<(usize, Style)> {
    Some(match kind.trim_start_matches('_') {
        "u8" | "uint8_t" | "unsigned char" | "bool" => (1, Style::Unsigned),
        "s8" | "int8_t" | "signed char" => (1, Style::Signed),
        "u16" | "uint16_t" | "unsigned short" => (2, Style::Unsigned),
        "s16" | "int16_t" | "short" => (2, Style::Signed),
        "u32" | "uint32_t" | "unsigned" | "unsigned int" | "uid_t" | "gid_t" => (4, Style::Unsigned),
        "s32" | "int32_t" | "int" | "pid_t" | "clockid_t" | "key_t" | "key_serial_t" => (4, Style::Signed),
        "u64" | "uint64_t" | "unsigned long long" => (8, Style::Unsigned),
        "s64" | "int64_t" | "long long" | "loff_t" => (8, Style::Signed),
        "long" | "off_t" | "ssize_t" => (word_bytes, Style::Signed),
        "unsigned long" => (word_bytes, Style::Word),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic: one field at offset 4, over a record that starts with four other bytes.
    fn shown(declaration: &str, size: usize, bytes: &[u8]) -> String {
        let text = format!("name: e\nformat:\n\tfield:{declaration};\toffset:4;\tsize:{size};\tsigned:0;\n");
        let fields = Format::parse(&text, 8).unwrap().decode(&[&[0; 4], bytes].concat());
        format!("{}={}", fields[0].0, fields[0].1)
    }

    #[test]
    fn dynamic_fields_are_found_by_offset_and_length() {
        assert_eq!(shown("__data_loc char[] path", 4, b"\x09\0\x03\0-ab\0"), "path=\"ab\"");
        assert_eq!(shown("__rel_loc char[] path", 4, b"\x01\0\x03\0-ab\0"), "path=\"ab\"");
        assert_eq!(shown("__data_loc u16[] ids", 4, b"\x08\0\x04\0\x01\0\x02\0"), "ids=[1, 2]");
        assert_eq!(shown("__data_loc cpumask_t cpus", 4, b"\x08\0\x02\0\x0f\x01"), "cpus=0f01");
        assert_eq!(shown("__data_loc char[] path", 4, b"\x08\0\x09\0ab\0"), "path=–");
        assert_eq!(shown("char buf[]", 0, b"a\x1b\xff\0z"), "buf=\"a\\u{1b}\\xff\"");
    }

    #[test]
    fn integers_follow_their_declared_type() {
        let minus_100 = 0xffff_ff9c_u64.to_le_bytes();
        assert_eq!(shown("int dfd", 8, &minus_100), "dfd=-100");
        assert_eq!(shown("size_t count", 8, &minus_100), "count=4294967196");
        assert_eq!(shown("const char *const * argv", 8, &minus_100), "argv=0xffffff9c");
        assert_eq!(shown("nid_t ids[2]", 8, &minus_100), "ids=[4294967196, 0]");
        assert_eq!(shown("int rates[(4 * 2) / sizeof(int)]", 8, &minus_100), "rates=[-100, 0]");
        assert_eq!(shown("struct odd three", 3, &minus_100), "three=9cffff");
        assert_eq!(shown("u64 cut", 8, &[1]), "cut=–");
    }

    #[test]
    fn a_damaged_line_spoils_the_format() {
        for line in
            ["field:int a; size:4;", "field:; offset:0; size:4;", "field:int a; offset:99999; size:4;", ""]
        {
            assert_eq!(Format::parse(&format!("name: e\n{line}\n"), 8), None, "{line}");
        }
    }
}
