//! What a table lists. Text that the vendor does not give is empty.

/// An event of one PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event<'a> {
    /// In lower case.
    pub name: &'a str,
    /// `cpu` for any core PMU of the model, or a name such as `cpu_atom`, `uncore_cha` or `amd_l3`.
    pub pmu: &'a str,
    /// The encoding in perf's syntax, as in `event=0xa3,umask=0x4,cmask=0x4`.
    pub terms: &'a str,
    /// The counters that can count it.
    pub placement: Placement,
    /// Whether it gives precise samples.
    pub precise: Precise,
    /// The sampling period that the vendor suggests, or 0.
    pub period: u64,
    /// No other event may be on a general counter at the same time.
    pub is_taken_alone: bool,
    /// The vendor has withdrawn the name.
    pub is_deprecated: bool,
    /// It is counted once for each package.
    pub is_per_package: bool,
    /// Its precise samples have a data address.
    pub has_data_address: bool,
    /// What one count stands for, as in `64Bytes`.
    pub scale_unit: &'a str,
    /// The ids of the vendor's errata that affect it.
    pub errata: &'a str,
    /// A heading to list it under.
    pub topic: &'a str,
    /// The short description.
    pub summary: &'a str,
    /// The long description, where it says more.
    pub description: &'a str,
}

impl Event<'_> {
    /// Whether a core counts it, and not a device.
    pub fn is_core(&self) -> bool {
        self.pmu == "cpu" || self.pmu.starts_with("cpu_")
    }
}

/// The counters that can count an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// The table sets no limit.
    #[default]
    Any,
    /// The general counters whose bits are set.
    General(u64),
    /// This fixed counter, numbered from 0.
    Fixed(u8),
}

/// Whether an event gives precise samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precise {
    /// The table does not say that it can.
    #[default]
    No,
    /// It can.
    May,
    /// It works only as a precise event.
    Must,
}

/// A formula over events and other metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Metric<'a> {
    /// In the vendor's letter case.
    pub name: &'a str,
    /// The PMU that its events are on, or `cpu` if the table names none.
    pub pmu: &'a str,
    /// The formula, in perf's expression language.
    pub expression: &'a str,
    /// The groups that it belongs to, separated by `;`.
    pub groups: &'a str,
    /// A factor and a unit, as in `100%`.
    pub scale_unit: &'a str,
    /// An expression that is true when the value deserves attention.
    pub threshold: &'a str,
    /// Such as `NO_GROUP_EVENTS`.
    pub constraint: &'a str,
    /// The short description.
    pub summary: &'a str,
    /// The long description, where it says more.
    pub description: &'a str,
}

/// What a group of metrics is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Group<'a> {
    /// As in [`Metric::groups`].
    pub name: &'a str,
    /// The vendor's description.
    pub description: &'a str,
}

/// How many counters a PMU has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PmuCounters<'a> {
    /// As in [`Event::pmu`].
    pub pmu: &'a str,
    /// Those that take any of several events.
    pub general: u8,
    /// Those that count one event each.
    pub fixed: u8,
}
