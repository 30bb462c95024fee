//! The platform that a macro, a build tag or a file is named for.

use crate::syntax::words;

/// In the order in which they decide a name that has several: `linux_arm64` is not for a Mac.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Platform {
    /// What an arm64 Mac is.
    Ours,
    Sve,
    X86,
    /// Another system, or a processor that no Mac has now.
    Other,
}

impl Platform {
    pub(crate) fn of_word(word: &str) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some(match (word.as_str(), stem) {
            (
                "aarch64" | "arm64" | "arm64e" | "armv8" | "neon" | "apple" | "darwin" | "mach" | "macos",
                _,
            )
            | ("macosx" | "osx" | "unix" | "posix" | "lp64", _) => Self::Ours,
            (_, "sve") => Self::Sve,
            ("x64" | "amd64" | "i386" | "i486" | "i586" | "i686" | "ia32" | "ix86" | "386" | "intel", _)
            | (_, "sse" | "ssse" | "avx" | "mmx" | "bmi" | "pclmul" | "aesni" | "f16c") => Self::X86,
            _ if word.starts_with("x86") || word.starts_with("avx512") => Self::X86,
            ("win32" | "win64" | "ia64" | "s390" | "s390x" | "m68k" | "arm32" | "armv7" | "ilp32", _)
            | ("ppc64le" | "mips64le" | "mipsle" | "mipsel" | "plan9" | "os2" | "e2k", _)
            | ("xous" | "miri" | "sgx" | "hermit", _)
            | (
                _,
                "windows" | "msvc" | "msc" | "mingw" | "cygwin" | "linux" | "glibc" | "android" | "freebsd",
            )
            | (
                _,
                "netbsd" | "openbsd" | "dragonfly" | "solaris" | "sunos" | "illumos" | "aix" | "hpux"
                | "haiku",
            )
            | (
                _,
                "fuchsia" | "redox" | "wasi" | "wasm" | "emscripten" | "ppc" | "powerpc" | "mips" | "sparc",
            )
            | (
                _,
                "riscv" | "loong" | "loongarch" | "hppa" | "xtensa" | "hurd" | "qnx" | "vxworks" | "uefi",
            ) => Self::Other,
            _ => return None,
        })
    }

    pub(crate) fn of_name(name: &str) -> Option<Self> {
        words(name).chain((name == "macOS").then_some(name)).filter_map(Self::of_word).max()
    }
}
