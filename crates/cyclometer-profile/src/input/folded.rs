//! Folded stacks: on each line, frames from the outermost with `;` between them, then a count.

use std::collections::BTreeSet;
use std::io::BufRead;

use cyclometer::{ProcessId, ThreadId};

use super::lines::next_line;
use crate::error::Unreadable;
use crate::module::Symbol;
use crate::record::{
    Completeness, DescribedFrame, Event, EventId, Record, Sample, Sink, StackEntry, Task, WeightUnit,
};

/// Profilers cut their stacks off far sooner.
const DEEPEST_STACK: usize = 100_000;
/// So long a line with a `;` in it is taken for a stack, though its count is not in sight.
const LONG_LINE_BYTES: usize = 32 << 10;

/// Whether the first lines are mostly stacks. Much other text has lines that end in a number, so where none has
/// a `;`, all must be stacks, and none a `key: value`.
pub fn recognises(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start);
    let lines: Vec<&str> = text.split(['\n', '\r']).map(str::trim).filter(|line| !is_remark(line)).collect();
    let stacks = lines.iter().filter_map(|line| match parse(line) {
        Some((stack, ..)) => Some(stack),
        None if is_ambiguous(line) => line.rsplit_once([' ', '\t']).map(|(stack, _)| stack.trim_end()),
        None => (line.len() > LONG_LINE_BYTES && line.contains(';')).then_some(*line),
    });
    let stacks: Vec<&str> = stacks.collect();
    let are_enough = if stacks.iter().any(|stack| stack.contains(';')) {
        stacks.len() * 2 >= lines.len()
    } else {
        // The last line may be cut.
        stacks.len() + usize::from(start.len() > LONG_LINE_BYTES) >= lines.len()
            && !stacks.iter().any(|stack| stack.ends_with([':', '=']))
    };
    are_enough && !stacks.is_empty() && !start.contains(&0) && !is_table(&stacks)
}

/// A CSV with semicolons starts its rows with a time or an id, whereas stacks share their outermost frames.
fn is_table(rows: &[&str]) -> bool {
    let numbers = rows.iter().filter_map(|row| row.split_once(';')?.0.parse::<u64>().ok());
    rows.len() >= 10 && numbers.collect::<BTreeSet<_>>().len() * 10 >= rows.len() * 9
}

/// Reads one event, named `samples`. Lines that are no stack are counted in a warning.
pub fn read(input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    sink.take(Record::Event(Event { name: "samples".to_owned(), unit: WeightUnit::Samples }));
    let (mut skipped, mut rounded, mut paired) = (Oddity::default(), Oddity::default(), Oddity::default());
    let (mut stacks, mut failure, mut ambiguous) = (0_u64, None, Oddity::default());
    let mut bytes = Vec::new();
    for number in 1.. {
        match next_line(input, &mut bytes) {
            Ok(Some(_)) => {}
            Ok(None) => break,
            Err(error) => {
                failure = Some(format!("reading stopped at line {number}: {error}"));
                break;
            }
        }
        let line = String::from_utf8_lossy(&bytes);
        // Joining two files leaves the second one's byte order mark in the middle.
        let line = line.trim_start_matches('\u{feff}').trim();
        if is_remark(line) {
            continue;
        }
        let Some((stack, count, is_whole)) = parse(line) else {
            if is_ambiguous(line) { &mut ambiguous } else { &mut skipped }.note(number);
            continue;
        };
        if stack.bytes().filter(|&byte| byte == b';').count() >= DEEPEST_STACK {
            failure = Some(format!("reading stopped at line {number}: it has over {DEEPEST_STACK} frames"));
            break;
        }
        stacks += 1;
        if !is_whole {
            rounded.note(number);
        }
        if parse(stack).is_some() {
            paired.note(number);
        }
        if count > 0 {
            sink.take(Record::Sample(sample(stack, count)));
        }
    }
    let ambiguous = ambiguous
        .describe("left out for a comma, which should be removed if it marks thousands, or else be a point");
    if stacks == 0 {
        return Err(Unreadable(
            failure.or(ambiguous).unwrap_or_else(|| "no line is a stack and a count".to_owned()),
        ));
    }
    let differential =
        "every line ends in two numbers, as in a differential profile; only the last is counted";
    let warnings = [
        skipped.describe("left out for not being a stack and a count").map(Record::Gap),
        ambiguous.map(Record::Gap),
        rounded.describe("rounded to a whole count").map(Record::Warning),
        (paired.lines == stacks && stacks > 1).then(|| Record::Warning(differential.to_owned())),
        failure.map(Record::Gap),
    ];
    warnings.into_iter().flatten().for_each(|warning| sink.take(warning));
    Ok(())
}

/// Lines that share a fault.
#[derive(Default)]
struct Oddity {
    lines: u64,
    first: Option<u64>,
}

impl Oddity {
    fn note(&mut self, line: u64) {
        self.lines += 1;
        self.first.get_or_insert(line);
    }

    fn describe(&self, fate: &str) -> Option<String> {
        self.first.map(|first| match self.lines {
            1 => format!("line {first} was {fate}"),
            lines => format!("line {first} and {} more were {fate}", lines - 1),
        })
    }
}

fn is_remark(line: &str) -> bool {
    line.is_empty() || line == "#" || line.starts_with("# ")
}

/// Whether the line ends in a count such as `1,234`, whose comma might mark thousands or a fraction.
fn is_ambiguous(line: &str) -> bool {
    let parts = line.rsplit_once([' ', '\t']).and_then(|(_, count)| count.split_once(','));
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    parts.is_some_and(|(whole, rest)| {
        matches!(whole.len(), 1..=3)
            && !whole.starts_with('0')
            && rest.len() == 3
            && is_number(whole)
            && is_number(rest)
    })
}

/// The stack, its count, and whether that was a whole number.
fn parse(line: &str) -> Option<(&str, u64, bool)> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    // awk and printf write the locale's decimal comma.
    let at_comma = count.split_once(',').filter(|(_, fraction)| !fraction.is_empty() && !is_ambiguous(line));
    let (whole, fraction) = count.split_once('.').or(at_comma).unwrap_or((count, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let count = whole.parse::<u64>().ok()?.saturating_add(u64::from(fraction >= "5"));
    Some((stack.trim_end(), count, fraction.bytes().all(|digit| digit == b'0')))
}

fn sample(stack: &str, count: u64) -> Sample {
    let entry = |name: &str| {
        let symbol = Some(Symbol { function: name.to_owned(), ..Symbol::default() });
        StackEntry::Described(Box::new(DescribedFrame { symbol, ..DescribedFrame::default() }))
    };
    Sample {
        event: EventId(0),
        task: Task { process: ProcessId(0), thread: ThreadId(0) },
        time: None,
        cpu: None,
        count,
        weight: count,
        stack: frames(stack).into_iter().rev().map(entry).collect(),
        access: None,
        branches: Vec::new(),
        completeness: Completeness::Unknown,
    }
}

/// Some tools leave the `; ` of a Rust array type, as in `[u8; 4]`, as it is.
fn frames(stack: &str) -> Vec<&str> {
    let mut frames = Vec::new();
    let mut start = 0;
    for (index, _) in stack.match_indices(';') {
        let length = stack[index + 1..].strip_prefix(' ').unwrap_or_default();
        if !length.trim_start_matches(char::is_alphanumeric).starts_with(']') {
            frames.push(stack[start..index].trim());
            start = index + 1;
        }
    }
    frames.push(stack[start..].trim());
    frames.retain(|name| !name.is_empty());
    frames
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_comma_is_read_unless_it_could_mark_thousands() {
        let count = |line| parse(line).map(|(_, count, _)| count);
        assert_eq!(["a;b 12,5", "a;b 1234,567", "a;b 0,125"].map(count), [Some(13), Some(1235), Some(0)]);
        let ambiguous = b"a;b 12,500\n";
        assert!(
            recognises(ambiguous) && recognises(b"main 1,234\nfoo 2\n") && !recognises(b"total: 1,234\n")
        );
        let refusal = read(&mut &ambiguous[..], &mut Vec::new()).unwrap_err().to_string();
        assert!(refusal.contains("line 1") && refusal.contains("comma"), "{refusal}");
    }
}
