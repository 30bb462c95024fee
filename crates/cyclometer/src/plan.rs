//! A request, resolved for this machine and divided into passes.

use std::fmt;

use crate::backend::{Backend, Selection};
use crate::sys::Native;
use crate::{Counters, Error, Readings, Request, Target};

/// Events divided into passes, each of which fits the hardware and so counts exactly.
///
/// Work that can be repeated is run once for each pass:
///
/// ```
/// let plan = cyclometer::Request::new(["cycles,instructions,branches,branch-misses"])?.plan()?;
/// let readings = plan.measure(|| (0..1000_u64).map(std::hint::black_box).sum::<u64>())?;
/// assert_eq!(readings.len(), 4);
/// # Ok::<(), cyclometer::Error>(())
/// ```
pub struct Plan {
    backend: Native,
    inner: <Native as Backend>::Plan,
    target: Target,
}

/// One set of a [`Plan`]'s events that can be counted together.
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    plan: &'a Plan,
    index: usize,
}

impl Plan {
    pub(crate) fn new(request: &Request) -> Result<Self, Error> {
        let backend = Native::default();
        let inner = backend.plan(request)?;
        Ok(Self { backend, inner, target: request.target.clone() })
    }

    /// The passes; there is at least one. Join their readings with [`Readings::from_passes`].
    ///
    /// ```
    /// let plan = cyclometer::Request::new(["cycles,instructions,branches,branch-misses"])?.plan()?;
    /// let mut passes = Vec::new();
    /// for pass in plan.passes() {
    ///     let mut fresh_input = vec![3, 1, 2];
    ///     passes.push(pass.open()?.measure(|| fresh_input.sort()).1);
    /// }
    /// assert_eq!(cyclometer::Readings::from_passes(passes).len(), 4);
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    pub fn passes(&self) -> impl ExactSizeIterator<Item = Pass<'_>> {
        (0..self.backend.pass_count(&self.inner)).map(|index| Pass { plan: self, index })
    }

    /// Opens every event at once, for work that runs only once. With more than one pass, the events
    /// take turns on the hardware and their values are marked estimates. Only Linux can do that;
    /// elsewhere the events that do not fit are unavailable.
    pub fn open(&self) -> Result<Counters, Error> {
        self.open_selection(Selection::Everything)
    }

    /// Runs `work` once for each pass, so that every value can be exact.
    pub fn measure<T>(&self, mut work: impl FnMut() -> T) -> Result<Readings, Error> {
        let passes: Result<Vec<_>, Error> =
            self.passes().map(|pass| Ok(pass.open()?.measure(&mut work).1)).collect();
        passes.map(Readings::from_passes)
    }

    fn open_selection(&self, selection: Selection) -> Result<Counters, Error> {
        let session = self.backend.open(&self.inner, selection)?;
        Ok(Counters::new(session, self.target == Target::Command))
    }
}

impl Pass<'_> {
    /// Opens the events of this pass.
    pub fn open(&self) -> Result<Counters, Error> {
        self.plan.open_selection(Selection::Pass(self.index))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("target", &self.target)
            .field("passes", &self.passes().len())
            .finish_non_exhaustive()
    }
}
