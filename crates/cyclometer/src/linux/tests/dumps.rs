//! A dump, replayed, gives the verdicts of the machine that made it.

use super::*;
use crate::Feature;
use crate::linux::machine::{CPUINFO, MOUNTS, OWN_STATUS};

/// A dump holds nothing of the sampling engines' drivers, nor of `move_pages`.
const UNREPLAYED: [Feature; 3] = [Feature::PreciseMemory, Feature::BranchRecords, Feature::NumaAttribution];

/// The lines of a dump that hold the results of probes.
fn verdicts(dump: &str) -> Vec<&str> {
    let is_verdict = |line: &&str| {
        ["capability ", "counters ", "event ", "access "].iter().any(|kind| line.starts_with(kind))
    };
    let is_replayed = |line: &&str| UNREPLAYED.iter().all(|feature| !line.contains(feature.name()));
    dump.lines().map(str::trim).filter(is_verdict).filter(is_replayed).collect()
}

#[track_caller]
fn assert_replays(dump: &str) -> Sim {
    let sim = Sim::replay(dump).unwrap();
    assert!(verdicts(dump).len() > Feature::ALL.len() - UNREPLAYED.len());
    assert_eq!(verdicts(&Linux(sim.clone()).dump()), verdicts(dump));
    sim
}

/// Set `CYCLOMETER_DUMP` to replay the file from a bug report in place of this machine.
#[cfg(target_os = "linux")]
#[test]
fn this_machine_replays() {
    let reported = std::env::var_os("CYCLOMETER_DUMP").map(|path| std::fs::read_to_string(path).unwrap());
    let sim = assert_replays(&reported.unwrap_or_else(crate::Survey::dump));
    let events = std::env::var("CYCLOMETER_EVENTS").unwrap_or_else(|_| "instructions,cycles".to_owned());
    println!("{}", count(&sim, &events, 100));
}

#[test]
fn dumps_from_the_emulated_guests_replay_with_their_quirks() {
    let arm = assert_replays(include_str!("../../../tests/dumps/arm64-root.txt"));
    let readings = count(&arm, "stalled-cycles-backend,branches,inst_retired", 10);
    absence(&readings[0], Cause::Dead);
    absence(&readings[1], Cause::NotSupported);
    assert_eq!(count_by_passes(&arm, &copies("instructions", 7)).1, 2);

    let risc_v = assert_replays(include_str!("../../../tests/dumps/riscv64-paranoid-2.txt"));
    assert_eq!(count(&risc_v, "cycles", 10)[0].scope().modes(), Some(crate::Modes::User));
    assert_eq!(count_by_passes(&risc_v, "cycles,cycles").1, 2);
}

#[test]
fn synthetic_machines_replay() {
    for sim in
        [Sim::without_pmu(), Sim::hybrid(), Sim::apple(), Sim::x86().with(|state| state.set_paranoid(2))]
    {
        assert_replays(&Linux(sim).dump());
    }
}

#[test]
fn a_dump_holds_no_names() {
    let sim = Sim::x86().with(|state| {
        state.write(OWN_STATUS, "Name:\tsecret\nCapEff:\t0");
        state.write(MOUNTS, "secret:/ /home/secret nfs rw\nnodev /home/secret/trace tracefs rw,secret");
        state.write(CPUINFO, "vendor_id\t: GenuineIntel\nSerial\t: secret");
        state.write("/sys/class/dmi/id/product_name", "secret KVM");
    });
    let dump = Linux(sim).dump();
    assert!(dump.contains("GenuineIntel") && !dump.contains("secret"), "{dump}");
}

#[test]
fn a_dump_survives_the_mail_and_a_damaged_one_is_named() {
    let dump = Linux(Sim::x86()).dump();
    assert_replays(&format!("\u{feff}{}\r\n\r\n", dump.replace('\n', " \r\n")));
    assert_eq!(Sim::replay(&(dump + "access user many")).err().unwrap(), "cannot read \"access user many\"");
}
