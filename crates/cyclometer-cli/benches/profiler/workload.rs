//! A small search engine, to be profiled. The benchmark compiles it as a stock release build with debug
//! information, so it has no frame pointers, and much of its time is in inlined library code.
//!
//! With a number, it works for that many seconds of CPU time. With none, it does one batch for each line of
//! its input, and answers with the nanoseconds that the batch took.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    /// A few are common and most are rare.
    fn word(&mut self) -> String {
        let limit = 1 + self.below(2000);
        format!("W{:x}", self.below(limit))
    }
}

enum Query {
    Word(String),
    Both(Box<Query>, Box<Query>),
    Either(Box<Query>, Box<Query>),
}

type Index = HashMap<String, BTreeMap<usize, u32>>;

fn document(random: &mut Random) -> String {
    (0..120).map(|_| random.word()).collect::<Vec<_>>().join(" ")
}

fn index(documents: &[String]) -> Index {
    let mut index = Index::new();
    for (number, document) in documents.iter().enumerate() {
        for word in document.split_whitespace().map(str::to_lowercase) {
            *index.entry(word).or_default().entry(number).or_default() += 1;
        }
    }
    index
}

fn query(random: &mut Random, depth: u32) -> Query {
    match if depth == 0 { 0 } else { random.below(5) } {
        0 => Query::Word(random.word().to_lowercase()),
        1 => Query::Both(query(random, depth - 1).into(), query(random, depth - 1).into()),
        _ => Query::Either(query(random, depth - 1).into(), query(random, depth - 1).into()),
    }
}

fn search(index: &Index, query: &Query) -> BTreeMap<usize, f64> {
    match query {
        Query::Word(word) => {
            let postings = index.get(word).into_iter().flatten();
            postings.map(|(&number, &count)| (number, f64::from(count).ln_1p())).collect()
        }
        Query::Both(left, right) => {
            let (left, right) = (search(index, left), search(index, right));
            left.into_iter()
                .filter_map(|(number, score)| Some((number, score + right.get(&number)?)))
                .collect()
        }
        Query::Either(left, right) => {
            let mut scores = search(index, left);
            search(index, right)
                .into_iter()
                .for_each(|(number, score)| *scores.entry(number).or_default() += score);
            scores
        }
    }
}

fn batch() -> String {
    let random = &mut Random(black_box(1));
    let documents: Vec<String> = (0..120).map(|_| document(random)).collect();
    let index = index(&documents);
    let mut words: Vec<_> = index.iter().map(|(word, postings)| (Reverse(postings.len()), word)).collect();
    words.sort();
    let mut page = format!("{:?}\n", &words[..20]);
    for _ in 0..150 {
        let scores = search(&index, &query(random, 5));
        let mut best: BinaryHeap<_> =
            scores.iter().map(|(number, score)| ((score * 1e6) as u64, number)).collect();
        for (_, number) in std::iter::from_fn(|| best.pop()).take(10) {
            writeln!(page, "{number:>5} {:.3} {:.30}", scores[number], documents[*number]).unwrap();
        }
    }
    page
}

/// In user mode, which every recording may sample.
fn cpu_seconds() -> f64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap();
    status.split(' ').nth(13).unwrap().parse::<f64>().unwrap() / 100.0
}

fn main() {
    if let Some(seconds) = std::env::args().nth(1) {
        while cpu_seconds() < seconds.parse().unwrap() {
            black_box(batch());
        }
    } else {
        for _ in std::io::stdin().lines() {
            let start = Instant::now();
            black_box(batch());
            println!("{}", start.elapsed().as_nanos());
        }
    }
}
