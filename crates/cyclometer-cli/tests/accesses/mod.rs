//! `mem record` and `record --branches` against a real kernel.

use std::sync::atomic::{AtomicU64, Ordering};

use cyclometer::topology::NodeId;
use cyclometer_profile::MemoryAccesses;
use cyclometer_profile::memory::LineRow;
use cyclometer_testkit::has_tool;

use super::*;

const PAGES: u64 = 3000;

static WATCHED_TOTAL: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn store_times(count: u64) {
    (0..count).for_each(|value| std::hint::black_box(&WATCHED_TOTAL).store(value, Ordering::Relaxed));
}

/// Part of [`does_the_work`].
pub(super) fn work(name: &str) {
    match name {
        "store" => {
            store_times(300);
            std::thread::spawn(|| store_times(200)).join().unwrap();
            (0..70).for_each(|_| _ = std::hint::black_box(&WATCHED_TOTAL).load(Ordering::Relaxed));
        }
        "bind" => {
            let mut pages = FreshPages::new(PAGES as usize);
            assert!(pages.bind(1));
            pages.touch();
            std::io::stdin().lines().for_each(drop);
        }
        _ => {}
    }
}

fn mem_record(scratch: &Scratch, flags: &str, work: &str) -> Ran {
    let mut command = cyclometer(&format!("mem record --json - {flags} -- {}", worker()));
    run(command.current_dir(scratch.path()).env("WORK", work))
}

fn lines_of_script(scratch: &Scratch, fields: &str) -> u64 {
    let script = run(Command::new("perf")
        .args(["script", "-G", "-F", fields])
        .current_dir(scratch.path())
        .args(["-i", "perf.data"]));
    assert_eq!(script.code, Some(0), "{}", script.stderr);
    script.stdout.lines().count() as u64
}

#[test]
fn each_first_touch_is_sampled_with_its_mapping_and_perf_reads_the_file() {
    let scratch = Scratch::new();
    let document = succeeded(&mem_record(&scratch, "--engine page-faults", "touch"));
    assert_matches_schema("record", &document);
    let accesses = MemoryAccesses::open(scratch.file("perf.data")).unwrap();
    let largest = &accesses.data()[0];
    // The kernel may have joined the mapping to a neighbour, and the code's own pages fault too.
    assert!(largest.figures.samples >= 4000 && largest.data.size >= Some(4000 * 4096), "{accesses}");
    assert!((4000..4004).contains(&accesses.lines()[0].figures.samples), "{accesses}");
    if has_tool("perf") {
        assert_eq!(lines_of_script(&scratch, "addr,ip,sym"), number(&document["events"][0]["samples"]));
    }
}

#[test]
fn page_faults_stand_in_for_a_missing_engine_only_by_default_and_never_silently() {
    let scratch = Scratch::new();
    let ran = mem_record(&scratch, "", "touch");
    let document = succeeded(&ran);
    let stands_in = document["engine"] == "page-faults";
    assert_eq!(ran.stderr.contains("page faults are sampled in place of memory accesses"), stands_in);
    assert_eq!(has_note(&document, "in place of memory accesses"), stands_in);
    // No machine has both.
    let refused = mem_record(
        &scratch,
        if document["engine"] == "spe" { "--engine ibs" } else { "--engine spe" },
        "touch",
    );
    assert_eq!((refused.code, refused.stderr.lines().count()), (Some(125), 1), "{}", refused.stderr);
    assert!(refused.stderr.contains("remedy"), "{}", refused.stderr);
}

#[test]
fn every_fault_is_either_sampled_or_counted_as_lost() {
    let scratch = Scratch::new();
    // The recorder is stopped while the worker runs, so its one page of buffer overflows.
    let script = format!("kill -STOP $PPID; {}; kill -CONT $PPID", worker());
    let mut command = cyclometer("mem record --json - --engine page-faults -m 1 -- sh -c");
    let document = succeeded(&run(command.arg(script).current_dir(scratch.path()).env("WORK", "touch")));
    let (lost, samples) = (number(&document["lost"]), number(&document["events"][0]["samples"]));
    assert!(lost > 0 && (lost + samples >= 4000 || has_note(&document, "unknown number")), "{document:#}");
    assert_eq!(MemoryAccesses::open(scratch.file("perf.data")).unwrap().total().quality(), "estimated");
}

#[test]
fn a_symbol_is_watched_in_every_thread() {
    let scratch = Scratch::new();
    for (place, hits) in [("WATCHED_TOTAL:w", 500), ("accesses::WATCHED_TOTAL", 570)] {
        let ran = mem_record(&scratch, &format!("--watch {place}"), "store");
        if ran.stderr.contains("no hardware breakpoints") {
            return lacks_hardware(ran.stderr.trim());
        }
        assert_eq!(succeeded(&ran)["engine"], "watchpoints");
        let accesses = MemoryAccesses::open(scratch.file("perf.data")).unwrap();
        assert_eq!(accesses.total().exact_count(), Some(hits), "{accesses}");
        assert!(accesses.data()[0].data.name.ends_with("::WATCHED_TOTAL"), "{accesses}");
    }
}

#[test]
fn a_watch_that_cannot_be_set_is_one_line_and_the_command_does_not_run() {
    let scratch = Scratch::new();
    for (place, words) in [
        ("NO_SUCH_TOTAL", "no variable has that name"),
        ("store_times", "it is a function"),
        ("WATCHED_TOTAL+8", "only 8 bytes"),
        ("0x1000/3", "1, 2, 4 or 8"),
    ] {
        let ran = mem_record(&scratch, &format!("--watch {place}"), "store");
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(125), 1), "{}", ran.stderr);
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
    assert!(!Path::new(&scratch.file("perf.data")).exists());
}

#[test]
fn branches_are_recorded_just_where_doctor_says_that_they_can_be() {
    let scratch = Scratch::new();
    let doctor = run(&mut cyclometer("doctor --json -")).json();
    let capability = named(&doctor["capabilities"], "branch-records");
    let ran = run(record(&scratch, &format!("--branches -- {}", worker())).env("WORK", "split"));
    if capability["status"] == "no" {
        assert_eq!(ran.code, Some(125));
        assert!(ran.stderr.contains(capability["reason"].as_str().unwrap()), "{}", ran.stderr);
        assert_eq!(ran.stderr.contains("RISC-V"), cfg!(target_arch = "riscv64"));
    } else {
        assert_eq!(succeeded(&ran)["branches"], true);
        assert!(cyclometer_profile::HotBranches::open(scratch.file("perf.data")).unwrap().taken() > 0);
    }
}

/// The line of [`FreshPages::touch`] that writes.
fn touching(accesses: &MemoryAccesses) -> Option<&LineRow> {
    let source = include_str!("../../../cyclometer-workloads/src/pages.rs");
    let line = source.lines().position(|line| line.contains("write_volatile")).unwrap() as u32 + 1;
    let is_it = |row: &&LineRow| {
        row.code.line == Some(line) && row.code.file.as_ref().is_some_and(|file| file.ends_with("/pages.rs"))
    };
    accesses.lines().iter().find(is_it)
}

/// Root's samples hold physical addresses, so its pages may go at once. Anyone else's are asked for.
#[test]
#[ignore = "needs a guest"]
fn memory_bound_to_node_1_is_put_on_node_1_and_on_the_line_that_touched_it() {
    let guest = Guest::require();
    if guest.arch != "arm64" {
        return lacks_hardware("only the arm64 guest has two nodes");
    }
    let _paranoid = guest.set("perf_event_paranoid", 2);
    for is_root in [true, false] {
        let (scratch, output) = (Scratch::new(), Scratch::new());
        fs::set_permissions(output.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let file = output.file("perf.data");
        let mut command = if is_root { cyclometer("") } else { as_nobody(&program::path(), &scratch) };
        command.args(format!("mem record -o {file} -- {}", worker()).split(' ')).env("WORK", "bind");
        let mut child = command.stdin(if is_root { Stdio::null() } else { Stdio::piped() }).spawn().unwrap();
        wait_until("the touches are in the file", || {
            MemoryAccesses::open(&file)
                .is_ok_and(|so_far| touching(&so_far).is_some_and(|row| row.figures.samples == PAGES))
        });
        drop(child.stdin.take());
        assert!(child.wait().unwrap().success());

        let accesses = MemoryAccesses::open(&file).unwrap();
        println!("{accesses}");
        let figures = &touching(&accesses).unwrap().figures;
        assert_eq!((&figures.nodes[..], figures.remote), (&[(NodeId(1), PAGES)][..], Some(PAGES)));
        let on_node_0 = accesses.nodes().unwrap().iter().find(|row| row.node == Some(NodeId(0)));
        assert!(on_node_0.is_some_and(|row| row.figures.local == Some(row.figures.samples)));
    }
}
