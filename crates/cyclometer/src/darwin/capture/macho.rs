//! The little of a Mach-O file that sampling needs: xnu's EXTERNAL_HEADERS/mach-o/loader.h and fat.h.

use std::path::Path;

use crate::darwin::DarwinSys;

const MAGIC_64: u32 = 0xfeed_facf;
const FAT_MAGIC: u32 = 0xcafe_babe;
const HEADER_BYTES: usize = 32;
const FAT_ARCH_BYTES: usize = 20;
const MOST_SLICES: usize = 16;
/// Of the load commands, and of the table of functions.
const MOST_BYTES: u32 = 16 << 20;

const SEGMENT_64: u32 = 0x19;
const UUID: u32 = 0x1b;
const FUNCTION_STARTS: u32 = 0x26;

/// One architecture's image.
#[derive(Default)]
pub(super) struct Slice {
    pub(super) file_offset: u64,
    pub(super) uuid: Option<[u8; 16]>,
    /// Of the segment that begins with the header.
    pub(super) text_length: u64,
    /// From the header, in order.
    pub(super) function_starts: Vec<u64>,
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_le_bytes)
}

/// None for a file that is not Mach-O, or cannot be read.
pub(super) fn slices(sys: &impl DarwinSys, path: &Path) -> Vec<Slice> {
    let read = |offset: u64, length: usize| sys.read_part(path, offset, length).ok();
    let start = read(0, 8 + MOST_SLICES * FAT_ARCH_BYTES).unwrap_or_default();
    let big_endian = |at| field(&start, at).map(u32::from_be_bytes);
    let offsets: Vec<u32> = match (big_endian(0), big_endian(4)) {
        (Some(FAT_MAGIC), Some(count)) => (0..MOST_SLICES.min(count as usize))
            .filter_map(|index| big_endian(16 + index * FAT_ARCH_BYTES))
            .collect(),
        _ => vec![0],
    };
    offsets.into_iter().filter_map(|offset| slice(read, offset.into())).collect()
}

fn slice(read: impl Fn(u64, usize) -> Option<Vec<u8>>, file_offset: u64) -> Option<Slice> {
    let header = read(file_offset, HEADER_BYTES).filter(|header| word(header, 0) == Some(MAGIC_64))?;
    let commands = read(file_offset + HEADER_BYTES as u64, word(&header, 20)?.min(MOST_BYTES) as usize)?;
    let (mut rest, mut slice) = (&commands[..], Slice { file_offset, ..Slice::default() });
    while let Some(length @ 8..) = word(rest, 4) {
        let (command, later) = rest.split_at_checked(length as usize)?;
        match word(command, 0)? {
            SEGMENT_64 if command[8..].starts_with(b"__TEXT\0") => {
                slice.text_length = u64::from_le_bytes(field(command, 32)?);
            }
            UUID => slice.uuid = field(command, 8),
            FUNCTION_STARTS => {
                let (offset, length) = (word(command, 8)?, word(command, 12)?);
                let table = read(file_offset + u64::from(offset), length.min(MOST_BYTES) as usize);
                slice.function_starts = function_starts(&table.unwrap_or_default());
            }
            _ => {}
        }
        rest = later;
    }
    Some(slice)
}

/// Each is a ULEB128 distance from the one before, and 0 ends them.
fn function_starts(table: &[u8]) -> Vec<u64> {
    let numbers = table.split_inclusive(|byte| byte & 0x80 == 0);
    let distances =
        numbers.map(|bytes| bytes.iter().rfold(0, |high: u64, byte| high << 7 | u64::from(byte & 0x7f)));
    let add = |start: &mut u64, distance| start.checked_add(distance).inspect(|next| *start = *next);
    distances.take_while(|distance| *distance != 0).scan(0, add).collect()
}
