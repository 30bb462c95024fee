//! The table of live allocations that `heap` prints.

use super::Blocks;

/// What `malloc` has given out and not got back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heap {
    /// How many blocks.
    pub count: u64,
    /// Of them all.
    pub bytes: u64,
    /// The largest first. Blocks with no known class, as of C and Rust, are `non-object`.
    pub classes: Vec<Blocks>,
}

impl Heap {
    /// `None` unless the total of all zones is there.
    pub fn parse(report: &str) -> Option<Self> {
        // Older versions give each zone a table of its own first.
        let mut lines = report.lines();
        let (count, bytes) = lines.find_map(total)?;
        let table = lines.skip_while(|line| !line.contains("CLASS_NAME")).skip(2);
        Some(Self { count, bytes, classes: Blocks::merged(table.map_while(class)) })
    }
}

/// `All zones: 20 nodes (640 bytes)`
fn total(line: &str) -> Option<(u64, u64)> {
    let (count, rest) = line.strip_prefix("All zones: ")?.split_once(" nodes (")?;
    Some((count.parse().ok()?, rest.split_once(" bytes)")?.0.parse().ok()?))
}

/// The count, the bytes and their average; then the class, its language and its binary, two spaces or more apart.
fn class(line: &str) -> Option<Blocks> {
    let (count, rest) = line.trim_start().split_once(' ')?;
    let (bytes, rest) = rest.trim_start().split_once(' ')?;
    let (_, rest) = rest.trim_start().split_once(' ')?;
    let name = rest.trim().split("  ").next()?.to_owned();
    Some(Blocks { name, count: count.parse().ok()?, bytes: bytes.parse().ok()? })
}
