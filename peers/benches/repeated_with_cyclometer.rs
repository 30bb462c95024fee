mod repeated;

fn main() -> std::process::ExitCode {
    let fixtures = &repeated::fixtures();
    // As a command, it runs every body this often.
    if let Some(rounds) = std::env::args().nth(1).and_then(|arg| arg.strip_prefix("rounds=")?.parse().ok()) {
        (0..rounds).for_each(|_: u32| repeated::BODIES.iter().for_each(|(_, body)| body(fixtures)));
        return std::process::ExitCode::SUCCESS;
    }
    let mut suite = cyclometer_bench::Suite::from_args();
    for (name, body) in repeated::BODIES {
        suite.bench(name, move || body(fixtures));
    }
    suite.run()
}
