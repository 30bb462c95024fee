//! Five kinds of body for the calibration. The build's environment sets how they differ from the baseline's.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::hint::black_box;

const fn setting(text: Option<&str>) -> usize {
    match text {
        Some(text) => match usize::from_str_radix(text, 10) {
            Ok(number) => number,
            Err(_) => panic!("a setting is a whole number"),
        },
        None => 0,
    }
}

/// Each body repeats its work this often, so each further repeat is 1% more.
const REPEATS: usize = 100 + setting(option_env!("EXTRA_PERCENT"));
const UNRELATED_LENGTH: usize = setting(option_env!("UNRELATED_LENGTH"));

/// Never measured. Its length moves the code that the linker puts after it, and its name puts it first.
#[inline(never)]
pub fn a() {
    // SAFETY: the instructions do nothing.
    unsafe { std::arch::asm!(".rept {}", "nop", ".endr", const UNRELATED_LENGTH) };
}

fn repeat<T>(mut work: impl FnMut() -> T) {
    for _ in 0..black_box(REPEATS) {
        black_box(work());
    }
}

pub struct Fixtures {
    page: Vec<u64>,
    unsorted: Vec<u32>,
    text: String,
}

pub type Body = fn(&Fixtures);

pub const BODIES: [(&str, Body); 5] =
    [("sum", sum), ("sort", sort), ("hash_map", hash_map), ("json", json), ("read", read)];

pub fn fixtures() -> Fixtures {
    a();
    let record = |id: u32| serde_json::json!({"id": id, "name": format!("user {id}"), "scores": [1.5, id]});
    let text = serde_json::Value::from_iter((0..5).map(record)).to_string();
    Fixtures { page: vec![7; 512], unsorted: peers::unsorted()[..1000].to_vec(), text }
}

#[inline(never)]
fn sum(fixtures: &Fixtures) {
    repeat(|| black_box(&fixtures.page).iter().sum::<u64>());
}

#[inline(never)]
fn sort(fixtures: &Fixtures) {
    repeat(|| {
        let mut numbers = black_box(&fixtures.unsorted).clone();
        numbers.sort_unstable();
        numbers
    });
}

#[inline(never)]
fn hash_map(_: &Fixtures) {
    repeat(|| {
        let mut map: HashMap<u64, u64, BuildHasherDefault<DefaultHasher>> = HashMap::default();
        (0..black_box(100)).for_each(|key| _ = map.insert(key, key));
        map
    });
}

#[inline(never)]
fn json(fixtures: &Fixtures) {
    repeat(|| serde_json::from_str::<serde_json::Value>(black_box(&fixtures.text)));
}

#[inline(never)]
fn read(_: &Fixtures) {
    repeat(peers::read);
}
