//! The change that addresses a hot spot on Apple Silicon. A profile shows where time goes and not why, so advice
//! needs a sign in a name, a library or a line of source, and quotes it.

mod cores;
mod name;
mod product;
mod service;
#[cfg(test)]
mod tests;
mod work;

pub use cores::ThreadLoad;
pub use service::{Service, is_waiting};
use work::Work;

/// Below these, a change cannot gain much, or chance may have made the spot.
const LEAST_SHARE: f64 = 0.05;
const LEAST_SAMPLES: u64 = 10;

/// The GPU pays only for work that dwarfs the cost of sending it there.
const LARGE_SHARE: f64 = 0.25;
const LARGE_SECONDS: f64 = 1.0;
/// A second's worth at the usual rate, for recordings with no times.
const LARGE_SAMPLES: u64 = 1000;

/// A change, and what speaks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice {
    /// For scripts, such as `accelerate`.
    pub kind: &'static str,
    /// What to do.
    pub change: &'static str,
    /// What the profile shows.
    pub evidence: String,
}

/// A function in which samples fell.
#[derive(Clone, Debug, Default)]
pub struct Spot<'a> {
    /// Demangled.
    pub function: &'a str,
    /// The path of its executable or library.
    pub module: Option<&'a str>,
    /// Of the profile, from 0 to 1.
    pub share: f64,
    /// How many fell in it.
    pub samples: u64,
    /// CPU time, where the recording has it.
    pub seconds: Option<f64>,
    /// The function that makes nearly all of its calls.
    pub caller: Option<&'a str>,
    /// Its hot lines: each one's place, and its text.
    pub lines: Vec<(String, String)>,
}

impl Spot<'_> {
    /// Whether it is hot enough for any advice.
    pub fn is_notable(&self) -> bool {
        self.share >= LEAST_SHARE && self.samples >= LEAST_SAMPLES
    }

    /// The likeliest first; none where nothing tells what the function does.
    pub fn advice(&self) -> Vec<Advice> {
        if !self.is_notable() {
            return Vec::new();
        }
        if let Some(service) = Service::of(self.function, self.module) {
            return vec![service.advice(self)];
        }
        let Some((work, sign)) = Work::of(self) else { return Vec::new() };
        let on_gpu = self.size_if_large().filter(|_| work.suits_gpu()).map(|size| Advice {
            kind: "metal",
            change: "if each call has a million or so independent elements, run it as a Metal compute kernel (Metal \
                     Performance Shaders has matrix and image ones) on MTLResourceStorageModeShared buffers, which \
                     the CPU and the GPU share with no copy; they count towards the process's memory",
            evidence: format!("{sign}; it takes {size}; a profile does not show the size of one call"),
        });
        let on_cpu = work.change().map(|(kind, change)| Advice { kind, change, evidence: sign });
        on_cpu.into_iter().chain(on_gpu).collect()
    }

    fn size_if_large(&self) -> Option<String> {
        let amount = match self.seconds {
            Some(seconds) => (seconds >= LARGE_SECONDS).then(|| format!("≈{seconds:.1} s of CPU time")),
            None => (self.samples >= LARGE_SAMPLES).then(|| format!("{} samples", self.samples)),
        };
        amount
            .filter(|_| self.share >= LARGE_SHARE)
            .map(|amount| format!("{amount}, {} of the profile", percent(self.share)))
    }

    fn module_name(&self) -> Option<&str> {
        self.module?.rsplit(['/', '\\']).next().or(self.module)
    }
}

fn percent(share: f64) -> String {
    format!("≈{:.0}%", share * 100.0)
}
