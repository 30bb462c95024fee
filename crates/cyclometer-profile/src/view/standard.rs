//! Tells a language's standard library from the user's code.

use crate::module::{Module, Symbol};

/// How rustc's own builds, and Debian's, record the library's files and those of the crates that it vendors.
const ROOTS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/cargo/registry/",
    "/usr/src/rustc-",
    "library/core/src/",
    "library/alloc/src/",
    "library/std/src/",
    "library/stdarch/",
];

/// The `rust-src` component; libstdc++ and libc++; glibc's inline wrappers; the compilers' intrinsics.
const DIRECTORIES: [&str; 6] = [
    "/lib/rustlib/src/rust/",
    "/include/c++/",
    "/usr/include/bits/",
    "-linux-gnu/bits/",
    "/lib/gcc/",
    "/lib/clang/",
];

const NAMESPACES: [&str; 4] = ["std::", "core::", "alloc::", "__gnu_cxx::"];

/// The crates under `library/` whose code can be in a user's program.
const RUST_CRATES: [&str; 9] = [
    "std",
    "core",
    "alloc",
    "test",
    "proc_macro",
    "__rustc",
    "std_detect",
    "panic_unwind",
    "compiler_builtins",
];

/// How the file names of the C, C++ and Rust runtimes start, in lower case.
const RUNTIMES: [&str; 16] = [
    "libc.so",
    "libc-2.",
    "libm.so",
    "libm-2.",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libstd-",
    "ld-linux",
    "ld-musl",
    "libsystem_",
    "ucrtbase",
    "vcruntime",
    "msvcrt",
    "msvcp",
];

/// Whether all of a module is standard library.
pub(super) fn is_runtime(module: &Module) -> bool {
    let name = module.name().to_ascii_lowercase();
    RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

/// The file decides where there is one: a user's `impl Trait for Vec<T>` has a name that starts like the
/// library's.
pub(super) fn is_standard(symbol: &Symbol) -> bool {
    let Some(file) = &symbol.file else { return is_standard_name(&symbol.function) };
    let file = file.replace('\\', "/");
    // A line table may give a user's function a line of the library, as for a macro that it expanded.
    if let Some((owner, _)) = symbol.function.split_once("::")
        && owner.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        && file.contains("library/")
        && file.ends_with(".rs")
        && !RUST_CRATES.contains(&owner)
    {
        return false;
    }
    is_standard_file(&file)
}

fn is_standard_name(function: &str) -> bool {
    let name = function.trim_start_matches('<');
    // By the orphan rule, only the library implements its traits for `u32` or `[T]`, unless they take a type.
    let owner = match name.split_once(" as ") {
        Some((own_type, rest)) if !own_type.contains("::") => {
            rest.split('>').next().filter(|name_of_trait| !name_of_trait.contains('<')).unwrap_or(name)
        }
        _ => name,
    };
    NAMESPACES.iter().any(|namespace| owner.starts_with(namespace))
}

/// Takes a path with `/` between its parts.
pub(crate) fn is_standard_file(file: &str) -> bool {
    ROOTS.iter().any(|root| file.starts_with(root))
        || DIRECTORIES.iter().any(|directory| file.contains(directory))
        || file.to_ascii_lowercase().contains("/vc/tools/msvc/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standard(function: &str, file: Option<&str>) -> bool {
        is_standard(&Symbol { function: function.into(), file: file.map(Into::into), line: None })
    }

    #[test]
    fn the_libraries_of_rust_and_cpp_are_known_by_their_files() {
        for file in [
            "/rustc/0123abcd/library/core/src/ptr/mod.rs",
            r"/rustc/0123abcd\library\alloc\src\vec\mod.rs",
            "/rust/deps/hashbrown-0.15.2/src/raw/mod.rs",
            "/home/a/.rustup/toolchains/stable/lib/rustlib/src/rust/library/core/src/cmp.rs",
            "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_vector.h",
            "/Library/Developer/SDKs/MacOSX.sdk/usr/include/c++/v1/vector",
            r"C:\Program Files\Microsoft Visual Studio\2022\VC\Tools\MSVC\14.38\include\vector",
        ] {
            assert!(standard("f", Some(file)), "{file}");
        }
    }

    #[test]
    fn users_code_and_their_dependencies_are_not() {
        for file in [
            "/home/a/rustc/src/main.rs",
            "/home/a/my-library/core/src/lib.rs",
            "/usr/local/cargo/registry/src/index/hashbrown-0.15.2/src/map.rs",
            "src/std/mod.rs",
        ] {
            assert!(!standard("<alloc::vec::Vec<T> as app::Shape>::area", Some(file)), "{file}");
        }
        assert!(standard("<core::ops::Range<T> as core::iter::Iterator>::next", None));
        assert!(!standard("corelib::parse", None));
        assert!(!standard("app::parse", Some("/rustc/0123/library/alloc/src/macros.rs")));
        assert!(standard("fold<core::ops::Range>", Some("/rustc/0123/library/core/src/iter.rs")));
    }

    #[test]
    fn a_trait_of_the_library_on_a_primitive_type_is_the_librarys() {
        assert!(standard("<u32 as core::slice::cmp::SliceContains>::slice_contains", None));
        assert!(!standard("<u32 as core::ops::arith::Mul<shop::Price>>::mul", None));
        assert!(!standard("<shop::Price as core::fmt::Display>::fmt", None));
        assert!(!standard("<u32 as shop::Priced>::price", None));
    }
}
