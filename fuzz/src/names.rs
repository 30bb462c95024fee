//! Events, metrics, and the tables that name them.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use cyclometer::catalog::Catalog;
use cyclometer::table::{Model, Table, Tables, checksum};
use cyclometer::{Amount, Error, Metrics, Reading, Request, Scope, Unit, Value, kpep};
use cyclometer_tables::Tree;

use crate::accepted;

const SKYLAKE: &str = "GenuineIntel-6-55-4";
const NEOVERSE: &str = "0x00000000410fd0c0";
/// How many of a table's events and metrics are put to use.
const TRIED: usize = 6;

thread_local! {
    static CATALOG: Catalog = {
        let seed = compile(include_bytes!("../seeds/tables/linux")).expect("the seed compiles");
        catalog_of(seed)
    };
    static APPLE: kpep::Table =
        kpep::Table::read(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/kpep/intel.plist")).unwrap();
}

pub fn kpep(bytes: &[u8]) {
    fs::write("table.plist", bytes).unwrap();
    let Some(table) = accepted(kpep::Table::read("table.plist")) else { return };
    let names = table.events().iter().flat_map(|event| table.aliases(event).chain([event.name()]));
    let wanted = names.take(2 * TRIED).chain(["cycles", "instructions", "branches"]);
    if let Ok(request) = Request::new(wanted.filter(|name| Request::new([name]).is_ok())) {
        accepted(table.plan(&request));
    }
}

/// A vendor's files with form feeds between them, or the rows of a compiled table.
pub fn tables(bytes: &[u8]) {
    let table = if bytes.starts_with(b"e\t") { of_rows(bytes) } else { compile(bytes) };
    let Some(table) = table else { return };
    let events: Vec<String> = table.events().take(TRIED).map(|event| event.name.to_owned()).collect();
    let metrics: Vec<String> = table.metrics().take(TRIED).map(|metric| metric.name.to_owned()).collect();
    let catalog = catalog_of(table);
    if let Some(request) = accepted(Request::new(&events)) {
        accepted(catalog.plan(&request));
    }
    metrics.into_iter().for_each(|name| evaluate(&catalog, name));
}

fn compile(bytes: &[u8]) -> Option<Table> {
    let mut texts = bytes.split(|&byte| byte == b'\x0c');
    fs::create_dir_all("tree/one").unwrap();
    for name in ["mapfile.csv", "one/a.json", "one/b.json", "standard.json"] {
        fs::write(Path::new("tree").join(name), texts.next().unwrap_or(b"[]")).unwrap();
    }
    let model = if bytes.starts_with(b"0x") { NEOVERSE } else { SKYLAKE }.parse().unwrap();
    accepted(Tree::open(Path::new("tree")).unwrap().compile(&model))
}

fn of_rows(rows: &[u8]) -> Option<Table> {
    let model: Model = SKYLAKE.parse().unwrap();
    let body = [SKYLAKE.as_bytes(), b"\torigin\tstamp\n", rows].concat();
    let head = format!("cyclometer-table\t1\t{:016x}\n", checksum(&body));
    fs::write(Table::file_name(&model), [head.as_bytes(), &body].concat()).unwrap();
    accepted(Table::read(Path::new("."), &model))?
}

fn catalog_of(table: Table) -> Catalog {
    Catalog::for_cpu(table.model().clone(), Tables::from_fn(move |_| Ok(table.clone())))
}

pub fn events(bytes: &[u8]) {
    let Ok(list) = str::from_utf8(bytes) else { return };
    let parsed = Request::new([list]);
    if let Err(Error::Syntax { column, .. }) = &parsed {
        assert!((1..=list.chars().count() + 1).contains(column));
    }
    let Some(request) = accepted(parsed) else { return };
    CATALOG.with(|catalog| accepted(catalog.plan(&request)));
    APPLE.with(|table| accepted(table.plan(&request)));
}

pub fn metrics(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    accepted(Metrics::names_in(text.split_once('=').map_or(text, |(_, formula)| formula)));
    CATALOG.with(|catalog| evaluate(catalog, text.to_owned()));
}

fn evaluate(catalog: &Catalog, wanted: String) {
    let nothing = Request::new([""; 0]).unwrap();
    let Some(metrics) = accepted(catalog.with_metrics(&[wanted], &nothing)) else { return };
    let passes = accepted(catalog.plan(metrics.request())).unwrap_or_default();
    let counts = [3, 0, u64::MAX].map(Amount::Count).into_iter().cycle();
    let readings: Vec<Reading> = (passes.iter().flatten().zip(counts))
        .map(|(event, count)| Reading::new(&event.name, Value::Exact(count), Unit::Events, "", Scope::of("")))
        .collect();
    let values = metrics.evaluate(&readings);
    for amount in values.iter().filter_map(|reading| reading.value().amount()) {
        assert!(amount.as_f64().is_finite(), "{values}");
    }
    black_box((values.to_string(), metrics.bottlenecks(&values)));
}
