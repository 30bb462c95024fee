//! Patterns of names, for tracepoints and PMUs.

/// Shell-style matching of `*` and `?` in any case, in time proportional to the product of the lengths.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut in_pattern, mut in_name) = (0, 0);
    let mut last_star = None;
    while in_name < name.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_name));
            }
            (Some(&letter), _) if letter == b'?' || letter.eq_ignore_ascii_case(&name[in_name]) => {
                (in_pattern, in_name) = (in_pattern + 1, in_name + 1);
            }
            (_, Some((after_star, swallowed))) => {
                (in_pattern, in_name) = (after_star, swallowed + 1);
                last_star = Some((in_pattern, in_name));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|letter| *letter == b'*')
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_whole_names() {
        assert!(matches("sys_enter_*", "sys_enter_read"));
        assert!(matches("*_RE?d*", "sys_enter_ready_read"));
        assert!(!matches("sys_enter_read", "sys_enter_readv"));
        assert!(!matches("*_write", "sys_enter_writev"));
    }
}
