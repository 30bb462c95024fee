//! A stand-in for a user's benchmarks. `NAME` in the environment adds cases that have it wherever text can go.

use std::hint::black_box;

fn main() -> std::process::ExitCode {
    let mut suite = cyclometer_bench::Suite::from_args();
    let length = black_box(LENGTH);
    suite.bench("numbers", move || (0..length).fold(0, u32::max));
    if let Ok(name) = std::env::var("NAME") {
        let sum = move || (0..length).fold(0, u32::wrapping_add); // REMARK
        suite.provenance(&name);
        suite.bench(&name, sum).label(&name, &name).rate(&name, 1.0, &name);
        suite.bench("skipped", || 0).skip(&name);
        let window = name.clone();
        suite.workload("workload", move |workload| workload.window(&window, |_| ()));
        suite.bench("broken", move || std::panic::resume_unwind(Box::new(name.clone())) as ());
    }
    suite.run()
}
