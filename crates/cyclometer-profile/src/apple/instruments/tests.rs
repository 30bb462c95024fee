//! The driver against the simulated Xcode.

use std::fs;

use cyclometer::Readings;
use cyclometer_testkit::Scratch;

use super::sim::{Install, Xcode};
use super::*;
use crate::record::Record;

struct Bench {
    xcode: Xcode,
    job: Job,
    temporary: Scratch,
    files: Scratch,
}

impl Bench {
    fn new() -> Self {
        let (temporary, program) = (Scratch::new(), std::env::current_exe().unwrap());
        let words = vec![program.file_name().unwrap().into(), "--output".into(), "a b".into()];
        let job = Job {
            search_path: program.parent().unwrap().into(),
            temporary_directory: temporary.path().to_owned(),
            ..Job::new(DEFAULT_TEMPLATE.into(), Subject::Command(words))
        };
        Self { xcode: Xcode::new(), job, temporary, files: Scratch::new() }
    }

    fn with(mut self, change: impl FnOnce(&mut Xcode, &mut Job)) -> Self {
        change(&mut self.xcode, &mut self.job);
        self
    }

    fn with_counters(mut self) -> Self {
        let table = r#"<table schema="counters-profile" trigger="pmi" pmi-event="&quot;CYCLES&quot;" pmc-events="&quot;INST_ALL&quot; RARE"/>"#;
        self.job.template = self.files.file("mine.tracetemplate").into();
        fs::write(&self.job.template, table).unwrap();
        self
    }

    fn leftovers(&self) -> usize {
        assert!(self.xcode.recorder.is_none(), "xctrace runs on");
        fs::read_dir(self.temporary.path()).unwrap().count()
    }

    /// The status, then the events, the number of samples and the warnings.
    fn profile(&mut self) -> Result<(i32, String), String> {
        let mut recording = self.job.record(&mut self.xcode).map_err(|failure| failure.to_string())?;
        let (mut records, mut text, mut samples) = (Vec::new(), String::new(), 0);
        recording.samples(&mut self.xcode, &mut records).map_err(|failure| failure.to_string())?;
        for record in records {
            match record {
                Record::Event(event) => text += &format!("{}; ", event.name),
                Record::Sample(sample) if sample.event.0 == 0 => samples += sample.count,
                Record::Gap(warning) | Record::Warning(warning)
                    if !warning.starts_with("1 samples of the kernel") =>
                {
                    text += &warning
                }
                _ => {}
            }
        }
        Ok((recording.status, format!("{samples} of {text}")))
    }

    fn totals(&mut self) -> Result<Readings, String> {
        let recording = self.job.record(&mut self.xcode);
        recording
            .and_then(|mut recording| recording.totals(&mut self.xcode))
            .map_err(|failure| failure.to_string())
    }

    #[track_caller]
    fn fails_with(mut self, words: &str) -> Self {
        let line = self.profile().unwrap_err();
        assert!(line.contains(words) && !line.contains('\n'), "{line}");
        assert_eq!(self.leftovers(), 0);
        self
    }
}

#[test]
fn the_contents_choose_the_table() {
    for (template, expected) in [
        ("Time Profiler", "5 of time-profile; "),
        ("CPU Profiler", "5 of cycles; "),
        ("CPU Counters", "5 of counters-profile; "),
    ] {
        let mut bench = Bench::new().with(|_, job| job.template = template.into());
        let (status, text) = bench.profile().unwrap();
        assert!(status == 0 && text.starts_with(expected), "{text}");
        assert_eq!(text.contains("also records time-profile"), template == "CPU Counters");
        assert_eq!(bench.leftovers(), 0);
    }
    assert_eq!(Bench::new().with_counters().profile().unwrap().1, "5 of CYCLES; INST_ALL; RARE; ");
    Bench::new().with(|_, job| job.template = "Leaks".into()).fails_with("records no samples");
}

#[test]
fn the_program_gets_its_words_and_its_own_temporary_directory() {
    let mut bench = Bench::new();
    bench.profile().unwrap();
    let record = bench.xcode.log.iter().find(|arguments| arguments[0] == "record").unwrap();
    let (variable, program) =
        (format!("TMPDIR={}", bench.temporary.path().display()), std::env::current_exe().unwrap());
    let expected = ["--env", &variable, "--launch", "--", program.to_str().unwrap(), "--output", "a b"];
    assert_eq!(record[record.len() - expected.len()..], expected);
}

#[test]
fn the_status_is_the_programs() {
    for (ending, status) in
        [(("exit(3)", 3), 3), (("SIGSEGV", 0), 139), (("SIGBUS", 10), 138), (("Signal", 6), 134)]
    {
        let profile = Bench::new().with(|xcode, _| xcode.ending = ending).profile();
        assert_eq!(profile.unwrap(), (status, "5 of time-profile; ".to_owned()));
    }
    let (status, text) = Bench::new().with(|xcode, _| xcode.ending = ("Terminated", 0)).profile().unwrap();
    assert!(status == 54 && text.contains("does not say how the program ended"), "{text}");
}

#[test]
fn one_interrupt_reaches_xctrace_once_and_keeps_the_samples() {
    for interrupt in [Interrupt::Shared, Interrupt::OursAlone] {
        for (subject, expected) in [
            (None, (137, 5)),
            (Some(Subject::Process(ProcessId(7))), (0, 5)),
            (Some(Subject::Everything), (0, 6)),
        ] {
            let mut bench = Bench::new().with(|xcode, job| {
                (xcode.life, xcode.interrupts) = (1000, [None, Some(interrupt)].into());
                job.subject = subject.unwrap_or(job.subject.clone());
            });
            assert_eq!(bench.profile().unwrap(), (expected.0, format!("{} of time-profile; ", expected.1)));
            assert!(bench.xcode.life > 990 && bench.leftovers() == 0);
        }
    }
    let twice = [Some(Interrupt::OursAlone); 2];
    Bench::new().with(|xcode, _| xcode.interrupts = twice.into()).fails_with("interrupted again");
}

#[test]
fn a_time_limit_stops_the_program() {
    let mut bench = Bench::new().with(|_, job| job.time_limit = Some(Duration::from_millis(1500)));
    let recording = bench.job.record(&mut bench.xcode).unwrap();
    assert!(recording.was_stopped && !recording.was_interrupted && recording.notes.is_empty());
    assert!(bench.xcode.log.iter().any(|arguments| arguments.join(" ").contains("--time-limit 1500ms")));
}

#[test]
fn what_is_missing_gets_its_remedy_before_anything_is_launched() {
    let installed = |install| Bench::new().with(|xcode, _| xcode.install = install);
    let template = |name: &str| Bench::new().with(|_, job| job.template = name.into());
    for (bench, words) in [
        (installed(Install::Nothing), "not installed (remedy: install Xcode"),
        (installed(Install::CommandLineTools), "only the Command Line Tools"),
        (installed(Install::Unlicensed), "sudo xcodebuild -license"),
        (template("Time Profile"), "no template \"Time Profile\""),
        (template("absent.tracetemplate"), "is not a file"),
    ] {
        assert!(bench.fails_with(words).xcode.log.iter().all(|arguments| arguments[0] != "record"));
    }
    let mut bench = Bench::new();
    for (program, kind) in
        [("absent".into(), io::ErrorKind::NotFound), (bench.files.file(""), io::ErrorKind::PermissionDenied)]
    {
        bench.job.subject = Subject::Command(vec![program.into()]);
        assert!(
            matches!(bench.job.record(&mut bench.xcode), Err(Failure::Launch(_, error)) if error.kind() == kind)
        );
    }
}

#[test]
fn no_trace_and_an_empty_one_name_the_entitlement() {
    Bench::new().with(|xcode, _| xcode.refuses_target = true).fails_with("get-task-allow");
    let mut empty = Bench::new().with_counters().with(|xcode, _| xcode.rows = 0);
    assert!(empty.profile().unwrap().1.contains("get-task-allow"));
    assert!(empty.totals().unwrap()[..3].iter().all(|reading| {
        reading.value().amount().is_none()
            && reading.value().reason().unwrap().text().contains("get-task-allow")
    }));
}

#[test]
fn an_export_is_tried_again_and_a_trace_that_resists_is_kept() {
    assert_eq!(
        Bench::new().with(|xcode, _| xcode.export_crashes = 2).profile().unwrap().1,
        "5 of time-profile; "
    );
    let mut bench = Bench::new().with(|xcode, _| xcode.export_crashes = 3);
    let line = bench.profile().unwrap_err();
    assert!(
        line.contains("status 139") && line.contains("recording.trace") && bench.leftovers() == 1,
        "{line}"
    );
}

#[test]
fn a_buffer_outside_the_workspace_is_named_and_left() {
    let mut bench =
        Bench::new().with(|xcode, job| xcode.buffer_directory = Some(job.temporary_directory.clone()));
    fs::write(bench.temporary.file("instrumentsOld.ktrace"), "").unwrap();
    let text = bench.profile().unwrap().1;
    assert!(
        text.contains("instrumentsAb12.ktrace") && !text.contains("Old") && bench.leftovers() == 2,
        "{text}"
    );
}

#[test]
fn totals_are_estimates_of_the_target_alone() {
    let readings = Bench::new().with_counters().totals().unwrap();
    let shown: Vec<String> = readings.iter().map(|reading| format!("{} {reading}", reading.name())).collect();
    assert_eq!(shown, ["CYCLES ≈500", "INST_ALL ≈150", "RARE –", "wall-time ≈250 ms"]);
    for template in ["Time Profiler", "CPU Counters"] {
        let mut bench = Bench::new().with(|_, job| job.template = template.into());
        assert!(bench.totals().unwrap_err().contains("Save As Template") && bench.leftovers() == 0);
    }
}

#[test]
fn a_failure_at_any_call_leaves_nothing() {
    let mut whole = Bench::new();
    let expected = whole.profile().unwrap();
    let mut failures = 0;
    for call in 1..=whole.xcode.calls {
        let mut bench = Bench::new().with(|xcode, _| xcode.failure = Some(call));
        match bench.profile() {
            Ok(profile) => assert_eq!(profile, expected),
            Err(_) => failures += 1,
        }
        assert_eq!(bench.leftovers(), 0, "call {call}");
    }
    assert!(failures >= 4);
}
