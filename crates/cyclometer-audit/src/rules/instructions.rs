//! Instructions that Apple Silicon lacks: those of x86, and SVE outside streaming mode.

use rustc_hash::FxHashSet;

use super::{Unit, hit};
use crate::finding::Hit;
use crate::language::Language;
use crate::platform::{Platform, Reach};
use crate::syntax::{Code, Kind, Token, Topics};
use crate::{Rule, fix};

/// What the assembly files beside a Go file are for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Assembly {
    pub(crate) amd64: bool,
    pub(crate) arm64: bool,
}

const X86_HEADERS: &str = "immintrin x86intrin x86gprintrin mmintrin xmmintrin emmintrin pmmintrin tmmintrin smmintrin \
    nmmintrin wmmintrin ammintrin avxintrin avx2intrin popcntintrin cpuid";
const X86_PREFIXES: &str = "_mm_ _mm256_ _mm512_ __m128 __m256 __m512 __mmask __builtin_ia32_ _pdep_u _pext_u _tzcnt_u \
    _lzcnt_u _bzhi_u _rdrand _rdseed _addcarry_u _mulx_u";
const X86_NAMES: &str = "__rdtsc _rdtsc __rdtscp __cpuid __cpuidex __cpuid_count __get_cpuid __get_cpuid_count _xgetbv \
    is_x86_feature_detected _Builtin_intrinsics __m64";
const X86_ASSEMBLY: &str = "rdtsc rdtscp rdpmc cpuid pause mfence lfence sfence clflush xgetbv cmpxchg cmpxchgq cmpxchgl xchg \
    xchgl xchgq xadd xaddl xaddq movq movl bsr bsf bsrq bsfq bsrl bsfl bswap popcnt popcntq crc32q rdrand int3 lock rep syscall \
    prefetcht0 prefetchw prefetchnta pdep pext pdepq pextq tzcnt lzcnt tzcntq lzcntq mulx mulq divq rolq rorq adcq rdseed \
    clflushopt clwb movnti cmpxchg16b eax ebx ecx edx rax rbx rcx rdx rsi rdi rsp rbp";
const SVE_ASSEMBLY: &str = "ptrue whilelo whilelt rdvl addvl cntb cnth cntw cntd incb incw incd ld1b ld1h ld1w ld1d st1b st1h st1w st1d";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split("\\n")
        .flat_map(|line| line.split("\\t"))
        .flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'))
}

pub(crate) fn refusal(token: &Token<'_>, language: Language) -> Hit {
    hit(token, Rule::X86Intrinsics, "the build stops here on anything but x86".to_owned(), fix::x86(language))
}

pub(super) fn check(unit: &Unit<'_, '_>) -> Vec<Hit> {
    let code = unit.code;
    let mut found: Vec<(usize, Platform)> = Vec::new();
    for (index, token) in code.tokens.iter().enumerate().filter(|(_, token)| token.reach >= Reach::Usually) {
        let platform = match token.kind {
            Kind::Word => of_word(unit, index),
            Kind::Text => of_text(code, index),
            _ => None,
        };
        found.extend(platform.map(|platform| (index, platform)));
    }
    // One piece of assembly is one finding, however many strings it has.
    found.dedup_by_key(|(index, _)| {
        if code.is(*index, Kind::Text) {
            code.parent(*index).filter(|open| code.text(*open) == "(").unwrap_or(*index)
        } else {
            *index
        }
    });
    if found.is_empty() {
        return Vec::new();
    }
    let mentions =
        |names: &[&str]| code.has(0..code.len(), |text| names.iter().any(|name| text.contains(name)));
    let is_translated = mentions(&["sse2neon", "simde", "avx2neon", "NEON_2_SSE"]);
    // Portable code may supply its own version under an intrinsic's name.
    let is_defined = |(index, _): &&(usize, Platform)| matches!(code.back(*index, 1), "define" | "fn");
    let stand_ins: FxHashSet<&str> =
        found.iter().filter(is_defined).map(|(index, _)| code.text(*index)).collect();
    let detects_sve = mentions(&["HWCAP_SVE", "HWCAP2_SVE", "HasSVE", "has_sve", "hasSVE", "FEAT_SVE"])
        || (0..code.len())
            .any(|at| code.text(at) == "is_aarch64_feature_detected" && code.text(at + 3).contains("sve"));
    let streams_somewhere = unit.outline.whole.has(Topics::STREAMING) || mentions(&["smstart"]);
    let streams = |index: usize| match unit.outline.function(index) {
        Some(function) => {
            function.topics.has(Topics::STREAMING)
                || code.has(function.tokens.clone(), |text| text.contains("smstart"))
        }
        None => streams_somewhere,
    };
    let report = |(index, platform): (usize, Platform)| {
        let token = &code.tokens[index];
        let (rule, message, fix) = match platform {
            Platform::X86 if !is_translated && !stand_ins.contains(token.text) => (
                Rule::X86Intrinsics,
                "this is for x86 only, and no condition keeps it from an arm64 build",
                fix::x86(code.language),
            ),
            Platform::Sve if !(detects_sve || streams_somewhere && streams(index)) => (
                Rule::Sve,
                "SVE outside streaming mode raises SIGILL on every chip from M1 to M4",
                fix::sve(code.language),
            ),
            _ => return None,
        };
        Some(hit(token, rule, message.to_owned(), fix))
    };
    found.into_iter().filter_map(report).collect()
}

fn of_word(unit: &Unit<'_, '_>, index: usize) -> Option<Platform> {
    let code = unit.code;
    let word = code.text(index);
    let is_x86 = match word.as_bytes() {
        [b'_', ..] => {
            X86_PREFIXES.split(' ').any(|prefix| word.starts_with(prefix)) || is_among(X86_NAMES, word)
        }
        b"is_x86_feature_detected" => true,
        b"x86_64" | b"x86" => {
            code.back(index, 1) == "::"
                && code.back(index, 2) == "arch"
                && matches!(code.back(index, 4), "std" | "core")
        }
        b"func" if unit.assembly.amd64 && !unit.assembly.arm64 => {
            let is_declaration = code.parent(index).is_none() && code.back(index, 1) == ";";
            is_declaration && code.text(code.until(index, &["{", ";"])) == ";"
        }
        _ => false,
    };
    if is_x86 {
        Some(Platform::X86)
    } else {
        is_sve_name(word, code.text(index + 1)).then_some(Platform::Sve)
    }
}

/// The names of Arm's C language extensions: `svfloat32_t`, `svadd_f32_z`, `svcntw`.
fn is_sve_name(word: &str, next: &str) -> bool {
    let Some(rest) = word.strip_prefix("sv") else { return false };
    let is_element = |part: &str| {
        matches!(part.split_at_checked(1), Some(("s" | "u" | "f" | "b", "8" | "16" | "32" | "64")))
    };
    let is_type = ["bool", "int", "uint", "float", "bfloat"].iter().any(|stem| rest.starts_with(stem))
        && rest.ends_with("_t");
    let is_operation = !rest.starts_with('_') && rest.split('_').skip(1).any(is_element)
        || is_among("cntb cnth cntw cntd ld1 st1 addv ptest_any ptest_first", rest)
        || matches!(
            rest.split_once('_'),
            Some(("add" | "sub" | "mul" | "mla" | "mad" | "div", "x" | "z" | "m"))
        );
    is_type || (is_operation && next == "(")
}

/// A string is code where it names a header, a target's features or an intrinsic, or is assembly.
fn of_text(code: &Code<'_>, index: usize) -> Option<Platform> {
    let text = code.text(index);
    let name = text.trim_matches(['<', '>', '"']);
    if matches!(code.back(index, 1), "include" | "import")
        || code.back(index, 2) == "@cInclude"
        || name == "simd/archsimd"
    {
        return match name.strip_suffix(".h") {
            Some("arm_sve") => Some(Platform::Sve),
            Some(header) if is_among(X86_HEADERS, header) && (header != "cpuid" || text.starts_with('<')) => {
                Some(Platform::X86)
            }
            _ => (name == "simd/archsimd").then_some(Platform::X86),
        };
    }
    if code.back(index, 1) == "@" || code.back(index, 2) == "link_name" {
        return name.starts_with("llvm.").then(|| Platform::of_name(name)).flatten();
    }
    let open = code.parent(index).filter(|open| code.text(*open) == "(")?;
    let is_qualifier = |text: &str| matches!(text.trim_matches('_'), "volatile" | "goto" | "inline" | "!");
    let callee = (1..4).map(|distance| code.back(open, distance)).find(|text| !is_qualifier(text))?;
    match callee.trim_matches('_') {
        "asm" | "global_asm" | "naked_asm" => parts(text).find_map(|part| {
            let part = part.to_ascii_lowercase();
            let is_vector = matches!(
                part.trim_end_matches(|letter: char| letter.is_ascii_digit()),
                "xmm" | "ymm" | "zmm"
            );
            let is_scalable = part.strip_prefix('z').is_some_and(|number| number.parse::<u8>().is_ok());
            if is_vector || is_among(X86_ASSEMBLY, &part) {
                Some(Platform::X86)
            } else {
                (is_scalable || is_among(SVE_ASSEMBLY, &part)).then_some(Platform::Sve)
            }
        }),
        "target" if !code.language.is_like_c() => None,
        "target" | "target_feature" | "builtin_cpu_supports" if !name.contains("nosve") => {
            Platform::of_name(name).filter(|platform| matches!(platform, Platform::X86 | Platform::Sve))
        }
        _ => None,
    }
}
