//! Sampling in progress, and the gaps that show only at its end.

use std::io;
use std::time::Duration;

use super::SamplingSys;
use super::attach::{Attachment, Design};
use super::rings::Rings;
use super::start::sample_bytes;
use crate::linux::sites;
use crate::sampling::{End, Item, Obtained, Sampler};
use crate::{Cause, Error, ProcessId, Reason};

/// The rings do not tell of an exit, so it is looked for: at first often, so that a short command is not
/// kept waiting, and then seldom, so that a long one is not disturbed.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// An event's time may trail its tracker's by this much, since they are not enabled at once.
const USUAL_LAG_NS: u64 = 10_000_000;

/// What ends the capture by ending itself.
pub(super) enum Watched<Child> {
    Command { id: ProcessId, child: Option<Child>, began: Duration },
    Process(ProcessId),
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Sampling,
    Stopped,
    Drained,
}

pub(in crate::linux) struct Capture<S: SamplingSys> {
    sys: S,
    obtained: Obtained,
    design: Design,
    watched: Watched<S::Child>,
    attachment: Attachment<S>,
    rings: Rings<S>,
    /// Captured during the start.
    backlog: Vec<Item>,
    end: Option<End>,
    stage: Stage,
}

impl<S: SamplingSys> Capture<S> {
    pub(super) fn new(
        sys: S,
        obtained: Obtained,
        design: Design,
        attachment: Attachment<S>,
        rings: Rings<S>,
        watched: Watched<S::Child>,
        backlog: Vec<Item>,
    ) -> Self {
        Self { sys, obtained, design, watched, attachment, rings, backlog, end: None, stage: Stage::Sampling }
    }

    fn look_for_end(&mut self) -> Result<Option<End>, Error> {
        match &mut self.watched {
            Watched::Command { child, .. } => {
                let has_exited =
                    |child: &mut S::Child| self.sys.await_exit(child, Some(Duration::ZERO)).is_some();
                let Some(mut child) = child.take_if(has_exited) else { return Ok(None) };
                let (status, _) = self.sys.reap(&mut child).map_err(|errno| Error::System {
                    operation: "wait for the command",
                    source: io::Error::from_raw_os_error(errno.0),
                })?;
                Ok(Some(End::Command(status)))
            }
            Watched::Process(process) => Ok(sites::has_exited(&self.sys, *process).then_some(End::Process)),
            Watched::Nothing => Ok(None),
        }
    }

    /// A ring tells of a loss with its next record, so of the last one never.
    fn untold_losses(&self) -> Option<Item> {
        let roles = (0..self.design.events.len()).map(Some).chain([None]);
        let total: Result<u64, _> =
            roles.map(|role| self.attachment.totals(&self.sys, role).map(|totals| totals.losses)).sum();
        match total {
            Ok(total) if self.design.tracker.counts_losses => {
                (total > self.rings.losses).then(|| Item::Lost(total - self.rings.losses))
            }
            _ => {
                self.rings.ended_full(sample_bytes(self.obtained.stacks, self.obtained.branches)).then(|| {
                    let text =
                        "a sample buffer was full at the end, so an unknown number of samples was lost";
                    Item::Warning(Reason::new(Cause::Busy, text).with_remedy("sample less often"))
                })
            }
        }
    }

    /// The tracker needs no counter, so its running time is the time that there was to sample.
    fn multiplexing(&self, index: usize) -> Option<Reason> {
        let event = self.design.events.get(index).filter(|event| event.legs[0].0.pmu().is_some())?;
        let running = |role| self.attachment.totals(&self.sys, role).ok().map(|totals| totals.running_ns);
        let (part, whole) = (running(Some(index))?, running(None)?);
        (part + USUAL_LAG_NS.max(whole / 20) < whole).then(|| {
            let share = 100.0 * part as f64 / whole as f64;
            let text = format!(
                "{} had a counter for only {share:.0}% of the time, so its total is too low",
                event.name
            );
            Reason::new(Cause::Multiplexed, text)
                .with_remedy("sample fewer events, and stop any other profiler")
        })
    }

    fn collisions(&self) -> Option<Reason> {
        self.rings.has_collided().then(|| {
            let text = "SPE skipped operations that came due while a slow one was still being followed";
            Reason::new(Cause::Busy, text).with_remedy("lengthen the period with -c")
        })
    }

    /// Every program maps its own code, so without a mapping the events did not survive the `exec`.
    fn removal(&self) -> Option<Reason> {
        (self.design.starts_at_exec && self.end.is_some() && !self.rings.saw_mapping).then(|| {
            let text = "the command was not sampled: the kernel removes the events from a set-ID or unreadable program";
            Reason::new(Cause::NotCounted, text)
                .with_remedy("record a readable copy that has no set-ID bit, under sudo if it needs the privilege")
        })
    }
}

impl<S: SamplingSys> Sampler for Capture<S> {
    fn obtained(&self) -> &Obtained {
        &self.obtained
    }

    fn command(&self) -> Option<ProcessId> {
        if let Watched::Command { id, .. } = self.watched { Some(id) } else { None }
    }

    fn wait(&mut self, limit: Duration) -> Result<Option<End>, Error> {
        if self.end.is_none() {
            let patience = match self.watched {
                Watched::Command { began, .. } => {
                    (self.sys.now().saturating_sub(began) / 8).clamp(SHORTEST_WAIT, LONGEST_WAIT)
                }
                _ => LONGEST_WAIT,
            };
            let patience = if self.design.is_urgent { SHORTEST_WAIT } else { patience };
            self.rings.wait(&self.sys, limit.min(patience));
            self.end = self.look_for_end()?;
        }
        Ok(self.end)
    }

    fn drain(&mut self, items: &mut Vec<Item>) -> Result<(), Error> {
        items.append(&mut self.backlog);
        match self.stage {
            Stage::Sampling => {
                self.rings.sweep(false, items);
                if self.design.is_urgent {
                    // This releases what the first has held back.
                    self.rings.sweep(false, items);
                }
                if std::mem::take(&mut self.rings.has_stalled) {
                    items.extend(self.attachment.enable(&self.sys).err().map(Item::Warning));
                }
            }
            Stage::Stopped => {
                self.stage = Stage::Drained;
                self.rings.sweep(true, items);
                items.extend(self.untold_losses());
                let multiplexed = (0..self.design.events.len()).filter_map(|index| self.multiplexing(index));
                items.extend(multiplexed.chain(self.removal()).chain(self.collisions()).map(Item::Warning));
            }
            Stage::Drained => {}
        }
        Ok(())
    }

    fn stop(&mut self) {
        if self.stage == Stage::Sampling {
            self.attachment.disable(&self.sys);
            self.stage = Stage::Stopped;
        }
    }

    fn kill(&mut self) {
        if let Watched::Command { child: Some(child), .. } = &self.watched {
            self.sys.kill(child);
        }
    }
}
