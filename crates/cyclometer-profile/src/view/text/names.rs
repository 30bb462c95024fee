//! Function names, made short enough to read.

use std::borrow::Cow;

const LONGEST: usize = 100;

/// The name, with as many levels of template arguments as fit on a line.
pub fn fitted(name: &str) -> Cow<'_, str> {
    let fits = |name: &str| name.chars().count() <= LONGEST;
    if fits(name) {
        return name.into();
    }
    let shortened = (0..3).rev().map(|levels| without_arguments(name, levels, "<…>")).find(|name| fits(name));
    shortened.unwrap_or_else(|| clipped(&without_arguments(name, 0, "<…>"), LONGEST).into_owned()).into()
}

/// Just the type and the method, such as `Iter::fold`.
pub(crate) fn brief(name: &str) -> String {
    let mut name = without_arguments(name, 0, "");
    let qualified = name.strip_prefix('<').or_else(|| Some(name.split_once("<impl ")?.1));
    if let Some((owner, method)) = qualified.and_then(|rest| rest.rsplit_once(">::")) {
        let owner =
            owner.split(" as ").next().and_then(|owner| owner.rsplit(" for ").next()).unwrap_or(owner);
        name = format!("{owner}::{method}");
    }
    let name = name
        .split_once('(')
        .map(|(before, _)| before)
        .filter(|before| before.contains("::"))
        .unwrap_or(&name);
    let parts: Vec<&str> = name.split("::").filter(|part| !part.is_empty()).collect();
    clipped(&parts[parts.len().saturating_sub(2)..].join("::"), LONGEST / 2).into_owned()
}

pub(crate) fn clipped(text: &str, longest: usize) -> Cow<'_, str> {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Puts `mark` for each list of arguments that lies within `levels` others.
pub(crate) fn without_arguments(name: &str, levels: usize, mark: &str) -> String {
    let mut kept = String::new();
    // For each open bracket, whether it starts arguments. In `<T as Trait>::f` it does not.
    let mut open: Vec<bool> = Vec::new();
    let mut depth = 0;
    for (index, letter) in name.char_indices() {
        let (before, after) = name.split_at(index);
        let is_operator = || ["operator", "operator<", "operator>"].iter().any(|word| before.ends_with(word));
        match letter {
            '<' if !is_operator() => {
                let follows_name =
                    before.ends_with(|last: char| last.is_alphanumeric() || "_}:".contains(last));
                let is_arguments = follows_name && !after.starts_with("<impl ");
                open.push(is_arguments);
                depth += usize::from(is_arguments);
                if is_arguments && depth == levels + 1 {
                    kept += mark;
                }
            }
            '>' if !is_operator() && !before.ends_with('-') && open.pop() == Some(true) => {
                depth -= 1;
                if depth >= levels {
                    continue;
                }
            }
            _ => {}
        }
        if depth <= levels {
            kept.push(letter);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_name_is_the_type_and_the_method() {
        for (name, expected) in [
            ("<core::slice::iter::Iter<T> as core::iter::traits::iterator::Iterator>::fold", "Iter::fold"),
            ("<alloc::vec::Vec<u8, A>>::push", "Vec::push"),
            ("core::num::<impl u64>::wrapping_mul", "u64::wrapping_mul"),
            ("core::cmp::impls::<impl core::cmp::PartialOrd for i32>::lt", "i32::lt"),
            ("<T as alloc::slice::<impl [T]>::to_vec_in::ConvertVec>::to_vec", "T::to_vec"),
            ("core::ptr::read::<fn() -> u8>", "ptr::read"),
            ("fold<u64, core::iter::Map<I, F>>", "fold"),
            ("std::vector<int, std::allocator<int> >::push_back(std::string const&)", "vector::push_back"),
            ("std::less<int>::operator<(int)", "less::operator<"),
        ] {
            assert_eq!(brief(name), expected);
        }
    }

    #[test]
    fn a_long_name_loses_its_innermost_arguments_first() {
        let name = format!("app::run<Map<{}>>::step", "é".repeat(200));
        assert_eq!(fitted(&name), "app::run<Map<…>>::step");
        assert_eq!(fitted(&"é".repeat(200)).chars().count(), LONGEST + 1);
        assert_eq!(fitted("a<b<c>>"), "a<b<c>>");
    }
}
