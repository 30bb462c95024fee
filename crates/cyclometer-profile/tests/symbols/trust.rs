//! Which file is taken for the recorded one.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use cyclometer_profile::engine::module::{BuildId, Evidence, Module, ModuleKind::Elf};
use cyclometer_profile::engine::symbols::{Search, build_id, host_name, open_regular};

use crate::elf::build;
use crate::fixture::{ALL, NOT_INLINED, Workshop, assert_names};

#[test]
fn a_rebuilt_binary_is_refused_by_name_and_a_kept_copy_serves() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, code) = build(&shop, "-g");
    shop.rename("shop", "kept");
    build(&shop, "-g -DEDITION=5");
    assert_names(&module, Search::default(), &code, "", "shop: refused: rebuilt");

    let id = module.build_id.as_ref().unwrap().to_string();
    let sysroot = Search { sysroot: Some(shop.path("root").into()), ..Search::default() };
    for (place, search) in [
        ("given/shop".into(), shop.search("given")),
        (format!("given/.build-id/{}/{}/elf", &id[..2], &id[2..]), shop.search("given")),
        (format!("root{}", module.path), sysroot),
    ] {
        shop.rename("kept", &place);
        assert_names(&module, search, &code, ALL, "");
        shop.rename(&place, "kept");
    }
}

#[test]
fn the_build_id_is_the_one_that_readelf_prints() {
    let Some(shop) = Workshop::with(&["llvm-readelf"]) else { return };
    let (module, _) = build(&shop, "");
    assert!(shop.run("llvm-readelf -n shop").contains(&format!("Build ID: {}\n", module.build_id.unwrap())));
    assert_eq!(build_id(shop.path("shop.c").as_ref()), None);
}

#[test]
fn without_a_build_id_the_evidence_decides_and_is_never_silent() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, code) = build(&shop, "-g");
    let inode = std::fs::metadata(&module.path).unwrap().ino();
    let (here, elsewhere) = (host_name(), Some("another machine".to_owned()));
    let (later, earlier) =
        (SystemTime::now() + Duration::from_secs(60), SystemTime::now() - Duration::from_secs(3600));
    for (host, inode, recorded_at, functions, problem) in [
        (&here, Some(inode), later, ALL, "unverified"),
        (&here, None, later, ALL, "unverified"),
        (&None, Some(inode), later, ALL, "unverified"),
        (&here, Some(inode), earlier, "", "rebuilt"),
        (&here, Some(inode + 1), later, "", "rebuilt"),
        (&elsewhere, Some(inode), later, "", "nothing ties it"),
        (&None, None, later, "", "nothing ties it"),
    ] {
        let evidence = Evidence { host: host.clone(), inode, ..Evidence::default() };
        let module = Module { build_id: None, evidence, ..module.clone() };
        let search = Search { recorded_at: Some(recorded_at), ..Search::default() };
        assert_names(&module, search.clone(), &code, functions, problem);
        assert_names(&module, Search { sysroot: Some("/".into()), ..search }, &code, ALL, "unverified");
    }
}

#[test]
fn only_regular_files_are_opened() {
    let Some(shop) = Workshop::with(&["mkfifo"]) else { return };
    let (module, code) = build(&shop, "-g");
    shop.run("mkfifo fifo");
    shop.write("directory/empty", "");
    for (name, problem) in [
        ("fifo", "not a regular file"),
        ("directory", "not a regular file"),
        ("directory/empty", "it is empty"),
        ("absent", "not on this machine"),
        ("shop.c", "holds no code"),
    ] {
        assert_names(
            &Module { path: shop.path(name), ..module.clone() },
            Search::default(),
            &code,
            "",
            problem,
        );
        assert_eq!(open_regular(shop.path(name).as_ref()).is_ok(), name == "shop.c");
    }
    for id in [&[][..], &[1]] {
        let module = Module { build_id: Some(BuildId::Elf(id.into())), kind: Elf, ..module.clone() };
        assert_names(&module, Search::default(), &code, "", "rebuilt");
    }
}

#[test]
fn an_unverified_file_still_says_what_it_lacks() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let (module, code) = build(&shop, "-DNO_ID");
    for problem in ["unverified", "no debug data", "build with -g"] {
        assert_names(&module, shop.search("."), &code, NOT_INLINED, problem);
    }
}
