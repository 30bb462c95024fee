//! Seeded damage, so that a failure repeats.

use std::path::PathBuf;

/// SplitMix64.
#[derive(Debug)]
pub struct Random(pub u64);

impl Random {
    /// Any 64 bits.
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number from 0 up to, but without, `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        (self.word() % limit as u64) as usize
    }

    /// One of `choices`.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// Copies of `original` with a few changes each, the same on every run. Text gets changes that suit text.
///
/// `CYCLOMETER_MUTATIONS` replaces `rounds`. With `CYCLOMETER_SEEDS`, the original is saved under that
/// directory for the fuzz target named `format`.
pub fn mutations(format: &str, original: &[u8], rounds: u64) -> impl Iterator<Item = Vec<u8>> + use<> {
    if let Some(seeds) = std::env::var_os("CYCLOMETER_SEEDS") {
        let directory = PathBuf::from(seeds).join(format);
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::write(directory.join(format!("{}-bytes", original.len())), original).unwrap();
    }
    let rounds = std::env::var("CYCLOMETER_MUTATIONS").map_or(rounds, |rounds| rounds.parse().unwrap());
    let is_text = str::from_utf8(original).is_ok_and(|text| !text.contains('\0'));
    let (original, mut latest) = (original.to_vec(), Round(0));
    (0..rounds).map(move |round| {
        let (mut random, mut bytes) = (latest.begin(round), original.clone());
        for _ in 0..=random.below(4) {
            if is_text { change_text(&mut bytes, &mut random) } else { change_field(&mut bytes, &mut random) }
        }
        bytes
    })
}

/// Tells which copy a test failed on.
struct Round(u64);

impl Round {
    fn begin(&mut self, round: u64) -> Random {
        self.0 = round;
        Random(round)
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the test failed on mutation {}", self.0);
        }
    }
}

fn change_field(bytes: &mut [u8], random: &mut Random) {
    // Sizes and offsets crowd the start.
    let reach = if random.below(4) == 0 { bytes.len().min(400) } else { bytes.len() };
    // Much of a file can be padding, so a few tries go to finding a byte that means something.
    let tries = [(); 4].map(|()| random.below(reach));
    let at = tries.into_iter().find(|&at| bytes[at] != 0).unwrap_or(tries[0]);
    let noise = random.word();
    let extreme = random.pick(&[0, 1, 0x7f, u64::MAX, 1 << 63, 1 << 40, u32::MAX.into(), noise]);
    match random.pick(&[0, 0, 1, 2, 4, 8]) {
        0 => bytes[at] ^= 1 << random.below(8),
        width => {
            let field = bytes[at / width * width..].iter_mut().take(width);
            field.zip(extreme.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
    }
}

fn change_text(bytes: &mut Vec<u8>, random: &mut Random) {
    let [at, from] = [(); 2].map(|()| random.below(bytes.len() + 1));
    let insertion = match random.below(4) {
        0 => vec![random.word() as u8],
        1 => random.pick(&["", "0", "-1", "18446744073709551615", "1e999", "←", "\n"]).into(),
        _ => bytes[from..].iter().take(random.pick(&[1, 3, 20])).copied().collect(),
    };
    bytes.splice(at..bytes.len().min(at + random.pick(&[0, 1, 1, 7])), insertion);
}
