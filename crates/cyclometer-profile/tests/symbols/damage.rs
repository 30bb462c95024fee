//! Damaged binaries and debug data.

use std::collections::BTreeSet;

use cyclometer_profile::engine::module::{Module, ModuleKind};
use cyclometer_profile::engine::symbols::Search;
use cyclometer_testkit::{Random, mutations};
use object::{Object, ObjectSection};

use crate::fixture::{ALL, Code, NOT_INLINED, Workshop, assert_names, names};
use crate::{elf, macho, pe};

/// Copies that are cut short or have a few bytes changed, the same on every run.
pub(crate) fn damaged_copies(intact: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    mutations("binaries", intact, 200).enumerate().map(|(round, mut copy)| {
        if round % 16 == 0 {
            copy.truncate(Random(round as u64).below(intact.len()));
        }
        copy
    })
}

fn survives(shop: &Workshop, name: &str, (module, code): (Module, Code)) {
    assert_names(&module, Search::default(), &code, ALL, "");
    let intact = shop.read(name);
    let problems: BTreeSet<_> = damaged_copies(&intact)
        .map(|copy| {
            shop.write(name, copy);
            names(&module, Search::default(), &code).1
        })
        .collect();
    assert!(problems.iter().any(|problem| problem.contains("damaged")), "{problems:?}");
    shop.write(name, intact);
}

#[test]
fn damaged_elf_never_panics() {
    let Some(shop) = Workshop::with(&[]) else { return };
    survives(&shop, "shop", elf::build(&shop, "-g -gdwarf-aranges"));
}

#[test]
fn damaged_mach_o_never_panics() {
    let Some(shop) = Workshop::with(&[]) else { return };
    for name in ["shop", "shop.o"] {
        let built = macho::build(&shop, "arm64", "-g -DEDITION=3");
        // Without the object's time in the image, a rewritten object counts if it is older.
        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
        shop.run("env ZERO_AR_DATE=1 ld.lld -flavor darwin -arch arm64 -platform_version macos 11 11 -e _total shop.o -o shop");
        std::fs::File::open(shop.path("shop")).unwrap().set_modified(later).unwrap();
        survives(&shop, name, (shop.module("shop", built.0.kind), built.1));
    }
}

#[test]
fn damaged_pe_and_pdb_never_panic() {
    let Some(shop) = Workshop::with(&["lld-link"]) else { return };
    let built = pe::build(&shop, "x86_64", 3);
    survives(&shop, "shop.pdb", built.clone());
    shop.rename("shop.pdb", "gone");
    let problems: BTreeSet<_> = damaged_copies(&shop.read("shop.dll"))
        .map(|copy| {
            shop.write("shop.dll", copy);
            names(&built.0, Search::default(), &built.1).1
        })
        .collect();
    assert!(problems.iter().any(|problem| problem.contains("damaged")), "{problems:?}");
}

#[test]
fn inlining_too_deep_for_the_stack_costs_only_the_debug_data() {
    let Some(shop) = Workshop::with(&[]) else { return };
    for (depth, functions, is_damaged) in [(500, "inner total", false), (100_000, "total", true)] {
        shop.write("deep.s", include_str!("programs/deep.s").replace("DEPTH", &depth.to_string()));
        shop.run("clang --target=x86_64-linux-gnu -c deep.s");
        shop.run("ld.lld --threads=1 -shared --build-id deep.o -o deep");
        let (found, problems) =
            names(&shop.module("deep", ModuleKind::Elf), Search::default(), &shop.text("deep"));
        assert_eq!((&*found, problems.contains("damaged")), (functions, is_damaged), "{problems}");
    }
}

#[test]
fn a_compressed_section_is_not_allocated_by_its_claim() {
    let Some(shop) = Workshop::with(&["llvm-objcopy"]) else { return };
    let (module, code) = elf::build(&shop, "-gdwarf-4");
    shop.run("llvm-objcopy --compress-debug-sections=zlib shop");
    let mut bytes = shop.read("shop");
    let file = object::File::parse(&*bytes).unwrap();
    let claim = file.section_by_name(".debug_info").unwrap().file_range().unwrap().0 as usize + 8;
    bytes[claim..claim + 8].copy_from_slice(&(1_u64 << 60).to_le_bytes());
    shop.write("shop", bytes);
    assert_names(&module, Search::default(), &code, NOT_INLINED, "damaged");
}

#[cfg(target_os = "linux")]
#[test]
fn the_limits_on_debug_data_hold_under_the_memory_cap() {
    if Workshop::with(&["llvm-objcopy"]).is_some() {
        ["inlining_too_deep", "a_compressed_section_is_not"]
            .into_iter()
            .for_each(cyclometer_testkit::aftermath::pass_under_memory_cap);
    }
}
