//! From the kernel's mappings to modules.

use cyclometer::ProcessId;
use rustc_hash::FxHashMap;

use super::abi::{KERNEL_NAME, kind, misc};
use super::framing::Raw;
use crate::bytes::{Bytes, text};
use crate::module::{BuildId, Evidence, KernelAnchor, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::Mapping;

/// What a recording says of its modules apart from their mappings.
#[derive(Debug, Default)]
pub(super) struct Modules {
    pub(super) host: Option<String>,
    /// By path. `None` where two files had one path, as they may in containers.
    build_ids: FxHashMap<String, Option<BuildId>>,
    anchor: Option<KernelAnchor>,
}

impl Modules {
    /// Takes a `perf_record_header_build_id`.
    pub(super) fn add_build_id(&mut self, record: Raw<'_>) -> Option<()> {
        let mut body = Bytes(record.body);
        let (_process, id) = (body.u32()?, body.array::<24>()?);
        let length = if record.misc & misc::BUILD_ID_SIZE != 0 { id[20].min(20) } else { 20 };
        let id = build_id(&id[..length.into()]);
        let mut path = text(body.0);
        match record.misc & misc::MODE {
            misc::GUEST_KERNEL | misc::GUEST_USER => return Some(()),
            // perf lists the kernel under the path of a vmlinux if it found one.
            misc::KERNEL if !path.starts_with('[') && !path.contains(".ko") => path = KERNEL_NAME.into(),
            _ => {}
        }
        let known = self.build_ids.entry(path).or_insert_with(|| id.clone());
        known.take_if(|known| Some(&*known) != id.as_ref());
        Some(())
    }

    /// Reads an `MMAP` or `MMAP2` record.
    pub(super) fn mapping(&mut self, record: Raw<'_>) -> Option<Mapping> {
        let mut body = Bytes(record.body);
        let (process, _thread) = (ProcessId(body.u32()?), body.u32()?);
        let (start, length, offset) = (body.u64()?, body.u64()?, body.u64()?);
        let (mut id, mut inode) = (None, None);
        if record.kind == kind::MMAP2 {
            let (identity, _protection_and_flags) = (body.array::<24>()?, body.u64()?);
            if record.misc & misc::MMAP_BUILD_ID != 0 {
                id = build_id(&identity[4..][..identity[0].min(20).into()]);
            } else {
                inode = Bytes(&identity[8..]).u64().filter(|&inode| inode != 0);
            }
        }
        let path = text(body.0);
        if record.misc & misc::MODE == misc::KERNEL {
            let Some(symbol) = path.strip_prefix(KERNEL_NAME) else {
                // Hidden addresses all read as 0, and the last module then seems to hold the whole kernel.
                return Some(self.kernel_mapping(path, id, start, if start == 0 { 0 } else { length }));
            };
            self.anchor = (offset != 0 && !symbol.is_empty())
                .then(|| KernelAnchor { symbol: format!("{symbol:.256}"), address: VirtualAddress(offset) });
            // A user who may not see the kernel's addresses records it as empty, at 0.
            let length = if length == 0 { u64::MAX } else { length };
            return Some(self.kernel_mapping(KERNEL_NAME.into(), id, start, length));
        }
        let kind = if path == "[vdso]" {
            ModuleKind::Vdso
        } else if id.is_none() && is_anonymous(&path) {
            ModuleKind::Jit(process)
        } else {
            ModuleKind::Elf
        };
        let offset = match kind {
            ModuleKind::Jit(_) => start,
            // Old kernels give the address for memory that has no file.
            ModuleKind::Vdso => 0,
            _ => offset,
        };
        let mut module = self.module(path, kind, id);
        module.evidence.inode = inode.filter(|_| kind == ModuleKind::Elf);
        let (start, offset) = (VirtualAddress(start), RelativeAddress(offset));
        Some(Mapping { process: Some(process), start, length, offset, module })
    }

    /// Reads a `KSYMBOL` record, which places a BPF program or a trampoline. `Some(None)` if it removes one.
    pub(super) fn kernel_symbol(&self, record: Raw<'_>) -> Option<Option<Mapping>> {
        let mut body = Bytes(record.body);
        let (start, length, _type, flags) = (body.u64()?, body.u32()?, body.u16()?, body.u16()?);
        Some((flags & 1 == 0).then(|| self.kernel_mapping(text(body.0), None, start, length.into())))
    }

    fn kernel_mapping(&self, path: String, id: Option<BuildId>, start: u64, length: u64) -> Mapping {
        let mut module = self.module(path, ModuleKind::Kernel, id);
        module.evidence.kernel_anchor = self.anchor.clone();
        Mapping {
            process: None,
            start: VirtualAddress(start),
            length,
            offset: RelativeAddress(start),
            module,
        }
    }

    fn module(&self, path: String, kind: ModuleKind, id: Option<BuildId>) -> Module {
        let build_id = id.or_else(|| self.build_ids.get(&path).cloned().flatten());
        Module { path, kind, build_id, evidence: Evidence { host: self.host.clone(), ..Evidence::default() } }
    }
}

fn build_id(bytes: &[u8]) -> Option<BuildId> {
    bytes.iter().any(|&byte| byte != 0).then(|| BuildId::Elf(bytes.into()))
}

fn is_anonymous(path: &str) -> bool {
    let starts = ["//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "[anon", "[heap]", "[stack"];
    path.is_empty() || starts.iter().any(|start| path.starts_with(start))
}
