use std::hint::black_box;

use cyclometer_bench::Suite;
use office::{Flat, Person, Rising, Tax, Team};

fn numbers(count: u32, below: u32) -> Vec<u32> {
    (1..=count).map(|index| (index.wrapping_mul(2_246_822_519) >> 7) % below).collect()
}

fn team(levels: u32) -> Team {
    Team { heads: levels, parts: (0..levels.min(3)).map(|_| team(levels - 1)).collect() }
}

fn main() -> std::process::ExitCode {
    let person = |age: &u32| Person { name: format!("Alex Morgan the {age}th"), age: *age };
    let people: Vec<Person> = numbers(300, 70).iter().map(person).collect();
    let names: Vec<String> = people.iter().map(|person| person.name.clone()).collect();
    let taxes: [Box<dyn Tax>; 2] = [Box::new(Flat(0.2)), Box::new(Rising(1e-6))];
    let (tickets, firm, minutes) = (numbers(2000, 9000), team(7), names.join(" "));
    let pays: Vec<f64> = tickets.iter().map(|pay| f64::from(*pay)).collect();
    let folder = std::env::temp_dir();

    let mut suite = Suite::from_args();
    suite.bench("seniors", || office::seniors(black_box(&people)));
    suite.bench("greatest", || office::greatest(black_box(&names)));
    suite.bench("withheld", || office::withheld(black_box(&taxes), &pays));
    suite.bench("depth", || black_box(&firm).depth());
    suite.bench("inline", || {
        let young = black_box(&people).iter().filter(|person| person.age < 30);
        young.count()
    });
    suite.bench("links", || office::links(black_box(&names)));
    suite.bench_with("overtime", |bencher| {
        let hours = numbers(200_000, 16);
        bencher.iter(|| office::overtime(black_box(&hours)));
    });
    suite.bench("forward", || office::forward(black_box(&tickets)));
    suite.bench("badges", || office::badges(black_box(&people)));
    suite.bench("serve", || office::serve(black_box(&tickets)));
    suite.bench("payroll", || office::payroll(black_box(&people), black_box(false)));
    suite.bench("filed", || office::filed(black_box(&names), &folder));
    suite.bench("passcode", || office::passcode(black_box(&tickets)));
    suite.bench("digest", || office::digest(black_box(&minutes)));
    suite.bench_with("archive", |bencher| {
        let numbers = numbers(100_000, 1 << 20);
        bencher.iter(|| office::archive(black_box(&numbers)));
    });
    suite.run()
}
