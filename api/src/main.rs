//! Prints the items of the rustdoc JSON file that it is given, one on each line.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: cyclometer-api RUSTDOC_JSON")?;
    // Auto traits stay in: losing `Send` breaks a caller as surely as losing a method.
    let api = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?;
    print!("{api}");
    Ok(())
}
