use std::fs::File;
use std::hint::black_box;

use cyclometer_bench::{CountingAllocator, Suite};
use shop::orders::{self, Item, Order};
use shop::{search, stock, wire};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

fn numbers(count: u32, below: u32) -> Vec<u32> {
    (1..=count).map(|index| (index.wrapping_mul(2_654_435_761).rotate_left(13) ^ index) % below).collect()
}

fn main() -> std::process::ExitCode {
    let item = |product: &u32| Item { product: *product, count: product % 5 + 1, cents: 199 };
    let order = |(id, products): (usize, &[u32])| Order {
        id: id as u64,
        customer: format!("Customer {}", id % 40),
        items: products.iter().map(item).collect(),
    };
    let orders: Vec<Order> = numbers(4000, 100_000).chunks(20).enumerate().map(order).collect();
    let (views, prices) = (numbers(2000, 200), numbers(2000, 1 << 20));
    let names: Vec<String> = (0..60).map(|index| "lamp".repeat(1 + index % 6)).collect();
    let messages: Vec<String> = (0..400).map(|index| format!("send {index} of aisle {index} today")).collect();
    let stock = stock::Stock { levels: numbers(4096, 50), reserved: 0.into() };
    let wishes: Vec<(u32, u32)> = views.iter().map(|product| (*product, 1)).collect();
    let sales = std::cell::LazyCell::new(|| numbers(1 << 18, 1000));
    let payload = "a \"quoted\" word ".repeat(200).into_bytes();
    let sink = File::create(if cfg!(windows) { "NUL" } else { "/dev/null" }).unwrap();

    let mut suite = Suite::from_args();
    suite.bench("largest_order", || orders::largest_order(black_box(&orders)));
    suite.bench("running_totals", || orders.iter().for_each(|order| drop(black_box(order.running_totals()))));
    suite.bench("products_sold", || orders::products_sold(black_box(&orders)));
    suite.bench("export", || orders::export(black_box(&orders), &sink));
    suite.bench("orders_of", || orders::orders_of(black_box(&orders), black_box("customer 7")));
    suite.bench("most_viewed", || search::most_viewed(black_box(&views)));
    suite.bench("suggest", || search::suggest(black_box(&names), black_box("lamplamb")).map(str::len));
    suite.bench("median_price", || search::median_price(black_box(&prices)));
    suite.bench("reserve", || stock.reserve(black_box(&wishes)));
    suite.bench("units", || black_box(&stock).units());
    suite.bench_with("sales_digest", |bencher| {
        let sales = &sales[..];
        bencher.iter(|| stock::sales_digest(black_box(sales), black_box(512)));
    });
    suite.bench_with("audit", |bencher| {
        let sales = &sales[..];
        bencher.iter(|| stock::audit(black_box(sales), 2));
    });
    suite.bench("frame", || wire::frame(black_box(&payload)));
    suite.bench("drain", || wire::drain(black_box(&messages)));
    suite.bench("escape", || wire::escape(black_box(&payload)));
    suite.run()
}
