//! What an identifier is about, going by the words in it. This is the rules' whole vocabulary.

use std::ops::BitOr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Topics(u32);

macro_rules! topics {
    ($($(#[$doc:meta])* $bit:literal $name:ident $words:literal;)*) => {
        impl Topics {
            $($(#[$doc])* pub(crate) const $name: Self = Self(1 << $bit);)*
        }
        const VOCABULARY: &[(Topics, &str)] = &[$((Topics::$name, $words)),*];
    };
}

// A word also matches two neighbours run together: `cacheline` is in `CACHE_LINE_SIZE`.
topics! {
    0 PAGE "page pages pgs npages npage pagesize pagesz pgsize pgsz pageshift pgshift pagemask pgmask pagebits \
        pgoff pgofset pageoff pfn vpn nbpg pagealign pagealigned pagemap getpagesize \
        freecount wirecount activecount inactivecount";
    1 GUARD "guard guards guardsize guarded redzone";
    2 ARENA "arena arenas slab slabs bump";
    3 ALIGN "align aligned alignment alignas round rounded roundup rounddown trunc granularity granule boundary";
    4 ADDRESS "addr address addresses ptr pointer uintptr vaddr va base";
    /// Calls and flags that work on whole pages.
    5 MAPPING "mmap munmap mprotect madvise msync mremap mincore mlock munlock vmallocate vmprotect \
        vmdeallocate decommit protnone protread mapanon mapanonymous mapprivate mapshared valloc nocopy";
    /// Asking the system for a size.
    6 QUERY "sysconf getpagesize sysctlbyname getauxval nspagesize dwpagesize getsysteminfo";
    7 BUFFER "buf buff buffer buffers bufsize bufsz bufsiz read write recv send fread fwrite pread pwrite io path \
        input output";
    8 STORAGE "sector sectors disk odirect directio dio lba blksize nocache nvme aio flash nand eeprom";
    /// Instructions have 12-bit fields, and `adrp` has 4 KiB pages on every system.
    9 ENCODING "imm imm12 simm uimm insn instr inst ins opcode opc adrp adr lo12 hi20 lui auipc reloc relocation \
        rd rn rt rs1 emit encode decode utf utf8 codepoint rgb hash crc";
    10 CACHE_LINE "cacheline cachelines cachelinesize cachelinesz clsize cline falsesharing interference \
        cachealign cachealigned cachealignment cachepad cachepadded cachepadding coherency coherence \
        cachebytes cacheshift l1line";
    11 LINE "line lines linesize";
    12 CACHE "cache dcache l1 l1d prefetch clflush";
    13 PADDING "pad padding padded spacer gap filler";
    /// What threads contend for.
    14 SHARED "atomic atomics volatile mutex lock spinlock rwlock counter counters shard shards sharded stripe \
        percpu cpu thread threads worker head tail producer consumer queue ring spsc mpsc mpmc padded sync hits \
        stats slot";
    /// What is aligned for the sake of vector loads.
    15 VECTOR "float double f32 f64 simd avx avx512 m512 m512i zmm vec vector matrix xsave blake sha lanes dma";
    /// A name with one of these is a count, a limit or a flag, or admits to its size.
    16 NOT_A_SIZE "count cnt num nr per max maximum min minimum limit threshold entries flag flags 4k 4kb 4kib \
        4096 64 64b index idx id no number total capacity smallest";
    /// Pages that are not the system's.
    17 OTHER_PAGE "db database btree tree sqlite wal wasm guest target huge large codepage web html http api \
        query results list items rows records pagination ogg pdf logical index table gpu efi pe coff";
    18 ASSERTION "assert precondition require expect check verify ensure";
    19 STREAMING "armstreaming locallystreaming smstart";
    20 SHIFT "shift bits log log2 lg order pageshift pgshift pagebits";
    21 MASK "mask pagemask pgmask pgofset";
    22 SIZE "size sz bytes len length pagesize pagesz pgsize pgsz guardsize width";
    23 PIECE "chunk block span region pool segment heap step unit quantum grow commit stack";
    /// Code with pages of its own: a database's are part of its format, and an emulator's are its guest's.
    24 OWN_PAGES "btree txn wal sqlite rocksdb leveldb memtable compaction mmuidx tlb pte gpa hwaddr physaddr riscv";
    25 RELOCATION "adrp reloc relocs relocation relocations";
    /// A name with one of these says that it is for this size only.
    26 ADMITTED "4k 4kb 4kib";
    27 TEST "test tests unittest";
    /// Signs that pages are a file's or a listing's, where nothing is mapped.
    28 FILE_PAGES "db database lsm pager pgno readat writeat pread pwrite pagetoken pagination";
    29 DEFAULT "default fallback";
}

static BY_WORD: LazyLock<FxHashMap<&str, Topics>> = LazyLock::new(|| {
    let mut by_word = FxHashMap::<&str, Topics>::default();
    for (topic, words) in VOCABULARY {
        for word in words.split_whitespace() {
            by_word.entry(word).or_default().0 |= topic.0;
        }
    }
    by_word
});

impl Topics {
    pub(crate) fn of(identifier: &str) -> Self {
        let look_up = |word: &str| BY_WORD.get(word).copied().unwrap_or_default();
        let mut topics = Self::default();
        let mut pair = String::new();
        for word in words(identifier) {
            let start = pair.len();
            pair.push_str(word);
            pair.make_ascii_lowercase();
            let unnumbered = pair[start..].trim_end_matches(|letter: char| letter.is_ascii_digit());
            topics = topics | look_up(&pair) | look_up(&pair[start..]) | look_up(unnumbered);
            pair.drain(..start);
        }
        topics
    }

    /// Whether it has any of `wanted`.
    pub(crate) fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The words of `snake_case`, `camelCase` and `HTTPServer`.
pub(crate) fn words(identifier: &str) -> impl Iterator<Item = &str> {
    let bytes = identifier.as_bytes();
    let starts_word = move |at: usize| {
        let next_is_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || next_is_lower)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..bytes.len()).find(|at| bytes[*at].is_ascii_alphanumeric())?;
        let ends_word = |at: &usize| !bytes[*at].is_ascii_alphanumeric() || starts_word(*at);
        end = (start + 1..bytes.len()).find(ends_word).unwrap_or(bytes.len());
        Some(&identifier[start..end])
    })
}
