//! ELF and DWARF.

use cyclometer_profile::engine::module::{AddressRole, Module, ModuleKind::Elf, RelativeAddress};
use cyclometer_profile::engine::symbols::{Search, Symbolizer};

use crate::fixture::{ALL, Code, NOT_INLINED, Workshop, assert_agrees, assert_names, names, ours};

pub(crate) fn build(shop: &Workshop, flags: &str) -> (Module, Code) {
    let edition = if flags.contains("EDITION") { "" } else { "-DEDITION=3" };
    shop.run(&format!("clang -O1 -fPIC {edition} {flags} -c shop.c"));
    let id = if flags.contains("NO_ID") { "none" } else { "sha1" };
    // Some tests run under a memory cap, which a thread for each of many CPUs would exceed.
    shop.run(&format!(
        "ld.lld --threads=1 -shared --discard-locals --build-id={id} --image-base=0x400000 shop.o -o shop"
    ));
    (shop.module("shop", Elf), shop.text("shop"))
}

fn check(shop: &Workshop, flags: &str) {
    let (module, code) = build(shop, flags);
    assert_ne!(code.origin, 0, "offsets must differ from addresses");
    assert_agrees(&module, Search::default(), &code, &shop.llvm("shop", &code));
}

#[test]
fn c_agrees_with_llvm_on_each_architecture_and_dwarf_version() {
    let Some(shop) = Workshop::with(&[]) else { return };
    for flags in [
        "-gdwarf-4",
        "-gdwarf-5 -gdwarf-aranges",
        "-g -flto",
        "-g -x c++ -ffunction-sections",
        "-g --target=aarch64-linux-gnu",
        "-g --target=riscv64-linux-gnu -mno-relax",
        "-g --target=i686-linux-gnu",
        "-g --target=powerpc64-linux-gnu -mabi=elfv2",
    ] {
        check(&shop, flags);
    }
}

#[test]
fn a_function_inlined_from_another_unit_is_named() {
    let Some(shop) = Workshop::with(&[]) else { return };
    shop.write("till.c", "int total(int); int checkout(int count) { return total(count) + 1; }");
    shop.run("clang -O2 -g -flto -fPIC -fvisibility=protected -DEDITION=3 -c shop.c till.c");
    shop.run("ld.lld -shared --build-id shop.o till.o -o shop");
    let code = shop.function("shop", "checkout");
    let expected = shop.llvm("shop", &code);
    assert!(expected.iter().any(|frames| frames.len() == 4));
    assert_agrees(&shop.module("shop", Elf), Search::default(), &code, &expected);
}

#[test]
fn rust_agrees_with_llvm_in_both_manglings() {
    let Some(shop) = Workshop::with(&["rustc"]) else { return };
    for flags in ["", "-Csymbol-mangling-version=v0", "-Csplit-debuginfo=packed"] {
        shop.run(&format!("rustc -O -g {flags} shop.rs"));
        let (module, code) = (shop.module("shop", Elf), shop.function("shop", "4shop5total"));
        assert_agrees(&module, Search::default(), &code, &shop.llvm("shop", &code));
        // Parts of the standard library have no debug data, which no setting of the user's would change.
        let (_, problem) =
            names(&module, Search::default(), &shop.function("shop", "14rustc_demangle12try_demangle"));
        assert_eq!(problem, "");
        let (functions, _) = names(&module, Search::default(), &code);
        assert!(
            functions.ends_with("shop::tax shop::total") || functions.contains(" shop::tax shop::total "),
            "{functions}"
        );
    }
}

#[test]
fn rust_without_debug_data_gets_the_cargo_line() {
    let Some(shop) = Workshop::with(&["rustc"]) else { return };
    // The second keeps the standard library's debug data.
    for flags in ["-Cstrip=debuginfo", ""] {
        shop.run(&format!("rustc -O {flags} shop.rs"));
        let code = shop.function("shop", "4shop5total");
        assert_names(&shop.module("shop", Elf), Search::default(), &code, "shop::total", "`debug = true`");
    }
}

#[test]
fn a_stripped_library_names_its_exports_and_guesses_nothing_else() {
    let Some(shop) = Workshop::with(&["llvm-objcopy"]) else { return };
    let (module, code) = build(&shop, "");
    assert_names(&module, Search::default(), &code, NOT_INLINED, "shop: no debug data");
    let (total, hidden) = (shop.function("shop", "total"), shop.function("shop", "hidden"));
    assert!(hidden.linked.start >= total.linked.end, "the nearest symbol would be `total`");
    shop.run("llvm-objcopy --strip-all shop");
    assert_names(&module, Search::default(), &total, "total", "shop: stripped");
    assert_names(&module, Search::default(), &hidden, "", "shop: stripped");
}

#[test]
fn a_return_address_belongs_to_the_call_before_it() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, _) = build(&shop, "-g");
    let total = shop.function("shop", "total").relative();
    let mut symbolizer = Symbolizer::new(Search::default());
    let mut is_total = |address, role| {
        let frames = symbolizer.lookup(&module, RelativeAddress(address), role);
        symbolizer.release(&module);
        frames.last().is_some_and(|symbol| symbol.function == "total")
    };
    assert!(is_total(total.end, AddressRole::Return) && !is_total(total.end, AddressRole::Executing));
    assert!(!is_total(total.start, AddressRole::Return) && is_total(total.start, AddressRole::Executing));
    assert!(!is_total(0, AddressRole::Return) && !is_total(u64::MAX, AddressRole::Executing));
}

#[test]
fn compressed_sections_are_read() {
    let Some(shop) = Workshop::with(&["objcopy"]) else { return };
    for format in ["zlib", "zlib-gnu", "zstd"] {
        let (module, code) = build(&shop, "-gdwarf-4");
        let (expected, size) = (shop.llvm("shop", &code), shop.read("shop").len());
        shop.run(&format!("objcopy --compress-debug-sections={format} shop"));
        assert!(shop.read("shop").len() < size);
        assert_agrees(&module, Search::default(), &code, &expected);
    }
}

#[test]
fn a_separate_debug_file_is_found_by_each_route() {
    let Some(shop) = Workshop::with(&["llvm-objcopy"]) else { return };
    let (module, code) = build(&shop, "-g");
    let expected = shop.llvm("shop", &code);
    shop.run("llvm-objcopy --only-keep-debug shop apart");
    shop.run("llvm-objcopy --strip-all --add-gnu-debuglink=apart shop");
    let id = module.build_id.as_ref().unwrap().to_string();
    let entry = format!(".build-id/{}/{}", &id[..2], &id[2..]);
    let sysroot = Search { sysroot: Some(shop.path("root").into()), ..Search::default() };
    for (place, search) in [
        ("apart".into(), Search::default()),
        (".debug/apart".into(), Search::default()),
        ("given/apart".into(), shop.search("given")),
        (format!("given/{entry}.debug"), shop.search("given")),
        (format!("given/{entry}/debug"), shop.search("given")),
        (format!("root/usr/lib/debug/{entry}.debug"), sysroot.clone()),
        (format!("root/usr/lib/debug{}", shop.path("apart")), sysroot),
    ] {
        shop.rename("apart", &place);
        assert_agrees(&module, search, &code, &expected);
        shop.rename(&place, "apart");
    }
}

#[test]
fn a_debug_link_is_checked_by_its_crc() {
    let Some(shop) = Workshop::with(&["llvm-objcopy"]) else { return };
    build(&shop, "-g -DNO_ID -Dtax=duty");
    shop.run("llvm-objcopy --only-keep-debug shop older");
    let (module, code) = build(&shop, "-g -DNO_ID");
    shop.run("llvm-objcopy --only-keep-debug shop apart");
    shop.run("llvm-objcopy --strip-debug --add-gnu-debuglink=apart shop");
    assert_names(&module, shop.search("."), &code, ALL, "unverified");
    shop.rename("older", "apart");
    assert_names(&module, shop.search("."), &code, NOT_INLINED, "unverified");
}

#[test]
fn a_debug_file_of_another_build_is_named_and_not_used() {
    let Some(shop) = Workshop::with(&["llvm-objcopy"]) else { return };
    build(&shop, "-g -DEDITION=5");
    shop.run("llvm-objcopy --only-keep-debug shop apart");
    let (module, code) = build(&shop, "-g");
    shop.run("llvm-objcopy --strip-debug --add-gnu-debuglink=apart shop");
    assert_names(&module, Search::default(), &code, NOT_INLINED, "apart is of another build");
}

#[test]
fn split_dwarf_is_read_loose_and_packaged() {
    let Some(shop) = Workshop::with(&["llvm-dwp"]) else { return };
    for version in [4, 5] {
        let (module, code) = build(&shop, &format!("-gdwarf-{version} -gsplit-dwarf"));
        let expected = shop.llvm("shop", &code);
        assert_agrees(&module, Search::default(), &code, &expected);
        shop.run("llvm-dwp shop.dwo -o package");
        // The same name, and other functions.
        shop.run(&format!("clang -O1 -gdwarf-{version} -gsplit-dwarf -DEDITION=3 -Dtax=duty -c shop.c"));
        assert_names(&module, Search::default(), &code, NOT_INLINED, "split debug data is missing");
        shop.rename("package", "shop.dwp");
        assert_agrees(&module, Search::default(), &code, &expected);
        shop.rename("shop.dwp", "package");
    }
}

#[test]
fn what_dwz_shares_is_read_from_its_file() {
    let Some(shop) = Workshop::with(&["dwz", "gcc"]) else { return };
    shop.run("gcc -O1 -g -shared -nostdlib -fPIC -Wl,--build-id -DEDITION=3 shop.c -o shop");
    let (module, code) = (shop.module("shop", Elf), shop.text("shop"));
    let expected = shop.llvm("shop", &code);
    shop.write("twin", shop.read("shop"));
    shop.run("dwz -m shared -M shared shop twin");
    assert_agrees(&module, Search::default(), &code, &expected);
    shop.rename("shared", "given/shared");
    assert_names(&module, Search::default(), &code, NOT_INLINED, "(dwz)");
    assert_agrees(&module, shop.search("given"), &code, &expected);
}

#[test]
fn stubs_are_named_after_their_targets() {
    let Some(shop) = Workshop::with(&["ld.bfd"]) else { return };
    shop.write("calls.c", "int first(void), second(void); int both(void) { return first() + second(); }");
    for (flags, linker, section) in [
        ("", "ld.lld", ".plt"),
        ("", "ld.bfd", ".plt"),
        ("-fcf-protection", "ld.lld", ".plt.sec"),
        ("-fcf-protection", "ld.bfd -z ibtplt", ".plt.sec"),
        ("--target=aarch64-linux-gnu", "ld.lld", ".plt"),
        ("--target=aarch64-linux-gnu -mbranch-protection=standard", "ld.lld -z pac-plt", ".plt"),
        ("--target=riscv64-linux-gnu -mno-relax", "ld.lld", ".plt"),
    ] {
        shop.run(&format!("clang -O1 -g -fPIC {flags} -c calls.c"));
        shop.run(&format!("{linker} -shared --build-id calls.o -o calls"));
        let (frames, _) =
            ours(&shop.module("calls", Elf), Search::default(), &shop.section("calls", section));
        let mut stubs: Vec<_> =
            frames.iter().map(|frames| &*frames[0].function).filter(|&name| name != "[plt]").collect();
        stubs.dedup();
        // The stubs are in the order of their relocations.
        let relocations = shop.run("llvm-readelf -r calls");
        let targets = relocations.lines().filter(|line| line.contains("JUMP_SLOT"));
        let targets: Vec<_> =
            targets.map(|line| format!("{}@plt", line.split_whitespace().nth(4).unwrap())).collect();
        assert_eq!(targets.len(), 2);
        assert_eq!(stubs, targets, "{flags} {linker}");
    }
}

/// Linkers leave its debug data at address 0, where it overlaps real code, and addr2line does not skip it.
#[test]
fn discarded_code_lends_its_name_and_lines_to_nothing() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let unused = |name| format!("void {name}(void) {{\n{}}}\n", "till = 1;\n".repeat(1000));
    let used = "int kept(void) { return till; }";
    shop.write("waste.c", format!("volatile int till;\n{}{}{used}", unused("_Z1av"), unused("_Z1bv")));
    for flags in ["-gdwarf-5", "-gdwarf-4 -gdwarf-aranges"] {
        shop.run(&format!("clang -O1 -fPIE -ffunction-sections {flags} -c waste.c"));
        shop.run("ld.lld -pie --gc-sections --build-id -e kept waste.o -o waste");
        let (module, code) = (shop.module("waste", Elf), shop.function("waste", "kept"));
        assert_names(&module, Search::default(), &code, "kept", "");
        assert_eq!(ours(&module, Search::default(), &code).0[0][0].line, Some(2006), "{flags}");
    }
}
