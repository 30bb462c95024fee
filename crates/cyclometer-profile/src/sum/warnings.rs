//! Warnings, each told once, and few enough to be read.

const MOST: usize = 32;
const LONGEST: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Warnings {
    kept: Vec<String>,
    /// The last may say where the file was cut, so it outlives those before it.
    latest: Option<String>,
    omitted: u64,
}

impl Warnings {
    pub(super) fn add(&mut self, mut warning: String) {
        if let Some((end, _)) = warning.char_indices().nth(LONGEST) {
            warning.truncate(end);
            warning.push('…');
        }
        if self.kept.iter().chain(&self.latest).any(|known| *known == warning) {
            return;
        }
        if self.kept.len() < MOST {
            self.kept.push(warning);
        } else if self.latest.replace(warning).is_some() {
            self.omitted += 1;
        }
    }

    pub(super) fn finish(mut self) -> Vec<String> {
        if self.omitted > 0 {
            self.kept.push(format!("more warnings were left out ({})", self.omitted));
        }
        self.kept.extend(self.latest);
        self.kept
    }
}
