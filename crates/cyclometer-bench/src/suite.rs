//! The cases of one bench executable.

use std::fmt;
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::rc::Rc;

use crate::options::Options;
use crate::session::Session;
use crate::timing::Pace;
use crate::{Bencher, Case, Matrix, Workload};

/// Benchmarks and workloads, which [`run`](Self::run) measures one at a time in the order given.
///
/// A case may borrow whatever lives until `run`, and nothing else:
///
/// ```compile_fail,E0597
/// let mut suite = cyclometer_bench::Suite::from_args();
/// {
///     let fixture = vec![1, 2, 3];
///     suite.bench("dead", || fixture.len());
/// }
/// suite.run();
/// ```
#[must_use = "nothing is measured until `run` is called"]
pub struct Suite<'a> {
    session: Session,
    /// Only `run` drops these. A destructor would forbid borrowing what is declared after the suite.
    entries: ManuallyDrop<Vec<(Case, Body<'a>)>>,
    group: Option<String>,
}

enum Body<'a> {
    Benchmark(Box<dyn FnMut(&mut Bencher<'_>) + 'a>),
    Workload(Box<dyn FnMut(&mut Workload<'_>) + 'a>),
}

impl<'a> Suite<'a> {
    /// An empty suite, set up from the command line and the `CYCLOMETER_*` environment variables.
    ///
    /// It ends the process after `--help`, and with one line and status 2 after a bad option.
    pub fn from_args() -> Self {
        let session = Options::from_args(std::env::args_os().skip(1).collect()).and_then(Session::new);
        let session = session.unwrap_or_else(|error| error.exit());
        Self { session, entries: ManuallyDrop::default(), group: None }
    }

    /// Adds a benchmark of `body`, as [`Bencher::iter`] runs it.
    ///
    /// ```
    /// use std::hint::black_box;
    /// let mut suite = cyclometer_bench::Suite::from_args();
    /// let words = ["b", "a", "c"];
    /// suite.bench("join", || black_box(&words).join(" "));
    /// suite.run();
    /// ```
    pub fn bench<O>(&mut self, name: &str, mut body: impl FnMut() -> O + 'a) -> &mut Case {
        self.bench_with(name, move |bencher| bencher.iter(&mut body))
    }

    /// Adds a benchmark with untimed setup and teardown around one call of a [`Bencher`] form.
    /// The setup runs only if the filters select the case.
    ///
    /// ```
    /// # let mut suite = cyclometer_bench::Suite::from_args();
    /// suite.bench_with("search", |bencher| {
    ///     let sorted: Vec<u32> = (0..1_000_000).collect();
    ///     bencher.iter(|| sorted.binary_search(std::hint::black_box(&77)));
    /// });
    /// # suite.run();
    /// ```
    pub fn bench_with(&mut self, name: &str, body: impl FnMut(&mut Bencher<'_>) + 'a) -> &mut Case {
        self.add(name, Body::Benchmark(Box::new(body)))
    }

    /// Adds a benchmark for each combination in a [`Matrix`], named `name/key=value/…` and so labelled.
    pub fn matrix<P: 'a>(&mut self, name: &str, matrix: Matrix<P>, body: impl Fn(&mut Bencher<'_>, &P) + 'a) {
        let body = Rc::new(body);
        for (labels, point) in matrix.points {
            let body = Rc::clone(&body);
            let case = self.bench_with(name, move |bencher| body(bencher, &point));
            for (key, value) in labels {
                case.name += &format!("/{key}={value}");
                case.label(&key, value);
            }
        }
    }

    /// Names the cases that `register` adds `name/…`, and gives them the label `group`.
    ///
    /// ```
    /// # let mut suite = cyclometer_bench::Suite::from_args();
    /// suite.group("text", |suite| {
    ///     suite.bench("upper", || "abc".to_uppercase());
    ///     suite.bench("lower", || "ABC".to_lowercase());
    /// });
    /// # suite.run();
    /// ```
    pub fn group(&mut self, name: &str, register: impl FnOnce(&mut Self)) {
        let outer = self.group.replace(self.full_name(name));
        register(self);
        self.group = outer;
    }

    /// Adds a [`Workload`]: a long or stateful body that runs once and is reported in totals.
    pub fn workload(&mut self, name: &str, body: impl FnMut(&mut Workload<'_>) + 'a) -> &mut Case {
        self.add(name, Body::Workload(Box::new(body)))
    }

    /// Adds a line to the report's header, for whatever else the results depend on.
    ///
    /// ```
    /// # let mut suite = cyclometer_bench::Suite::from_args();
    /// suite.provenance("corpus: 2 MB of English");
    /// # suite.run();
    /// ```
    pub fn provenance(&mut self, line: &str) {
        self.session.provenance(line);
    }

    /// Measures and reports. Under `cargo test` it runs each body once instead.
    ///
    /// The status is 0; or 1 if a case panicked or a gate failed; or 2 if a document could not be written;
    /// or 3 if a gate could not be decided.
    pub fn run(self) -> ExitCode {
        let Self { mut session, entries, .. } = self;
        // Fixtures outlive the report, as they would have if they were borrowed.
        let mut entries = ManuallyDrop::into_inner(entries);
        for (case, body) in &mut entries {
            match body {
                Body::Benchmark(body) => session.benchmark(case.clone(), body),
                Body::Workload(body) => session.workload(case.clone(), body),
            }
        }
        ExitCode::from(session.report())
    }

    fn full_name(&self, name: &str) -> String {
        self.group.as_ref().map_or_else(|| name.to_owned(), |group| format!("{group}/{name}"))
    }

    fn add(&mut self, name: &str, body: Body<'a>) -> &mut Case {
        let mut case = Case::new(self.full_name(name), Pace::default());
        if let Some(group) = &self.group {
            case.label("group", group);
        }
        let index = self.entries.len();
        self.entries.push((case, body));
        &mut self.entries[index].0
    }
}

impl fmt::Debug for Suite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite").field("cases", &self.entries.len()).finish_non_exhaustive()
    }
}
