//! Tells a language's standard library from the user's code.

use crate::module::Symbol;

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

/// The file decides where there is one: a user's `impl Trait for Vec<T>` has a name that starts like the
/// library's.
pub(super) fn is_standard(symbol: &Symbol) -> bool {
    let Some(file) = &symbol.file else {
        let name = symbol.function.trim_start_matches('<');
        return NAMESPACES.iter().any(|namespace| name.starts_with(namespace));
    };
    let file = file.replace('\\', "/");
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
    }
}
