//! A simulated Mac: its tools answer with what each test gives them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use cyclometer_profile::engine::apple::instruments::{Finished, Interrupt, Invocation, Processes};

/// The process that xctrace says it launched.
pub(crate) const TARGET: u32 = 3189;

#[derive(Default)]
pub(crate) struct Mac {
    /// By the tool's name. One that is absent is not installed.
    tools: BTreeMap<&'static str, Finished>,
    /// What xctrace exports, by a part of the XPath.
    pub(crate) exports: Vec<(&'static str, String)>,
    /// Each recording's table of contents. Past the last, one is made up.
    pub(crate) contents: Vec<String>,
    pub(crate) trace_seconds: u32,
    /// The templates recorded so far.
    pub(crate) recorded: Vec<String>,
    /// A signal that has come, and that nobody has asked about yet.
    pub(crate) interrupt: Option<Interrupt>,
}

impl Mac {
    pub(crate) fn with(mut self, tool: &'static str, status: i32, output: &str, errors: &str) -> Self {
        self.tools.insert(tool, Finished { status, output: output.to_owned(), errors: errors.to_owned() });
        self
    }

    pub(crate) fn with_xcode(self) -> Self {
        self.with("xcode-select", 0, "/Xcode.app/Developer\n", "").with("xctrace", 0, "", "")
    }

    fn export(&self, invocation: &Invocation) -> io::Result<()> {
        let contents =
            fs::read_to_string(Path::new(option(invocation, "--input").unwrap()).join("contents"))?;
        let text = option(invocation, "--xpath").map_or(&*contents, |xpath| {
            let found = self.exports.iter().find(|(part, _)| xpath.contains(part));
            found.map_or("<trace-query-result><node></node></trace-query-result>", |(_, text)| text)
        });
        fs::write(option(invocation, "--output").unwrap(), text)
    }
}

fn option<'a>(invocation: &'a Invocation, name: &str) -> Option<&'a str> {
    invocation.arguments.iter().skip_while(|word| *word != name).nth(1)?.to_str()
}

impl Processes for Mac {
    fn run(&mut self, invocation: &Invocation) -> io::Result<Finished> {
        let name = invocation.program.file_name().unwrap().to_str().unwrap();
        if name == "xctrace" && invocation.arguments[0] == "export" {
            self.export(invocation)?;
        }
        self.tools.get(name).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn start(&mut self, invocation: &Invocation, _: bool) -> io::Result<()> {
        let template = option(invocation, "--template").unwrap();
        let tables = match template {
            "Time Profiler" => r#"<table schema="time-profile"/>"#,
            "System Trace" => r#"<table schema="syscall"/><table schema="virtual-memory"/>"#,
            _ => "",
        };
        let given = self.contents.get(self.recorded.len());
        self.recorded.push(template.to_owned());
        let trace = Path::new(option(invocation, "--output").unwrap());
        fs::create_dir(trace)?;
        let made_up = format!(
            "<?xml version=\"1.0\"?>\n<trace-toc><run number=\"1\"><info><target><process pid=\"{TARGET}\" \
             return-exit-status=\"0\" termination-reason=\"exit(0)\"/></target><summary><duration>{}</duration>\
             <end-reason>Target app exited</end-reason></summary></info><data>{tables}</data></run></trace-toc>\n",
            self.trace_seconds
        );
        fs::write(trace.join("contents"), given.unwrap_or(&made_up))
    }

    fn wait(&mut self, _: Duration) -> io::Result<Option<i32>> {
        Ok(Some(0))
    }

    fn press_ctrl_c(&mut self) {}

    fn kill(&mut self) {}

    fn interrupt(&mut self) -> Option<Interrupt> {
        self.interrupt.take()
    }
}
