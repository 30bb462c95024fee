//! `cyclometer compare` on every system, with this test executable as the command.

mod program;

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use cyclometer_testkit::{Scratch, assert_matches_schema};
use cyclometer_workloads::FreshPages;
use program::{Ran, cyclometer, named, run};

/// libtest takes words that name no test as filters, so they can carry the orders.
#[test]
#[ignore = "other tests run it as their command"]
fn obeys() {
    let mut runs = 0;
    for (order, value) in
        std::env::args().filter_map(|word| word.split_once(':').map(|(a, b)| (a.to_owned(), b.to_owned())))
    {
        match order.as_str() {
            "log" => {
                let mut log = fs::File::options().create(true).append(true).open("log").unwrap();
                writeln!(log, "{value}").unwrap();
                runs = fs::read_to_string("log").unwrap().lines().filter(|line| *line == value).count();
            }
            "fail" if runs.to_string() == value => {
                writeln!(std::io::stderr(), "out of \x1b[31mluck").unwrap();
                std::process::exit(42);
            }
            "touch" => FreshPages::new(value.parse().unwrap()).touch(),
            "sleep" => std::thread::sleep(Duration::from_millis(value.parse().unwrap())),
            _ => {}
        }
    }
}

fn obeying(orders: &str) -> String {
    format!("\"{}\" --exact obeys --ignored {orders}", std::env::current_exe().unwrap().display())
}

fn compare(scratch: &Scratch, flags: &str, commands: &[&str]) -> Command {
    let mut command = cyclometer(&format!("compare --json - {flags}"));
    command.args(commands.iter().map(|orders| obeying(orders))).current_dir(scratch.path());
    command
}

fn log(scratch: &Scratch) -> Vec<String> {
    fs::read_to_string(scratch.file("log")).unwrap().lines().map(String::from).collect()
}

#[track_caller]
fn ran_with(code: i32, command: &mut Command) -> Ran {
    let ran = run(command);
    assert_eq!(ran.code, Some(code), "{}", ran.stderr);
    ran
}

#[test]
fn commands_take_turns_in_random_order_exactly_as_often_as_asked() {
    let scratch = Scratch::new();
    let runs = if cfg!(windows) { 4 } else { 30 };
    let flags = format!("--runs {runs} --warmup 2 -n first -n second");
    let document = ran_with(0, &mut compare(&scratch, &flags, &["log:a", "log:b"])).json();
    assert_matches_schema("compare", &document);
    assert_eq!(document["comparison"]["baseline"], "first");
    assert_eq!(named(&document["commands"], "second")["runs"], runs);

    let rounds: Vec<String> = log(&scratch).chunks(2).map(<[String]>::concat).collect();
    let count = |order: &str| rounds[2..].iter().filter(|round| *round == order).count();
    assert_eq!((rounds.len(), count("ab") + count("ba")), (runs + 2, runs));
    assert!(runs < 30 || (count("ab") > 0 && count("ba") > 0), "{rounds:?}");
}

#[test]
fn a_failure_on_the_seventh_run_is_named_and_the_rest_is_kept() {
    let scratch = Scratch::new();
    let commands = ["log:a", "log:b fail:7", "log:c"];
    let ran = ran_with(1, &mut compare(&scratch, "-r 8 -n a -n b -n c", &commands));
    assert!(ran.stderr.contains("run 7 of `b` exited with status 42"), "{}", ran.stderr);
    assert!(ran.stderr.contains(r"out of \u{1b}[31mluck"), "{}", ran.stderr);
    let document = ran.json();
    assert_matches_schema("compare", &document);
    assert_eq!(["a", "b", "c"].map(|name| named(&document["commands"], name)["runs"].clone()), [8, 6, 8]);
    assert_eq!(
        ["b", "c"].map(|name| named(&document["results"], name)["status"].clone()),
        ["failed", "compared"]
    );

    let document = ran_with(0, &mut compare(&scratch, "-r 3 -i", &["log:d fail:2"])).json();
    assert_matches_schema("compare", &document);
    assert_eq!([&document["commands"][0]["runs"], &document["commands"][0]["ignored_failures"]], [3, 1]);
}

#[test]
fn a_hang_is_a_row_and_the_baseline_is_still_measured() {
    let ran = ran_with(1, &mut compare(&Scratch::new(), "-r 2 --time-limit 5s", &["", "sleep:600000"]));
    let document = ran.json();
    assert!(document["results"][0]["reason"].as_str().unwrap().ends_with("did not end within 5.00 s"));
    assert_eq!(document["commands"][0]["runs"], 2);
}

#[test]
fn parameters_fill_commands_and_names() {
    let scratch = Scratch::new();
    let flags = "-r 1 -L tool x,y -P size 0.5 1 -D 0.5 -n {tool}";
    let document = ran_with(0, &mut compare(&scratch, flags, &["log:{tool}{size}"])).json();
    let mut seen = log(&scratch);
    seen.sort();
    assert_eq!(seen, ["x0.5", "x1.0", "y0.5", "y1.0"]);
    assert_eq!(document["comparison"]["baseline"], "x (size = 0.5)");
    assert_eq!(named(&document["commands"], "y (size = 1.0)")["parameters"]["size"], "1.0");
}

/// Wine has no exact peak.
#[cfg(unix)]
#[test]
fn each_command_has_its_own_peak_and_the_gate_has_three_outcomes() {
    let scratch = Scratch::new();
    let gate = "--metric peak-memory --fail-above 50%";
    let (small, large) = ("touch:1", "touch:16000");
    let flags = format!("{gate} -r 9 --markdown comment.md -n small -n <large>");
    let document = ran_with(1, &mut compare(&scratch, &flags, &[small, large])).json();
    assert_eq!([&document["results"][0]["verdict"], &document["gate"]["outcome"]], ["slower", "failed"]);
    let peaks = named(&named(&document["commands"], "small")["readings"], "peak-memory")["samples"].clone();
    assert!(peaks.as_array().unwrap().iter().all(|peak| peak.as_f64().unwrap() < 20e6), "{peaks}");
    assert!(fs::read_to_string(scratch.file("comment.md")).unwrap().contains(r"\<large\>: slower"));

    let passed = ran_with(0, &mut compare(&scratch, gate, &[large, small])).json();
    assert_eq!(passed["results"][0]["verdict"], "faster");
    ran_with(3, &mut compare(&scratch, &format!("{gate} -r 2"), &[small, large]));
}

#[test]
fn bad_usage_is_one_line() {
    let cases: [(&[&str], &str); 14] = [
        (&["sort a | uniq"], "add --shell"),
        (&["a 'b"], "never closed"),
        (&["no-such-program", "b", "-w", "1"], "no-such-program"),
        (&["--shell", "bash", "a"], "--shell=bash"),
        (&["-S", "bash --norc", "a"], "--shell=\"bash --norc\""),
        (&["a", "b", "--skip", "c"], "--bench"),
        (&["a", "--fail-above", "2%"], "second command"),
        (&["a", "b", "--margin", "2"], "percentage"),
        (&["a", "b", "--metric", "instructons"], "instructions"),
        (&["a", "b", "c", "-p", "x", "-p", "y"], "once for each"),
        (&["a", "--json", "missing/out.json"], "missing/out.json"),
        (&["a", "--runs", "0"], "--runs"),
        (&["--bench", "only-one"], "two executables"),
        (&["--bench", "Cargo.toml", "Cargo.toml"], "not a bench executable"),
    ];
    let scratch = Scratch::new();
    fs::write(scratch.file("Cargo.toml"), "").unwrap();
    for (words, expected) in cases {
        let ran = ran_with(2, cyclometer("compare").args(words).current_dir(scratch.path()));
        assert!(
            ran.stderr.contains(expected) && ran.stderr.lines().count() == 1,
            "{words:?}: {}",
            ran.stderr
        );
    }
}

#[cfg(unix)]
mod with_a_shell {
    use std::process::Stdio;

    use cyclometer_testkit::{kill, wait_until};

    use super::*;

    fn shell(scratch: &Scratch, flags: &str, words: &[&str]) -> Command {
        let mut command = cyclometer(&format!("compare --shell --json - {flags}"));
        command.args(words).current_dir(scratch.path());
        command
    }

    fn is_alive(scratch: &Scratch, id_file: &str) -> bool {
        kill("0", format!("$(cat '{}')", scratch.file(id_file)))
    }

    /// It outlives its parent and ignores a polite request.
    const STUBBORN: &str = "sh -c 'trap \"\" TERM INT; echo $$ >> grandchild; exec sleep 600' & wait";

    #[test]
    fn hooks_surround_the_runs() {
        let hooks = |setup| {
            ["-s", setup, "-p", "echo p >> log", "-c", "echo c >> log", "echo {n} >> log; echo noise"]
        };
        let scratch = Scratch::new();
        ran_with(0, &mut shell(&scratch, "-r 1 -w 1 -L n 1,2", &hooks("echo s >> log"))).json();
        assert!(["sp1p2p1p2c", "sp1p2p2p1c"].contains(&&*log(&scratch).concat()), "{:?}", log(&scratch));

        // Each command must meet its own setup, though they take turns.
        let scratch = Scratch::new();
        ran_with(0, &mut shell(&scratch, "-r 3 -L n 1,2", &hooks("echo s{n} >> log")));
        let mut turns: Vec<String> = log(&scratch).chunks(4).map(<[String]>::concat).collect();
        turns.sort();
        assert_eq!(turns, [["s1p1c"; 3], ["s2p2c"; 3]].concat());
    }

    #[test]
    fn a_failed_setup_runs_no_command_and_is_cleaned_up() {
        let scratch = Scratch::new();
        let words =
            ["-s", "echo no disk >&2; exit 5", "-c", "echo c >> log", "echo a >> log", "echo b >> log"];
        let ran = ran_with(1, &mut shell(&scratch, "", &words));
        assert!(ran.stderr.contains("status 5; its standard error ended with:\n  no disk"), "{}", ran.stderr);
        assert_eq!(log(&scratch), ["c"]);
    }

    #[test]
    fn a_failed_cleanup_is_named_and_loses_no_result() {
        let scratch = Scratch::new();
        let ran = ran_with(1, &mut shell(&scratch, "-r 2", &["-c", "exit 6", "true", "true"]));
        assert!(ran.stderr.contains("--cleanup `exit 6` exited with status 6"), "{}", ran.stderr);
        assert!(ran.json()["results"][0]["change"].is_number(), "{}", ran.stdout);

        let ran = ran_with(1, &mut shell(&scratch, "-r 2", &["-c", "exit 6", "exit 5"]));
        assert!(ran.stderr.contains("status 5") && ran.stderr.contains("status 6"), "{}", ran.stderr);
    }

    #[test]
    fn a_slower_command_is_called_slower_and_a_sleep_counts() {
        let document = run(cyclometer("compare --json - -r 10 -L time 0,0.3").arg("sleep {time}")).json();
        assert_eq!(
            [&document["results"][0]["metric"], &document["results"][0]["verdict"]],
            ["time", "slower"]
        );
        let time = named(&document["commands"][1]["readings"], "time");
        assert!(time["value"].as_f64().unwrap() >= 3e8, "{time}");
    }

    #[test]
    fn a_hang_leaves_no_grandchild_and_spares_the_setup_s_server() {
        let scratch = Scratch::new();
        let (setup, cleanup) = ("sleep 600 & echo $! > server", "kill $(cat server) && echo spared >> log");
        ran_with(1, &mut shell(&scratch, "-r 2 --time-limit 3s", &["-s", setup, "-c", cleanup, STUBBORN]));
        assert!(fs::exists(scratch.file("grandchild")).unwrap() && !is_alive(&scratch, "grandchild"));
        assert_eq!(log(&scratch), ["spared"]);
    }

    #[test]
    fn an_interrupt_cleans_up_and_shows_what_was_measured() {
        let scratch = Scratch::new();
        let hangs_later = format!("echo b >> log; if [ $(grep -c b log) = 4 ]; then {STUBBORN}; fi");
        let mut command = shell(&scratch, "-r 9", &["-c", "echo c >> log", "true", &hangs_later]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the command hangs", || {
            fs::metadata(scratch.file("grandchild")).is_ok_and(|id| id.len() > 0)
        });
        // SIGTERM, since a SIGINT from the terminal's own group would pass for Ctrl-C on macOS.
        Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert_eq!(ran.code, Some(128 + 15), "{}", ran.stderr);
        assert_eq!(ran.json()["commands"][1]["runs"], 3);
        assert!(ran.stderr.contains("interrupted") && !is_alive(&scratch, "grandchild"));
        assert_eq!(log(&scratch).concat(), "bbbbc");
    }

    #[test]
    fn a_counter_can_decide_and_a_missing_one_says_why() {
        let scratch = Scratch::new();
        let flags = "-r 9 -e stalled-cycles-backend --metric page-faults";
        let document = ran_with(0, &mut compare(&scratch, flags, &["touch:1", "touch:2000"])).json();
        let faults = |command: usize| {
            named(&document["commands"][command]["readings"], "page-faults")["value"].as_f64()
        };
        assert!((1900.0..2100.0).contains(&(faults(1).unwrap() - faults(0).unwrap())), "{document:#}");
        assert_eq!(document["results"][0]["verdict"], "slower");
        let stalls = named(&document["commands"][0]["readings"], "stalled-cycles-backend");
        assert!(
            stalls["value"].is_number() != stalls["reason"].is_string() || stalls["quality"] == "estimated"
        );
    }

    /// The command reports its own high-water mark, as the kernel gives it.
    #[cfg(target_os = "linux")]
    #[test]
    fn a_command_smaller_than_cyclometer_has_its_own_peak() {
        let scratch = Scratch::new();
        let line =
            "while read -r line; do case $line in VmHWM*) echo $line >> log; esac; done < /proc/$$/status";
        let document =
            ran_with(0, &mut shell(&scratch, "--budget 1ms", &[line, "true; /bin/true; true"])).json();
        let peak = |command: usize| named(&document["commands"][command]["readings"], "peak-memory").clone();
        let kibibytes: f64 = log(&scratch).last().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        assert!((program::exact(&peak(0)) / 1024.0 - kibibytes).abs() < 512.0, "{kibibytes} {}", peak(0));
        // A child's peak is out of the tracer's sight.
        assert_eq!(peak(1)["source"], "getrusage");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn two_upper_bounds_do_not_pass_a_gate() {
        let flags = "-r 9 --metric peak-memory --fail-above 5%";
        let ran = run(&mut shell(&Scratch::new(), flags, &["true", "true"]));
        let document = ran.json();
        let peak = named(&document["commands"][0]["readings"], "peak-memory");
        // A shell can be larger than we are.
        assert!(peak["quality"] == "exact" || ran.code == Some(3), "{}", ran.stderr);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn only_single_threads_share_a_cpu() {
        if !fs::exists("/proc/self/schedstat").unwrap()
            || std::thread::available_parallelism().unwrap().get() < 2
        {
            return cyclometer_testkit::lacks_hardware("it needs two CPUs and the scheduler's statistics");
        }
        let shared_rounds = |work: &str| {
            let scratch = Scratch::new();
            // The loop dwarfs the exit, which the main thread's figure may lack.
            let work = format!("i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; {work}");
            let line = format!("{work} exec grep Cpus_allowed_list /proc/self/status >> log");
            ran_with(0, &mut shell(&scratch, "-r 3 -w 1", &[&line, &line]));
            let is_one = |line: &String| line.split('\t').nth(1).unwrap().parse::<u32>().is_ok();
            log(&scratch).iter().step_by(2).map(is_one).collect::<Vec<_>>()
        };
        assert_eq!(shared_rounds(""), [false, false, true, true]);
        let pipeline = "head -c 100000000 /dev/zero | cksum;";
        let from_run = |run: usize| {
            format!(
                "n=1; : >> log; while read x; do n=$((n + 1)); done < log; if [ $n -ge {run} ]; then {pipeline} fi;"
            )
        };
        assert_eq!(shared_rounds(pipeline), [false; 4]);
        assert_eq!(shared_rounds(&from_run(3)), [false; 4]);
        assert_eq!(shared_rounds(&from_run(5)), [false, false, true, false]);
    }
}
