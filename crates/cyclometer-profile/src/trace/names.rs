//! The names of Linux's system calls and errors.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use super::syscall_tables::{ERRORS, GENERIC, INTERNAL_ERRORS, RISC_V, Run, SHARED, X86_64};

/// A numbering of system calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Abi {
    X86_64,
    Arm64,
    RiscV64,
    /// That of a 32-bit program, which has no names here.
    Narrow,
    #[default]
    Unknown,
}

impl Abi {
    /// From `uname -m`.
    pub(super) fn of_machine(machine: &str) -> Self {
        match machine {
            "x86_64" | "amd64" => Self::X86_64,
            "aarch64" | "arm64" => Self::Arm64,
            "riscv64" => Self::RiscV64,
            _ => Self::Unknown,
        }
    }
}

/// A system call. It displays as its name, or as its number where the name is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallName {
    pub(super) abi: Abi,
    pub(super) number: i64,
}

type Table = LazyLock<Vec<Option<&'static str>>>;

fn table(runs: &[&[Run]]) -> Vec<Option<&'static str>> {
    let mut table = Vec::new();
    for (first, names) in runs.iter().copied().flatten() {
        table.resize(*first, None);
        table.extend(names.split(' ').map(Some));
    }
    table
}

fn look_up(table: &Table, number: i64) -> Option<&'static str> {
    *table.get(usize::try_from(number).ok()?)?
}

impl CallName {
    pub(super) fn known(self) -> Option<&'static str> {
        static ON_X86_64: Table = LazyLock::new(|| table(&[X86_64, SHARED]));
        static ON_ARM64: Table = LazyLock::new(|| table(&[GENERIC, SHARED]));
        match self.abi {
            Abi::X86_64 => look_up(&ON_X86_64, self.number),
            Abi::Arm64 => look_up(&ON_ARM64, self.number),
            Abi::RiscV64 => {
                let own = RISC_V.iter().find(|(number, _)| *number == self.number);
                own.map(|(_, name)| *name).or_else(|| look_up(&ON_ARM64, self.number))
            }
            Abi::Narrow | Abi::Unknown => None,
        }
    }
}

impl fmt::Display for CallName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.known(), self.abi) {
            (Some(name), _) => f.write_str(name),
            (None, Abi::Narrow) => write!(f, "syscall32_{}", self.number),
            (None, _) => write!(f, "syscall_{}", self.number),
        }
    }
}

/// The name of the error that a system call's result stands for, if it stands for one.
pub fn error_name(result: i64) -> Option<Cow<'static, str>> {
    static NAMES: Table = LazyLock::new(|| table(&[ERRORS, INTERNAL_ERRORS]));
    is_error(result)
        .then(|| look_up(&NAMES, -result).map_or_else(|| format!("E{}", -result).into(), Cow::from))
}

/// `IS_ERR_VALUE` in include/linux/err.h.
pub(super) fn is_error(result: i64) -> bool {
    (-4095..0).contains(&result)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use cyclometer_testkit::{has_tool, lacks_hardware};

    use super::*;

    /// The macros of one of the system's headers that start so and stand for a number.
    fn defined(header: &str, flags: &[&str], prefix: &str) -> Vec<(i64, String)> {
        let output = Command::new("gcc")
            .args(flags)
            .args(["-E", "-dM", "-include", header, "-x", "c", "/dev/null"])
            .output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        let macros: Vec<_> =
            text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect();
        let number = |value: &str| {
            macros
                .iter()
                .find(|(name, _)| *name == value && value.starts_with("__NR3264"))
                .map_or(value, |alias| alias.1)
                .parse()
                .ok()
        };
        let found = macros
            .iter()
            .filter_map(|(name, value)| Some((number(value)?, name.strip_prefix(prefix)?.to_owned())));
        found.filter(|(_, name)| name != "syscalls" && name != "arch_specific_syscall").collect()
    }

    #[test]
    fn names_are_those_of_the_kernel_s_headers() {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return lacks_hardware("the headers are those of x86-64 Linux");
        }
        if !has_tool("gcc") {
            return;
        }
        let wanted = ["RENAMEAT", "NEW_STAT", "SET_GET_RLIMIT", "SYS_CLONE3"]
            .map(|call| format!("-D__ARCH_WANT_{call}"));
        let generic = defined("asm-generic/unistd.h", &wanted.each_ref().map(String::as_str), "__NR_");
        let x86_64 = defined("asm/unistd_64.h", &[], "__NR_");
        for (abi, calls) in [(Abi::X86_64, &x86_64), (Abi::Arm64, &generic), (Abi::RiscV64, &generic)] {
            assert!(calls.len() > 280, "{abi:?}: {}", calls.len());
            // Newer headers have calls that came after our table.
            for (number, name) in calls.iter().filter(|(number, _)| *number <= 472) {
                assert_eq!(&CallName { abi, number: *number }.to_string(), name, "{abi:?}");
            }
        }
        let errors = defined("asm-generic/errno.h", &[], "E");
        assert!(errors.len() > 130);
        for (number, name) in errors.iter().filter(|(number, _)| *number <= 133) {
            assert_eq!(error_name(-number).unwrap(), format!("E{name}"));
        }
    }

    #[test]
    fn what_has_no_name_shows_its_number() {
        let shown = |abi, number| CallName { abi, number }.to_string();
        assert_eq!([shown(Abi::X86_64, 400), shown(Abi::Narrow, 4)], ["syscall_400", "syscall32_4"]);
        assert_eq!([shown(Abi::RiscV64, 258), shown(Abi::Arm64, 258)], ["riscv_hwprobe", "syscall_258"]);
        assert_eq!([-4095, -4096, 0].map(error_name), [Some("E4095".into()), None, None]);
    }
}
