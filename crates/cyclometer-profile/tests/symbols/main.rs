//! Symbols of ELF, Mach-O and PE files that the tests build, held against `llvm-symbolizer`.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod branches;
mod damage;
mod elf;
mod fixture;
mod host;
mod macho;
mod pe;
mod trust;
mod unwind_built;
mod unwind_recorded;
