//! The metrics that every machine has, which also come unasked when both their events were counted.

use super::formula::{Formula, is_wall_time};
use super::{reading, scale_and_unit};
use crate::event::Portable;
use crate::{Reading, table};

/// Name, formula, scale with unit, and summary.
#[rustfmt::skip]
static RATIOS: [[&str; 4]; 7] = [
    ["cpus-utilized", "task-clock / wall-time", "", "CPUs kept busy, on average"],
    ["ipc", "instructions / cycles", "", "Instructions per cycle"],
    ["frequency", "cycles / task-clock", "1e9Hz", "Cycles per second on a CPU"],
    ["branch-miss-rate", "branch-misses / branches", "100%", "Branches that were mispredicted"],
    ["cache-miss-rate", "cache-misses / cache-references", "100%", "Cache references that missed"],
    ["frontend-stall-rate", "stalled-cycles-frontend / cycles", "100%", "Cycles stalled in the front end"],
    ["backend-stall-rate", "stalled-cycles-backend / cycles", "100%", "Cycles stalled in the back end"],
];

/// One of the ratios, with the names of the readings that it divides. It is no part of the stable API.
#[derive(Clone, Debug)]
pub struct Ratio {
    /// The quotient.
    pub reading: Reading,
    /// The dividend's name.
    pub over: String,
    /// The divisor's name.
    pub under: String,
}

pub(super) fn ratios() -> impl Iterator<Item = table::Metric<'static>> {
    RATIOS.iter().map(|&[name, expression, scale_unit, summary]| table::Metric {
        name,
        pmu: "cpu",
        expression,
        scale_unit,
        summary,
        ..table::Metric::default()
    })
}

/// The ratios for which `readings` has both events in one scope, whatever they were called.
pub(crate) fn derived(readings: &[Reading]) -> Vec<Ratio> {
    let mut derived = Vec::new();
    for ratio in ratios() {
        let Ok(formula) = Formula::plain(ratio.expression) else { continue };
        let [over, under] = [0, 1].map(|index| Portable::from_name(&formula.inputs[index].event));
        let mut best: Option<(&Reading, &Reading)> = None;
        for top in readings.iter().filter(|reading| reading.meaning == over) {
            for bottom in readings.iter().filter(|reading| reading.meaning == under) {
                let is_better = best.is_none_or(|(a, b)| a.pass != b.pass && top.pass == bottom.pass);
                if is_better && (is_wall_time(bottom) || top.scope == bottom.scope) {
                    best = Some((top, bottom));
                }
            }
        }
        let Some((top, bottom)) = best else { continue };
        let (inputs, (scale, unit)) = ([Some(top), Some(bottom)], scale_and_unit(ratio.scale_unit));
        let Some(value) = formula.value(&inputs, None) else { continue };
        let mut ratio = reading(ratio.name, super::scaled(value, scale), unit, &inputs);
        ratio.note = Some(format!("{} / {}", top.name, bottom.name));
        derived.push(Ratio { reading: ratio, over: top.name.clone(), under: bottom.name.clone() });
    }
    derived
}
