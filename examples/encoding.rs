//! From a name to its encoding to a count. Give it any events that `cyclometer list` shows.

use std::error::Error;

use cyclometer::Request;

fn main() -> Result<(), Box<dyn Error>> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names.push("L1-dcache-load-misses,page-faults".to_owned());
    }
    let request = Request::new(names)?;
    for encoding in request.encodings()? {
        match encoding.config {
            Some(config) => println!("{} is {} {config:#x}", encoding.name, encoding.kind.unwrap_or("event")),
            None => println!("{} has no encoding here", encoding.name),
        }
    }
    let (_, readings) = request.plan()?.open()?.measure(|| vec![1_u8; 1 << 20]);
    println!("{readings}");
    Ok(())
}
