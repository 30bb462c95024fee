//! SIGINT and SIGKILL at random moments, over files from an earlier run.

use std::fs;
use std::time::Instant;

use cyclometer_compare::Dice;
use cyclometer_profile::Hotspots;
use cyclometer_testkit::aftermath::signal;
use cyclometer_testkit::may_sample;

use crate::room::Room;

#[track_caller]
fn assert_whole(room: &Room, name: &str) {
    let text = || fs::read_to_string(room.path(name)).unwrap();
    match name {
        "out.json" => assert_eq!(room.json(name)["schema"], 1),
        "out.csv" => assert!(text().contains(",page-faults,") && text().ends_with('\n'), "{}", text()),
        "out.html" => assert!(text().trim_end().ends_with("</html>")),
        "out.data" => {
            let hotspots = Hotspots::open(room.path(name)).unwrap();
            let warnings: String = hotspots.warnings().map(ToString::to_string).collect();
            assert!(!warnings.contains("never finished"), "{warnings}");
        }
        _ => panic!("{name} was left"),
    }
}

/// The moments are shares of a whole run, so that they fall on its start and its writing too. `endless`
/// puts in a command that would outlive the test if it were left.
pub(crate) fn pelt(room: &Room, command: &dyn Fn(bool) -> std::process::Command, rounds: usize, seed: u64) {
    let began = Instant::now();
    let mut first = room.start(&mut command(false));
    first.wait().unwrap();
    let (whole_run, mut dice) = (began.elapsed(), Dice::seeded(seed));
    let ran = room.finish(first);
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let earlier = room.names();
    for round in 0..rounds {
        let name = ["INT", "KILL"][round % 2];
        let (before, is_endless) = (room.names(), dice.below(2) == 0);
        let child = room.start(&mut command(is_endless));
        std::thread::sleep(whole_run * dice.below(100) as u32 / 90);
        signal(&child, name, dice.below(2) == 0);
        let ran = room.finish(child);
        let (outputs, others) = (earlier.iter().filter(|name| name.starts_with("out.")), room.names());
        outputs.for_each(|name| assert_whole(room, name));
        let left: Vec<_> = others.iter().filter(|name| !before.contains(name)).collect();
        assert!(name == "KILL" || left.is_empty(), "round {round} left {left:?}: {}", ran.stderr);
    }
    assert_eq!((room.run(&mut command(false)).code, room.names()), (Some(0), earlier));
}

fn pelt_around_sleep(line: &str, seed: u64) {
    let room = Room::new();
    let command = |is_endless: bool| {
        let (mut command, seconds) = (room.command(":", line), if is_endless { "900" } else { "0.02" });
        match line.ends_with("--") {
            true => command.args(["sleep", seconds]),
            false => command.args(["true", &format!("sleep {seconds}")]),
        };
        command
    };
    pelt(&room, &command, 20, seed);
}

#[test]
fn stat() {
    pelt_around_sleep("stat -r 2 --json out.json --csv out.csv --", 1);
    pelt_around_sleep("stat -I 5 --json out.json --csv out.csv --", 2);
}

#[test]
fn record() {
    if may_sample() {
        pelt_around_sleep("record -e page-faults -c 1 --no-buildid-cache -o out.data --json out.json --", 3);
        pelt_around_sleep("mem record --no-buildid-cache -o out.data --json out.json --", 6);
    }
}

#[test]
fn trace() {
    let refusal = crate::program::run(&mut crate::program::cyclometer("trace --summary -- true"));
    if refusal.code != Some(0) {
        return cyclometer_testkit::lacks_hardware(refusal.stderr.trim());
    }
    pelt_around_sleep("trace --json out.json --", 7);
}

#[test]
fn top() {
    pelt_around_sleep("top --json out.json --", 4);
}

#[test]
fn compare() {
    pelt_around_sleep("compare --runs 2 --json out.json --html out.html", 5);
}
