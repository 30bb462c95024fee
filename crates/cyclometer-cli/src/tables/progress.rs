//! The line that shows an installation at work on a terminal, and Ctrl-C meanwhile.

use std::cell::Cell;
use std::ops::ControlFlow;

use cyclometer_output::printable;
use cyclometer_tables::Step;
use indicatif::{ProgressBar, ProgressStyle};

use crate::sys::Interruption;

pub(super) struct Progress {
    bar: ProgressBar,
    interruption: Cell<Option<Interruption>>,
}

impl Progress {
    pub(super) fn start() -> Self {
        Interruption::catch();
        let style = ProgressStyle::with_template("{elapsed:>4} {bytes:>10}  {wide_msg}")
            .expect("the template is valid");
        Self { bar: ProgressBar::no_length().with_style(style), interruption: Cell::new(None) }
    }

    pub(super) fn show(&self, step: Step<'_>) -> ControlFlow<()> {
        match step {
            Step::Waiting => self.bar.set_message("waiting for another installation"),
            Step::Reading { name, bytes } => {
                self.bar.set_position(bytes);
                self.bar.set_message(printable(name).into_owned());
            }
            Step::Installing => self.bar.set_message("installing"),
        }
        if self.interruption().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Clears the line, and says whether the user asked to stop.
    pub(super) fn finish(self) -> Option<Interruption> {
        self.bar.finish_and_clear();
        self.interruption()
    }

    fn interruption(&self) -> Option<Interruption> {
        self.interruption.set(self.interruption.get().or_else(Interruption::take));
        self.interruption.get()
    }
}
