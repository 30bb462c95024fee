//! What a file's name says it holds.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    C,
    Cpp,
    ObjectiveC,
    Rust,
    Swift,
    Zig,
    Go,
}

impl Language {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "c" | "h" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "inl" | "ipp" | "tcc" | "cppm"
            | "ixx" => Self::Cpp,
            "m" | "mm" => Self::ObjectiveC,
            "rs" => Self::Rust,
            "swift" => Self::Swift,
            "zig" => Self::Zig,
            "go" => Self::Go,
            _ => return None,
        })
    }

    /// The languages that share C's headers are all C.
    pub(crate) fn family(self) -> Self {
        if matches!(self, Self::Cpp | Self::ObjectiveC) { Self::C } else { self }
    }

    pub(crate) fn is_like_c(self) -> bool {
        self.family() == Self::C
    }
}

/// Whether the file may hold a compiler's flags.
pub(crate) fn is_build_file(path: &Path) -> bool {
    const STEMS: &str = "makefile gnumakefile cmakelists cmakepresets justfile sconstruct sconscript";
    const NAMES: &str =
        "build meson.build configure.ac configure.in setup.py setup.cfg xmake.lua premake5.lua";
    const EXTENSIONS: &str = "mk mak make cmake sh bash zsh toml xcconfig pbxproj podspec bazel bzl gn gni gyp gypi yml yaml pro pri";
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_among = |list: &str, word: Option<&str>| list.split(' ').any(|listed| Some(listed) == word);
    is_among(STEMS, name.split('.').next())
        || is_among(NAMES, Some(&name))
        || is_among(EXTENSIONS, name.rsplit_once('.').map(|(_, extension)| extension))
        || name == ".bazelrc"
        || path.ends_with(".cargo/config")
}

/// Whether an audit would read a file of this name as text.
pub fn is_source_or_build_file(path: &Path) -> bool {
    Language::of(path).is_some() || is_build_file(path)
}
