//! The build script. It makes a function of each block of Rust in the manual, for the test beside it.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variables that the blocks take for granted. `stand_ins.rs` has the functions.
const VARIABLES: &str = r#"let mut data = vec![3, 1, 2]; let text = "1 2 3"; let sorted = [7, 77];"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../README.md\ncargo::rerun-if-changed=../docs");
    let mut pages = vec![PathBuf::from("../README.md")];
    for entry in fs::read_dir("../docs")? {
        pages.extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|end| end == "md")));
    }
    pages.sort();
    let mut list = String::new();
    for page in &pages {
        let text = fs::read_to_string(page)?;
        let mut lines = text.lines().enumerate();
        while let Some((index, _)) = lines.find(|(_, line)| *line == "```rust") {
            let block = lines.by_ref().map(|(_, line)| line).take_while(|line| *line != "```");
            let source = block.collect::<Vec<_>>().join("\n");
            let place = format!("{}:{}", page.file_name().unwrap_or_default().display(), index + 1);
            writeln!(
                list,
                "Block {{ place: {place:?}, source: {source:?}, run: || {{ {} }} }},",
                body(&source)
            )?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("blocks.rs"), format!("&[\n{list}]"))?)
}

fn body(source: &str) -> String {
    if source.contains("fn main()") {
        format!("{source}\nOk(main())")
    } else if source.contains("suite.") {
        format!(
            "{VARIABLES} let mut suite = cyclometer_bench::Suite::from_args();\n{source}\nOk(suite.run())"
        )
    } else {
        format!("{VARIABLES}\n{source}\nOk(ExitCode::SUCCESS)")
    }
}
