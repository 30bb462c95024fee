//! From what a terminal sends to the keys that were pressed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Letter(char),
    /// With Ctrl held, in lower case.
    Control(char),
    Enter,
    Escape,
    Backspace,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
}

/// A sequence that is not known is skipped whole, so that its letters are not taken for keys.
pub(super) fn decode(typed: &str) -> Vec<Key> {
    let (mut keys, mut letters) = (Vec::new(), typed.chars().peekable());
    while let Some(letter) = letters.next() {
        keys.push(match letter {
            '\x1b' if letters.next_if(|next| matches!(next, '[' | 'O')).is_some() => {
                let parameters: String =
                    std::iter::from_fn(|| letters.next_if(|next| ('0'..='?').contains(next))).collect();
                match (parameters.as_str(), letters.next()) {
                    (_, Some('A')) => Key::Up,
                    (_, Some('B')) => Key::Down,
                    (_, Some('C')) => Key::Right,
                    (_, Some('D' | 'Z')) => Key::Left,
                    (_, Some('H')) | ("1" | "7", Some('~')) => Key::Home,
                    (_, Some('F')) | ("4" | "8", Some('~')) => Key::End,
                    ("5", Some('~')) => Key::PageUp,
                    ("6", Some('~')) => Key::PageDown,
                    _ => continue,
                }
            }
            '\x1b' => Key::Escape,
            '\r' | '\n' => Key::Enter,
            '\t' => Key::Right,
            '\x08' | '\x7f' => Key::Backspace,
            '\0'..='\x1f' => Key::Control(char::from(letter as u8 + b'@').to_ascii_lowercase()),
            _ => Key::Letter(letter),
        });
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_become_keys_and_unknown_ones_vanish() {
        use Key::*;
        let keys = decode("é\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[15~\x1bOP\x03\r\x7f\x1bq\x1b");
        let expected = [
            Letter('é'),
            Up,
            Down,
            Right,
            PageDown,
            Control('c'),
            Enter,
            Backspace,
            Escape,
            Letter('q'),
            Escape,
        ];
        assert_eq!(keys, expected);
    }
}
