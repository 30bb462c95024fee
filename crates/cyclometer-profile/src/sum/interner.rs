//! Gives each distinct module, frame and stack one id.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::AddressSpaces;
use crate::module::{Module, RelativeAddress};
use crate::profile::{Frame, FrameId, ModuleId, Profile, Stack, StackId};
use crate::record::{Sample, StackEntry};

/// A mapped module. It enters the profile only once a sample falls in it.
#[derive(Debug)]
pub(super) struct Mapped {
    module: Module,
    id: OnceLock<ModuleId>,
}

impl Mapped {
    pub(super) fn new(module: Module) -> Arc<Self> {
        Arc::new(Self { module, id: OnceLock::new() })
    }
}

#[derive(Debug, Default)]
pub(super) struct Interner {
    modules: FxHashMap<Module, ModuleId>,
    frames: FxHashMap<Frame, FrameId>,
    stacks: FxHashMap<Stack, StackId>,
}

impl Interner {
    pub(super) fn stack(&mut self, sample: &Sample, spaces: &AddressSpaces<Arc<Mapped>>) -> Option<StackId> {
        sample.stack.iter().rev().fold(None, |caller, entry| {
            let frame = self.place(entry, sample, spaces);
            let next = FrameId(self.frames.len() as u32);
            let frame = *self.frames.entry(frame).or_insert(next);
            let next = StackId(self.stacks.len() as u32);
            Some(*self.stacks.entry(Stack { frame, caller }).or_insert(next))
        })
    }

    fn place(&mut self, entry: &StackEntry, sample: &Sample, spaces: &AddressSpaces<Arc<Mapped>>) -> Frame {
        let (process, address, role) = match entry {
            StackEntry::User(address, role) => (Some(sample.task.process), *address, *role),
            StackEntry::Kernel(address, role) => (None, *address, *role),
            StackEntry::Described(frame) => {
                return Frame {
                    module: frame.module.as_ref().map(|module| self.module(module)),
                    address: frame.address,
                    symbol: frame.symbol.clone().map(Box::new),
                };
            }
        };
        let (module, address) = match spaces.find(process, address) {
            Some((mapped, offset)) => (Some(*mapped.id.get_or_init(|| self.module(&mapped.module))), offset),
            None => (None, RelativeAddress(address.0)),
        };
        Frame { module, address: Some((address, role)), symbol: None }
    }

    fn module(&mut self, module: &Module) -> ModuleId {
        self.modules.get(module).copied().unwrap_or_else(|| {
            let id = ModuleId(self.modules.len() as u32);
            self.modules.insert(module.clone(), id);
            id
        })
    }

    pub(super) fn finish(self, profile: &mut Profile) {
        profile.modules = by_id(self.modules);
        profile.frames = by_id(self.frames);
        profile.stacks = by_id(self.stacks);
    }
}

fn by_id<T, Id: Ord + Copy>(ids: FxHashMap<T, Id>) -> Vec<T> {
    let mut pairs: Vec<(T, Id)> = ids.into_iter().collect();
    pairs.sort_unstable_by_key(|(_, id)| *id);
    pairs.into_iter().map(|(value, _)| value).collect()
}
