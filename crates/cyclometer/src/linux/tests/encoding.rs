//! From text to attr, and what is said of text that names nothing.

use cyclometer_testkit::corpus;

use super::*;
use crate::linux::Attr;
use crate::linux::attr::PmuType;
use crate::linux::pmu::DEVICES;

fn attr(sim: &Sim, event: &str) -> Result<Attr, String> {
    let plan = Linux(sim.clone()).plan(&request(event, Target::Thread)).map_err(|error| error.to_string())?;
    Ok(plan.entries[0].legs()[0].attr)
}

#[test]
fn each_form_has_the_kernels_encoding() {
    let cases = [
        ("ref-cycles", PmuType::HARDWARE, [9, 0, 0]),
        ("major-faults", PmuType::SOFTWARE, [6, 0, 0]),
        ("dTLB-store-misses", PmuType::CACHE, [0x10103, 0, 0]),
        ("r1a8", PmuType::RAW, [0x1a8, 0, 0]),
        ("cpu/event=0xa8,umask=1,period=9,config2=5/", PmuType::RAW, [0x1a8, 0, 5]),
        ("cpu/mem-loads,ldlat=30/", PmuType::RAW, [0x1cd, 30, 0]),
        ("MEM-LOADS", PmuType::RAW, [0x1cd, 3, 0]),
        ("software/config=2/", PmuType::SOFTWARE, [2, 0, 0]),
        ("mem:0x1000/8:w", PmuType::BREAKPOINT, [0, 0x1000, 8]),
    ];
    for (event, kind, config) in cases {
        let attr = attr(&Sim::x86(), event).unwrap();
        assert_eq!((attr.kind, &attr.config[..3]), (kind, &config[..]), "{event}");
    }
}

#[test]
fn the_order_of_terms_does_not_matter() {
    let sim = Sim::x86().with(|state| {
        state.write_pmu_file("cpu", "format/wide", "config:8-15,32-55");
        state.write_pmu_file("cpu", "format/port", "config:36-47");
    });
    for (first, second, config) in [
        ("config=0xa8", "umask=1", 0x1a8),
        ("r3a8", "umask=1", 0x1a8),
        ("port=1", "wide=4", 0x10_0000_0400),
        ("mem-loads", "umask=2", 0x2cd),
        ("mem-loads", "config=5", 5),
        ("event=5", "EVENT=0x5", 5),
    ] {
        for event in [format!("cpu/{first},{second}/"), format!("cpu/{second},{first}/")] {
            assert_eq!(attr(&sim, &event).unwrap().config[0], config, "{event}");
        }
    }
}

#[test]
fn a_name_that_looks_like_a_raw_number_is_a_name() {
    let sim = Sim::x86().with(|state| {
        state.write_pmu_file("cpu", "events/read", "event=0x20");
        state.write_pmu_file("cpu", "events/rd", "event=0x21");
    });
    let configs = ["read", "cpu/READ/", "cpu/rd/", "r0ead", "cpu/rc0/"];
    assert_eq!(configs.map(|event| attr(&sim, event).unwrap().config[0]), [0x20, 0x20, 0x21, 0xead, 0xc0]);
    assert!(attr(&Sim::x86(), "read").unwrap_err().starts_with("unknown event"));
}

#[test]
fn what_cannot_be_encoded_is_named() {
    let sim = Sim::x86().with(|state| state.write_pmu_file("cpu", "events/needy", "event=1,umask=?"));
    let cases = [
        ("cycels", "unknown event \"cycels\"; nearest: cycles"),
        ("mem-lods", "unknown event \"mem-lods\"; nearest: mem-loads"),
        ("cpo/event=1/", "unknown PMU \"cpo\"; nearest: cpu"),
        ("cpu/umsk=1/", "unknown term \"umsk\"; nearest: umask"),
        ("cpu/event=0x100/", "0x100 is too wide for event, which has 8 bits"),
        ("cpu/umask=1,umask=2/", "umask is given two values"),
        ("cpu/needy/", "umask needs a number"),
        ("cpu/needy,mem-loads/", "mem-loads is a second event name"),
    ];
    for (event, message) in cases {
        let error = attr(&sim, event).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(attr(&sim, "cpu/needy,umask=2/").unwrap().config[0], 0x201);
}

#[test]
fn real_format_files_encode_split_fields() {
    let Some(listing) = corpus("sysfs/pantherlake-formats.txt") else { return };
    let sim = Sim::hybrid().with(|state| {
        for line in std::fs::read_to_string(listing).unwrap().lines() {
            let (path, format) = line.split_once(':').unwrap();
            assert!(path.starts_with(DEVICES));
            state.write(path, format);
        }
    });
    let big =
        attr(&sim, "cpu_core/event=0xa3,umask=0x1204,cmask=4,eq,offcore_rsp=0xffffffffffffffff/").unwrap();
    assert_eq!(big.config[..2], [0x1210_0400_04a3, u64::MAX]);
    assert_eq!(attr(&sim, "cpu_atom/event=1,acr_mask=6/").unwrap().config[2], 6);
}
