//! A synthetic dependency, outside the shop's repository. Its second release does without the table.

const fn step(mut sum: u32) -> u32 {
    let mut bit = 0;
    while bit < 8 {
        sum = (sum >> 1) ^ (0xedb8_8320 * (sum & 1));
        bit += 1;
    }
    sum
}

pub static TABLE: [u32; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        table[byte] = step(byte as u32);
        byte += 1;
    }
    table
};

pub fn of(bytes: &[u8]) -> u32 {
    let mut sum = !0_u32;
    for byte in bytes {
        let low = (sum ^ u32::from(*byte)) & 0xff;
        sum = (sum >> 8) ^ if cfg!(feature = "table") { TABLE[low as usize] } else { step(low) };
    }
    !sum
}
