//! Real output from the corpus, and synthetic text for what it lacks.

use cyclometer_testkit::corpus;

use super::*;

const SYNTHETIC_VMMAP: &str = include_str!("vmmap.synthetic.txt");

fn real(name: &str) -> Option<String> {
    Some(std::fs::read_to_string(corpus(&format!("xctrace/{name}"))?).unwrap())
}

fn blocks(name: &str, count: u64, bytes: u64) -> Blocks {
    Blocks { name: name.to_owned(), count, bytes }
}

#[test]
fn real_features_are_told_from_absent_and_unlisted_ones() {
    let Some(m4) = real("sysctl/darwin-sequoia-m4.txt") else { return };
    let listed = features(&m4);
    assert_eq!(listed.len(), m4.matches("FEAT_").count());
    assert!(listed.contains(&("FEAT_SME2", true)) && listed.contains(&("FEAT_SSBS", false)));
    assert!(features(&real("sysctl/darwin-monterey-m1.txt").unwrap()).contains(&("FEAT_BF16", false)));
    for (name, is_arm) in [("bigsur-m1", true), ("mojave-ivybridge", false)] {
        let sysctls = real(&format!("sysctl/darwin-{name}.txt")).unwrap();
        assert_eq!((features(&sysctls).len(), is_set(&sysctls, "hw.optional.arm64")), (0, is_arm));
    }
}

#[test]
fn a_real_heap() {
    let Some(report) = real("heap/heap.excerpt.txt") else { return };
    let heap = Heap::parse(&report).unwrap();
    assert_eq!((heap.count, heap.bytes, heap.classes.len()), (202_503, 47_995_927, 5));
    assert_eq!(
        heap.classes[..2],
        [blocks("non-object", 73126, 25_846_913), blocks("Closure context", 5540, 892_512)]
    );
    assert_eq!(heap.classes[4], blocks("Class.data (class_rw_t)", 5800, 185_600));
    assert_eq!(Heap::parse(&report.replace('\n', "\r\n")), Some(heap));
}

#[test]
fn real_leaks_count_each_cycle_once() {
    let Some(clean) = real("leaks/no-leaks.macos15.txt") else { return };
    assert_eq!(Leaks::parse(&clean), Some(Leaks { count: 0, bytes: 0, roots: Vec::new() }));
    for (name, total, root) in
        [("leaks", (60436, 8_277_184), (543, 58266)), ("fix", (55576, 7_584_656), (268, 27034))]
    {
        let report = real(&format!("leaks/example-{name}.head.leaks.txt")).unwrap();
        let leaks = Leaks::parse(&report).unwrap();
        let class = "cycle through Swift._DictionaryStorage<SwiftUI.AnyHashable2, SwiftUI.WeakBox<SwiftUI.AnyLocationBase>>";
        assert_eq!(((leaks.count, leaks.bytes), leaks.roots), (total, vec![blocks(class, root.0, root.1)]));
        assert_eq!(Refusal::of(&report), None);
    }
}

#[test]
fn synthetic_leaks_are_grouped_by_root_without_their_content() {
    let report = "Process 7: 9 nodes malloced for 2 KB\nProcess 7: 5 leaks for 1248 total leaked bytes.\n\n\
        STACK OF 1 INSTANCE OF 'ROOT LEAK: <malloc in load(int)>':\n0   app  0x1000 load(int) + 28  app.c:7\n====\n    \
        1 (1.00K) ROOT LEAK: <malloc in load(int) 0x6000> [1024]\n\n\
        STACK OF 3 INSTANCES OF 'ROOT LEAK: <CFString>':\n====\n    4 (224 bytes) << TOTAL >>\n      \
        2 (96 bytes) ROOT LEAK: <CFString 0x6100> [64]  length: 6  \"secret 0x1\"\n         1 (32 bytes) 0x6200 [32]\n      \
        1 (64 bytes) ROOT LEAK: <CFString 0x6300> [64]\n      1 (64 bytes) ROOT LEAK: 0x6400 [64]\n";
    let expected =
        [blocks("malloc in load(int)", 1, 1024), blocks("CFString", 3, 160), blocks("non-object", 1, 64)];
    assert_eq!(Leaks::parse(report).unwrap().roots, expected);
    assert_eq!(Leaks::parse("Process 7: 1 leak for 16 total leaked bytes.").unwrap().count, 1);
}

#[test]
fn a_synthetic_vmmap() {
    let regions = Regions::parse(SYNTHETIC_VMMAP).unwrap();
    assert_eq!((regions.footprint_bytes, regions.peak_footprint_bytes), (Some(1225 << 19), Some(3 << 29)));
    let written: Vec<_> =
        regions.types.iter().map(|region| (&*region.name, region.written_bytes() >> 10)).collect();
    let expected =
        [("MALLOC_LARGE", 452 << 10), ("IOAccelerator (graphics)", 128 << 10), ("Memory Tag 240", 32 << 10)];
    assert_eq!((&written[..3], written.len()), (&expected[..], 7));
    assert_eq!((regions.total.written_bytes(), regions.gpu_bytes()), (1225 << 19, 128 << 20));
    assert_eq!(Regions::parse(&SYNTHETIC_VMMAP.replace(".5M", ",5M")), Some(regions));
}

#[test]
fn a_vmmap_that_is_cut_short_is_refused_or_whole() {
    let whole = Regions::parse(SYNTHETIC_VMMAP);
    let parsed: Vec<_> =
        (0..SYNTHETIC_VMMAP.len()).map(|end| Regions::parse(&SYNTHETIC_VMMAP[..end])).collect();
    assert!(parsed.iter().all(|regions| regions.is_none() || *regions == whole));
    assert_eq!(Regions::parse(&SYNTHETIC_VMMAP.replace("8720K", "?")), None);
}

#[test]
fn refusals_and_flags() {
    for (message, refusal) in [
        ("xcrun: error: invalid active developer path (/x), missing xcrun", Refusal::NoDeveloperTools),
        ("heap[1]: heap cannot examine process 9 because it no longer appears to be running.", Refusal::Gone),
        (
            "vmmap cannot examine process 1 (launchd) because you do not have appropriate privileges",
            Refusal::Privilege,
        ),
        (
            "Process 9 is not debuggable. Due to security restrictions, leaks can only show",
            Refusal::NotDebuggable,
        ),
    ] {
        assert_eq!(Refusal::of(message), Some(refusal));
    }
    assert_eq!(process_status("   34004 /Applications/My App\n"), Some(("/Applications/My App", true)));
    assert_eq!(process_status("2004004 app\n"), Some(("app", false)));
    assert_eq!(process_status(""), None);
}
