//! A simulated Xcode. It keeps xctrace's rules for arguments and files, and its traces are synthetic.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::{Finished, Interrupt, Invocation, Processes};

const TEMPLATES: &str = "== Standard Templates ==\nCPU Counters\nCPU Profiler\nLeaks\nTime Profiler\n";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Install {
    Nothing,
    CommandLineTools,
    Unlicensed,
    Xcode,
}

pub(super) struct Xcode {
    pub(super) install: Install,
    /// How many waits the subject lives through.
    pub(super) life: usize,
    /// The reason and the number that the table of contents gives.
    pub(super) ending: (&'static str, i32),
    pub(super) rows: usize,
    pub(super) refuses_target: bool,
    pub(super) export_crashes: usize,
    /// Where it leaves its buffer, if it ignores `TMPDIR`.
    pub(super) buffer_directory: Option<PathBuf>,
    /// What comes during each wait.
    pub(super) interrupts: VecDeque<Option<Interrupt>>,
    /// The number of the call that fails.
    pub(super) failure: Option<usize>,
    pub(super) calls: usize,
    /// The arguments of each run of xctrace.
    pub(super) log: Vec<Vec<String>>,
    pub(super) recorder: Option<Recorder>,
    pending: Option<Interrupt>,
}

pub(super) struct Recorder {
    arguments: Vec<String>,
    ctrl_cs: usize,
    waits_to_save: usize,
}

fn option<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    let mut own = arguments.iter().take_while(|word| *word != "--");
    own.find(|word| *word == name).and(own.next()).map(String::as_str)
}

fn says(status: i32, output: &str) -> io::Result<Finished> {
    Ok(Finished { status, output: output.to_owned(), errors: String::new() })
}

impl Xcode {
    pub(super) fn new() -> Self {
        Self {
            install: Install::Xcode,
            life: 2,
            ending: ("exit(0)", 0),
            rows: 5,
            refuses_target: false,
            export_crashes: 0,
            buffer_directory: None,
            interrupts: VecDeque::new(),
            failure: None,
            calls: 0,
            log: Vec::new(),
            recorder: None,
            pending: None,
        }
    }

    fn enter(&mut self) -> io::Result<()> {
        self.calls += 1;
        if self.failure == Some(self.calls) { Err(io::Error::other("injected")) } else { Ok(()) }
    }

    fn note(&mut self, invocation: &Invocation) -> Vec<String> {
        assert_eq!(invocation.program, Path::new("/Xcode.app/Developer/usr/bin/xctrace"));
        let arguments: Vec<String> =
            invocation.arguments.iter().map(|word| word.to_str().unwrap().into()).collect();
        self.log.push(arguments.clone());
        arguments
    }

    fn save(
        &self,
        arguments: &[String],
        end_reason: &str,
        (termination, status): (&str, i32),
    ) -> io::Result<()> {
        let tables = match option(arguments, "--template").unwrap() {
            "Time Profiler" => r#"<table schema="time-sample"/><table schema="time-profile"/>"#.to_owned(),
            "CPU Profiler" => r#"<table schema="cpu-profile"/>"#.to_owned(),
            "CPU Counters" => {
                r#"<table schema="time-profile"/><table schema="counters-profile" pmc-events=""/>"#.into()
            }
            "Leaks" => String::new(),
            file => fs::read_to_string(file)?,
        };
        let target =
            format!(r#"<process pid="7" return-exit-status="{status}" termination-reason="{termination}"/>"#);
        let target = if arguments.contains(&"--all-processes".to_owned()) { "" } else { &target };
        let trace = Path::new(option(arguments, "--output").unwrap());
        fs::create_dir(trace)?;
        let contents = format!(
            "<?xml version=\"1.0\"?>\n<trace-toc><run number=\"1\"><info><target>{target}</target><summary>\
             <duration>0.25</duration><end-reason>{end_reason}</end-reason></summary></info>\
             <data><table schema=\"tick\"/>{tables}</data></run></trace-toc>\n"
        );
        fs::write(trace.join("contents"), contents)
    }

    fn export(&mut self, arguments: &[String]) -> io::Result<Finished> {
        let output = option(arguments, "--output").unwrap();
        assert!(!Path::new(output).exists() && self.recorder.is_none());
        let contents = fs::read_to_string(Path::new(option(arguments, "--input").unwrap()).join("contents"))?;
        if self.export_crashes > 0 {
            self.export_crashes -= 1;
            return fs::write(output, "<?xml").and_then(|()| says(139, ""));
        }
        let text = match option(arguments, "--xpath") {
            None => contents,
            Some(xpath) => {
                let schema = xpath.strip_prefix(r#"/trace-toc/run[@number="1"]/data/table[@schema=""#);
                let schema = schema.and_then(|rest| rest.strip_suffix("\"]"));
                let table = schema.filter(|schema| contents.contains(&format!("schema=\"{schema}\"")));
                let node = table.map(|schema| self.table(schema)).unwrap_or_default();
                format!("<?xml version=\"1.0\"?>\n<trace-query-result>{node}</trace-query-result>\n")
            }
        };
        fs::write(output, text).and_then(|()| says(0, ""))
    }

    /// The target's rows, and one of the kernel's.
    fn table(&self, schema: &str) -> String {
        let cells = match schema {
            "time-profile" => "<weight>1000000</weight>",
            "cpu-profile" => "<cycle-weight>500</cycle-weight>",
            _ => "<pmc-event>100</pmc-event><pmc-events>30 0</pmc-events>",
        };
        let row = |process| {
            format!(
                r#"<row><process><pid>{process}</pid></process>{cells}<backtrace><frame name="f"/></backtrace></row>"#
            )
        };
        let rows = row(7).repeat(self.rows) + &row(0);
        format!(
            r#"<node xpath='//trace-toc[1]/run[1]/data[1]/table[2]'><schema name="{schema}"/>{rows}</node>"#
        )
    }
}

impl Processes for Xcode {
    fn run(&mut self, invocation: &Invocation) -> io::Result<Finished> {
        self.enter()?;
        match (invocation.program == Path::new("/usr/bin/xcode-select"), self.install) {
            (true, Install::Nothing) => return says(2, ""),
            (true, Install::CommandLineTools) => return says(0, "/Library/Developer/CommandLineTools\n"),
            (true, _) => return says(0, "/Xcode.app/Developer\n"),
            (false, Install::Unlicensed) => return says(69, "\nYou have not agreed to the Xcode license.\n"),
            (false, Install::Xcode) => {}
            (false, _) => return Err(io::ErrorKind::NotFound.into()),
        }
        let arguments = self.note(invocation);
        match &*arguments[0] {
            "version" => says(0, "xctrace version 16.0\n"),
            "list" => says(0, TEMPLATES),
            "export" => self.export(&arguments),
            other => panic!("xctrace has no command {other}"),
        }
    }

    fn start(&mut self, invocation: &Invocation, _: bool) -> io::Result<()> {
        self.enter()?;
        let arguments = self.note(invocation);
        let trace = Path::new(option(&arguments, "--output").unwrap());
        assert!(arguments[0] == "record" && !trace.exists() && trace.extension().unwrap() == "trace");
        assert!(arguments.contains(&"--no-prompt".to_owned()), "it would wait for an answer");
        let directory = self.buffer_directory.as_ref().or(invocation.temporary_directory.as_ref());
        fs::write(directory.unwrap().join("instrumentsAb12.ktrace"), "")?;
        self.recorder = Some(Recorder { arguments, ctrl_cs: 0, waits_to_save: 2 });
        Ok(())
    }

    fn wait(&mut self, _: Duration) -> io::Result<Option<i32>> {
        self.enter()?;
        self.pending = self.interrupts.pop_front().flatten();
        let mut recorder = self.recorder.take().unwrap();
        recorder.ctrl_cs += usize::from(self.pending == Some(Interrupt::Shared));
        let killed = ("SIGKILL", 9);
        let (end_reason, ending) = match recorder.ctrl_cs {
            _ if self.refuses_target => return Ok(Some(21)),
            2.. if self.pending.is_none() => return Ok(Some(130)),
            1 if recorder.waits_to_save == 0 => ("User pressed Stop", killed),
            0 if option(&recorder.arguments, "--time-limit").is_some() => ("Time limit reached", killed),
            0 if self.life == 0 => ("Target app exited", self.ending),
            _ => {
                self.life = self.life.saturating_sub(1);
                recorder.waits_to_save = recorder.waits_to_save.saturating_sub(recorder.ctrl_cs);
                self.recorder = Some(recorder);
                return Ok(None);
            }
        };
        self.save(&recorder.arguments, end_reason, ending)?;
        Ok(Some(if ending.0 == "exit(0)" { 0 } else { 54 }))
    }

    fn press_ctrl_c(&mut self) {
        self.recorder.as_mut().unwrap().ctrl_cs += 1;
    }

    fn kill(&mut self) {
        self.recorder = None;
    }

    fn interrupt(&mut self) -> Option<Interrupt> {
        self.pending.take()
    }
}
