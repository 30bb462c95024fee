//! A second synthetic crate, written in other styles than the shop.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;

pub struct Person {
    pub name: String,
    pub age: u32,
}

pub fn seniors(people: &[Person]) -> Vec<String> {
    people
        .iter()
        .filter(|person| person.age > 60)
        .map(|person| (person.name.to_uppercase(), person.age))
        .map(|(name, _)| name)
        .collect()
}

pub fn greatest<T: Ord + Clone>(items: &[T]) -> Option<T> {
    items.iter().max().cloned()
}

pub trait Tax {
    fn on(&self, pay: f64) -> f64;
}

pub struct Flat(pub f64);
pub struct Rising(pub f64);

impl Tax for Flat {
    fn on(&self, pay: f64) -> f64 {
        pay * self.0
    }
}

impl Tax for Rising {
    fn on(&self, pay: f64) -> f64 {
        pay * pay * self.0
    }
}

pub fn withheld(taxes: &[Box<dyn Tax>], pays: &[f64]) -> f64 {
    pays.iter().map(|pay| taxes.iter().map(|tax| tax.on(*pay)).sum::<f64>()).sum()
}

pub struct Team {
    pub heads: u32,
    pub parts: Vec<Team>,
}

impl Team {
    pub fn size(&self) -> u32 {
        self.heads + self.parts.iter().map(Team::size).sum::<u32>()
    }

    pub fn depth(&self) -> u32 {
        let mut deepest = 0;
        for part in &self.parts {
            deepest = deepest.max(part.depth());
        }
        deepest + 1
    }
}

pub fn links(titles: &[String]) -> usize {
    titles.iter().map(|title| text::slug(title).len()).sum()
}

pub fn overtime(hours: &[u32]) -> u64 {
    let total = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for half in hours.chunks(hours.len() / 2) {
            scope.spawn(|| {
                let mut own = 0;
                for hour in half.iter().filter(|hour| **hour > 8) {
                    own += u64::from(*hour);
                }
                total.fetch_add(own, Ordering::Relaxed);
            });
        }
    });
    total.into_inner()
}

pub fn forward(letters: &[u32]) -> u64 {
    let (sender, receiver) = mpsc::sync_channel(4096);
    std::thread::scope(|scope| {
        scope.spawn(move || letters.iter().for_each(|letter| sender.send(*letter).unwrap()));
        receiver.iter().map(u64::from).sum()
    })
}

fn initials(name: &str) -> usize {
    let mut count = 0;
    for letter in name.chars() {
        count += usize::from(letter.is_uppercase());
    }
    count
}

pub fn badges(people: &[Person]) -> usize {
    people.iter().map(|person| initials(&person.name)).sum()
}

pub fn serve(tickets: &[u32]) -> u32 {
    let mut line: VecDeque<u32> = tickets.iter().copied().collect();
    let mut last = 0_u32;
    while !line.is_empty() {
        let ticket = line.pop_front().unwrap();
        last = last.rotate_left(3) ^ ticket;
    }
    last
}

macro_rules! note {
    ($is_on:expr, $($words:tt)*) => {
        if $is_on { eprintln!($($words)*) }
    };
}

pub fn payroll(people: &[Person], is_verbose: bool) -> u64 {
    let mut sum = 0;
    for person in people {
        note!(is_verbose, "paying {}", person.name);
        sum += u64::from(person.age) * 1000;
    }
    sum
}

pub fn filed(names: &[String], folder: &Path) -> usize {
    let is_there = folder.exists();
    names.iter().filter(|name| is_there && name.len() > 3).count()
}

const STIRS: u32 = 8;

pub fn passcode(seed: &[u32]) -> u32 {
    let mut code = 1_u32;
    for _ in 0..STIRS {
        code = seed.iter().fold(code, |code, word| (code ^ word).wrapping_mul(0x0100_0193));
    }
    code
}

/// Several steps, of which one gets a little dearer.
pub fn digest(minutes: &str) -> (usize, usize) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in minutes.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    let mut words: Vec<_> = counts.into_iter().collect();
    words.sort_unstable();
    let letters = minutes.len();
    (words.len(), letters)
}

/// Tens of milliseconds a call.
pub fn archive(numbers: &[u32]) -> usize {
    let mut lines: Vec<String> = numbers.iter().map(u32::to_string).collect();
    lines.sort_unstable_by_key(|line| line.len());
    lines.dedup();
    lines.len()
}
