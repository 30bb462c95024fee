//! Linkers' names, as programmers wrote them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::thread;

use msvc_demangler::DemangleFlags;

/// Back-references let a short name stand for an enormous one.
const LONGEST_RESULT: usize = 64 << 10;

/// The MSVC demangler copies whatever a back-reference stands for, at some hundred bytes for each of these.
const LONGEST_MSVC_EXPANSION: usize = 1 << 20;

/// A Rust, Itanium C++ or MSVC name without its hash, parameters or return type. Any other is unchanged.
pub fn demangle(name: &str) -> Cow<'_, str> {
    let demangled = match name.as_bytes() {
        [b'?', ..] => msvc(name),
        _ if is_mangled(name.as_bytes()) => rust(name).or_else(|| itanium(name)),
        _ => None,
    };
    demangled.map_or(Cow::Borrowed(name), Cow::Owned)
}

pub(super) fn is_mangled(name: &[u8]) -> bool {
    matches!(name, [b'_', b'Z' | b'R', ..] | [b'_', b'_', b'Z' | b'R', ..] | [b'?', ..])
}

pub(super) fn is_rust(name: &[u8]) -> bool {
    // Legacy names are valid Itanium ones too, and only their hash tells them apart.
    let has_hash = || name.windows(20).any(|end| end.starts_with(b"17h") && end.ends_with(b"E"));
    (name.starts_with(b"_ZN") && has_hash()) || name.starts_with(b"_RN") || name.starts_with(b"_RIN")
}

/// The address of a Rust program's `main`. The standard library brings debug data into a build that has none,
/// and lacks some in a build that has it, so only this function tells whether the program has any.
pub(super) fn rust_main<'a>(mut functions: impl Iterator<Item = (u64, &'a [u8])>) -> Option<u64> {
    let is_main = |name: &[u8]| {
        let plain = || rust(str::from_utf8(name).ok()?);
        name.windows(5).any(|part| part == b"4main")
            && plain().is_some_and(|plain| plain.split_once("::").is_some_and(|(_, rest)| rest == "main"))
    };
    functions.find(|(_, name)| is_main(name)).map(|(address, _)| address)
}

fn rust(name: &str) -> Option<String> {
    let mut text = Limited::default();
    write!(text, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    Some(text.0)
}

fn itanium(name: &str) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mut text = Limited::default();
    super::contain(|| cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &options).ok())??;
    Some(text.0)
}

fn msvc(name: &str) -> Option<String> {
    let flags = DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE | DemangleFlags::SPACE_AFTER_COMMA;
    let demangle = || super::contain(|| msvc_demangler::demangle(name, flags).ok()).flatten();
    // It recurses without a limit, so a long name gets a stack to match. MSVC hashes those beyond 4096 bytes.
    match name.len() {
        _ if msvc_expansion(name) > LONGEST_MSVC_EXPANSION => None,
        ..128 => demangle(),
        128..=4096 => thread::scope(|scope| {
            let roomy = thread::Builder::new().stack_size(name.len() * (32 << 10));
            roomy.spawn_scoped(scope, demangle).ok()?.join().ok()?
        }),
        _ => None,
    }
}

/// A generous estimate of the name's length with its back-references, which are digits, written out.
/// Each may repeat all that was complete before it, and `@` or `Z` completes whatever can hold several.
fn msvc_expansion(name: &str) -> usize {
    let references = |part: &str| {
        // No code is in lower case, so from there on digits belong to an identifier.
        let codes = part.split('?').filter_map(|piece| piece.split(char::is_lowercase).next());
        // `$0` starts a number.
        codes
            .map(|codes| codes.matches(char::is_numeric).count() - codes.matches("$0").count())
            .sum::<usize>()
    };
    name.split(['@', 'Z']).fold(name.len(), |length, part| length.saturating_mul(1 + references(part)))
}

#[derive(Default)]
struct Limited(String);

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_RESULT { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_gives_the_bare_name() {
        for (mangled, plain) in [
            ("_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total"),
            ("_ZN4shop4cart5total17h0123456789abcdefE.llvm.1234", "shop::cart::total"),
            ("__ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total"),
            ("_RINvNtCs1234_4shop4cart5totalmEB4_", "shop::cart::total::<u32>"),
            ("_ZN4shop4Cart5totalEi", "shop::Cart::total"),
            ("_ZN4shop3sumIiEET_S1_", "shop::sum<int>"),
            ("?total@Cart@shop@@QEAAHH@Z", "shop::Cart::total"),
            ("malloc", "malloc"),
            ("i", "i"),
            ("_Zebra", "_Zebra"),
            ("?", "?"),
        ] {
            assert_eq!(demangle(mangled), plain);
        }
    }

    #[test]
    fn an_msvc_name_that_would_expand_enormously_stays_mangled() {
        // Each parameter is a function that takes the one before it several times.
        let nested = |levels: usize, copies: usize| {
            let level = |index: usize| format!("P6AX{}@Z", index.to_string().repeat(copies));
            format!("?f@@YAXPEAH{}@Z", (0..levels).map(level).collect::<String>())
        };
        assert_eq!(demangle(&nested(3, 3)), "f");
        for name in [nested(7, 7), nested(9, 9), nested(4, 900)] {
            assert_eq!(demangle(&name), name);
        }
    }

    #[test]
    fn ordinary_back_references_and_digits_are_demangled() {
        let string = "V?$basic_string@DU?$char_traits@D@std@@V?$allocator@D@2@@std@@";
        let vector = format!("V?$vector@{string}V?$allocator@{string}@2@@std@@");
        let name = format!("?sum@?$Table@{vector}$0BA@@v20240116@@QEAAXAEBV12@00@Z");
        assert!(demangle(&name).starts_with("v20240116::Table<std::vector<std::basic_string<char"));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for depth in [38, 1300, 100_000] {
            let msvc = format!("?f@@YAX{}H@Z", "PEA".repeat(depth));
            let itanium = format!("_Z1f{}i", "P".repeat(depth));
            for name in [msvc, itanium] {
                let plain = demangle(&name);
                assert!(plain == "f" || plain == name);
            }
        }
    }
}
