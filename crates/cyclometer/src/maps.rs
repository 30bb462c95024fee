//! The lines of Linux's `/proc/PID/maps`. It is no part of the stable API.

use std::ops::Range;

/// One mapping, as in `55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:01 1234    /usr/bin/a b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region<'a> {
    /// Never reversed.
    pub addresses: Range<u64>,
    /// Such as `r-xp`.
    pub permissions: &'a str,
    /// Within the file, in bytes.
    pub offset: u64,
    /// The major and the minor number.
    pub device: (u32, u32),
    /// 0 if no file is mapped.
    pub inode: u64,
    /// A file, a name such as `[vdso]`, or empty.
    pub path: String,
}

impl<'a> Region<'a> {
    /// `None` if the line is not of that form.
    pub fn parse(line: &'a str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut columns = line.splitn(6, ' ');
        let ((start, end), permissions) = (columns.next()?.split_once('-')?, columns.next()?);
        let (start, offset) = (hex(start)?, hex(columns.next()?)?);
        let (major, minor) = columns.next()?.split_once(':')?;
        Some(Self {
            addresses: start..hex(end).filter(|end| *end >= start)?,
            permissions,
            offset,
            device: (hex(major)?.try_into().ok()?, hex(minor)?.try_into().ok()?),
            inode: columns.next()?.parse().ok()?,
            // A line break is the only character that the kernel escapes.
            path: columns.next().unwrap_or_default().trim_start().replace("\\012", "\n"),
        })
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// Whether it may be executed.
    pub fn is_code(&self) -> bool {
        self.permissions.contains('x')
    }

    /// Whether it holds the first byte of a file.
    pub fn starts_file(&self) -> bool {
        self.inode != 0 && self.offset == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_be_absent_or_hold_spaces_and_line_breaks() {
        let expected = Region {
            addresses: 0x1000..0x4000,
            permissions: "r-xp",
            offset: 0x2000,
            device: (0xfe, 1),
            inode: 77,
            path: "/a b\nc".to_owned(),
        };
        assert_eq!(Region::parse("1000-4000 r-xp 00002000 fe:01 77        /a b\\012c"), Some(expected));
        for anonymous in ["1000-4000 rw-p 00000000 00:00 0", "1000-4000 rw-p 00000000 00:00 0 "] {
            assert_eq!(Region::parse(anonymous).unwrap().path, "");
        }
        for damaged in ["", "4000-1000 r-xp 00000000 00:00 0", "1000-4000 r-xp 00000000 00:00"] {
            assert_eq!(Region::parse(damaged), None, "{damaged}");
        }
    }
}
