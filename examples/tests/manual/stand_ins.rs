//! The reader's own code, as the manual's blocks name it.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) static HITS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn work() -> Vec<u8> {
    black_box(vec![1; 1 << 20])
}

pub(crate) fn parse(text: &str) -> Vec<u8> {
    text.repeat(100_000).into_bytes()
}

pub(crate) fn build_index(text: &str) -> Vec<u8> {
    text.repeat(10_000_000).into_bytes()
}

pub(crate) fn serve() {
    HITS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) struct Index(String);

pub(crate) fn build(file: &str) -> Index {
    Index(std::fs::read_to_string(file).unwrap())
}

impl Index {
    pub(crate) fn query(&self, word: &str) -> Option<usize> {
        self.0.find(word)
    }
}
