//! The changes that are made to the shop, and where each one's cost truly lies.

/// In `file`, the only `old` becomes `new`.
pub(crate) struct Edit {
    pub(crate) file: &'static str,
    pub(crate) old: &'static str,
    pub(crate) new: &'static str,
}

pub(crate) struct Regression {
    pub(crate) name: &'static str,
    pub(crate) benchmark: &'static str,
    pub(crate) edits: &'static [Edit],
    /// The function that was changed, or that pays.
    pub(crate) functions: &'static [&'static str],
    /// A part of each line that pays, beside the changed ones.
    pub(crate) paying: &'static [&'static str],
}

pub(crate) const fn edit(file: &'static str, old: &'static str, new: &'static str) -> Edit {
    Edit { file, old, new }
}

const ORDERS: &str = "src/orders.rs";
const SEARCH: &str = "src/search.rs";
const STOCK: &str = "src/stock.rs";
const WIRE: &str = "src/wire.rs";

pub(crate) const REGRESSIONS: &[Regression] = &[
    Regression {
        name: "clone",
        benchmark: "largest_order",
        edits: &[edit(ORDERS, "let total = std::", "let order = order.clone();\n        let total = std::")],
        functions: &["largest_order"],
        paying: &[],
    },
    Regression {
        name: "capacity",
        benchmark: "running_totals",
        edits: &[edit(ORDERS, "Vec::with_capacity(self.items.len())", "Vec::new()")],
        functions: &["running_totals"],
        paying: &["totals.push(owed)"],
    },
    Regression {
        name: "contains",
        benchmark: "products_sold",
        edits: &[
            edit(ORDERS, "use std::collections::HashSet;\n", ""),
            edit(ORDERS, "    let mut seen = HashSet::new();\n", ""),
            edit(ORDERS, "seen.insert(item.product)", "!products.contains(&item.product)"),
        ],
        functions: &["products_sold"],
        paying: &[],
    },
    Regression {
        name: "hasher",
        benchmark: "most_viewed",
        edits: &[edit(
            SEARCH,
            "BuildHasherDefault<Multiplying>",
            "BuildHasherDefault<std::hash::DefaultHasher>",
        )],
        functions: &["most_viewed"],
        paying: &["counts.entry("],
    },
    Regression {
        name: "unbuffered",
        benchmark: "export",
        edits: &[edit(ORDERS, "io::BufWriter::new(file)", "file")],
        functions: &["export"],
        paying: &["writeln!(out"],
    },
    Regression {
        name: "lock",
        benchmark: "reserve",
        edits: &[
            edit(STOCK, "let (mut met, mut units) = (0, 0);", "let mut met = 0;"),
            edit(STOCK, "        *self.reserved.lock().unwrap() += units;\n", ""),
            edit(STOCK, "units += u64::from(*count)", "*self.reserved.lock().unwrap() += u64::from(*count)"),
        ],
        functions: &["reserve"],
        paying: &[],
    },
    Regression {
        name: "vectorisation",
        benchmark: "units",
        edits: &[edit(STOCK, "units.wrapping_add(*level)", "units.checked_add(*level).expect(\"too many\")")],
        functions: &["units"],
        paying: &["for level in &self.levels"],
    },
    Regression {
        name: "stride",
        benchmark: "sales_digest",
        edits: &[edit(STOCK, "outer * side + inner", "inner * side + outer")],
        functions: &["sales_digest"],
        paying: &["^ u64::from(sold)"],
    },
    Regression {
        name: "sleep",
        benchmark: "drain",
        edits: &[edit(
            WIRE,
            "            break;",
            "            std::thread::sleep(std::time::Duration::from_micros(100));\n            break;",
        )],
        functions: &["drain"],
        paying: &[],
    },
    Regression {
        name: "dependency",
        benchmark: "frame",
        edits: &[edit("Cargo.toml", "checksum-1", "checksum-2")],
        functions: &["frame"],
        paying: &["checksum::of(payload)"],
    },
    Regression {
        name: "lowercase",
        benchmark: "orders_of",
        edits: &[edit(
            ORDERS,
            ".eq_ignore_ascii_case(customer)",
            ".to_lowercase() == customer.to_lowercase()",
        )],
        functions: &["orders_of"],
        paying: &[],
    },
    Regression {
        name: "shortcut",
        benchmark: "suggest",
        edits: &[edit(SEARCH, "typed.len()) > 2", "typed.len()) > 20")],
        functions: &["suggest", "edit_distance"],
        paying: &["= edit_distance(", "let best = (diagonal"],
    },
    Regression {
        name: "sort",
        benchmark: "median_price",
        edits: &[edit(SEARCH, "select_nth_unstable(middle)", "sort()")],
        functions: &["median_price"],
        paying: &[],
    },
    Regression {
        name: "thread",
        benchmark: "audit",
        edits: &[edit(STOCK, ".wrapping_mul(31)", ".wrapping_mul(31) % (shelves.len() as u64 | 1)")],
        functions: &["audit"],
        paying: &[],
    },
    Regression {
        name: "buffer",
        benchmark: "escape",
        edits: &[edit(WIRE, "vec![0_u8; 2 * text.len()]", "vec![b' '; 1 << 20]")],
        functions: &["escape"],
        paying: &[],
    },
];

/// A change to every source file that must yield no cause.
pub(crate) struct Control {
    pub(crate) name: &'static str,
    pub(crate) rewrite: fn(&str) -> String,
}

pub(crate) const CONTROLS: &[Control] = &[
    Control { name: "identical", rewrite: str::to_owned },
    Control { name: "comments", rewrite: |text| "// A remark.\n".repeat(20) + text },
    Control {
        name: "renamed",
        rewrite: |text| {
            text.replace("edit_distance", "levenshtein")
                .replace("initials", "capitals")
                .replace("fn total(", "fn sum(")
                .replace(".total()", ".sum()")
        },
    },
];
