//! The stubs through which ELF code calls other modules. They have no symbols, so each is named after the
//! relocation of the slot that it jumps through.

use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget,
};
use rustc_hash::FxHashMap;

pub(crate) const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub(super) enum Target<'a> {
    Named(&'a [u8]),
    /// An indirect function, by the address of its resolver.
    ChosenBy(u64),
    /// The header, or a form that is not decoded.
    Unknown,
}

pub(super) struct Stubs<'a> {
    sections: Vec<(u64, &'a [u8])>,
    /// By the slot's address; read when first needed.
    relocations: Option<FxHashMap<u64, Relocation>>,
}

impl<'a> Stubs<'a> {
    pub(super) fn of(image: &object::File<'a>) -> Self {
        let sections = SECTIONS.iter().filter_map(|name| image.section_by_name(name));
        let sections = sections.filter_map(|section| Some((section.address(), section.data().ok()?)));
        Self { sections: sections.collect(), relocations: None }
    }

    /// `None` outside the stubs.
    pub(super) fn target(&mut self, image: &object::File<'a>, address: u64) -> Option<Target<'a>> {
        let &(start, code) =
            self.sections.iter().find(|(start, code)| address.wrapping_sub(*start) < code.len() as u64)?;
        let at = address.wrapping_sub(start) as usize;
        let slot = match image.architecture() {
            Architecture::X86_64 => x86_64_slot(start, code, at),
            Architecture::Aarch64 => arm64_slot(start, code, at),
            Architecture::Riscv64 => riscv64_slot(start, code, at),
            _ => None,
        };
        let relocations = self.relocations.get_or_insert_with(|| {
            let all = image.dynamic_relocations().into_iter().flatten();
            // Most are of pointers to data. Resolvers are in code.
            let text = image.section_by_name(".text").map_or(0..0, |text| super::section::addresses(&text));
            all.filter(|(_, relocation)| {
                relocation.target() != RelocationTarget::Absolute
                    || text.contains(&(relocation.addend() as u64))
            })
            .collect()
        });
        let target =
            slot.and_then(|slot| relocations.get(&slot)).and_then(|relocation| match relocation.target() {
                RelocationTarget::Symbol(index) => Some(Target::Named(
                    image.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name_bytes().ok()?,
                )),
                _ => Some(Target::ChosenBy(relocation.addend() as u64)),
            });
        Some(target.unwrap_or(Target::Unknown))
    }
}

fn word(code: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?))
}

/// `[endbr64] [bnd] jmp *slot(%rip)`, in entries of 16 bytes, or of 8 that end in a no-op.
fn x86_64_slot(start: u64, code: &[u8], at: usize) -> Option<u64> {
    let short =
        matches!(code, [0xff, 0x25, _, _, _, _, 0x66, 0x90, ..] | [0xf2, 0xff, 0x25, _, _, _, _, 0x90, ..]);
    let entry = &code[at - at % if short { 8 } else { 16 }..];
    let jump = entry.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(entry);
    let operand = jump.strip_prefix(&[0xf2]).unwrap_or(jump).strip_prefix(&[0xff, 0x25])?;
    let next = start.wrapping_add((code.len() - operand.len() + 4) as u64);
    Some(next.wrapping_add_signed((word(operand, 0)? as i32).into()))
}

/// `[bti c] adrp x16, page; ldr x17, [x16, offset]; add; [autia1716] br x17`.
fn arm64_slot(start: u64, code: &[u8], at: usize) -> Option<u64> {
    const BTI_C: u32 = 0xd503_245f;
    let at = at & !3;
    let at = if word(code, at)? == BTI_C { at + 4 } else { at };
    let mut earlier = (0..5).filter_map(|back| at.checked_sub(4 * back));
    let at = earlier.find(|&at| word(code, at).is_some_and(|word| word & 0x9f00_001f == 0x9000_0010))?;
    let (adrp, load) = (word(code, at)?, word(code, at + 4)?);
    let pages = (((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
    let page = (start.wrapping_add(at as u64) & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
    Some(page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
}

/// `auipc t3, high; ld t3, low(t3); jalr t1, t3; nop`.
fn riscv64_slot(start: u64, code: &[u8], at: usize) -> Option<u64> {
    let at = at & !15;
    let (auipc, load) = (word(code, at).filter(|word| word & 0xfff == 0xe17)?, word(code, at + 4)?);
    let distance = i64::from((auipc & !0xfff) as i32) + i64::from(load as i32 >> 20);
    Some(start.wrapping_add(at as u64).wrapping_add_signed(distance))
}
