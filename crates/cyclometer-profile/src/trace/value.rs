//! The value of a field, as text and as JSON.

use std::fmt::{self, Write};

use cyclometer_output::{Json, printable};

/// Names and values, in the event's own order.
pub type Fields = Vec<(String, FieldValue)>;

/// What a field of a kernel event holds. It displays on one line, with control codes escaped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FieldValue {
    /// An integer of a signed type.
    Signed(i64),
    /// An integer of an unsigned type.
    Unsigned(u64),
    /// A pointer, or another integer that reads best in hexadecimal.
    Hexadecimal(u64),
    /// A floating-point number.
    Real(f64),
    /// True or false.
    Flag(bool),
    /// A string. A byte that is not UTF-8 is written as in `\xff`.
    Text(String),
    /// An array of bytes, or a type of unknown layout.
    Bytes(Vec<u8>),
    /// An array.
    List(Vec<FieldValue>),
    /// A structure.
    Group(Vec<(String, FieldValue)>),
    /// The record is too short to hold it.
    Missing,
}

impl FieldValue {
    /// The number, if it is an integer.
    pub fn integer(&self) -> Option<i128> {
        match *self {
            Self::Signed(number) => Some(number.into()),
            Self::Unsigned(number) | Self::Hexadecimal(number) => Some(number.into()),
            _ => None,
        }
    }

    /// Up to the first NUL.
    pub(super) fn text(bytes: &[u8]) -> Self {
        let mut text = String::new();
        for chunk in bytes.split(|&byte| byte == 0).next().unwrap_or_default().utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Self::Text(text)
    }

    /// A viewer reads numbers as doubles, so for one `is_for_viewer` keeps addresses as text.
    fn write_json(&self, out: &mut String, is_for_viewer: bool) {
        let _ = match self {
            Self::Hexadecimal(_) if is_for_viewer => write!(out, "\"{self}\""),
            Self::Signed(number) => write!(out, "{number}"),
            Self::Unsigned(number) | Self::Hexadecimal(number) => write!(out, "{number}"),
            Self::Real(real) => write!(out, "{}", Json::Real(*real)),
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Bytes(_) => write!(out, "\"{self}\""),
            Self::Missing => write!(out, "null"),
            Self::Text(text) => return write_json_text(out, text),
            Self::Group(fields) => return write_object(out, fields, is_for_viewer),
            Self::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    item.write_json(out, is_for_viewer);
                }
                write!(out, "]")
            }
        };
    }
}

/// Appends a JSON string.
pub fn write_json_text(out: &mut String, text: &str) {
    let _ = write!(out, "{}", Json::from(text));
}

/// Appends a JSON object, on one line.
pub fn write_json_fields(out: &mut String, fields: &Fields) {
    write_object(out, fields, false);
}

pub(super) fn write_object(out: &mut String, fields: &Fields, is_for_viewer: bool) {
    out.push('{');
    for (index, (name, value)) in fields.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write_json_text(out, name);
        out.push_str(": ");
        value.write_json(out, is_for_viewer);
    }
    out.push('}');
}

/// As in `pid=7 comm="sh"`.
pub(super) fn show_fields(f: &mut fmt::Formatter<'_>, fields: &Fields) -> fmt::Result {
    for (index, (name, value)) in fields.iter().enumerate() {
        write!(f, "{}{}={value}", if index == 0 { "" } else { " " }, printable(name))?;
    }
    Ok(())
}

impl fmt::Display for FieldValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Hexadecimal(0) => f.write_char('0'),
            Self::Hexadecimal(number) => write!(f, "{number:#x}"),
            Self::Real(real) => write!(f, "{real}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Text(text) => write!(f, "\"{}\"", printable(&text.replace('"', "\\\""))),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
                }
                f.write_char(']')
            }
            Self::Group(fields) => {
                f.write_char('{')?;
                show_fields(f, fields)?;
                f.write_char('}')
            }
            Self::Missing => f.write_char('–'),
        }
    }
}
