//! Orders, and what is asked of them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};

#[derive(Clone)]
pub struct Item {
    pub product: u32,
    pub count: u32,
    pub cents: u64,
}

#[derive(Clone)]
pub struct Order {
    pub id: u64,
    pub customer: String,
    pub items: Vec<Item>,
}

impl Order {
    pub fn total(&self) -> u64 {
        self.items.iter().map(|item| u64::from(item.count) * item.cents).sum()
    }

    /// The amount owed after each item.
    pub fn running_totals(&self) -> Vec<u64> {
        let mut totals = Vec::with_capacity(self.items.len());
        let mut owed = 0;
        for item in &self.items {
            owed += u64::from(item.count) * item.cents;
            totals.push(owed);
        }
        totals
    }
}

pub fn largest_order(orders: &[Order]) -> Option<(u64, u64)> {
    let mut largest: Option<(u64, u64)> = None;
    for order in orders {
        let total = std::hint::black_box(&order).total();
        if largest.is_none_or(|(_, most)| total > most) {
            largest = Some((order.id, total));
        }
    }
    largest
}

/// In the order in which they were first sold.
pub fn products_sold(orders: &[Order]) -> Vec<u32> {
    let mut seen = HashSet::new();
    let mut products = Vec::new();
    for item in orders.iter().flat_map(|order| &order.items) {
        if seen.insert(item.product) {
            products.push(item.product);
        }
    }
    products
}

pub fn export(orders: &[Order], file: &File) -> io::Result<()> {
    let mut out = io::BufWriter::new(file);
    for order in orders {
        let total = order.total();
        writeln!(out, "{},{},{total}", order.id, order.customer)?;
    }
    out.flush()
}

pub fn orders_of(orders: &[Order], customer: &str) -> usize {
    let mut found = 0;
    for order in orders {
        if order.customer.eq_ignore_ascii_case(customer) {
            found += 1;
        }
    }
    found
}
