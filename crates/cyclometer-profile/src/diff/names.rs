//! The parts of a function's name that last from one build to the next.

use crate::view::text::{brief, without_arguments};

/// What compilers append to a copy or a piece of a function.
const SUFFIXES: [&str; 7] = [" [clone ", ".constprop.", ".isra.", ".part.", ".cold", ".llvm.", ".lto_priv."];

/// A name without type arguments and compilers' suffixes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Name {
    /// For a closure, its parent's. Empty if that is not known.
    pub base: String,
    pub is_closure: bool,
}

impl Name {
    pub(super) fn of(symbol: &str) -> Self {
        let plain = without_arguments(symbol, 0, "").replace("::::", "::");
        let closure = if plain.starts_with('{') { Some(0) } else { plain.find("::{") };
        let ends = SUFFIXES.iter().filter_map(|suffix| plain.find(suffix)).chain(closure);
        let base = &plain[..ends.min().unwrap_or(plain.len())];
        Self { base: base.trim_end_matches("::").to_owned(), is_closure: closure.is_some() }
    }

    /// Line tables alone give an inlined Rust function no path.
    pub(super) fn is_bare(&self) -> bool {
        !self.base.contains("::")
    }

    pub(super) fn shown(&self) -> String {
        match (self.is_closure, self.base.as_str()) {
            (true, "") => "{closure}".to_owned(),
            (true, base) => format!("{base}::{{closure}}"),
            (false, base) => base.to_owned(),
        }
    }
}

/// All that an inlined function's name may keep: no path, type or parameters.
pub(super) fn last_part(base: &str) -> String {
    let brief = brief(base);
    let last = brief.rsplit("::").next().unwrap_or_default();
    last.split('(').next().filter(|name| !name.is_empty()).unwrap_or(last).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_of_a_function_have_one_name() {
        for (symbol, shown, last) in [
            ("app::parse::<u8>", "app::parse", "parse"),
            ("parse<alloc::string::String>", "parse", "parse"),
            ("app::run::{{closure}}::{{closure}}", "app::run::{closure}", "run"),
            ("app::run::<u8>::{closure#1}", "app::run::{closure}", "run"),
            ("{closure#0}<u8>", "{closure}", ""),
            ("<app::Id<T> as core::hash::Hash>::hash", "<app::Id as core::hash::Hash>::hash", "hash"),
            ("checksum.constprop.0", "checksum", "checksum"),
            ("shop::total(int) [clone .cold]", "shop::total(int)", "total"),
            ("main.handle", "main.handle", "main.handle"),
        ] {
            let name = Name::of(symbol);
            assert_eq!((name.shown().as_str(), last_part(&name.base).as_str()), (shown, last), "{symbol}");
        }
    }
}
