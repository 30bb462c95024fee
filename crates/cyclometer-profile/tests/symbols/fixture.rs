//! Builds programs, and asks cyclometer and LLVM about them.

use std::fs;
use std::ops::Range;
use std::process::Command;

use cyclometer_profile::engine::module::{
    AddressRole, Evidence, Module, ModuleKind, RelativeAddress, Symbol,
};
use cyclometer_profile::engine::symbols::{Search, Symbolizer, build_id};
use cyclometer_testkit::{Scratch, has_tool};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};

/// A directory that holds the programs' sources.
pub(crate) struct Workshop(pub(crate) Scratch);

/// Addresses as the linker gave them, and what to subtract for relative ones.
#[derive(Clone)]
pub(crate) struct Code {
    pub(crate) linked: Range<u64>,
    pub(crate) origin: u64,
}

impl Code {
    pub(crate) fn relative(&self) -> Range<u64> {
        self.linked.start - self.origin..self.linked.end - self.origin
    }
}

impl Workshop {
    /// `None`, and a visible skip, without LLVM or one of `tools`.
    pub(crate) fn with(tools: &[&str]) -> Option<Self> {
        let present = ["clang", "ld.lld", "llvm-symbolizer"].iter().chain(tools).all(|tool| has_tool(tool));
        let workshop = Self(present.then(Scratch::new)?);
        workshop.write("shop.c", include_str!("programs/shop.c"));
        workshop.write("shop.rs", include_str!("programs/shop.rs"));
        Some(workshop)
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.file(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&path);
        fs::write(path, content).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.0.path().join(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// Runs words that are split at spaces, and gives their output.
    pub(crate) fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        let output = command.args(words).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The file as a recording made now would have it.
    pub(crate) fn module(&self, name: &str, kind: ModuleKind) -> Module {
        let path = self.path(name);
        Module { build_id: build_id(path.as_ref()), path, kind, evidence: Evidence::default() }
    }

    pub(crate) fn search(&self, directory: &str) -> Search {
        Search { directories: vec![self.path(directory).into()], ..Search::default() }
    }

    pub(crate) fn section(&self, name: &str, section: &str) -> Code {
        let bytes = self.read(name);
        let file = object::File::parse(&*bytes).unwrap();
        let section = file.section_by_name(section).unwrap();
        let origin = match file.format() {
            object::BinaryFormat::Elf => section.address() - section.file_range().unwrap().0,
            object::BinaryFormat::Pe => file.relative_address_base(),
            _ => file.segments().find(|segment| segment.name() == Ok(Some("__TEXT"))).unwrap().address(),
        };
        Code { linked: section.address()..section.address() + section.size(), origin }
    }

    pub(crate) fn text(&self, name: &str) -> Code {
        self.section(name, ".text")
    }

    /// The first function of an ELF file whose name holds `part`.
    pub(crate) fn function(&self, name: &str, part: &str) -> Code {
        let bytes = self.read(name);
        let file = object::File::parse(&*bytes).unwrap();
        let mut functions = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.size() > 0);
        let symbol = functions.find(|symbol| symbol.name().unwrap().contains(part)).unwrap();
        Code { linked: symbol.address()..symbol.address() + symbol.size(), ..self.text(name) }
    }

    /// LLVM's frames for each address, or none where it has no line or no function.
    pub(crate) fn llvm(&self, name: &str, code: &Code) -> Vec<Vec<Symbol>> {
        let addresses: String = code.linked.clone().map(|address| format!(" {address:#x}")).collect();
        let output =
            self.run(&format!("llvm-symbolizer --no-demangle --output-style=JSON --obj={name}{addresses}"));
        let answers: Vec<serde_json::Value> = serde_json::from_str(&output).unwrap();
        let frames = answers.iter().map(|answer| {
            let frames = answer["Symbol"].as_array().unwrap().iter().map(|frame| Symbol {
                function: cyclometer_profile::engine::symbols::demangle(
                    frame["FunctionName"].as_str().unwrap(),
                )
                .into(),
                file: frame["FileName"].as_str().map(String::from),
                line: frame["Line"].as_u64().map(|line| line as u32).filter(|&line| line != 0),
            });
            Some(frames.collect::<Vec<_>>())
                .filter(|frames| frames[0].line.is_some() && !frames[0].function.is_empty())
                .unwrap_or_default()
        });
        frames.collect()
    }
}

/// Our frames for each address, and the problems as text.
pub(crate) fn ours(module: &Module, search: Search, code: &Code) -> (Vec<Vec<Symbol>>, String) {
    let mut symbolizer = Symbolizer::new(search);
    let lookup = |address| symbolizer.lookup(module, RelativeAddress(address), AddressRole::Executing);
    let frames = code.relative().map(lookup).collect();
    let problems = symbolizer.problems();
    assert!(problems.len() <= 1 && problems.iter().all(|problem| problem.remedy().is_some()), "{problems:?}");
    (frames, problems.iter().map(ToString::to_string).collect())
}

/// Agreement wherever LLVM has a line, which somewhere must be two inlined calls deep.
#[track_caller]
pub(crate) fn assert_agrees(module: &Module, search: Search, code: &Code, expected: &[Vec<Symbol>]) {
    let (found, problems) = ours(module, search, code);
    assert_eq!(problems, "");
    assert_eq!(found.len(), expected.len());
    for ((found, expected), address) in found.iter().zip(expected).zip(code.linked.clone()) {
        if !expected.is_empty() {
            assert_eq!(found, expected, "at {address:#x}");
        }
    }
    assert!(expected.iter().any(|frames| frames.len() >= 3), "nothing was inlined");
}

/// The functions that are named at all, in order of name and between spaces, and the problems.
pub(crate) fn names(module: &Module, search: Search, code: &Code) -> (String, String) {
    let (frames, problems) = ours(module, search, code);
    let names: std::collections::BTreeSet<_> =
        frames.into_iter().flatten().map(|symbol| symbol.function).collect();
    (Vec::from_iter(names).join(" "), problems)
}

#[track_caller]
pub(crate) fn assert_names(module: &Module, search: Search, code: &Code, functions: &str, problem: &str) {
    let (found, problems) = names(module, search, code);
    assert_eq!(found, functions, "{problems}");
    assert!(problems.contains(problem) && problems.is_empty() == problem.is_empty(), "{problems:?}");
}

pub(crate) const ALL: &str = "gross hidden tax total";
pub(crate) const NOT_INLINED: &str = "hidden total";
