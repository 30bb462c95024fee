//! Apple's chips, in the order of their instruction sets.

use std::fmt;
use std::str::FromStr;

/// A generation of M-series chips: 1 is the M1 and its Pro, Max and Ultra.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chip(u8);

impl Default for Chip {
    fn default() -> Self {
        Self(1)
    }
}

impl Chip {
    /// The generation with the instructions of what follows `apple-` in a CPU's name.
    pub(crate) fn of_model(model: &str) -> Option<Self> {
        let number = model.get(1..)?.parse::<u8>().ok()?;
        match model.as_bytes()[0] {
            b'm' => Some(Self(number)),
            // The A14 has the M1's cores, the A15 the M2's, the A16 and A17 the M3's instructions.
            b'a' => Some(Self(number.saturating_sub(if number <= 16 { 13 } else { 14 }))),
            _ => None,
        }
    }

    /// As Clang and rustc spell it.
    pub(crate) fn cpu_name(self) -> String {
        format!("apple-m{}", self.0)
    }
}

impl FromStr for Chip {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let number = text.trim_start_matches("apple-").strip_prefix('m').and_then(|rest| rest.parse().ok());
        number.filter(|number| *number > 0).map(Self).ok_or("a chip is named m1, m2, m3 and so on")
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "M{}", self.0)
    }
}
