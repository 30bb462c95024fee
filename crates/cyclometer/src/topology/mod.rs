//! The machine's layout: which NUMA node holds a page.

mod pages;

pub use crate::ids::NodeId;
pub use pages::page_nodes;
