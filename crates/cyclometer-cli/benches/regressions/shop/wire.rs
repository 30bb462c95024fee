//! Messages to the warehouse.

use std::collections::VecDeque;

pub fn frame(payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(payload.len() + 8);
    frame.extend((payload.len() as u32).to_le_bytes());
    frame.extend_from_slice(payload);
    let sum = checksum::of(payload);
    frame.extend(sum.to_le_bytes());
    frame
}

/// Gives the number of words sent.
pub fn drain(messages: &[String]) -> usize {
    let mut queue: VecDeque<&String> = messages.iter().collect();
    let mut words = 0;
    while let Some(message) = queue.pop_front() {
        words += message.split_whitespace().count();
        if queue.is_empty() {
            break;
        }
    }
    words
}

pub fn escape(text: &[u8]) -> usize {
    let mut scratch = vec![0_u8; 2 * text.len()];
    let mut length = 0;
    for byte in text {
        if *byte == b'"' {
            scratch[length] = b'\\';
            length += 1;
        }
        scratch[length] = *byte;
        length += 1;
    }
    std::hint::black_box(&scratch[..length]).len()
}
