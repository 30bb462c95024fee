//! A line that adds up products of array elements. Its subscripts tell which sum it is.

use std::collections::BTreeSet;

use super::Work;

/// The work of a line such as `c[i][j] += a[i][k] * b[k][j]`.
pub(super) fn work_of(line: &str) -> Option<Work> {
    let code: String = line
        .split("//")
        .next()?
        .split(';')
        .find(|part| part.contains('[') && part.contains('='))?
        .split_whitespace()
        .collect();
    let terms = code.split_once("+=").map(|(_, terms)| terms).or_else(|| {
        let (sum, terms) = code.split_once('=')?;
        terms.strip_prefix(sum)?.strip_prefix('+')
    })?;
    let [first, second] = subscripts(terms)?;
    let (left, right) = (names(&first), names(&second));
    // The names in a flat subscript, `i * n + k`, include a stride.
    let is_table = |subscript: &str| subscript.contains([',', '*']);
    match (is_table(&first), is_table(&second)) {
        _ if left.is_disjoint(&right) => None,
        _ if first == second => Some(Work::Vector),
        (true, true) if !left.is_subset(&right) && !right.is_subset(&left) => Some(Work::Matrix),
        (true, false) | (false, true) if left.len() == 1 || right.len() == 1 => Some(Work::Matrix),
        (false, false) if left.len() != right.len() => Some(Work::Signal),
        _ => None,
    }
}

/// Of the two arrays in a plain product, with `[i][k]` as `i,k`. One subscript within another is a sparse or
/// looked-up access, and a remainder is integer work, which these libraries do not do.
fn subscripts(terms: &str) -> Option<[String; 2]> {
    let (mut found, mut is_inside) = (Vec::<String>::new(), false);
    for letter in terms.replace("][", ",").replace("[[", "[").replace("]]", "]").chars() {
        match (letter, is_inside) {
            ('[', false) => {
                found.push(String::new());
                is_inside = true;
            }
            (']', true) => is_inside = false,
            ('[', true) | ('+' | '-' | '/' | '%' | '^' | '&' | '|', false) => return None,
            (_, true) => found.last_mut()?.push(letter),
            _ => {}
        }
    }
    found.try_into().ok().filter(|_| terms.contains("]*"))
}

fn names(subscript: &str) -> BTreeSet<&str> {
    let words = subscript.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with(|letter: char| !letter.is_ascii_digit())).collect()
}
