//! Between machine-wide CPU numbers and the masks of processor groups.

use super::Affinity;
use super::processors::{self, Processor};
use crate::pin::{Kind, UNIFORM};
use crate::{CpuSet, order};

pub(crate) struct Processors(Vec<Processor>);

impl Processors {
    /// `cores` holds the records of `RelationProcessorCore`.
    pub(crate) fn parse(cores: &[u8]) -> Self {
        Self(processors::parse(cores))
    }

    fn select(&self, is_wanted: &dyn Fn(&Processor) -> bool) -> CpuSet {
        self.0.iter().filter(|processor| is_wanted(processor)).map(|processor| processor.id).collect()
    }

    pub(crate) fn all(&self) -> CpuSet {
        self.select(&|_| true)
    }

    pub(crate) fn within(&self, Affinity { group, mask }: Affinity) -> CpuSet {
        self.select(&|processor| processor.affinity.group == group && processor.affinity.mask & mask != 0)
    }

    /// Fastest first.
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        let mut classes: Vec<_> = self.0.iter().map(|processor| processor.class).collect();
        order::sort_by(&mut classes, |a, b| b.cmp(a));
        classes.dedup();
        let kind = |&class: &processors::EfficiencyClass| Kind {
            name: if classes.len() == 1 { UNIFORM.to_owned() } else { class.name(&self.0) },
            cpus: self.select(&|processor| processor.class == class),
        };
        classes.iter().map(kind).collect()
    }

    /// Those of `cpus` in the group `home`, or else in the first group that has any.
    pub(crate) fn affinity(&self, cpus: &CpuSet, home: u16) -> Option<Affinity> {
        let wanted = || self.0.iter().filter(|processor| cpus.contains(processor.id)).map(|one| one.affinity);
        let group = wanted().find(|one| one.group == home).or_else(|| wanted().next())?.group;
        let mask = wanted().filter(|one| one.group == group).fold(0, |mask, one| mask | one.mask);
        Some(Affinity { group, mask })
    }
}
