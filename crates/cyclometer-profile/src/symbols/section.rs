//! The content of a section, which may be compressed.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use object::{CompressionFormat, Object, ObjectSection};

/// Debug data shrinks to a third or so. Far beyond that, a section is a bomb.
const HIGHEST_RATIO: u64 = 1024;

/// Empty if the file has no such section, and `None` if it is damaged.
pub(crate) fn content<'a>(file: &object::File<'a>, name: &str) -> Option<Cow<'a, [u8]>> {
    let Some(section) = find(file, name) else { return Some(Cow::Borrowed(&[])) };
    let stored = section.compressed_data().ok()?;
    let limit = stored.uncompressed_size.min((stored.data.len() as u64).saturating_mul(HIGHEST_RATIO));
    // The buffer grows with what is really decoded, not with what the header claims.
    let mut bytes = Vec::new();
    match stored.format {
        CompressionFormat::None => return Some(Cow::Borrowed(stored.data)),
        CompressionFormat::Zlib => {
            flate2::bufread::ZlibDecoder::new(stored.data).take(limit).read_to_end(&mut bytes).ok()?;
        }
        CompressionFormat::Zstandard => {
            // Linkers that compress in parallel write several frames.
            let mut frames = stored.data;
            while !frames.is_empty() && (bytes.len() as u64) < limit {
                let frame = ruzstd::decoding::StreamingDecoder::new(&mut frames).ok()?;
                frame.take(limit - bytes.len() as u64).read_to_end(&mut bytes).ok()?;
            }
        }
        _ => return None,
    }
    bytes.shrink_to_fit();
    (bytes.len() as u64 == stored.uncompressed_size).then_some(Cow::Owned(bytes))
}

pub(crate) fn exists(file: &object::File<'_>, name: &str) -> bool {
    find(file, name).and_then(|section| section.file_range()).is_some_and(|(_, size)| size > 0)
}

fn find<'a, 'file>(file: &'file object::File<'a>, name: &str) -> Option<object::Section<'a, 'file>> {
    file.section_by_name(name).or_else(|| file.section_by_name(&name.replacen(".debug_", ".zdebug_", 1)))
}

pub(crate) fn addresses(section: &object::Section<'_, '_>) -> Range<u64> {
    section.address()..section.address().saturating_add(section.size())
}
