//! The sources' intervals belong to the machine and outlive the process, so they are put back on every path
//! out. One cyclometer at a time may set them: a second would take the first's for the machine's own.

use super::choice::{Choice, TIMER};
use crate::windows::etw::ProfilePrivilege;
use crate::windows::kernel::restore;
use crate::windows::{SourceId, Win32Error, WindowsSys, diagnosis};
use crate::{Cause, Reason};

pub(super) struct Intervals<S: WindowsSys> {
    sys: S,
    originals: Vec<(SourceId, u32)>,
    _claim: S::Claim,
}

impl<S: WindowsSys> Intervals<S> {
    /// Leaves in each choice the interval that Windows took.
    pub(super) fn set(sys: &S, choices: &mut [Choice]) -> Result<Self, Reason> {
        // Declared first, so that on failure it is dropped after the privilege, which it takes again.
        let mut intervals;
        let _privilege = ProfilePrivilege::enable(sys)?;
        let claim = sys.claim("cyclometer-sampling").map_err(|error| match error {
            Win32Error::ALREADY_EXISTS => {
                Reason::new(Cause::Busy, "another cyclometer is sampling, and Windows has one rate for all")
                    .with_remedy("wait until it has finished")
            }
            _ => diagnosis::failure("CreateEventW", error),
        })?;
        intervals = Self { sys: sys.clone(), originals: Vec::new(), _claim: claim };
        let read =
            |source| sys.interval(source).map_err(|error| diagnosis::failure("TraceQueryInformation", error));
        for choice in choices.iter_mut() {
            let original = read(choice.source)?;
            intervals.originals.push((choice.source, original));
            sys.set_interval_on_interrupt(choice.source, Some(original));
            sys.set_interval(choice.source, choice.interval)
                .map_err(|error| diagnosis::failure("TraceSetInformation", error))?;
            choice.interval =
                Some(read(choice.source)?).filter(|&taken| taken != 0).unwrap_or(choice.interval);
        }
        let counters: Vec<SourceId> =
            choices.iter().map(|choice| choice.source).filter(|&id| id != TIMER).collect();
        if !counters.is_empty() {
            sys.set_sampled_counters(&counters).map_err(|error| {
                match diagnosis::counters_refused(error) {
                    reason if reason.cause() == Cause::NotSupported && counters.len() > 1 => {
                        reason.with_remedy("sample fewer hardware events at once")
                    }
                    reason => reason,
                }
            })?;
        }
        Ok(intervals)
    }
}

impl<S: WindowsSys> Drop for Intervals<S> {
    fn drop(&mut self) {
        let _privilege = ProfilePrivilege::enable(&self.sys).or_else(|_| ProfilePrivilege::enable(&self.sys));
        for &(source, original) in &self.originals {
            restore(|| self.sys.set_interval(source, original));
            self.sys.set_interval_on_interrupt(source, None);
        }
    }
}
