//! From the bytes of a user's file to its text.

/// The text of a file as editors and PowerShell save it: UTF-8, or UTF-16 with a byte-order mark.
#[inline]
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (rest, low) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, 0),
        [0xfe, 0xff, rest @ ..] => (rest, 1),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return str::from_utf8(rest).ok().map(String::from),
    };
    let unit = |pair: &[u8]| u16::from_le_bytes([pair[low], pair[1 - low]]);
    String::from_utf16(&rest.chunks_exact(2).map(unit).collect::<Vec<_>>()).ok()
}
