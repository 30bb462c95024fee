//! PE, PDB and MinGW's DWARF.

use cyclometer_profile::engine::module::{Evidence, Module, ModuleKind::Pe, PeStamp, Symbol};
use cyclometer_profile::engine::symbols::Search;

use crate::fixture::{ALL, Code, Workshop, assert_agrees, assert_names, ours};

pub(crate) fn build(shop: &Workshop, architecture: &str, edition: u32) -> (Module, Code) {
    shop.run(&format!("clang --target={architecture}-pc-windows-msvc -O1 -g -gcodeview -DEDITION={edition} -c shop.c -o shop.obj"));
    shop.run(&format!("lld-link /dll /noentry /debug /timestamp:{edition} shop.obj /out:shop.dll"));
    (shop.module("shop.dll", Pe), shop.text("shop.dll"))
}

/// What `llvm-readobj` prints after `key`.
fn field(shop: &Workshop, key: &str) -> String {
    let listing = shop.run("llvm-readobj --file-headers shop.dll");
    listing.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap().into()
}

#[test]
fn a_pdb_agrees_with_llvm() {
    let Some(shop) = Workshop::with(&["lld-link"]) else { return };
    for architecture in ["x86_64", "aarch64"] {
        let (module, code) = build(&shop, architecture, 3);
        // LLVM 14 reads the lines of a PDB's inlined frames one row late, so those come from the same code's DWARF.
        shop.run(&format!("clang --target={architecture}-pc-windows-msvc -O1 -gdwarf -DEDITION=3 -c shop.c"));
        shop.run("lld-link /dll /noentry /debug:dwarf shop.o /out:twin.dll");
        assert_agrees(&module, Search::default(), &code, &shop.llvm("twin.dll", &code));
        let outline = |frames: &[Symbol]| {
            (frames.iter().map(|symbol| symbol.function.clone()).collect::<Vec<_>>(), frames.last().cloned())
        };
        let (found, _) = ours(&module, Search::default(), &code);
        let expected = shop.llvm("shop.dll", &code);
        assert!(expected.iter().any(|frames| frames.len() == 3));
        for (found, expected) in found.iter().zip(&expected).filter(|(_, expected)| !expected.is_empty()) {
            assert_eq!(outline(found), outline(expected));
        }
    }
}

#[test]
fn a_pdb_is_found_by_each_route() {
    let Some(shop) = Workshop::with(&["lld-link", "llvm-pdbutil"]) else { return };
    let (module, code) = build(&shop, "x86_64", 3);
    let summary = shop.run("llvm-pdbutil dump --summary shop.pdb");
    let guid = summary.lines().find_map(|line| line.trim().strip_prefix("GUID: ")).unwrap();
    let key = format!("{}1", guid.replace(['{', '-', '}'], ""));

    // By the CodeView record, then beside the image.
    shop.rename("shop.dll", "moved/shop.dll");
    let moved = Module { path: shop.path("moved/shop.dll"), ..module.clone() };
    assert_names(&moved, Search::default(), &code, ALL, "");
    shop.rename("shop.pdb", "moved/shop.pdb");
    assert_names(&moved, Search::default(), &code, ALL, "");

    let absent = Module { path: r"\Device\HarddiskVolume3\bin\shop.dll".into(), ..module };
    assert_names(&absent, Search::default(), &code, "", "shop.dll: not on this machine");
    for place in
        ["shop.pdb".into(), format!("shop.pdb/{key}/shop.pdb"), format!("sh/shop.pdb/{key}/shop.pdb")]
    {
        shop.rename("moved/shop.pdb", &format!("store/{place}"));
        assert_names(&absent, shop.search("store"), &code, ALL, "");
        shop.rename(&format!("store/{place}"), "moved/shop.pdb");
    }
    shop.rename("moved", "root/bin");
    assert_names(
        &absent,
        Search { sysroot: Some(shop.path("root").into()), ..Search::default() },
        &code,
        ALL,
        "",
    );
}

#[test]
fn without_its_pdb_an_image_names_its_exports_and_guesses_nothing_else() {
    let Some(shop) = Workshop::with(&["lld-link", "llvm-pdbutil"]) else { return };
    for architecture in ["x86_64", "aarch64"] {
        build(&shop, architecture, 5);
        shop.rename("shop.pdb", "older");
        let (module, code) = build(&shop, architecture, 3);
        let listing = shop.run("llvm-pdbutil dump --symbols shop.pdb");
        let size: usize =
            listing.split("code size = ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        shop.rename("shop.pdb", "gone");
        let (exported, problem) = ours(&module, Search::default(), &code);
        assert!(problem.contains("no PDB"), "{problem}");
        // `total` comes first.
        assert!(exported[..size].iter().all(|frames| frames[0].function == "total"));
        assert!(exported.len() > size && exported[size..].iter().all(Vec::is_empty));
        shop.rename("older", "shop.pdb");
        assert_names(&module, Search::default(), &code, "total", "shop.pdb is of another build");
    }
}

#[test]
fn a_load_event_identifies_an_image_by_time_and_size() {
    let Some(shop) = Workshop::with(&["lld-link", "llvm-readobj"]) else { return };
    let (module, code) = build(&shop, "x86_64", 3);
    let stamp = PeStamp { link_time: 3, image_size: field(&shop, "SizeOfImage: ").parse().unwrap() };
    let evidence = Evidence { pe_stamp: Some(stamp), ..Evidence::default() };
    let loaded = Module { build_id: None, evidence, ..module.clone() };
    assert_names(&loaded, Search::default(), &code, ALL, "");
    build(&shop, "x86_64", 5);
    for module in [loaded, module] {
        assert_names(&module, Search::default(), &code, "", "shop.dll: refused: rebuilt");
    }
}

#[test]
fn mingw_dwarf_agrees_with_llvm() {
    let Some(shop) = Workshop::with(&["lld-link"]) else { return };
    shop.run("clang --target=x86_64-w64-mingw32 -O1 -gdwarf -DEDITION=3 -c shop.c");
    shop.run("lld-link /lldmingw /dll /noentry /debug:dwarf shop.o /out:shop.dll");
    let code = shop.text("shop.dll");
    assert_agrees(&shop.module("shop.dll", Pe), Search::default(), &code, &shop.llvm("shop.dll", &code));
}

#[test]
fn a_pdb_of_public_symbols_says_that_its_names_are_the_nearest() {
    let Some(shop) = Workshop::with(&["lld-link"]) else { return };
    shop.run("clang --target=x86_64-pc-windows-msvc -O1 -DEDITION=3 -c shop.c -o shop.obj");
    shop.run("lld-link /dll /noentry /debug shop.obj /out:shop.dll");
    assert_names(&shop.module("shop.dll", Pe), Search::default(), &shop.text("shop.dll"), "total", "nearest");
}
