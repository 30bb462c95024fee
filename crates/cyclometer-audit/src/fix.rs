//! What to write instead, in each language.

use crate::Rule;
use crate::language::Language::{self, C, Cpp, Go, ObjectiveC, Rust, Swift, Zig};

fn page_size(language: Language) -> &'static str {
    match language {
        C => "size_t page = (size_t)sysconf(_SC_PAGESIZE)",
        Cpp => "const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE))",
        ObjectiveC => "NSUInteger page = NSPageSize()",
        Rust => "let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize",
        Swift => "let page = Int(getpagesize())",
        Zig => "const page = std.heap.pageSize()",
        Go => "page := os.Getpagesize()",
    }
}

/// For a rule about pages.
pub(crate) fn page(rule: Rule, language: Language) -> String {
    let round_down = match language {
        Rust => "x & !(page - 1)",
        Go => "x &^ (page - 1)",
        _ => "x & ~(page - 1)",
    };
    let shift = match language {
        C | ObjectiveC => "__builtin_ctzl(page)",
        Cpp => "std::countr_zero(page)",
        Rust => "page.trailing_zeros()",
        Swift => "page.trailingZeroBitCount",
        Zig => "std.math.log2_int(usize, page)",
        Go => "bits.TrailingZeros(uint(page))",
    };
    let then = match rule {
        Rule::MmapOffset => format!("round down with `{round_down}`, and add the rest to the pointer"),
        Rule::GuardPage => "make the range start and end on multiples of `page`".to_owned(),
        Rule::PageAlignment => "align to `page`, or to 16384 where it must be a constant".to_owned(),
        Rule::PageMask => format!("mask with `page - 1`, or round down with `{round_down}`"),
        Rule::PageShift => format!("shift by `{shift}`"),
        Rule::ArenaSize => "size and release the arena in multiples of `page`".to_owned(),
        _ => "use `page`, or 16384 where a constant multiple of it will do".to_owned(),
    };
    format!("ask the system, with `{}`; {then}", page_size(language))
}

pub(crate) fn cache_line(language: Language) -> &'static str {
    match language {
        C | ObjectiveC => {
            "use 128 under `#if defined(__APPLE__) && defined(__aarch64__)`, as in `_Alignas(128)`"
        }
        Cpp => "use 128 under `#if defined(__APPLE__) && defined(__aarch64__)`, as in `alignas(128)`",
        Rust => {
            "use 128 on arm64, as in `#[cfg_attr(target_arch = \"aarch64\", repr(align(128)))]`, or \
             `crossbeam_utils::CachePadded`"
        }
        Swift => "use 128 under `#if arch(arm64)`, or read `hw.cachelinesize` with `sysctlbyname`",
        Zig => "use `std.atomic.cache_line`, as in `align(std.atomic.cache_line)`",
        Go => "pad with `cpu.CacheLinePad` from golang.org/x/sys/cpu, or use 128 in a file for arm64",
    }
}

fn neon(language: Language) -> &'static str {
    match language {
        C | Cpp | ObjectiveC => "NEON from `<arm_neon.h>`",
        Rust => "NEON from `core::arch::aarch64`",
        Swift => "`SIMD4<Float>` and its kin, or Accelerate",
        Zig => "`@Vector`",
        Go => "plain Go, or NEON in an `_arm64.s` file",
    }
}

pub(crate) fn sve(language: Language) -> String {
    let streaming = match language {
        C | Cpp | ObjectiveC => "mark the function `__arm_locally_streaming`",
        _ => "run it between `smstart` and `smstop`",
    };
    format!("use {}; or, where `hw.optional.arm.FEAT_SME` is 1 (M4 and later), {streaming}", neon(language))
}

pub(crate) fn x86(language: Language) -> String {
    let guard = match language {
        C | Cpp | ObjectiveC => "#if defined(__x86_64__)",
        Rust => "#[cfg(target_arch = \"x86_64\")]",
        Swift => "#if arch(x86_64)",
        Zig => "if (builtin.cpu.arch == .x86_64)",
        Go => "//go:build amd64",
    };
    format!("keep it under `{guard}`, and add a path for arm64 with {}", neon(language))
}
