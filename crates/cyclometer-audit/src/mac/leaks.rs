//! The report of `leaks`: a tree for each leaked block that no other leads to.

use super::Blocks;
use super::report::size;

/// Blocks that nothing points to any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaks {
    /// How many.
    pub count: u64,
    /// Of them all.
    pub bytes: u64,
    /// By what is at the root, each with all that it holds, the largest first. The tool rounds these sizes.
    pub roots: Vec<Blocks>,
}

impl Leaks {
    /// `None` unless the total is there.
    pub fn parse(report: &str) -> Option<Self> {
        let mut lines = report.lines();
        let (count, bytes) = lines.find_map(total)?;
        // Every member of a cycle is marked as a root, so what lies under one is passed over.
        let (mut roots, mut root_depth) = (Vec::new(), None);
        for line in lines {
            let depth = line.len() - line.trim_start().len();
            if line.starts_with("STACK OF") {
                root_depth = None;
            } else if root_depth.is_none_or(|root_depth| depth <= root_depth)
                && let Some(root) = root(line.trim())
            {
                roots.push(root);
                root_depth = Some(depth);
            }
        }
        Some(Self { count, bytes, roots: Blocks::merged(roots) })
    }
}

/// `Process 7: 2 leaks for 96 total leaked bytes.`
fn total(line: &str) -> Option<(u64, u64)> {
    let (_, rest) = line.strip_prefix("Process ")?.split_once(": ")?;
    let (count, rest) = rest.split_once(" leak")?;
    let bytes = rest.split_once(" for ")?.1.split_once(" total leaked byte")?.0;
    Some((count.parse().ok()?, bytes.parse().ok()?))
}

/// `3 (96 bytes) ROOT LEAK: <Node 0x6000> [32]`, or with a bare address. What follows is the block's content,
/// which is left out since it may be a secret.
fn root(line: &str) -> Option<Blocks> {
    let (count, rest) = line.split_once(" (")?;
    let (bytes, rest) = rest.split_once(") ")?;
    let (kind, block) = rest.strip_prefix("ROOT ")?.split_once(": ")?;
    let class = block.strip_prefix('<').and_then(|block| block.split_once(" 0x"));
    let class = class.map_or("non-object", |(class, _)| class);
    let name = if kind == "CYCLE" { format!("cycle through {class}") } else { class.to_owned() };
    Some(Blocks { name, count: count.parse().ok()?, bytes: size(bytes)? })
}
