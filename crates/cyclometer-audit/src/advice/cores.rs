//! Heavy threads on efficiency cores.

use super::{Advice, LEAST_SAMPLES, LEAST_SHARE, percent};

/// How a thread's samples divide between the kinds of core, in a recording that names them.
#[derive(Clone, Copy, Debug)]
pub struct ThreadLoad {
    /// Of the profile, from 0 to 1.
    pub share: f64,
    /// On cores of any kind.
    pub samples: u64,
    /// On efficiency cores.
    pub slow_samples: u64,
    /// Of all threads, on the faster cores.
    pub all_fast_samples: u64,
    /// How many faster cores have any.
    pub fast_cores: u64,
}

impl ThreadLoad {
    /// Whether it is heavy, and ran mostly on efficiency cores.
    pub fn is_slowed(&self) -> bool {
        self.share >= LEAST_SHARE
            && self.slow_samples >= LEAST_SAMPLES
            && self.slow_samples > self.samples / 2
    }

    /// None if the faster cores were each busy for about as long as this thread ran: it then got what was left,
    /// and no class would help.
    pub fn advice(&self) -> Option<Advice> {
        let needed_to_fill = 0.75 * self.fast_cores as f64 * self.samples as f64;
        let had_no_room = self.fast_cores >= 2 && self.all_fast_samples as f64 >= needed_to_fill;
        (self.is_slowed() && !had_no_room).then(|| Advice {
            kind: "qos",
            change: "if someone waits for this work, call pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0) \
                     in the thread, or give its queue or Task the class .userInitiated; that is a request, since \
                     threads cannot be pinned, so record again",
            evidence: format!(
                "{} of its {} samples ({}) were on efficiency cores, and this recording does not fill the faster ones",
                self.slow_samples,
                self.samples,
                percent(self.slow_samples as f64 / self.samples as f64)
            ),
        })
    }
}
