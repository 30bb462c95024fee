//! The files that Linux would show on a CPU, so that the resolver can answer for it.

use std::collections::{BTreeMap, BTreeSet};

use super::chips::{self, Unit};
use crate::linux::machine::{CPUINFO, Machine, ONLINE_CPUS};
use crate::linux::pmu::{DEVICES, Pmu};
use crate::linux::{Errno, Files};
use crate::table::{Model, Table};

/// Above any type that a real kernel has given out.
const FIRST_TYPE: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Sysfs {
    files: BTreeMap<String, String>,
    /// The real machine, whose missing PMUs these files fill in.
    beneath: Option<Box<dyn Files>>,
}

impl Sysfs {
    pub(super) fn new(model: Option<&Model>, table: Option<&Table>, beneath: Option<Box<dyn Files>>) -> Self {
        let mut sysfs = Self { beneath, ..Self::default() };
        let Some(model) = model else { return sysfs };
        let real = Machine::new(&sysfs);
        let (has_cores, shown) = (!real.cores().is_empty(), real.devices().unwrap_or_default().to_vec());
        let cores = if has_cores { Vec::new() } else { chips::cores(model, table) };
        if sysfs.beneath.is_none() {
            sysfs.describe_machine(model, cores.len());
        }
        for (index, unit) in cores.iter().enumerate() {
            sysfs.add(unit, if index == 0 { 4 } else { FIRST_TYPE + index });
            if unit.name != "cpu" {
                sysfs.write(&unit.name, "cpus", index);
            }
            if let Model::Arm { midr } = model {
                sysfs.write(&unit.name, "caps/slots", format!("{:#010x}", unit.slots));
                let path = "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1";
                sysfs.files.insert(path.to_owned(), format!("{midr:#x}"));
            }
        }
        let events = table.into_iter().flat_map(Table::events);
        let listed: BTreeSet<&str> = events.filter(|event| !event.is_core()).map(|event| event.pmu).collect();
        let mut devices: Vec<Unit> = listed.iter().filter_map(|name| chips::device(model, name)).collect();
        // A table may name a device both with and without an instance, which must stay one PMU.
        devices.retain(|unit| {
            !listed.iter().any(|other| *other != unit.name && Pmu::family(other) == unit.name)
        });
        devices.extend(chips::usual_devices(model).into_iter().filter(|_| sysfs.beneath.is_none()));
        devices.retain(|unit| !shown.iter().any(|device| Pmu::is_called(device, &unit.name)));
        for (index, unit) in devices.iter().enumerate() {
            sysfs.add(unit, FIRST_TYPE + cores.len() + index);
            sysfs.write(&unit.name, "cpumask", 0);
        }
        sysfs
    }

    /// One CPU of each type.
    fn describe_machine(&mut self, model: &Model, cpu_count: usize) {
        let cpuinfo = match model {
            Model::X86 { vendor, family, model, stepping } => {
                let stepping = stepping.map(|stepping| format!("stepping: {stepping}\n")).unwrap_or_default();
                format!("vendor_id: {vendor}\ncpu family: {family}\nmodel: {model}\n{stepping}flags: fpu\n")
            }
            Model::Arm { .. } => String::new(),
            Model::RiscV { vendor, architecture, implementation } => {
                format!("mvendorid: {vendor:#x}\nmarchid: {architecture:#x}\nmimpid: {implementation:#x}\n")
            }
        };
        let online = format!("0-{}", cpu_count - 1);
        let files =
            [(CPUINFO, &*cpuinfo), (ONLINE_CPUS, &online), ("/sys/devices/system/cpu/smt/active", "0")];
        self.files.extend(files.map(|(path, text)| (path.to_owned(), text.to_owned())));
        for (name, kind) in [("software", 1), ("tracepoint", 2), ("breakpoint", 5)] {
            self.write(name, "type", kind);
        }
    }

    fn add(&mut self, unit: &Unit, kind: usize) {
        self.write(&unit.name, "type", kind);
        for (directory, list) in [("format", &unit.formats), ("events", &unit.events)] {
            for (name, text) in list.split(' ').filter_map(|entry| entry.split_once(':')) {
                self.write(&unit.name, &format!("{directory}/{name}"), text);
            }
        }
    }

    fn write(&mut self, pmu: &str, file: &str, text: impl ToString) {
        self.files.insert(format!("{DEVICES}/{pmu}/{file}"), text.to_string());
    }

    pub(super) fn is_over_a_real_machine(&self) -> bool {
        self.beneath.is_some()
    }
}

impl Files for Sysfs {
    fn contents(&self, path: &str) -> Result<String, Errno> {
        match (self.files.get(path), &self.beneath) {
            (Some(text), _) => Ok(text.clone()),
            (None, Some(real)) => real.contents(path),
            (None, None) => Err(Errno::ENOENT),
        }
    }

    fn entries(&self, directory: &str) -> Result<Vec<String>, Errno> {
        let prefix = format!("{directory}/");
        let below = self.files.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        let own: BTreeSet<&str> = below.filter_map(|rest| rest.split('/').next()).collect();
        let real = self.beneath.as_ref().map_or(Err(Errno::ENOENT), |real| real.entries(directory));
        if own.is_empty() {
            return real;
        }
        Ok(own.into_iter().map(String::from).chain(real.unwrap_or_default()).collect())
    }

    fn first_page(&self, path: &str) -> Vec<u8> {
        match &self.beneath {
            Some(real) => real.first_page(path),
            None => self.contents(path).unwrap_or_default().into_bytes(),
        }
    }
}
