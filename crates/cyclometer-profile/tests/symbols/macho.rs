//! Mach-O, dSYM bundles, debug maps and the shared cache.

use std::fs::File;
use std::time::{Duration, SystemTime};

use cyclometer_profile::engine::module::{Module, ModuleKind::MachO};
use cyclometer_profile::engine::symbols::Search;

use crate::fixture::{ALL, Code, NOT_INLINED, Workshop, assert_agrees, assert_names};

fn link(shop: &Workshop, architecture: &str, input: &str) -> (Module, Code) {
    shop.run(&format!(
        "ld.lld -flavor darwin -arch {architecture} -platform_version macos 11 11 {input} -o shop"
    ));
    (shop.module("shop", MachO), shop.text("shop"))
}

pub(crate) fn build(shop: &Workshop, architecture: &str, flags: &str) -> (Module, Code) {
    shop.run(&format!("clang --target={architecture}-apple-macos11 -O1 {flags} -c shop.c"));
    link(shop, architecture, "-e _total shop.o")
}

const DEBUG: &str = "-g -DEDITION=3";

#[test]
fn a_dsym_and_the_object_files_both_agree_with_llvm() {
    let Some(shop) = Workshop::with(&["dsymutil"]) else { return };
    for architecture in ["arm64", "x86_64"] {
        let (module, code) = build(&shop, architecture, DEBUG);
        shop.run("dsymutil shop");
        let expected = shop.llvm("shop", &code);
        shop.rename("shop.dSYM", &format!("{architecture}/other.dSYM"));
        assert_agrees(&module, Search::default(), &code, &expected);
        shop.rename("shop.o", "gone");
        assert_names(&module, Search::default(), &code, NOT_INLINED, "run dsymutil once");
        assert_agrees(&module, shop.search(architecture), &code, &expected);
        shop.rename("shop", "gone");
        assert_agrees(&module, shop.search(architecture), &code, &expected);
    }
}

#[test]
fn an_object_file_is_read_from_its_archive_unless_that_changed() {
    let Some(shop) = Workshop::with(&["llvm-ar"]) else { return };
    build(&shop, "arm64", DEBUG);
    shop.run("llvm-ar rc --format=darwin libshop.rlib shop.o");
    shop.rename("shop.o", "gone");
    let (module, code) = link(&shop, "arm64", "-e _total libshop.rlib");
    assert_names(&module, Search::default(), &code, ALL, "");
    let later = SystemTime::now() + Duration::from_secs(60);
    File::open(shop.path("libshop.rlib")).unwrap().set_modified(later).unwrap();
    assert_names(&module, Search::default(), &code, NOT_INLINED, "gone or changed");
}

#[test]
fn an_empty_dsym_is_explained() {
    let Some(shop) = Workshop::with(&["dsymutil"]) else { return };
    let (module, code) = build(&shop, "arm64", DEBUG);
    shop.rename("shop.o", "gone");
    shop.run("dsymutil shop");
    assert_names(&module, Search::default(), &code, NOT_INLINED, "the dSYM is empty");
}

#[test]
fn a_stale_dsym_and_a_rebuilt_image_are_refused() {
    let Some(shop) = Workshop::with(&["dsymutil"]) else { return };
    build(&shop, "arm64", "-g -DEDITION=5");
    shop.run("dsymutil shop");
    let (module, code) = build(&shop, "arm64", "-DEDITION=3");
    assert_names(&module, Search::default(), &code, NOT_INLINED, "shop.dSYM is of another build");
    build(&shop, "arm64", "-DEDITION=7");
    assert_names(&module, Search::default(), &code, "", "shop: refused: rebuilt");
}

#[test]
fn the_uuid_chooses_the_slice_of_a_fat_file() {
    let Some(shop) = Workshop::with(&["llvm-config"]) else { return };
    let slices = [("arm64", "-Dhidden=arm"), ("x86_64", "-Dhidden=intel")].map(|(architecture, flags)| {
        let built = build(&shop, architecture, &format!("-DEDITION=3 {flags}"));
        shop.rename("shop", architecture);
        built
    });
    shop.run(&format!(
        "{}/llvm-lipo -create arm64 x86_64 -output shop",
        shop.run("llvm-config --bindir").trim()
    ));
    assert_names(&slices[0].0, Search::default(), &slices[0].1, "arm total", "no debug data");
    assert_names(&slices[1].0, Search::default(), &slices[1].1, "intel total", "no debug data");
    assert_eq!(shop.module("shop", MachO).build_id, slices[1].0.build_id);
}

#[test]
fn authentication_bits_are_ignored() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, code) = build(&shop, "arm64", DEBUG);
    let signature = 0x3a5c << 48;
    let signed = Code { linked: code.linked.start + signature..code.linked.end + signature, ..code };
    assert_names(&module, Search::default(), &signed, ALL, "");
}

#[test]
fn a_stripped_function_is_not_taken_for_its_neighbour() {
    let Some(shop) = Workshop::with(&["llvm-objcopy", "llvm-nm"]) else { return };
    let (module, code) = build(&shop, "arm64", "-DEDITION=3");
    let listing = shop.run("llvm-nm shop");
    let hidden = listing.lines().find_map(|line| line.strip_suffix(" t _hidden")).unwrap();
    let hidden = Code { linked: u64::from_str_radix(hidden, 16).unwrap()..code.linked.end, ..code };
    shop.run("llvm-objcopy --discard-all shop");
    assert_names(&module, Search::default(), &code, "total", "stripped");
    assert_names(&module, Search::default(), &hidden, "", "stripped");
}

/// A synthetic cache: a real image, whose header is moved aside to make room for the cache's.
#[test]
fn a_system_library_is_found_in_the_shared_cache() {
    const PATH: &str = "/usr/lib/system/libshop.dylib";
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, code) = build(&shop, "arm64", "-DEDITION=3");
    let image = shop.read("shop");
    let mut cache = image.clone();
    cache.resize(image.len().next_multiple_of(0x4000), 0);
    let moved = cache.len() as u64;
    cache.extend(&image);
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    // The offsets and counts of mappings and of images; three mappings, the header's first; one image.
    let header = [&b"dyld_v1  arm64e\0"[..], &words(&[3 << 32 | 0x40, 1 << 32 | 0xa0, 0, 0, 0, 0])].concat();
    let mappings = words(&[code.origin, 0x1000, moved, 5, code.origin + 0x1000, 1 << 20, 0x1000, 5]);
    let page_zero = words(&[0, 1, 0, 0]);
    let header =
        [header, mappings, page_zero, words(&[code.origin, 0, 0, 0xc0]), format!("{PATH}\0").into()].concat();
    cache[..header.len()].copy_from_slice(&header);
    shop.write("root/System/Library/dyld/dyld_shared_cache_arm64e", cache);

    let search = Search { sysroot: Some(shop.path("root").into()), ..Search::default() };
    assert_names(&Module { path: PATH.into(), ..module }, search.clone(), &code, NOT_INLINED, "");
    let (other, _) = build(&shop, "arm64", "-DEDITION=5");
    assert_names(&Module { path: PATH.into(), ..other }, search, &code, "", "not on this machine");
}

#[test]
fn a_late_copy_of_the_image_does_not_vouch_for_rebuilt_object_files() {
    let Some(shop) = Workshop::with(&[]) else { return };
    build(&shop, "arm64", DEBUG);
    shop.run("env ZERO_AR_DATE=1 ld.lld -flavor darwin -arch arm64 -platform_version macos 11 11 -e _total shop.o -o shop");
    let (module, code) = (shop.module("shop", MachO), shop.text("shop"));
    let now = SystemTime::now();
    let in_minutes = |minutes: u64| now + Duration::from_secs(60 * minutes);
    let search = Search { recorded_at: Some(in_minutes(1)), ..Search::default() };
    File::open(shop.path("shop")).unwrap().set_modified(in_minutes(3)).unwrap();
    assert_names(&module, search.clone(), &code, ALL, "");
    File::open(shop.path("shop.o")).unwrap().set_modified(in_minutes(2)).unwrap();
    assert_names(&module, search, &code, NOT_INLINED, "gone or changed");
}

#[test]
fn an_empty_dsym_does_not_hide_a_full_one() {
    let Some(shop) = Workshop::with(&["dsymutil"]) else { return };
    let (module, code) = build(&shop, "arm64", DEBUG);
    shop.run("dsymutil shop");
    shop.rename("shop.dSYM", "kept/full.dSYM");
    shop.rename("shop.o", "gone");
    shop.run("dsymutil shop");
    assert_names(&module, shop.search("kept/full.dSYM"), &code, ALL, "");
}
