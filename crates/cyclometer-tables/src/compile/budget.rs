//! What one CPU's table may take. Parsed JSON is up to eighty times its text, and references repeat text.

/// Each is many times what the largest published table has.
const MOST_CONTAINERS: usize = 300_000;
const MOST_ITEMS: usize = 2_000_000;
const MOST_TEXT_BYTES: usize = 100 << 20;

/// What has been taken so far.
#[derive(Default)]
pub(super) struct Budget {
    containers: usize,
    items: usize,
    text_bytes: usize,
}

impl Budget {
    /// For a file that is about to be parsed. Signs within its strings count too, which errs on the safe side.
    pub(super) fn spend_on_json(&mut self, json: &str) -> Result<(), String> {
        self.containers += json.bytes().filter(|byte| b"[{".contains(byte)).count();
        self.items += json.bytes().filter(|&byte| byte == b',').count();
        if self.containers > MOST_CONTAINERS || self.items > MOST_ITEMS {
            return Err(format!(
                "the CPU's files have over {MOST_CONTAINERS} objects or {MOST_ITEMS} values"
            ));
        }
        self.spend_on_text(json.len())
    }

    pub(super) fn spend_on_text(&mut self, bytes: usize) -> Result<(), String> {
        self.text_bytes += bytes;
        if self.text_bytes > MOST_TEXT_BYTES {
            return Err(format!("the CPU's files unfold to over {} MiB", MOST_TEXT_BYTES >> 20));
        }
        Ok(())
    }
}
