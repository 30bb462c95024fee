//! The simulated registry, and the sources that Windows takes from it as it starts.

use super::{Kernel, SOURCES, Setup};
use crate::windows::{Outcome, Win32Error};

const GROUPS: &str = r"SYSTEM\CurrentControlSet\Control\WMI\ProfileSource";

impl Setup {
    /// Does what `reg import` does with keys and numbers.
    pub(in crate::windows) fn import(&mut self, file: &str) {
        let mut lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
        assert_eq!(lines.next(), Some("Windows Registry Editor Version 5.00"));
        let mut key = "";
        for line in lines {
            if let Some(path) = line.strip_prefix(r"[HKEY_LOCAL_MACHINE\") {
                key = path.strip_suffix(']').unwrap();
            } else {
                let (name, digits) = line.strip_prefix('"').unwrap().split_once("\"=dword:").unwrap();
                self.registry.push((
                    key.to_owned(),
                    name.to_owned(),
                    u64::from_str_radix(digits, 16).unwrap(),
                ));
            }
        }
    }

    /// Lists every source of every group, whichever CPU that is for, so that a wrong choice shows.
    pub(in crate::windows) fn restart(&mut self) {
        let groups = self.keys(GROUPS).unwrap_or_default();
        let names =
            groups.iter().flat_map(|group| self.keys(&format!(r"{GROUPS}\{group}")).unwrap_or_default());
        self.registered = (100..).zip(names.map(|name| &*name.leak())).collect();
    }

    pub(super) fn keys(&self, parent: &str) -> Outcome<Vec<String>> {
        let mut names = Vec::new();
        for (key, ..) in &self.registry {
            let name = key.strip_prefix(parent).and_then(|rest| rest.strip_prefix('\\')?.split('\\').next());
            names.extend(name.map(String::from).filter(|name| !names.contains(name)));
        }
        if names.is_empty() { Err(Win32Error::FILE_NOT_FOUND) } else { Ok(names) }
    }

    pub(super) fn number(&self, key: &str, name: &str) -> Outcome<u64> {
        let found = self.registry.iter().rfind(|value| value.0 == key && value.1 == name);
        found.map(|value| value.2).ok_or(Win32Error::FILE_NOT_FOUND)
    }
}

impl Kernel {
    /// Every source but the timer.
    pub(super) fn counter_sources(&self) -> Vec<(u32, &'static str)> {
        [&SOURCES[1..], &self.setup.registered].concat()
    }
}
