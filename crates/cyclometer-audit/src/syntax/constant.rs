//! The value of a constant expression, such as `~((size_t)4 * KB - 1)`.

use std::ops::Range;

use super::{Code, Definitions, Kind};
use crate::language::Language;

const DEEPEST: u8 = 12;

#[derive(Clone, Debug)]
pub(crate) struct Constant {
    pub(crate) tokens: Range<usize>,
    pub(crate) value: i64,
}

/// The longest constant that starts at `start` and is an operand of what is around it.
pub(crate) fn constant_at(code: &Code<'_>, names: &Definitions<'_>, start: usize) -> Option<Constant> {
    let parser = Parser { code, names };
    let before = code.back(start, 1);
    // `n * 4 * 1024` is `n * 4096`, but `n - 4 + 1` is not `n - 5`.
    let weakest = parser.precedence(before).map_or(0, |level| level + u8::from(!matches!(before, "*" | "+")));
    let (value, end) = parser.expression(start, weakest, 0)?;
    Some(Constant { tokens: start..end, value })
}

fn number(text: &str) -> Option<i64> {
    // C++'s own suffixes, as in `4_KiB`.
    if let Some(((digits, _), scale)) = text.rsplit_once('_').zip(unit(text)) {
        return number(digits)?.checked_mul(scale);
    }
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        [b'0', b'b' | b'B', rest @ ..] => (2, rest),
        [b'0', b'o' | b'O', rest @ ..] => (8, rest),
        all @ [b'0', ..] => (8, all),
        all => (10, all),
    };
    let mut value = 0_u64;
    for byte in digits.iter().filter(|byte| !matches!(byte, b'_' | b'\'')) {
        match char::from(*byte).to_digit(radix) {
            Some(digit) => value = value.checked_mul(radix.into())?.checked_add(digit.into())?,
            None if b"uUlLiz".contains(byte) => break,
            None => return None,
        }
    }
    Some(value as i64)
}

fn is_integer_type(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    name.ends_with("_t")
        || name.ends_with("INT64_C")
        || name.ends_with("INT32_C")
        || (stem.len() < name.len() && matches!(stem, "u" | "i" | "U"))
        || matches!(
            stem,
            "int" | "uint" | "Int" | "UInt" | "uintptr" | "usize" | "isize" | "long" | "unsigned"
        )
        || matches!(name, "NSUInteger" | "NSInteger" | "ZU" | "UL" | "ULL" | "@intCast" | "numericCast")
}

/// The usual units, whose definitions are seldom in sight.
fn unit(name: &str) -> Option<i64> {
    match name.rsplit('_').next()? {
        "KB" | "KiB" | "KIB" | "kB" | "KBYTE" => Some(1 << 10),
        "MB" | "MiB" | "MIB" | "MBYTE" => Some(1 << 20),
        _ => None,
    }
}

struct Parser<'p, 'a> {
    code: &'p Code<'a>,
    names: &'p Definitions<'a>,
}

/// A value, and the token after it.
type Parsed = Option<(i64, usize)>;

impl Parser<'_, '_> {
    fn precedence(&self, sign: &str) -> Option<u8> {
        let binds_shifts_tightly = matches!(self.code.language, Language::Go | Language::Swift);
        Some(match sign {
            "<<" | ">>" if binds_shifts_tightly => 6,
            "&" | "&^" if binds_shifts_tightly => 5,
            "*" | "/" | "%" => 5,
            "+" | "-" => 4,
            "<<" | ">>" => 3,
            "&" => 2,
            "|" => 1,
            _ => return None,
        })
    }

    fn expression(&self, start: usize, weakest: u8, depth: u8) -> Parsed {
        let (mut value, mut end) = self.operand(start, depth)?;
        while let Some(level) = self.precedence(self.code.text(end)).filter(|level| *level >= weakest) {
            let Some((right, next)) = self.expression(end + 1, level + 1, depth + 1) else { break };
            let shift = u32::try_from(right).ok();
            value = match self.code.text(end) {
                "*" => value.checked_mul(right)?,
                "/" => value.checked_div(right)?,
                "%" => value.checked_rem(right)?,
                "+" => value.wrapping_add(right),
                "-" => value.wrapping_sub(right),
                "<<" => value.checked_shl(shift?)?,
                ">>" => value.checked_shr(shift?)?,
                "&" => value & right,
                "&^" => value & !right,
                _ => value | right,
            };
            end = next;
        }
        Some((value, end))
    }

    fn operand(&self, start: usize, depth: u8) -> Parsed {
        let code = self.code;
        if depth > DEEPEST {
            return None;
        }
        let inner = |start| self.operand(start, depth + 1);
        let (value, mut end) = match (code.tokens.get(start)?.kind, code.text(start), code.language) {
            (Kind::Number, text, _) => (number(text)?, start + 1),
            (Kind::Word, ..) => self.named(start, depth)?,
            (_, "~", _) | (_, "!", Language::Rust) | (_, "^", Language::Go) => {
                inner(start + 1).map(|(value, end)| (!value, end))?
            }
            (_, "-", _) => inner(start + 1).map(|(value, end)| (value.wrapping_neg(), end))?,
            (_, "(", _) => {
                let close = code.partner(start)?;
                let is_cast = code.language.is_like_c() && is_integer_type(code.back(close, 1));
                if is_cast && close - start <= 4 { inner(close + 1)? } else { self.enclosed(start, depth)? }
            }
            _ => return None,
        };
        while code.text(end) == "as" && code.is(end + 1, Kind::Word) {
            end += 2;
            while code.text(end) == "::" {
                end += 2;
            }
        }
        Some((value, end.min(code.len())))
    }

    /// The constant that fills the brackets that open at `open`.
    fn enclosed(&self, open: usize, depth: u8) -> Parsed {
        let (value, end) = self.expression(open + 1, 0, depth + 1)?;
        (Some(end) == self.code.partner(open)).then_some((value, end + 1))
    }

    fn named(&self, start: usize, depth: u8) -> Parsed {
        let code = self.code;
        let name = code.text(start);
        match code.text(start + 1) {
            "(" if name == "@as" && code.text(start + 3) == "," => {
                let (value, end) = self.expression(start + 4, 0, depth + 1)?;
                (code.text(end) == ")").then_some((value, end + 1))
            }
            "(" | "{" if is_integer_type(name) && code.back(start, 1) != "->" => {
                self.enclosed(start + 1, depth)
            }
            "(" if name == "BIT" => {
                let (bit, end) = self.enclosed(start + 1, depth)?;
                Some((1_i64.checked_shl(bit.try_into().ok()?)?, end))
            }
            "(" => None,
            "<" if name == "static_cast" => {
                self.enclosed((start + 3..start + 8).find(|open| code.text(*open) == "(")?, depth)
            }
            "::" | "." if depth < DEEPEST && code.is(start + 2, Kind::Word) => {
                // A field of some value is not the constant of that name.
                let is_member = code.text(start + 1) == "." && name.starts_with(char::is_lowercase);
                let is_exported = code.text(start + 2).starts_with(char::is_uppercase);
                let may_be_constant =
                    !is_member || name == "self" || (is_exported && code.language == Language::Go);
                self.named(start + 2, depth + 1).filter(|_| may_be_constant)
            }
            _ => Some((self.names.value(name, start).or_else(|| unit(name))?, start + 1)),
        }
    }
}
