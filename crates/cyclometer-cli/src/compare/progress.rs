//! A progress bar on a terminal. It has no thread or timer, so it is painted only when told: between runs.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;
const PAINTS_A_SECOND: u8 = 4;

/// Dropping it clears the line.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new(is_quiet: bool) -> Self {
        let target = if is_quiet {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr_with_hz(PAINTS_A_SECOND)
        };
        let style =
            ProgressStyle::with_template("{msg:12} {wide_bar} {elapsed:>4}").expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(STEPS), target);
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// `share` is of the most that the measuring may take.
    pub(crate) fn show(&self, stage: &str, share: f64) {
        self.0.update(|state| state.set_pos(((share * STEPS as f64) as u64).min(STEPS)));
        self.0.set_message(stage.to_owned());
    }
}
