//! Identifiers of CPUs, processes and threads.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::order;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A logical CPU, by the operating system's number.
    CpuId(u32)
}
id! {
    /// A process, by the operating system's number.
    ProcessId(u32)
}
id! {
    /// A thread, by the operating system's number.
    ThreadId(u64)
}

#[cfg(feature = "topology")]
id! {
    /// A NUMA node, by the operating system's number.
    NodeId(u32)
}

impl ProcessId {
    /// The calling process.
    pub fn current() -> Self {
        Self(std::process::id())
    }
}

/// Far above any kernel's limit, and low enough that a mistyped range stays small.
pub(crate) const HIGHEST_CPU: u32 = 65_535;

/// A set of CPUs, written as in `0-3,8`.
///
/// ```
/// let cpus: cyclometer::CpuSet = "2,0-1,8".parse()?;
/// assert_eq!(cpus.to_string(), "0-2,8");
/// # Ok::<(), cyclometer::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(Vec<CpuId>);

impl CpuSet {
    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = CpuId> + '_ {
        self.0.iter().copied()
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: CpuId) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    /// How many CPUs the set holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the set holds no CPU.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        let mut cpus: Vec<CpuId> = cpus.into_iter().collect();
        order::sort_by(&mut cpus, CpuId::cmp);
        cpus.dedup();
        Self(cpus)
    }
}

impl FromStr for CpuSet {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        let mut is_listed = Vec::new();
        let list = list.trim();
        for range in list.split(',').filter(|_| !list.is_empty()) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let number = |text: &str| text.trim().parse::<u32>().ok().filter(|&cpu| cpu <= HIGHEST_CPU);
            match (number(first), number(last)) {
                (Some(first), Some(last)) if first <= last => {
                    is_listed.resize(is_listed.len().max(last as usize + 1), false);
                    is_listed[first as usize..=last as usize].fill(true);
                }
                _ => {
                    return Err(Error::target(format!(
                        "{range:?} is not a CPU or a range of CPUs, as in 0-3,8"
                    )));
                }
            }
        }
        Ok(Self(
            (0..).zip(is_listed).filter(|(_, is_listed)| *is_listed).map(|(cpu, _)| CpuId(cpu)).collect(),
        ))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cpus = self.iter().peekable();
        let mut separator = "";
        while let Some(first) = cpus.next() {
            let mut last = first;
            while let Some(next) = cpus.next_if(|next| next.0 - 1 == last.0) {
                last = next;
            }
            write!(f, "{separator}{first}")?;
            if last != first {
                write!(f, "-{last}")?;
            }
            separator = ",";
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_sysfs_writes_them() {
        let cpus: CpuSet = "0-2,8,10-11\n".parse().unwrap();
        assert_eq!(cpus.len(), 6);
        assert_eq!(cpus.to_string(), "0-2,8,10-11");
        assert!("\n".parse::<CpuSet>().unwrap().is_empty());
    }

    #[test]
    fn bad_lists_are_refused() {
        for list in ["3-1", "a", "0,,1", "-1", "0-4000000000"] {
            assert!(list.parse::<CpuSet>().is_err(), "{list}");
        }
    }
}
