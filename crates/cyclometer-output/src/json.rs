//! A JSON writer. Keys keep their order, so equal results give equal bytes.

use std::fmt::{self, Write};

/// A JSON value. It displays indented, with no final newline.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Json {
    Null,
    Bool(bool),
    /// Written in full, even where an `f64` would round it.
    Integer(i128),
    /// NaN and infinity are written as null.
    Real(f64),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// An object with no keys yet.
    pub fn object() -> Self {
        Self::Object(Vec::new())
    }

    /// A list of whatever converts.
    pub fn list(items: impl IntoIterator<Item = impl Into<Json>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Adds a key to an object.
    ///
    /// # Panics
    /// If this is no object.
    #[must_use]
    pub fn with(self, key: &str, value: impl Into<Json>) -> Self {
        self.with_json(key, value.into())
    }

    #[inline(never)]
    fn with_json(mut self, key: &str, value: Json) -> Self {
        let Self::Object(fields) = &mut self else { panic!("only an object has keys") };
        fields.push((key.to_owned(), value));
        self
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        let new_line = |f: &mut fmt::Formatter<'_>, depth: usize| write!(f, "\n{:1$}", "", depth * 2);
        match self {
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Real(real) if real.fract() == 0.0 && real.abs() < 2_f64.powi(53) => write!(f, "{real}"),
            Self::Real(real) if real.is_finite() => write!(f, "{real:?}"),
            Self::Real(_) | Self::Null => f.write_str("null"),
            Self::Text(text) => write_text(f, text),
            Self::List(items) => {
                let is_flat = !items.iter().any(|item| matches!(item, Self::List(_) | Self::Object(_)));
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    f.write_str(if index == 0 {
                        ""
                    } else if is_flat {
                        ", "
                    } else {
                        ","
                    })?;
                    if !is_flat {
                        new_line(f, depth + 1)?;
                    }
                    item.write(f, depth + 1)?;
                }
                if !is_flat {
                    new_line(f, depth)?;
                }
                f.write_char(']')
            }
            Self::Object(fields) if fields.is_empty() => f.write_str("{}"),
            Self::Object(fields) => {
                for (index, (key, value)) in fields.iter().enumerate() {
                    f.write_char(if index == 0 { '{' } else { ',' })?;
                    new_line(f, depth + 1)?;
                    write_text(f, key)?;
                    f.write_str(": ")?;
                    value.write(f, depth + 1)?;
                }
                new_line(f, depth)?;
                f.write_char('}')
            }
        }
    }
}

fn write_text(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for letter in text.chars() {
        match letter {
            '"' | '\\' => write!(f, "\\{letter}")?,
            // JSON is read in terminals too.
            _ if crate::text::is_active(letter) => write!(f, "\\u{:04x}", u32::from(letter))?,
            _ => f.write_char(letter)?,
        }
    }
    f.write_char('"')
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

macro_rules! conversions {
    ($($source:ty => |$value:ident| $json:expr,)+) => {
        $(impl From<$source> for Json {
            fn from($value: $source) -> Self {
                $json
            }
        })+
    };
}

conversions! {
    bool => |flag| Json::Bool(flag),
    i32 => |integer| Json::Integer(integer.into()),
    u32 => |integer| Json::Integer(integer.into()),
    u64 => |integer| Json::Integer(integer.into()),
    usize => |integer| Json::Integer(integer as i128),
    f64 => |real| Json::Real(real),
    &str => |text| Json::Text(text.to_owned()),
    String => |text| Json::Text(text),
    cyclometer::Amount => |amount| match amount {
        cyclometer::Amount::Count(count) => count.into(),
        cyclometer::Amount::Real(real) => real.into(),
    },
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_independent_reader_gets_back_what_was_written() {
        let text = "quote \" slash \\ line\n bell \x07 é \u{1f600}";
        let json = Json::object()
            .with(text, text)
            .with("big", u64::MAX)
            .with("reals", Json::list([0.1, 3.0, 1e300, 1e-9, f64::NAN, f64::INFINITY]))
            .with("nested", Json::list([Json::object(), Json::List(Vec::new()), None::<bool>.into()]));
        let expected = serde_json::json!({
            text: text, "big": u64::MAX, "reals": [0.1, 3, 1e300, 1e-9, null, null], "nested": [{}, [], null],
        });
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json.to_string()).unwrap(), expected);
    }
}
