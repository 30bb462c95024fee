//! What encloses a line of source, as far as indentation tells.

/// The line itself and those that open the blocks around it, innermost first, with their numbers.
fn openers(lines: &[String], line: u32) -> impl Iterator<Item = (u32, &str)> {
    let mut depth = usize::MAX;
    lines.iter().take(line as usize).enumerate().rev().filter_map(move |(index, text)| {
        let code = text.trim_start();
        let indent = text.len() - code.len();
        // These go on from an earlier line at the same depth, or stand at any.
        let is_opener =
            !code.is_empty() && ![")", "{", "where", "#", "/"].iter().any(|start| code.starts_with(start));
        let limit = if is_opener { indent } else { indent + 1 };
        let is_outer = indent < depth && !code.is_empty();
        if is_outer && !code.starts_with(['#', '/']) {
            depth = limit;
        }
        (is_outer && is_opener).then_some((index as u32 + 1, code))
    })
}

/// Identifiers and numbers.
pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn declared_function(code: &str) -> Option<&str> {
    let (before, after) = code.split_once("fn ")?;
    (!before.contains(['=', ':', '|'])).then(|| words(after).next())?
}

/// Whether a line opens a Rust function, and holds none of its body.
pub(super) fn is_heading(code: &str) -> bool {
    declared_function(code).is_some() && code.ends_with(['{', '('])
}

/// The first line of the Rust function around a line, or else of the outermost block.
pub(super) fn start_of_function(lines: &[String], line: u32) -> Option<u32> {
    let function = openers(lines, line).find(|(_, code)| declared_function(code).is_some());
    function.or_else(|| openers(lines, line).last()).map(|(number, _)| number)
}

/// The name of the constant, type, macro or import that a line is part of, if it is in no function.
pub(super) fn item_at(lines: &[String], line: u32) -> Option<&str> {
    const ITEMS: [&str; 6] = ["const", "static", "type", "struct", "enum", "macro_rules"];
    let name = |code| {
        let mut words = words(code).skip_while(|word| ["pub", "crate", "super"].contains(word));
        match words.next()? {
            "use" => words.last(),
            item if ITEMS.contains(&item) => words.find(|word| *word != "mut"),
            _ => None,
        }
    };
    function_at(lines, line).is_none().then(|| openers(lines, line).find_map(|(_, code)| name(code)))?
}

/// The Rust function around a line, and the type that it is a method of.
pub(super) fn function_at(lines: &[String], line: u32) -> Option<(Option<&str>, &str)> {
    let mut openers = openers(lines, line).map(|(_, code)| code);
    let function = openers.by_ref().find_map(declared_function)?;
    let owner = openers.next().and_then(|code| code.strip_prefix("impl")).and_then(|header| {
        let mut depth = 0;
        let is_outside = |letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            depth <= 0 && letter == ' '
        };
        let (_, named) = header.split_once(is_outside)?;
        let path = named.rsplit(" for ").next()?.split(['<', '{']).next()?;
        words(path.split(" where").next()?).last()
    });
    Some((owner, function))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_lies_in_the_function_and_type_around_it() {
        let source = "\
impl<T: Into<u8>> fmt::Debug for shop::Cart<T> {
    fn first(&self) {}

    pub(crate) fn total(
        &self,
    ) -> u64 {
// a comment at the margin
        self.items.iter().map(|item| {
            item.price
        })
    }
}
fn main() {
    let run: fn (u8) = go;
}
const SIZE: usize = 4;";
        let lines: Vec<String> = source.lines().map(String::from).collect();
        assert_eq!(function_at(&lines, 9), Some((Some("Cart"), "total")));
        assert_eq!(function_at(&lines, 2), Some((Some("Cart"), "first")));
        assert_eq!(function_at(&lines, 14), Some((None, "main")));
        assert_eq!(function_at(&lines, 16), None);
        assert_eq!([9, 16].map(|line| start_of_function(&lines, line)), [Some(4), Some(16)]);
        assert_eq!([1, 9, 16].map(|line| item_at(&lines, line)), [None, None, Some("SIZE")]);
    }
}
