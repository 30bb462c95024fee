//! Unwinding synthetic stacks through real binaries.

use std::collections::HashMap;

use cyclometer::ProcessId;
use cyclometer_profile::engine::module::{AddressRole, Module, ModuleKind, RelativeAddress, VirtualAddress};
use cyclometer_profile::engine::record::Completeness::{self, Broken, Complete, TooDeep};
use cyclometer_profile::engine::record::{Mapping, Record, StackEntry};
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::unwind::Architecture::{self, Arm64, Riscv64, X86_64};
use cyclometer_profile::engine::unwind::{Registers, Unwinder};
use object::{Object, ObjectSymbol};

use crate::damage::damaged_copies;
use crate::fixture::Workshop;

const LOADED_AT: u64 = 0x55_0000_0000;
const SP: u64 = 0x7f_ffff_0000;
const PROCESS: ProcessId = ProcessId(7);

struct Program {
    architecture: Architecture,
    module: Module,
    labels: HashMap<String, u64>,
}

impl Program {
    fn build(shop: &Workshop, architecture: Architecture, prelude: &str, link: &str) -> Self {
        let (target, source) = match architecture {
            X86_64 => ("x86_64", include_str!("programs/x86_64.s")),
            _ => ("aarch64", include_str!("programs/arm64.s")),
        };
        shop.write("program.s", format!("{prelude}\n{source}"));
        shop.run(&format!("clang --target={target}-linux-gnu -c program.s"));
        shop.run(&format!("ld.lld -shared --build-id {link} program.o -o program"));
        let (bytes, origin) = (shop.read("program"), shop.text("program").origin);
        let file = object::File::parse(&*bytes).unwrap();
        let symbols =
            file.symbols().filter(|symbol| symbol.address() != 0 && !symbol.name().unwrap().starts_with('$'));
        let labels = symbols.map(|symbol| (symbol.name().unwrap().into(), symbol.address()));
        let labels = labels.chain([("plt".into(), shop.section("program", ".plt").linked.start)]);
        let labels = labels.map(|(name, address)| (name, LOADED_AT + address - origin)).collect();
        Self { architecture, module: shop.module("program", ModuleKind::Elf), labels }
    }

    fn at(&self, label: &str) -> u64 {
        self.labels[label]
    }

    fn unwinder(&self) -> Unwinder {
        let mut unwinder = Unwinder::new(self.architecture, Search::default());
        let (start, offset, module) = (VirtualAddress(LOADED_AT), RelativeAddress(0), self.module.clone());
        unwinder.follow(&Record::Map(Mapping {
            process: Some(PROCESS),
            start,
            length: 0x1000,
            offset,
            module,
        }));
        unwinder
    }

    fn entries(
        &self,
        unwinder: &mut Unwinder,
        [pc, fp, lr]: [u64; 3],
        words: &[u64],
    ) -> (Vec<StackEntry>, Completeness) {
        let (mask, values) = match self.architecture {
            X86_64 => (0b111 << 6, vec![fp, SP, pc]),
            Arm64 => (0b1111 << 29, vec![fp, lr, SP, pc]),
            Riscv64 => (0b1_0000_0111, vec![pc, lr, SP, fp]),
        };
        let stack: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        unwinder.unwind(PROCESS, Registers { mask, values: &values }, &stack)
    }

    /// The callers' labels, with `!` after one that made no call.
    #[track_caller]
    fn assert_walk(&self, registers: [u64; 3], words: &[u64], callers: &str, end: Completeness) {
        let (entries, completeness) = self.entries(&mut self.unwinder(), registers, words);
        assert_eq!(entries[0], StackEntry::User(VirtualAddress(registers[0]), AddressRole::Executing));
        let expected = callers.split_whitespace().map(|label| match label.strip_suffix('!') {
            Some(label) => StackEntry::User(VirtualAddress(self.at(label)), AddressRole::Executing),
            None => StackEntry::User(VirtualAddress(self.at(label)), AddressRole::Return),
        });
        assert_eq!((&entries[1..], completeness), (&*expected.collect::<Vec<_>>(), end), "{:?}", self.labels);
    }
}

/// `outer`'s frame on arm64, whose return address is signed.
fn outer(program: &Program) -> [u64; 6] {
    [0, 0, 0, program.at("in_start") | 0x002a_5b80 << 32, 0, 0]
}

#[test]
fn arm64_unwinds_by_each_kind_of_table() {
    let Some(shop) = Workshop::with(&[]) else { return };
    for (prelude, link) in [("", "--eh-frame-hdr"), ("", ""), (".cfi_sections .debug_frame", "")] {
        let program = Program::build(&shop, Arm64, prelude, link);
        let (registers, stack) =
            ([program.at("in_leaf"), SP + 16, program.at("after_leaf")], outer(&program));
        program.assert_walk(registers, &stack, "after_leaf in_start", Complete);
        program.assert_walk(registers, &stack[..3], "after_leaf", TooDeep);
        program.assert_walk(registers, &[0, 0, 0, 0x1234, 0, 0], "after_leaf", Broken);
        program.assert_walk(registers, &[0; 6], "after_leaf", Broken);
    }
}

#[test]
fn arm64_passes_stubs_signal_frames_and_code_with_no_cfi() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let program = Program::build(&shop, Arm64, "", "--eh-frame-hdr");
    let (at, outer) = (|label| program.at(label), outer(&program));
    program.assert_walk([at("plt") + 36, SP + 16, at("after_stub")], &outer, "after_stub in_start", Complete);
    let pushed = [&[0, 0], &outer[..]].concat();
    program.assert_walk([at("plt") + 4, SP + 32, at("after_stub")], &pushed, "after_stub in_start", Complete);

    let bare = [&[SP + 48, at("after_bare"), 0, 0], &outer[..]].concat();
    program.assert_walk([at("in_leaf"), SP, at("in_bare")], &bare, "in_bare after_bare in_start", Complete);
    program.assert_walk([at("in_bare"), SP, at("in_bare")], &bare, "after_bare in_start", Complete);
    program.assert_walk([at("bare"), SP + 16, at("after_bare")], &outer, "after_bare in_start", Complete);

    let mut signal = vec![0; 39 + 33];
    signal[39 + 30..].copy_from_slice(&[at("after_leaf"), SP + 8 * 72, at("in_leaf")]);
    signal.extend(outer);
    program.assert_walk(
        [at("leaf"), 0, at("sigreturn")],
        &signal,
        "sigreturn! in_leaf! after_leaf in_start",
        Complete,
    );
}

#[test]
fn x86_64_unwinds_from_every_instruction_of_a_stub_and_from_an_epilogue() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let program = Program::build(&shop, X86_64, "", "--eh-frame-hdr");
    let at = |label| program.at(label);
    for (offset, pushes) in [(16, 0), (22, 0), (27, 1), (0, 1), (6, 2)] {
        let stack = [&vec![0; pushes][..], &[at("after_stub"), 0, at("in_start")]].concat();
        program.assert_walk(
            [at("plt") + offset, SP + 8 + 8 * pushes as u64, 0],
            &stack,
            "after_stub in_start",
            Complete,
        );
    }
    let stack = [at("after_leaf"), 0, at("in_start")];
    program.assert_walk([at("in_epilogue"), SP + 8, 0], &stack, "after_leaf in_start", Complete);
}

#[test]
fn x86_64_follows_frame_pointers_and_invents_nothing() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let program = Program::build(&shop, X86_64, "", "--eh-frame-hdr");
    let at = |label| program.at(label);
    let stack = [SP + 16, at("after_bare"), 0, at("in_start")];
    program.assert_walk([at("in_bare"), SP, 0], &stack, "after_bare in_start", Complete);
    program.assert_walk([at("after_push"), SP + 16, 0], &stack, "after_bare in_start", Complete);
    program.assert_walk([at("bare"), SP + 8, 0], &stack[1..], "after_bare in_start", Complete);
    // A zero frame pointer is no proof of a first frame, and a pointer to a function is no return address.
    program.assert_walk([at("in_bare"), 0, 0], &stack, "", Broken);
    program.assert_walk([at("in_bare"), SP, 0], &[SP + 16, at("bare")], "", Broken);

    let mut unwinder = program.unwinder();
    program.entries(&mut unwinder, [at("in_bare"), 0, 0], &stack);
    assert!(unwinder.problems()[0].text().contains("program: stacks break off"));
}

#[test]
fn the_tables_of_a_rebuilt_binary_are_not_used() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let program = Program::build(&shop, X86_64, "", "");
    Program::build(&shop, X86_64, ".data\n.byte 1", "");
    let (mut unwinder, stack) = (program.unwinder(), [program.at("after_leaf"), 0, program.at("in_start")]);
    let (entries, completeness) = program.entries(&mut unwinder, [program.at("in_epilogue"), 0, 0], &stack);
    assert_eq!((entries.len(), completeness), (1, Broken));
    assert!(unwinder.problems()[0].text().contains("program: refused: rebuilt"));
}

#[test]
fn riscv64_follows_frame_pointers_only() {
    let Some(shop) = Workshop::with(&[]) else { return };
    assert_eq!(Riscv64.register_mask(), None);
    let program = Program { architecture: Riscv64, ..Program::build(&shop, Arm64, "", "") };
    let at = |label| program.at(label);
    let stack = [SP + 32, at("after_leaf"), SP + 48, at("in_start")];
    program.assert_walk([at("in_leaf"), SP + 16, 0], &stack, "after_leaf in_start", TooDeep);
}

#[test]
fn damaged_tables_and_stacks_never_panic_or_loop() {
    let Some(shop) = Workshop::with(&[]) else { return };
    for architecture in [X86_64, Arm64] {
        let program = Program::build(&shop, architecture, "", "--eh-frame-hdr");
        let mut words: Vec<_> = program.labels.values().copied().collect();
        words.sort_unstable();
        words.extend([0, SP, SP + 16, u64::MAX]);
        for (round, copy) in damaged_copies(&shop.read("program")).enumerate() {
            shop.write("program", copy);
            let mut unwinder = program.unwinder();
            let pick = |place: usize| words[(round + 1) * (place + round / 7) % words.len()];
            let stack: Vec<_> = (2..90).map(pick).collect();
            for &pc in &words {
                let (entries, _) = program.entries(&mut unwinder, [pc, pick(0), pick(1)], &stack);
                assert!((1..=stack.len() + 2).contains(&entries.len()));
            }
        }
    }
}
