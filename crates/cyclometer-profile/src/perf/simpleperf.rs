//! The symbols that simpleperf saves with a recording, since an Android device's files are seldom at hand.
//!
//! The layouts are those of its `record_file_format.h` and `record_file.proto`.

use std::sync::Arc;

use prost::Message;
use rustc_hash::FxHashMap;

use crate::bytes::Bytes;
use crate::module::Symbol;
use crate::record::{DescribedFrame, Mapping, Record, Sink, StackEntry};
use crate::sum::AddressSpaces;
use crate::symbols::demangle;

const KERNEL: u32 = 0;
const ELF: u32 = 2;
const DEX: u32 = 3;
const SYMBOL_MAP: u32 = 4;

#[derive(Clone, PartialEq, Message)]
struct File {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(uint32, tag = "2")]
    kind: u32,
    /// Of the first executable segment.
    #[prost(uint64, tag = "3")]
    lowest_address: u64,
    #[prost(message, repeated, tag = "4")]
    functions: Vec<Function>,
    #[prost(message, optional, tag = "6")]
    elf: Option<Elf>,
}

#[derive(Clone, PartialEq, Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    address: u64,
    #[prost(uint32, tag = "2")]
    length: u32,
    #[prost(string, tag = "3")]
    name: String,
}

#[derive(Clone, PartialEq, Message)]
struct Elf {
    /// Where in the file the lowest address lies.
    #[prost(uint64, tag = "1")]
    offset: u64,
}

impl File {
    /// The layout from before protocol buffers.
    fn parse_plain(bytes: &[u8]) -> Option<Self> {
        let bytes = &mut Bytes(bytes);
        let (path, kind, lowest_address) = (bytes.terminated()?, bytes.u32()?, bytes.u64()?);
        let functions = (0..bytes.u32()?)
            .map(|_| {
                Some(Function { address: bytes.u64()?, length: bytes.u32()?, name: bytes.terminated()? })
            })
            .collect::<Option<_>>()?;
        let elf = bytes.u64().filter(|_| kind == ELF).map(|offset| Elf { offset });
        Some(Self { path, kind, lowest_address, functions, elf })
    }

    /// The function at `address` of a process, which is `offset` in the file.
    fn function(&self, mapping: &Mapping, address: u64, offset: u64) -> Option<&Function> {
        let address = match (self.kind, self.elf.as_ref().filter(|elf| elf.offset != u64::MAX)) {
            (KERNEL | SYMBOL_MAP, _) => address,
            // ART describes the code it compiles by ELF files that hold absolute addresses.
            (ELF, _) if self.path.contains("_jit_app_cache") || self.path.contains("_jit_zygote_cache") => {
                address
            }
            (ELF, Some(elf)) => offset.wrapping_sub(elf.offset).wrapping_add(self.lowest_address),
            (ELF, None) => address.wrapping_sub(mapping.start.0).wrapping_add(self.lowest_address),
            (DEX, _) => offset,
            _ => return None,
        };
        let after = self.functions.partition_point(|function| function.address <= address);
        self.functions[..after]
            .last()
            .filter(|function| address - function.address < u64::from(function.length))
    }
}

/// The files of a recording that have symbols.
#[derive(Debug, Default)]
pub(super) struct Files(FxHashMap<String, File>);

impl Files {
    pub(super) fn add(&mut self, section: &[u8], is_plain: bool) -> Option<()> {
        let mut section = Bytes(section);
        while !section.0.is_empty() {
            let bytes = section.sized()?;
            let mut file = if is_plain { File::parse_plain(bytes)? } else { File::decode(bytes).ok()? };
            file.functions.sort_by_key(|function| function.address);
            for function in &mut file.functions {
                function.name = format!("{:.4096}", demangle(&function.name));
            }
            // Every frame gets a copy of the name and the path.
            if file.path.len() <= 4096 {
                self.0.insert(file.path.clone(), file);
            }
        }
        Some(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Names the frames of samples on their way to another sink.
pub(super) struct Namer<'a> {
    files: &'a Files,
    spaces: AddressSpaces<Option<(&'a File, Arc<Mapping>)>>,
    sink: &'a mut dyn Sink,
}

impl<'a> Namer<'a> {
    pub(super) fn new(files: &'a Files, sink: &'a mut dyn Sink) -> Self {
        Self { files, spaces: AddressSpaces::default(), sink }
    }

    fn describe(&self, process: cyclometer::ProcessId, entry: &StackEntry) -> Option<DescribedFrame> {
        let (process, address, role) = match *entry {
            StackEntry::User(address, role) => (Some(process), address, role),
            StackEntry::Kernel(address, role) => (None, address, role),
            StackEntry::Described(_) => return None,
        };
        let (mapped, offset) = self.spaces.find(process, address)?;
        let (file, mapping) = mapped.as_ref()?;
        // simpleperf saves the symbols that hold the addresses as they are, and steps back into most calls itself.
        let function = file.function(mapping, address.0, offset.0)?;
        Some(DescribedFrame {
            module: Some(mapping.module.clone()),
            address: Some((offset, role)),
            symbol: Some(Symbol { function: function.name.clone(), ..Symbol::default() }),
        })
    }
}

impl Sink for Namer<'_> {
    fn kernel_events(&mut self) -> Option<&mut dyn crate::trace::Receiver> {
        self.sink.kernel_events()
    }

    fn take(&mut self, mut record: Record) {
        self.spaces.follow(&record);
        match &mut record {
            Record::Map(mapping) => {
                let file = self.files.0.get(&mapping.module.path);
                self.spaces.map(mapping, file.map(|file| (file, Arc::new(mapping.clone()))));
            }
            Record::Sample(sample) => {
                for entry in &mut sample.stack {
                    if let Some(frame) = self.describe(sample.task.process, entry) {
                        *entry = StackEntry::Described(Box::new(frame));
                    }
                }
            }
            _ => {}
        }
        self.sink.take(record);
    }
}
