//! Keeps this process, and what it starts, on some CPUs or on one kind of core.
//!
//! ```
//! use cyclometer::pin::Pin;
//!
//! let pin: Pin = "performance".parse()?;
//! match pin.apply() {
//!     // The pin lasts until the guard is dropped.
//!     Ok(guard) => println!("{}", guard.placement()),
//!     Err(error) => println!("{error}"),
//! }
//! # Ok::<(), cyclometer::Error>(())
//! ```

#[cfg(any(target_os = "linux", feature = "topology"))]
pub(crate) mod kinds;
#[cfg(any(target_os = "macos", test))]
pub(crate) mod quality;
#[cfg(any(target_os = "linux", feature = "topology"))]
pub(crate) mod tree;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use crate::{CpuSet, Error, sys};

/// The name of the only kind, where all cores are alike.
pub(crate) const UNIFORM: &str = "uniform";
const FASTEST: &str = "performance";
const SLOWEST: &str = "efficiency";

/// Where to run: CPUs as in `0-3,8`, or a kind of core such as `performance` or `efficiency`.
///
/// On Linux, the name of a core PMU stands for its CPUs. Where all cores are alike, `performance` is all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin(Wanted);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Cpus(CpuSet),
    Kind(String),
}

/// What a [`Pin`] obtained. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// What was asked for.
    pub pin: Pin,
    /// The CPUs that the system granted. `None` on macOS, which takes a request and promises nothing.
    pub cpus: Option<CpuSet>,
    /// The CPUs that were asked for and not granted.
    pub refused: CpuSet,
    /// The quality of service that was requested of macOS.
    pub quality_of_service: Option<&'static str>,
    /// Whether other threads, and programs that are started, are placed too.
    pub is_inherited: bool,
}

/// Undoes a pin when it is dropped. Programs that were started meanwhile stay pinned.
#[must_use = "the pin ends when this is dropped"]
pub struct Guard {
    placement: Placement,
    undo: sys::pin::Undo,
    /// Some systems undo only the calling thread's.
    thread_bound: PhantomData<*const ()>,
}

/// Cores that are alike.
#[cfg(any(target_os = "linux", windows, feature = "topology", test))]
pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) cpus: CpuSet,
}

impl Pin {
    /// Pins every thread of this process.
    ///
    /// # Errors
    /// If the machine has no such kind of core, or grants none of the CPUs. macOS takes only a kind.
    pub fn apply(&self) -> Result<Guard, Error> {
        let mut placement = Placement {
            pin: self.clone(),
            cpus: None,
            refused: CpuSet::default(),
            quality_of_service: None,
            is_inherited: true,
        };
        let undo = sys::pin::apply(&self.0, &mut placement)?;
        Ok(Guard { placement, undo, thread_bound: PhantomData })
    }
}

impl Guard {
    /// What was obtained.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// Leaves the pin in place for the rest of the process's life.
    #[doc(hidden)]
    pub fn keep(self) -> Placement {
        std::mem::forget(self.undo);
        self.placement
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Guard({})", self.placement)
    }
}

#[cfg(any(target_os = "linux", windows))]
impl Wanted {
    pub(crate) fn cpus(&self, kinds: impl FnOnce() -> Vec<Kind>) -> Result<CpuSet, Error> {
        match self {
            Self::Cpus(cpus) => Ok(cpus.clone()),
            Self::Kind(name) => {
                let mut kinds = kinds();
                let names: Vec<&str> = kinds.iter().map(|kind| kind.name.as_str()).collect();
                let index = find_kind(name, &names)?;
                Ok(kinds.swap_remove(index).cpus)
            }
        }
    }
}

#[cfg(any(target_os = "linux", windows))]
impl Placement {
    pub(crate) fn grant(&mut self, wanted: &CpuSet, granted: CpuSet) {
        self.refused = wanted.iter().filter(|&cpu| !granted.contains(cpu)).collect();
        self.cpus = Some(granted);
    }
}

/// The place of `name` among the machine's kinds, which come fastest first.
pub(crate) fn find_kind(name: &str, kinds: &[&str]) -> Result<usize, Error> {
    let own = kinds.iter().position(|kind| kind.eq_ignore_ascii_case(name));
    own.or((name == FASTEST && kinds.first() == Some(&UNIFORM)).then_some(0)).ok_or_else(|| {
        Error::target(format!(
            "cannot pin to {name:?}: this machine's kinds of core are: {}; `cyclometer topo` shows them",
            kinds.join(", ")
        ))
    })
}

/// For systems that rank their kinds and do not name them. Rank 0 is the fastest.
#[cfg_attr(all(windows, not(feature = "topology")), expect(dead_code))]
pub(crate) fn name_by_rank(rank: usize, count: usize) -> String {
    match rank {
        _ if count == 1 => UNIFORM.to_owned(),
        0 => FASTEST.to_owned(),
        _ if rank + 1 == count => SLOWEST.to_owned(),
        _ if count == 3 => "middle".to_owned(),
        _ => format!("middle-{rank}"),
    }
}

impl FromStr for Pin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        match text.to_ascii_lowercase().as_str() {
            "" => Err(Error::target("a pin is CPUs, as in 0-3,8, or a kind of core, such as performance")),
            "p" => Ok(Self(Wanted::Kind(FASTEST.to_owned()))),
            "e" => Ok(Self(Wanted::Kind(SLOWEST.to_owned()))),
            name if name.starts_with(char::is_alphabetic) => Ok(Self(Wanted::Kind(name.to_owned()))),
            _ => text.parse().map(|cpus| Self(Wanted::Cpus(cpus))),
        }
    }
}

impl From<CpuSet> for Pin {
    fn from(cpus: CpuSet) -> Self {
        Self(Wanted::Cpus(cpus))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Wanted::Cpus(cpus) => cpus.fmt(f),
            Wanted::Kind(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(cpus) = &self.cpus else {
            let (kind, quality) = (&self.pin, self.quality_of_service.unwrap_or_default());
            write!(f, "requested {kind} cores with the {quality} quality of service; macOS still chooses")?;
            return f.write_str(if self.is_inherited { "" } else { ", and starts programs at its default" });
        };
        write!(f, "pinned to CPU{} {cpus}", if cpus.len() == 1 { "" } else { "s" })?;
        if let Wanted::Kind(name) = &self.pin.0 {
            write!(f, " ({name})")?;
        }
        if !self.refused.is_empty() {
            write!(f, "; the system did not grant {}", self.refused)?;
        }
        f.write_str(if self.is_inherited { "" } else { "; only the measuring thread is held there" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_is_a_list_or_a_name() {
        let tidy = |text: &str| text.parse::<Pin>().ok().map(|pin| pin.to_string());
        assert_eq!(tidy(" 3,0-2 ").unwrap(), "0-3");
        assert_eq!(tidy("E").unwrap(), "efficiency");
        assert_eq!(tidy("CPU_atom").unwrap(), "cpu_atom");
        for bad in ["", " ", "-1", "3-1", "0,x", "0-99999999999"] {
            assert_eq!(tidy(bad), None, "{bad}");
        }
    }

    #[test]
    fn alike_cores_are_the_fastest_and_never_the_efficient_ones() {
        assert_eq!(find_kind("performance", &["uniform"]).unwrap(), 0);
        assert!(find_kind("efficiency", &["uniform"]).unwrap_err().to_string().contains("are: uniform;"));
        assert!(find_kind("performance", &["kind-1", "kind-2"]).is_err());
        assert_eq!(find_kind("middle", &["performance", "middle", "efficiency"]).unwrap(), 1);
    }
}
