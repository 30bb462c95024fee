//! Linux's kinds of core. No one file names them, so cores are parted first by design and then by strength.

use super::Kind;
use super::tree::{Tree, number};
use crate::{CpuId, CpuSet, order};

/// Cores of one design differ by a few percent, as the best of them are allowed a higher boost. A kind ends
/// only at a step of more than this many percent.
const CAPACITY_STEP: u64 = 10;
const FREQUENCY_STEP: u64 = 15;

/// Arm's in-order cores, which can be clocked above their big neighbours: A7, A53, A35, A55, A510, A520, Nano.
const LITTLE_DESIGNS: [u64; 7] = [0x41_c07, 0x41_d03, 0x41_d04, 0x41_d05, 0x41_d46, 0x41_d80, 0x41_d8a];

pub(crate) const CAPACITY: &str = "cpu_capacity";
pub(crate) const TOP_KILOHERTZ: &str = "cpufreq/cpuinfo_max_freq";

/// The implementer and the part number of an Arm core, as in `0x41d03`. Revisions are one design.
pub(crate) fn arm_design(tree: &Tree, cpu: CpuId) -> Option<u64> {
    let field = |name| number(tree.cpu_field(cpu, name)?);
    match tree.cpu_number(cpu, "regs/identification/midr_el1") {
        Some(midr) => Some((midr >> 24 & 0xff) << 12 | midr >> 4 & 0xfff),
        None => Some(field("CPU implementer")? << 12 | field("CPU part")?),
    }
}

/// The kinds, fastest first, and whether nothing but frequency tells them apart.
pub(crate) fn kinds(tree: &Tree, online: &CpuSet) -> (Vec<Kind>, bool) {
    let cpus: Vec<CpuId> = online.iter().collect();
    // What only some CPUs report says more about the tree than about the cores.
    let of_all = |read: &dyn Fn(CpuId) -> Option<u64>| -> Option<Vec<u64>> {
        cpus.iter().map(|&cpu| read(cpu)).collect()
    };
    let figures = |file| {
        of_all(&|cpu| tree.cpu_number(cpu, file).filter(|&figure| figure > 0)).unwrap_or(vec![0; cpus.len()])
    };
    let varies = |figures: &[u64]| figures.iter().any(|&figure| figure != figures[0]);

    let pmus = tree.core_pmus();
    let pmu_of = |cpu| pmus.iter().position(|(_, cpus)| cpus.contains(cpu));
    let designs = of_all(&|cpu| arm_design(tree, cpu))
        .or_else(|| of_all(&|cpu| number(tree.cpu_field(cpu, "marchid")?)))
        .unwrap_or_else(|| cpus.iter().map(|&cpu| pmu_of(cpu).unwrap_or(pmus.len()) as u64).collect());
    let (capacities, frequencies) = (figures(CAPACITY), figures(TOP_KILOHERTZ));
    let (strengths, step) =
        if varies(&capacities) { (&capacities, CAPACITY_STEP) } else { (&frequencies, FREQUENCY_STEP) };
    let class = |index: usize| match pmu_of(cpus[index]).map(|pmu| pmus[pmu].0.as_str()) {
        Some("cpu_lowpower") => 0,
        Some("cpu_atom") => 1,
        _ => 2 - u64::from(LITTLE_DESIGNS.contains(&designs[index])),
    };

    let mut indices: Vec<usize> = (0..cpus.len()).collect();
    order::sort_by_key(&mut indices, |&index| (designs[index], strengths[index]));
    let are_alike = |&weaker: &usize, &stronger: &usize| {
        designs[weaker] == designs[stronger]
            && strengths[stronger].saturating_mul(100) <= strengths[weaker].saturating_mul(100 + step)
    };
    let mut groups: Vec<([u64; 3], CpuSet)> = Vec::new();
    for group in indices.chunk_by(are_alike) {
        let best = group[group.len() - 1];
        let members = group.iter().map(|&index| cpus[index]).collect();
        groups.push(([class(best), capacities[best], frequencies[best]], members));
    }
    order::sort_by(&mut groups, |a, b| b.0.cmp(&a.0));

    let count = groups.len();
    let has_ends = count < 2 || (groups[0].0 != groups[1].0 && groups[count - 2].0 != groups[count - 1].0);
    let name = |rank| if has_ends { super::name_by_rank(rank, count) } else { format!("kind-{}", rank + 1) };
    let kinds = groups.into_iter().enumerate().map(|(rank, (_, cpus))| Kind { name: name(rank), cpus });
    (kinds.collect(), count > 1 && !varies(&designs) && !varies(&capacities))
}
