//! Linux's own symbols, from `/proc/kallsyms`. They hold for one boot of one kernel, since each boot moves it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::locate::{Search, is_this_host};
use super::shortfall::{Shortfall, Worst};
use super::{demangle, host, identity};
use crate::module::{Module, Symbol};

/// `ffffffff81000000 T name`, then `\t[module]` unless it is the kernel's own.
pub(super) struct Line<'a> {
    pub(super) address: u64,
    is_code: bool,
    pub(super) name: &'a [u8],
    module: &'a [u8],
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.split(u8::is_ascii_whitespace);
        let address = u64::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok()?;
        let (kind, name) = (fields.next()?, fields.next()?);
        let is_code = matches!(kind, b"t" | b"T" | b"w" | b"W") && !matches!(name, b"_etext" | b"_einittext");
        Some(Self { address, is_code, name, module: fields.next().unwrap_or_default() })
    }
}

struct Entry {
    address: u64,
    /// In [`Symbols::names`].
    name: Range<u32>,
    /// An index into [`Symbols::modules`].
    module: u32,
    is_code: bool,
}

#[derive(Default)]
struct Symbols {
    entries: Vec<Entry>,
    names: Vec<u8>,
    modules: Vec<Vec<u8>>,
}

impl Symbols {
    fn read(path: &Path) -> Option<Self> {
        let mut input = BufReader::with_capacity(64 << 10, File::open(path).ok()?);
        let (mut symbols, mut text) = (Self::default(), Vec::new());
        while input.read_until(b'\n', &mut text).ok()? > 0 {
            if let Some(line) = Line::parse(&text) {
                if symbols.modules.last().is_none_or(|module| module != line.module) {
                    symbols.modules.push(line.module.to_vec());
                }
                let start = symbols.names.len() as u32;
                symbols.names.extend_from_slice(line.name);
                let (name, module) = (start..symbols.names.len() as u32, symbols.modules.len() as u32 - 1);
                symbols.entries.push(Entry { address: line.address, name, module, is_code: line.is_code });
            }
            text.clear();
        }
        symbols.entries.retain(|entry| entry.address != 0);
        symbols.entries.sort_by_key(|entry| (entry.address, entry.is_code));
        Some(symbols)
    }

    fn name(&self, entry: &Entry) -> &[u8] {
        &self.names[entry.name.start as usize..entry.name.end as usize]
    }

    /// The list has every function and no sizes. One ends at the next symbol of its module, and the last
    /// one with its page. Gives the name and the module.
    fn at(&self, address: u64) -> Option<(&[u8], &[u8])> {
        let (before, after) =
            self.entries.split_at(self.entries.partition_point(|entry| entry.address <= address));
        let entry = before.last().filter(|entry| entry.is_code)?;
        let module = &self.modules[entry.module as usize];
        let is_bounded = after.first().is_some_and(|next| self.modules[next.module as usize] == *module);
        (is_bounded || address <= entry.address | 0xfff).then(|| (self.name(entry), &module[..]))
    }
}

pub(super) struct Kernel {
    /// Where `proc` and `sys` are.
    root: PathBuf,
    symbols: Option<Symbols>,
    verdicts: FxHashMap<Module, Result<(), Shortfall>>,
}

impl Kernel {
    pub(super) fn running() -> Self {
        Self { root: "/".into(), symbols: None, verdicts: FxHashMap::default() }
    }

    pub(super) fn lookup(
        &mut self,
        module: &Module,
        search: &Search,
        address: u64,
        worst: &mut Worst,
    ) -> Option<Symbol> {
        if !self.verdicts.contains_key(module) {
            let verdict = self.verify(module, search);
            self.verdicts.insert(module.clone(), verdict);
        }
        self.verdicts[module].clone().map_err(|refusal| worst.note(refusal)).ok()?;
        if module.build_id.is_none() && loadable_name(module).is_none() {
            worst.note(Shortfall::Unverified);
        }
        let (name, owner) = self.symbols.as_ref()?.at(address)?;
        // Another module may have been loaded in the place of the recorded one.
        if loadable_name(module).is_some_and(|name| owner != format!("[{name}]").as_bytes()) {
            return None;
        }
        Some(Symbol {
            function: demangle(&String::from_utf8_lossy(name)).into_owned(),
            file: None,
            line: None,
        })
    }

    fn verify(&mut self, module: &Module, search: &Search) -> Result<(), Shortfall> {
        if let Some(recorded) = &module.build_id {
            let notes = match loadable_name(module) {
                Some(name) => format!("sys/module/{name}/notes/.note.gnu.build-id"),
                None => "sys/kernel/notes".into(),
            };
            if !host::build_id_in_notes(&self.root.join(notes))
                .is_some_and(|own| identity::same(recorded, &own))
            {
                return Err(Shortfall::OtherKernel);
            }
        }
        let anchor = module.evidence.kernel_anchor.as_ref().filter(|anchor| anchor.address.0 != 0);
        // Without address randomisation, the anchor alone is the same on most machines.
        let is_tied = is_this_host(module).unwrap_or(anchor.is_some() && module.build_id.is_some());
        if !is_tied || !booted_before_recording(&self.root, search) {
            return Err(Shortfall::OtherBoot);
        }
        let symbols = self
            .symbols
            .get_or_insert_with(|| Symbols::read(&self.root.join("proc/kallsyms")).unwrap_or_default());
        if symbols.entries.is_empty() {
            return Err(Shortfall::HiddenKernel);
        }
        match anchor {
            Some(anchor) => {
                let own =
                    symbols.entries.iter().find(|entry| symbols.name(entry) == anchor.symbol.as_bytes());
                own.filter(|own| own.address == anchor.address.0).map(drop).ok_or(Shortfall::OtherBoot)
            }
            None if search.recorded_at.is_none() => Ok(()),
            None => Err(Shortfall::HiddenKernel),
        }
    }
}

/// As kallsyms spells it. `None` for the kernel itself.
fn loadable_name(module: &Module) -> Option<String> {
    let name = module.name();
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let name = name.split_once(".ko").map(|(stem, _)| stem).or(bracketed)?;
    (!name.contains('.') && name != "kernel").then(|| name.replace('-', "_"))
}

pub(super) fn is_in_this_boot(search: &Search) -> bool {
    booted_before_recording(Path::new("/"), search)
}

fn booted_before_recording(root: &Path, search: &Search) -> bool {
    let statistics = fs::read_to_string(root.join("proc/stat")).unwrap_or_default();
    let seconds = statistics.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok());
    seconds.is_some_and(|seconds| {
        !search.is_after_recording(Ok(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)))
    })
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::Scratch;

    use super::*;
    use crate::module::{BuildId, Evidence, KernelAnchor, ModuleKind, VirtualAddress};

    const SYNTHETIC: &str = "1000 T _text\n1100 T schedule\n1200 T _etext\n9000 t read_disk\t[my_disk]\n";

    fn recorded(path: &str, id: u8, text: u64) -> Module {
        let kernel_anchor = Some(KernelAnchor { symbol: "_text".into(), address: VirtualAddress(text) });
        let evidence = Evidence { kernel_anchor, ..Evidence::default() };
        Module {
            path: path.into(),
            kind: ModuleKind::Kernel,
            build_id: Some(BuildId::Elf([id; 4].into())),
            evidence,
        }
    }

    /// On a synthetic machine that booted at second 100, and all of whose build ids are 1.
    fn name(kallsyms: &str, module: &Module, second: u64, address: u64) -> Result<String, Option<Shortfall>> {
        let root = Scratch::new();
        let note = [4u32.to_ne_bytes(), 4u32.to_ne_bytes(), 3u32.to_ne_bytes(), *b"GNU\0", [1; 4]].concat();
        for (path, content) in [
            ("proc/kallsyms", kallsyms.as_bytes()),
            ("proc/stat", b"btime 100\n"),
            ("sys/kernel/notes", &note),
            ("sys/module/my_disk/notes/.note.gnu.build-id", &note),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let search = Search {
            recorded_at: Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second)),
            ..Search::default()
        };
        let (mut kernel, mut worst) =
            (Kernel { root: root.path().into(), ..Kernel::running() }, Worst::default());
        kernel.lookup(module, &search, address, &mut worst).map(|symbol| symbol.function).ok_or(worst.0)
    }

    #[test]
    fn functions_end_with_their_module() {
        let (core, disk) =
            (recorded("[kernel.kallsyms]", 1, 0x1000), recorded("/lib/my-disk.ko.xz", 1, 0x1000));
        assert_eq!(name(SYNTHETIC, &core, 200, 0x11ff).unwrap(), "schedule");
        assert_eq!(name(SYNTHETIC, &core, 200, 0x1200), Err(None));
        assert_eq!(name(SYNTHETIC, &disk, 200, 0x9010).unwrap(), "read_disk");
        assert_eq!(name(SYNTHETIC, &disk, 200, 0xa000), Err(None));
        assert_eq!(name(SYNTHETIC, &disk, 200, 0x1100), Err(None));
    }

    #[test]
    fn another_kernel_another_boot_and_hidden_addresses_are_refused() {
        let refusal = |kallsyms, id, text, second| {
            name(kallsyms, &recorded("[kernel.kallsyms]", id, text), second, 0x1100).unwrap_err().unwrap()
        };
        let nameless = Module { build_id: None, ..recorded("[kernel.kallsyms]", 1, 0x1000) };
        assert_eq!(name(SYNTHETIC, &nameless, 200, 0x1100), Err(Some(Shortfall::OtherBoot)));
        assert_eq!(refusal(SYNTHETIC, 2, 0x1000, 200), Shortfall::OtherKernel);
        assert_eq!(refusal(SYNTHETIC, 1, 0x2000, 200), Shortfall::OtherBoot);
        assert_eq!(refusal(SYNTHETIC, 1, 0x1000, 50), Shortfall::OtherBoot);
        assert_eq!(refusal("0000 T _text\n0000 T schedule\n", 1, 0x1000, 200), Shortfall::HiddenKernel);
    }
}
