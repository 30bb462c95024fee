//! The language, and the rules for a metric's quality, on a synthetic machine with a synthetic table.

use super::*;
use crate::event::Portable;
use crate::table::{self, Contents, Model, NoTable, Table, Tables};
use crate::{Cause, CpuId, Modes, Reason};

/// It knows the generic events, `ev.*`, and `cpu/…/`. Any three fit its counters.
struct Machine;

impl Names for Machine {
    fn sources(&self, event: &str) -> Result<usize, Error> {
        let name = event.split(':').next().unwrap().to_ascii_lowercase();
        match name.as_str() {
            "ev.sliced" => Ok(4),
            "ev-dashed" => Ok(1),
            _ if name.starts_with("ev.") && !name.contains('-') => Ok(1),
            _ if compiler::is_generic(&name) || name.starts_with("cpu/ev") => Ok(1),
            _ => Err(Error::unknown("event", event, crate::event::portable_names())),
        }
    }

    fn file(&self, path: &str) -> Option<String> {
        let text = match path.strip_prefix("/sys/devices/system/cpu/").unwrap_or(path) {
            "smt/active" => "1",
            "online" => "0-3",
            "present" => "0-7",
            "cpu0/topology/thread_siblings_list" | "cpu2/topology/thread_siblings_list" => "0,2",
            "cpu1/topology/thread_siblings_list" | "cpu3/topology/thread_siblings_list" => "1,3",
            "/proc/cpuinfo" => "model\t: 1\nbogomips\t: 4200.00\nclflush size\t: 64",
            other if other.ends_with("core_siblings_list") => "0-3",
            _ => return None,
        };
        Some(text.to_owned())
    }

    fn model(&self) -> Option<Model> {
        "GenuineIntel-6-1-2".parse().ok()
    }

    fn fits(&self, request: &Request) -> bool {
        request.events.len() <= 3
    }
}

fn vendors(name: &'static str, expression: &'static str) -> table::Metric<'static> {
    table::Metric { name, expression, pmu: "cpu", ..table::Metric::default() }
}

fn with_table(wanted: &str, metrics: &[table::Metric<'static>]) -> Result<Metrics, Error> {
    let contents = Contents { metrics: metrics.to_vec(), ..Contents::default() };
    with_tables(wanted, Tables::from_fn(move |model| Ok(Table::new(model, "synthetic", &contents))))
}

fn with_tables(wanted: &str, tables: Tables) -> Result<Metrics, Error> {
    Metrics::on(&Machine, &[wanted.to_owned()], &Request::new([""; 0])?.tables(tables))
}

fn compile(wanted: &str) -> Result<Metrics, Error> {
    with_table(wanted, &[])
}

fn refusal(wanted: &str) -> String {
    compile(wanted).unwrap_err().to_string()
}

fn events(metrics: &Metrics) -> Vec<&str> {
    metrics.request.events.iter().map(|event| event.label.as_str()).collect()
}

fn count(name: &str, count: u64) -> Reading {
    let scope = Scope::of("thread").in_modes(Modes::All);
    let meaning = Portable::from_name(name);
    Reading { meaning, ..Reading::new(name, Value::count(count), Unit::Events, "test", scope) }
}

/// `ev.6` counts 6, and so on; the other events count 1000.
fn counts(metrics: &Metrics) -> Vec<Reading> {
    let own = |name: &str| name.strip_prefix("ev.").and_then(|digits| digits.parse().ok()).unwrap_or(1000);
    events(metrics).into_iter().map(|name| count(name, own(name))).collect()
}

fn value(formula: &str) -> Value {
    let metrics = compile(&format!("x={formula}")).unwrap();
    metrics.evaluate(&counts(&metrics))[0].value.clone()
}

fn real(number: f64) -> Value {
    Value::Exact(Amount::Real(number))
}

#[test]
fn operators_have_perfs_precedence() {
    for (formula, expected) in [
        ("1 + ev.2 * 3", 7.0),
        ("(1 + ev.2) * 3", 9.0),
        ("ev.8 - 2 - 1", 5.0),
        ("ev.8 / 2 / 2", 2.0),
        ("-ev.2 * -3 - -1", 7.0),
        ("ev.7 % 4 * 2", 6.0),
        ("1 + 1 > ev.1", 1.0),
        ("ev.2 < 1 | 3 > 2", 1.0),
        ("ev.1 | 1 ^ 1", 1.0),
        ("ev.1 ^ 1 & 0", 1.0),
        ("ev.4 & 2", 1.0),
        ("ev.4 ^ 2", 0.0),
        ("1 + 2 if ev.0 else 3 + 4", 7.0),
        ("1 if ev.0 else 2 if ev.5 else 3", 2.0),
        ("MIN(ev.3, 2) + max(ev.3, 1 If 0 ELSE 9)", 11.0),
        ("1.5e3 + .5 + 25e-2 + 1E+1-1", 1509.75),
        ("d_ratio(ev.6, ev.3) + d_ratio(ev.6, ev.0)", 2.0),
        ("ev.6 / ev.0 if ev.0 > 0 else 5", 5.0),
        ("source_count(ev.sliced) + has_event(ev.1) + has_event(cycles\\-t)", 5.0),
        ("strcmp_cpuid_str(GenuineIntel\\-6\\-1) + 2 * strcmp_cpuid_str(0x410fd493)", 1.0),
        ("1e9 * duration_time + wall-time", 2000.0),
    ] {
        assert_eq!(value(formula), real(expected), "{formula}");
    }
}

#[test]
fn a_mutation_is_refused_in_one_line_or_keeps_its_value_in_parentheses() {
    let formula = "-(ev.2 + 1e3 * ev.7) / max(ev.3, 2) % 7 if #smt_on & ev.1 > 0 else d_ratio(ev.6, .5)";
    let mut evaluated = 0;
    for bytes in cyclometer_testkit::mutations("formulas", formula.as_bytes(), 3000) {
        let text = String::from_utf8_lossy(&bytes);
        match compile(&format!("x={text}")) {
            Ok(metrics) if metrics.metrics.len() == 1 && !text.ends_with(',') => {
                let bare = value(&text);
                assert!(bare.amount().is_none_or(|amount| amount.as_f64().is_finite()), "{text}");
                assert_eq!(value(&format!("( {text} )")).amount(), bare.amount(), "{text}");
                evaluated += 1;
            }
            Ok(_) => {}
            Err(error) => assert!(!error.to_string().contains('\n'), "{text}"),
        }
    }
    assert!(evaluated > 0);
    assert!(refusal(&format!("x={}1", "1+".repeat(600_000))).ends_with("longer than 1 MiB"));
}

#[test]
fn constants_describe_the_machine() {
    for (name, expected) in [
        ("#SMT_on", 1.0),
        ("#core_wide", 0.0),
        ("#num_cpus", 8.0),
        ("#num_cpus_online", 4.0),
        ("#num_cores", 2.0),
        ("#num_dies", 1.0),
        ("#num_packages", 1.0),
        ("#has_pmem", 0.0),
        ("#SYSTEM_TSC_FREQ", 2.1e9),
    ] {
        assert_eq!(value(name), real(expected), "{name}");
    }
    assert_eq!(value("ev.1 / #slots").reason().unwrap().text(), "this system does not tell #slots");
    assert!(refusal("x=#smt_no").starts_with("unknown constant \"#smt_no\"; nearest: #smt_on"));
}

#[test]
fn a_branch_that_a_constant_rules_out_opens_nothing() {
    let metrics = compile("x=ev.1 if #smt_on else ev.2, y=nonsense / #slots if has_event(nonsense) else 0");
    assert_eq!(events(&metrics.unwrap()), ["ev.1"]);
    assert_eq!(events(&compile("x=ev.1 + 0 * ev.2").unwrap()), ["ev.1", "ev.2"]);
}

#[test]
fn a_dash_is_part_of_a_known_name_and_otherwise_subtracts() {
    for (formula, expected) in [
        ("page-faults / task-clock", &["page-faults", "task-clock"][..]),
        ("Page-Faults-minor-faults", &["page-faults", "minor-faults"]),
        ("cycles-instructions-1", &["cycles", "instructions"]),
        ("L1-dcache-load-misses-ev.1", &["l1-dcache-load-misses", "ev.1"]),
        ("ev-dashed - ev\\-dashed", &["ev-dashed"]),
        ("branch-miss-rate-ev.1", &["branch-misses", "branches", "ev.1"]),
        ("cycles:u-page-faults:k", &["cycles:u", "page-faults:k"]),
        ("cpu@EV.1\\,cmask\\=1@k - cpu@ev.1,cmask=1@k", &["cpu/ev.1,cmask=1/k"]),
    ] {
        assert_eq!(events(&compile(&format!("x={formula}")).unwrap()), expected, "{formula}");
    }
    assert!(refusal("x=page-fualts / 2").starts_with("unknown event \"page-fualts\"; nearest: page-faults"));
}

#[test]
fn bad_input_is_named_in_one_line() {
    for (wanted, expected) in [
        ("x=1 +", "\"x\": expected a number, a name or `(` at column 4 of its formula"),
        ("x=(1", "expected `)` at column 3"),
        ("x=1 2", "expected an operator at column 3"),
        ("x=1 if 2", "expected `else`"),
        ("x=min(1)", "expected `,`"),
        (
            "x=1 + sqrt(2)",
            "expected one of min, max, d_ratio, has_event, source_count and strcmp_cpuid_str at column 5",
        ),
        ("x=é\n", "at column 1"),
        ("x=", "at column 1"),
        ("=1", "a name has letters"),
        ("ipc,", "a name has letters"),
        ("cycles / 2", "NAME=FORMULA"),
        ("cycles", "-e counts"),
        ("x=1,X=2", "defined twice"),
        ("x=ev.?", "not one event"),
        ("a=b + 1,b=c,c=2 * A", "\"a\": it depends on itself: a → b → c → a"),
        ("ipcc", "unknown metric \"ipcc\"; nearest: ipc"),
    ] {
        let line = refusal(wanted);
        assert!(line.contains(expected) && !line.contains('\n'), "{wanted}: {line}");
    }
    let looped = with_table("a", &[vendors("a", "b"), vendors("b", "1 + b")]).unwrap_err();
    assert!(looped.to_string().ends_with("itself: b → b"), "{looped}");
}

#[test]
fn no_text_takes_the_stack_or_exponential_time() {
    for piece in ["(", "-", "1 if 1 else ", "min(1,"] {
        assert!(refusal(&format!("x={}1", piece.repeat(10_000))).contains("nested too deeply"), "{piece}");
    }
    assert_eq!(value(&vec!["ev.1"; 2000].join(" - ")), real(-1998.0));
    let doubling = |steps: usize| {
        let step = |step| format!("m{step}=m{0} + m{0},", step + 1);
        (0..steps).map(step).collect::<String>() + &format!("m{steps}=ev.1")
    };
    let metrics = compile(&doubling(40)).unwrap();
    assert_eq!(metrics.evaluate(&counts(&metrics))[0].value, real(2_f64.powi(40)));
    assert!(refusal(&doubling(150)).contains("nested too deeply"));
    let text = "max(a-b, 1e-3) if #smt_on else cpu@x\\,y\\=1@u % é";
    for (start, _) in text.char_indices() {
        for (end, _) in text[start..].char_indices() {
            let _ = Metrics::names_in(&text[start..start + end]);
        }
    }
}

#[test]
fn a_metric_is_as_weak_as_its_weakest_input() {
    let metrics = compile("x=d_ratio(ev.1, ev.2)").unwrap();
    let with_divisor = |value: &Value| {
        metrics.evaluate(&[count("ev.1", 1), Reading { value: value.clone(), ..count("ev.2", 0) }])[0]
            .value
            .clone()
    };
    let missing = Value::Unavailable(Reason::new(Cause::Busy, "held").with_remedy("wait"));
    assert_eq!(with_divisor(&missing), missing);
    let scaled = Reason::new(Cause::Multiplexed, "scaled");
    assert_eq!(with_divisor(&Value::count(2).weaken(scaled.clone())), real(0.5).weaken(scaled));
    assert_eq!(metrics.evaluate(&[])[0].value.quality(), "unavailable");
    for formula in
        ["ev.1 / ev.0", "ev.0 / ev.0", "min(1 / ev.0, 2)", "1 if 1 / ev.0 else 2", "1 % ev.0", "1e308 * ev.9"]
    {
        assert_eq!(value(formula).quality(), "unavailable", "{formula}");
    }
}

#[test]
fn inputs_from_other_passes_or_scopes_give_a_marked_estimate() {
    let doubt = |formula: &str, change: fn(&mut [Reading])| {
        let metrics = compile(&format!("x={formula}")).unwrap();
        let mut readings = counts(&metrics);
        change(&mut readings);
        metrics.evaluate(&readings)[0].value.reason().map(|reason| reason.text().to_owned())
    };
    let narrow: fn(&mut [Reading]) = |readings| readings[0].scope = Scope::of("thread").in_modes(Modes::User);
    assert_eq!(
        doubt("ev.1 / ev.2", narrow).unwrap(),
        "its inputs differ in scope: ev.1 (thread, user only) and ev.2 (thread, user+kernel)"
    );
    assert_eq!(doubt("cycles:u / cycles", narrow), None);
    let both_narrow: fn(&mut [Reading]) = |readings| {
        readings.iter_mut().for_each(|each| each.scope = Scope::of("thread").in_modes(Modes::User))
    };
    assert!(doubt("cycles:u / cycles", both_narrow).is_some());
    let behind_one_without_modes: fn(&mut [Reading]) = |readings| {
        (readings[0].scope, readings[1].scope) =
            (Scope::of("thread"), Scope::of("thread").in_modes(Modes::User))
    };
    assert!(doubt("ev.1 * ev.2 / ev.3", behind_one_without_modes).is_some());
    assert!(doubt("ev.1 / ev.2", |readings| readings[1].scope = Scope::of("all CPUs")).is_some());
    assert_eq!(doubt("ev.1 / wall-time", |readings| readings[1].scope = Scope::of("elapsed")), None);
    assert!(doubt("ev.1 / ev.2", |readings| readings[1].pass = 1).unwrap().contains("different passes"));
}

#[test]
fn each_part_has_its_own_value_and_shares_the_wall_time() {
    let metrics = compile("x=ev.6 / wall-time").unwrap();
    let part = |cpu, value| Part { slice: Slice::Cpu(CpuId(cpu)), value };
    let events =
        Reading { parts: vec![part(0, Value::count(2)), part(1, Value::count(4))], ..count("ev.6", 6) };
    let values = metrics.evaluate(&[events, count("wall-time", 2)]);
    assert_eq!(
        (&values[0].value, &values[0].parts[..]),
        (&real(3.0), &[part(0, real(1.0)), part(1, real(2.0))][..])
    );
}

#[test]
fn a_table_gives_groups_units_and_thresholds() {
    let table = [
        table::Metric {
            groups: "Mine;Other",
            scale_unit: "100%",
            threshold: "Share > 0.2",
            ..vendors("Share", "ev.1 / ev.4")
        },
        table::Metric {
            groups: "Mine",
            scale_unit: "1e3per_1k_instr",
            threshold: "share > 0.3 | ev.9 > 0",
            ..vendors("Rate", "share")
        },
        table::Metric { groups: "Mine", scale_unit: "1percent of slots", ..vendors("Arm", "100 * share") },
        table::Metric { groups: "Mine", ..vendors("Device", "ev.2 + cstate_pkg@c2\\-residency@") },
    ];
    let metrics = with_table("mine,SHARE", &table).unwrap();
    assert_eq!(events(&metrics), ["ev.1", "ev.4"]);
    let values = metrics.evaluate(&counts(&metrics));
    let shown: Vec<_> = values.iter().map(|each| (each.name(), each.to_string(), each.note())).collect();
    let past = Some("past the vendor's threshold: Share > 0.2");
    let expected = [
        ("Share", "25.0 %", past),
        ("Rate", "250 per_1k_instr", None),
        ("Arm", "25.0 %", None),
        ("Device", "–", None),
    ];
    assert_eq!(shown, expected.map(|(name, value, note)| (name, value.to_owned(), note)));
    assert!(values[3].value.reason().unwrap().text().contains("needs cstate_pkg/c2-residency/"));
    assert!(with_table("mien", &table).unwrap_err().to_string().contains("nearest: Mine"));
}

#[test]
fn events_are_shared_while_they_fit_and_otherwise_counted_again() {
    let metrics = compile("a=ev.1 / cycles,b=ev.2 / cycles,c=ev.3 / cycles,d=ev.1 / ev.2").unwrap();
    assert_eq!(events(&metrics), ["ev.1", "cycles", "ev.2", "ev.3", "cycles"]);
    let mut readings = counts(&metrics);
    readings[4].value = Value::count(3);
    assert_eq!(metrics.evaluate(&readings)[2].value, real(1.0));
    let loose = table::Metric { constraint: "NO_GROUP_EVENTS", ..vendors("c", "ev.3 / cycles") };
    let metrics = with_table("a=ev.1 / cycles,b=ev.2 / cycles,c", &[loose]).unwrap();
    assert_eq!(events(&metrics), ["ev.1", "cycles", "ev.2", "ev.3"]);
}

#[test]
fn a_missing_or_damaged_table_is_named_only_when_it_is_needed() {
    let failing = |why: NoTable| Tables::from_fn(move |_| Err(why.clone()));
    let absent = with_tables("tma_x", failing(NoTable::Absent("run fetch".to_owned()))).unwrap_err();
    assert!(absent.to_string().ends_with("; run fetch"), "{absent}");
    let damaged = failing(NoTable::Damaged("it is damaged".to_owned()));
    assert!(with_tables("tma_x", damaged).unwrap_err().to_string().ends_with("it is damaged"));
    with_tables("IPC,x=page-faults / task-clock", Tables::from_fn(|_| panic!("read"))).unwrap();
}

#[test]
fn ratios_come_unasked_from_inputs_of_one_scope() {
    let user =
        |name, number| Reading { scope: Scope::of("thread").in_modes(Modes::User), ..count(name, number) };
    assert!(derived(&[user("instructions", 6), count("cycles", 3)]).is_empty());
    assert_eq!(derived(&[user("instructions", 6), user("cpu-cycles", 3)])[0].reading.value, real(2.0));
    let later = Reading { pass: 1, ..count("cycles", 4) };
    assert_eq!(derived(&[count("instructions", 4), later.clone()])[0].reading.value.quality(), "estimated");
    assert_eq!(derived(&[count("instructions", 4), later, count("cycles", 2)])[0].reading.value, real(2.0));
}
