//! The dyld shared cache, which holds macOS's own libraries. They have no files.

use std::path::Path;

use object::read::macho::DyldCache;
use object::{Endianness, Object, ObjectSegment};

use super::locate::{Search, with_suffix};
use super::mapping::{Bytes, Store};

const DIRECTORIES: [&str; 3] = [
    "/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld",
    "/System/Library/dyld",
    "/private/var/db/dyld",
];
const ARCHITECTURES: [&str; 4] = ["arm64e", "arm64", "x86_64h", "x86_64"];

/// The library with this path and UUID, and the file of the cache that holds its `__LINKEDIT`.
pub(super) fn image<'a>(
    path: &str,
    uuid: [u8; 16],
    search: &Search,
    store: &'a Store,
) -> Option<(object::File<'a>, &'a [u8])> {
    let directories =
        search.directories.iter().cloned().chain(DIRECTORIES.iter().flat_map(|path| search.paths(path)));
    let mut caches = directories.flat_map(|directory| {
        ARCHITECTURES.map(|architecture| directory.join(format!("dyld_shared_cache_{architecture}")))
    });
    caches.find_map(|cache| {
        let cache = open(&cache, store)?;
        let named = cache.images().filter(|image| image.path() == Ok(path));
        let image = named
            .filter_map(|image| image.parse_object().ok())
            .find(|image| image.mach_uuid() == Ok(Some(uuid)))?;
        let linkedit = image.segments().find(|segment| segment.name() == Ok(Some("__LINKEDIT")))?.address();
        Some((image, cache.data_and_offset_for_address(linkedit)?.0))
    })
}

fn open<'a>(path: &Path, store: &'a Store) -> Option<DyldCache<'a, Endianness>> {
    let map = |path: &Path| Some(store.keep(Bytes::map(path).ok()?));
    let main = map(path)?;
    let suffixes = DyldCache::<Endianness>::subcache_suffixes(main).ok()?;
    let parts: Option<Vec<_>> = suffixes.iter().map(|suffix| map(&with_suffix(path, suffix))).collect();
    DyldCache::parse(main, &parts?).ok()
}
