//! Text as editors and shells save it.

/// `text` with each habit that must not change how it reads, and the name of that habit.
pub fn as_people_save(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let from_windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| from_windows.encode_utf16().flat_map(bytes).collect();
    [
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("blank lines at the end", format!("{text}\n \n\n").into()),
        ("PowerShell's UTF-16", wide(u16::to_le_bytes)),
        ("big-endian UTF-16", wide(u16::to_be_bytes)),
    ]
}
