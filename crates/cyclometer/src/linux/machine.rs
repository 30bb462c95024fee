//! Facts about the machine, each read when first needed. They explain what the kernel answered;
//! they never predict it.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Files;
use super::pmu::{DEVICES, Pmu, Reach};
use super::procfs::{self, Mount};
use crate::order;
use crate::table::{Model, NoTable, Table, Tables};
use crate::{CpuId, CpuSet, Host};

pub(super) const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
pub(super) const USER_ACCESS: &str = "/proc/sys/kernel/perf_user_access";
pub(super) const WATCHDOG: &str = "/proc/sys/kernel/nmi_watchdog";
pub(super) const RELEASE: &str = "/proc/sys/kernel/osrelease";
pub(super) const ONLINE_CPUS: &str = "/sys/devices/system/cpu/online";
pub(super) const ONLINE_NODES: &str = "/sys/devices/system/node/online";
pub(super) const CPUINFO: &str = "/proc/cpuinfo";
pub(super) const OWN_STATUS: &str = "/proc/self/status";
pub(super) const MOUNTS: &str = "/proc/self/mounts";

/// Files that name the platform, each with words that only a hypervisor puts there.
pub(super) const HYPERVISOR_SIGNS: [(&str, &[&str]); 4] = [
    ("/sys/hypervisor/type", &["xen"]),
    ("/sys/class/dmi/id/sys_vendor", &["QEMU", "VMware", "Parallels"]),
    ("/sys/class/dmi/id/product_name", &["Virtual", "KVM", "Compute Engine"]),
    ("/proc/device-tree/compatible", &["dummy-virt", "riscv-virtio"]),
];

pub(super) struct Machine<'a, S> {
    pub(super) sys: &'a S,
    tables: Tables,
    devices: OnceCell<Option<Vec<String>>>,
    all_pmus: OnceCell<Vec<Arc<Pmu>>>,
    cores: OnceCell<Vec<Arc<Pmu>>>,
    is_hybrid: OnceCell<bool>,
    cpuinfo: OnceCell<Vec<u8>>,
    mounts: OnceCell<Vec<Mount>>,
}

impl<'a, S: Files> Machine<'a, S> {
    pub(super) fn new(sys: &'a S) -> Self {
        Self::with_tables(sys, &Tables::default())
    }

    pub(super) fn with_tables(sys: &'a S, tables: &Tables) -> Self {
        Self {
            sys,
            tables: tables.clone(),
            devices: OnceCell::new(),
            all_pmus: OnceCell::new(),
            cores: OnceCell::new(),
            is_hybrid: OnceCell::new(),
            cpuinfo: OnceCell::new(),
            mounts: OnceCell::new(),
        }
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        self.sys.contents(path).ok().map(|text| text.trim().to_owned())
    }

    pub(super) fn setting(&self, path: &str) -> Option<i32> {
        self.text(path)?.parse().ok()
    }

    /// The names of all PMUs, unless sysfs is hidden.
    pub(super) fn devices(&self) -> Option<&[String]> {
        let sorted = |mut names: Vec<String>| {
            order::sort_by(&mut names, String::cmp);
            names
        };
        self.devices.get_or_init(|| self.sys.entries(DEVICES).ok().map(sorted)).as_deref()
    }

    pub(super) fn pmus(&self, wanted: impl Fn(&str) -> bool) -> Vec<Arc<Pmu>> {
        let names = self.devices().unwrap_or_default().iter().filter(|name| wanted(name));
        names.filter_map(|name| Pmu::load(self.sys, name)).map(Arc::new).collect()
    }

    pub(super) fn all_pmus(&self) -> &[Arc<Pmu>] {
        self.all_pmus.get_or_init(|| self.pmus(|_| true))
    }

    /// One PMU for each type of core that is online.
    pub(super) fn cores(&self) -> &[Arc<Pmu>] {
        self.cores.get_or_init(|| {
            let lists_cpus = |name: &str| {
                !name.starts_with("uncore_") && self.text(&format!("{DEVICES}/{name}/cpus")).is_some()
            };
            let mut cores = self.pmus(|name| name == "cpu");
            if cores.is_empty() {
                cores = self.pmus(lists_cpus);
            }
            cores.retain(|pmu| !matches!(&pmu.reach, Reach::Core(Some(cpus)) if cpus.is_empty()));
            cores
        })
    }

    /// Where sysfs shows no core PMU one is assumed, so that the kernel still gets the last word.
    pub(super) fn cores_or_assumed(&self) -> Vec<Arc<Pmu>> {
        if self.cores().is_empty() { vec![Arc::new(Pmu::assumed_core())] } else { self.cores().to_vec() }
    }

    /// Whether a task can be on a core that a given core PMU does not count.
    pub(super) fn is_hybrid(&self) -> bool {
        *self.is_hybrid.get_or_init(|| match self.cores() {
            [] => false,
            [only] => !self.are_all_cpus_covered_by(&[only]),
            _ => true,
        })
    }

    pub(super) fn are_all_cpus_covered_by(&self, pmus: &[&Pmu]) -> bool {
        let covers_all = |online: CpuSet| online.iter().all(|cpu| pmus.iter().any(|pmu| pmu.covers(cpu)));
        pmus.iter().any(|pmu| pmu.reach == Reach::Core(None))
            || self.online_cpus().map_or(pmus.len() == self.cores().len(), covers_all)
    }

    pub(super) fn has_no_pmu(&self) -> bool {
        self.devices().is_some() && self.cores().is_empty()
    }

    pub(super) fn online_cpus(&self) -> Option<CpuSet> {
        self.text(ONLINE_CPUS)?.parse().ok()
    }

    pub(super) fn first_cpu(&self) -> CpuId {
        self.online_cpus().and_then(|cpus| cpus.iter().next()).unwrap_or(CpuId(0))
    }

    pub(super) fn mounts(&self) -> &[Mount] {
        self.mounts.get_or_init(|| procfs::mounts(&self.text(MOUNTS).unwrap_or_default()))
    }

    /// A field of the first CPU in `/proc/cpuinfo`; the whole file is slow to make on a large machine.
    pub(super) fn cpu_field(&self, name: &str) -> Option<&str> {
        procfs::field(self.cpuinfo.get_or_init(|| self.sys.first_page(CPUINFO)), name)
    }

    /// The model of the cores that `pmu` counts, or else of the first CPU.
    pub(super) fn model(&self, pmu: Option<&Pmu>) -> Option<Model> {
        let cpu = match pmu.map(|pmu| &pmu.reach) {
            Some(Reach::Core(Some(cpus))) => cpus.iter().next()?,
            _ => self.first_cpu(),
        };
        Model::of_cpu(cpu, &|name| self.cpu_field(name).map(String::from), &|path| self.text(path))
    }

    /// The vendor's table for that model.
    pub(super) fn table(&self, pmu: Option<&Pmu>) -> Result<Arc<Table>, NoTable> {
        let unidentified =
            || NoTable::Absent("no vendor table applies, since the CPU's model is hidden".to_owned());
        self.tables.of(&self.model(pmu).ok_or_else(unidentified)?)
    }

    pub(super) fn is_virtual(&self) -> Option<bool> {
        if let Some(flags) = self.cpu_field("flags") {
            return Some(flags.split(' ').any(|flag| flag == "hypervisor"));
        }
        let shows = |(path, words): &(&str, &[&str])| {
            self.text(path).is_some_and(|text| words.iter().any(|word| text.contains(word)))
        };
        HYPERVISOR_SIGNS.iter().any(shows).then_some(true)
    }

    pub(super) fn is_under_seccomp(&self) -> bool {
        self.own_status("Seccomp").is_some_and(|mode| mode != "0")
    }

    /// Whether the caller has CAP_SYS_ADMIN or CAP_PERFMON, though perhaps only in a user namespace.
    pub(super) fn is_privileged(&self) -> bool {
        let effective = self.own_status("CapEff").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        effective.is_some_and(|mask| mask & (1 << 21 | 1 << 38) != 0)
    }

    fn own_status(&self, name: &str) -> Option<String> {
        procfs::field(self.text(OWN_STATUS)?.as_bytes(), name).map(String::from)
    }

    pub(super) fn host(&self) -> Host {
        let arm = || {
            Some(format!(
                "implementer {} part {}",
                self.cpu_field("CPU implementer")?,
                self.cpu_field("CPU part")?
            ))
        };
        let risc_v = || {
            Some(format!(
                "vendor {} architecture {}",
                self.cpu_field("mvendorid")?,
                self.cpu_field("marchid")?
            ))
        };
        Host {
            kernel: self.text(RELEASE),
            cpu: self
                .cpu_field("model name")
                .or(self.cpu_field("uarch"))
                .map(String::from)
                .or_else(arm)
                .or_else(risc_v),
            cpu_count: self.online_cpus().map(|cpus| cpus.len()),
            is_virtual: self.is_virtual(),
            ..Host::unexamined()
        }
    }
}
