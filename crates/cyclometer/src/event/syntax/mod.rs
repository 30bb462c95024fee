//! perf's event syntax.
//!
//! ```text
//! list  = item ("," item)*
//! item  = event | [name] "{" event ("," event)* "}" [":" modifiers]
//! event = name [terms] [modifiers]
//!       | pmu terms [modifiers]
//!       | system ":" tracepoint [terms] [modifiers]
//!       | [pmu "::"] name (":" word ["=" word])*          as libpfm4 has it
//!       | "mem:" address ["/" length] [":" access] [terms] [modifiers]
//! terms = "/" [term ("," term)*] "/"                      after which modifiers need no ":"
//! term  = name ["=" (number | text)]
//! ```

use super::{Access, Breakpoint, CacheEvent, Event, GroupId, Modifiers, Portable, Selector, Term, TermValue};
use crate::Error;

const MODIFIER_LETTERS: &str = "ukhGHIDeWpPSb";
/// A group's are copied to each member.
const MOST_MODIFIERS: usize = 32;
/// Above all the events of a core. The time to plan grows with the square of their number.
const MOST_EVENTS: usize = 4096;
/// Linux's limit for one argument of a command.
const LONGEST_LIST_BYTES: usize = 128 << 10;

/// Terms that change neither what is counted nor a total.
const IDLE_TERMS: [&str; 3] = ["metric-id", "percore", "inherit"];
/// Terms by which perf samples one event otherwise than the rest.
const SAMPLING_TERMS: [&str; 10] = [
    "call-graph",
    "stack-size",
    "max-stack",
    "branch_type",
    "time",
    "nr",
    "overwrite",
    "no-overwrite",
    "aux-output",
    "aux-sample-size",
];

/// Appends the events of `list` to `events`.
pub(crate) fn parse_into(list: &str, events: &mut Vec<Event>) -> Result<(), Error> {
    let too_long = |problem| Error::Syntax { input: format!("{list:.40}…"), column: 1, problem };
    if list.len() > LONGEST_LIST_BYTES {
        return Err(too_long(format!("the list is longer than {} KiB", LONGEST_LIST_BYTES >> 10)));
    }
    let (mut parser, earlier) = (Parser { input: list, offset: 0 }, events.len());
    loop {
        parser.item(events)?;
        if events.len() - earlier > MOST_EVENTS {
            return Err(too_long(format!("the list has more than {MOST_EVENTS} events")));
        }
        parser.skip_spaces();
        if parser.rest().is_empty() {
            return Ok(());
        }
        parser.expect(',', "expected `,` or the end of the list")?;
    }
}

/// Parses the terms that define an event in sysfs or a table, such as `event=0xd0,umask=0x82`.
pub(crate) fn parse_terms(text: &str) -> Result<Vec<Term>, Error> {
    let mut parser = Parser { input: text.trim(), offset: 0 };
    let terms = parser.terms(&mut None, &mut Modifiers::default())?;
    if parser.rest().is_empty() { Ok(terms) } else { Err(parser.error("expected `,`")) }
}

struct Parser<'a> {
    input: &'a str,
    offset: usize,
}

impl<'a> Parser<'a> {
    fn item(&mut self, events: &mut Vec<Event>) -> Result<(), Error> {
        self.skip_spaces();
        let start = self.offset;
        self.word();
        if !self.eat('{') {
            self.offset = start;
            events.push(self.event()?);
            return Ok(());
        }
        let first = events.len();
        loop {
            events.push(Event { group: Some(GroupId(first)), ..self.event()? });
            self.skip_spaces();
            if !self.eat(',') {
                break;
            }
        }
        self.expect('}', "expected `,` or the `}` that closes the group")?;
        if self.eat(':') {
            let letters = self.modifier_letters()?;
            for member in &mut events[first..] {
                member.label = with_letters(member, letters);
                apply(letters, &mut member.modifiers);
            }
        }
        Ok(())
    }

    fn event(&mut self) -> Result<Event, Error> {
        self.skip_spaces();
        let start = self.offset;
        let word = self.word();
        if word.is_empty() {
            return Err(self.error("expected an event"));
        }
        let (mut label, mut modifiers) = (None, Modifiers::default());
        let mut selector = if word.eq_ignore_ascii_case("mem") && self.eat(':') {
            Selector::Breakpoint(self.breakpoint()?)
        } else {
            self.named(word, start, &mut modifiers)?
        };
        let before_terms = self.offset;
        if self.eat('/') {
            let terms = self.terms(&mut label, &mut modifiers)?;
            self.expect('/', "expected `,` or the `/` that closes the terms")?;
            let is_plain = before_terms == start + word.len();
            if is_plain && (!terms.is_empty() || matches!(selector, Selector::Native(_))) {
                selector = Selector::Pmu { pmu: word.to_owned(), terms };
            } else if !terms.is_empty() {
                return Err(self.error_at(before_terms + 1, "this kind of event takes no terms of a PMU"));
            }
            if self.rest().starts_with(is_word_character) {
                apply(self.modifier_letters()?, &mut modifiers);
            }
        }
        while self.eat(':') {
            apply(self.modifier_letters()?, &mut modifiers);
        }
        let label = label.unwrap_or_else(|| self.input[start..self.offset].to_owned());
        Ok(Event { label, selector, modifiers, group: None })
    }

    fn named(&mut self, word: &str, start: usize, modifiers: &mut Modifiers) -> Result<Selector, Error> {
        if let Some(portable) = Portable::from_name(word) {
            return Ok(Selector::Portable(portable));
        }
        if let Some(cache) = CacheEvent::from_name(word) {
            return Ok(Selector::Cache(cache));
        }
        // Memory controllers have an event called `read`, and nobody means 0xead by it.
        if let Some(digits) = raw_digits(word).filter(|_| !word.eq_ignore_ascii_case("read")) {
            return u64::from_str_radix(digits, 16)
                .map(Selector::Raw)
                .map_err(|_| self.error_at(start, "a raw event has at most 16 hexadecimal digits"));
        }
        let mut whole = word.to_owned();
        if self.rest().starts_with("::") {
            self.offset += 2;
            if self.word().is_empty() {
                return Err(self.error("expected an event"));
            }
            whole = self.input[start..self.offset].to_owned();
        }
        while self.eat(':') {
            match self.take_while(|letter| is_word_character(letter) || letter == '=') {
                "" => return Err(self.error("expected modifiers, such as u or k")),
                "u=1" | "k=0" => modifiers.user = true,
                "k=1" | "u=0" => modifiers.kernel = true,
                part if part.chars().all(|letter| MODIFIER_LETTERS.contains(letter)) => {
                    apply(part, modifiers)
                }
                part => whole.extend([":", part]),
            }
        }
        Ok(match whole.split_once(':') {
            Some((system, name)) if !name.contains([':', '=']) => {
                Selector::Tracepoint { system: system.to_owned(), name: name.to_owned() }
            }
            _ => Selector::Native(whole),
        })
    }

    fn breakpoint(&mut self) -> Result<Breakpoint, Error> {
        let address = self.number("expected an address")?;
        let has_terms = self.rest().split([',', '}']).next().is_some_and(|rest| {
            rest.contains('=')
                && !rest.trim_start_matches('/').starts_with(|next: char| next.is_ascii_digit())
        });
        let has_length = !has_terms && self.eat('/');
        let length = if has_length { Some(self.number("expected a length in bytes")?) } else { None };
        let before_colon = self.offset;
        let word = if self.eat(':') { self.word() } else { "" };
        let access = match word {
            "r" => Access::Read,
            "w" => Access::Write,
            "rw" | "wr" => Access::ReadWrite,
            "x" => Access::Execute,
            _ if word.contains(['r', 'w', 'x']) => {
                return Err(self.error_at(before_colon + 1, "the access is r, w, rw or x"));
            }
            _ => {
                self.offset = before_colon;
                Access::ReadWrite
            }
        };
        Ok(Breakpoint { address, length, access })
    }

    /// Gives the terms that are a PMU's business. The others set `label` and `modifiers`.
    fn terms(&mut self, label: &mut Option<String>, modifiers: &mut Modifiers) -> Result<Vec<Term>, Error> {
        let mut terms = Vec::new();
        if self.rest().starts_with('/') {
            return Ok(terms);
        }
        loop {
            self.skip_spaces();
            let start = self.offset;
            let name = self.word().to_owned();
            if name.is_empty() {
                return Err(self.error("expected a term or an event name"));
            }
            let key = name.to_ascii_lowercase();
            self.skip_spaces();
            let is_label = key == "name" || key == "metric-id";
            let value = if self.eat('=') { self.term_value(is_label)? } else { TermValue::Bare };
            match (key.as_str(), value) {
                ("name", TermValue::Text(text)) => *label = Some(text),
                ("period", TermValue::Number(period)) => modifiers.period = Some(period),
                ("freq", TermValue::Number(hertz)) => modifiers.frequency = Some(hertz),
                ("period" | "freq", _) => return Err(self.error_at(start, "this term needs a number")),
                ("no-inherit", _) | ("inherit", TermValue::Number(0)) => {
                    return Err(self.error_at(start, "every event follows all the tasks of its target"));
                }
                (key, _) if IDLE_TERMS.contains(&key) => {}
                (key, value) => match SAMPLING_TERMS.iter().find(|known| **known == key) {
                    Some(known) => modifiers.ignored_term = Some(known),
                    None => terms.push(Term { name, value }),
                },
            }
            self.skip_spaces();
            if !self.eat(',') {
                return Ok(terms);
            }
        }
    }

    fn term_value(&mut self, is_label: bool) -> Result<TermValue, Error> {
        self.skip_spaces();
        if self.eat('\'') {
            let text = self.take_while(|letter| letter != '\'');
            self.expect('\'', "expected the closing `'`")?;
            return Ok(TermValue::Text(text.to_owned()));
        }
        if !is_label && self.rest().starts_with(|letter: char| letter.is_ascii_digit()) {
            return self.number("expected a number of at most 64 bits").map(TermValue::Number);
        }
        match self.take_while(|letter| is_word_character(letter) || (is_label && ":=@".contains(letter))) {
            "" => Err(self.error("expected a value")),
            text => Ok(TermValue::Text(text.to_owned())),
        }
    }

    fn modifier_letters(&mut self) -> Result<&'a str, Error> {
        let start = self.offset;
        let letters = self.word();
        match letters.char_indices().find(|(_, letter)| !MODIFIER_LETTERS.contains(*letter)) {
            Some((index, 'R')) => Err(self.error_at(
                start + index,
                "`R` asks for a retirement latency, which cyclometer does not measure",
            )),
            Some((index, letter)) => Err(self.error_at(
                start + index,
                &format!("`{letter}` is not a modifier; they are {MODIFIER_LETTERS}"),
            )),
            None if letters.is_empty() => Err(self.error("expected modifiers, such as u or k")),
            None if letters.len() > MOST_MODIFIERS => {
                Err(self.error_at(start, "there are too many modifiers"))
            }
            None => Ok(letters),
        }
    }

    fn number(&mut self, problem: &str) -> Result<u64, Error> {
        let start = self.offset;
        number(self.word()).ok_or_else(|| self.error_at(start, problem))
    }

    fn rest(&self) -> &'a str {
        &self.input[self.offset..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|letter| !wanted(letter)).unwrap_or(rest.len())];
        self.offset += taken.len();
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take_while(is_word_character)
    }

    fn skip_spaces(&mut self) {
        self.take_while(char::is_whitespace);
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.rest().starts_with(wanted);
        self.offset += if found { wanted.len_utf8() } else { 0 };
        found
    }

    fn expect(&mut self, wanted: char, problem: &str) -> Result<(), Error> {
        if self.eat(wanted) { Ok(()) } else { Err(self.error(problem)) }
    }

    fn error(&self, problem: &str) -> Error {
        self.error_at(self.offset, problem)
    }

    fn error_at(&self, offset: usize, problem: &str) -> Error {
        let column = self.input[..offset].chars().count() + 1;
        Error::Syntax { input: self.input.to_owned(), column, problem: problem.to_owned() }
    }
}

fn is_word_character(letter: char) -> bool {
    letter.is_alphanumeric() || "_-.*?".contains(letter)
}

/// A decimal or hexadecimal number.
pub(crate) fn number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

/// The number in `r1a8`.
pub(crate) fn raw_digits(word: &str) -> Option<&str> {
    let digits = word.strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    (!digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit())).then_some(digits)
}

/// A member's label with its group's modifiers, so that `{a}:u` and `a` read differently.
fn with_letters(member: &Event, letters: &str) -> String {
    let label = &member.label;
    // One of libpfm4's lone letters must stay alone.
    let is_named = matches!(member.selector, Selector::Native(_) | Selector::Tracepoint { .. });
    match member.selector {
        Selector::Pmu { .. } if !label.contains('/') => label.clone(),
        _ if label.ends_with('/') => format!("{label}{letters}"),
        _ if is_named || member.modifiers == Modifiers::default() => format!("{label}:{letters}"),
        _ => format!("{label}{letters}"),
    }
}

fn apply(letters: &str, modifiers: &mut Modifiers) {
    for letter in letters.chars() {
        match letter {
            'u' => modifiers.user = true,
            'k' => modifiers.kernel = true,
            'h' => modifiers.hypervisor = true,
            'G' => modifiers.guest = true,
            'H' => modifiers.host = true,
            'I' => modifiers.non_idle = true,
            'D' => modifiers.pinned = true,
            'e' => modifiers.exclusive = true,
            'W' => modifiers.weak = true,
            // p, P and S shape samples, and b says how perf reads. None changes a count.
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
