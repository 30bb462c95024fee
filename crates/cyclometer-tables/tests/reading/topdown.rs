//! The built-in top-down formulas against the vendors' own, and the vendors' metrics as formulas.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use cyclometer::catalog::{Catalog, Placement};
use cyclometer::table::{Model, Tables};
use cyclometer::{Amount, Metrics, Reading, Readings, Request, Scope, Unit, Value};
use cyclometer_tables::Tree;

use crate::corpus;

const CYCLES: u64 = 10_000;

fn trees() -> impl Iterator<Item = (PathBuf, Tables)> {
    let roots = [corpus::linux(), corpus::perfmon()].into_iter().flatten();
    roots.map(|root| (root.clone(), Tree::open(&root).unwrap().into_tables()))
}

/// A made-up count that depends on the encoding alone, so that two formulas agree only if their codes do.
fn count(event: &Placement) -> u64 {
    match (event.kind.unwrap(), event.config.unwrap()) {
        ("hardware", 0) | ("raw", 0x3c | 0x76 | 0x11) => CYCLES,
        ("raw", 0x400) => 100 * CYCLES,
        (_, config) => 1000 + config % 8191,
    }
}

fn inputs(catalog: &Catalog, metrics: &Metrics) -> Vec<Placement> {
    let mut inputs = catalog.plan(metrics.request()).unwrap().concat();
    inputs.sort_by_key(|input| input.group);
    inputs
}

fn evaluate(catalog: &Catalog, metrics: &Metrics) -> Readings {
    let reading = |input: &Placement| {
        let value = Value::Exact(Amount::Count(count(input)));
        Reading::new(&input.name, value, Unit::Events, "test", Scope::of("test"))
    };
    metrics.evaluate(&inputs(catalog, metrics).iter().map(reading).collect::<Vec<_>>())
}

fn compile(catalog: &Catalog, wanted: &str) -> Result<Metrics, cyclometer::Error> {
    catalog.with_metrics(&[wanted.to_owned()], &Request::new([""; 0])?)
}

/// By the built-in names.
fn shares(values: &Readings) -> BTreeMap<String, f64> {
    let share = |value: &Reading| {
        let name = value.name().replace("tma_", "").replace('_', "-");
        Some((name, value.value().amount()?.as_f64()))
    };
    values.iter().filter_map(share).collect()
}

/// The cores from Skylake on, by words in the paths of their tables.
fn is_promised(path: &str) -> bool {
    let words = ["lake", "rapids", "grandridge", "snowridge", "forest", "amdzen4", "amdzen5", "neoverse"];
    words.iter().any(|word| path.contains(word)) && !path.contains("arcticwolf")
}

fn built_in(model: &Model) -> (Catalog, Metrics) {
    let absent = Tables::from_fn(|_| Err(cyclometer::table::NoTable::Absent("none".to_owned())));
    let catalog = Catalog::for_cpu(model.clone(), absent);
    let metrics = compile(&catalog, "topdown").unwrap();
    (catalog, metrics)
}

#[test]
fn the_models_with_built_in_formulas_are_those_of_the_mapfiles() {
    for (root, _) in trees() {
        for (path, models) in corpus::rows(&root) {
            for model in
                models.iter().filter(|model| is_promised(&path) || !matches!(model, Model::Arm { .. }))
            {
                let has_formulas = built_in(model).1.input_count() > 0;
                // The catalog does not describe Nova Lake's PMUs, so it has no `slots` to count.
                assert!(has_formulas == is_promised(&path) || path.starts_with("/NVL"), "{model} of {path}");
            }
        }
    }
}

#[test]
fn built_in_shares_and_codes_are_the_vendors() {
    let (mut shares_compared, mut codes_compared) = (0, 0);
    let trees: Vec<_> = trees().collect();
    for (root, tables) in &trees {
        let mut models: Vec<Model> = Vec::new();
        for (path, own) in corpus::rows(root) {
            let is_new = !models.contains(&own[0]) && !path.contains("uncore") && !path.contains("metrics");
            models.extend(own.into_iter().take(1).filter(|_| is_new && is_promised(&path)));
        }
        models.extend("0x410fd493".parse().ok().filter(|model| tables.of(model).is_ok()));
        for model in models {
            let catalog = Catalog::for_cpu(model.clone(), tables.clone());
            let own = compile(&catalog, "topdown").unwrap();
            for input in inputs(&catalog, &own).iter().filter(|input| input.kind == Some("raw")) {
                // The newer small cores have this name on a fixed counter, and `_p` on the general ones.
                let general = input.name.replace(".all", ".all_p");
                let Ok(named) = catalog.encode(&general).or_else(|_| catalog.encode(&input.name)) else {
                    continue;
                };
                assert_eq!(named[0].config, input.config, "{} on {model}", input.name);
                codes_compared += 1;
            }
            let Ok(vendors) = compile(&catalog, "TopdownL1").or_else(|_| compile(&catalog, "PipelineL1"))
            else {
                continue;
            };
            let own = shares(&evaluate(&catalog, &own));
            for (name, expected) in shares(&evaluate(&catalog, &vendors)) {
                let Some(share) = own.get(&name) else { continue };
                assert!((share - expected).abs() < 1e-9, "{name} on {model}: {share}, not {expected}");
                shares_compared += 1;
            }
        }
    }
    eprintln!("{shares_compared} shares and {codes_compared} codes agree");
    assert!(trees.len() < 2 || (shares_compared >= 130 && codes_compared >= 200));
}

#[test]
fn deeper_levels_have_values_on_each_vendors_cores() {
    let Some(root) = corpus::linux() else { return };
    let tables = Tree::open(&root).unwrap().into_tables();
    for (id, least) in
        [("GenuineIntel-6-5E-3", 12), ("GenuineIntel-6-97-2", 20), ("AuthenticAMD-25-61-2", 13)]
    {
        let catalog = Catalog::for_cpu(id.parse().unwrap(), tables.clone());
        let values = evaluate(&catalog, &compile(&catalog, "topdown2").unwrap());
        assert!(values.len() >= least && shares(&values).len() == values.len(), "{id}:\n{values}");
    }
}

#[test]
fn a_retirement_latency_is_named_as_the_obstacle() {
    let Some(root) = corpus::linux() else { return };
    let tables = Tree::open(&root).unwrap().into_tables();
    let catalog = Catalog::for_cpu("GenuineIntel-6-AA-4".parse().unwrap(), tables);
    let values = compile(&catalog, "tma_split_loads").unwrap().evaluate(&[]);
    assert!(values[0].value().reason().unwrap().text().contains("retirement latency"), "{values}");
}

/// Parsing alone would miss a cycle, or an event whose terms do not fit.
#[test]
#[ignore = "it takes minutes without optimisation"]
fn every_metric_of_every_table_compiles() {
    let mut refusals = Vec::new();
    for (root, tables) in trees() {
        let mut seen = BTreeSet::new();
        for (path, models) in corpus::rows(&root) {
            let Ok(table) = tables.of(&models[0]) else { continue };
            let names: BTreeSet<&str> = table.metrics().map(|metric| metric.name).collect();
            if !names.is_empty() && seen.insert(table.origin().to_owned()) {
                let catalog = Catalog::for_cpu(models[0].clone(), tables.clone());
                match compile(&catalog, &Vec::from_iter(names.iter().copied()).join(",")) {
                    Ok(metrics) => assert!(metrics.evaluate(&[]).len() >= names.len(), "{path}"),
                    Err(error) => refusals.push(format!("{path}: {error}")),
                }
            }
        }
    }
    assert!(refusals.is_empty(), "{refusals:#?}");
}
