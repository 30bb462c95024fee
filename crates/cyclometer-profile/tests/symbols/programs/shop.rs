use std::hint::black_box;

#[inline(always)]
fn tax(price: u64) -> u64 {
    black_box(price) / 5
}

#[inline(never)]
fn total(prices: &[u64]) -> u64 {
    prices.iter().map(|&price| price + tax(price)).sum()
}

fn main() {
    println!("{}", total(black_box(&[1, 2, 3])));
}
