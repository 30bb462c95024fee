//! The six bodies. All but the first are out of line, so that every harness runs the same machine code.

pub mod cargo;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::hint::black_box;

pub const NAMES: [&str; 6] = ["multiply", "sum", "hash_map", "sort", "json", "read"];

/// About a nanosecond.
#[inline]
pub fn multiply() -> u64 {
    black_box(0x9e37_79b9_u64).wrapping_mul(black_box(0x85eb_ca6b))
}

#[inline(never)]
pub fn sum() -> u64 {
    static PAGE: [u64; 512] = [7; 512];
    black_box(&PAGE).iter().sum()
}

#[inline(never)]
pub fn hash_map() -> usize {
    let mut map: HashMap<u64, u64, BuildHasherDefault<DefaultHasher>> = HashMap::default();
    for key in 0..black_box(1000) {
        map.insert(key, key);
    }
    map.len()
}

pub fn unsorted() -> Vec<u32> {
    (0..10_000_u32)
        .map(|index| index.wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b))
        .collect()
}

#[inline(never)]
pub fn sort(numbers: &mut [u32]) {
    numbers.sort_unstable();
}

pub fn json_text() -> String {
    let record = |id: u32| serde_json::json!({"id": id, "name": format!("user {id}"), "scores": [1.5, id]});
    serde_json::Value::from_iter((0..50).map(record)).to_string()
}

#[inline(never)]
pub fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(black_box(text)).expect("the text is JSON")
}

#[inline(never)]
pub fn read() -> Vec<u8> {
    std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../LICENSE-APACHE")).expect("the licence is there")
}
