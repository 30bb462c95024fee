//! The patterns with which users choose among names.

/// Whether `pattern`, with `*` and `?`, covers all of `name`.
#[doc(hidden)]
pub fn matches_wildcards(pattern: &str, name: &str) -> bool {
    covers(pattern, name, char::eq)
}

/// The same in any case, for tracepoints and PMUs.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    covers(pattern, name, char::eq_ignore_ascii_case)
}

/// Only the last star is ever tried again, so the time is at most the product of the lengths.
fn covers(pattern: &str, name: &str, is_same: fn(&char, &char) -> bool) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    let mut last_star = None;
    loop {
        let symbol = pattern.next();
        if symbol == Some('*') {
            last_star = Some((pattern.clone(), name.clone()));
            continue;
        }
        match (symbol, name.next(), &mut last_star) {
            (symbol, None, _) => return symbol.is_none(),
            (Some(symbol), Some(letter), _) if symbol == '?' || is_same(&symbol, &letter) => {}
            (_, _, Some((after_star, unswallowed))) => {
                unswallowed.next();
                (pattern, name) = (after_star.clone(), unswallowed.clone());
            }
            (_, _, None) => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        assert!(matches("sys_enter_*", "sys_enter_read"));
        assert!(matches("*_RE?d*", "sys_enter_ready_read"));
        assert!(!matches("sys_enter_read", "sys_enter_readv"));
        assert!(!matches("*_write", "sys_enter_writev"));
        assert!(matches_wildcards("*a?b**", "aaéb") && matches_wildcards("*", ""));
        assert!(!matches_wildcards("A*", "a") && !matches_wildcards("*?", ""));
    }
}
